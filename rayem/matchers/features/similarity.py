"""Similarity features for pairs, chosen by column type. Records are tokenised once; a pair gathers two rows."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import JaroWinkler, Levenshtein
from scipy import sparse

from rayem.matchers.base import Pairs
from rayem.matchers.features.column_kinds import Column, describe
from rayem.text import codes, folded, grams, incidence, postings, words

RARE = 5
"""Tokens in this many training records or fewer all get the top weight.

An unseen entity's tokens then weigh the same as a known entity's.
"""


def views(columns: list[Column]) -> dict[str, pl.Expr]:
    """Return the *views* of a record, which are its tokenisations, by names such as `title/words` and `all/codes`."""
    by_name = {}
    for column in columns:
        text, name = folded(pl.col(column.name)), column.name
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
            # One Chinese character says about as much as three letters.
            spelled = text.str.head(300).str.replace_all(r"[\W\p{Han}]+", "")
            by_name[f"{name}/characters"] = pl.concat_list(grams(spelled, 3), text.str.extract_all(r"\p{Han}"))
    texts = [folded(pl.col(column.name)) for column in columns if column.kind != "number"]
    if texts:
        whole = pl.concat_str(texts, separator=" ")
        by_name |= {"all/codes": codes(whole), "all/numbers": whole.str.extract_all(r"\d+")}
    # In dirty data a value stands in another column on the other side.
    if len(free := [folded(pl.col(each.name)) for each in columns if each.kind in ("short", "long")]) > 1:
        by_name["all/words"] = words(pl.concat_str(free, separator=" "))
    return by_name


@dataclass(frozen=True)
class TokenSets:
    """Every record's tokens in one view, as matrices of records by tokens.

    A token's entry is its squared IDF in `weights`, and 1 in `present`. `mass` is the sum of each record's weights, and
    `size` its number of tokens.
    """

    weights: sparse.csr_array
    present: sparse.csr_array
    mass: np.ndarray
    size: np.ndarray

    def compare(self, left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
        """Return seven features of each pair, which are NaN where either record has no token.

        They are the TF-IDF cosine, the shared part of the lighter record's weight, the Jaccard similarity, the number
        of shared tokens, the greatest shared weight, the total shared weight, and the lighter record's unshared weight.
        """
        shared = self.weights[left].multiply(self.present[right])
        count = np.diff(shared.indptr)
        starts, some = shared.indptr[:-1][count > 0], count > 0
        mass, rarest = np.zeros((2, len(left)), np.float32)
        mass[some], rarest[some] = np.add.reduceat(shared.data, starts), np.maximum.reduceat(shared.data, starts)
        light, heavy = np.minimum(self.mass[left], self.mass[right]), np.maximum(self.mass[left], self.mass[right])
        light[light == 0] = np.nan
        absent = light * 0
        overlap = count / np.maximum(self.size[left] + self.size[right] - count, 1)
        cosine = mass / np.sqrt(light * heavy)
        return [cosine, mass / light, overlap + absent, count + absent, rarest + absent, mass + absent, light - mass]


@dataclass(frozen=True)
class Prepared:
    """A table of records in the forms that the features compare: token sets, numbers and short strings."""

    sets: dict[str, TokenSets]
    numbers: list[np.ndarray]
    spellings: list[pl.Series]


class Similarities:
    """Turns pairs into similarity features, each of which is the same with the two records swapped.

    Token weights come from the training records alone.
    """

    def __init__(self, columns: list[Column], weights: pl.DataFrame) -> None:
        self.columns = columns
        self.weights = weights

    @classmethod
    def fit(cls, records: pl.DataFrame) -> Self:
        """Infer the columns' kinds, and weigh each token by its squared IDF, scaled so that a rare token has 1.

        Of N records, a token in n gets the weight (log((N + 1) / n) / log((N + 1) / RARE))².
        """
        columns = describe(records)
        weights = [pl.DataFrame(schema={"view": pl.String, "token": pl.String, "weight": pl.Float32})]
        for name, tokens in views(columns).items():
            counts = postings(records.select(tokens).to_series()).group_by("token").len().filter(pl.col("len") > RARE)
            scaled = ((records.height + 1) / pl.col("len")).log() / np.log((records.height + 1) / RARE)
            weights.append(counts.select(view=pl.lit(name), token="token", weight=(scaled**2).cast(pl.Float32)))
        return cls(columns, pl.concat(weights).sort("view", "token"))

    def save(self, folder: Path) -> None:
        (folder / "columns.json").write_text(json.dumps([asdict(column) for column in self.columns]))
        self.weights.write_parquet(folder / "token-weights.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        columns = [Column(**column) for column in json.loads((folder / "columns.json").read_text())]
        return cls(columns, pl.read_parquet(folder / "token-weights.parquet", glob=False))

    def _named(self, kind: str) -> list[str]:
        return [column.name for column in self.columns if column.kind == kind]

    def prepare(self, records: pl.DataFrame) -> Prepared:
        """Tokenise and weigh a table of records once, for all the pairs among them."""
        sets = {}
        for name, tokens in views(self.columns).items():
            entries = postings(records.select(tokens).to_series())
            # Sorted, so that a record's sums do not depend on which other records are in the table.
            vocabulary = entries.select(pl.col("token").unique().sort()).with_row_index("column")
            known = vocabulary.join(self.weights.filter(view=name), on="token", how="left", maintain_order="left")
            entries = entries.join(vocabulary, on="token")
            shape = (records.height, vocabulary.height + 1)
            present = incidence(entries["row"].to_numpy(), entries["column"].to_numpy(), shape)
            weights = present.copy()
            weights.data = known["weight"].fill_null(1).to_numpy()[weights.indices]
            sets[name] = TokenSets(weights, present, weights.sum(axis=1), np.diff(weights.indptr))
        numbers = [records[name].cast(pl.Float64, strict=False).to_numpy() for name in self._named("number")]
        spellings = [records.select(folded(pl.col(name)).str.head(100)).to_series() for name in self._named("short")]
        return Prepared(sets, numbers, spellings)

    def features(self, pairs: Pairs) -> np.ndarray:
        """Return a matrix of pairs by features, with NaN where either record has no value to compare."""
        return np.array(list(self._features(pairs)), dtype=np.float32).T

    def _features(self, pairs: Pairs) -> Iterator[np.ndarray]:
        prepared, left, right = pairs.records.derive(self.prepare), pairs.left_rows, pairs.right_rows
        compared = {name: sets.compare(left, right) for name, sets in prepared.sets.items()}
        for name, features in compared.items():
            yield from features[2:6:3] if name.endswith("/value") else features
        for name in self._named("name-value"):
            agreeing, both_name = compared[f"{name}/items"][3], compared[f"{name}/names"][3]
            yield both_name - agreeing
            yield agreeing / np.maximum(both_name, 1)
        for values in prepared.numbers:
            gap = np.abs(values[left] - values[right])
            yield np.log1p(gap)
            yield gap / np.maximum(np.abs(values[left]) + np.abs(values[right]), 1e-12)
        for text in prepared.spellings:
            sides = text.gather(left), text.gather(right)
            absent = np.where(((sides[0] == "") | (sides[1] == "")).to_numpy(), np.nan, 0)
            lists = sides[0].to_list(), sides[1].to_list()
            for scorer in (Levenshtein.distance, Levenshtein.normalized_similarity, JaroWinkler.similarity):
                yield process.cpdist(*lists, scorer=scorer) + absent
