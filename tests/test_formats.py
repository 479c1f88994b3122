"""What earlier releases stored still opens, whole. The fixtures are made from generated records."""

import shutil

import polars as pl
import pytest

import rayem
from rayem.benchmarks.stored import Benchmark
from rayem.storage import Location, finished
from tests.conftest import ROOT

V1 = ROOT / "tests" / "fixtures" / "v1"


@pytest.fixture(scope="module")
def benchmark():
    return Benchmark.open(Location.of(V1 / "benchmark"))


def test_a_benchmark_opens_and_sweeps(benchmark, tracking_uri, tmp_path, cluster):
    assert benchmark.records().height == 100
    assert [benchmark.pairs("open", ratio).height for ratio in (2, 3)] == [18, 24]
    assert rayem.inspect(benchmark).sets.filter(set="open")["seen_entities"].to_list() == [0, 0]
    results = rayem.sweep(data=benchmark, matchers="rules", out=tmp_path, tracking_uri=tracking_uri).results
    assert (results["tp"] + results["fn"]).to_list() == [6] * 8


@pytest.mark.parametrize("expected", pl.read_parquet(V1 / "scores.parquet"), ids=lambda column: column.name)
def test_a_model_gives_the_scores_that_it_gave(benchmark, expected):
    found = rayem.score(V1 / "models" / expected.name, benchmark.pairs("open"), records=benchmark.records())
    assert found["score"].to_list() == pytest.approx(expected.to_list(), abs=1e-4)


def test_a_run_opens_reports_gates_and_scores(benchmark, tmp_path):
    run = rayem.report(shutil.copytree(V1 / "run", tmp_path / "run"))
    best = run.results.filter(scenario="open", test_ratio=3, policy="tuned").row(0, named=True)
    assert f"its F1 is {100 * best['f1']:.1f}" in run.report.read().decode()
    assert {name: table.height for name, table in run.tables.items()} == {
        file.stem: pl.read_parquet(file).height for file in (V1 / "run").glob("*.parquet")
    }
    assert rayem.gate(run, min_f1=best["f1"])
    assert not rayem.gate(run, min_f1_low=1)
    found = rayem.score(run.folder / "models" / best["trial"], benchmark.pairs("open"), records=benchmark.records())
    assert [found.filter("match", label=label).height for label in (1, 0)] == [best["tp"], best["fp"]]
    assert all(finished(folder, "scores") for folder in (run.folder / "scores" / best["trial"]).children())
