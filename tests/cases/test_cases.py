"""Small files as other tools and people really write them, each with its right result. All values are invented."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import rayem

INPUTS = Path(__file__).parent / "inputs"
CELLS = ("tp", "fp", "fn", "tn")
AUDITS = [
    ("clusters-as-output", 'output.csv --entity "True Id" --predicted "Cluster ID"', (2, 2, 1, 10), "Cluster ID"),
    ("ditto-tuned-threshold", "test.txt --scores out.jsonl", (1, 0, 1, 2), "1 decision in 'match' differs"),
    ("ditto-tuned-threshold", "test.txt --scores out.jsonl", (1, 0, 1, 2), "between 0.1 and 0.3"),
    ("ditto-tuned-threshold", "test.txt --scores out.jsonl --score match", (2, 0, 0, 2), "score: match"),
    ("duration-column", "pairs.csv --records records.parquet", (1, 0, 1, 2), "id: "),
    ("fractional-clerical-score", "labels.csv", (2, 1, 0, 1), "2 labels lie between 0 and 1"),
    ("group-on-the-pair", "pairs.csv --group region", (1, 0, 1, 2), "groups of the pair: region"),
    ("links-without-scores", "labels.csv --scores links.csv", (1, 1, 1, 1), "each listed pair is called a match"),
    ("matches-only-truth", "scores.csv --truth gold.csv", (3, 4, 1, 1), "leave out 1 true matches"),
    ("matches-only-truth", "gold_labelled.csv --scores scores.csv --truth gold.csv", (3, 4, 1, 1), "the union"),
    ("missing-entity-flag", "predictions.csv --records people.csv --entity person", (1, 0, 0, 1), "entity: person"),
    ("pair-id-names-message", "scores.csv --records people.csv --id rec_id --entity person", (1, 0, 0, 1), "rec_id_2"),
    ("pandas-index-ignored", "test.csv --scores pred.csv", (2, 0, 0, 2), "by the unnamed index"),
    ("predicted-cluster-as-truth", "predictions.csv --records clusters.csv", (2, 0, 0, 2), "'cluster_id'. Splink"),
    ("predicted-cluster-as-truth", "predictions.csv --records clusters.csv --entity cluster", (1, 1, 1, 1), "cluster"),
    ("row-order-despite-ids", "labels.csv --scores scores.csv", (2, 0, 0, 2), "by the records' ids"),
    ("splink-labels-table", "labels.csv --scores predictions.csv", (1, 0, 1, 1), "one for both sides"),
    ("splink-labels-table", "labels.csv --scores predictions.csv --records people.csv", (1, 0, 1, 1), "one space"),
    (
        "splink-link-only",
        "predictions.csv --records people.csv --entity person",
        (3, 0, 0, 1),
        "no candidate lies within",
    ),
]
REFUSALS = [
    ("clusters-as-output", 'audit output.csv --entity "True Id" --out out', "table of records", "--predicted"),
    ("matches-only-truth", "audit gold.csv --scores scores.csv --out out", "no column 'label'", "--truth"),
    ("matches-only-truth", "audit gold_labelled.csv --scores scores.csv --out out", "no non-matches", "--truth"),
    ("missing-entity-flag", "audit predictions.csv --records people.csv --out out", "--entity", "name, person"),
    ("no-header", "inspect records.csv", "may be data", "header is needed"),
    ("utf16-advice", "inspect records.txt", "not utf-8", "utf-16"),
    ("utf16-advice", "inspect records.txt --config c.yaml", "not cp1252", "utf-16"),
]
SAME_RESULTS = [
    ("float-spelling", "entities-int.csv", "entities-float.csv"),
    ("odd-scores", "../spark-folders/spark.csv/part-00000.csv", "percent.csv"),
    ("odd-scores", "../spark-folders/spark.csv/part-00000.csv", "match-weight.csv"),
    ("odd-scores", "../spark-folders/spark.csv/part-00000.csv", "pairs.csv --scores pandas-default.csv"),
    ("float-spelling", "ids.csv", "ids.csv --records records-float.csv"),
    ("one-dirty-cell", "clean.csv --scores s=scores.csv", "nbsp.csv --scores s=scores.csv"),
    ("spark-folders", "spark.csv/part-00000.csv --group country", "mixed --group country"),
    ("spark-folders", "spark.csv/part-00000.csv --group country", "partitioned.parquet --group country"),
    ("spark-folders", "spark.csv/part-00000.csv --group country", "spark.csv --group country"),
]


@pytest.fixture
def run(tmp_path, monkeypatch, command):
    """Runs a command in a copy of a case's folder, checks its exit status, and returns all that it printed."""
    shutil.copytree(INPUTS, tmp_path / "cases [copy]")

    def in_case(case, line, status=0):
        monkeypatch.chdir(tmp_path / "cases [copy]" / case)
        ended_with, out, errors = command(*shlex.split(line))
        assert ended_with == status, out + errors
        return out + errors

    return in_case


