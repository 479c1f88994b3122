"""The keys under which finished work is kept. Each is a hash of everything that the work depends on.

A key that lacks an input reuses a stale result, so every key is made here, and tests/test_keys.py changes each input in
turn. The settings enter whole, less those that are named as having no effect.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from rayem.benchmarks import builder
from rayem.datasets.values import readable
from rayem.matchers.hub import without_folders, without_job_folder
from rayem.matchers.user_code import code_checksum
from rayem.schema import RECORD_ID, only
from rayem.storage import fingerprint, package_versions, table_checksum

if TYPE_CHECKING:
    from rayem.benchmarks.stored import Benchmark
    from rayem.invocation.config import Config
    from rayem.matchers.base import Matcher
    from rayem.matchers.encoders import Encoder
    from rayem.matchers.stored import StoredModel
    from rayem.resolution.recipe import Blocker, Recipe
    from rayem.scoring.bound import BoundMatcher
    from rayem.settings import Settings
    from rayem.training.trial import Lesson

_EMBEDDING_VERSION = 1
"""Raise it when the same encoder and picture would give another vector."""
_NO_EFFECT = {"data", "truth", "labels", "label", "out", "tracking_uri", "experiment", "gate", "sample", "resources"}
"""These say where things are and where they run. The data itself enters by its content."""


def _settings(config: Config, *unused: str) -> dict[str, Any]:
    """A threshold that the user gave is the headline, even where it equals the default."""
    given = {"threshold_given": "threshold" in config.audit.model_fields_set}
    return config.model_dump(mode="json", exclude=_NO_EFFECT | set(unused)) | ({} if unused else given)


def _portable(settings: Settings) -> Any:
    """A blocker's encoder enters by its revision, wherever its folder is."""
    values = settings.model_dump(mode="json")
    blocker = values.get("blocker", values)
    return without_folders(values, [blocker["text_model"], blocker["picture_model"]])


def benchmark_key(inputs: dict[str, str], settings: dict[str, Any], records: pl.DataFrame, order: Iterable[str]) -> str:
    """The key of a benchmark that is built from files with these checksums. Several files enter in their `order`."""
    kinds = {name: str(kind) for name, kind in records.schema.items()}
    return fingerprint(inputs, settings, kinds, records.height, builder.VERSION, *order)


def stored_benchmark_key(benchmark: Benchmark, records: pl.DataFrame) -> str:
    """The key of a benchmark in a folder: its records and all its pairs."""
    return fingerprint(table_checksum(records), benchmark.manifest["shards"])


def forecast_key(records: str, recipe: Recipe) -> str:
    """The key of a whole table with its labels, and of the steps around the matcher with their versions."""
    return fingerprint(records, _portable(recipe))


def table_key(records: pl.DataFrame) -> str:
    return fingerprint(table_checksum(records), list(map(str, records.dtypes)))


def attributes_key(records: pl.DataFrame, attributes: list[str]) -> str:
    """The key of what matchers read of the records. Entity ids are no part of it."""
    return table_key(readable(only(records, [RECORD_ID, *attributes])))


def source_table_key(records: pl.DataFrame, attributes: list[str]) -> str:
    """The key by which a transductive model knows the table that it was trained on, in any order."""
    return table_checksum(readable(only(records, [RECORD_ID, *attributes])).sort(RECORD_ID))


def encoder_key(encoder: Encoder) -> str:
    """The key of a pinned encoder. A folder's revision is its checksum, so its path is left out."""
    return fingerprint(
        without_folders(encoder.model, [encoder.model]), encoder.revision, _EMBEDDING_VERSION, *encoder.options
    )


def vectors_key(encoder: Encoder, model: str, records: str, pictures: str | None) -> str:
    """The key of the records' vectors. Those of an encoder that training changes are that `model`'s alone."""
    text = records, getattr(encoder, "columns", None)
    return fingerprint(encoder_key(encoder) if encoder.frozen else model, pictures or text)


