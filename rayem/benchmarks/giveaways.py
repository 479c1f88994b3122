"""Which attributes matchers may read. A column that gives the label away is kept from them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.options import Columns
from rayem.datasets.records import attributes
from rayem.datasets.values import readable
from rayem.errors import InputError
from rayem.schema import ENTITY_ID, IMAGE, RECORD_ID, only
from rayem.text import connected_rows

_FEWEST_MATCHES = 20


@dataclass(frozen=True)
class Sample:
    """Labelled pairs as rows of a record table."""

    left: np.ndarray
    right: np.ndarray
    match: np.ndarray


def sample_of_records(records: pl.DataFrame) -> Sample:
    """Matches next to each other within shuffled entities, and as many random non-matches."""
    rng = np.random.default_rng(0)
    entity = records[ENTITY_ID].rank("dense").to_numpy()
    order = np.lexsort((rng.random(len(entity)), entity))
    same = entity[order[:-1]] == entity[order[1:]]
    drawn = rng.integers(0, len(entity), (2, max(int(same.sum()), 1000)))
    apart = drawn[:, entity[drawn[0]] != entity[drawn[1]]]
    left, right = np.hstack([[order[:-1][same], order[1:][same]], apart])
    return Sample(left, right, entity[left] == entity[right])


def sample_outside_tests(records: pl.DataFrame, roles: pl.DataFrame) -> Sample:
    """`sample_of_records` without the records that a built benchmark holds out, so that no test label has a say."""
    return sample_without(records, roles.filter(pl.col("role").is_in(["held-out", "open"])))


def sample_without(records: pl.DataFrame, tested: pl.DataFrame) -> Sample:
    """`sample_of_records` without those whose ids `tested` holds."""
    kept = records[[RECORD_ID, ENTITY_ID]].with_row_index().join(tested, on=RECORD_ID, how="anti").sort(RECORD_ID)
    sample = sample_of_records(kept)
    rows = kept["index"].to_numpy()
    return Sample(rows[sample.left], rows[sample.right], sample.match)


def find_giveaways(table: pl.DataFrame, sample: Sample) -> dict[str, str]:
    """The columns that settle the label alone, each with the evidence."""
    reasons = {column.name: _giveaway(column, sample) for column in readable(table)}
    return {name: reason for name, reason in reasons.items() if reason}


def _giveaway(column: pl.Series, sample: Sample) -> str | None:
    equal = column.gather(sample.left) == column.gather(sample.right)
    known = equal.is_not_null().to_numpy()
    equal_values = equal.fill_null(False).to_numpy()
    matches = known & sample.match
    others = known & ~sample.match
    if matches.sum() < max(_FEWEST_MATCHES, sample.match.sum() / 2) or not others.any():
        return None
    among_matches = equal_values[matches].mean()
    among_others = equal_values[others].mean()
    evidence = f"it is equal in {among_matches:.1%} of matches and {among_others:.1%} of non-matches"
    # A category is equal in all matches too, but many entities share each of its values.
    if among_matches >= 0.99 and among_others <= 0.05 and _values_per_entity(column, sample) >= 0.5:
        return evidence
    if among_matches == 0 and among_others >= 0.1 and among_others * matches.sum() >= 15:
        return evidence
    serial = column.cast(pl.Int64, strict=False) if not column.dtype.is_float() else column.clear()
    if len(serial) and not serial.has_nulls() and serial.n_unique() == len(serial):
        place = serial.rank().to_numpy()
        gap = np.abs(place[sample.left] - place[sample.right])
        near = np.quantile(gap[sample.match], 0.95)
        if near < np.quantile(gap[~sample.match], 0.1):
            return "it is a serial number, and a match's two numbers are close"
    return None


def _values_per_entity(column: pl.Series, sample: Sample) -> float:
    left, right = sample.left[sample.match], sample.right[sample.match]
    return column.gather(left).n_unique() / len(np.unique(connected_rows(left, right, len(column))[left]))


def _holds_addresses(column: pl.Series) -> bool:
    values = column.drop_nulls().head(1000)
    return column.dtype == pl.String and values.str.contains(r"^(https?:)?//\S+$").sum() > 0.9 * len(values)


def offered_attributes(records: pl.DataFrame, columns: Columns, origin: str) -> list[str]:
    """What --text names, or else every attribute that is not ignored and is no source, picture or web address."""
    table = readable(attributes(records))
    if columns.text is not None:
        return [need_column(table.columns, name, origin, "--text") for name in columns.text]
    hidden = [need_column(records.columns, name, origin, "columns.ignore") for name in columns.ignore]
    hidden += [find_column(table.columns, [name]) or name for name in (IMAGE, columns.source) if name]
    return [column.name for column in table if column.name not in hidden and not _holds_addresses(column)]


def choose_attributes(
    records: pl.DataFrame, sample: Sample, columns: Columns, origin: str
) -> tuple[list[str], list[str]]:
    """The attributes for matchers to read, and a notice for each that gives the label away."""
    names = offered_attributes(records, columns, origin)
    giveaways = find_giveaways(only(records, names), sample)
    if columns.text is not None:
        outcome = "Matchers read it because --text names it, so their figures will flatter them."
    else:
        outcome = "Matchers do not read it; name it in --text if they should."
        names = [name for name in names if name not in giveaways]
        if giveaways and not names and not find_column(records.columns, [IMAGE]):
            raise InputError(
                f"{origin}: every attribute gives the label away: {giveaways}. Name those to use with --text."
            )
    return names, [f"Column {name!r} gives the label away: {why}. {outcome}" for name, why in giveaways.items()]


def similarity_columns(records: pl.DataFrame, names: list[str], columns: Columns) -> list[str]:
    """The text that makes a pair hard: what --text names, else the title as in the paper, else every text attribute."""
    if columns.text is None and (title := find_column(names, ["title"])) and not records[title].has_nulls():
        return [title]
    return [name for name in names if columns.text is not None or not records[name].dtype.is_numeric()]


def order_notices(records: pl.DataFrame) -> list[str]:
    """Whether the file's order or its ids give entities away. rayem shows a matcher neither; other tools may."""
    sizes = records.group_by(ENTITY_ID).len()["len"].cast(pl.Float64)
    possible = records.height - len(sizes)
    by_chance = (sizes * (sizes - 1)).sum() / max(records.height, 1)
    by_id = records.sort(pl.col(RECORD_ID).str.len_bytes(), RECORD_ID)
    return [
        f"{what} gives entities away: {together / possible:.0%} of the records that could follow one of their own "
        "entity do. rayem's matchers never see it."
        for what, table in (("The order of the rows", records), ("The order of the record ids", by_id))
        if (together := (table[ENTITY_ID] == table[ENTITY_ID].shift()).sum()) > max(possible / 2, 3 * by_chance, 10)
    ]
