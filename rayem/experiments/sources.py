"""What `DATA` names, read and checked, and the benchmark that it gives. There is a class for each kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from rayem import keys
from rayem.benchmarks import builder, giveaways
from rayem.benchmarks.giveaways import Sample
from rayem.benchmarks.stored import Benchmark, rows_of, store_paired
from rayem.comparing.quantities import holds_codes
from rayem.datasets.catalog import named
from rayem.datasets.catalog.downloads import downloads, fetch
from rayem.datasets.defaults import without_defaults
from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.parts import parts_of
from rayem.datasets.formats.published import PairedData, find_layout, find_record_files, read_layout
from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.options import Columns, TableReading
from rayem.datasets.pictures import folder_near
from rayem.datasets.record_sets import RecordFiles
from rayem.datasets.records import RecordSet
from rayem.datasets.unshared import in_one_source, unshared_notice
from rayem.datasets.values import readable
from rayem.errors import InputError, suggestion
from rayem.invocation.config import Config
from rayem.invocation.tables import compared_columns
from rayem.matchers.base import Matcher
from rayem.notices import Notices
from rayem.runtime.cluster import job_copy
from rayem.schema import ENTITY_ID, RECORD_ID, only
from rayem.storage import Location, fingerprint, finished, read_manifest, table_checksum
from rayem.work import Mapper, in_process

FOR_BUILDING_ONLY = ("train_entities", "open_entities", "matches", "train_matches", "negatives", "seed", "held_out")


@dataclass
class Source(ABC):
    """Records, and a way to a benchmark over them. Nothing is written until `benchmark` is called."""

    origin: str
    """The name of the data in messages."""
    records: pl.DataFrame
    inputs: dict[str, str]
    """The checksum of each file that the data came from."""
    config: Config
    notices: Notices

    @property
    def columns(self) -> Columns:
        return self.config.columns

    @cached_property
    def images(self) -> Location | None:
        """The folder of the pictures: as named, or beside the data."""
        if self.config.build.images:
            return Location.of(self.config.build.images)
        first = Location.of(self.origin.partition(" and /")[0])
        return folder_near(first) if first.exists() else None

    @abstractmethod
    def sample(self) -> Sample:
        """Labelled pairs to judge columns by. No label of a held-out record or a test pair is among them."""

    @cached_property
    def _chosen(self) -> giveaways.ChosenAttributes:
        chosen = giveaways.choose_attributes(self.records, self.sample(), self.columns, self.origin)
        self.notices.add(*chosen.notices)
        return chosen

    @property
    def attributes(self) -> list[str]:
        """The columns that matchers read."""
        return self._chosen.names

    @property
    def unshared(self) -> dict[str, str]:
        """The columns that could be compared if more than one source had them, each with its source."""
        return {}

    @property
    def _found_in_reading(self) -> dict[str, Any]:
        """The part of a model's `TableReading` that the records decide, and no setting."""
        return {"blanks": {}}

    @cached_property
    def types(self) -> pl.Schema:
        return readable(only(self.records, self.attributes)).schema

    def for_models(self, matcher: Matcher) -> dict[str, Any]:
        """What the manifest of a model says of this data."""
        reading = TableReading(
            **self.columns.model_dump(include={"id", "entity", "aliases", "within_sources", "derived"}),
            **self._found_in_reading,
            **self.config.read.model_dump(exclude={"encoding"}),
            source=self.config.columns.source,
            types={name: str(kind) for name, kind in self.types.items()},
        )
        about = {"read": self.notices.readings, "reading": reading.model_dump(mode="json"), "data": self.inputs}
        text = readable(only(self.records, self.attributes)).select(pl.col(pl.String))
        about["number_like"] = [column.name for column in text if column.cast(pl.Float64, strict=False).count()]
        if matcher.transductive:
            about["source_table"] = keys.source_table_key(self.records, self.attributes)
        return about

    def say_read(self, **more: Any) -> None:
        """A run's advice reads the facts about columns that were not compared, or only as amounts."""
        if unshared := self.unshared:
            self.notices.add(unshared_notice(self.records, unshared, len({*self.attributes} - {*unshared})))
        self.notices.read(
            "the attributes",
            compared=self.attributes or "none",
            compared_as_amounts=[name for name in self.attributes if _may_be_codes(self.records[name])],
            left_out=self._chosen.left_out,
            in_one_source_only=list(unshared),
            sources=self.columns.source,
            **more,
        )

    @property
    def similar_by(self) -> list[str]:
        """The columns whose text makes a pair hard."""
        return giveaways.similarity_columns(self.records, self.attributes, self.columns)

    @property
    def description(self) -> dict[str, Any]:
        """The data as a run's manifest and MLflow name it."""
        return {"name": self.origin, "checksum": fingerprint(self.inputs), "files": self.inputs}

    @property
    def pairs_to_build(self) -> int:
        return 0

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that the benchmark depends on."""
        return self.config.model_dump(
            mode="json", include={"read", "columns", "generate"}, exclude={"generate": {"source"}}
        )

    @property
    def table_names(self) -> tuple[str, ...]:
        """The sources in their order, where each came as a table of its own."""
        return ()

    @cached_property
    def key(self) -> str:
        return keys.benchmark_key(self.inputs, self.settings, self.records, self.table_names)

    @property
    def about(self) -> dict[str, Any]:
        """What the benchmark's manifest says of its making."""
        columns = self.columns.model_dump(mode="json", include={"text", "ignore", "source", "within_sources"})
        columns |= self.columns.model_dump(include={"derived"}, exclude_defaults=True)
        images = self.images and str(self.images)
        columns |= {"aliases": self.columns.aliases} if self.columns.aliases else {}
        return {
            "key": self.key,
            "inputs": self.inputs,
            "settings": self.settings,
            "columns": columns,
            "images": images,
            "read": self.notices.readings,
        }

    def outline(self, folder: Location) -> Benchmark:
        """The benchmark's sets and sizes, without the work of building any."""
        return self.benchmark(folder, in_process)

    @abstractmethod
    def benchmark(self, folder: Location, mapper: Mapper) -> Benchmark:
        """The benchmark, written into `folder` unless it is there already or is stored elsewhere."""

    def _sample_of(self, train: pl.DataFrame) -> Sample:
        left, right = (rows_of(train[side], self.records[RECORD_ID]) for side in ("left_id", "right_id"))
        return Sample(left, right, train["label"].to_numpy() == 1)


