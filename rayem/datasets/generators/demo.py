"""A generated product catalogue. No product, brand or seller in it is real.

Products come in families that differ in little but a model code and a nickname. A seller writes one, the other or
both, so a matcher that has met a product can learn that the two belong together, and one that has not cannot.
Sellers in the three markets are unequally careful.
"""

import numpy as np
import polars as pl

from rayem.datasets.generators.demo_pictures import draw_pictures
from rayem.errors import InputError
from rayem.schema import IMAGE

DEFAULT_SIZE = 6000
MAX_SIZE = 20_000_000
_RECORDS_PER_ENTITY = 12.6277
"""The mean number of records of an entity, which is that of the open-world paper's corpus."""
_FAMILY_SIZE = 4

_KINDS = {
    "audio": ("headphones", "earbuds", "speaker", "soundbar", "turntable", "microphone"),
    "kitchen": ("kettle", "blender", "toaster", "mixer", "juicer", "grinder"),
    "outdoor": ("tent", "backpack", "lantern", "stove", "hammock", "cooler"),
    "office": ("keyboard", "mouse", "lamp", "printer", "scanner", "monitor"),
}
_COLOURS = ("black", "white", "silver", "red", "blue", "green", "grey", "gold", "orange", "purple")
_TRAITS = ("compact", "wireless", "pro", "mini", "classic", "ultra", "travel", "smart", "steel", "eco", "plus", "lite")
_FILLERS = ("new", "sale", "genuine", "free shipping", "best price", "in stock", "gift", "boxed", "original", "offer")
_MARKETS = {"brand store": (0.45, 0.04), "marketplace": (0.4, 0.15), "second hand": (0.15, 0.38)}
"""Each market's share of records, and how often its sellers drop or misspell a word."""


def _pick(rng: np.random.Generator, values: tuple[str, ...] | str, count: int) -> pl.Series:
    return pl.Series(list(values)).gather(rng.integers(0, len(values), count))


def _names(rng: np.random.Generator, count: int, syllables: int) -> pl.Series:
    letters = [_pick(rng, kind, count) for _ in range(syllables) for kind in ("bdfgklmnprstvz", "aeiou")]
    return sum(letters[1:], letters[0])


def _entity_sizes(rng: np.random.Generator, size: int) -> np.ndarray:
    entities = round(size / _RECORDS_PER_ENTITY)
    extra = rng.choice(entities * 10, size - entities * 10, replace=False) // 10
    return 10 + np.bincount(extra, minlength=entities)


def _products(rng: np.random.Generator, count: int) -> pl.DataFrame:
    family = np.arange(count) // _FAMILY_SIZE
    families = int(family[-1]) + 1
    category = rng.integers(0, len(_KINDS), families)
    kinds = pl.Series([kind for kinds in _KINDS.values() for kind in kinds])
    brands = _names(rng, max(4, families // 8), 3)
    number = (
        rng.integers(10, 99, families)[family] * 10 + (np.arange(count) + rng.integers(0, 10, families)[family]) % 10
    )
    return pl.DataFrame(
        {
            "category": pl.Series(list(_KINDS)).gather(category[family]),
            "kind": kinds.gather((category * 6 + rng.integers(0, 6, families))[family]),
            "brand": brands.gather(rng.integers(0, len(brands), families)[family]),
            "series": _names(rng, families, 3).gather(family),
            "letters": (_pick(rng, "abcdhkmrstxz", families) + _pick(rng, "abcdhkmrstxz", families)).gather(family),
            "number": pl.Series(number).cast(pl.String),
            "nickname": _names(rng, count, 3),
            "trait": _pick(rng, _TRAITS, count),
            "colour": _pick(rng, _COLOURS, count),
            "price": np.exp(rng.uniform(2.5, 6, families)[family] + rng.normal(0, 0.12, count)),
        }
    )


def generate_demo(size: int = DEFAULT_SIZE, seed: int = 0, *, pictures: bool = False) -> pl.DataFrame:
    """Generate exactly `size` records, of products that have 10 to 20 records each."""
    if not 100 <= size <= MAX_SIZE:
        raise InputError(f"--size {size}: the demo has from 100 to {MAX_SIZE:,} records. Choose a size in that range.")
    rng = np.random.default_rng(seed)
    sizes = _entity_sizes(rng, size)
    entity = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    offers = _products(rng, len(sizes))[entity]
    shares, carelessness = np.array(list(_MARKETS.values())).T
    market = rng.choice(len(_MARKETS), size, p=shares)
    careless = carelessness[market]

    def as_written(word: pl.Series, dropped: np.ndarray | float) -> pl.Series:
        cut = pl.Series(rng.integers(1, 4, size))
        misspelt = pl.select(pl.lit(word).str.slice(0, cut) + pl.lit(word).str.slice(cut + 1)).to_series()
        word = misspelt.zip_with(pl.Series(rng.random(size) < careless / 2), word)
        return word.set(pl.Series(rng.random(size) < dropped), None)

    naming = rng.random(size)
    code = offers["letters"] + _pick(rng, ("", "", "-"), size) + offers["number"]
    parts = [
        as_written(_pick(rng, _FILLERS, size), 0.7 - careless),
        as_written(offers["brand"], careless),
        as_written(offers["series"], careless),
        as_written(code, np.where(naming < 0.25, 1, careless / 2)),
        as_written(offers["nickname"], np.where(naming > 0.75, 1, careless / 2)),
        as_written(offers["trait"], 0.3 + careless),
        as_written(offers["kind"], 0),
        as_written(offers["colour"], 0.3 + careless),
    ]
    price = offers["price"] * np.exp(rng.normal(-careless / 2, 0.05 + careless / 2))
    records = pl.select(
        record_id=pl.format("r{}", pl.int_range(size)),
        entity_id=pl.format("p{}", pl.Series(entity)),
        title=pl.concat_str(parts, separator=" ", ignore_nulls=True),
        price=price.round(2).set(pl.Series(rng.random(size) < 0.1), None),
        category=offers["category"],
        market=pl.Series(list(_MARKETS)).gather(market),
    )
    return records.with_columns(draw_pictures(entity, seed).alias(IMAGE)) if pictures else records
