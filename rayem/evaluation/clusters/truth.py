"""A whole table's true entities, and which of them are under test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rayem.evaluation.census import Census, subtract
from rayem.evaluation.inputs import Population


def sampling_weights(entity_ids: pl.Series, drawn: str) -> np.ndarray:
    """Each record's weight: 0 if it is unreviewed, and otherwise 1 on average.

    Where `records` were drawn and their entities reviewed, n draws among N records reach an entity of s records with
    the chance 1 − (1 − s / N)ⁿ. Its weight is the inverse (Horvitz and Thompson, 1952; Binette et al., 2024). An
    entity may have been drawn twice, so n is the number of draws that is expected to give so many entities.
    """
    known = entity_ids.is_not_null().to_numpy()
    if drawn != "records" or known.all():
        return known * 1.0
    sizes = entity_ids.to_frame().select(pl.len().over(pl.first())).to_series().to_numpy()[known] * 1.0
    draws = np.sum(1 / sizes)
    for _ in range(20):
        chance = -np.expm1(draws * np.log1p(-sizes / len(known)))
        draws = min(np.sum(draws / len(known) / chance), 20 * len(known))
    weights = np.zeros(len(known))
    weights[known] = 1 / chance / np.mean(1 / chance)
    return weights


@dataclass(frozen=True, eq=False)
class TableTruth:
    """Each array has an entry for every record of the table, in one order. A record's index there is its *place*."""

    population: Population
    rows: np.ndarray
    """Each record's row in the population."""
    entity_ids: pl.Series
    """Each record's entity, or null where nobody has reviewed it. An entity that has an id is complete."""
    weight: np.ndarray
    """0 for a record that is not under test. Otherwise 1, or its entity's sampling weight."""
    sources: np.ndarray | None
    """Each record's source, if only pairs of two sources count."""
    later: np.ndarray
    """Whether each record came after the labels were made. A pair with such a record is unknown."""
    unlisted: np.ndarray
    """Whether the labels leave each record out. It is taken to be an earlier one, but nothing shows that."""

    @cached_property
    def entity(self) -> np.ndarray:
        """Each record's entity as a number from 1, or 0 where it is unknown."""
        return self.entity_ids.rank("dense").fill_null(0).to_numpy().astype(np.int64)

    @cached_property
    def tested(self) -> np.ndarray:
        """The places of the records under test."""
        return np.flatnonzero(self.weight)

    @cached_property
    def census(self) -> Census:
        return Census.of(self.population, self.rows, self.weight, self.sources)

    @cached_property
    def matches(self) -> pl.DataFrame:
        return self.census.within(self.entity)

    @cached_property
    def non_matches(self) -> pl.DataFrame:
        return subtract(self.census.within(), self.matches)

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """The numbers of matches and of non-matches. A single match counts as 1, however small its weight."""
        matches, others = (each["pairs"].sum() / 2 for each in (self.matches, self.non_matches))
        return max(round(matches), int(matches > 0)), round(others)

    def reading(self, source: str | None, drawn: str) -> dict[str, object]:
        """What the counts assume, for the account of what was read."""
        sampled = f"{self.entity.max():,} entities, taken as found by drawing {drawn} at random (see --drawn)"
        pairs = "any two records" if self.sources is None else f"two records that differ in {source or 'source'}"
        return {"pairs": pairs, "reviewed": sampled if self.entity_ids.has_nulls() else "every record"}

    def counted(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Whether each pair counts: it has a tested record and no later one, and joins two sources if pairs must."""
        tested = ((self.weight[left] > 0) | (self.weight[right] > 0)) & ~self.later[left] & ~self.later[right]
        return tested if self.sources is None else tested & (self.sources[left] != self.sources[right])

    def without_later(self, clusters: np.ndarray) -> np.ndarray:
        """Return the clusters with each later record in one of its own."""
        return np.where(self.later, clusters.max(initial=0) + np.cumsum(self.later), clusters)

    def neighbours_in(self, outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
        """Two rows of places: some pairs that count, whose records agree in `outer` and differ in `inner`.

        They serve as examples of mistakes, of which there may be too many to list. Each record is tried with its
        neighbours in order, and with the far end of its `outer` set, so that every group with mistakes has an example.
        """
        places = np.flatnonzero(np.isin(outer, outer[self.tested]))
        order = places[np.lexsort((inner[places], outer[places]))]
        first = order[np.searchsorted(outer[order], outer[order])]
        last = order[np.searchsorted(outer[order], outer[order], "right") - 1]
        far_end = np.where(inner[order] == inner[last], first, last)
        left, right = np.hstack([*([order[:-step], order[step:]] for step in (1, 2)), [order, far_end]])
        kept = (outer[left] == outer[right]) & (inner[left] != inner[right]) & self.counted(left, right)
        return np.sort([left[kept], right[kept]], axis=0)
