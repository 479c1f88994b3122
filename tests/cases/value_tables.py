"""Seeded tables of invented people, firms and places, for the tests of values."""

import random

import polars as pl

SYLLABLES = [
    "ba",
    "de",
    "ki",
    "lo",
    "mu",
    "na",
    "pe",
    "ri",
    "so",
    "tu",
    "va",
    "ze",
    "bor",
    "dan",
    "fel",
    "gim",
    "hal",
    "jor",
    "kel",
    "lin",
    "mar",
    "nor",
]
ERRORS = {"first": 0.25, "last": 0.25, "born": 0.08, "town": 0.0, "postcode": 0.1}
SIZES = (1, 1, 2, 2, 3)


def word(rng, parts):
    return "".join(rng.choices(SYLLABLES, k=parts)).title()


def mistyped(rng, text):
    """The text with another character in one place after the first."""
    at = rng.randrange(len(text) - 1) + 1
    if text[at] == "-":
        return text
    return text[:at] + rng.choice("0123456789" if text[at].isdigit() else "aeioulnrst") + text[at + 1 :]


def table(rng, rows):
    rng.shuffle(rows)
    return pl.DataFrame([{"record_id": f"r{at}", **row} for at, row in enumerate(rows)], infer_schema_length=None)


def people(seed, errors=ERRORS, blank=0.07):
    """600 people, each of whose records has typing errors and blanks."""
    names, rng, rows = random.Random(0), random.Random(seed), []
    firsts, lasts, towns = ([word(names, parts) for _ in range(n)] for parts, n in ((2, 60), (3, 120), (3, 15)))
    for entity in range(600):
        born = f"{rng.randint(1950, 2004)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        true = {"first": rng.choice(firsts), "last": rng.choice(lasts), "born": born, "town": rng.choice(towns)}
        true["postcode"] = f"{rng.randint(10, 99)}{rng.randint(0, 9)}10"
        for _ in range(rng.choice(SIZES)):
            row = {name: mistyped(rng, each) if rng.random() < errors[name] else each for name, each in true.items()}
            row = {name: None if rng.random() < blank else each for name, each in row.items()}
            rows.append({"entity_id": f"e{seed}-{entity}", **row})
    return table(rng, rows)


def two_sources(records):
    """The records in two tables, each with at most one of an entity."""
    place = pl.int_range(pl.len()).over("entity_id")
    side = (place + pl.col("entity_id").str.tail(1).cast(pl.Int64)) % 2
    return [records.filter(place < 2, side == each) for each in (0, 1)]


def branches():
    """Branches of 12 chains. Two records of one branch lie tens of metres apart, and other branches kilometres."""
    rng, rows = random.Random(2), []
    chains = [word(rng, 3) + " " + rng.choice(["Cafe", "Market", "Fuel"]) for _ in range(12)]
    for entity in range(700):
        name, lat, lon = rng.choice(chains), rng.uniform(47, 54), rng.uniform(6, 14)
        for _ in range(rng.choice((1, 2, 2))):
            place = {"lat": round(lat + rng.gauss(0, 0.0002), 6), "lon": round(lon + rng.gauss(0, 0.0002), 6)}
            rows.append({"entity_id": f"e{entity}", "name": name, **place})
    return table(rng, rows)


def only_digits():
    rng, rows = random.Random(3), []
    for entity in range(700):
        true = {
            "phone": str(rng.randint(2, 9)) + "".join(rng.choices("0123456789", k=9)),
            "born": f"{rng.randint(1950, 2004)}{rng.randint(1, 12):02}{rng.randint(1, 28):02}",
            "postcode": f"{rng.randint(10, 30)}110",
        }
        for _ in range(rng.choice(SIZES)):
            row = {
                name: None if rng.random() < 0.15 else mistyped(rng, each) if rng.random() < 0.3 else each
                for name, each in true.items()
            }
            rows.append({"entity_id": f"e{entity}", **row})
    return table(rng, rows)


def half_with_diacritics():
    """Names and streets as in Vietnamese. Half of the records were typed without their diacritics."""
    rng, marked = random.Random(4), {"a": "ạảầắậ", "e": "ễệềế", "o": "ồợọở", "u": "ưụứữ", "i": "ịĩì", "d": "đ"}
    families, middles = (
        ["nan", "tan", "le", "pam", "hoa", "vu", "dan", "bui", "do", "ho"],
        ["van", "ti", "min", "du", "tu", "hu", "quo", "go"],
    )
    parts = (
        ["b", "c", "d", "h", "k", "l", "m", "n", "ph", "th", "tr", "v", "x"],
        ["a", "e", "i", "o", "u", "uo", "ie", "oa"],
        ["", "n", "ng", "m", "t", "c"],
    )
    words = sorted({"".join(rng.choice(each) for each in parts) for _ in range(300)})
    accented = {w: "".join(rng.choice(marked[c]) if c in marked else c for c in w) for w in families + middles + words}
    rows = []
    for entity in range(700):
        name = [rng.choice(families), rng.choice(middles), rng.choice(words)]
        street, year = [rng.choice(words[:25]), rng.choice(words[:8])], rng.randint(1960, 2000)
        for _ in range(rng.choice(SIZES)):
            spelled = str if rng.random() < 0.5 else accented.get
            row = {"entity_id": f"e{entity}", "name": " ".join(map(spelled, name)).title()}
            row["street"] = " ".join(map(spelled, street)).title() if rng.random() > 0.15 else None
            rows.append(row | {"year": year if rng.random() > 0.15 else None})
    return table(rng, rows)


def firms():
    """Many firms share a name, and their web sites tell them apart."""
    rng, rows = random.Random(3), []
    stems = [word(rng, 2) for _ in range(60)]
    for entity in range(600):
        name = rng.choice(stems) + " " + rng.choice(["Foods", "Tools", "Labs"])
        site = word(rng, 4).lower() + ".example"
        for _ in range(rng.choice(SIZES)):
            row = {"entity_id": f"e{entity}", "name": name + rng.choice(["", " Ltd", " Limited"]), "website": None}
            if rng.random() >= 0.1:
                row["website"] = rng.choice(["https://", "http://www.", "https://www."]) + site + rng.choice(["", "/"])
            rows.append(row)
    return table(rng, rows)
