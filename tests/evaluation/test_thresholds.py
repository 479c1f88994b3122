import numpy as np
import pytest
from sklearn.metrics import f1_score

from rayem.evaluation.accuracy.thresholds import _steadiest
from rayem.evaluation.inputs import ScoredPairs
from tests.evaluation.helpers import evaluate, from_counts, random_batch


def by_policy(findings, matcher="m"):
    return {row["policy"]: row for row in findings.tables()["results"].filter(matcher=matcher).to_dicts()}


@pytest.mark.parametrize("weight", [1, 30])
def test_the_tuned_threshold_is_the_best_on_reweighted_validation(weight):
    rng = np.random.default_rng(0)
    valid, test = random_batch(rng, 10, 800), random_batch(rng, 10, 800)
    findings = evaluate({"g": ["a"] * 10}, {"m": test}, {"m": valid}, weight=weight)
    tuned = by_policy(findings)["tuned"]

    def merit(threshold):
        return f1_score(valid.match, valid.score > threshold, sample_weight=np.where(valid.match, 1, weight))

    assert merit(tuned["threshold"]) == pytest.approx(max(map(merit, np.unique(valid.score)))) == tuned["valid_f1"]
    assert tuned["f1"] == pytest.approx(f1_score(test.match, test.score > tuned["threshold"]))
    assert any("owes much to chance" in notice for notice in findings.notices) == (weight == 30)


def test_without_validation_nothing_is_tuned():
    batch = random_batch(np.random.default_rng(0), 10, 100)
    assert (
        evaluate({"g": ["a"] * 10}, {"m": batch, "n": batch}).tables()["results"]["policy"].to_list() == ["fixed"] * 2
    )


def two_groups(seed, centres, sizes=(4000, 600)):
    """Per group, the mean score of its matches and of its non-matches."""
    group = np.repeat([0, 1], sizes)
    match = np.arange(len(group)) % 3 == 0
    return ScoredPairs(
        group, group, match, np.random.default_rng(seed).normal(np.array(centres)[group, 1 - match], 0.1)
    )


def test_the_fair_threshold_gives_up_f1_to_stay_within_the_limit():
    batch = two_groups(0, [(0.8, 0.4), (0.55, 0.25)])
    rows = by_policy(evaluate({"g": ["a", "b"]}, {"m": batch}, {"m": batch}))
    assert rows["fair"]["worst_disparity"] <= 0.2 < rows["tuned"]["worst_disparity"]
    assert 0.7 < rows["fair"]["f1"] < rows["tuned"]["f1"]


def test_where_no_threshold_is_fair_it_says_so():
    uneven = from_counts([(100, 0, 100, 0), (20, 400, 600, 80)])
    findings = evaluate({"g": ["a", "b"]}, {"m": uneven}, {"m": uneven}, reference="a")
    assert list(by_policy(findings)) == ["fixed", "tuned"]
    assert "no threshold holds TPRP and PPVP within 0.2" in findings.notices[0]


def test_the_ensemble_takes_each_groups_best_matcher_from_validation():
    skills = {"m": [(0.8, 0.2), (0.5, 0.45)], "n": [(0.5, 0.45), (0.4, 0.0)]}
    valid, test = ({name: two_groups(seed, centres) for name, centres in skills.items()} for seed in (0, 1))
    findings = evaluate({"g": ["a", "b"]}, test, valid)
    chosen = findings.tables()["ensemble"]
    assert chosen.select("group", "member").rows() == [("b", "n"), ("a", "m"), ("(mixed pairs and small groups)", "m")]
    said = np.where(
        test["m"].left == 1, test["n"].score > chosen["threshold"][0], test["m"].score > chosen["threshold"][1]
    )
    assert by_policy(findings, "ensemble")["tuned"]["f1"] == pytest.approx(f1_score(test["m"].match, said))
    assert by_policy(findings, "ensemble")["tuned"]["f1"] > by_policy(findings)["tuned"]["f1"] + 0.03
    small = evaluate({"g": ["a", "b"]}, test, valid, ensemble_min_matches=500).tables()["ensemble"]
    assert small["group"].to_list() == ["a", "(mixed pairs and small groups)"]


@pytest.mark.parametrize(("spike", "expected"), [(0.92, range(25, 46)), (0.99, [59])])
def test_a_threshold_for_clusters_keeps_away_from_a_cliff_unless_that_costs_much(spike, expected):
    merit = np.array([*[0.6] * 10, *[0.9] * 49, spike, *[0.6] * 39])
    assert _steadiest(merit) in expected
