"""Check the pictures that matchers will read, embed each once per encoder, and shrink some for the report."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from rayem.compute.compute import Compute, Work
from rayem.compute.vectors import vectors_of
from rayem.datasets.pictures import BROKEN, Pictures, pictures_of
from rayem.errors import InputError
from rayem.evaluation.headline import headline
from rayem.matchers.encoders import Encoder
from rayem.schema import RECORD_ID
from rayem.storage import Location, table_checksum

_SURVEYED = 500
"""The pictures that one task checks."""


def _surveyed(part: tuple[int, Pictures]) -> pl.DataFrame:
    return part[1].survey().with_row_index("row", part[0])


@dataclass(frozen=True)
class CheckedPictures:
    """Pictures, with each one's `checksum` or `problem`."""

    pictures: Pictures
    survey: pl.DataFrame
    compute: Compute

    @classmethod
    def of(cls, pictures: Pictures, compute: Compute) -> "CheckedPictures":
        parts = [(start, pictures[start : start + _SURVEYED]) for start in range(0, len(pictures), _SURVEYED)]
        is_remote = pictures.folder is not None and not pictures.folder.is_local
        work = Work.CHECKING_REMOTE_PICTURES if is_remote else Work.CHECKING_PICTURES
        mapper = compute.mapper(work, len(pictures), {"The pictures' folder": pictures.folder})
        checked = cls(pictures, pl.concat(mapper(_surveyed, parts, "Finding pictures")).sort("row"), compute)
        checked._report(checked.survey["problem"])
        return checked

    @cached_property
    def checksum(self) -> str:
        return table_checksum(self.survey)[:12]

    def vectors(self, encoder: Encoder) -> pl.DataFrame:
        """A vector for each picture."""
        vectors = vectors_of(self.pictures, self.survey["checksum"], encoder, self.compute)
        undecoded = pl.when(pl.col("vector").arr.first().is_nan()).then(pl.lit(BROKEN))
        self._report(vectors.select(pl.coalesce(self.survey["problem"], undecoded)).to_series())
        return vectors

    def _report(self, problems: pl.Series) -> None:
        if not (count := problems.count()):
            return
        folder, kinds = self.pictures.folder, []
        for problem in problems.drop_nulls().unique().sort():
            rows = (problems == problem).arg_true()
            name = self.pictures.values[rows[0]] if folder else None
            kinds.append(f"{len(rows):,} {problem}" + (f", such as {name!r}" if name else ""))
        where = f"in {folder}" if folder else "in the column 'image'"
        said = f"{count:,} of {len(problems):,} pictures {where} cannot be used: {'; '.join(kinds)}."
        if count > len(problems) / 2:
            raise InputError(f"{said} Check --images, and the names in the column 'image' or as <id>.jpg.")
        self.compute.notices.add(f"{said} Their pairs are judged without pictures.")


def thumbnails(
    tables: dict[str, pl.DataFrame], records: pl.DataFrame, folder: Location | None
) -> dict[str, pl.DataFrame]:
    """The table `pictures`, for the mistakes on the headline test, where the records have any."""
    if "mistakes" not in tables:
        return {}
    keys = ["trial", "scenario", "test_ratio", "policy"]
    mistakes = tables["mistakes"].join(headline(tables["results"]), on=keys, how="semi")
    records = records.filter(pl.col(RECORD_ID).is_in(pl.concat(mistakes[["left_id", "right_id"]]).implode()))
    try:
        pictures = pictures_of(records, folder, "")
    except InputError:
        return {}
    small = pl.Series("jpeg", map(pictures.thumbnail, range(len(pictures))), pl.Binary)
    return {"pictures": records.select(RECORD_ID, small).drop_nulls()}
