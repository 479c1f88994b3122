"""Check the pictures that matchers will read, embed each once per encoder, and shrink some for the report."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from rayem.compute.vectors import vectors_of
from rayem.datasets.pictures import BROKEN, Pictures, pictures_of
from rayem.errors import InputError
from rayem.evaluation.headline import headline
from rayem.invocation.invocation import Invocation
from rayem.matchers.encoders import Embedder
from rayem.schema import RECORD_ID
from rayem.storage import Location, table_checksum
from rayem.work import Mapper

_SURVEYED = 500
"""The pictures that one task checks."""
_SURVEY_HERE = 20_000


def _surveyed(part: tuple[int, Pictures]) -> pl.DataFrame:
    return part[1].survey().with_row_index("row", part[0])


@dataclass(frozen=True)
class CheckedPictures:
    """Pictures, with each one's `checksum` or `problem`."""

    pictures: Pictures
    survey: pl.DataFrame
    invocation: Invocation

    @classmethod
    def of(cls, pictures: Pictures, mapper: Mapper | None, invocation: Invocation) -> "CheckedPictures":
        parts = [(start, pictures[start : start + _SURVEYED]) for start in range(0, len(pictures), _SURVEYED)]
        here = len(pictures) <= (_SURVEY_HERE if pictures.folder is None or pictures.folder.is_local else _SURVEYED)
        surveys = (invocation.terminal.mapper if here or mapper is None else mapper)(
            _surveyed, parts, "Finding pictures"
        )
        checked = cls(pictures, pl.concat(surveys).sort("row"), invocation)
        checked._report(checked.survey["problem"])
        return checked

    @cached_property
    def checksum(self) -> str:
        return table_checksum(self.survey)[:12]

    def vectors(self, embedder: Embedder, mapper: Mapper) -> pl.DataFrame:
        """A vector for each picture."""
        vectors = vectors_of(self.pictures, self.survey["checksum"], embedder, mapper, self.invocation.terminal)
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
        self.invocation.notices.add(f"{said} Their pairs are judged without pictures.")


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
