"""`compare` counts what a plain loop over pairs counts, for any tool's clusters."""

import shlex
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import rayem
from tests.commands.conftest import WEEKLY_RECORDS
from tests.conftest import ROOT

COUNTS = ("pairs_gained", "pairs_lost", "clusters_merged", "clusters_split", "share_changed")


def clusters(entities, column="predicted_entity"):
    return pl.DataFrame({"record_id": list(entities), column: list(entities.values())})


def by_a_loop(old, new, group):
    shared = sorted(old.keys() & new.keys())
    own = [record for record in shared if record in group]
    gained, lost = [], []
    for one, other in combinations(shared, 2):
        was, is_now = old[one] == old[other], new[one] == new[other]
        if was != is_now:
            (gained if is_now else lost).append({one, other})
    merged = {new[record] for record in own if any(record in pair for pair in gained)}
    split = {old[record] for record in own if any(record in pair for pair in lost)}
    changed = [record for record in own if any(record in pair for pair in gained + lost)]
    pairs = (sum(bool(pair & group) for pair in each) for each in (gained, lost))
    return *pairs, len(merged), len(split), len(changed) / len(own)


@pytest.mark.parametrize("seed", range(4))
def test_the_counts_are_those_of_a_loop_over_pairs(seed, tmp_path):
    rng = np.random.default_rng(seed)
    old = {f"r{number}": int(rng.integers(50)) for number in range(140)}
    new = {record: entity if rng.random() < 0.8 else int(rng.integers(60)) for record, entity in list(old.items())[10:]}
    new |= {f"added{number}": int(rng.integers(60)) for number in range(10)}
    tags = {record: ";".join(rng.choice(list("abc"), rng.integers(1, 3), replace=False)) for record in new}
    records = pl.DataFrame({"record_id": list(tags), "tags": list(tags.values())})
    run = rayem.compare(clusters(old), clusters(new), records=records, group="tags", set_separator=";", out=tmp_path)
    found = {group: counts for group, *counts in run.table("changes").select("group", *COUNTS).rows()}
    groups = {None: set(new)} | {tag: {record for record in new if tag in tags[record]} for tag in "abc"}
    assert found == {name: pytest.approx(by_a_loop(old, new, members)) for name, members in groups.items()}
    assert (run.manifest["records_added"], run.manifest["records_removed"]) == (10, 10)
    for row in run.table("changed_clusters").to_dicts():
        whole, part = (new, old) if row["change"] == "merged" else (old, new)
        assert {str(whole[record]) for record in row["example_ids"]} == {row["cluster"]}
        assert [str(part[record]) for record in row["example_ids"]] == row["example_clusters"]
        assert len(set(row["example_clusters"])) > 1
        assert groups[row["group"]] & set(row["example_ids"])


def test_a_tool_that_lists_only_its_matches_leaves_the_rest_alone(tmp_path):
    clusters({"a": 1, "b": 1}, "Cluster ID").write_csv(tmp_path / "dedupe.csv")
    clusters({"a": "x", "b": "y", "c": "z", "d": "z"}, "mine").write_csv(tmp_path / "own.csv")
    run = rayem.compare(tmp_path / "dedupe.csv", f"{tmp_path}/own.csv:mine", out=tmp_path / "run")
    assert run.table("changes").select(COUNTS).row(0) == (1, 1, 1, 1, 1.0)
    assert "taken as left alone" in run.notices[0]


def test_two_columns_of_the_records_and_their_hostile_text(tmp_path):
    names = ["<script>alert(1)</script>", "b", "c", "d"]
    records = pl.DataFrame({"name": names, "before": [1, 2, 3, 3], "after": [1, 1, 3, 3]})
    run = rayem.compare("before", "after", records=records, out=tmp_path)
    page = rayem.report(tmp_path).report.read().decode()
    assert ("<script>" in page, "&lt;" in page, "merged from 2 parts" in page) == (False, True, True)
    assert "50.0" in run.to_markdown()
    assert "50.0" in run._repr_html_()
    assert [bool(rayem.gate(run, max_changed=limit)) for limit in (0.5, 0.49)] == [True, False]
    with pytest.raises(rayem.InputError, match="--min-f1 cannot apply"):
        rayem.gate(run, min_f1=0.5, max_changed=1)
    with pytest.raises(rayem.InputError, match="is for a run from `rayem compare`"):
        rayem.gate(ROOT / "tests" / "fixtures" / "v2" / "run", min_f1=0, max_changed=1)
    with pytest.raises(rayem.InputError, match="no column 'later'"):
        rayem.compare("before", "later", records=records, out=tmp_path)
    assert not rayem.gate(run, max_changed=1)


def test_clusterings_of_other_records_are_refused(tmp_path):
    with pytest.raises(rayem.InputError, match="Check the ids"):
        rayem.compare(clusters({"a": 1}), clusters({"b": 1}), out=tmp_path)
    with pytest.raises(rayem.InputError, match="no such file or folder"):
        rayem.compare(tmp_path / "missing", clusters({"b": 1}), out=tmp_path)


def test_ids_that_repeat_between_sources_are_told_apart(tmp_path):
    old = pl.DataFrame({"unique_id": [1, 2, 1, 2], "source_dataset": list("aabb"), "cluster_id": [1, 2, 1, 2]})
    new = pl.DataFrame({"record_id": list("1212"), "source": list("bbaa"), "predicted_entity": [7, 8, 7, 9]})
    run = rayem.compare(old, new, out=tmp_path)
    assert run.table("changes").select(COUNTS).row(0) == (0, 1, 0, 1, 0.5)
    assert sorted(run.table("changed_clusters")["example_ids"].item()) == ["a:2", "b:2"]


def test_it_ends_with_the_sample_command_that_tells_which_is_right(weekly_model, last_week, command, tmp_path):
    rayem.resolve(weekly_model, WEEKLY_RECORDS.tail(950), threshold=0.97, out=tmp_path / "today")
    status, output, _ = command(
        "compare", last_week, tmp_path / "today", "--group", "market", "--out", tmp_path / "run"
    )
    assert status == 0
    page = (tmp_path / "run" / "report.html").read_text()
    assert ("splits: market: " in page, "<mark>" in page) == (True, True)

    sheet = tmp_path / "sheet.csv"
    status, _, errors = command(*shlex.split(output.strip().split("`")[-2])[1:-1], sheet)
    assert status == 0
    entity = dict(WEEKLY_RECORDS.select("record_id", "entity_id").rows())
    is_match = pl.col("left_id").replace(entity) == pl.col("right_id").replace(entity)
    pl.read_csv(sheet, infer_schema=False).with_columns(label=is_match).write_csv(sheet)
    assert command(*shlex.split(errors.rpartition("run: ")[2])[1:])[0] == 0
    recall = dict(pl.read_parquet(tmp_path / "sheet-audit" / "results.parquet").select("matcher", "recall").rows())
    assert recall["old"] > recall["new"]
