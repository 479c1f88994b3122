"""Whether a benchmark flatters its matchers: what its tests share with training, and what is wrong with its pairs."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rayem.benchmarks.stored import Benchmark, rows_of
from rayem.schema import ENTITY_ID, RECORD_ID, ratio_name


@dataclass(frozen=True)
class _Rows:
    left: np.ndarray
    right: np.ndarray
    match: np.ndarray

    @property
    def key(self) -> np.ndarray:
        return self.left << 32 | self.right

    @property
    def mirror(self) -> np.ndarray:
        return self.right << 32 | self.left

    @property
    def unordered(self) -> np.ndarray:
        return np.minimum(self.key, self.mirror)


def _rows(benchmark: Benchmark, name: str, ratio: int, ids: pl.Series) -> _Rows:
    pairs = benchmark.pairs(name, ratio)
    left, right = (rows_of(pairs[side], ids).astype(np.int64) for side in ("left_id", "right_id"))
    return _Rows(left, right, pairs["label"].to_numpy() == 1)


def _among(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    return pl.Series(values).is_in(pl.Series(known).implode()).to_numpy()


def _distinct(values: np.ndarray) -> int:
    return pl.Series(values).n_unique()


def set_ratios(benchmark: Benchmark) -> list[tuple[str, int]]:
    """Each set at each ratio that it was made for."""
    if not benchmark.nested:
        return [(name, ratio) for name in benchmark.sets for ratio in benchmark.ratios(name)]
    return [
        (name, ratio)
        for name in benchmark.sets
        for ratio in benchmark.manifest["train_ratios" if name == "train" else "test_ratios"]
    ]


def examine_sets(benchmark: Benchmark, which: list[tuple[str, int]]) -> pl.DataFrame:
    """A row per set and ratio. `leaked` pairs are in training as they stand, `leaked_mirrored` with the sides swapped.

    A contradictory pair has the other label in this set or in training, or a label that its entity ids deny.
    """
    records = benchmark.records()
    ids, entity = records[RECORD_ID], records[ENTITY_ID].rank("dense").to_numpy()
    train = _rows(benchmark, "train", max(benchmark.ratios("train")), ids)
    trained = np.union1d(train.left, train.right)
    rows = []
    for name, ratio in which:
        pairs = _rows(benchmark, name, ratio, ids)
        used = np.flatnonzero(np.bincount(np.append(pairs.left, pairs.right)))
        entities, unordered, apart = np.unique(entity[used]), pairs.unordered, pairs.left != pairs.right
        as_match, as_other = (
            np.append(unordered[pairs.match == label], train.unordered[train.match == label]) for label in (True, False)
        )
        contradictory = _among(unordered, as_other[_among(as_other, as_match)])
        if not benchmark.manifest["entities_derived"]:
            contradictory = contradictory | (pairs.match != (entity[pairs.left] == entity[pairs.right]))
        row = {
            "set": name,
            "ratio": ratio,
            "pairs": len(unordered),
            "matches": int(pairs.match.sum()),
            "entities": len(entities),
            "records": len(used),
            "repeated": len(unordered) - _distinct(pairs.key),
            "mirrored": _distinct(pairs.key) - _distinct(unordered),
            "self_pairs": int(np.sum(~apart)),
            "contradictory": int(contradictory.sum()),
        }
        if name != "train":
            leaked, mirrored = _among(pairs.key, train.key), _among(pairs.mirror, train.key) & apart
            row |= {
                "seen_entities": float(np.isin(entities, entity[trained]).mean()),
                "seen_records": float(np.isin(used, trained).mean()),
                "leaked": int(leaked.sum()),
                "leaked_mirrored": int(mirrored.sum()),
                "leaked_matches": int(np.sum((leaked | mirrored) & pairs.match)),
            }
        rows.append(row)
    return pl.DataFrame(rows)


def leak_notices(sets: pl.DataFrame) -> list[str]:
    notices = []
    for row in sets.filter(pl.col("set") != "train").iter_rows(named=True):
        where = f"`{row['set']}` at {ratio_name(row['ratio'])}"
        if row["leaked"] or row["leaked_mirrored"]:
            notices.append(
                f"{where} leaks: of its {row['pairs']:,} pairs, {row['leaked']:,} are in training and "
                f"{row['leaked_mirrored']:,} are there mirrored "
                f"({row['leaked_matches']:,} of {row['matches']:,} matches)."
            )
        if row["set"].endswith("open") and row["seen_entities"]:
            notices.append(f"{where} leaks: training has seen {row['seen_entities']:.1%} of its entities.")
    return notices


def order_notices(records: pl.DataFrame) -> list[str]:
    """Whether the file's order or its ids give entities away. rayem shows a matcher neither; other tools may."""
    sizes = records.group_by(ENTITY_ID).len()["len"].cast(pl.Float64)
    possible = records.height - len(sizes)
    by_chance = (sizes * (sizes - 1)).sum() / max(records.height, 1)
    by_id = records.sort(pl.col(RECORD_ID).str.len_bytes(), RECORD_ID)
    return [
        f"{what} gives entities away: {together / possible:.0%} of the records that could follow one of their own "
        "entity do. rayem's matchers never see it."
        for what, table in (("The order of the rows", records), ("The order of the record ids", by_id))
        if (together := (table[ENTITY_ID] == table[ENTITY_ID].shift()).sum()) > max(possible / 2, 3 * by_chance, 10)
    ]
