"""What each release stored still opens, whole. The fixtures are made from generated records."""

import json
import shutil

import polars as pl
import pytest
from safetensors.numpy import load_file

import rayem
from rayem.benchmarks.stored import Benchmark
from rayem.matchers.paid.ledger import Account
from rayem.matchers.paid.llm import Llm
from rayem.matchers.stored import StoredModel
from rayem.storage import Location, finished
from rayem.storage.manifests import FORMAT_VERSIONS
from tests.conftest import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
V3 = FIXTURES / "v3"


@pytest.fixture(scope="module", params=["v1", "v2", "v3"])
def stored(request):
    return FIXTURES / request.param


@pytest.fixture(params=["v2", "v3"])
def with_tables(request):
    """Version 1 had no whole tables."""
    return FIXTURES / request.param


def tables_in(folder):
    return [folder / "north.parquet", folder / "south.parquet"]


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
    if name == "llm":
        shutil.copy(stored / "answers.sqlite", tmp_path)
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


def test_a_benchmark_of_two_sources_opens(with_tables):
    benchmark = Benchmark.open(Location.of(with_tables / "sourced-benchmark"))
    assert benchmark.pairs("open")["left_source", "right_source"].n_unique() <= 2
    assert benchmark.keyed_pairs("open")["left_id"].is_in(benchmark.keyed_records()["record_id"].implode()).all()


def test_a_whole_table_run_opens_and_its_model_resolves_as_it_did(with_tables, tmp_path):
    run = rayem.report(shutil.copytree(with_tables / "table-run", tmp_path / "run"))
    assert rayem.gate(run, min_f1=run.digest.best["f1"])
    (table,) = (run.folder / "tables").children()
    assert finished(table, "table")
    assert pl.read_parquet(f"{table}/records.parquet").height == 1000
    model = run.folder / "models" / run.digest.best["trial"]
    candidates = with_tables / "candidates.parquet"
    clusters = rayem.resolve(model, tables_in(with_tables), candidates=candidates, out=tmp_path / "resolved")
    assert clusters.equals(pl.read_parquet(with_tables / "resolution" / "clusters.parquet"))
    now, then = (
        pl.read_parquet(each / "links")["score"] for each in (tmp_path / "resolved", with_tables / "resolution")
    )
    assert now.to_list() == pytest.approx(then.to_list(), abs=1e-4)


def test_a_review_sheet_joins_its_scores(with_tables, tmp_path):
    sheet = pl.read_csv(with_tables / "sheet.csv", infer_schema=False).with_columns(label=pl.lit("yes"))
    row = rayem.audit(sheet, with_tables / "resolution" / "links", out=tmp_path).results.row(0, named=True)
    # A sheet of version 3 names the links that it was drawn from, so its weights are scaled to their number.
    links = pl.read_parquet(with_tables / "resolution" / "links").height
    assert row["tp"] + row["fn"] == (links if with_tables == V3 else round(sheet["sampling_weight"].cast(float).sum()))
    assert row["tp"] > 0


def test_a_resolution_serves_as_last_weeks(with_tables, tmp_path):
    (model,) = (with_tables / "table-run" / "models").iterdir()
    flags = {"candidates": with_tables / "candidates.parquet", "previous": with_tables / "resolution"}
    clusters = rayem.resolve(model, tables_in(with_tables), out=tmp_path, **flags)
    assert clusters.equals(pl.read_parquet(with_tables / "resolution" / "clusters.parquet"))


def test_two_weeks_compare_as_they_did(tmp_path):
    then = rayem.report(shutil.copytree(V3 / "comparison", tmp_path / "then"))
    now = rayem.compare(V3 / "resolution", V3 / "later-resolution", group="market", out=tmp_path / "now")
    assert now.table("changes").equals(then.table("changes"))
    assert then.table("changes")["records_changed"][0] > 0


def test_an_export_is_known_again(tmp_path):
    for name in ("export.csv", ".export.csv.sha256"):
        shutil.copy(V3 / name, tmp_path)
    (model,) = (V3 / "table-run" / "models").iterdir()
    rayem.resolve(model, tables_in(V3), candidates=V3 / "candidates.parquet", export=tmp_path / "export.csv")
    assert pl.read_csv(tmp_path / "export.csv").height == 1000


def test_the_folder_of_label_goes_on_without_asking_again(tmp_path, tracking_uri):
    def reviewer(left, right):
        pytest.fail("every question has its answer")

    out = shutil.copytree(V3 / "labelling", tmp_path / "out")
    records = pl.read_parquet(V3 / "people.parquet").drop("entity_id")
    run = rayem.label(records, reviewer=reviewer, teach=40, check=30, neighbours=4, out=out, tracking_uri=tracking_uri)
    figures = ["tp", "fp", "fn", "f1_low", "share_seen"]
    then = pl.read_parquet(V3 / "labelling" / "results.parquet")
    assert run.results[figures].row(0) == pytest.approx(then[figures].row(0))
    assert (out / "labels.csv").read_text() == (V3 / "labelling" / "labels.csv").read_text()


def test_a_run_remembers_what_it_spent_and_was_answered():
    (trial,) = (V3 / "paid" / "spending").iterdir()
    account = Account(Location.of(V3 / "paid"), trial.name)
    assert account.read_spending().requests == len(account.read_answers()) == 5


def test_todays_version_of_each_kind_of_folder_has_a_fixture():
    manifests = [json.loads(file.read_text()) for file in FIXTURES.rglob("manifest.json")]
    found = {(each["format"].removeprefix("rayem."), each["format_version"]) for each in manifests}
    # Answers and candidates are single files, records are a download, and a prepared table is made again.
    assert {kind for kind, _ in FORMAT_VERSIONS.items() - found} <= {"answers", "candidates", "records", "prepared"}
