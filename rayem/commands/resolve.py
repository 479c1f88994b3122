"""`rayem resolve`: apply a model's blocker, matcher, threshold and clustering to a table that needs no labels."""

from dataclasses import dataclass, replace
from typing import Unpack

import polars as pl

from rayem import keys
from rayem.commands.arguments import invoke, model_of, refuse_to_replace, scratch_folder
from rayem.commands.keywords import Path, ResolveKeywords, Tables, shows
from rayem.datasets.defaults import without_defaults
from rayem.datasets.formats.in_memory import Input, as_inputs
from rayem.datasets.formats.tables import find_column
from rayem.errors import InputError, RunError
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import WORK, Invocation
from rayem.invocation.tables import images_for, open_table, records_for, source_column
from rayem.matchers.paid.notices import recipients
from rayem.matchers.stored import StoredModel
from rayem.resolution import cautions
from rayem.resolution.blocking import blocker_for, candidates_key
from rayem.resolution.confidence import CONFIDENCE, confidence
from rayem.resolution.corrections import corrections_for
from rayem.resolution.drift import Drift, drift_of
from rayem.resolution.export import Export
from rayem.resolution.lasting_ids import Previous, changes_in_words
from rayem.resolution.profile import Profile, load_profile
from rayem.resolution.recipe import Blocker, Recipe
from rayem.resolution.resolution import Clustering, Resolution
from rayem.resolution.resolver import Resolver
from rayem.resolution.stored import (
    CHANGES,
    CLUSTERS,
    CONFIDENCES,
    FILES,
    clusters_file,
    finish_storing,
    read_previous,
    refuse_users_files,
    store_resolution,
)
from rayem.resolution.stored_stage import load_stage
from rayem.resolution.table import Table
from rayem.search.neighbours import DEFAULT_NEIGHBOURS
from rayem.search.neighbours import VERSION as BLOCKER_VERSION
from rayem.storage import MANIFEST, Location, check_output, finished, table_checksum

_IDENTITY = {"command": "resolve"}
_NO_PROFILE = (
    "this model has no profile, so drift cannot be noticed. A model that is trained on a whole table gets one."
)


@shows(ResolveKeywords)
def resolve(
    model: Path | StoredModel, records: Tables, *, config: ConfigSource = None, **keywords: Unpack[ResolveKeywords]
) -> pl.DataFrame:
    """Merge a table's records into entities, by the steps that the model was tested with.

    The result has a row for every record: `record_id`, `predicted_entity`, and `source` if there are several tables.
    With `out`, that folder gets it as `clusters.parquet` and the scored candidates as `links/`, and a call that was cut
    short resumes. With `previous`, the entities keep the ids that they had there, and `labels` are answers to obey.
    """
    invocation = invoke(config, keywords, ResolveKeywords)
    stored, files = model_of(model), as_inputs(records, "records")
    if not invocation.config.out:
        with scratch_folder() as scratch, invocation.compute:
            return _without_folder(_Job.open(stored, files, scratch, invocation))

    out = invocation.out
    check_output(out, "resolution", _IDENTITY)
    refuse_to_replace([*files, invocation.candidates, *invocation.labels], *(out / name for name in FILES))
    job = _Job.open(stored, files, out / WORK, invocation)
    invocation.keep_log_in(out)
    with invocation.owning(out, "resolution", _IDENTITY):
        finish_storing(out / WORK, out)
        refuse_users_files(out)
        _into_folder(job, out)
        (out / WORK).remove()
        clusters = (out / CLUSTERS).read_table()
        if job.export:
            job.export.write(clusters, (out / CONFIDENCES).read_table()[CONFIDENCE])
    return clusters


