"""An audit of other tools' files equals a plain count, however the files are split, ordered or repeated."""

import itertools
from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rayem
from rayem.datasets.formats import tables
from rayem.datasets.generators.demo import generate_demo
from rayem.evaluation.fairness import groups
from rayem.storage import spill

CELLS = ("tp", "fp", "fn", "tn")
LABELLED = pl.DataFrame({"key": list("abcd"), "label": [1, 1, 0, 0]})


def counts(run, matcher=None):
    rows = run.results.filter(policy="fixed")
    return (rows.filter(matcher=matcher) if matcher else rows).select(CELLS).row(0)


def plain_count(scores, matches, tested):
    """`scores` maps pairs to scores. Pairs are sets of two records."""
    cells = Counter((scores.get(pair, 0) > 0.5, pair in matches) for pair in {*tested, *matches})
    return cells[True, True], cells[True, False], cells[False, True], cells[False, False]


def true_matches(entity):
    return {frozenset(pair) for pair in itertools.combinations(entity, 2) if entity[pair[0]] == entity[pair[1]]}


def random_candidates(rng, records, size):
    left, right = rng.integers(records, size=(2, size))
    return pl.DataFrame({"left_id": left, "right_id": right, "score": rng.random(size)})


def best_scores(candidates):
    return {frozenset(row[:2]): row[2] for row in candidates.sort("score").rows() if row[0] != row[1]}


@pytest.fixture(params=["in memory", "through the disk"])
def sizes(request, monkeypatch):
    if request.param == "through the disk":
        monkeypatch.setattr(spill, "ROWS_IN_MEMORY", 70)
        monkeypatch.setattr(tables, "CHUNK_ROWS", 48)


@pytest.mark.parametrize("seed", range(3))
def test_several_tools_are_tested_on_the_union_of_their_candidates(tmp_path, sizes, seed):
    rng = np.random.default_rng(seed)
    records = pl.DataFrame(
        {"id": range(40), "entity_id": rng.integers(9, size=40), "g": rng.choice(["x", "y", "z"], 40)}
    )
    tools = {name: random_candidates(rng, 40, 300) for name in ("old", "new")}
    run = rayem.audit(tools["new"], tools, records=records, group="g", out=tmp_path)
    matches, tested = true_matches(dict(records["id", "entity_id"].rows())), {*best_scores(pl.concat(tools.values()))}
    in_x = set(records.filter(g="x")["id"])
    for name, candidates in tools.items():
        assert counts(run, name) == plain_count(best_scores(candidates), matches, tested)
        own = run.fairness.filter(matcher=name, group="x", lens="single", measure="AP").select(CELLS).row(0)
        assert own == plain_count(
            best_scores(candidates), *({p for p in each if p & in_x} for each in (matches, tested))
        )


def test_a_list_of_matches_gives_what_entity_ids_give(tmp_path, sizes):
    rng = np.random.default_rng(0)
    records, candidates = (
        pl.DataFrame({"id": range(40), "entity_id": rng.integers(15, size=40)}),
        random_candidates(rng, 40, 300),
    )
    truth = pl.DataFrame(
        [tuple(pair) for pair in true_matches(dict(records.rows()))], ["first", "second"], orient="row"
    )
    by_entity = counts(rayem.audit(candidates, records=records, out=tmp_path))
    assert counts(rayem.audit(candidates, truth=truth, out=tmp_path)) == by_entity
    assert counts(rayem.audit(candidates, truth=truth, records=records.drop("entity_id"), out=tmp_path)) == by_entity


