"""`rayem resolve`: apply a model's blocker, matcher, threshold and clustering to a table that needs no labels."""

from typing import Unpack

import polars as pl

from rayem import keys
from rayem.commands.arguments import invoke, model_of, refuse_to_replace, scratch_folder
from rayem.commands.keywords import Path, ResolveKeywords, Tables, shows
from rayem.datasets.defaults import without_defaults
from rayem.datasets.formats.in_memory import Input, as_inputs
from rayem.datasets.formats.tables import find_column
from rayem.errors import InputError
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import WORK, Invocation
from rayem.invocation.tables import images_for, open_table, records_for, source_column
from rayem.matchers.paid.notices import recipients
from rayem.matchers.stored import StoredModel
from rayem.resolution import cautions
from rayem.resolution.blocking import blocker_for, candidates_key
from rayem.resolution.recipe import Blocker, Recipe
from rayem.resolution.resolution import Resolution
from rayem.resolution.resolver import Resolver
from rayem.resolution.stored import CLUSTERS, LINKS, store_resolution
from rayem.resolution.stored_stage import load_stage
from rayem.resolution.table import Table
from rayem.resolution.taught import taught_records
from rayem.search.neighbours import DEFAULT_NEIGHBOURS
from rayem.search.neighbours import VERSION as BLOCKER_VERSION
from rayem.storage import MANIFEST, Location, check_output, finished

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
    invocation = invoke(config, keywords, ResolveKeywords)
    stored, files = model_of(model), as_inputs(records, "records")
    if not invocation.config.out:
        with scratch_folder() as scratch, invocation.compute:
            return _resolved(*_open(stored, files, scratch, invocation)).clusters()

    out = invocation.out
    check_output(out, "resolution", _IDENTITY)
    refuse_to_replace([*files, invocation.candidates], out / CLUSTERS, out / LINKS)
    resolver, table = _open(stored, files, out / WORK, invocation)
    invocation.keep_log_in(out)
    with invocation.owning(out, "resolution", _IDENTITY):
        recipe, held = resolver.recipe, finished(out, "resolution")
        key = keys.resolution_key(
            table.runner.name_for(stored), table.given.table, candidates_key(table, recipe.blocker), recipe
        )
        if held and held["key"] == key and (out / CLUSTERS).exists():
            invocation.notices.add(*held["notices"])
        else:
            resolution = _resolved(resolver, table)
            about = {"key": key, "model": str(stored.folder), "records": table.height}
            store_resolution(
                resolution, out, _IDENTITY | about | invocation.notices.stored, taught_records(table, stored)
            )
        (out / WORK).remove()
    return (out / CLUSTERS).read_table()


def _resolved(resolver: Resolver, table: Table) -> Resolution:
    assert resolver.model is not None
    resolution = resolver.resolve(table)
    table.compute.notices.add(*cautions.of_density(resolver.model, resolution))
    return resolution


def _open(model: StoredModel, files: list[Input], work: Location, invocation: Invocation) -> tuple[Resolver, Table]:
    """Read and check the input, and warn wherever the forecast may not hold. Nothing is written."""
    config, notices, stored = invocation.config, invocation.notices, model.manifest.get("resolution")
    tested = Recipe.parse(stored, str(model.folder / MANIFEST)) if stored else None
    if tested and "threshold" not in model.manifest:
        raise InputError(f"{model.folder}: this model has no threshold yet. Run the command that trained it again.")
    if tested and tested.second_stage:
        load_stage(model.folder)

    given = without_defaults(records_for(model, files, invocation), config.columns, notices, model.reading)
    source, order = source_column(given, config.columns), given.tables
    if tested:
        source = source or find_column(given.table.columns, filter(None, [tested.blocker.source]))
        if {*order} <= {*tested.blocker.sources}:
            order = tested.blocker.sources
    within_sources = config.columns.within_sources or model.reading.within_sources
    if within_sources:
        source = None
    table = open_table(given, work, invocation, source, images_for(files[0], invocation) or model.images, order)

    recipe = Recipe(
        blocker=_blocker(model, tested, table, invocation),
        clustering=(tested and tested.clustering) or "average",
        one_to_one=config.columns.one_to_one or bool(tested and tested.one_to_one),
        second_stage=bool(tested and tested.second_stage),
        collapses=tested.collapses if tested else True,
        rounds=tested.rounds if tested and not (invocation.candidates or config.columns.one_to_one) else 0,
        records=table.height,
    )
    if recipe.one_to_one and within_sources:
        raise InputError(
            f"{model.folder}: it was trained with --one-to-one or --within-sources, so leave the other out."
        )
    if recipe.one_to_one or source:
        table.need_sources()
    notices.read(
        "the whole table",
        candidates=str(recipe.blocker),
        second_stage="yes" if recipe.second_stage else "no",
        clustering=f"{recipe.clustering}, one to one" if recipe.one_to_one else recipe.clustering,
        threshold=repr(model.threshold),
    )
    notices.read(model.folder, matcher=model.manifest["matcher"], compares=list(model.manifest["attributes"]))
    notices.add(*cautions.of_recipe(tested, recipe), *recipients(model.manifest["matcher"], model.untrained))
    notices.announce()
    return Resolver.of(model, recipe), table


def _blocker(model: StoredModel, tested: Recipe | None, table: Table, invocation: Invocation) -> Blocker:
    options = invocation.config.resolution
    if options.neighbours and (invocation.candidates or options.neighbours[1:]):
        raise InputError("Give `rayem resolve` one number of --neighbours, or --candidates.")
    if tested is None:
        return blocker_for(table, list(model.manifest["attributes"]), options)
    neighbours = options.neighbours[0] if options.neighbours else tested.blocker.neighbours or DEFAULT_NEIGHBOURS
    changes = {
        "neighbours": None if invocation.candidates else neighbours,
        "source": table.source,
        "sources": table.source_order,
        "version": BLOCKER_VERSION,
    }
    return tested.blocker.model_copy(update=changes)
