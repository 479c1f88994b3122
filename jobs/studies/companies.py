"""Generated companies, whose numbers of records follow a power law. All names and addresses are invented."""

import random
import string

import polars as pl

_TRADES = [
    "systems",
    "logistics",
    "foods",
    "energy",
    "holdings",
    "medical",
    "electric",
    "motors",
    "software",
    "chemicals",
    "steel",
    "textiles",
    "media",
    "partners",
    "industries",
    "laboratories",
    "engineering",
    "trading",
    "packaging",
    "insurance",
]
_FORMS = (("incorporated", "inc", "inc."), ("limited", "ltd", "ltd."), ("corporation", "corp", "co"), ("gmbh", "ag"))
_DIVISIONS = ("europe", "international", "research", "services", "group", "north america", "sales")
_STREETS = (("street", "st"), ("road", "rd"), ("avenue", "ave"))


def companies(records: int = 12_000, largest: int = 1000, seed: int = 0) -> pl.DataFrame:
    """The company of rank r has `largest` / r records, or one. A large one has many offices."""
    rng = random.Random(seed)

    def words(syllables: int, count: int) -> list[str]:
        return [
            "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(syllables)) for _ in range(count)
        ]

    def typed(text: str, blank: float) -> str | None:
        if rng.random() < 0.2:
            place = rng.randrange(len(text))
            text = text[:place] + rng.choice(["", *string.ascii_lowercase]) + text[place + 1 :]
        return None if rng.random() < blank else text

    brands, streets, cities = words(3, records // 4), words(3, 400), words(3, 60)
    rows: list[tuple] = []
    for rank in range(1, records + 1):
        size = max(largest // rank, 1)
        brand, trade, forms = rng.choice(brands), rng.choice(_TRADES), rng.choice(_FORMS)
        offices = [
            (f"{rng.randrange(1, 300)} {rng.choice(streets)}", rng.choice(_STREETS), rng.choice(cities))
            for _ in range(round(size**0.5))
        ]
        for _ in range(size):
            street, kinds, city = rng.choice(offices)
            name = [brand, *[trade] * (rng.random() < 0.9), *[rng.choice(_DIVISIONS)] * (rng.random() < 0.15)]
            name += [rng.choice(forms)] * (rng.random() < 0.7)
            address = typed(f"{street} {rng.choice(kinds)}", 0.15)
            rows.append((f"c{rank}", typed(" ".join(name), 0), address, typed(city, 0.1)))
        if len(rows) >= records:
            break
    rng.shuffle(rows)
    table = pl.DataFrame(rows, schema=["entity_id", "name", "address", "city"], orient="row")
    return table.select(record_id="r" + pl.int_range(pl.len()).cast(pl.String)).hstack(table)
