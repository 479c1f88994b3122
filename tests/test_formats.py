"""What earlier releases stored still opens, whole. The fixtures are made from generated records."""

import shutil

import polars as pl
import pytest
from safetensors.numpy import load_file

import rayem
from rayem.benchmarks.stored import Benchmark
from rayem.matchers.paid.llm import Llm
from rayem.matchers.stored import StoredModel
from rayem.storage import Location, finished
from tests.conftest import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
V2 = FIXTURES / "v2"
TABLES = [V2 / "north.parquet", V2 / "south.parquet"]


@pytest.fixture(scope="module", params=["v1", "v2"])
def stored(request):
    return FIXTURES / request.param


@pytest.fixture(scope="module")
def benchmark(stored):
    return Benchmark.open(Location.of(stored / "benchmark"))


def test_a_benchmark_opens_and_sweeps(benchmark, tracking_uri, tmp_path):
    assert benchmark.records().height == 100
    assert [benchmark.pairs("open", ratio).height for ratio in (2, 3)] == [18, 24]
    assert rayem.inspect(benchmark).sets.filter(set="open")["seen_entities"].to_list() == [0, 0]
    results = rayem.sweep(data=benchmark, matchers="rules", out=tmp_path, tracking_uri=tracking_uri).results
    assert (results["tp"] + results["fn"]).to_list() == [6] * 8


@pytest.mark.parametrize(
    "model", sorted(FIXTURES.glob("v*/models/*")), ids=lambda path: f"{path.parts[-3]}-{path.name}"
)
def test_a_model_gives_the_scores_that_it_gave(model, tmp_path, monkeypatch):
    """`llm` has no server here, and so must find every answer in the stored file."""
    stored, name = model.parent.parent, model.name
    shutil.copy(V2 / "answers.sqlite", tmp_path)
    monkeypatch.setenv("RAYEM_CACHE", str(tmp_path))
    monkeypatch.setattr(Llm, "ask", None)
    benchmark = Benchmark.open(Location.of(stored / "benchmark"))
    scored = rayem.score(model, benchmark.pairs("open"), records=benchmark.records())
    expected = pl.read_parquet(stored / "scores.parquet")[name]
    assert scored["score"].to_list() == pytest.approx(expected.to_list(), abs=1e-4)


def test_a_first_release_neighbourhood_surveys_another_table_as_that_release_did():
    """The training table in reverse is surveyed anew, and must give the cosines that b3eb2b9 stored."""
    folder = FIXTURES / "v1" / "models" / "neighbourhood"
    records = Benchmark.open(Location.of(FIXTURES / "v1" / "benchmark")).records().select("title", "price").reverse()
    (step,) = StoredModel(Location.of(folder)).load().table_steps(records.schema)
    stored = load_file(folder / "files" / "survey.safetensors")["similarity"][0]
    assert step.run(records)["similarity"][0, ::-1] == pytest.approx(stored, abs=1e-4)


def test_a_run_opens_reports_gates_and_scores(stored, benchmark, tmp_path):
    run = rayem.report(shutil.copytree(stored / "run", tmp_path / "run"))
    best = run.results.filter(scenario="open", test_ratio=3, policy="tuned").row(0, named=True)
    assert f"its F1 is {100 * best['f1']:.1f}" in run.report.read().decode()
    assert {name: table.height for name, table in run.tables.items()} == {
        file.stem: pl.read_parquet(file).height for file in (stored / "run").glob("*.parquet")
    }
    assert best["sampled"]
    assert best["short_threshold"] is not None
    assert rayem.gate(run, min_f1=best["f1"])
    assert not rayem.gate(run, min_f1_low=1)
    found = rayem.score(run.folder / "models" / best["trial"], benchmark.pairs("open"), records=benchmark.records())
    assert [found.filter("match", label=label).height for label in (1, 0)] == [best["tp"], best["fp"]]
    assert all(finished(folder, "scores") for folder in (run.folder / "scores" / best["trial"]).children())


def test_a_benchmark_of_two_sources_opens():
    benchmark = Benchmark.open(Location.of(V2 / "sourced-benchmark"))
    assert benchmark.pairs("open")["left_source", "right_source"].n_unique() <= 2
    assert benchmark.keyed_pairs("open")["left_id"].is_in(benchmark.keyed_records()["record_id"].implode()).all()


def test_a_whole_table_run_opens_and_its_model_resolves_as_it_did(tmp_path):
    run = rayem.report(shutil.copytree(V2 / "table-run", tmp_path / "run"))
    assert rayem.gate(run, min_f1=run.digest.best["f1"])
    (table,) = (run.folder / "tables").children()
    assert finished(table, "table")
    assert pl.read_parquet(f"{table}/records.parquet").height == 1000
    model = run.folder / "models" / run.digest.best["trial"]
    clusters = rayem.resolve(model, TABLES, candidates=V2 / "candidates.parquet", out=tmp_path / "resolved")
    assert clusters.equals(pl.read_parquet(V2 / "resolution" / "clusters.parquet"))
    now, then = (pl.read_parquet(each / "links")["score"] for each in (tmp_path / "resolved", V2 / "resolution"))
    assert now.to_list() == pytest.approx(then.to_list(), abs=1e-4)


def test_a_review_sheet_joins_its_scores(tmp_path):
    sheet = pl.read_csv(V2 / "sheet.csv", infer_schema=False).with_columns(label=pl.lit("yes"))
    row = rayem.audit(sheet, V2 / "resolution" / "links", out=tmp_path).results.row(0, named=True)
    assert row["tp"] + row["fn"] == round(sheet["sampling_weight"].cast(float).sum())
    assert row["tp"] > 0
