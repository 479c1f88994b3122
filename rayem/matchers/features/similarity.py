"""Similarity features for pairs, chosen by column type. Records are tokenised once; a pair gathers two rows."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import repeat
from pathlib import Path
from typing import Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from rayem.comparing.plain import plain_table
from rayem.comparing.quantities import amount, days
from rayem.matchers.base import Pairs, Records
from rayem.matchers.contributions import ALL_COLUMNS
from rayem.matchers.features.column_kinds import Column, describe_plain
from rayem.matchers.features.model_numbers import ModelNumbers, has_model_numbers, naming_column
from rayem.matchers.features.spellings import edit_distances, spelling_step
from rayem.matchers.features.token_sets import BATCH, WeightedSets, token_step
from rayem.matchers.steps import SHARD, Arrays, Step
from rayem.text import codes, distinct_values, folded, vocabulary_and_matrix, words
from rayem.trigrams import trigrams
from rayem.work import on_all_cores

RARE = 5
"""Tokens in this many training records or fewer all get the top weight.

An unseen entity's tokens then weigh the same as a known entity's.
"""
_OF_A_VIEW = range(7)
"""The features that `WeightedSets.compare` gives."""
T = TypeVar("T")


def views(columns: list[Column]) -> dict[str, pl.Expr]:
    """Return the *views* of a record, which are its tokenisations, by names such as `title/words` and `all/codes`."""
    by_name = {}
    for column in columns:
        text = folded(pl.col(column.name))
        name = column.name
        if column.kind == "name-value":
            items = text.str.strip_chars('{}"').str.split(column.marks[0]).list.filter(pl.element() != "")
            parts = pl.element().str.splitn(column.marks[1], 2).struct
            by_name[f"{name}/items"] = items.list.eval(pl.element().str.strip_chars())
            by_name[f"{name}/names"] = items.list.eval(parts.field("field_0").str.strip_chars())
            by_name[f"{name}/words"] = words(items.list.eval(parts.field("field_1")).list.join(" "))
        elif column.kind == "category":
            by_name[f"{name}/value"] = pl.concat_list(text.replace("", None))
        elif column.kind != "number":
            by_name[f"{name}/words"] = words(text)
            spelled = text.str.head(300).str.replace_all(r"[\W\p{Han}]+", "")
            by_name[f"{name}/characters"] = trigrams(spelled, text)
    texts = [folded(pl.col(column.name)) for column in columns if column.kind != "number"]
    if texts:
        whole = pl.concat_str(texts, separator=" ")
        by_name |= {"all/codes": codes(whole), "all/numbers": whole.str.extract_all(r"\d+")}
    # In dirty data a value stands in another column on the other side.
    if len(free := [folded(pl.col(each.name)) for each in columns if each.kind in ("short", "long")]) > 1:
        by_name["all/words"] = words(pl.concat_str(free, separator=" "))
    return by_name


def _marked_views(columns: list[Column]) -> dict[str, pl.Expr]:
    """Return the views of the words that have diacritics. They read the values as those are written."""
    is_marked = pl.element().str.len_bytes() > pl.element().str.len_chars()
    names = [column.name for column in columns if column.marked]
    return {f"{name}/marked": words(folded(pl.col(name))).list.filter(is_marked) for name in names}


def _kept(view: str, features: Sequence[T]) -> Sequence[T]:
    """A category has one token, so two of its features say all."""
    return features[2:6:3] if view.endswith("/value") else features


def _days(column: Column, records: pl.DataFrame) -> Arrays:
    return {"days": days(column.compared(records[column.name]), column.dates).to_numpy()}


def _token_counts(records: pl.DataFrame, tokens: pl.Expr) -> pl.DataFrame:
    """Return each `token` with the number of records that have it, as `len`."""
    values, copies = distinct_values(records, tokens)
    vocabulary, matrix = vocabulary_and_matrix(values.select(tokens).to_series())
    return pl.DataFrame({"token": vocabulary, "len": (np.bincount(copies) @ matrix).astype(np.int64)})


class Similarities:
    """Turns pairs into similarity features, each of which is the same with the two records swapped.

    Token weights come from the training records alone.
    """

    def __init__(self, columns: list[Column], weights: pl.DataFrame) -> None:
        self.columns = columns
        self.weights = weights
        self._unread: set[str] = set()
        self._by_table: WeakKeyDictionary[Records, dict[str, WeightedSets]] = WeakKeyDictionary()
        self._names: WeakKeyDictionary[Records, list[str]] = WeakKeyDictionary()

    def __reduce__(self) -> tuple:
        """A user's subclass of `boosted` may pickle it. What it holds for each table stays behind."""
        return type(self), (self.columns, self.weights)

    @classmethod
    def fit(cls, records: pl.DataFrame, model_numbers: bool | None = False) -> Self:
        """Infer the columns' kinds, and weigh each token by its squared IDF, scaled so that a rare token has 1.

        Of N records, a token in n gets the weight (log((N + 1) / n) / log((N + 1) / RARE))². With `model_numbers`
        None, those are sought where the records' names have them.
        """
        columns = describe_plain(records)
        plain_records = plain_table(records)
        if model_numbers is not False:
            naming = naming_column(plain_records, columns)
            if model_numbers is None and naming and not has_model_numbers(plain_records[naming.name]):
                naming = None
            columns = [replace(column, sought=column is naming) for column in columns]
        weights = [pl.DataFrame(schema={"view": pl.String, "token": pl.String, "weight": pl.Float32})]
        marked = _marked_views(columns)
        tokens = views(columns) | marked

        def weighed(name: str) -> pl.DataFrame:
            viewed = records if name in marked else plain_records
            shards = pl.concat(_token_counts(shard, tokens[name]) for shard in viewed.iter_slices(SHARD))
            counts = shards.group_by("token").sum().filter(pl.col("len") > RARE)
            scaled = ((records.height + 1) / pl.col("len")).log() / np.log((records.height + 1) / RARE)
            return counts.select(view=pl.lit(name), token="token", weight=(scaled**2).cast(pl.Float32))

        weights += on_all_cores(weighed, list(tokens))
        return cls(columns, pl.concat(weights).sort("view", "token"))

    def save(self, folder: Path) -> None:
        (folder / "columns.json").write_text(json.dumps([asdict(column) for column in self.columns]))
        self.weights.write_parquet(folder / "token-weights.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        columns = TypeAdapter(list[Column]).validate_json((folder / "columns.json").read_text())
        return cls(columns, pl.read_parquet(folder / "token-weights.parquet", glob=False))

    def for_features(self, read: np.ndarray) -> Self:
        """Return the same without the work for the views that have none of these features. Theirs are NaN."""
        own, first = type(self)(self.columns, self.weights), 0
        for view in self._token_steps:
            end = first + len(_kept(view, _OF_A_VIEW))
            if not view.endswith(("/items", "/names")) and not np.any((first <= read) & (read < end)):
                own._unread.add(view)
            first = end
        return own

    def _of_kind(self, kind: str) -> list[Column]:
        return [column for column in self.columns if column.kind == kind]

    @cached_property
    def _token_steps(self) -> dict[str, Step]:
        """The step that tokenises each view."""
        is_plain = any(column.plain for column in self.columns)
        steps = {name: token_step(tokens, is_plain) for name, tokens in views(self.columns).items()}
        return steps | {name: token_step(tokens) for name, tokens in _marked_views(self.columns).items()}

    @property
    def _read_steps(self) -> dict[str, Step]:
        return {view: step for view, step in self._token_steps.items() if view not in self._unread}

    @cached_property
    def _date_steps(self) -> dict[str, Step]:
        dated = [each for each in self.columns if each.dates]
        return {each.name: Step("days", partial(_days, each), repr((each.name, each.dates))) for each in dated}

    @cached_property
    def _spelling_steps(self) -> dict[str, Step]:
        return {each.name: spelling_step(each) for each in self.columns if each.kind == "short" or each.codes}

    @cached_property
    def _model_numbers(self) -> dict[str, ModelNumbers]:
        return {each.name: ModelNumbers(each, self.columns) for each in self.columns if each.sought}

    @property
    def steps(self) -> list[Step]:
        sought = [step for each in self._model_numbers.values() for step in each.steps]
        return [*self._read_steps.values(), *self._spelling_steps.values(), *self._date_steps.values(), *sought]

    def _weighted(self, records: Records) -> dict[str, WeightedSets]:
        if records not in self._by_table:
            steps = self._read_steps.items()
            self._by_table[records] = {
                name: WeightedSets(records, step, self.weights.filter(view=name)) for name, step in steps
            }
        return self._by_table[records]

    def features(self, pairs: Pairs) -> np.ndarray:
        """Return a matrix of pairs by features, with NaN where either record has no value to compare."""
        # Naming the features has the records tokenised, so that the threads find that done.
        matrix = np.empty((len(self.feature_columns(pairs)), len(pairs)), np.float32)

        def fill(start: int) -> None:
            for row, (_, values) in zip(matrix, self._features(pairs[start : start + BATCH]), strict=True):
                row[start : start + BATCH] = values

        list(on_all_cores(fill, range(0, len(pairs), BATCH)))
        return matrix.T

    def feature_columns(self, pairs: Pairs) -> list[str]:
        """Return the column that each feature compares, or `ALL_COLUMNS`."""
        own = {column.name for column in self.columns}
        if pairs.records not in self._names:
            list(on_all_cores(pairs.records.prepared, self.steps))
            self._names[pairs.records] = [name for name, _ in self._features(pairs[:1])]
        return [name if name in own else ALL_COLUMNS for name in self._names[pairs.records]]

    def _features(self, pairs: Pairs) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each feature with the name of its column."""
        table = pairs.records.table
        left, right = pairs.left_rows, pairs.right_rows
        sets = self._weighted(pairs.records)
        compared = {name: own.compare(left, right) for name, own in sets.items()}
        unread = [np.full(len(pairs), np.nan, np.float32)] * len(_OF_A_VIEW)
        for view in self._token_steps:
            yield from zip(repeat(view.rpartition("/")[0]), _kept(view, compared.get(view, unread)))
        for name in (column.name for column in self._of_kind("name-value")):
            agreeing = compared[f"{name}/items"][3]
            both_name = compared[f"{name}/names"][3]
            yield name, both_name - agreeing
            yield name, agreeing / np.maximum(both_name, 1)
        # Stored trees know the features in this order: the columns of numbers, and then those of amounts in text.
        for column in self._of_kind("number") + [column for column in self.columns if column.amounts]:
            a, b = (amount(column.compared(table[column.name].gather(rows))).to_numpy() for rows in (left, right))
            yield column.name, np.log1p(np.abs(a - b))
            yield column.name, np.abs(a - b) / np.maximum(np.abs(a) + np.abs(b), 1e-12)
        for name, sought in self._model_numbers.items():
            yield from zip(repeat(name), sought.features(pairs))
        for name, step in self._spelling_steps.items():
            yield from zip(repeat(name), edit_distances(pairs, step))
        for name, step in self._date_steps.items():
            dates = pairs.records.prepared(step)["days"]
            yield name, np.log1p(np.abs(dates[left] - dates[right]))
