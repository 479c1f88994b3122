"""A stored resolution, opened to look up a few of its records. Each record is known by its key."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from rayem.datasets.record_keys import SEPARATOR, keyed
from rayem.errors import DamagedFileError, InputError, cause
from rayem.resolution.stored import CLUSTERS, CONFIDENCES, LINKS, OBEYED, RECORDS
from rayem.schema import PREDICTED_ENTITY, RECORD_ID, SOURCE
from rayem.storage import MANIFEST, Location, finished, read_manifest
from rayem.storage.schemas import ExplainedResolution, checked
from rayem.storage.shards import part_files


@dataclass(frozen=True)
class Resolved:
    folder: Location
    manifest: dict[str, Any]

    @classmethod
    def open(cls, folder: Location) -> "Resolved":
        if (manifest := finished(folder, "resolution")) is None:
            if read_manifest(folder, "resolution"):
                raise InputError(f"{folder}: this resolution did not finish. Run its command again.")
            raise InputError(f"{folder}: not a resolution. Give the --out folder of `rayem resolve`.")
        if RECORDS not in manifest.get("files", ()):
            raise InputError(
                f"{folder}: an earlier release made this resolution, and kept too little to explain it. Resolve the "
                f"table again, with --previous {folder} to keep its ids."
            )
        return cls(folder, checked(manifest, ExplainedResolution, folder / MANIFEST))

    @cached_property
    def clusters(self) -> pl.DataFrame:
        """Each record's key and entity, and its `row` in the files that list every record."""
        return keyed((self.folder / CLUSTERS).read_table()).with_row_index("row")

    @property
    def _is_sourced(self) -> bool:
        return SOURCE in self.clusters.columns

    def key_of(self, name: str) -> str:
        """`name` is an id, or `source:id`."""
        keys = self.clusters[RECORD_ID]
        found = keys.filter(keys.str.ends_with(SEPARATOR + name) if self._is_sourced else keys == name)
        if self._is_sourced and len(found) != 1 and ":" in name:
            found = keys.filter(keys.str.replace(SEPARATOR, ":", literal=True) == name)
        if len(found) > 1:
            raise InputError(
                f"{self.folder}: {name!r} is an id in several sources. Give {' or '.join(map(shown, found))}."
            )
        if not len(found):
            raise InputError(f"{self.folder}: it has no record {name!r}. Its ids look like {shown(keys[0])!r}.")
        return str(found[0])

    def entities(self, keys: pl.Series) -> pl.Series:
        return self._listed(keys)[PREDICTED_ENTITY]

    def members(self, key: str) -> pl.Series:
        """The keys of the record's cluster."""
        return self.clusters.filter(pl.col(PREDICTED_ENTITY) == self.entities(pl.Series([key])).item())[RECORD_ID]

    def _listed(self, keys: pl.Series) -> pl.DataFrame:
        own = self.clusters.filter(pl.col(RECORD_ID).is_in(keys.implode()))
        return keys.to_frame(RECORD_ID).join(own, on=RECORD_ID, maintain_order="left")

    @cached_property
    def _records(self) -> pl.DataFrame:
        return (self.folder / RECORDS).read_table()

    def values(self, keys: pl.Series) -> pl.DataFrame:
        """These records in this order, as the model read them, with their keys for ids."""
        return self._records[self._listed(keys)["row"]].with_columns(keys.alias(RECORD_ID))

    def confidence(self, key: str) -> float | None:
        sure: float | None = (self.folder / CONFIDENCES).read_table()[self._listed(pl.Series([key]))["row"].item(), -1]
        return sure

    @cached_property
    def answers(self) -> pl.DataFrame:
        """The `left_id`, `right_id` and `label` of each answer that the clusters obey."""
        if OBEYED not in self.manifest["files"] or not (answers := (self.folder / OBEYED).read_table()).height:
            return pl.DataFrame(schema={"left_id": pl.String, "right_id": pl.String, "label": pl.Boolean})
        return keyed(answers)

    def links_of(self, keys: Collection[str]) -> pl.DataFrame:
        """Return the links that have one of these records, the best first."""
        return self._links(keys, ["left_id", "right_id"])

    def links_among(self, keys: Collection[str]) -> pl.DataFrame:
        """Return the links that have two of them. The left ids stand in runs, so they are far quicker to search."""
        return between(self._links(keys, ["left_id"]), keys, keys)

    def _links(self, keys: Collection[str], sides: list[str]) -> pl.DataFrame:
        files = part_files(self.folder / LINKS)
        if len(files) != self.manifest["link_parts"]:
            raise DamagedFileError.of(self.folder / LINKS, f"it should have {self.manifest['link_parts']} parts")
        has_id = _has_any(sides, [key.rpartition(SEPARATOR)[2] for key in keys])
        parts = [pl.scan_parquet(file.uri if file.is_local else file.read(), glob=False) for file in files]
        try:
            found = pl.concat(pl.collect_all(part.filter(has_id) for part in parts))
        except pl.exceptions.PolarsError as error:
            raise DamagedFileError.of(self.folder / LINKS, cause(error)[:200]) from None
        return keyed(found).filter(_has_any(sides, keys)).sort("score", descending=True, maintain_order=True)


def _has_any(sides: list[str], ids: Collection[str]) -> pl.Expr:
    wanted = pl.Series(ids)
    # A comparison with one id is several times as quick as a look-up in a set.
    is_wanted = pl.col(sides) == wanted[0] if len(wanted) == 1 else pl.col(sides).is_in(wanted.implode())
    return pl.any_horizontal(is_wanted)


def shown(key: str) -> str:
    return key.replace(SEPARATOR, ":")


def between(pairs: pl.DataFrame, one: Collection[str], other: Collection[str]) -> pl.DataFrame:
    """Return the pairs that have a record of each of the two sets."""
    first, second = (pl.Series(each, dtype=pl.String).implode() for each in (one, other))
    left, right = pl.col("left_id"), pl.col("right_id")
    return pairs.filter((left.is_in(first) & right.is_in(second)) | (left.is_in(second) & right.is_in(first)))
