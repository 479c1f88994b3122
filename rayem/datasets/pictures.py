"""Find records' pictures, and decode them to upright RGB."""

import hashlib
import io
import threading
import warnings
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow as pa
from PIL import Image, ImageOps

from rayem.datasets.formats.tables import find_column
from rayem.datasets.record_keys import SEPARATOR
from rayem.datasets.values import as_text, refuse_rows
from rayem.errors import InputError
from rayem.schema import IMAGE, RECORD_ID
from rayem.storage import Location

MAX_PIXELS = 64_000_000
MAX_BYTES = 100 << 20
MISSING = "missing"
BROKEN = "broken"
TOO_LARGE = f"above the limit of {MAX_PIXELS:,} pixels or {MAX_BYTES >> 20} MiB"
_FORMATS = ("JPEG", "PNG", "WEBP")
_ESCAPES = r"^/|^[A-Za-z]:|://|(^|/)\.\.(/|$)|\x00"
_WARNINGS = threading.Lock()
"""Threads decode side by side, and Python's filters of warnings are one for the process."""


class UnusableError(Exception):
    """A picture cannot be used. The message is `MISSING`, `BROKEN` or `TOO_LARGE`."""


@dataclass(frozen=True)
class Pictures:
    """The pictures of a table of records, one for each row. `values` holds their bytes, or their names in `folder`."""

    values: pl.Series
    folder: Location | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | np.ndarray) -> "Pictures":
        return replace(self, values=self.values[rows])

    def content(self, row: int) -> bytes:
        """Return the bytes of a row's picture. Raise `UnusableError` if it is missing or its file is too large."""
        value = self.values[int(row)]
        if value is None:
            raise UnusableError(MISSING)
        if self.folder is None:
            return bytes(value)
        try:
            with (self.folder / value).open() as file:
                if file.size() > MAX_BYTES:
                    raise UnusableError(TOO_LARGE)
                return bytes(file.read())
        except (OSError, pa.ArrowInvalid):
            # A file that is there but cannot be read now, as in a storage outage, must not pass for a missing one.
            if (self.folder / value).exists() and not (self.folder / value).is_folder():
                raise
            raise UnusableError(MISSING) from None

    def decoded(self, row: int) -> Image.Image | None:
        """Return a row's picture upright and in RGB, with transparency over white, or None if it cannot be used."""
        try:
            return _as_rgb(_opened(self.content(row)))
        except UnusableError:
            return None

    def thumbnail(self, row: int, pixels: int = 96) -> bytes | None:
        if (picture := self.decoded(row)) is None:
            return None
        ImageOps.contain(picture, (pixels, pixels)).save(content := io.BytesIO(), "JPEG")
        return content.getvalue()

    def survey(self) -> pl.DataFrame:
        """Return a table with each picture's `checksum`, or else its `problem`. Only the headers are decoded."""
        rows: list[tuple[str | None, str | None]] = []
        for row in range(len(self)):
            try:
                _opened(content := self.content(row))
                rows.append((hashlib.sha256(content).hexdigest()[:32], None))
            except UnusableError as problem:
                rows.append((None, str(problem)))
        return pl.DataFrame(rows, schema={"checksum": pl.String, "problem": pl.String}, orient="row")


def _opened(content: bytes) -> Image.Image:
    try:
        with _WARNINGS, warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            picture = Image.open(io.BytesIO(content), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise UnusableError(TOO_LARGE) from None
    except (OSError, ValueError):
        raise UnusableError(BROKEN) from None
    if picture.width * picture.height > MAX_PIXELS:
        raise UnusableError(TOO_LARGE)
    return picture


def _as_rgb(picture: Image.Image) -> Image.Image:
    try:
        picture = ImageOps.exif_transpose(picture)
        if picture.mode.startswith("I"):
            # Pillow would clip 16-bit grey to white.
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        if picture.has_transparency_data:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
        return picture.convert("RGB")
    except (OSError, ValueError, SyntaxError):
        raise UnusableError(BROKEN) from None


def pictures_of(records: pl.DataFrame, folder: Location | None, origin: str) -> Pictures:
    """Take the records' pictures from the `image` column, or else from the files `<id>.jpg` in `folder`."""
    column = find_column(records.columns, [IMAGE])
    if column and records[column].dtype == pl.Binary:
        return Pictures(records[column])
    if column is None and RECORD_ID not in records.columns:
        raise InputError(f"{origin}: no column {IMAGE!r} and no ids to find pictures by. Add one or the other.")
    if folder is None:
        raise InputError(f"{origin}: this matcher reads pictures, and no `images` folder is beside it. Give --images.")
    names = (
        as_text(records[column]) if column else records[RECORD_ID].str.replace(SEPARATOR, "/") + ".jpg"
    ).str.replace_all(r"\\", "/")
    problem = "a picture outside the pictures folder"
    remedy = f"Give names within {folder}, or another --images."
    refuse_rows(names.str.contains(_ESCAPES).fill_null(False), names, origin, problem, remedy)
    return Pictures(names, folder)


def folder_near(data: Location) -> Location | None:
    """Find the folder `images` in a benchmark's folder or beside a file.

    In the open-world paper's layout, it may stand up to two levels higher.
    """
    folder = data if data.is_folder() else data.parent
    near = [folder, folder.parent, folder.parent.parent] if (folder / "test_om.parquet").exists() else [folder]
    return next((each / "images" for each in near if (each / "images").is_folder()), None)
