"""Invented people, with typing errors and blanks."""

import random
import string

import polars as pl


def people(count, seed=0, sizes=(1, 1, 1, 2, 2, 3, 4), prefix="r"):
    """`count` records, each entity's together. An entity has one of the `sizes`."""
    pool, rng = random.Random(99), random.Random(seed)

    def words(syllables, count):
        return [
            "".join(pool.choice("bdfgklmnprstvz") + pool.choice("aeiou") for _ in range(syllables))
            for _ in range(count)
        ]

    def typed(text):
        if rng.random() < 0.1:
            return None
        if rng.random() < 0.25:
            place = rng.randrange(len(text))
            return text[:place] + rng.choice(string.ascii_lowercase) + text[place + 1 :]
        return text

    first, last, streets, cities = words(2, 150), words(3, 600), words(3, 300), words(3, 20)
    rows, entity = [], 0
    while len(rows) < count:
        entity += 1
        name, street = f"{rng.choice(first)} {rng.choice(last)}", f"{rng.randrange(1, 200)} {rng.choice(streets)} road"
        city, born, country = rng.choice(cities), rng.randrange(1940, 2005), rng.choice(["es", "fr", "de"])
        for _ in range(rng.choice(sizes)):
            ids = {"record_id": f"{prefix}{len(rows)}", "entity_id": f"{prefix}e{entity}"}
            texts = {"name": typed(name), "street": typed(street), "city": typed(city)}
            rows.append(ids | texts | {"born": born if rng.random() > 0.1 else None, "country": country})
    return pl.DataFrame(rows[:count])


def with_copies(table, count, entity, **row):
    """The table with `count` equal records more: of one `entity`, or each of its own."""
    rows = [{"record_id": f"x{number}", "entity_id": entity or f"xe{number}"} | row for number in range(count)]
    return pl.concat([table, pl.DataFrame(rows, schema=table.schema)])


def pairwise_f1(records, clusters):
    """An independent count over all records."""
    table = records.select("record_id", "entity_id").join(clusters, on="record_id")

    def pairs(*alike):
        return sum(size * (size - 1) for size in table.group_by(alike).len()["len"])

    return 2 * pairs("entity_id", "predicted_entity") / (pairs("entity_id") + pairs("predicted_entity"))
