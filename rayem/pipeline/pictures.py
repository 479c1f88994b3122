"""Check the pictures that matchers will read, embed each once per encoder, and shrink some for the report."""

import uuid
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from rayem.datasets.pictures import BROKEN, Pictures, pictures_of
from rayem.errors import InputError
from rayem.evaluation.headline import headline
from rayem.matchers.picture_encoders import Embedder
from rayem.pipeline.invocation import Invocation
from rayem.pipeline.keys import encoder_key
from rayem.schema import RECORD_ID
from rayem.storage import Location, cache_folder, table_checksum
from rayem.work import Mapper

_SURVEYED, _EMBEDDED = 500, 128
"""The pictures that one task checks, and that one task embeds."""
_SURVEY_HERE = 20_000


def _surveyed(part: tuple[int, Pictures]) -> pl.DataFrame:
    return part[1].survey().with_row_index("row", part[0])


def _embedded(embed: Embedder, part: tuple[pl.Series, Pictures]) -> pl.DataFrame:
    return pl.DataFrame({"checksum": part[0], "vector": embed(part[1])})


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
        """A vector for each picture. A frozen encoder's are cached by the pictures' content, for every later run."""
        cache = (
            Location.of(cache_folder() / "vectors" / encoder_key(embedder.encoder)) if embedder.encoder.frozen else None
        )
        wanted = self.survey.drop_nulls("checksum").unique("checksum", keep="first", maintain_order=True)
        vectors = [
            file.read_table().join(wanted, on="checksum", how="semi") for file in (cache.children() if cache else [])
        ]
        todo = wanted.join(pl.concat(vectors), on="checksum", how="anti", maintain_order="left") if vectors else wanted
        self.invocation.terminal.say(
            f"Pictures: {wanted.height - todo.height:,} have vectors already, {todo.height:,} do not."
        )
        parts = [(part["checksum"], self.pictures[part["row"].to_numpy()]) for part in todo.iter_slices(_EMBEDDED)]
        for part in mapper(partial(_embedded, embedder), parts, "Embedding pictures"):
            vectors.append(part)
            if cache:
                (cache / f"{uuid.uuid4().hex}.parquet").write_table(part)
        table = self.survey.join(
            pl.concat(vectors).unique("checksum"), on="checksum", how="left", maintain_order="left"
        )
        undecoded = pl.when(pl.col("vector").arr.first().is_nan()).then(pl.lit(BROKEN))
        self._report(table.select(pl.coalesce("problem", undecoded)).to_series())
        return table.select("vector")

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
