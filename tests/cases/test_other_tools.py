"""The output of Splink, Zingg and dedupe, each with its right counts. All values are invented."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import rayem
from rayem.datasets.match_weights import SATURATED, as_probabilities, as_weights

INPUTS = Path(__file__).parent / "inputs"
BOTH = "link-and-dedupe-clusters"
SHOPS = "shop.csv club.csv --predicted"


@pytest.fixture
def case(tmp_path, monkeypatch):
    def enter(name):
        monkeypatch.chdir(shutil.copytree(INPUTS / name, tmp_path / name))

    return enter


@pytest.fixture
def counts(command):
    def audit(arguments):
        status, out, errors = command("audit", *shlex.split(arguments), "--out", "out")
        assert status == 0, out + errors
        return pl.read_parquet("out/results.parquet").select("tp", "fp", "fn").row(0)

    return audit


@pytest.fixture
def refusal(command):
    def audit(arguments):
        status, out, errors = command("audit", *shlex.split(arguments), "--out", "out")
        assert status == 2, out + errors
        return " ".join(errors.split())

    return audit


def edit(file, change):
    change(pl.read_csv(file, infer_schema=False)).write_csv(file)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        (BOTH, f"{SHOPS} clusters.csv", (2, 3, 1)),
        (BOTH, f"{SHOPS} clusters.csv --within-sources", (2, 3, 1)),
        (BOTH, "both.csv --predicted clusters.csv", (2, 3, 1)),
        (BOTH, "both.csv --predicted clusters.csv --source source_dataset", (2, 3, 1)),
        (BOTH, "predictions.csv --records shop.csv --records club.csv", (2, 3, 1)),
        (BOTH, "predictions.csv --records both.csv --source source_dataset --whole-table", (2, 3, 1)),
        ("match-key-as-score", "labels.csv --scores links.csv", (4, 0, 0)),
        ("match-key-as-score", "links.csv --records people.csv", (4, 0, 0)),
        ("zingg-link-output", f"{SHOPS} linked.csv", (3, 0, 0)),
        ("zingg-link-output", f"{SHOPS} linked.csv --source z_zsource", (3, 0, 0)),
        ("zingg-link-output", f"{SHOPS} repeated.csv", (3, 0, 0)),
        ("zingg-link-output", f"{SHOPS} linked.csv --within-sources", (4, 0, 0)),
        ("dedupe-link-output", f"{SHOPS} linked.csv", (2, 0, 1)),
        ("dedupe-link-output", f"{SHOPS} linked.csv --source 'source file'", (2, 0, 1)),
        ("dedupe-link-output", f"{SHOPS} linked.csv --within-sources", (2, 0, 2)),
    ],
)
def test_an_audit_gives_the_right_counts(case, counts, name, arguments, expected):
    case(name)
    assert counts(arguments) == expected


def test_false_merges_within_a_source_fail_the_gate(case, counts, command):
    case(BOTH)
    counts(f"{SHOPS} clusters.csv")
    assert command("gate", "out", "--min-f1", "0.95", "--min-precision", "0.95")[0] == 1


def test_false_merges_through_a_record_of_another_source_are_seen(case):
    case(BOTH)
    edit("clusters.csv", lambda table: table.with_columns(pl.col("cluster_id").replace("club-__-3", "shop-__-5")))
    run = rayem.audit(["shop.csv", "club.csv"], predicted="clusters.csv", out="out")
    assert run.results.select("tp", "fp", "fn").row(0) == (2, 3, 0)
    assert any("it makes 3 false matches and misses 1 true" in notice for notice in run.manifest["notices"])


def test_a_linkers_candidates_miss_the_matches_within_a_source_only_if_asked(case, counts):
    case(BOTH)
    edit("predictions.csv", lambda table: table.head(2))
    for more in ("", "--whole-table"):
        assert counts(f"predictions.csv --records shop.csv --records club.csv {more}") == (2, 0, 0)
        assert counts(f"predictions.csv --records shop.csv --records club.csv {more} --within-sources") == (2, 0, 1)


def test_sources_may_be_file_names_in_a_column_of_any_name(case, counts, refusal):
    case("zingg-link-output")
    edit("linked.csv", lambda table: table.with_columns(origin="in/" + pl.col("z_zsource") + ".csv").drop("z_zsource"))
    assert "--source" in refusal(f"{SHOPS} linked.csv")
    assert counts(f"{SHOPS} linked.csv --source origin") == (3, 0, 0)
    edit("linked.csv", lambda table: table.with_columns(pl.col("origin").str.replace("shop", "store")))
    assert "'origin' is 'in/store.csv'" in refusal(f"{SHOPS} linked.csv --source origin")


def test_a_record_in_two_clusters_is_refused(case, refusal):
    case("zingg-link-output")
    edit("repeated.csv", lambda table: pl.concat([table, table.head(1).with_columns(z_cluster=pl.lit("1"))]))
    assert "such as '1', are in a second cluster" in refusal(f"{SHOPS} repeated.csv")


def test_tables_in_another_order_than_the_tools_are_refused(case, refusal):
    case("dedupe-link-output")
    assert "Give shop before club" in refusal("club.csv shop.csv --predicted linked.csv")


def test_a_column_that_says_how_a_pair_was_found_is_no_score(case, counts, refusal):
    case("match-key-as-score")
    assert "is no score" in refusal("labels.csv --scores links.csv --score match_key")
    edit("links.csv", lambda table: table.rename({"match_key": "blocking_rule"}).with_columns(note=pl.lit("seen")))
    assert counts("labels.csv --scores links.csv") == (4, 0, 0)
    edit("links.csv", lambda table: table.rename({"blocking_rule": "distance"}).drop("note"))
    assert "lower for a likelier match" in refusal("labels.csv --scores links.csv")


@pytest.mark.parametrize(
    "arguments",
    [
        "people.csv --predicted clusters.csv",
        "people.csv --predicted clusters.csv --blank-entity unknown",
        "bare.csv --records people.csv",
        "padded.csv --scores bare.csv",
        "padded.csv --scores bare.csv --records people.csv",
        "bare.csv --truth padded.csv",
    ],
)
def test_ids_that_lost_their_zeros_are_refused(case, refusal, arguments):
    case("cluster-ids-lost-zeros")
    Path("padded.csv").write_text("left_id,right_id,label\n0980,0981,1\n0980,1000,0\n1000,1001,1\n")
    Path("bare.csv").write_text("left_id,right_id,score\n980,981,0.9\n980,1000,0.1\n1000,1001,0.9\n")
    message = refusal(arguments)
    assert "leading zeros" in message
    assert "'980'" in message
    assert "'0980'" in message


def test_ids_that_differ_in_their_zeros_may_be_two_records(tmp_path):
    records = pl.DataFrame({"record_id": ["007", "7", "8", "08"], "entity_id": ["a", "a", "b", "b"]})
    pl.DataFrame({"record_id": ["007", "7", "8"], "cluster_id": [1, 1, 2]}).write_csv(tmp_path / "clusters.csv")
    run = rayem.audit(records, predicted=str(tmp_path / "clusters.csv"), out=tmp_path / "out")
    assert run.results.select("tp", "fp", "fn").row(0) == (1, 0, 1)


def weighed(matches, look_alikes):
    """Generated records and Splink's candidates, whose weights lie in these two ranges or near 0."""
    rng = np.random.default_rng(0)
    pairs = [(2 * entity, 2 * entity + 1, rng.uniform(*matches)) for entity in range(120)]
    pairs += [(2 * entity, 2 * entity + 2, rng.uniform(*look_alikes)) for entity in range(120) if entity % 4 != 3]
    pairs += [(2 * entity + 1, (2 * entity + 9) % 240, rng.uniform(-10, 5)) for entity in range(120)]
    table = pl.DataFrame(pairs, ["unique_id_l", "unique_id_r", "match_weight"], orient="row")
    records = pl.DataFrame({"unique_id": range(240), "entity_id": np.arange(240) // 2})
    return table.with_columns(match_probability=1 / (1 + 2 ** -pl.col("match_weight"))), records


@pytest.mark.parametrize("dropped", [[], ["match_probability"]])
def test_weights_tell_apart_the_pairs_whose_probability_is_one(tmp_path, dropped):
    pairs, records = weighed((75, 95), (55, 65))
    results = rayem.audit(pairs.drop(dropped), records=records, whole_table=True, out=tmp_path).results
    tuned = results.filter(policy="tuned")
    assert tuned["f1"].to_list() == [1, 1]
    assert all(64 < each < 76 for each in (*tuned["threshold"], *tuned["short_threshold"]))
    assert set(results.filter(policy="fixed")["threshold"]) == {0}
    advised = tuned["short_threshold"][0]
    assert rayem.audit(pairs.drop(dropped), records=records, threshold=advised, out=tmp_path).results["f1"].item() == 1


def test_a_threshold_stays_a_probability_where_one_can_name_it(tmp_path):
    pairs, records = weighed((17, 95), (11, 14))
    pairs = pairs.with_columns(pl.col("match_probability").round(3))
    results = rayem.audit(pairs, records=records, whole_table=True, threshold=0.9, out=tmp_path).results
    tuned = results.filter(policy="tuned", scenario="table-links")
    assert tuned["f1"].item() > 0.98
    assert 0.9999 < tuned["threshold"].item() < SATURATED
    assert set(results.filter(policy="fixed")["threshold"]) == {0.9}


def test_weights_keep_their_order_and_their_probability():
    weights = pl.Series(np.linspace(-60, 300, 3601))
    scores = as_probabilities(weights)
    assert (scores.diff().drop_nulls() > 0).all()
    assert scores.to_numpy() == pytest.approx(1 / (1 + 2 ** -weights.to_numpy()), abs=1e-9, rel=0)
    assert as_weights(scores).to_numpy() == pytest.approx(weights.to_numpy(), abs=1e-3)
