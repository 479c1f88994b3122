"""Count pairs from the sizes of sets of records, without listing them.

Records with the same source and the same groups form a *cell*. A set with a records in one cell and b in another holds
a × b pairs of the two. Each pair is counted once from each of its records that is under test, for that record's entity,
and has the weight ½ each time. Where all records are under test, the counts are plain counts of pairs. Where entities
were drawn unevenly, a tested record also carries its entity's sampling weight.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl
from scipy import sparse

from rayem.errors import InputError
from rayem.evaluation.inputs import Population, ScoredPairs

MAX_ROWS = 20_000_000
"""The most combinations of an entity, one of its cells and another cell that are counted."""
_ROUNDING = 1e-6
"""What is left where weighted counts cancel."""
_KEYS = ("unit", "cell", "other")


@dataclass(frozen=True, eq=False)
class Cells:
    """Each record's cell, weight and source, as arrays that a node's workers can share."""

    cell: np.ndarray
    weight: np.ndarray
    source: np.ndarray
    across: bool

    def joined(self, places: np.ndarray, now: np.ndarray, before: np.ndarray) -> pl.DataFrame:
        """Count the pairs of these records that are in one set `now` and were in two `before`, over all units."""
        cell, count = self.cell[places], len(places)
        numbers = [np.unique(sets, return_inverse=True)[1] for sets in (now, before)]
        both = np.append(numbers[0], numbers[1] + count), np.tile(cell, 2)
        shape = (2 * count, int(cell.max(initial=0)) + 1)
        tested = sparse.csr_array((np.tile(self.weight[places], 2), both), shape)
        pairs = sparse.coo_array(tested.T @ sparse.csr_array((np.repeat([1.0, -1.0], count), both), shape))
        source_of = np.zeros(shape[1], int)
        source_of[cell] = self.source[places]
        counted = ((source_of[pairs.row] != source_of[pairs.col]) | (not self.across)) & (pairs.data > _ROUNDING)
        own = {"cell": pairs.row.astype(np.int32), "other": pairs.col.astype(np.int32), "pairs": pairs.data}
        return pl.DataFrame({name: each[counted] for name, each in {"unit": np.zeros(pairs.nnz, int), **own}.items()})


@dataclass(frozen=True)
class Census:
    """Its tables have a row for each `unit`, `cell` and `other` cell, with the number of `pairs` counted from there."""

    records: pl.DataFrame
    """Each record's `row` in the population, `unit`, `source`, `cell`, and `weight`, which is 0 if it is untested."""
    across: bool
    """Whether only pairs of two sources count."""

    @classmethod
    def of(cls, population: Population, rows: np.ndarray, tested: np.ndarray, sources: np.ndarray | None) -> "Census":
        """`rows` are the population's rows that are the table's records, each record once. `tested` may be weights."""
        assert population.units is not None
        traits = {"source": np.zeros(len(rows), int) if sources is None else sources}
        traits |= {str(number): grouping.signature[rows] for number, grouping in enumerate(population.groupings)}
        own = {
            "row": pl.Series(rows),
            "unit": pl.Series(population.units[rows], dtype=pl.Int64),
            "weight": pl.Series(tested * 1.0),
        }
        cell = pl.struct(pl.all()).rank("dense").cast(pl.Int32) - 1
        return cls(pl.DataFrame(traits).select("source", cell=cell, **own), sources is not None)

    def within(self, *sets: np.ndarray) -> pl.DataFrame:
        """Count the pairs whose two records have the same number in each of these arrays; with none, all pairs."""
        names = [f"set{number}" for number in range(len(sets) + 1)]
        records = self.records.with_columns(*map(pl.Series, names, sets), pl.lit(0).alias(names[-1]))
        own = records.filter(pl.col("weight") > 0).group_by(*names, "unit", "cell", "source").agg(size=pl.sum("weight"))
        others = records.group_by(*names, "source", other="cell").agg(partners=pl.len().cast(pl.Int64))
        cells = others.group_by(names).agg(pl.len().cast(pl.Int64))
        rows = own.join(cells, on=names)["len"].sum()
        if rows > MAX_ROWS:
            raise InputError(
                f"The records fall into so many combinations of groups that their pairs make {rows:,} counts, above "
                f"the limit of {MAX_ROWS:,}. Give fewer or coarser --group columns."
            )
        both = own.lazy().join(others.lazy(), on=names)
        both = both.filter(pl.col("source") != pl.col("source_right")) if self.across else both
        pairs = pl.col("size") * (pl.col("partners") - (pl.col("cell") == pl.col("other")))
        return both.group_by(_KEYS).agg(pairs=pairs.sum()).filter(pl.col("pairs") > 0).collect()

    def among(self, left: np.ndarray, right: np.ndarray) -> pl.DataFrame:
        """Count these distinct pairs, given as places in `records`."""
        own = self.records[np.append(left, right)]
        other = self.records[np.append(right, left)]
        counted = (own["weight"] > 0) & ((own["source"] != other["source"]) if self.across else True)
        return counts_of(own.with_columns(other=other["cell"]).filter(counted))

    @property
    def cells(self) -> Cells:
        cell, weight, source = (self.records[name].to_numpy() for name in ("cell", "weight", "source"))
        return Cells(cell, weight, source, self.across)

    @cached_property
    def _stand_ins(self) -> np.ndarray:
        """A row of the population for each cell."""
        return self.records.group_by("cell").agg(pl.col("row").min()).sort("cell")["row"].to_numpy()

    def batches(self, counts: pl.DataFrame, match: bool, score: float | None = None) -> list[Callable[[], ScoredPairs]]:
        """The counted pairs as an evaluation reads them, with one label, and one `score` or else that column's."""
        counts = counts if score is None else counts.with_columns(score=pl.lit(score, pl.Float64))
        return [
            partial(_batch, rows, self._stand_ins, match)
            for rows in counts.sort(*_KEYS, "score").iter_slices(1_000_000)
        ]


def counts_of(ends: pl.DataFrame) -> pl.DataFrame:
    """Count pairs that are listed once for each tested record, with its `unit`, `cell`, `weight` and `other` cell."""
    return ends.group_by(_KEYS).agg(pairs=pl.sum("weight"))


def subtract(counts: pl.DataFrame, *others: pl.DataFrame) -> pl.DataFrame:
    """Take the other counts away from these. Counts that have a `score` are kept apart by it."""
    signed = pl.concat([counts, *(each.with_columns(-pl.col("pairs")) for each in others)])
    return signed.group_by(pl.exclude("pairs")).sum().filter(pl.col("pairs").abs() > _ROUNDING)


def _batch(counts: pl.DataFrame, stand_ins: np.ndarray, match: bool) -> ScoredPairs:
    left, right = stand_ins[np.sort(counts.select("cell", "other").to_numpy(), axis=1).T]
    labels = np.full(counts.height, match)
    scores = counts["score"].to_numpy()
    weight = counts["pairs"].to_numpy() / 2
    unit = counts["unit"].to_numpy()
    return ScoredPairs(left, right, labels, scores, weight=weight, unit=unit, listed=False)
