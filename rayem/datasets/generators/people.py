"""The fairness paper's two social benchmarks, made from their sources: every pair of two lists of names."""

import string

import numpy as np
import polars as pl
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from rayem.datasets.formats.published import PairedData, natural_ratio
from rayem.datasets.formats.tables import need_column, read_table
from rayem.datasets.options import ReadOptions
from rayem.errors import InputError, suggestion
from rayem.schema import ENTITY_ID, RECORD_ID
from rayem.settings import Settings
from rayem.storage import Location

MAX_PAIRS = 200_000_000


class GenerateOptions(Settings):
    size: PositiveInt | None = None
    seed: NonNegativeInt = 0
    source: str | None = None
    pictures: bool = False
    edits: NonNegativeInt = 1
    train_share: float = Field(0.2, gt=0, lt=1)
    valid_share: float = Field(0.1, gt=0, lt=1)
    countries: dict[str, PositiveInt | None] = {"cn": None, "de": None}
    """The number of names to take from each country. None takes all of a country's names."""
    dropped: dict[str, float] = {"de": 0.8}
    """For each country, the share that is dropped of the non-matches with a record from that country."""
    passengers: PositiveInt = 1000
    listed: PositiveInt = 500
    passenger_shares: dict[str, float] = {"Caucasian": 0.8, "African-American": 0.2}
    listed_shares: dict[str, float] = {"Caucasian": 0.48, "African-American": 0.52}

    @model_validator(mode="after")
    def _shares_add_up(self) -> "GenerateOptions":
        if self.train_share + self.valid_share >= 1:
            raise ValueError("train_share and valid_share leave nothing to test on.")
        for shares in (self.passenger_shares, self.listed_shares):
            if min(shares.values(), default=0) < 0 or abs(sum(shares.values()) - 1) > 1e-6:
                raise ValueError(f"the shares {shares} must add up to 1.")
        if not all(0 <= share <= 1 for share in self.dropped.values()):
            raise ValueError("each share in `dropped` must be from 0 to 1.")
        return self


def _read(source: Location, names: dict[str, str]) -> pl.DataFrame:
    table, _ = read_table(source, ReadOptions(), lambda name: name in names.values())
    columns = {alias: need_column(table.columns, name, str(source), "this data set") for alias, name in names.items()}
    return table.select(**{alias: pl.col(name).cast(pl.String) for alias, name in columns.items()}).drop_nulls("name")


def _draw(
    people: pl.DataFrame, column: str, group: str, count: int | None, origin: str, rng: np.random.Generator
) -> pl.DataFrame:
    """Draw `count` records of a group. People are drawn whole, so that a sample keeps their spellings together."""
    members = people.filter(pl.col(column) == group)
    if not members.height:
        raise InputError(
            f"{origin}: nobody has {column} {group!r}. {suggestion(group, people[column].drop_nulls().unique())}"
        )
    if count is not None and count > members.height:
        raise InputError(
            f"{origin}: {count:,} people with {column} {group!r} are more than it has. The most is {members.height:,}."
        )
    person = members[ENTITY_ID].rank("dense").to_numpy()
    return members[np.argsort(rng.permutation(person.max() + 1)[person], kind="stable")[:count]]


def faculty_match(source: Location, options: GenerateOptions) -> PairedData:
    """Make FacultyMatch: faculty members' names, grouped by country, each paired with an edited copy of every name."""
    rng = np.random.default_rng(options.seed)
    people = _read(source, {"name": "name", "scholar": "scholarid", "country": "countryabbrv"})
    known = pl.when(pl.col("scholar") != "NOSCHOLARPAGE").then(pl.col("row").min().over("scholar")).otherwise("row")
    people = people.with_row_index("row").select("name", "country", known.cast(pl.String).alias(ENTITY_ID))
    drawn = [_draw(people, "country", country, count, str(source), rng) for country, count in options.countries.items()]
    total = sum(each.height for each in drawn)
    if options.size and options.size > total:
        raise InputError(f"{source}: --size {options.size} is more names than it has. The most is {total}.")
    chosen = pl.concat(each.head(round(each.height * (options.size or total) / total)) for each in drawn)
    kept = 1 - chosen["country"].replace_strict(options.dropped, default=0, return_dtype=pl.Float64).to_numpy()
    return _all_pairs(chosen, chosen, (kept, kept), str(source), options, rng)


