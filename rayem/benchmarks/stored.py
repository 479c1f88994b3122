"""A benchmark in a folder: one record table, and each set's pairs in shards."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from rayem.datasets.formats.published import PairedData
from rayem.datasets.record_keys import keyed, with_own_ids
from rayem.errors import InputError
from rayem.schema import PAIRS, RECORD_ID, SCENARIOS, SETS
from rayem.storage import Location, finished, read_manifest, table_checksum, write_manifest
from rayem.text import stable_hashes

SHARD_PAIRS = 500_000


@dataclass(frozen=True)
class Shard:
    set: str
    name: str
    ratios: list[int]
    """Each `min_ratio` in the shard, beside its number of `matches` and `non_matches`."""
    matches: list[int]
    non_matches: list[int]
    checksum: str


def write_shard(folder: Location, set_name: str, name: str, pairs: pl.DataFrame) -> Shard:
    pairs = pairs.select(PAIRS.names()).cast(PAIRS)
    file = folder / "pairs" / set_name / f"{name}.parquet"
    file.write_table(with_own_ids(pairs))
    counts = pairs.group_by("min_ratio").agg(pl.col("label").sum(), (1 - pl.col("label")).sum().alias("non"))
    ratios, matches, non_matches = counts.sort("min_ratio").to_numpy().T.tolist()
    return Shard(set_name, name, ratios, matches, non_matches, file.checksum())


def finish_benchmark(
    folder: Location, records: pl.DataFrame, shards: list[Shard], about: dict[str, Any]
) -> "Benchmark":
    (folder / "records.parquet").write_table(own := with_own_ids(records))
    about = about | {"sourced": not own[RECORD_ID].equals(records[RECORD_ID])}
    ordered = sorted(shards, key=lambda shard: (SETS.index(shard.set), shard.name))
    checksum = table_checksum(records)
    write_manifest(folder, "benchmark", {**about, "records_checksum": checksum, "shards": list(map(asdict, ordered))})
    return Benchmark.open(folder)


def store_paired(data: PairedData, folder: Location, about: dict[str, Any]) -> "Benchmark":
    """Keep given pairs as they are. A left record's pairs share a shard, and so do a pair's repeats."""
    shards = []
    for set_name, pairs in data.sets.items():
        part = pl.col("left_id").rank("min").sub(1) // SHARD_PAIRS
        for (number,), shard in pairs.with_columns(part=part).partition_by("part", as_dict=True).items():
            shards.append(write_shard(folder, set_name, f"part-{number:05}", shard))
    facts = {"nested": False, "entities_derived": data.entities_derived, "notices": data.notices}
    return finish_benchmark(folder, data.records, shards, facts | about)


@dataclass(frozen=True, eq=False)
class Benchmark:
    folder: Location
    manifest: dict[str, Any]

    @classmethod
    def open(cls, folder: Location) -> "Benchmark":
        if (manifest := finished(folder, "benchmark")) is None:
            state = "unfinished" if read_manifest(folder, "benchmark") else "not a benchmark"
            raise InputError(f"{folder}: this folder is {state}. Run `rayem build` to make one.")
        return cls(folder, manifest)

    def __repr__(self) -> str:
        return f"Benchmark({self.folder}, sets={self.sets})"

    @property
    def nested(self) -> bool:
        """Whether each ratio's pairs contain every smaller ratio's. Otherwise `min_ratio` is a pair's only ratio."""
        return self.manifest["nested"]

    @property
    def notices(self) -> list[str]:
        return list(self.manifest["notices"])

    @property
    def set_ratios(self) -> list[tuple[str, int]]:
        """Each set at each ratio that it was made for."""
        made = {name: self.manifest.get("train_ratios" if name == "train" else "test_ratios") for name in self.sets}
        return [(name, ratio) for name in self.sets for ratio in made[name] or self.ratios(name)]

    @property
    def sets(self) -> list[str]:
        return list(dict.fromkeys(shard["set"] for shard in self.manifest["shards"]))

    @property
    def scenarios(self) -> list[str]:
        return [name for name in SCENARIOS if name in self.sets]

    def validation_for(self, scenario: str) -> str:
        return "valid-open" if scenario == "open" and "valid-open" in self.sets else "valid"

    def shards(self, set_name: str) -> list[Shard]:
        return [Shard(**shard) for shard in self.manifest["shards"] if shard["set"] == set_name]

    def file(self, shard: Shard) -> Location:
        return self.folder / "pairs" / shard.set / f"{shard.name}.parquet"

    def ratios(self, set_name: str) -> list[int]:
        """Every ratio at which the set can be read."""
        return sorted({ratio for shard in self.shards(set_name) for ratio in shard.ratios} - {0})

    def stored_ratios(self, ratio: int) -> list[int]:
        """The values of `min_ratio` that make up the pairs at `ratio`."""
        return list(range(ratio + 1)) if self.nested else [ratio]

    def drawn_from(self, set_name: str, ratio: int) -> int:
        """The stored ratio that has the pairs at `ratio`. Published training pairs meet a lower one by a sample."""
        if self.nested or set_name != "train" or ratio in self.ratios(set_name):
            return ratio
        return min((stored for stored in self.ratios(set_name) if stored > ratio), default=ratio)

    def _sampled(self, shard: Shard, ratio: int) -> int:
        """The shard's part of the non-matches that make a sample at `ratio`. The parts add up exactly."""
        stored = self.drawn_from(shard.set, ratio)
        matches, non_matches = self.counts(shard.set, stored)
        shards = self.shards(shard.set)
        own = [dict(zip(each.ratios, each.non_matches, strict=True)).get(stored, 0) for each in shards]
        ends = np.cumsum([0, *own]) * min(ratio * matches, non_matches) // non_matches
        return int(np.diff(ends)[shards.index(shard)])

    def nearest_ratio(self, set_name: str, ratio: float) -> int:
        return min(self.ratios(set_name), key=lambda stored: abs(stored - ratio))

    def counts(self, set_name: str, ratio: int) -> tuple[int, int]:
        """The numbers of matches and of non-matches in the set at this ratio."""
        if (stored := self.drawn_from(set_name, ratio)) != ratio:
            return self.counts(set_name, stored)[0], sum(self._sampled(each, ratio) for each in self.shards(set_name))
        by_shard = [[shard.ratios, shard.matches, shard.non_matches] for shard in self.shards(set_name)]
        ratios, matches, non_matches = np.hstack([np.zeros((3, 0), int), *by_shard])
        wanted = np.isin(ratios, self.stored_ratios(ratio))
        return int(matches @ wanted), int(non_matches @ wanted)

    def pairs(self, set_name: str, ratio: int | None = None) -> pl.DataFrame:
        """The whole set in memory, or its pairs at one ratio."""
        return with_own_ids(self.keyed_pairs(set_name, ratio))

    def keyed_pairs(self, set_name: str, ratio: int | None = None) -> pl.DataFrame:
        return pl.concat(self.shard_pairs(shard, ratio) for shard in self.shards(set_name))

    def shard_pairs(self, shard: Shard, ratio: int | None = None) -> pl.DataFrame:
        pairs = keyed(self.file(shard).read_table())
        if ratio is None:
            return pairs
        stored = self.drawn_from(shard.set, ratio)
        pairs = pairs.filter(pl.col("min_ratio").is_in(self.stored_ratios(stored)))
        if stored == ratio:
            return pairs
        # The non-matches are taken in one fixed order, so a lower ratio's are among a higher one's.
        others = np.flatnonzero(pairs["label"] == 0)
        others = others[shuffled_order((pairs["left_id"] + "\0" + pairs["right_id"]).gather(others))]
        return pairs[np.setdiff1d(np.arange(pairs.height), others[self._sampled(shard, ratio) :])]

    def records(self) -> pl.DataFrame:
        """The records that pairs draw on, shuffled."""
        return with_own_ids(self.keyed_records())

    def keyed_records(self) -> pl.DataFrame:
        records = self.all_records()
        records = records.join(self.roles(), on=RECORD_ID, how="semi") if self.nested else records
        return shuffled(records)

    def all_records(self) -> pl.DataFrame:
        """The table that the benchmark was made from, by its keys, with the records that no pair uses."""
        records = (self.folder / "records.parquet").read_table()
        return keyed(records) if self.manifest.get("sourced") else records

    def roles(self) -> pl.DataFrame:
        """The `role` of each record that a built benchmark uses."""
        return keyed((self.folder / "roles.parquet").read_table())[[RECORD_ID, "role"]]


def shuffled_order(ids: pl.Series, salt: str = "") -> np.ndarray:
    """A permutation that depends only on the ids, in every process and release."""
    return np.argsort(stable_hashes(ids, salt), kind="stable")


def shuffled(records: pl.DataFrame) -> pl.DataFrame:
    """The records in an order that their ids decide, since the order of a file can give entities away."""
    return records[shuffled_order(records[RECORD_ID])]


def rows_of(ids: pl.Series, known: pl.Series) -> np.ndarray:
    """Where each id stands in `known`."""
    return ids.replace_strict(known, np.arange(len(known), dtype=np.int32), return_dtype=pl.Int32).to_numpy()
