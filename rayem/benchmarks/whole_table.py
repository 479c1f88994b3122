"""A whole table in a folder: every record with its entity's role, and the candidate pairs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rayem.benchmarks.roles import TEST, TRAIN, VALID
from rayem.datasets.record_keys import keyed, with_own_ids
from rayem.errors import InputError
from rayem.schema import ENTITY_ID, RECORD_ID
from rayem.storage import Location, finished, write_manifest

SHARES = {TRAIN: 2, VALID: 1, TEST: 1}
PAIRS_PER_FILE = 500_000
MOST_TRAINING_PAIRS = 500_000
"""Where the training entities have more candidates than this, a sample of the entities is used."""
_MOST_VALIDATION_PAIRS = 100_000
"""`fit` is given at most this many validation pairs. Thresholds are tuned on all of them."""


def _candidates_file(folder: Location, number: int) -> Location:
    return folder / "candidates" / f"part-{number:05}.parquet"


def store_table(
    folder: Location, records: pl.DataFrame, roles: pl.Series, candidates: pl.DataFrame, about: dict[str, Any]
) -> None:
    """The `records` are in their shuffled order, and the candidates' `left` and `right` are their rows."""
    (folder / "records.parquet").write_table(own := with_own_ids(records))
    (folder / "roles.parquet").write_table(with_own_ids(records.select(RECORD_ID, roles)))
    for number, start in enumerate(range(0, max(candidates.height, 1), PAIRS_PER_FILE)):
        _candidates_file(folder, number).write_table(candidates.slice(start, PAIRS_PER_FILE))
    about = about | {"candidate_files": number + 1}
    write_manifest(folder, "table", about | {"sourced": not own[RECORD_ID].equals(records[RECORD_ID])})


@dataclass(frozen=True, eq=False)
class WholeTable:
    """It stands where a `Benchmark` does in a trial. What it has read stays behind when it is sent to a worker."""

    folder: Location
    manifest: dict[str, Any]

    @classmethod
    def open(cls, folder: Location) -> "WholeTable":
        if (manifest := finished(folder, "table")) is None:
            raise InputError(f"{folder}: this folder holds no finished table. Run its sweep again.")
        return cls(folder, manifest)

    def __getstate__(self) -> dict[str, Any]:
        return {"folder": self.folder, "manifest": self.manifest}

    def keyed_records(self) -> pl.DataFrame:
        """Every record, shuffled by its id. The entity of one that nobody has reviewed is null."""
        records = (self.folder / "records.parquet").read_table()
        return keyed(records) if self.manifest["sourced"] else records

    all_records = keyed_records

    @cached_property
    def _labels(self) -> tuple[pl.Series, np.ndarray]:
        entities = self.keyed_records()[ENTITY_ID].rank("dense").fill_null(0).to_numpy()
        return (self.folder / "roles.parquet").read_table()["role"], entities

    def has_role(self, *roles: str) -> np.ndarray:
        return self._labels[0].is_in(roles).fill_null(False).to_numpy()

    @property
    def files(self) -> range:
        """The numbers of the candidates' files."""
        return range(self.manifest["candidate_files"])

    def candidates(self, neighbours: int | None, file: int) -> pl.DataFrame:
        """One file's pairs among each record's first `neighbours`, or all of them, sorted by their rows."""
        pairs = _candidates_file(self.folder, file).read_table()
        return pairs.filter(pl.col("rank") <= neighbours) if neighbours else pairs

    def pairs_of(self, role: str, neighbours: int | None) -> pl.DataFrame:
        """The candidates that have a record of this role and none of a later one, with their `place` and `label`.

        The other record may be unreviewed. The entity of the first is complete, so the two do not match.
        """
        own, later = self.has_role(role), self.has_role(*list(SHARES)[list(SHARES).index(role) + 1 :])
        entity, parts, done = self._labels[1], [], 0
        for pairs in (self.candidates(neighbours, file) for file in self.files):
            left, right = pairs["left"].to_numpy(), pairs["right"].to_numpy()
            parts.append(
                pairs.with_row_index("place", done).filter((own[left] | own[right]) & ~later[left] & ~later[right])
            )
            done += pairs.height
        pairs = pl.concat(parts)
        if role == TRAIN and pairs.height > MOST_TRAINING_PAIRS:
            # Each entity's lot depends on the training records alone, and a pair goes by its lower lot.
            number = np.zeros(len(own), np.int64)
            number[own] = pl.Series(entity[own]).rank("dense").to_numpy()
            lots = np.append(np.inf, np.random.default_rng(0).random(number.max()))[number]
            lots = np.minimum(lots[pairs["left"]], lots[pairs["right"]])
            pairs = pairs[np.sort(np.argsort(lots, stable=True)[:MOST_TRAINING_PAIRS])]
        return pairs.with_columns(label=(entity[pairs["left"]] == entity[pairs["right"]]).astype(np.int8))

    def fitting_rows(self, role: str, neighbours: int | None, ratio: int | None, seed: int) -> np.ndarray:
        """The left rows, right rows and labels of the pairs that `fit` is given.

        With a `ratio`, the non-matches are a sample that favours near neighbours: each is drawn with weight 1 / rank.
        """
        pairs, rng = self.pairs_of(role, neighbours), np.random.default_rng(seed)
        if ratio:
            lots = rng.exponential(pairs["rank"].to_numpy()) * (1 - pairs["label"].to_numpy())
            pairs = pairs[np.argsort(lots, stable=True)[: int(pairs["label"].sum()) * (ratio + 1)]]
        if role != TRAIN and pairs.height > _MOST_VALIDATION_PAIRS:
            pairs = pairs[rng.permutation(pairs.height)[:_MOST_VALIDATION_PAIRS]]
        return pairs.select("left", "right", "label").to_numpy().T
