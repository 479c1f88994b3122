"""rayem's estimates from samples, against other people's code for the same estimators."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_recall_fscore_support

import rayem

ROW = np.arange(3000)
ENTITY = np.repeat(np.arange(1000), 1 + np.arange(1000) ** 2 % 7 + np.arange(1000) % 3)[: len(ROW)]
CLUSTER = np.select([ROW % 11 == 0, ENTITY % 9 == 0], [1000 + ROW, ENTITY + 1], ENTITY)
"""Some records are torn out of their entities, and some entities are merged with the next."""

# From er-evaluation 2.3.0 (Binette et al.), with the weights `uniform` and `cluster_size`: the ratio of
# `pairwise_precision_estimator` or `pairwise_recall_estimator`, before and after its correction for bias.
REFERENCE = {
    "entities": {"precision": (0.851685393, 0.851670593), "recall": (0.822125813, 0.822103984)},
    "records": {"precision": (0.848394324, 0.847835621), "recall": (0.815721844, 0.815736193)},
}
REVIEWED = {"entities": ENTITY % 4 == 1, "records": np.isin(ENTITY, ENTITY[::29])}


def audited(drawn, out):
    labels = pl.Series(ENTITY).set(pl.Series(~REVIEWED[drawn]), None)
    table = pl.DataFrame({"record_id": ROW, "entity_id": labels, "cluster": CLUSTER})
    run = rayem.audit(table, predicted="cluster", blank_entity="unknown", drawn=drawn, out=out)
    return run.results.row(0, named=True)


def test_entities_that_were_drawn_evenly_give_the_same_ratios(tmp_path):
    result = audited("entities", tmp_path)
    for measure, (ratio, corrected) in REFERENCE["entities"].items():
        assert result[measure] == pytest.approx(ratio, abs=1e-8)
        assert result[measure] == pytest.approx(corrected, abs=1e-4)


def test_entities_that_were_found_by_their_records_give_nearly_its_ratios(tmp_path):
    """It weighs an entity by 1 / size. rayem's weight is close to that. With no weight, precision would be 0.885."""
    result = audited("records", tmp_path)
    for measure, (ratio, _) in REFERENCE["records"].items():
        assert result[measure] == pytest.approx(ratio, abs=5e-3)


def test_weighted_pairs_give_the_hajek_ratios_of_scikit_learn(tmp_path):
    rng = np.random.default_rng(0)
    label = rng.random(400) < 0.4
    pairs = pl.DataFrame({"label": label, "score": rng.beta(1 + label, 2 - label), "w": rng.integers(1, 90, 400)})
    result = rayem.audit(pairs, weight="w", out=tmp_path).results.row(0, named=True)
    *expected, _ = precision_recall_fscore_support(
        label, pairs["score"] > 0.5, average="binary", sample_weight=pairs["w"]
    )
    assert [result[each] for each in ("precision", "recall", "f1")] == pytest.approx(expected, abs=1e-9)
