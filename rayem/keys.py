"""The keys under which finished work is kept. Each is a hash of everything that the work depends on.

A key that lacks an input reuses a stale result, so every key is made here, and tests/pipeline/test_keys.py changes each
input in turn. The settings enter whole, less those that are named as having no effect.
"""

import hashlib
from typing import Any

import polars as pl

from rayem.benchmarks import builder
from rayem.benchmarks.stored import Benchmark
from rayem.datasets.formats.tables import find_column
from rayem.datasets.values import readable
from rayem.invocation.config import Config
from rayem.matchers.base import Matcher
from rayem.matchers.encoders import Encoder, TextEncoder
from rayem.matchers.hub import without_job_folder
from rayem.matchers.stored import StoredModel
from rayem.matchers.user_code import code_checksum
from rayem.resolution.recipe import Blocker, Recipe
from rayem.schema import RECORD_ID, only
from rayem.scoring.engine import ScoringJob
from rayem.scoring.records import RecordTable
from rayem.storage import fingerprint, package_versions, table_checksum

_EMBEDDING_VERSION = 1
"""Raise it when the same encoder and picture would give another vector."""
_NO_EFFECT = {"data", "truth", "out", "tracking_uri", "experiment", "gate", "sample", "resources"}
"""These say where things are and where they run. The data itself enters by its content."""


def _settings(config: Config, *unused: str) -> dict[str, Any]:
    return config.model_dump(mode="json", exclude=_NO_EFFECT | set(unused))


def benchmark_key(inputs: dict[str, str], settings: dict[str, Any], records: pl.DataFrame) -> str:
    """The key of a benchmark that is built from files with these checksums, or copied from them."""
    kinds = {name: str(kind) for name, kind in records.schema.items()}
    return fingerprint(inputs, settings, kinds, records.height, builder.VERSION)


def stored_benchmark_key(benchmark: Benchmark, records: pl.DataFrame) -> str:
    """The key of a benchmark in a folder: its records and all its pairs."""
    return fingerprint(table_checksum(records), benchmark.manifest["shards"])


def encoder_key(encoder: Encoder) -> str:
    return fingerprint(without_job_folder(encoder.model), encoder.revision, _EMBEDDING_VERSION, *encoder.options)


def text_vectors_key(encoder: TextEncoder, records: str) -> str:
    """The key of the texts that an encoder makes of the records with this key."""
    return fingerprint(records, encoder.columns, encoder.prefix)


def matcher_key(name: str, matcher: Matcher, outside: list[str]) -> str:
    """The key of an algorithm, its code and settings, and the versions of the `outside` files that it uses."""
    encoder = matcher.encoder and encoder_key(matcher.encoder.pinned())
    settings = matcher.settings.model_dump(mode="json")
    # Without a checksum from `check`, a file's path is all that tells its versions apart.
    settings = without_job_folder(settings) if outside or encoder else settings
    return fingerprint(name, matcher.version, code_checksum(type(matcher)), settings, outside, encoder)


def attributes_key(records: pl.DataFrame, attributes: list[str]) -> str:
    """The key of what matchers read of the records. Entity ids are no part of it."""
    table = readable(only(records, [RECORD_ID, *attributes]))
    return fingerprint(table_checksum(table), list(map(str, table.dtypes)))


def pairs_key(benchmark: Benchmark, *sets: str) -> str:
    return fingerprint([shard.checksum for name in sets for shard in benchmark.shards(name)])


def candidates_key(records: pl.DataFrame, blocker: Blocker, own: str | None, pictures: str | None) -> str:
    """The key of a table's candidates, from the checksums of the user's `own` pairs and of the pictures, if any."""
    read = [name for name in records.columns if find_column([name], [*blocker.attributes, blocker.source or ""])]
    return fingerprint(
        attributes_key(records, read), without_job_folder(blocker.model_dump(mode="json")), own, pictures
    )


def table_key(source: str, candidates: str) -> str:
    """The key of a stored whole table, from those of its records with their labels, and of its candidates."""
    return fingerprint(source, candidates)


def fitting_key(candidates: str, labels: pl.DataFrame, recipe: Recipe) -> str:
    """The key of what a trial learns from on a whole table. The `labels` are those of training and validation."""
    return fingerprint(candidates, table_checksum(labels), without_job_folder(recipe.model_dump(mode="json")))


def resolution_key(model: StoredModel, records: pl.DataFrame, candidates: str, one_to_one: bool) -> str:
    """The key of what `rayem resolve` writes."""
    own = model.folder.checksum(), code_checksum(model.matcher_class), package_versions()["rayem"]
    return fingerprint(own, table_checksum(records), candidates, one_to_one)


def trial_key(matcher: str, attributes: str, pairs: str, pictures: str | None, ratio: int | None, seed: int) -> str:
    """The key of a model, from those of its matcher, attributes, training and validation pairs, and pictures."""
    return fingerprint(matcher, attributes, pairs, pictures, ratio, seed)[:8]


def scores_key(benchmark: Benchmark, set_name: str, ratios: tuple[int, ...], blank: str | None, per_task: int) -> str:
    """The key of a trial's scores for one set. The trial's own key covers the model and the records."""
    return fingerprint(pairs_key(benchmark, set_name), ratios, blank, per_task)


def table_scores_key(candidates: pl.DataFrame, parts: int) -> str:
    """The key of a trial's scores for these candidates of a whole table."""
    return fingerprint(hashlib.sha256(candidates["left", "right"].to_numpy().tobytes()).hexdigest(), parts)


def fold_key(held_out: pl.Series, pairs: pl.DataFrame) -> str:
    """The key of a trial's scores for one fold."""
    return fingerprint(table_checksum(held_out.to_frame()), table_checksum(pairs))


def given_records_key(model: StoredModel, table: RecordTable, pictures: str | None) -> str:
    """The key of a stored model with the records that `rayem score` gives it, and so of what it prepares from them."""
    records = table_checksum(pl.DataFrame([table.ids, *table.records.table]))
    return fingerprint(model.folder.checksum(), code_checksum(model.matcher_class), records, pictures)


def given_scores_key(records: str, table: RecordTable, job: ScoringJob) -> str:
    """The key of the parts that `rayem score` keeps until it has them all."""
    return fingerprint(records, [hashlib.sha256(part.pair_keys(table).data).hexdigest() for part in job.parts])


def sweep_key(benchmark: str, trials: list[str], config: Config) -> str:
    """The key of a sweep's tables."""
    return fingerprint(benchmark, trials, _settings(config), package_versions()["rayem"])


def model_key(benchmark: str, matchers: list[str], pictures: str | None, config: Config) -> str:
    """The key of what `rayem train` stores."""
    return fingerprint(benchmark, matchers, pictures, _settings(config, "audit"), config.audit.drawn)


def audit_key(inputs: dict[str, str], config: Config) -> str:
    """The key of an audit's tables, by which MLflow is given each audit once."""
    return fingerprint(inputs, _settings(config), package_versions()["rayem"])
