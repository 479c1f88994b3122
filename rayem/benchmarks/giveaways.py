"""Which attributes matchers may read. A column that gives the label away is kept from them."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from rayem.benchmarks.markers import find_markers
from rayem.comparing.plain import plain_table
from rayem.comparing.quantities import date_formats
from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.options import Columns
from rayem.datasets.records import attributes
from rayem.datasets.values import readable
from rayem.errors import InputError
from rayem.schema import ENTITY_ID, IMAGE, RECORD_ID, only
from rayem.text import connected_rows

_FEWEST_MATCHES = 20
_ALWAYS = 0.99
_NAMES_OF_LABELS = (
    r"\b(?:cluster|entity|class|label|match(?:ed)?|dup(?:e|licate)?|dedupe?|master|golden|canonical|truth|true|gt)"
    r"(?:s|id)?\b"
)
_NAMES_OF_EVIDENCE = (
    r"birth|phone|mail|street|address|website|postcode|postal|zip|surname|(?:first|last|full) ?name"
    r"|\b(?:dob|born|tel|mobile|fax|ssn|passport|vat|tax|iban|isbn|issn|doi|ean|upc|gtin|barcode|vin|imei"
    r"|lat|latitude|lon|lng|longitude)\b"
)
"""What a new table will have too, however clean it is."""
_CONTACT = r"^\S+@\S+\.\w+$|^[\w-]+(\.[\w-]+)*\.[a-zA-Z]{2,}$|^\+\d[\d ()-]{6,}$|^\(\d{2,5}\)[\d -]{5,}$"
"""An email address, a web site or a phone number."""
_NUMBERED = r"^([\w-]+?)[-_.:#](?:[a-z]+[-_]?)?\d{1,4}$"
"""A record's id that is made of its entity's, as `Q42-3` is."""
_PICTURE_ADDRESS = r"(?i)^(https?:)?//\S+\.(jpe?g|png|webp|gif|avif)\S*$"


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
    agreements = [_Agreement(column, sample) for column in plain_table(readable(table))]
    agreements = [each for each in agreements if each.is_known]
    # Where matches are exact copies, a column that is equal in all of them is nothing special.
    has_errors = any(each.among_matches < _ALWAYS for each in agreements)
    reasons = {each.column.name: _giveaway(each, has_errors) for each in agreements}
    return {name: reason for name, reason in reasons.items() if reason}


class _Agreement:
    """How often a column is equal in the sample's matches, and in its non-matches, where both records have a value."""

    def __init__(self, column: pl.Series, sample: Sample) -> None:
        self.column = column
        self.sample = sample
        left, right = column.gather(sample.left), column.gather(sample.right)
        known = (left == right).is_not_null().to_numpy()
        equal = (left == right).fill_null(False).to_numpy()
        self.matches = np.sum(known & sample.match)
        others = np.sum(known & ~sample.match)
        self.is_known = others > 0 and self.matches >= max(_FEWEST_MATCHES, sample.match.sum() / 2)
        self.among_matches = equal[sample.match].sum() / max(self.matches, 1)
        self.among_others = equal[~sample.match].sum() / max(others, 1)
        self.half_blank = (left.is_null() != right.is_null()).filter(sample.match).sum() / max(sample.match.sum(), 1)
        """The share of the matches in which one record has a value, and the other has none."""

    def __str__(self) -> str:
        return f"it is equal in {self.among_matches:.1%} of matches and {self.among_others:.1%} of non-matches"


def _giveaway(agreement: _Agreement, has_errors: bool) -> str | None:
    column, sample = agreement.column, agreement.sample
    among_matches, among_others = agreement.among_matches, agreement.among_others
    if among_matches >= _ALWAYS and among_others <= 0.05 and _comes_from_the_label(agreement, has_errors):
        return str(agreement)
    if among_matches == 0 and among_others >= 0.1 and among_others * agreement.matches >= 15:
        return str(agreement)
    if column.dtype == pl.String and column.n_unique() == len(column) and _mostly(column, _NUMBERED):
        stem = _Agreement(column.str.extract(_NUMBERED), sample)
        if stem.among_matches >= _ALWAYS and stem.among_others <= 0.05:
            return f"without the number at its end, {stem}"
    serial = column.cast(pl.Int64, strict=False) if not column.dtype.is_float() else column.clear()
    if len(serial) and not serial.has_nulls() and serial.n_unique() == len(serial) and not date_formats(column):
        place = serial.rank().to_numpy()
        gap = np.abs(place[sample.left] - place[sample.right])
        near = np.quantile(gap[sample.match], 0.95)
        if near < np.quantile(gap[~sample.match], 0.1):
            return "it is a serial number, and a match's two numbers are close"
    return None


