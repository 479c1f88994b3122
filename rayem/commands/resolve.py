"""`rayem resolve`: apply a model's blocker, matcher, threshold and clustering to a table that needs no labels."""

import tempfile
from typing import Unpack

import polars as pl

from rayem.commands.arguments import folder_of, invoke
from rayem.commands.keywords import Path, ResolveKeywords, Tables, shows
from rayem.datasets.formats.in_memory import as_inputs
from rayem.invocation.config import ConfigSource
from rayem.matchers.stored import StoredModel
from rayem.resolution.resolver import CLUSTERS, Resolution
from rayem.storage import Location, check_output

_IDENTITY = {"command": "resolve"}


@shows(ResolveKeywords)
def resolve(
    model: Path | StoredModel, records: Tables, *, config: ConfigSource = None, **keywords: Unpack[ResolveKeywords]
) -> pl.DataFrame:
    """Merge a table's records into entities, by the steps that the model was tested with.

    The result has a row for every record: `record_id`, `predicted_entity`, and `source` if there are several tables.
    With `out`, that folder gets it as `clusters.parquet` and the scored candidates as `links/`, and a call that was cut
    short resumes.
    """
    invocation = invoke(config, keywords, ResolveKeywords, "", "columns", "build", "resolution")
    stored = model if isinstance(model, StoredModel) else StoredModel(folder_of(model))
    with tempfile.TemporaryDirectory(prefix="rayem-") as scratch:
        out = invocation.out if invocation.config.out else Location.of(scratch) / "resolved"
        check_output(out, "resolution", _IDENTITY)
        resolution = Resolution(stored, as_inputs(records, "records"), invocation)
        invocation.notices.announce()
        with invocation.owning(out, "resolution", _IDENTITY):
            resolution.write(out, _IDENTITY)
        return (out / CLUSTERS).read_table()