@dataclass
class RecordsSource(Source):
    """Records with entity ids, from which rayem builds the pairs."""

    given: RecordSet

    @cached_property
    def columns(self) -> Columns:
        return compared_columns(self.given, self.config.columns, self.images)

    @property
    def table_names(self) -> tuple[str, ...]:
        return self.given.tables

    @property
    def unshared(self) -> dict[str, str]:
        source = find_column(self.records.columns, [self.columns.source])
        if source is None:
            return {}
        hidden = [] if self.columns.text else self.given.unshared
        names = [name for name in hidden if not find_column(self.config.columns.ignore, [name])]
        return in_one_source(self.records, [*names, *self.attributes], source)

    @property
    def _found_in_reading(self) -> dict[str, Any]:
        return {"blanks": self.given.blanks, "optional": self.given.optional, "derived_for": self.given.derived_for}

    @cached_property
    def _split(self) -> builder.Blueprint:
        source = self.columns.source and need_column(self.records.columns, self.columns.source, self.origin, "--source")
        return builder.draft(self.records, self.origin, self.config.build, source)

    @cached_property
    def blueprint(self) -> builder.Blueprint:
        return self._split.with_text(self.similar_by)

    def sample(self) -> Sample:
        return giveaways.sample_outside_tests(self.records, self._split.roles)

    @property
    def pairs_to_build(self) -> int:
        return self.blueprint.plan.pair_count

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | self.config.model_dump(mode="json", include={"build"})

    def outline(self, folder: Location) -> Benchmark:
        return self.blueprint.outline(folder)

    def benchmark(self, folder: Location, mapper: Mapper) -> Benchmark:
        if finished(folder, "benchmark"):
            return Benchmark.open(folder)
        return builder.write_benchmark(self.blueprint, folder, self.about, mapper)


@dataclass
class PairsSource(Source):
    """Records that come with their own pairs, as a published benchmark does."""

    paired: PairedData

    def sample(self) -> Sample:
        return self._sample_of(self.paired.sets["train"])

    def benchmark(self, folder: Location, mapper: Mapper) -> Benchmark:
        return (
            Benchmark.open(folder) if finished(folder, "benchmark") else store_paired(self.paired, folder, self.about)
        )


@dataclass
class StoredSource(Source):
    """A benchmark that rayem has stored. It remembers its columns and pictures, unless the command names others."""

    stored: Benchmark

    @cached_property
    def columns(self) -> Columns:
        remembered = self.stored.manifest.get("columns", {})
        return Columns(**remembered | self.config.columns.model_dump(exclude_defaults=True))

    @cached_property
    def images(self) -> Location | None:
        remembered = self.config.build.images or self.stored.manifest["images"]
        return Location.of(remembered) if remembered else folder_near(self.stored.folder)

    @cached_property
    def key(self) -> str:
        return keys.stored_benchmark_key(self.stored, self.records)

    def sample(self) -> Sample:
        if self.stored.nested:
            return giveaways.sample_outside_tests(self.records, self.stored.roles())
        return self._sample_of(self.stored.keyed_pairs("train"))

    def benchmark(self, folder: Location, mapper: Mapper) -> Benchmark:
        return self.stored


def _may_be_codes(column: pl.Series) -> bool:
    """Whether a column has whole numbers of three digits or more, which are not compared by their digits."""
    return column.dtype.is_integer() and (column >= 100).sum() > column.count() / 2 and not holds_codes(column)


