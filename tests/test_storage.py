import json

import pytest

from rayem import InputError
from rayem.pipeline.outputs import owning
from rayem.storage import Location, finished, write_manifest


def test_a_newer_format_gets_a_message(tmp_path):
    write_manifest(Location.of(tmp_path), "run", {})
    assert finished(Location.of(tmp_path), "run")["format_version"] == 1
    assert finished(Location.of(tmp_path), "model") is None
    (tmp_path / "manifest.json").write_text(json.dumps({"format": "rayem.run", "format_version": 99}))
    with pytest.raises(InputError, match="Upgrade rayem"):
        finished(Location.of(tmp_path), "run")


def test_a_uri_keeps_its_options_at_the_end():
    child = Location.of("s3://bucket/runs/?region=x") / "a"
    assert (child.uri, child.name, child.parent.uri) == (
        "s3://bucket/runs/a?region=x",
        "a",
        "s3://bucket/runs?region=x",
    )


def test_two_commands_cannot_share_an_output(tmp_path):
    out = Location.of(tmp_path / "run")
    with owning(out, "run", {}), pytest.raises(InputError, match="another rayem command"), owning(out, "run", {}):
        pass
