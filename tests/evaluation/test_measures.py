import numpy as np
import polars as pl
import pytest
from fairlearn import metrics as fairlearn
from polars.testing import assert_frame_equal
from sklearn import metrics

from rayem.evaluation.inputs import ScoredPairs
from tests.evaluation.helpers import evaluate, from_counts, random_batch

ORACLES = {
    "AP": (metrics.accuracy_score, 1),
    "SP": (fairlearn.selection_rate, 1),
    "TPRP": (fairlearn.true_positive_rate, 1),
    "TNRP": (fairlearn.true_negative_rate, 1),
    "FPRP": (fairlearn.false_positive_rate, -1),
    "FNRP": (fairlearn.false_negative_rate, -1),
    "PPVP": (metrics.precision_score, 1),
    "NPVP": (lambda y, p: metrics.precision_score(y, p, pos_label=0), 1),
    "FDRP": (lambda y, p: 1 - metrics.precision_score(y, p), -1),
    "FORP": (lambda y, p: 1 - metrics.precision_score(y, p, pos_label=0), -1),
}


@pytest.mark.parametrize("kind", ["difference", "ratio"])
def test_every_measure_of_every_lens_equals_the_libraries(kind):
    rng = np.random.default_rng(0)
    group, batch = rng.choice(["a", "b"], 200), random_batch(rng, 200, 3000)
    lenses = ["single", "pairwise", "ordered-single", "ordered-pairwise"]
    tables = evaluate({"g": group}, {"m": batch}, disparity=kind, lenses=lenses, parts=3).tables()
    left, right, truth, said = (
        group[batch.left],
        group[batch.right],
        batch.match.astype(int),
        (batch.score > 0.5).astype(int),
    )
    assert tables["fairness"].height == 11 * (2 + 3 + 4 + 4)
    for (lens, a, b, side), rows in tables["fairness"].group_by("lens", "group", "other_group", "side"):
        inside = {
            "single": (left == a) | (right == a),
            "pairwise": ((left == a) & (right == b)) | ((left == b) & (right == a)),
            "ordered-single": (left if side == "left" else right) == a,
            "ordered-pairwise": (left == a) & (right == b),
        }[lens]
        assert lens != "pairwise" or a <= b
        gaps = {}
        for measure, (oracle, sign) in ORACLES.items():
            own, overall = oracle(truth[inside], said[inside]), oracle(truth, said)
            high, low = (overall, own)[::sign]
            gaps[measure] = max(0, high - low if kind == "difference" else 1 - low / high)
            assert rows.filter(measure=measure).select("rate", "reference_rate", "disparity").row(0) == pytest.approx(
                (own, overall, gaps[measure])
            )
        assert rows.filter(measure="EO")["disparity"].item() == pytest.approx(max(gaps["TPRP"], gaps["FPRP"]))
    result = tables["results"].row(0, named=True)
    assert result["f1"] == pytest.approx(metrics.f1_score(truth, said))
    assert result["average_precision"] == pytest.approx(metrics.average_precision_score(truth, batch.score))
    assert result["best_f1"] == pytest.approx(
        max(metrics.f1_score(truth, batch.score >= each) for each in np.unique(batch.score))
    )


def test_an_empty_denominator_is_null():
    fairness = evaluate({"g": ["a", "b"]}, {"m": from_counts([(20, 5, 70, 5), (0, 0, 50, 0)])}).tables()["fairness"]
    rows = fairness.filter(group="b", lens="single", verdict="undefined")
    assert rows["measure"].to_list() == ["TPRP", "FNRP", "PPVP", "FDRP", "EO"]
    assert set(rows.select("rate", "disparity", "disparity_low", "disparity_high", "exceeds").rows()) == {(None,) * 5}


def test_a_named_reference_and_the_direction_of_harm():
    batch = from_counts([(90, 10, 90, 10), (70, 0, 100, 30)])

    def gaps(**options):
        fairness = evaluate({"g": ["a", "b"]}, {"m": batch}, lenses="single", **options).tables()["fairness"]
        return {
            (group, measure): (gap, over)
            for group, measure, gap, over in fairness.select("group", "measure", "disparity", "exceeds").rows()
        }

    assert gaps(reference="a")["b", "TPRP"] == (pytest.approx(0.2), False)
    assert gaps(reference="a")["a", "TPRP"] == (0, False)
    assert [gaps()[group, "SP"][0] for group in "ab"] == pytest.approx([0, 0.075])
    assert [gaps(harm="match")[group, "SP"][0] for group in "ab"] == pytest.approx([0.075, 0])


def test_counts_do_not_depend_on_blocks_or_order():
    rng = np.random.default_rng(1)
    group, batch = rng.choice(list("abc"), 300), random_batch(rng, 300, 5000)
    order = rng.permutation(5000)
    shuffled = ScoredPairs(batch.left[order], batch.right[order], batch.match[order], batch.score[order])
    whole, parts = (
        evaluate({"g": group}, {"m": each}, {"m": each}, parts=count).tables()
        for each, count in ((batch, 1), (shuffled, 7))
    )
    for name in ("results", "fairness", "curves", "thresholds"):
        assert_frame_equal(whole[name], parts[name])


def test_counts_over_thresholds_equal_audits_at_each():
    rng = np.random.default_rng(2)
    group, batch = rng.choice(list("abcdef"), 60), random_batch(rng, 60, 400)
    options = {"thresholds": [0.3, 0.5, 0.7], "measures": "PPVP", "lenses": "pairwise", "limit": 0.1}
    tables = evaluate({"g": group}, {"m": batch}, **options).tables()
    each = [
        evaluate({"g": group}, {"m": batch}, threshold=t, **options).tables()["fairness"]["exceeds"].sum()
        for t in (0.3, 0.5, 0.7)
    ]
    assert tables["thresholds"]["unfair_groups"].to_list() == each
    assert tables["sensitivity"]["sensitivity"].item() == pytest.approx(np.linalg.norm(np.diff(each)))
    assert max(each) > min(each)


def test_projection_and_quadrant():
    tables = evaluate({"g": ["a", "b"]}, {"m": from_counts([(20, 3, 297, 80)] * 2)}).tables()
    projected = tables["projections"].row(0, named=True)
    assert projected["precision"] == pytest.approx(0.2 / (0.2 + 100 * 0.01))
    assert projected["f1_low"] < projected["f1"] < projected["f1_high"]
    assert tables["results"]["quadrant"].item() == "inaccurate, fair"
    assert not tables["fairness"].select(pl.col("exceeds").any()).item()