def no_fly_compas(source: Location, options: GenerateOptions) -> PairedData:
    """Make NoFlyCompas: passengers' names, grouped by race, each paired with every edited name on a no-fly list."""
    rng = np.random.default_rng(options.seed)
    people = _read(source, {"name": "FullName", "race": "Ethnic_Code_Text"}).unique(
        "name", keep="first", maintain_order=True
    )
    people = people.with_columns(pl.int_range(pl.len()).cast(pl.String).alias(ENTITY_ID))
    scale = options.size / (options.passengers + options.listed) if options.size else 1
    if scale < 1:
        # Shorter lists come from fewer people, so that they still overlap.
        people = people[np.sort(rng.permutation(people.height)[: round(people.height * scale)])]
    passengers, listed = (
        pl.concat(
            _draw(people, "race", race, round(count * scale * share), str(source), rng)
            for race, share in shares.items()
        )
        for count, shares in ((options.passengers, options.passenger_shares), (options.listed, options.listed_shares))
    )
    return _all_pairs(
        passengers, listed, (np.ones(passengers.height), np.ones(listed.height)), str(source), options, rng
    )


def edited(name: str, rng: np.random.Generator) -> str:
    """Return the name with one random character replaced by another, added or removed."""
    kind = rng.integers(3 if len(name) > 1 else 2) if name else 1
    place = rng.integers(len(name) + (kind == 1))
    letter = rng.choice([each for each in string.ascii_lowercase if kind == 1 or each != name[place].lower()])
    return name[:place] + ("" if kind == 2 else str(letter)) + name[place + (kind != 1) :]


def _all_pairs(
    left: pl.DataFrame,
    right: pl.DataFrame,
    kept: tuple[np.ndarray, np.ndarray],
    origin: str,
    options: GenerateOptions,
    rng: np.random.Generator,
) -> PairedData:
    """Pair every left record with an edited copy of every right one, and split the pairs into three sets.

    `kept` holds, for each record of each side, the share of its non-matches that stay.
    """
    if left.height * right.height > MAX_PAIRS:
        raise InputError(f"{origin}: these lists make more than the limit of {MAX_PAIRS:,} pairs. Lower --size.")
    names = right["name"].to_list()
    for _ in range(options.edits):
        names = [edited(name, rng) for name in names]
    sides = [
        side.select(
            pl.format(f"{prefix}{{}}", pl.int_range(pl.len())).alias(RECORD_ID), ENTITY_ID, pl.exclude(ENTITY_ID)
        )
        for prefix, side in (("left:", left), ("right:", right.with_columns(name=pl.Series(names, dtype=pl.String))))
    ]
    match = left[ENTITY_ID].cast(pl.Int64).to_numpy()[:, None] == right[ENTITY_ID].cast(pl.Int64).to_numpy()
    stays = ~match & (rng.random(match.shape, np.float32) < np.minimum(kept[0][:, None], kept[1]))
    cuts = np.cumsum([options.train_share, options.valid_share])
    # Matches and non-matches are split apart, so that every set has the natural ratio.
    splits = [
        np.split(shuffled, (cuts * len(shuffled)).astype(int))
        for shuffled in (rng.permutation(np.flatnonzero(mask)) for mask in (match, stays))
    ]
    sets = {}
    for name, matches, others in zip(("train", "valid", "vanilla"), *splits, strict=True):
        if not len(matches) or not len(others):
            raise InputError(f"{origin}: lists this short leave `{name}` without matches or non-matches. Raise --size.")
        rows = np.divmod(np.sort(np.append(matches, others)), right.height)
        ids = {"left_id": sides[0][RECORD_ID].gather(rows[0]), "right_id": sides[1][RECORD_ID].gather(rows[1])}
        pairs = pl.DataFrame(ids | {"label": match[rows].astype(np.int8)})
        sets[name] = pairs.with_columns(min_ratio=natural_ratio(pairs["label"]))
    return PairedData(pl.concat(sides), sets)
