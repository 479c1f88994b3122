"""Releases that labelled entities cannot see all of. The reviews are simulated from the true entities."""

import numpy as np
import polars as pl
import pytest

import rayem
from tests.cases.people import pairwise_f1, people, with_copies

RECORDS = people(3000, seed=1)
TRUE = RECORDS["entity_id"].rank("dense").to_numpy().astype(int)
ROWS = np.arange(RECORDS.height)
ALONE = 10**6 + ROWS
RANDOM = np.random.default_rng(0).random(TRUE.max() + 1)[TRUE]


def clusters(numbers, records=RECORDS):
    return records.select("record_id", cluster_id=numbers)


def labelled(mask, records=RECORDS):
    return records.with_columns(pl.when(pl.Series(mask)).then("entity_id"))


@pytest.fixture
def audit(tmp_path):
    def run(records, versions, **flags):
        for name, table in versions.items():
            table.write_csv(tmp_path / f"{name}.csv")
        predicted = {name: tmp_path / f"{name}.csv" for name in versions}
        return rayem.audit(records, predicted=predicted, out=tmp_path / "run", **flags)

    return run


def gate(run):
    return rayem.gate(run, matcher="new", baseline="old", max_drop=0.02)


def test_splitting_large_entities_that_nobody_reviewed_does_not_pass(audit):
    entity = np.where(ROWS < 2700, TRUE, 10**5 + ROWS // 30)
    records = labelled((RANDOM < 0.15) & (ROWS < 2690), RECORDS.with_columns(entity_id=entity))
    versions = {"old": clusters(entity), "new": clusters(np.where(ROWS < 2700, entity, ALONE))}
    run = audit(records.sample(fraction=1, shuffle=True, seed=0), versions, blank_entity="unknown")
    assert run.results["f1"].to_list() == [1, 1]
    assert run.results["share_seen"][0] < 0.4
    reason, advice = gate(run).missed
    assert ("evidence is missing" in reason, "rayem sample --predicted old=" in advice) == (True, True)


def test_the_same_clusters_under_other_ids_pass_whatever_the_labels(audit):
    numbers = np.where(ROWS % 7 == 0, 0, TRUE)
    run = audit(
        labelled(RANDOM < 0.01), {"old": clusters(numbers), "new": clusters(-5 - numbers)}, blank_entity="unknown"
    )
    assert rayem.gate(run, matcher="new", baseline="old", max_drop=0)


@pytest.mark.parametrize("layout", ["as it was", "with blanks for the new", "reviewed only"])
def test_a_pair_with_a_later_record_is_unknown(audit, layout):
    records = RECORDS.sample(fraction=1, shuffle=True, seed=0).with_columns(record_id=ROWS)
    entity, is_new = records["entity_id"].rank("dense").to_numpy().astype(int), ROWS >= 2700
    labels = labelled((entity % 3 == 0) & ~is_new, records)
    labels = {"as it was": labels.head(2700), "reviewed only": labels.drop_nulls("entity_id")}.get(layout, labels)
    versions = {"old": clusters(entity, records), "new": clusters(np.where(is_new, ALONE, entity), records)}
    run = audit(labels, versions, blank_entity="unknown")
    assert run.results["f1"].to_list() == [1, 1]
    broken = pairwise_f1(records, versions["new"].rename({"cluster_id": "predicted_entity"}))
    assert run.results["f1_low"][1] < broken < 0.92
    assert "evidence is missing" in gate(run).missed[0]


def test_a_comparison_never_counts_pairs_with_records_that_the_labels_leave_out_as_false(audit):
    is_new = ROWS % 10 == 0
    labels = labelled((RANDOM < 0.03) & ~is_new).drop_nulls("entity_id")
    run = audit(labels, {"old": clusters(TRUE), "new": clusters(np.where(is_new, ALONE, TRUE))}, blank_entity="unknown")
    assert any("do not say whether" in notice for notice in run.notices)
    assert not gate(run)


def test_a_baseline_that_was_cut_short_fails_the_gate(audit):
    new = clusters(np.where(ROWS % 8 == 0, ALONE, TRUE))
    assert (
        "old lacks 2,970 of the 3,000 records"
        in gate(audit(RECORDS, {"old": clusters(TRUE).head(30), "new": new})).missed[0]
    )
    without_singles = clusters(TRUE).filter(pl.col("cluster_id").is_duplicated())
    assert gate(audit(RECORDS, {"old": without_singles, "new": clusters(TRUE)}))


def test_unreviewed_records_are_no_group(audit):
    versions = {"new": clusters(np.where(TRUE % 10 == 1, TRUE - 1, TRUE))}
    with pytest.raises(rayem.InputError, match="--group needs every record's group"):
        audit(RECORDS.filter(RANDOM < 0.3), versions, blank_entity="unknown", group="country")
    run = audit(labelled(RANDOM < 0.3).head(2900), versions, blank_entity="unknown", group="country")
    assert set(run.fairness["group"]) == {"de", "es", "fr"}


@pytest.mark.parametrize(("moved", "passes"), [("both", True), ("new", False)])
def test_300_answers_about_the_differences_settle_a_release(audit, tmp_path, moved, passes):
    old = np.where((ROWS % 40 == 0) & (moved == "both"), ALONE, TRUE)
    versions = {"old": clusters(old), "new": clusters(np.where(ROWS % (40 if passes else 20) == 1, ALONE, TRUE))}
    sheet = rayem.sample(versions, records=RECORDS, size=300, neighbours=3)
    entity = dict(RECORDS["record_id", "entity_id"].rows())
    labels = pl.Series([entity[left] == entity[right] for left, right in sheet["left_id", "right_id"].rows()])
    run = audit(RECORDS.drop("entity_id"), versions, labels=sheet.with_columns(label=labels))
    assert gate(run).passed == passes
    assert "more matches may lie beyond" in str(run)


def test_a_given_threshold_is_the_headline_and_what_the_gate_checks(tmp_path):
    pairs = pl.DataFrame({"left_id": RECORDS["record_id"][:-1], "right_id": RECORDS["record_id"][1:]})
    pairs = pairs.with_columns(score=np.where(TRUE[:-1] == TRUE[1:], 0.7 + ROWS[1:] % 25 / 100, 0.3))
    run = rayem.audit(pairs, records=RECORDS, whole_table=True, threshold=0.9, out=tmp_path)
    assert (run.digest.best["threshold"], "your threshold of 0.9" in str(run)) == (0.9, True)
    assert not rayem.gate(run, min_f1=0.7)
    assert rayem.gate(run, min_f1=0.7, policy="tuned")


def test_the_tests_share_of_matches_has_no_say_in_the_threshold(tmp_path):
    rng = np.random.default_rng(0)

    def pairs(share):
        label = rng.random(4000) < share
        return pl.DataFrame({"label": label, "score": rng.normal(0.35 + 0.3 * label, 0.15)})

    def tuned(share, **flags):
        return rayem.audit(pairs(share), valid=valid, out=tmp_path, **flags).digest.best["threshold"]

    valid = pairs(0.3)
    assert tuned(0.5) == tuned(0.01) < tuned(0.5, tune_ratio=100)


@pytest.fixture(scope="module")
def with_a_giant(tmp_path_factory, tracking_uri):
    same = {"name": "dana kovalu", "street": "12 tarimo road", "city": "belora", "born": 1970, "country": "es"}
    records, out = with_copies(RECORDS.head(1500), 200, "big1", **same), tmp_path_factory.mktemp("giant")
    clusters(records["entity_id"], records).write_csv(out / "perfect.csv")
    flags = {"whole_table": True, "neighbours": 8, "predicted": f"tool={out}/perfect.csv", "tracking_uri": tracking_uri}
    run = rayem.sweep(data=records, matchers={"name": "boosted", "settings": {"trees": 30}}, out=out / "run", **flags)
    return records, run, rayem.resolve(run.folder / "models" / run.digest.best["trial"], records, out=out / "resolved")


@pytest.mark.slow
def test_the_forecast_holds_the_whole_table_where_one_entity_has_most_matches(with_a_giant):
    records, run, resolved = with_a_giant
    best = run.digest.best
    assert (best["tested"], best["tp"] + best["fn"] > 19_900) == ("cross-fitted", True)
    assert best["f1_low"] <= pairwise_f1(records, resolved) <= best["f1_high"]


@pytest.mark.slow
def test_another_tool_stands_beside_the_matchers_on_the_same_entities(with_a_giant):
    _, run, _ = with_a_giant
    own, tool = run.digest.top.to_dicts()
    assert (tool["matcher"], tool["f1"], tool["tp"]) == ("tool", 1, pytest.approx(own["tp"] + own["fn"], abs=2))
    assert "that of the clusters tool" in str(run)
    assert not rayem.gate(run, matcher="boosted", baseline="tool", max_drop=0)


@pytest.mark.slow
@pytest.mark.parametrize("output", ["clusters.parquet", "links"])
def test_an_audit_leaves_out_the_entities_that_taught(with_a_giant, output, tmp_path):
    records, run, _ = with_a_giant
    flags = {"predicted": "predicted_entity"} if output != "links" else {"whole_table": True}
    audit = rayem.audit(run.folder.parent / "resolved" / output, records=records, out=tmp_path, **flags)
    roles = pl.read_parquet(f"{run.manifest['table']}/roles.parquet").join(records, on="record_id")
    tested = roles.filter(role="test")["entity_id"].n_unique()
    assert any(f"The figures are of the other {tested}." in notice for notice in audit.notices)


def test_a_role_depends_only_on_the_entitys_id_and_the_seed():
    from rayem.experiments.table_design import SHARES
    from rayem.resolution.labels import assign_roles

    entities = RECORDS["entity_id"]
    assert assign_roles(entities[20:], SHARES, 0).equals(assign_roles(entities, SHARES, 0)[20:])
    assert (assign_roles(entities, SHARES, 0) == assign_roles(entities, SHARES, 1)).mean() < 0.5
