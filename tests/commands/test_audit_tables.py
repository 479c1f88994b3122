"""Audits of a system's clusters, of its candidates as a whole table, and against its last version."""

import itertools

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import pair_confusion_matrix

import rayem

RNG = np.random.default_rng(0)
ENTITY = np.repeat(np.arange(900), 2 + np.arange(900) % 2)
SIZE = len(ENTITY)
OLD = np.where(RNG.random(SIZE) < 0.1, RNG.integers(900, size=SIZE), ENTITY)
GROUP = np.select([ENTITY < 12, ENTITY < 212], ["tiny", "north"], "south")
RECORDS = pl.DataFrame({"id": np.arange(SIZE), "person": ENTITY, "g": GROUP, "old": OLD})
CELLS = ("tp", "fp", "fn", "tn")


def independent(truth, clusters):
    (tn, fp), (fn, tp) = pair_confusion_matrix(truth, clusters) // 2
    return tp, fp, fn, tn


@pytest.fixture
def audit(tmp_path):
    return lambda *given, **flags: rayem.audit(*given, **{"entity": "person", "out": tmp_path / "run"} | flags)


def test_clusters_are_counted_from_a_column_or_from_a_file_joined_by_id(audit, tmp_path):
    clusters = RECORDS.select(unique_id="id", cluster_id="old").sample(fraction=1, shuffle=True, seed=0)
    clusters.write_csv(file := tmp_path / "splink.csv")
    records = RECORDS.drop("old")
    for run in (
        audit(RECORDS, predicted="old"),
        audit(records, predicted=f"old={file}"),
        audit(records, predicted=f"{file}:cluster_id"),
        audit(file, records=records, predicted="cluster_id"),
        audit(records, records=file, predicted="cluster_id"),
    ):
        assert run.results.select("scenario", *CELLS).rows() == [("table-clusters", *independent(ENTITY, OLD))]
    assert "threshold" not in str(run)


def test_a_blank_or_unlisted_record_is_left_alone(audit):
    alone = np.arange(SIZE) % 5 == 0
    expected = independent(ENTITY, np.where(alone, -1 - np.arange(SIZE), OLD))
    for blank in (None, -1):
        run = audit(
            RECORDS.with_columns(pl.when(pl.Series(alone)).then(blank).otherwise("old").alias("old")), predicted="old"
        )
        assert run.results.select(CELLS).row(0) == expected
    run = audit(RECORDS["id", "old"].filter(~alone), records=RECORDS.drop("old"), predicted="old")
    assert run.results.select(CELLS).row(0) == expected


def test_the_worst_merged_and_split_entities_are_named(audit):
    clusters = np.where(ENTITY < 30, 0, np.where(ENTITY == 41, -2 - np.arange(SIZE), ENTITY))
    worst = audit(RECORDS.with_columns(new=clusters), predicted="new").table("entities")
    assert worst["mistake", "records", "parts"].rows() == [("merged", 75, 30), ("split", 3, 3)]
    assert worst["entity_id"][1] == "41"


def test_reviewed_entities_face_the_unreviewed_records_too(audit):
    reviewed, clusters = RECORDS.drop("old").filter(pl.col("person") % 3 == 0), RECORDS["id", "old"]
    with pytest.raises(rayem.InputError, match="--blank-entity unknown"):
        audit(clusters, records=reviewed, predicted="old")
    row = audit(clusters, records=reviewed, predicted="old", blank_entity="unknown").results.row(0, named=True)
    together, match = (each[ENTITY % 3 == 0, None] == each for each in (OLD, ENTITY))
    assert row["precision"] == pytest.approx(
        ((together & match).sum() - reviewed.height) / (together.sum() - reviewed.height)
    )


def test_a_tools_clusters_are_never_their_own_truth(audit):
    with pytest.raises(rayem.InputError, match="both the truth and the prediction"):
        audit(RECORDS.rename({"old": "cluster_id"}), predicted="cluster_id", entity=None)


def test_the_gate_fails_a_group_that_fell_and_lists_one_too_small_to_judge(audit, command):
    apart = -2 - np.arange(SIZE)
    versions = {
        "same": OLD,
        "worse": np.where((GROUP == "north") & (np.arange(SIZE) % 9 == 0), apart, OLD),
        "unlucky": np.where(np.arange(SIZE) == 0, apart, OLD),
    }
    run = audit(RECORDS.with_columns(**versions), predicted=["old", *versions], group="g")
    same, worse, unlucky = (rayem.gate(run, matcher=name, baseline="old", max_drop=0.06) for name in versions)
    assert (same.passed, [line for line in same.unjudged if "is unfair" not in line]) == (True, [])
    assert ["recall of g 'north'" in line for line in worse.missed] == [True]
    assert (unlucky.passed, "recall of g 'tiny'" in unlucky.unjudged[0]) == (True, True)
    assert "F1 changes by -" in rayem.gate(run, matcher="worse", baseline="old", max_drop=0.01).missed[0]
    assert rayem.gate(run, matcher="old", baseline="worse", max_drop=0.01)
    assert command("gate", run.folder, "--baseline", "old", "--max-drop", 0.06)[0] == 1
    assert command("gate", run.folder, "--max-drop", 0.06)[0] == 2


