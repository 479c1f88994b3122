"""Debug-sized settings that run each matcher's real code, and a generated set that any of them can learn."""

from functools import cache

import numpy as np
import polars as pl

from rayem.datasets.generators.demo_pictures import draw_pictures
from rayem.datasets.pictures import Pictures
from rayem.matchers.base import Pairs, Records
from tests.matchers.stand_in import shared_server

_TEXT = "red blue green black white river stone cloud tiger horse apple lemon piano violin castle garden rocket candle"
WORDS = [*_TEXT.split(), "mirror", "window"]
SHOPS = ["north", "south", "east", "west"]


@cache
def learnable(seed, entities=120):
    """A match shares its shop, the design of its picture and three of its four words. A non-match shares few."""
    rng = np.random.default_rng(seed)
    rows = []
    for _ in range(entities):
        words, shop, price = list(rng.choice(WORDS, 5, replace=False)), rng.choice(SHOPS), round(rng.uniform(1, 90), 1)
        rows += [(" ".join([*words[:3], last]), shop, price) for last in words[3:]]
    first = np.arange(entities) * 2
    others = [(first + 2 * rng.integers(1, entities, entities)) % (2 * entities) + 1 for _ in range(2)]
    left, right, order = np.tile(first, 3), np.concatenate([first + 1, *others]), rng.permutation(3 * entities)
    pictures = Pictures(draw_pictures(np.arange(2 * entities) // 2, seed))
    records = Records(pl.DataFrame(rows, schema=["name", "shop", "price"], orient="row"), pictures)
    return Pairs(records, left, right, (right == left + 1).astype(np.int8))[order]


def settings_for(name, model, epochs=None, picture_model=None):
    if name == "embedding":
        return {"model": model, "fine_tune": True, "epochs": epochs or 2, "columns": "name,shop", "max_length": 16}
    if name == "llm":
        return {"base_url": shared_server().url, "model": "stand-in", "examples": 2, "columns": "name"}
    if name == "visual":
        return {"picture_model": picture_model, "epochs": epochs or 2}
    if name == "cascade":
        return {"neural_settings": settings_for("cross-encoder", model, epochs or 1), "ratio": 2, "max_share": 0.5}
    if name == "multimodal":
        return settings_for("cross-encoder", model, epochs or 2) | {"picture_model": picture_model}
    if name in ("deepmatcher", "hiermatcher", "mcan"):
        return {"model": model, "width": 16, "epochs": epochs or 4, "learning_rate": 5e-3}
    if name in ("cross-encoder", "ditto", "gnem"):
        return {
            "model": model,
            "epochs": epochs or 3,
            "learning_rate": 3e-4,
            "max_length": 48,
            "batch_size": 16,
            "columns": "name,shop",
            "mark_shared": True,
        }
    return {}
