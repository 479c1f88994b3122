"""Read a sheet of sampled pairs after people have filled it in, perhaps by half, and a spreadsheet has saved it."""

import json
from dataclasses import dataclass, field, replace

import polars as pl

from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.options import Columns
from rayem.datasets.pairs import PairTable
from rayem.datasets.values import as_labels, as_scores, as_text, refuse_rows
from rayem.errors import InputError
from rayem.notices import Notices
from rayem.schema import STRATUM

WEIGHT = "sampling_weight"
KEY = "sample_key"
_KEY_START = "rayem1-"
"""It gives the sheet's format version, and keeps a spreadsheet from taking the key for a number."""
_RANK = "(rank)"
_SIZE = "(size of the sheet)"
_UNSURE = r"(?i)^(unsure|not sure|maybe|unclear|unknown|don.t know|skip|\?+)$"


def sample_keys(left: pl.DataFrame, right: pl.DataFrame, two_id_spaces: bool, scores: pl.Series) -> pl.Series:
    """Each pair's ids and sources in a form that no spreadsheet changes, as it does `007` or a long number in a CSV.

    A key also holds the pair's rank among the sheet's scores, and the size of the sheet.
    """
    rows = zip(left.to_dicts(), right.to_dicts(), scores.rank("ordinal") - 1, strict=True)
    texts = pl.Series([json.dumps([two_id_spaces, *row, len(scores)]) for row in rows])
    return (_KEY_START + texts.str.encode("hex")).alias(KEY)


def with_ids_as_sampled(pairs: PairTable) -> PairTable:
    """A sheet's ids and sources come from its keys. Any other table stays as it is."""
    if (name := find_column(pairs.own.columns, [KEY])) is None or not find_column(pairs.own.columns, [WEIGHT]):
        return pairs
    keys = as_text(pairs.own[name])
    try:
        decoded = [json.loads(bytes.fromhex(key.removeprefix(_KEY_START))) for key in keys.fill_null("")]
        two_id_spaces, left, right, ranks, sizes = zip(*decoded, strict=True)
    except (ValueError, TypeError):
        raise InputError(f"{pairs.origin}: the column {KEY!r} is not as `rayem sample` wrote it. Restore it.") from None
    repeated = ~pl.Series([json.dumps(each[1:3]) for each in decoded]).is_first_distinct()
    refuse_rows(repeated, keys, pairs.origin, "a pair that is listed twice", "Keep one label for each.")
    own = pairs.own.with_columns(pl.Series(_RANK, ranks), pl.Series(_SIZE, sizes))
    sides = [side.with_columns(pl.DataFrame(list(own))) for side, own in ((pairs.left, left), (pairs.right, right))]
    return replace(
        pairs,
        left=sides[0],
        right=sides[1],
        own=own,
        two_id_spaces=two_id_spaces[0],
        id_columns=pairs.id_columns or (KEY,),
    )


def weight_column(pairs: PairTable, columns: Columns) -> str | None:
    if columns.weight:
        return need_column(pairs.own.columns, columns.weight, pairs.origin, "--weight")
    return find_column(pairs.own.columns, [WEIGHT])


@dataclass
class Review:
    """The labels and weights of a sample, tallied while its chunks pass."""

    origin: str
    labelled: int = 0
    blank: int = 0
    unsure: int = 0
    all_weight: float = 0.0
    labelled_weight: float = 0.0
    _sheet: list[pl.DataFrame] = field(default_factory=list)
    """The rank, weight and row of each pair, if the sample is a sheet from `rayem sample`."""

    def read(self, own: pl.DataFrame, label: str, weight: str, rows: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Whether each pair is a match, which is null where the reviewer has not said; and its weight."""
        given = own[label]
        weights = own[weight]
        text = as_text(given)
        numbers = as_scores(weights.fill_null(0), self.origin)
        refuse_rows(numbers <= 0, weights, self.origin, "a weight that is not above 0", "Restore the weights.")
        unsure = text.str.contains(_UNSURE).fill_null(False)
        said = text.is_not_null() & ~unsure
        labels = as_labels(text.zip_with(said, pl.repeat("0", len(text), eager=True)), self.origin) == 1
        self.labelled = self.labelled + int(said.sum())
        self.unsure = self.unsure + int(unsure.sum())
        self.blank += text.null_count()
        self.all_weight += float(numbers.sum())
        self.labelled_weight += float(numbers.filter(said).sum())
        if _RANK in own.columns:
            self._sheet.append(own.select(_RANK, _SIZE, row=rows, weight=numbers, said=said))
        return labels.zip_with(said, labels.clear(len(labels))), numbers

    def finish(self, notices: Notices) -> None:
        """Say what was left out."""
        if not self.labelled:
            raise InputError(f"{self.origin}: no pair has a label yet. Fill in its column `label` with yes or no.")
        if self.blank:
            notices.add(
                f"{self.origin}: {self.blank:,} rows have no label yet. The {self.labelled:,} labelled ones stand for "
                "them, which is sound if the sheet was filled in from the top, and no hard pair was skipped."
            )
        if self.unsure:
            notices.add(
                f"{self.origin}: {self.unsure:,} rows are marked unsure, and are left out. Such pairs are often the "
                "hard ones, so the figures may flatter the matcher."
            )
        notices.add(
            f"The figures are weighted estimates from {self.labelled:,} labels. About {3 * self.labelled:,} more would "
            "halve their intervals."
        )

    def weighed(self, labelled: pl.DataFrame) -> pl.DataFrame:
        """The labelled pairs, known by their `row`, with a `weight` by which they stand for the whole sample.

        Those of a whole sheet also get a `stratum`, and stand for the unlabelled pairs in it. Where rows were deleted,
        or two sheets joined, the strata are unknown, and all weights are scaled alike.
        """
        scale = self.all_weight / self.labelled_weight
        if not self._sheet:
            return labelled.with_columns(pl.col("weight") * scale)
        sheet = pl.concat(self._sheet).sort(_RANK)
        if not (sheet[_SIZE] == sheet.height).all() or sheet[_RANK].is_duplicated().any():
            return labelled.with_columns(pl.col("weight") * scale * sheet[_SIZE].mean() / sheet.height)
        sheet = sheet.with_columns(stratum=(pl.col("said").cum_sum().clip(1) - 1).cast(pl.Int64) // STRATUM)
        stands_for = (pl.sum("weight") / pl.col("weight").filter("said").sum()).over("stratum")
        sheet = sheet.select("row", "stratum", weight=pl.col("weight") * stands_for)
        return labelled.drop("weight").join(sheet, on="row", how="left", maintain_order="left")