def stored(name):
    return pl.read_parquet(Path(f"out/{name}.parquet").read_bytes())


@pytest.mark.parametrize(("case", "arguments", "counts", "said"), AUDITS)
def test_an_audit_gives_the_right_counts_and_says_why(run, case, arguments, counts, said):
    printed = run(case, f"audit {arguments} --out out")
    assert stored("results").select(CELLS).row(0) == counts
    assert said in printed
    assert json.loads(Path("out/manifest.json").read_text())["read"]


@pytest.mark.parametrize(("case", "line", "cause", "remedy"), REFUSALS)
def test_a_refusal_names_the_cause_and_the_remedy(run, case, line, cause, remedy):
    printed = run(case, line, status=2)
    assert cause in printed
    assert remedy in printed


@pytest.mark.parametrize(("case", "clean", "saved"), SAME_RESULTS)
def test_a_file_as_saved_gives_what_the_clean_one_gives(run, case, clean, saved):
    counts = []
    for arguments in (clean, saved):
        run(case, f"audit {arguments} --out out")
        counts.append([stored(name).select(CELLS).rows() for name in ("results", "fairness")])
    assert counts[0] == counts[1]
    assert min(counts[0][0][0]) > 0


@pytest.mark.parametrize(
    ("case", "arguments", "sizes"),
    [
        ("comma-space-quotes", "records.csv", (4, 2, 0)),
        ("no-record-id", "records.csv --entity z_cluster", (4, 2, 0)),
        ("other-delimiter", "records.csv", (4, 2, 0)),
        ("other-delimiter", "records.csv --delimiter %", (4, 2, 0)),
        ("spark-csv-folder", "parts", (4, 2, 0)),
        ("tables-and-mapping", "data", (80, 40, 0)),
        ("tables-and-mapping", "data/tableA.csv data/tableB.csv --truth data/matches.csv", (80, 40, 0)),
        ("utf16-advice", "records.txt --encoding utf-16", (4, 2, 0)),
        ("placeholder-entity", "records.csv", (180, 90, 60)),
        ("placeholder-entity", "records.csv --blank-entity unknown", (120, 30, 0)),
        *(("parquet-types", file.name, (240, 40, 0)) for file in sorted((INPUTS / "parquet-types").iterdir())),
    ],
)
def test_records_are_read_whole(run, case, arguments, sizes):
    printed = run(case, f"inspect {arguments}")
    assert "{} records of {} entities; {} have one record".format(*sizes) in printed


def test_groups_have_one_spelling_and_may_belong_to_the_pair(run):
    run("float-spelling", "audit groups-float.csv --group sex --reference 1.0 --out out")
    assert set(stored("fairness")["group"]) == {"0", "1"}
    run("group-on-the-pair", "audit pairs.csv --group region --out out")
    assert stored("fairness").filter(measure="TPRP", lens="single").select("group", "rate").rows() == [
        ("north", 1),
        ("south", 0),
    ]


