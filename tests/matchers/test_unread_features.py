import numpy as np
import polars as pl

from rayem.datasets.generators.demo import generate_demo
from rayem.matchers.base import Pairs, Records
from rayem.matchers.classic.boosted import Boosted
from rayem.matchers.context import Context


def test_a_loaded_model_skips_what_its_trees_never_read_and_scores_as_before(tmp_path):
    table = generate_demo(400).sort("entity_id")
    records = Records(table.select(pl.lit("acme").alias("shop"), "title", "category", "price"))
    left, right = np.tile(np.arange(380), 2), np.append(np.arange(1, 381), np.arange(20, 400))
    labels = (table["entity_id"].gather(left) == table["entity_id"].gather(right)).cast(pl.Int8).to_numpy()
    pairs, fitted, loaded = Pairs(records, left, right, labels), Boosted(), Boosted()
    fitted.fit(pairs, pairs, Context())
    fitted.save(tmp_path)
    loaded.load(tmp_path, "cpu")
    assert len(loaded.steps) < len(fitted.steps)
    assert np.array_equal(loaded.score(pairs), fitted.score(pairs))
    np.testing.assert_equal(loaded.contributions(pairs), fitted.contributions(pairs))