def open_source(config: Config, notices: Notices, tables: Sequence[Input] = (), truth: Input | None = None) -> Source:
    """The `tables`, or else what `config.data` names. A path that exists comes before a data set of that name."""
    truth = truth or (Location.of(config.truth) if config.truth else None)
    if tables or not isinstance(config.data, str):
        source = _from_records(RecordFiles(list(tables or map(Location.of, config.data)), truth), config, notices)
    elif (where := Location.of(config.data)).exists():
        source = _read(where, truth, config, notices)
    else:
        source = _named(config.data, config, notices)
    if truth and not (isinstance(source, RecordsSource) and source.inputs.get("truth") == truth.checksum()):
        raise InputError(f"{source.origin}: it has labels of its own, so --truth cannot apply. Leave it out.")
    flags = [each for each in FOR_BUILDING_ONLY if each in config.build.model_fields_set]
    if config.columns.within_sources:
        flags.append("within_sources")
    if flags and not isinstance(source, RecordsSource):
        raise InputError(
            f"{source.origin}: its pairs are made already, so --{flags[0].replace('_', '-')} cannot apply. Leave it "
            "out, or build a benchmark from a records file."
        )
    if (config.columns.derived or config.columns.blanks) and (
        not isinstance(source, RecordsSource) or "generated" in source.inputs
    ):
        raise InputError(
            f"{source.origin}: columns.derived and columns.blanks are for tables of records. Leave them out."
        )
    if config.build.images and not Location.of(config.build.images).is_folder():
        raise InputError(f"{config.build.images}: no such folder of pictures. Check --images.")
    return source


def social_source(name: str, config: Config, notices: Notices) -> Source:
    """One of the fairness paper's two generated benchmarks."""
    paired, file = named.social_pairs(name, config.generate)
    return PairsSource(name, paired.records, {file.name: file.checksum()}, config, notices, paired)


def _named(given: str, config: Config, notices: Notices) -> Source:
    if (name := named.known_name(given)) is None:
        hint = " A job with --working-dir runs in a copy of that folder, so give an absolute path or a URI." * bool(
            job_copy()
        )
        near = suggestion(given, named.all_names()).partition("Choose from")[0]
        raise InputError(f"{given}: no such file, folder or data set. {near}See `rayem data list`.{hint}")
    if name == named.DEMO:
        records = named.demo_records(config.generate)
        notices.read(f"{name}, which is generated", records=records.height, id=RECORD_ID, entity=ENTITY_ID)
        return RecordsSource(
            name, records, {"generated": table_checksum(records)}, config, notices, RecordSet(records, name)
        )
    if name in named.GENERATED:
        return social_source(name, config, notices)
    declared = downloads()[name]
    folder, own = Location.of(fetch(declared)), config.columns.model_dump(exclude_defaults=True)
    config = config.model_copy(update={"columns": Columns(**declared.columns | own)})
    if not declared.tables:
        return _read(folder, None, config, notices)
    truth = folder / declared.truth if declared.truth else None
    return _from_records(RecordFiles([folder / table for table in declared.tables], truth), config, notices)


def _read(where: Location, truth: Input | None, config: Config, notices: Notices) -> Source:
    files = RecordFiles([where])
    if where.is_folder():
        if read_manifest(where, "benchmark"):
            stored = Benchmark.open(where)
            records, inputs = stored.all_records(), stored.manifest["inputs"]
            notices.read(where, records=records.height, id=RECORD_ID, entity=ENTITY_ID, stored_sets=stored.sets)
            return StoredSource(str(where), records, inputs, config, notices, stored)
        if layout := find_layout(where, config.build.train_size):
            paired = read_layout(layout, config.columns, config.read, notices)
            return PairsSource(
                str(where), paired.records, {f.name: f.checksum() for f in layout.files}, config, notices, paired
            )
        if not (known := find_record_files(where)) and not parts_of(where):
            shadowed = " It hides the data set of that name; rename the folder to use that." * bool(
                named.known_name(where.name)
            )
            raise InputError(
                f"{where}: no train, valid and test files here, and no records file. See docs/data.md.{shadowed}"
            )
        files = known or files
        if config.columns.entity:
            files = replace(files, truth=None)
    return _from_records(replace(files, truth=truth or files.truth), config, notices)


def _from_records(files: RecordFiles, config: Config, notices: Notices) -> Source:
    has_answers = config.labels is not None
    given = files.read(config.columns, config.read, notices, "ignored" if has_answers else "needed")
    given = without_defaults(given, config.columns, notices)
    if has_answers:
        return RecordsSource(given.origin, given.table, files.checksums, config, notices, given)
    reviewed = given.table.drop_nulls(ENTITY_ID)
    if not reviewed.height:
        raise InputError(f"{given.origin}: no record has an entity id. Check --entity.")
    if (unknown := given.table.height - reviewed.height) and not config.whole_table:
        notices.add(f"A benchmark leaves out the {unknown:,} unreviewed records. --whole-table tests against them too.")
    return RecordsSource(given.origin, reviewed, files.checksums, config, notices, given)
