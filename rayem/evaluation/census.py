"""Count pairs from the sizes of sets of records, without listing them.

Records with the same source and the same groups form a *cell*. A set with a records in one cell and b in another holds
a × b pairs of the two. Each pair is counted once from each of its records that is under test, for that record's entity,
and has the weight ½ each time. Where all records are under test, the counts are plain counts of pairs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from rayem.errors import InputError
from rayem.evaluation.inputs import Population, ScoredPairs

MAX_ROWS = 20_000_000
"""The most combinations of an entity, one of its cells and another cell that are counted."""
_KEYS = ("unit", "cell", "other")


@dataclass(frozen=True)
class Census:
    """Its tables have a row for each `unit`, `cell` and `other` cell, with the number of `pairs` counted from there."""

    records: pl.DataFrame
    """For each record: its `row` in the population, `unit`, `source` and `cell`, and whether it is `tested`."""
    across: bool
    """Whether only pairs of two sources count."""

    @classmethod
    def of(cls, population: Population, rows: np.ndarray, tested: np.ndarray, sources: np.ndarray | None) -> "Census":
        """`rows` are the population's rows that are the table's records, each record once."""
        assert population.units is not None
        traits = {"source": np.zeros(len(rows), int) if sources is None else sources}
        traits |= {str(number): grouping.signature[rows] for number, grouping in enumerate(population.groupings)}
        own = {"row": pl.Series(rows), "unit": pl.Series(population.units[rows]), "tested": pl.Series(tested)}
        cell = pl.struct(pl.all()).rank("dense").cast(pl.Int32) - 1
        return cls(pl.DataFrame(traits).select("source", cell=cell, **own), sources is not None)

    def within(self, *sets: np.ndarray) -> pl.DataFrame:
        """Count the pairs whose two records have the same number in each of these arrays; with none, all pairs."""
        names = [f"set{number}" for number in range(len(sets) + 1)]
        records = self.records.with_columns(*map(pl.Series, names, sets), pl.lit(0).alias(names[-1]))
        own = records.filter("tested").group_by(*names, "unit", "cell", "source").agg(size=pl.len().cast(pl.Int64))
        others = records.group_by(*names, "source", other="cell").agg(partners=pl.len().cast(pl.Int64))
        cells = others.group_by(names).agg(pl.len().cast(pl.Int64))
        if (rows := own.join(cells, on=names)["len"].sum()) > MAX_ROWS:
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
        own, other = self.records[np.append(left, right)], self.records[np.append(right, left)]
        counted = own["tested"] & ((own["source"] != other["source"]) if self.across else True)
        return own.with_columns(other=other["cell"]).filter(counted).group_by(_KEYS).agg(pairs=pl.len().cast(pl.Int64))

    def batches(self, counts: pl.DataFrame, match: bool, score: float) -> list[Callable[[], ScoredPairs]]:
        """The counted pairs as an evaluation reads them, all with one label and one score."""
        stand_ins = self.records.group_by("cell").agg(pl.col("row").min()).sort("cell")["row"].to_numpy()
        return [partial(_batch, rows, stand_ins, match, score) for rows in counts.sort(_KEYS).iter_slices(1_000_000)]


def less(counts: pl.DataFrame, *others: pl.DataFrame) -> pl.DataFrame:
    """Take the other counts away from these."""
    signed = pl.concat([counts, *(each.with_columns(-pl.col("pairs")) for each in others)])
    return signed.group_by(_KEYS).sum().filter(pl.col("pairs") != 0)


def _batch(counts: pl.DataFrame, stand_ins: np.ndarray, match: bool, score: float) -> ScoredPairs:
    left, right = stand_ins[np.sort(counts.select("cell", "other").to_numpy(), axis=1).T]
    labels, scores = np.full(counts.height, match), np.full(counts.height, score)
    weight, unit = counts["pairs"].to_numpy() / 2, counts["unit"].to_numpy()
    return ScoredPairs(left, right, labels, scores, weight=weight, unit=unit, listed=False)