@dataclass(frozen=True, eq=False)
class _Job:
    """One call's input, read and checked before any work starts."""

    model: StoredModel
    resolver: Resolver
    table: Table
    profile: Profile | None
    answers: pl.DataFrame | None
    export: Export | None
    previous_file: Location | None
    invocation: Invocation

    @classmethod
    def open(cls, model: StoredModel, files: list[Input], work: Location, invocation: Invocation) -> "_Job":
        config, options = invocation.config, invocation.config.resolve
        profile = load_profile(model.folder)
        if profile is None and options.fail_on_drift:
            raise InputError(f"{model.folder}: {_NO_PROFILE} Train it again, or leave out --fail-on-drift.")
        resolver, table = _open(model, files, work, invocation)
        if resolver.recipe.second_stage:
            _refuse_unless_probability(options.threshold)
        answers = export = previous_file = None
        if invocation.labels:
            answers = corrections_for(table, invocation.labels, config.columns, config.read)
        else:
            invocation.refuse(["label"], "names a column of --labels. Give those too, or leave it out.")
        if options.export:
            file = invocation.durable(options.export)
            _refuse_export_over_others(file, files, invocation)
            export = Export.of(file, files, table.given, config.columns, config.read, model.reading)
        if options.previous:
            table.given.need_ids("--previous needs, to know a record again")
            previous_file = clusters_file(invocation.durable(options.previous))
        if options.threshold is not None:
            invocation.notices.add(cautions.of_threshold(options.threshold, model, profile))
        if profile is None and options.previous:
            invocation.notices.add(f"{model.folder}: {_NO_PROFILE}")
        return cls(model, resolver, table, profile, answers, export, previous_file, invocation)

    @property
    def key(self) -> str:
        table, recipe = self.table, self.resolver.recipe
        answers = None if self.answers is None else table_checksum(self.answers)
        more = self.profile, self.model.threshold, self.invocation.config.resolve.threshold, answers
        applied = table.runner.name_for(self.model)
        return keys.resolution_key(applied, table.given.table, candidates_key(table, recipe.blocker), recipe, *more)

    def previous(self) -> Previous | None:
        """It is read once the folder is owned, since that folder may be the previous one."""
        previous = read_previous(self.previous_file, self.table) if self.previous_file else None
        self.invocation.notices.announce()
        return previous

    def resolved(self, previous: Previous | None) -> tuple[Resolution, list[Drift]]:
        """Drift is sought in the clusters as the model alone makes them, since those are what its profile has."""
        options, notices = self.invocation.config.resolve, self.invocation.notices
        resolution = self.resolver.resolve(self.table)
        notices.add(*cautions.of_density(self.model, resolution))
        is_new = previous.entities.is_null().to_numpy()[self.table.given_rows] if previous else None
        drift = drift_of(resolution, self.profile, is_new) if self.profile else []
        notices.add(*(each.notice for each in drift))
        if options.fail_on_drift and drift:
            raise RunError(f"{drift[0].notice} Nothing was stored. Mend the table, or leave out --fail-on-drift.")
        if options.threshold is not None:
            assert isinstance(resolution.clustering, Clustering)
            if resolution.clustering.linked.are_probabilities:
                _refuse_unless_probability(options.threshold)
            resolution = replace(resolution, threshold=options.threshold)
        return replace(resolution, answers=self.answers), drift


def _without_folder(job: _Job) -> pl.DataFrame:
    previous = job.previous()
    resolution, _ = job.resolved(previous)
    clusters = previous.renumbered(resolution.clusters()) if previous else resolution.clusters()
    if job.export:
        job.export.write(clusters, confidence(resolution))
    return clusters


def _into_folder(job: _Job, out: Location) -> None:
    """Store the resolution, unless the folder has this very one."""
    options, notices = job.invocation.config.resolve, job.invocation.notices
    previous, key = job.previous(), job.key
    held = finished(out, "resolution") or {}
    if held.get("previous") and not previous:
        raise InputError(
            f"{out}: its entity ids were kept from an earlier resolution, and would be lost. Give --previous {out} to "
            "keep them, or choose another --out."
        )
    previous_key = previous.key if previous else None
    # A job that is run again in place must not replace its changes with an empty list.
    is_again = bool(held.get("previous")) and job.previous_file == out / CLUSTERS
    is_whole = all((out / name).exists() for name in held.get("files", [CLUSTERS]))
    if held.get("key") == key and (is_again or held.get("previous") == previous_key) and is_whole:
        notices.add(*held["notices"])
        if is_again:
            notices.add(f"{out} has the resolution of this very table already. It stays as it is, with its changes.")
        if options.fail_on_drift and held["drift"]:
            raise RunError(f"{held['drift'][0]['notice']} An earlier command stored this resolution in {out}.")
        return
    resolution, drift = job.resolved(previous)
    about = {
        "key": key,
        "previous": previous_key,
        "recipe": job.resolver.recipe.model_dump(mode="json"),
        "drift": [each._asdict() for each in drift],
    }
    store_resolution(resolution, job.model, previous, out, _IDENTITY | about | notices.stored)
    if previous:
        job.invocation.terminal.say(changes_in_words((out / CHANGES).read_table()))


def _refuse_unless_probability(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold is {threshold:g}, and this model's scores lie from 0 to 1. Give one between.")


def _refuse_export_over_others(file: Location, files: list[Input], invocation: Invocation) -> None:
    if file in (*files, *invocation.labels, invocation.candidates):
        raise InputError(f"{file}: this input would be replaced by the export. Choose another --export.")
    if invocation.config.out:
        own = [invocation.out / name for name in FILES]
        if file in own or file.parent in own:
            raise InputError(f"{file}: the resolution has a file of that name. Choose another --export.")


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
        threshold=repr(model.threshold if config.resolve.threshold is None else config.resolve.threshold),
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
