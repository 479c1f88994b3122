"""What `DATA` names, read and checked, and the benchmark that it gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from rayem.benchmarks import builder
from rayem.benchmarks.giveaways import Sample, choose_attributes, sample_of_records, similarity_columns
from rayem.benchmarks.stored import Benchmark, rows_of, store_paired
from rayem.datasets.catalog import named
from rayem.datasets.catalog.downloads import downloads, fetch
from rayem.datasets.formats.published import PairedData, find_layout, read_layout
from rayem.datasets.formats.tables import SUFFIXES, need_column, parquet_files
from rayem.datasets.options import Columns
from rayem.datasets.pictures import folder_near
from rayem.datasets.records import read_records
from rayem.errors import InputError, suggestion
from rayem.pipeline.config import Config
from rayem.runtime.cluster import job_copy
from rayem.schema import RECORD_ID
from rayem.storage import Location, fingerprint, finished, read_manifest, table_checksum
from rayem.work import Mapper, in_process

_FOR_BUILDING_ONLY = ("train_entities", "open_entities", "matches", "train_matches", "negatives", "seed", "held_out")


@dataclass
class Source:
    """Records, which may come with pairs: stored by rayem, or given in another layout. Nothing is written yet."""

    origin: str
    records: pl.DataFrame
    inputs: dict[str, str]
    """A checksum per file."""
    config: Config
    stored: Benchmark | None = None
    given: PairedData | None = None
    notices: list[str] = field(default_factory=list)

    @property
    def needs_building(self) -> bool:
        return self.stored is None and self.given is None

    @cached_property
    def columns(self) -> Columns:
        """Those that a stored benchmark was built with, unless this command names others."""
        remembered = self.stored.manifest.get("columns", {}) if self.stored else {}
        return Columns(**remembered | self.config.columns.model_dump(exclude_defaults=True))

    @cached_property
    def images(self) -> Location | None:
        """The folder of the pictures: as named, as a stored benchmark remembers it, or beside the data."""
        if named_folder := self.config.build.images or (self.stored and self.stored.manifest["images"]):
            return Location.of(named_folder)
        return folder_near(Location.of(self.origin)) if Location.of(self.origin).exists() else None

    @cached_property
    def sample(self) -> Sample:
        """Labelled pairs to judge columns by. Given pairs contribute only their training set."""
        if self.needs_building or (self.stored and self.stored.nested):
            return sample_of_records(self.records)
        pairs = (
            self.stored.pairs("train") if self.stored else self.given.sets["train"] if self.given else pl.DataFrame()
        )
        left, right = (rows_of(pairs[side], self.records[RECORD_ID]) for side in ("left_id", "right_id"))
        return Sample(left, right, pairs["label"].to_numpy() == 1)

    @cached_property
    def attributes(self) -> list[str]:
        names, notices = choose_attributes(self.records, self.sample, self.columns, self.origin)
        self.notices += notices
        return names

    @cached_property
    def blueprint(self) -> builder.Blueprint:
        source = self.columns.source and need_column(self.records.columns, self.columns.source, self.origin, "--source")
        similar_by = similarity_columns(self.records, self.attributes, self.columns)
        return builder.draft(self.records, self.origin, self.config.build, similar_by, source)

    @cached_property
    def about(self) -> dict[str, Any]:
        """For the manifest. `key` names everything that the stored benchmark depends on."""
        parts = {"read", "columns", "generate", "build"} if self.needs_building else {"read", "columns", "generate"}
        settings = self.config.model_dump(mode="json", include=parts, exclude={"generate": {"source"}})
        kinds = {name: str(kind) for name, kind in self.records.schema.items()}
        return {
            "key": fingerprint(self.inputs, settings, kinds, self.records.height, builder.VERSION),
            "inputs": self.inputs,
            "settings": settings,
            "columns": self.columns.model_dump(mode="json", include={"text", "ignore", "source"}),
            "images": self.images and str(self.images),
        }

    def outline(self, folder: Location) -> Benchmark:
        """Its sets and sizes, without the work of building any."""
        return self.blueprint.outline(folder) if self.needs_building else self.benchmark(folder, in_process)

    def benchmark(self, folder: Location, mapper: Mapper) -> Benchmark:
        """Written into `folder`, unless it is there already or is stored elsewhere."""
        if self.stored:
            return self.stored
        if finished(folder, "benchmark"):
            return Benchmark.open(folder)
        if self.given:
            return store_paired(self.given, folder, self.about)
        return builder.write_benchmark(self.blueprint, folder, self.about, mapper)


def open_source(config: Config) -> Source:
    """A path that exists comes before a data set of that name."""
    where, name = Location.of(config.data), named.known_name(config.data)
    if where.exists():
        source = _from_path(where, config)
    elif name == named.DEMO:
        records = named.demo_records(config.generate)
        source = Source(name, records, {"generated": table_checksum(records)}, config)
    elif name in named.GENERATED:
        given, file = named.social_pairs(name, config.generate)
        source = Source(name, given.records, checksums([file]), config, given=given)
    elif name is not None:
        source = _from_path(Location.of(fetch(downloads()[name])), config)
    else:
        hint = (
            " A job with --working-dir runs in a copy of that folder, so give an absolute path or a URI."
            if job_copy()
            else ""
        )
        near = suggestion(config.data, named.all_names()).partition("Choose from")[0]
        raise InputError(f"{config.data}: no such file, folder or data set. {near}See `rayem data list`.{hint}")
    if not source.needs_building and (
        flags := [each for each in _FOR_BUILDING_ONLY if each in config.build.model_fields_set]
    ):
        raise InputError(
            f"{source.origin}: its pairs are made already, so --{flags[0].replace('_', '-')} cannot apply. Leave it "
            "out, or build a benchmark from a records file."
        )
    if config.build.images and not Location.of(config.build.images).is_folder():
        raise InputError(f"{config.build.images}: no such folder of pictures. Check --images.")
    return source


def checksums(files: list[Location]) -> dict[str, str]:
    return {file.name: file.checksum() for file in files}


def _from_path(where: Location, config: Config) -> Source:
    if read_manifest(where, "benchmark"):
        stored = Benchmark.open(where)
        return Source(str(where), (where / "records.parquet").read_table(), stored.manifest["inputs"], config, stored)
    if where.is_folder() and (layout := find_layout(where, config.build.train_size)):
        given = read_layout(layout, config.columns, config.read, config.group_columns)
        return Source(str(where), given.records, checksums(layout.files), config, given=given)
    if where.is_folder():
        files = [file for file in where.children() if file.name in [f"records{suffix}" for suffix in SUFFIXES]]
        if not files and not parquet_files(where):
            raise InputError(f"{where}: no train, valid and test files here, and no records file. See docs/data.md.")
        where = files[0] if files else where
    records = read_records(where, config.columns, config.read, keep_text=config.group_columns)
    return Source(str(where), records, checksums(parquet_files(where) or [where]), config)
