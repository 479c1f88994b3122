"""Whether a test flatters its matchers: what it shares with training and validation, and which pairs are faulty."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from rayem.evaluation.inputs import Population, ScoredPairs, ScoredSet, Test
from rayem.schema import LEAKS

_SLICE = 4_000_000
_FAULTS = {
    "repeated": "repeat another",
    "mirrored": "mirror another",
    "self_pairs": "pair a record with itself",
    "contradictory": "contradict another label or the entity ids",
}


def _coded(records: np.ndarray, batch: ScoredPairs) -> np.ndarray:
    """Each pair as one number: its lower record, its higher one, a bit for the sides' order, and one for the label."""
    if batch.weight is not None:
        return np.zeros(0, np.int64)
    left, right = records[batch.left].astype(np.int64), records[batch.right]
    return np.minimum(left, right) << 32 | np.maximum(left, right) << 2 | (left > right) << 1 | batch.match


def _records_of(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower and the higher record of each coded pair."""
    return codes >> 32, (codes & 0xFFFFFFFF) >> 2


def _among(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`known` is sorted."""
    return np.searchsorted(known, values, "right") > np.searchsorted(known, values)


@dataclass(frozen=True)
class CodedPairs:
    """A whole set, at eight bytes a pair. The codes are sorted, so a pair's repeats and mirror images are adjacent."""

    codes: np.ndarray

    @classmethod
    def of(cls, pairs: ScoredSet, population: Population) -> "CodedPairs":
        assert population.records is not None
        codes = np.concatenate(list(pairs.map(partial(_coded, population.records))))
        pairs.release()
        codes.sort()
        return cls(codes)

    def slices(self) -> list[np.ndarray]:
        """A few million codes at a time. All codes of one pair stay together."""
        return np.split(self.codes, np.searchsorted(self.codes, self.codes[_SLICE::_SLICE] & ~3))

    @cached_property
    def records(self) -> np.ndarray:
        sides = (side for codes in self.slices() for side in _records_of(codes))
        return np.unique(np.concatenate([np.flatnonzero(np.bincount(side)) for side in sides]))

    def holds(self, codes: np.ndarray, *flips: int) -> np.ndarray:
        """Whether the set has each pair with any of these bits flipped: 1 is the label, and 2 the order."""
        return np.any([_among(codes ^ flip, self.codes) for flip in flips], axis=0)


def shared_pairs(one: ScoredSet, other: ScoredSet, population: Population) -> CodedPairs:
    """Return the rows of one set whose pair the other has too, in either order and with either label."""
    codes = CodedPairs.of(one, population).codes
    return CodedPairs(codes[CodedPairs.of(other, population).holds(codes, 0, 1, 2, 3)])


def without_pairs(pairs: ScoredSet, left_out: CodedPairs, population: Population) -> ScoredSet:
    assert population.records is not None
    load_without = partial(_batch_without, left_out, population.records)
    return replace(pairs, loaders=[partial(load_without, load) for load in pairs.loaders], _kept=[])


def _batch_without(left_out: CodedPairs, records: np.ndarray, load: Callable[[], ScoredPairs]) -> ScoredPairs:
    batch = load()
    if batch.weight is not None:
        return batch
    stays = ~left_out.holds(_coded(records, batch), 0)
    rows = None if batch.rows is None else batch.rows[stays]
    return ScoredPairs(batch.left[stays], batch.right[stays], batch.match[stays], batch.score[stays], rows)


def examine(
    test: Test, pairs: ScoredSet, population: Population, train: CodedPairs | None, valid: ScoredSet | None = None
) -> dict[str, Any]:
    """One row of the table `leaks`. A column is left out where the training or validation pairs are not known.

    `leaked` pairs are in training as they stand, and `leaked_mirrored` ones with the sides swapped. A contradictory
    pair has the other label in this set or in training, or a label that its entity ids deny.
    """
    assert population.records is not None
    own = CodedPairs.of(pairs, population)
    held_out = CodedPairs.of(valid, population) if valid else None
    entity = np.zeros(population.records.max() + 1, np.int64)
    entity[population.records] = population.records if population.units is None else population.units
    counts = Counter[str]()
    for codes in own.slices():
        low, high = _records_of(codes)
        match = codes & 1 == 1
        new_order, new_pair = (np.diff(codes >> bits, prepend=-1) != 0 for bits in (1, 2))
        pair = np.cumsum(new_pair)
        both_labels = (np.bincount(pair, match) * np.bincount(pair, ~match) > 0)[pair]
        denied = (match != (entity[low] == entity[high])) & population.entities_given
        flags = {"matches": match, "repeated": ~new_order, "mirrored": new_order & ~new_pair, "self_pairs": low == high}
        flags["contradictory"] = both_labels | denied
        if train:
            flags["contradictory"] |= train.holds(codes, 1, 3)
            flags |= {"leaked": train.holds(codes, 0, 1), "leaked_mirrored": train.holds(codes, 2, 3)}
            flags["leaked_matches"] = (flags["leaked"] | flags["leaked_mirrored"]) & match
        if held_out:
            flags["in_validation"] = held_out.holds(codes, 0, 1, 2, 3)
        counts.update({name: int(flag.sum()) for name, flag in flags.items()})
    row = {"set": test.name, "ratio": round(test.ratio or pairs.ratio), "pairs": len(own.codes), **counts}
    row["records"] = len(own.records)
    if train:
        row["seen_records"] = np.isin(own.records, train.records).mean()
    if population.resampled_by == "entity":
        entities = np.unique(entity[own.records])
        row["entities"] = len(entities)
        if train:
            row["seen_entities"] = np.isin(entities, entity[train.records]).mean()
    return row


def leak_table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(rows, LEAKS)


def leak_notices(leaks: pl.DataFrame) -> Iterator[str]:
    for row in leaks.iter_rows(named=True):
        where = f"{(test := Test(row['set'], row['ratio']))} leaks"
        if row["leaked"] or row["leaked_mirrored"]:
            yield (
                f"{where}: of its {row['pairs']:,} pairs, {row['leaked']:,} are in training and "
                f"{row['leaked_mirrored']:,} are there mirrored "
                f"({row['leaked_matches']:,} of {row['matches']:,} matches)."
            )
        if faults := [f"{row[name]:,} {what}" for name, what in _FAULTS.items() if row[name]]:
            yield f"Of the {row['pairs']:,} rows of {test}, {' and '.join(faults)}. Each labelled row counts."
        if row["set"].endswith("open") and row["seen_entities"]:
            yield f"{where}: training has seen {row['seen_entities']:.1%} of its entities."
        if row["in_validation"]:
            yield (
                f"{where}: {row['in_validation']:,} of its {row['pairs']:,} test pairs are also validation pairs, so "
                "the tuned threshold was chosen on them, and its figures are flattered."
            )