def test_two_tables_that_both_number_their_rows_are_not_taken_for_one(tmp_path):
    candidates = random_candidates(np.random.default_rng(0), 10, 200).unique(["left_id", "right_id"])
    truth = pl.DataFrame({"a": range(10), "b": [*range(1, 10), 0]})
    with pytest.raises(rayem.InputError, match="--id-spaces two"):
        rayem.audit(candidates, truth=truth, out=tmp_path)
    scores = {row[:2]: row[2] for row in candidates.rows()}
    expected, ids = plain_count(scores, set(truth.rows()), scores), pl.DataFrame({"id": range(10)})
    assert counts(rayem.audit(candidates, truth=truth, id_spaces="two", out=tmp_path)) == expected
    assert counts(rayem.audit(candidates, truth=truth, records={"a": ids, "b": ids}, out=tmp_path)) == expected
    assert (
        counts(
            rayem.audit(candidates.rename({"left_id": "ltable_id", "right_id": "rtable_id"}), truth=truth, out=tmp_path)
        )
        == expected
    )


def test_test_and_validation_candidates_each_have_their_own_entities(tmp_path):
    records = pl.DataFrame({"id": range(24), "entity_id": np.arange(24) // 3})
    pairs = pl.DataFrame(list(itertools.combinations(range(24), 2)), ["left_id", "right_id"], orient="row")
    pairs = pairs.with_columns(score=(pl.col("left_id") // 3 == pl.col("right_id") // 3).cast(float))
    test, valid = pairs.filter(pl.col("right_id") < 12), pairs.filter(pl.col("left_id") >= 12)
    run = rayem.audit(test[1:], records=records, valid=valid, out=tmp_path)
    assert counts(run) == (11, 0, 1, 54)
    assert run.results.filter(policy="tuned")["valid_f1"].item() == 1
    assert run.table("leaks")["in_validation"].item() == 0


def test_matches_of_a_giant_entity_are_counted_from_its_size(tmp_path):
    records = pl.DataFrame({"id": range(20_002), "entity_id": [0] * 20_000 + [1, 2]})
    pairs = pl.DataFrame({"left_id": [0, 0], "right_id": [1, 20_001], "score": [0.9, 0.1]})
    run = rayem.audit(pairs, records=records, out=tmp_path)
    assert counts(run) == (1, 0, 20_000 * 19_999 // 2 - 1, 1)
    assert any("the entity '0' holds 20,000" in notice for notice in run.notices)


@pytest.mark.parametrize(("meaning", "expected"), [("alone", (1, 2, 0, 0)), ("unknown", (1, 1, 0, 0))])
def test_what_a_blank_entity_means(tmp_path, meaning, expected):
    records = pl.DataFrame({"id": range(4), "entity_id": ["a", "a", None, None]})
    pairs = pl.DataFrame({"left_id": [0, 0, 2], "right_id": [1, 2, 3], "score": 0.9})
    with pytest.raises(rayem.InputError, match=r"--blank-entity alone .* --blank-entity unknown"):
        rayem.audit(pairs, records=records, out=tmp_path)
    assert counts(rayem.audit(pairs, records=records, blank_entity=meaning, out=tmp_path)) == expected


@pytest.mark.parametrize("by", ["ids", "pair id", "row"])
def test_labelled_pairs_keep_their_rows_whatever_the_scores_are_joined_by(tmp_path, sizes, by):
    rng = np.random.default_rng(0)
    pairs = random_candidates(rng, 30, 400).with_columns(label=rng.random(400) < 0.3, pair_id=np.arange(400))
    scores = {
        "ids": pairs.drop("label", "pair_id"),
        "pair id": pairs["pair_id", "score"].reverse(),
        "row": pairs[["score"]],
    }[by]
    run = rayem.audit(pairs.drop("score"), scores, id_spaces="one", out=tmp_path)
    cells = Counter((score > 0.5, label) for score, label in pairs["score", "label"].rows())
    assert counts(run) == (cells[True, True], cells[True, False], cells[False, True], cells[False, False])
    assert any("mirror another" in notice and "itself" in notice for notice in run.notices)


def test_parts_are_read_in_the_order_of_their_numbers(tmp_path):
    (tmp_path / "scores").mkdir()
    for number in range(12):
        pl.DataFrame({"score": [float(number < 3)]}).write_csv(tmp_path / "scores" / f"part-{number}.csv")
    pairs = pl.DataFrame({"label": np.arange(12) < 3})
    assert counts(rayem.audit(pairs, tmp_path / "scores", out=tmp_path / "run")) == (3, 0, 0, 9)
    (tmp_path / "scores" / "part-0.csv").rename(tmp_path / "scores" / "f3a.csv")
    with pytest.raises(rayem.InputError, match="its parts have no order"):
        rayem.audit(pairs, tmp_path / "scores", out=tmp_path / "run")


@pytest.mark.parametrize(
    ("pairs", "scores", "message"),
    [
        (LABELLED, LABELLED.reverse().select("key", score="label"), "'key', which .* disagrees row for row"),
        (LABELLED, LABELLED.to_pandas()["label"][::-1], "by index or by position"),
        (LABELLED.to_pandas()[::-1], LABELLED.to_pandas()["label"], "by index or by position"),
    ],
    ids=["a shared column", "the scores' index", "the pairs' index"],
)
def test_rows_that_disagree_are_not_joined_by_position(tmp_path, pairs, scores, message):
    with pytest.raises(rayem.InputError, match=message):
        rayem.audit(pairs, scores, out=tmp_path)


def test_too_many_pairs_of_groups_leave_out_the_rare_ones_and_the_gate_knows(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    pairs = random_candidates(rng, 400, 600).with_columns(label=pl.col("score") > 0.5)
    records = pl.DataFrame({"id": range(400), "g": np.where(np.arange(400) < 200, 0, np.arange(400) % 40)})
    whole = rayem.audit(pairs, records=records, group="g", measures="AP", out=tmp_path).fairness
    monkeypatch.setattr(groups, "MAX_LISTED", 50)
    run = rayem.audit(pairs, records=records, group="g", measures="AP", out=tmp_path)
    kept = whole.filter((pl.col("lens") == "single") | (pl.col("support") >= 10))
    assert_frame_equal(run.fairness.filter(pl.col("group") != groups.RARE), kept)
    assert groups.RARE in rayem.gate(run, max_disparity=1, measures="AP", lens="pairwise").missed[0]


@pytest.mark.parametrize("link_type", ["dedupe_only", "link_only", "link_and_dedupe"])
def test_real_splink_output_equals_an_independent_count(tmp_path, link_type):
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on, comparison_library

    records = generate_demo(300).drop("record_id").rename({"entity_id": "person"})
    halves = [records] if link_type == "dedupe_only" else [records[0::2], records[1::2]]
    sources = {name: half.with_row_index("unique_id") for name, half in zip(("north", "south"), halves, strict=False)}
    comparisons = [comparison_library.JaroWinklerAtThresholds("title"), comparison_library.ExactMatch("category")]
    settings = SettingsCreator(
        link_type, comparisons, [block_on("category", "market")], probability_two_random_records_match=0.002
    )
    database = DuckDBAPI()
    registered = [
        database.register(table.drop("person").to_arrow(), dataset_display_name=name) for name, table in sources.items()
    ]
    Linker(registered, settings).inference.predict().to_parquet(str(tmp_path / "predictions.parquet"))
    for name, table in sources.items():
        table.write_csv(tmp_path / f"{name}.csv")
    files = [tmp_path / f"{name}.csv" for name in sources]
    run = rayem.audit(
        tmp_path / "predictions.parquet", records=files, entity="person", group="market", out=tmp_path / "run"
    )

    scores = {
        frozenset((row.get(f"source_dataset_{side}", "north"), row[f"unique_id_{side}"]) for side in "lr"): row[
            "match_probability"
        ]
        for row in pl.read_parquet(tmp_path / "predictions.parquet").to_dicts()
    }
    matches = true_matches(
        {(name, n): person for name, table in sources.items() for n, person in enumerate(table["person"])}
    )
    if link_type == "link_only":
        matches = {pair for pair in matches if len({source for source, _ in pair}) == 2}
    assert counts(run) == plain_count(scores, matches, scores)
    assert min(counts(run)) > 0
    assert run.table("blocking")["blocking_recall"][0] == pytest.approx(len(matches & scores.keys()) / len(matches))
    assert run.results["resampled_by"].item() == "entity"
