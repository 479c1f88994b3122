"""The labelled candidates that a matcher and its second stage learn from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from rayem.errors import InputError
from rayem.resolution.distant_pairs import distant_pairs
from rayem.resolution.labels import TEST, TRAIN, VALID, Labels, assign_roles
from rayem.resolution.links import Links
from rayem.resolution.recipe import Blocker
from rayem.resolution.table import Table
from rayem.scoring.records import RecordTable
from rayem.storage import Location

FOLDS = 3
MOST_TRAINING_PAIRS = 250_000
"""Where the training or the validation entities have more candidates than this, a sample of the entities is used."""
_MOST_VALIDATION_PAIRS = 100_000
"""`fit` is given at most this many validation pairs. Thresholds are tuned on all of them."""
_LATER_ROLES = {TRAIN: (VALID, TEST), VALID: (TEST,)}


def pairs_of(role: str, candidates: Links, labels: Labels) -> pl.DataFrame:
    """The candidates that have a record of this role and none of a later one, with their `place` and `label`.

    The other record may be unreviewed, if it existed when the labels were made. The entity of the first is complete,
    so the two do not match.
    """
    barred = labels.has_role(*_LATER_ROLES[role]) | labels.later
    # Each entity's lot depends on this role's records alone, and a pair goes by its lower lot.
    number = labels.entities_of(role).rank("dense").fill_null(0).to_numpy()
    lots = np.append(np.inf, np.random.default_rng(0).random(number.max()))[number]
    parts, highest = [], np.inf
    for shard in candidates.numbered():
        left, right = shard["left"].to_numpy(), shard["right"].to_numpy()
        lot = np.minimum(lots[left], lots[right])
        parts.append(shard.with_columns(lot=lot).filter((lot < highest) & ~barred[left] & ~barred[right]))
        if sum(part.height for part in parts) > 2 * MOST_TRAINING_PAIRS:
            parts = [_lowest_lots(pl.concat(parts))]
            highest = parts[0]["lot"].to_numpy().max()
    pairs = _lowest_lots(pl.concat(parts)).drop("lot")
    match = labels.entities.gather(pairs["left"]) == labels.entities.gather(pairs["right"])
    return pairs.with_columns(label=match.fill_null(False).cast(pl.Int8))


def _lowest_lots(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs[np.sort(np.argsort(pairs["lot"].to_numpy(), stable=True)[:MOST_TRAINING_PAIRS])]


def store_examples(folder: Location, table: Table, blocker: Blocker, candidates: Links, labels: Labels) -> None:
    """Store the training and the validation pairs, unless they are there. Refuse those that can teach nothing."""
    for role, name in ((TRAIN, "training"), (VALID, "validation")):
        file = folder / f"{role}.parquet"
        pairs = file.read_table() if file.exists() else pairs_of(role, candidates, labels)
        if pairs["label"].n_unique() < 2:
            raise InputError(
                f"{table.origin}: the {pairs.height:,} candidates of the {name} entities hold no "
                f"{'non-match' if pairs['label'].sum() else 'match'}, so nothing can be learned from them. Give more "
                "--neighbours or other --candidates, and check which attributes are compared."
            )
        if role == TRAIN and pairs["place"].count() == MOST_TRAINING_PAIRS:
            table.compute.notices.add(
                f"Matchers train on {MOST_TRAINING_PAIRS:,} candidates, those of a sample of the training entities."
            )
        if not file.exists():
            file.write_table(_with_distant(pairs, table, blocker, labels) if role == TRAIN else pairs)


def _with_distant(candidates: pl.DataFrame, table: Table, blocker: Blocker, labels: Labels) -> pl.DataFrame:
    """Add the distant pairs, which have no `place` among the candidates."""
    distant = distant_pairs(table, blocker, labels).join(
        candidates, on=["left", "right"], how="anti", maintain_order="left"
    )
    rank = pl.lit(blocker.neighbours, candidates["rank"].dtype)
    return pl.concat([candidates, distant.with_columns(rank=rank)], how="diagonal")


class Fold(NamedTuple):
    held_out: np.ndarray
    """It marks the records of the fold's entities."""
    pairs: pl.DataFrame


@dataclass(frozen=True)
class TableExamples:
    """The stored pairs, as one trial draws from them."""

    folder: Location
    train_ratio: int | None
    valid_ratio: int | None
    seed: int

    def pairs(self, role: str) -> pl.DataFrame:
        return (self.folder / f"{role}.parquet").read_table()

    def __call__(self, table: RecordTable) -> list[np.ndarray]:
        return [self.rows(TRAIN, self.train_ratio), self.rows(VALID, self.valid_ratio)]

    def rows(self, role: str, ratio: int | None) -> np.ndarray:
        """The left rows, right rows and labels of the pairs that `fit` is given.

        With a `ratio`, the non-matches are a sample that favours near neighbours: each is drawn with weight 1 / rank.
        """
        pairs, rng = self.pairs(role), np.random.default_rng(self.seed)
        if ratio:
            lots = rng.exponential(pairs["rank"].to_numpy()) * (1 - pairs["label"].to_numpy())
            pairs = pairs[np.argsort(lots, stable=True)[: int(pairs["label"].sum()) * (ratio + 1)]]
        if role != TRAIN and pairs.height > _MOST_VALIDATION_PAIRS:
            pairs = pairs[rng.permutation(pairs.height)[:_MOST_VALIDATION_PAIRS]]
        return pairs.select("left", "right", "label").to_numpy().T

    def folds(self, labels: Labels, count: int) -> list[Fold]:
        """The first `count` of the folds into which the training entities fall, each with its training pairs."""
        names = list(map(str, range(FOLDS)))
        of_record = assign_roles(labels.entities_of(TRAIN), dict.fromkeys(names, 1), self.seed + 2**31)
        pairs = self.pairs(TRAIN).drop_nulls("place")
        of_pair = of_record.gather(pairs["left"]).fill_null(of_record.gather(pairs["right"]))
        return [Fold(of_record.eq_missing(name).to_numpy(), pairs.filter(of_pair == name)) for name in names[:count]]
