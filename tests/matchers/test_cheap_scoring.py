"""The cascade and int8."""

import numpy as np
import pytest

from rayem.evaluation.diagnostics.cascade_band import passed_on
from rayem.evaluation.fairness.groups import everyone
from rayem.evaluation.inputs import ScoredPairs, ScoredSet
from rayem.matchers.cascade_band import PASSED_ON, Band, choose_band
from rayem.matchers.context import Context, validation_figures
from rayem.matchers.deep.cross_encoder import CrossEncoder, CrossEncoderSettings
from rayem.matchers.stored import StoredModel, save_model
from rayem.storage import Location
from tests.matchers.tiny import learnable, settings_for


def test_the_band_covers_what_the_cheap_matcher_cannot_tell_and_little_else():
    rng = np.random.default_rng(0)
    cheap = rng.random(2000)
    labels = np.where((cheap > 0.6) & (cheap < 0.8), rng.random(2000) < 0.5, cheap >= 0.8).astype(int)
    neural = np.where(labels == 1, 0.99, 0.01)
    band = choose_band(cheap, neural, labels, np.ones(2000), (0.5, 0.75, 1))
    assert (band.low, band.high) == pytest.approx((0.6, 0.8), abs=0.05)
    assert validation_figures(band.scores(cheap, neural), labels)["valid_f1"] > 0.99


def test_nothing_is_passed_on_where_the_neural_matcher_adds_nothing():
    rng = np.random.default_rng(0)
    cheap = rng.random(500)
    assert not choose_band(cheap, rng.random(500), (cheap > 0.8).astype(int), np.ones(500), (0.5, 1)).holds(cheap).any()


def test_the_share_passed_on_and_the_matches_lost_are_read_from_the_scores():
    cheap, match = np.array([0.1, 0.2, 0.3, 0.5, 0.6, 0.9]), np.array([1, 0, 1, 0, 1, 1], bool)
    batch = ScoredPairs(
        np.arange(6), np.arange(6), match, Band(0.2, 0.6, 1).scores(cheap, np.array([0, 0, 0, 1, 0.5, 0]))
    )
    row = passed_on(ScoredSet([lambda: batch]), PASSED_ON, [everyone(6)]).row(0, named=True)
    assert (row["passed_on"], row["share_passed_on"], row["matches"], row["matches_lost"]) == (3, 0.5, 4, 1)


@pytest.mark.slow
def test_int8_scores_are_near_the_float_ones(tiny_model, tmp_path):
    matcher = CrossEncoder(CrossEncoderSettings(int8=True, **settings_for("cross-encoder", tiny_model, 1)))
    matcher.fit(learnable(0), learnable(1)[:50], Context())
    exact = matcher.score(learnable(2))
    save_model(matcher, "cross-encoder", Location.of(tmp_path), {"attributes": {}, "images": None})
    assert 0 < np.abs(StoredModel(Location.of(tmp_path)).load().score(learnable(2)) - exact).max() < 0.1
