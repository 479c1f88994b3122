"""The memory of audits that list few pairs but imply many, and of commands on more pairs than memory holds.

python -m jobs.perf.memory [CASE ...]

All inputs are generated. The baseline of each is Polars reading the same files whole.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import rayem
from jobs.perf import measuring
from jobs.perf.audit import MILLION, RECORDS, million_pairs
from rayem.datasets.generators.demo import generate_demo

RNG = np.random.default_rng(0)
READ_WHOLE = """
import sys, polars as pl
tables = [(pl.read_csv if name.endswith("csv") else pl.read_parquet)(name) for name in sys.argv[1:]]
"""


def _audit(folder: Path, records: pl.DataFrame, pairs: int, *flags: str, labelled: bool = True) -> list:
    left, right = RNG.integers(records.height, size=(2, pairs))
    table = pl.DataFrame({"left_id": left, "right_id": right, "score": RNG.random(pairs)})
    table.with_columns([pl.Series("label", RNG.random(pairs) < 0.3)] * labelled).write_parquet(folder / "pairs.parquet")
    records.with_row_index("id").write_parquet(folder / "records.parquet")
    return ["audit", folder / "pairs.parquet", "--records", folder / "records.parquet", *flags]


def giant_entity(folder: Path) -> list:
    return _audit(folder, pl.DataFrame({"entity_id": np.maximum(np.arange(20_000), 9_899)}), 50_000, labelled=False)


def many_groups(folder: Path) -> list:
    return _audit(folder, pl.DataFrame({"group": RNG.integers(4_900, size=RECORDS)}), MILLION, "--group", "group")


def many_tags(folder: Path) -> list:
    tags = [",".join(map(str, RNG.choice(200, 30, replace=False))) for _ in range(20_000)]
    return _audit(folder, pl.DataFrame({"tags": tags}), 50_000, "--group", "tags", "--set-separator", ",")


def _write(file: Path, part: Callable[[int], pl.DataFrame], millions: int) -> Path:
    with file.open("wb") as stream:
        for number in range(millions):
            part(number).write_csv(stream, include_header=not number, float_precision=4)
    return file


def _distinct(number: int) -> pl.DataFrame:
    """No pair is in two parts, or twice in one."""
    place = pl.int_range(MILLION) + number * MILLION
    return million_pairs(number).with_columns(
        left_id=place % RECORDS, right_id=(place % RECORDS + 1 + place // RECORDS) % RECORDS
    )


def separate_scores(folder: Path, millions: int = 50) -> list:
    pairs = _write(folder / "pairs.csv", lambda n: _distinct(n)["left_id", "right_id", "label"], millions)
    scores = _write(
        folder / "scores.csv", lambda n: _distinct(millions - 1 - n)["left_id", "right_id", "score"], millions
    )
    return ["audit", pairs, "--scores", scores]


def score(folder: Path, millions: int = 50) -> list:
    records = generate_demo(RECORDS).with_columns(record_id=pl.int_range(RECORDS))
    records.write_parquet(folder / "records.parquet")
    model = rayem.train(records.head(3000), "boosted", text="title", test_ratios=3, out=folder / "model")
    pairs = _write(folder / "pairs.csv", lambda n: _distinct(n)["left_id", "right_id"], millions)
    return ["score", model.folder, pairs, "--records", folder / "records.parquet"]


CASES: list[Callable[[Path], list]] = [giant_entity, many_groups, many_tags, separate_scores, score]

if __name__ == "__main__":
    for case in (each for each in CASES if each.__name__ in (sys.argv[1:] or [each.__name__])):
        with tempfile.TemporaryDirectory() as scratch:
            line = case(Path(scratch))
            cost = measuring.rayem(*line, "--out", Path(scratch) / "out.parquet", may_refuse=case is many_tags)
            whole = measuring.measure(
                sys.executable, "-c", READ_WHOLE, *(each for each in line if isinstance(each, Path))
            )
        print(f"{case.__name__}: {cost}. Reading its files whole: {whole}", flush=True)