def matcher_key(name: str, matcher: Matcher, outside: list[str]) -> str:
    """The key of an algorithm, its code and settings, and the versions of the `outside` files that it uses."""
    encoder = matcher.encoder and encoder_key(matcher.encoder.pinned())
    models = [each.model for each in (*matcher.pretrained, matcher.encoder) if each]
    settings = without_folders(matcher.settings.model_dump(mode="json"), models)
    # Without a checksum from `check`, a file's path is all that tells its versions apart.
    settings = without_job_folder(settings) if outside or encoder else settings
    return fingerprint(name, matcher.version, code_checksum(type(matcher)), settings, outside, encoder)


def pairs_key(benchmark: Benchmark, *sets: str) -> str:
    return fingerprint([shard.checksum for name in sets for shard in benchmark.shards(name)])


def candidates_key(records: str, blocker: Blocker, own_pairs: pl.DataFrame | None, pictures: str | None) -> str:
    """The key of a table's candidates, however many neighbours are asked for: the first ones are always the same."""
    own = None if own_pairs is None else table_checksum(own_pairs)
    return fingerprint(records, _portable(blocker) | {"neighbours": None}, own, pictures)


def examples_key(candidates: str, neighbours: int | None, labels: pl.DataFrame) -> str:
    """The key of a whole table's training and validation pairs. The `labels` hold no test entity."""
    return fingerprint(candidates, neighbours, table_checksum(labels))


def trial_key(matcher: str, attributes: str, pictures: str | None, lesson: Lesson) -> str:
    """The key of a model, from those of its matcher, attributes, pictures and labelled pairs.

    How the table was read is stored with the model, so a column's name counts wherever the user gave one.
    """
    reading = {name: value for name, value in lesson.about["reading"].items() if value and name != "types"}
    return fingerprint(matcher, attributes, lesson.key, pictures, lesson.train_ratio, lesson.seed, *reading.items())[:8]


def trained_key(name: str, files: dict[str, str] | None) -> str:
    """The key of what a matcher has learned so far."""
    return fingerprint(name, files)


def prepared_key(matcher: BoundMatcher, trained: str) -> str:
    """The key of a large table as a matcher reads it."""
    own = matcher.vectors
    return fingerprint(matcher.records_key, matcher.attributes, own and (own.file.name, own.encoder.frozen or trained))


def applied_key(model: StoredModel, records: str, pictures: str | None) -> str:
    """The key of a stored model together with the records that it is given."""
    return fingerprint(model.folder.checksum(), code_checksum(model.matcher_class), records, pictures)


def scores_key(benchmark: Benchmark, set_name: str, ratios: tuple[int, ...], blank: str | None, per_task: int) -> str:
    """The key of a trial's scores for one set. The trial's own key covers the model and the records."""
    return fingerprint(pairs_key(benchmark, set_name), ratios, blank, per_task)


def pairs_checksum(pair_keys: np.ndarray) -> str:
    return hashlib.sha256(pair_keys.data).hexdigest()


def listed_scores_key(checksums: Iterable[str], per_task: int) -> str:
    """The key of a bound matcher's scores for the shards of pairs that have these checksums."""
    return fingerprint(list(checksums), per_task)


def fold_key(held_out: pl.Series, pairs: pl.DataFrame) -> str:
    """The key of a trial's scores for one fold."""
    return fingerprint(table_checksum(held_out.to_frame()), table_checksum(pairs))


def resolution_key(applied: str, given: pl.DataFrame, candidates: str, recipe: Recipe, *more: Any) -> str:
    """The key of what `rayem resolve` writes, which has the records as they were `given`.

    `more` is whatever else decides it: the model's profile, the thresholds and the answers.
    """
    return fingerprint(applied, table_checksum(given), candidates, _portable(recipe), more, package_versions()["rayem"])


def sweep_key(data: str, trials: list[str], config: Config) -> str:
    """The key of a sweep's tables."""
    return fingerprint(data, trials, _settings(config), package_versions()["rayem"])


def model_key(data: str, matchers: list[str], pictures: str | None, config: Config) -> str:
    """The key of what `rayem train` stores."""
    return fingerprint(data, matchers, pictures, _settings(config, "audit"), config.audit.drawn)


def audit_key(inputs: dict[str, str], config: Config) -> str:
    """The key of an audit's tables, by which MLflow is given each audit once."""
    return fingerprint(inputs, _settings(config), package_versions()["rayem"])