def _comes_from_the_label(agreement: _Agreement, has_errors: bool) -> bool:
    """Tell a copy of the entity's id or name from clean evidence, such as a date of birth. Both are equal in matches.

    A copy was written for the whole entity at once, so no record of it lacks the value, and no other entity has it.
    """
    column = agreement.column
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", column.name).lower()
    values_per_entity = _values_per_entity(column, agreement.sample)
    if re.search(_NAMES_OF_LABELS, name):
        # A category is equal in all matches too, but many entities share each of its values.
        return values_per_entity >= 0.5
    if re.search(_NAMES_OF_EVIDENCE, name) or date_formats(column) or _mostly(column, _CONTACT):
        return False
    return has_errors and agreement.half_blank <= 1 - _ALWAYS and values_per_entity >= 0.9


def _values_per_entity(column: pl.Series, sample: Sample) -> float:
    left, right = sample.left[sample.match], sample.right[sample.match]
    filled = left[column.gather(left).is_not_null().to_numpy()]
    return column.gather(filled).n_unique() / len(np.unique(connected_rows(left, right, len(column))[filled]))


def _mostly(column: pl.Series, pattern: str) -> bool:
    values = column.drop_nulls().head(1000)
    return column.dtype == pl.String and values.str.contains(pattern).sum() > 0.9 * len(values)


def _holds_picture_addresses(column: pl.Series) -> bool:
    is_named_so = re.search(r"(?i)image|img|pic|photo|thumb", column.name)
    return _mostly(column, r"^(https?:)?//\S+$" if is_named_so else _PICTURE_ADDRESS)


def offered_attributes(records: pl.DataFrame, columns: Columns, origin: str) -> list[str]:
    """What --text names, or else every attribute that is not ignored and is no source, picture or picture's address."""
    table = readable(attributes(records))
    if columns.text is not None:
        return [need_column(table.columns, name, origin, "--text") for name in columns.text]
    hidden = [need_column(records.columns, name, origin, "columns.ignore") for name in columns.ignore]
    hidden += [find_column(table.columns, [name]) or name for name in (IMAGE, columns.source) if name]
    return [column.name for column in table if column.name not in hidden and not _holds_picture_addresses(column)]


@dataclass(frozen=True)
class ChosenAttributes:
    names: list[str]
    """The attributes for matchers to read."""
    left_out: list[str]
    """The columns that matchers do not read because they give the label away."""
    notices: list[str]


def choose_attributes(records: pl.DataFrame, sample: Sample, columns: Columns, origin: str) -> ChosenAttributes:
    """Columns that give away the label, or whether a record has one, are read only if --text names them."""
    names = offered_attributes(records, columns, origin)
    giveaways = find_giveaways(only(records, names), sample)
    markers = find_markers(records, names, np.union1d(sample.left, sample.right))
    faults = {name: f"gives the label away: {why}" for name, why in giveaways.items()}
    faults |= {name: f"tells the labelled records from the rest: {why}" for name, why in markers.items()}
    if columns.text is not None:
        outcome = "Matchers read it because --text names it, so their figures will flatter them."
    else:
        outcome = "Matchers do not read it; name it in --text if they should."
        names = [name for name in names if name not in faults]
        if faults and not names and not find_column(records.columns, [IMAGE]):
            raise InputError(
                f"{origin}: every attribute gives the label away: {faults}. Name those to use with --text."
            )
    notices = [f"Column {name!r} {fault}. {outcome}" for name, fault in faults.items()]
    return ChosenAttributes(names, [name for name in giveaways if name not in names], notices)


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
