"""Steps give the same arrays in one process and through the store, and large tables are prepared once."""

import numpy as np
import polars as pl
import pytest

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.matchers import steps
from rayem.matchers.features.token_sets import token_step
from rayem.matchers.stored import StoredModel
from rayem.scoring.prepared import PreparedTable
from rayem.scoring.records import record_table
from rayem.storage import Location
from rayem.text import words

RECORDS = generate_demo(steps.SHARD + 1500)


def lengths(records):
    sizes = records["title"].str.split(" ").list.eval(pl.element().str.len_chars()).to_list()
    return {"words": rayem.Ragged.of(sizes), "twice": np.stack([records["title"].str.len_chars()] * 2, axis=1)}


@pytest.fixture
def prepared(tmp_path):
    table = PreparedTable(Location.of(tmp_path), RECORDS.height, model="a model")
    table.store(record_table(RECORDS, ["title", "price"]))
    return table


def test_stored_shards_give_what_one_call_gives_and_cannot_be_changed(prepared):
    table, step = prepared.mapped().records.table, rayem.Step("lengths", lengths)
    assert table.equals(record_table(RECORDS, ["title", "price"]).records.table)
    for shard in (1, 0):
        prepared.run_step(step, shard, table)
    whole, stored = lengths(table), prepared.mapped().records.prepared(rayem.Step("lengths", None))
    for arrays in (stored, rayem.Records(table).prepared(step)):
        assert np.array_equal(arrays["twice"], whole["twice"])
        assert np.array_equal(arrays["words"].starts, whole["words"].starts)
        assert np.array_equal(arrays["words"].values, whole["words"].values)
    assert not stored["twice"].flags.writeable


def test_only_a_step_that_says_what_it_depends_on_is_shared_with_other_models(prepared):
    table = prepared.mapped().records.table
    for depends_on, expected in ((None, 0), ("nothing else", 1)):
        for shard in range(2):
            prepared.run_step(rayem.Step("s", lambda own: {"n": np.ones(own.height)}, depends_on), shard, table)
        other = PreparedTable(prepared.folder, prepared.height, model="another").mapped().records
        assert other.prepared(rayem.Step("s", lambda own: {"n": np.zeros(own.height)}, depends_on))["n"][0] == expected


def test_a_step_that_loses_rows_is_refused(prepared):
    with pytest.raises(ValueError, match="a row for each record"):
        prepared.run_step(rayem.Step("short", lambda own: {"n": np.ones(3)}), 0, RECORDS)


def test_a_tokens_id_does_not_depend_on_its_shard():
    step = token_step(words(pl.col("t")))
    alone, among = (step.compute(pl.DataFrame({"t": texts}))["ids"] for texts in (["red pot"], ["a b", "pot red pot"]))
    assert alone[0].tolist() == among[1].tolist()
    assert len({*among.values}) == 4


@pytest.mark.slow
def test_a_sweep_prepares_each_shard_once_and_scores_as_one_process_does(tmp_path, tracking_uri, cluster):
    class Counted(rayem.Matcher):
        @property
        def steps(self):
            return [rayem.Step("lengths", self.lengths)]

        def lengths(self, records):
            with (tmp_path / "calls").open("a") as calls:
                calls.write(f"{records.height}\n")
            return {"length": records["title"].str.len_chars().to_numpy().astype(float)}

        def score(self, pairs):
            length = pairs.records.prepared(self.steps[0])["length"]
            return -np.abs(length[pairs.left_rows] - length[pairs.right_rows])

    ids, near = RECORDS.sort("entity_id")["record_id"], np.arange(0, RECORDS.height - 1, 5)
    candidates = pl.DataFrame({"left_id": ids.gather(near), "right_id": ids.gather(near + 1)})
    flags = {"whole_table": True, "candidates": candidates, "scenarios": "table-links", "tracking_uri": tracking_uri}
    run = rayem.sweep(data=RECORDS, matchers=["boosted", Counted], out=tmp_path / "run", **flags)
    assert not run.failures
    assert sorted(map(int, (tmp_path / "calls").read_text().split())) == [1500, steps.SHARD]
    trial = run.results.filter(matcher="boosted")["trial"][0]
    stored = pl.read_parquet(f"{run.folder}/scores/{trial}/candidates-*/*.parquet")
    again = rayem.score(StoredModel(run.folder / "models" / trial), stored["left_id", "right_id"], records=RECORDS)
    assert again["score"].equals(stored["score"])


def test_one_process_runs_a_shared_step_once_for_all_its_jobs(tmp_path, tracking_uri):
    heights = []

    def counted(records):
        heights.append(records.height)
        return {"length": records["title"].str.len_chars().to_numpy().astype(float)}

    class Counted(rayem.Matcher):
        def score(self, pairs):
            length = pairs.records.prepared(rayem.Step("lengths", counted, "nothing else"))["length"]
            return -np.abs(length[pairs.left_rows] - length[pairs.right_rows])

    flags = {"whole_table": True, "neighbours": [2, 3], "second_stage": False, "tracking_uri": tracking_uri}
    run = rayem.sweep(data=RECORDS.sort("entity_id").head(600), matchers=[Counted], out=tmp_path, **flags)
    assert run.results["trial"].n_unique() == 2
    assert heights == [600]
