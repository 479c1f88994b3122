import numpy as np
import pytest
from scipy.stats import binomtest

from jobs.studies.intervals import World, alarms, coverage, coverage_across_entities
from rayem.evaluation.inputs import ScoredPairs
from tests.evaluation.helpers import evaluate, from_counts


@pytest.mark.parametrize(("ratio", "kind"), [(3, "difference"), (3, "ratio"), (100, "difference")])
@pytest.mark.slow
def test_intervals_cover_the_truth_when_errors_cluster(ratio, kind):
    for name, share in coverage(ratio, 300, kind=kind).items():
        assert 0.92 <= share <= 0.99, name


@pytest.mark.slow
def test_so_do_those_of_a_group_that_cuts_across_entities():
    for name, share in coverage_across_entities(100, 400).items():
        assert 0.92 <= share <= 0.99, name


def test_intervals_by_row_do_not():
    assert coverage(3, 100, by_entity=False)["F1"] < 0.85


@pytest.mark.slow
def test_false_alarms_are_rare_and_a_large_disparity_is_found():
    fair = alarms(0.85, 40, entities_per_group=10)
    assert fair["any unfair"] <= 0.05 < fair["any exceeds"]
    assert alarms(0.25, 40)["group 0 unfair"] >= 0.8


def test_independent_rows_get_wilsons_interval():
    fairness = evaluate({"g": ["a", "b"]}, {"m": from_counts([(30, 5, 70, 10), (50, 5, 70, 5)])}).tables()["fairness"]
    row = fairness.filter(group="a", lens="single", measure="TPRP")
    assert row.select("rate_low", "rate_high").row(0) == pytest.approx(binomtest(30, 40).proportion_ci(method="wilson"))


@pytest.mark.parametrize("mistakes", [1, 2, 5])
def test_a_group_with_all_the_errors_has_no_surer_disparity_than_rate(mistakes):
    batch = from_counts([(13, mistakes, 900, 0), (67, 0, 900, 0)])
    fairness = evaluate({"g": ["a", "b"]}, {"m": batch}).tables()["fairness"]
    row = fairness.filter(lens="single", measure="FDRP", group="a").row(0, named=True)
    assert row["disparity_low"] < row["rate_low"]


@pytest.mark.parametrize("found", [0, 3])
def test_a_group_with_three_matches_is_uncertain(found):
    batch = from_counts([(300, 5, 900, 300), (found, 0, 500, 3 - found)])
    fairness = evaluate({"g": ["a", "b"]}, {"m": batch}).tables()["fairness"].filter(lens="single", measure="TPRP")
    assert fairness["verdict"].to_list() == ["fair", "uncertain"]


def test_many_matches_of_one_entity_are_not_many_witnesses():
    batch = from_counts([(20, 0, 20, 0)] * 30 + [(0, 0, 20, 40)])
    groups = {"g": ["a"] * 30 + ["b"]}
    verdicts = [
        evaluate(groups, {"m": batch}, units=units)
        .tables()["fairness"]
        .filter(lens="single", measure="TPRP", group="b")["verdict"]
        .item()
        for units in (None, np.arange(31))
    ]
    assert verdicts == ["unfair", "uncertain"]


def test_paired_resamples_see_a_small_steady_gain_and_no_gain_in_noise():
    rng, world = np.random.default_rng(0), World(200, 2, 3)
    batch = world.draw(rng)
    better = ScoredPairs(
        batch.left, batch.right, batch.match, np.where(rng.random(len(batch.score)) < 0.1, batch.match, batch.score)
    )
    rival = World(200, 2, 3).draw(np.random.default_rng(1))
    batches = {"base": batch, "better": better, "rival": ScoredPairs(batch.left, batch.right, batch.match, rival.score)}
    tables = evaluate({"g": ["a"] * 200}, batches, units=np.arange(200)).tables()
    assert tables["results"]["f1_low"][1] < tables["results"]["f1"][0]
    assert tables["comparisons"].filter(matcher="base", measure="f1").select("other_matcher", "differ").rows() == [
        ("better", True),
        ("rival", False),
    ]