def test_two_records_files_are_two_tables(run):
    run("two-records-files", "audit test.csv --records tableA.csv --records tableB.csv --group town --out out")
    assert stored("results")["recall"].item() == 0.6
    recall = stored("fairness").filter(measure="TPRP", lens="single")
    assert recall.select("group", "tp", "verdict").rows() == [("north", 100, "fair"), ("south", 20, "unfair")]
    assert set(stored("mistakes").select("left_source", "right_source").rows()) == {("tableA", "tableB")}
    printed = run("two-records-files", "gate out --max-disparity 0.2", status=1)
    assert "TPRP of town 'south' has a disparity of 0.400, above 0.2" in printed


def test_the_gate_does_not_pass_on_a_tool_judged_by_its_own_clusters(run):
    run("predicted-cluster-as-truth", "audit predictions.csv --records clusters.csv --out out")
    assert stored("results")["f1"].item() == 1
    printed = run("predicted-cluster-as-truth", "gate out --min-f1 0.5", status=1)
    assert "MISSED  The truth was taken from 'cluster_id'" in printed

    run("predicted-cluster-as-truth", "audit predictions.csv --records clusters.csv --entity cluster_id --out out")
    run("predicted-cluster-as-truth", "gate out --min-f1 0.5", status=0)


def test_a_placeholder_is_no_entity(run):
    printed = run("placeholder-entity", "build records.csv --out out")
    assert "'NA' holds 60 of 180 records, and 1,770 of the 1,950 possible matches" in printed
    given = pl.read_csv(Path("records.csv").read_bytes(), infer_schema=False).filter(entity_id="NA")["id"]
    matches = pl.concat(pl.read_parquet(file.read_bytes()) for file in Path("out/pairs").rglob("*.parquet")).filter(
        label=1
    )
    assert matches.height
    assert not set(matches["left_id"]) & set(given)


def test_one_word_does_not_turn_prices_into_text(run):
    assert "'n/a' are missing" in run("price-retyped", "build records.csv --test-ratios 3 --out out")
    assert (stored("records")["price"].dtype, stored("records")["price"].null_count()) == (pl.Float64, 1)


def test_every_built_pair_joins_the_two_tables(run):
    run("tables-and-mapping", "build data --out out")
    pairs = pl.concat(pl.read_parquet(file.read_bytes()) for file in Path("out/pairs").rglob("*.parquet"))
    assert set(pairs.select("left_source", "right_source").rows()) == {("tableA", "tableB")}
    total = pl.col("left_id").cast(int) + pl.col("right_id").cast(int)
    assert pairs.select(((total == 39) == pl.col("label")).all()).item()


def test_a_terminal_that_is_not_utf_8():
    line = [sys.executable, "-c", "from rayem.cli import main; main()", "inspect", "records.csv", "--group", "town"]
    options = {"cwd": INPUTS / "terminal-not-utf8", "env": os.environ | {"PYTHONIOENCODING": "cp1252"}}
    assert b"\\u017bel" in subprocess.run(line, capture_output=True, check=True, **options).stdout
    groups = json.loads(subprocess.run([*line, "--json"], capture_output=True, check=True, **options).stdout)["groups"]
    assert {each["group"]: each["records"] for each in groups} == {"Brenhof": 2, "Żelów Mały": 2}


@pytest.mark.parametrize("names", [["left_id", "right_id"], ["rec_id_1", "rec_id_2"], [None, None]], ids=str)
def test_a_pandas_index_of_pairs_is_joined_by_id(tmp_path, names):
    pairs = pd.DataFrame({"left_id": list("acab"), "right_id": list("bdcd"), "label": [1, 1, 0, 0]})
    scores = pd.Series([0.9, 0.8, 0.1, 0.2], pd.MultiIndex.from_frame(pairs.iloc[:, :2], names=names)).sort_values()
    by_row = pd.Series([0.9, 0.8, 0.1, 0.2]).sort_values()
    for given in (scores, scores.to_frame("score"), scores.index[2:], by_row):
        assert rayem.audit(pairs, given, out=tmp_path).results.select(CELLS).row(0) == (2, 0, 0, 2)
