"""The interval of a difference in F1, and which matchers are ranked against each other."""

import numpy as np
import polars as pl
import pytest

from rayem.evaluation.headline import ranked
from rayem.evaluation.inputs import ScoredPairs
from tests.evaluation.helpers import evaluate

PAIRS = 1500


def compared(rng, units):
    """Two equally good matchers, on pairs that share no record."""
    match, rows = rng.random(PAIRS) < 0.3, np.arange(PAIRS)
    hard = rng.normal(size=PAIRS)
    tests = {
        name: ScoredPairs(rows, rows + PAIRS, match, match + 0.3 * (hard + rng.normal(size=PAIRS))) for name in "ab"
    }
    findings = evaluate({"t": np.zeros(2 * PAIRS)}, tests, units=units, groups=[], project_to=[])
    return findings.tables()["comparisons"].select("f1_difference", "difference_low", "difference_high").row(0)


def test_ids_on_independent_pairs_do_not_widen_the_interval():
    by_row, by_record = (compared(np.random.default_rng(0), units) for units in (None, np.arange(2 * PAIRS)))
    assert by_record == pytest.approx(by_row, abs=0.002)


def test_the_interval_is_as_wide_as_the_differences_vary():
    rng = np.random.default_rng(0)
    gap, low, high = np.array([compared(rng, np.arange(2 * PAIRS)) for _ in range(100)]).T
    assert np.mean(high - low) == pytest.approx(2 * 1.96 * gap.std(), rel=0.15)
    assert np.mean((low <= 0) & (high >= 0)) >= 0.9


@pytest.mark.parametrize("seed", range(8))
def test_two_matchers_that_decide_alike_differ_by_exactly_nothing(seed):
    """A rounding error here would fail a gate that allows no fall."""
    rng = np.random.default_rng(seed)
    match = rng.random(PAIRS) < 0.3
    pairs = ScoredPairs(*rng.integers(300, size=(2, PAIRS)), match, match + 0.4 * rng.normal(size=PAIRS))
    findings = evaluate({"t": np.zeros(300)}, {"a": pairs, "b": pairs}, units=np.arange(300), groups=[], project_to=[])
    assert findings.tables()["comparisons"].select("difference_low", "difference_high").row(0) == (0, 0)


def test_validation_on_seen_entities_never_outranks_validation_on_unseen_ones():
    shared = {"scenario": "open", "test_ratio": 3, "policy": "tuned", "selected": True, "f1": 0.5}
    shared["threshold_given"] = False
    own = {"matcher": ["neural", "cheap"], "valid_f1": [0.9, 0.6], "validated_on": ["valid", "folds"]}
    assert ranked(pl.DataFrame(shared | own))["matcher"].to_list() == ["cheap", "neural"]
