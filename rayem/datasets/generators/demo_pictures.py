"""Generated pictures for the demo catalogue: each product is three coloured shapes, shot anew for each record."""

import io

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

_SIDE = 64


def draw_pictures(products: np.ndarray, seed: int) -> pl.Series:
    """Draw a picture for each record from its product's number, and return the pictures as JPEG bytes."""
    return pl.Series([_draw(seed, int(product), row) for row, product in enumerate(products)], dtype=pl.Binary)


def _draw(seed: int, product: int, row: int) -> bytes:
    design = np.random.default_rng([seed, 1, product])
    shot = np.random.default_rng([seed, 2, row])
    picture = Image.new("RGB", (_SIDE, _SIDE), tuple(shot.integers(190, 256, 3).tolist()))
    pen = ImageDraw.Draw(picture)
    shift = shot.normal(0, 3, 2)
    light = shot.uniform(0.8, 1.1)
    for radius in (22, 14, 8):
        x, y = design.uniform(22, 42, 2) + shift
        colour = tuple((design.integers(0, 230, 3) * light).astype(int).tolist())
        pen.regular_polygon((x, y, radius), int(design.choice([3, 4, 6, 24])), design.uniform(0, 90), colour)
    content = io.BytesIO()
    picture.save(content, "JPEG")
    return content.getvalue()
