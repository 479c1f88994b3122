"""One contract over every matcher, on generated records."""

import numpy as np
import polars as pl
import pytest
import torch

from rayem.datasets.pictures import Pictures
from rayem.matchers.base import Pairs, Records, checked_scores
from rayem.matchers.context import Context, validation_figures
from rayem.matchers.registry import BUILT_IN, matcher_class
from rayem.matchers.stored import StoredModel, save_model
from rayem.storage import Location
from tests.matchers.tiny import learnable, settings_for

AWKWARD = pl.DataFrame(
    {
        "name": [None, "", "red " * 50_000, "高档金丝绒连衣裙", "Чайник [SEP] <s> 😀", "red"],
        "shop": [None, None, "x" * 100_000, "上海", "", "north"],
        "price": [None, 0.0, 1e300, -5.0, None, 3.5],
    }
)


def fit(name, models, epochs=None, size=None):
    found = matcher_class(name)
    matcher = found(found.settings_type(**settings_for(name, models[0], epochs, models[1])))
    torch.set_num_threads(1)
    matcher.fit(learnable(0)[:size], learnable(1)[:100], Context(seed=1))
    return matcher


@pytest.fixture(scope="module", params=BUILT_IN)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def models(tiny_model, tiny_vision_model):
    return tiny_model, tiny_vision_model


@pytest.fixture(scope="module")
def matcher(name, models):
    return fit(name, models)


def test_it_learns(matcher):
    test = learnable(2)
    assert validation_figures(checked_scores(matcher, test), test.labels)["valid_f1"] > 0.85


@pytest.mark.slow
def test_it_is_repeatable_for_a_seed(name, models):
    first, second = (fit(name, models, epochs=1, size=80).score(learnable(2)[:50]) for _ in range(2))
    assert first.tolist() == second.tolist()


def test_a_score_depends_on_neither_batch_nor_order(matcher):
    test = learnable(2)[:120]
    whole, order = matcher.score(test), np.random.default_rng(0).permutation(120)
    assert matcher.score(test[order]) == pytest.approx(whole[order], abs=1e-5)
    if not matcher.needs_candidates and not matcher.transductive:
        alone = [
            Pairs(test.records[np.array(rows)], np.array([0]), np.array([1]))
            for rows in zip(test.left_rows[:8], test.right_rows[:8], strict=True)
        ]
        assert np.concatenate(list(map(matcher.score, alone))) == pytest.approx(whole[:8], abs=1e-5)


def test_it_survives_awkward_values(matcher):
    left, right = np.divmod(np.arange(36), 6)
    pictures = Pictures(pl.Series([None, b"", b"not a picture", *learnable(0).records.pictures.values[:3]]))
    records = Records(AWKWARD, pictures)
    assert checked_scores(matcher, Pairs(records, left, right)).shape == (36,)
    assert checked_scores(matcher, Pairs(records[np.array([0])], left[:1], right[:1])).shape == (1,)


def test_it_saves_and_loads(matcher, name, tmp_path):
    save_model(matcher, name, Location.of(tmp_path), {"attributes": {}, "images": None})
    test = learnable(2)[:50]
    assert StoredModel(Location.of(tmp_path)).load().score(test).tolist() == matcher.score(test).tolist()
    kinds = {file.suffix for file in tmp_path.rglob("*.*")}
    assert name == "dedupe" or kinds <= {".json", ".txt", ".parquet", ".skops", ".safetensors"}