def test_a_fall_is_caught_among_entities_of_very_uneven_sizes_and_one_large_loss_is_not(audit):
    rng = np.random.default_rng(0)
    entity = np.repeat(np.arange(2000), 2 + rng.lognormal(1, 0.7, 2000).astype(int))
    apart, north = -2 - np.arange(len(entity)), entity < 200
    old = np.where(rng.random(len(entity)) < 0.15, apart, entity)
    versions = {
        "worse": np.where(north & (entity % 4 == 0), apart, old),
        "unlucky": np.where(entity == np.bincount(entity[north]).argmax(), apart, old),
    }
    records = pl.DataFrame({"person": entity, "g": np.minimum(entity // 200, 9), "old": old} | versions)
    run = audit(records.with_row_index("id"), predicted=["old", *versions], group="g")
    for name, failed in (("worse", 1), ("unlucky", 0)):
        missed = rayem.gate(run, matcher=name, baseline="old", max_drop=0.02).missed
        assert sum("recall of g '0'" in line for line in missed) == failed


@pytest.mark.parametrize("with_ids", [True, False])
def test_a_groups_paired_interval_is_as_wide_as_mcnemars(tmp_path, with_ids):
    rng = np.random.default_rng(0)
    label, old = np.arange(8000) < 4000, rng.random(8000) < 0.7
    new = old ^ (rng.random(8000) < 0.1)
    pairs = pl.DataFrame({"label": label, "g": np.arange(8000) % 2})
    pairs = (
        pairs.with_columns(
            left_id=np.arange(8000), right_id=np.arange(8000) + 8000, left_x=np.arange(8000), right_x=np.arange(8000)
        )
        if with_ids
        else pairs
    )
    run = rayem.audit(pairs, {"new": new * 1.0, "old": old * 1.0}, group="g", out=tmp_path)
    row, changes = (
        run.table("comparisons").filter(group="0", measure="recall").row(0, named=True),
        (new * 1.0 - old)[:4000:2],
    )
    assert row["difference"] == pytest.approx(changes.mean())
    assert row["difference_high"] - row["difference_low"] == pytest.approx(
        2 * 1.96 * changes.std() / 2000**0.5, rel=0.1
    )


def candidates():
    """True links that score from 0.6, and a chain of false ones at 0.55 that joins every entity."""
    true = [
        (a, b, 0.6 + 0.4 * (a % 7) / 7)
        for a in range(SIZE)
        for b in (a + 1, a + 2)
        if b < SIZE and ENTITY[a] == ENTITY[b]
    ]
    false = [(a, b, 0.55) for a, b in itertools.pairwise(range(SIZE)) if ENTITY[a] != ENTITY[b]]
    return pl.DataFrame(true + false, ["left_id", "right_id", "score"], orient="row")


def test_scored_candidates_show_the_threshold_to_ship(audit):
    run = audit(candidates(), records=RECORDS, whole_table=True)
    f1 = {row[:2]: row[2] for row in run.results["scenario", "policy", "f1"].rows()}
    assert (f1["table-links", "fixed"] > 0.7, f1["table-clusters", "fixed"] < 0.01, f1["table-clusters", "tuned"]) == (
        True,
        True,
        1,
    )
    assert 0.55 <= run.digest.best["threshold"] < 0.6
    largest = run.table("curves").filter("on_grid", scenario="table-clusters")["largest_cluster"]
    assert (largest[0], largest[-1]) == (SIZE, 1)
    assert audit(candidates(), records=RECORDS, whole_table=True, clustering="average").results["f1"][2] > 0.7


def test_unreviewed_records_still_join_clusters(audit):
    records = RECORDS.with_columns(pl.when(pl.col("person") % 4 == 0).then("person"))
    run = audit(candidates(), records=records, whole_table=True, blank_entity="unknown")
    assert run.results.filter(scenario="table-clusters", policy="fixed")["largest_cluster"].item() == SIZE


def test_candidates_without_the_flag_point_to_it_and_are_not_taken_for_a_sample(audit):
    run = audit(candidates(), records=RECORDS, group="g")
    assert any("--whole-table" in notice for notice in run.notices)
    assert (run.digest.advice[0], run.table("projections").height) == (("TPRP", "PPVP"), 0)


def test_precision_is_less_sure_where_large_clusters_escaped_review(tmp_path):
    row = pl.int_range(4000)
    records = pl.select(record_id=row, entity_id=pl.when(row < 200).then(row // 2), right=row // 2)
    records = records.with_columns(merged=pl.when(row >= 3900).then(9999).otherwise("right"))
    results = rayem.audit(records, predicted=["right", "merged"], blank_entity="unknown", out=tmp_path).results
    assert results["precision"].to_list() == [1, 1]
    low = dict(results["matcher", "precision_low"].rows())
    assert low["merged"] < low["right"] - 0.1
