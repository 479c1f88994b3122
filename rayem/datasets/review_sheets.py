"""The columns by which a sheet of sampled pairs is known again, after people and spreadsheets have worked on it."""

import json
from typing import NamedTuple

import polars as pl

from rayem.datasets.formats.tables import find_column
from rayem.datasets.values import as_text, whole_numbers
from rayem.errors import InputError
from rayem.schema import RECORD_ID
from rayem.storage import fingerprint

WEIGHT = "sampling_weight"
KEY = "sample_key"
ROW = "sample_row"
"""It stands in plain sight beside the label, so it shows a sheet that has lost its keys or was sorted without them."""
_KEY_START, _FIRST_KEY_START = "rayem2-", "rayem1-"
"""It gives the sheet's format version, and keeps a spreadsheet from taking the key for a number."""


class SampleKey(NamedTuple):
    """All that is known of a drawn pair, in a form that no spreadsheet changes as it does `007` or a long number."""

    two_id_spaces: bool
    left: dict[str, str]
    """The left record's id, and its source if the pairs name any."""
    right: dict[str, str]
    row: int | None
    size: int
    """The number of pairs in the draw."""
    weight: float | None = None
    draw: str | None = None
    drawn_from: list[str] | None = None
    """The fingerprints of the versions whose pairs could be drawn."""

    def __str__(self) -> str:
        return _KEY_START + json.dumps(self, separators=(",", ":")).encode().hex()

    @classmethod
    def read(cls, text: str) -> "SampleKey":
        """A key of version 1 ends with the size, and does not know its row."""
        key = cls(*json.loads(bytes.fromhex(text[len(_KEY_START) :])))
        return key._replace(row=None) if text.startswith(_FIRST_KEY_START) else key


def sample_keys(
    left: pl.DataFrame, right: pl.DataFrame, two_id_spaces: bool, weights: pl.Series, drawn_from: list[str]
) -> pl.Series:
    """Return the key of each pair of one draw, given their ids in the order in which they are asked."""
    rows = list(zip(left.to_dicts(), right.to_dicts(), weights, strict=True))
    draw = fingerprint(rows)
    keys = (
        SampleKey(two_id_spaces, first, second, row, len(rows), weight, draw, drawn_from)
        for row, (first, second, weight) in enumerate(rows, 1)
    )
    return pl.Series(KEY, map(str, keys), pl.String)


def id_columns(keys: list[SampleKey]) -> pl.DataFrame:
    """Return the pairs' ids and sources as a sheet has them."""
    sides = {"left": pl.DataFrame([key.left for key in keys]), "right": pl.DataFrame([key.right for key in keys])}
    return pl.DataFrame(
        [each.alias(f"{side}_{each.name.replace(RECORD_ID, 'id')}") for side, own in sides.items() for each in own]
    )


def read_keys(sheet: pl.DataFrame, origin: str) -> list[SampleKey] | None:
    """Return each row's key, or None for a table that `rayem sample` did not write."""
    key, weight, row = (find_column(sheet.columns, [name]) for name in (KEY, WEIGHT, ROW))
    if not key and not row:
        return None
    if lacking := [name for name, found in ((WEIGHT, weight), (KEY, key)) if not found]:
        raise InputError(
            f"{origin}: this sheet from `rayem sample` has lost {' and '.join(map(repr, lacking))}, so its pairs "
            "cannot be weighed. Copy the labels into the original sheet, whose last columns are hidden."
        )
    try:
        keys = [SampleKey.read(text) for text in as_text(sheet[str(key)]).fill_null("")]
    except (ValueError, TypeError):
        raise InputError(f"{origin}: the column {KEY!r} is not as `rayem sample` wrote it. Restore it.") from None
    if _stand_in_other_rows(sheet, keys, row):
        raise InputError(
            f"{origin}: the hidden columns {KEY!r} and {WEIGHT!r} no longer fit their rows, as when the others were "
            f"sorted without them. Sort the visible columns back by {ROW!r}, or undo the sorting."
        )
    return keys


def _stand_in_other_rows(sheet: pl.DataFrame, keys: list[SampleKey], row: str | None) -> bool:
    """A spreadsheet may have changed the visible ids, but never into those of another pair of the sheet."""
    if row and whole_numbers(as_text(sheet[row])).to_list() != [str(key.row) for key in keys]:
        return True
    if not {"left_id", "right_id"} <= set(sheet.columns):
        return False
    own = [(key.left[RECORD_ID], key.right[RECORD_ID]) for key in keys]
    shown = zip(as_text(sheet["left_id"]), as_text(sheet["right_id"]), strict=True)
    known = set(own)
    return sum(pair != expected and pair in known for pair, expected in zip(shown, own, strict=True)) > 1


def without_apostrophes(labels: pl.DataFrame) -> pl.DataFrame:
    """Undo the mark that keeps a spreadsheet from running an id, a source or a name as a formula."""
    return labels.with_columns(pl.col(pl.String).str.replace(r"^'(\s*[=+\-@])", "$1"))
