"""The manifests and second stages of models that earlier releases stored."""

from typing import Any

_RIVALS = ("rank", "lead over the best rival", "share beside the best rival", "record's best", "record's sum")
_OVERLAPS = ("cosine", "shared part of the fewer", "shared part of the more")
_THIRD_RECORDS = ("opposition", "mean probability with the other's neighbours", "candidates")
_ENDS = ("lesser", "greater")


def upgraded_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return a model's manifest with its `reading`. Before format version 3, only its account of `read` has that."""
    if recipe := manifest.get("resolution"):
        # Before format version 3, a blocker took every value as it was written.
        manifest = manifest | {"resolution": recipe | {"blocker": {"plain_values": False} | recipe.get("blocker", {})}}
    if "reading" in manifest:
        return manifest
    first: dict[str, Any] = next(iter(manifest.get("read", [])), {})
    sources = recipe.get("blocker", {}).get("sources", []) if recipe else []
    reading = {
        "id": None if first.get("id") == "the row number" else first.get("id"),
        "entity": first.get("entity"),
        "aliases": manifest.get("aliases", {}),
        "types": manifest["attributes"],
        # Of three tables or more, one may have lacked any attribute.
        "optional": list(manifest["attributes"]) if len(sources) > 2 else [],
    }
    return manifest | {"reading": reading}


def upgraded_stage(stage: dict[str, Any]) -> dict[str, Any]:
    """Return a second stage with the names of its `features`. Version 2 knew them by this order."""
    if stage["version"] != 2:
        return stage
    names = []
    for value in ("probability", "similarity"):
        names += [value, *(f"{value}: {name}, {end}" for name in _RIVALS for end in _ENDS)]
    names += ["support", *(f"neighbours: {name}" for name in _OVERLAPS)]
    names += [f"{name}, {end}" for name in _THIRD_RECORDS for end in _ENDS]
    return stage | {"features": names}
