"""Files of labelled pairs as reviewers return them: filled in by half, sorted, cut short, and several to a pair."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from rayem.datasets.formats.ditto import is_ditto_text
from rayem.datasets.formats.in_memory import InMemory, Input
from rayem.datasets.formats.tables import find_column, header_of, need_column, read_table
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.pairs import LABEL_NAMES, PairTable, is_pair_column, split_sides
from rayem.datasets.record_keys import SPLINK_SOURCE
from rayem.datasets.review_sheets import KEY, ROW, WEIGHT, SampleKey, id_columns, read_keys, without_apostrophes
from rayem.datasets.values import as_scores, as_text, refuse_rows, truths
from rayem.errors import InputError
from rayem.notices import Notices
from rayem.schema import RECORD_ID, SOURCE
from rayem.storage import Location, fingerprint

PURPOSE, REVIEWER = "purpose", "reviewer"
MODEL_LABELLED = "model-labelled"
"""It starts the `reviewer` of an answer that a language model gave."""
TEACH, CHECK, ENTITY = "teach", "check", "entity"
DRAW, SILENT = "(draw)", "(silent)"
"""The sample that a pair was drawn in; and whether it was skipped or left in doubt, and not merely never reached."""
_PAIR, _PLACE, _SIZE, _ANSWERED, _TURN = "(pair)", "(place)", "(size)", "(answered)", "(turn)"
_NO_CHECKS = (
    f"none of its labelled pairs is a check with a {WEIGHT!r}, so they are no random sample, and give no estimate. "
    "Draw one with `rayem sample`, or with `rayem label --check`."
)
_KNOWS_ROW = "(knows its row)"
_UNSURE = r"^(u|unsure|not sure|uncertain|maybe|unclear|unknown|don.t know|skip|\?+)$"
_NO = r"^(no[ -]?match|not an? match|non match)$"


@dataclass(frozen=True, eq=False)
class Answers(InMemory):
    """Each answered or drawn pair once for each draw, with `label`, `WEIGHT`, `PURPOSE`, `DRAW` and `SILENT`.

    The label is null where nobody has said, and the weight where the pair is of no random sample.
    """

    two_id_spaces: bool = False
    drawn_from: dict[str, list[str]] = field(default_factory=dict)
    """The fingerprints of the versions that each draw was made from, where its keys have them."""

    def __str__(self) -> str:
        return self.name

    def pairs(self, columns: Columns) -> PairTable:
        return split_sides(self.table, columns, self.name)


def is_review(file: Input, columns: Columns, options: ReadOptions) -> bool:
    """Tell whether the file has the columns of a weighted sample, or of a file that `rayem label` wrote."""
    if isinstance(file, Location) and is_ditto_text(file):
        return False
    header = header_of(file, options, lambda name: is_pair_column(columns, name))
    return bool(find_column(header, [columns.weight, WEIGHT, KEY, ROW]))


def read_answers(files: Sequence[Input], columns: Columns, options: ReadOptions, notices: Notices) -> Answers:
    """Pool the files. A pair on which they disagree is reported, and counts as unsure."""
    origin = " and ".join(map(str, files))
    tables, keys = [], []
    for file in files:
        for part in _parts(file, columns, options):
            table, own = _read(part, str(file), columns)
            tables.append(table)
            keys += own
    table = _pooled(pl.concat(tables, how="diagonal_relaxed"), origin, notices)
    table = _with_gaps(table, origin)
    drawn_from = {key.draw: key.drawn_from or [] for key in keys if key.draw}
    table = table.drop(_PAIR, _PLACE, _SIZE, _ANSWERED, _TURN, _KNOWS_ROW)
    return Answers(origin, table, any(key.two_id_spaces for key in keys), drawn_from)


def read_corrections(files: Sequence[Input], columns: Columns, options: ReadOptions) -> list[PairTable]:
    """Return each yes and no as it was given, with its `label`. They need be no sample, and may disagree."""
    parts = [(str(file), part) for file in files for part in _parts(file, columns, options)]
    tables = [(origin, _read(part, origin, columns)[0].drop_nulls("label")) for origin, part in parts]
    return [split_sides(table, columns, origin) for origin, table in tables if table.height]


def _parts(file: Input, columns: Columns, options: ReadOptions) -> list[pl.DataFrame]:
    """In a file from `rayem label`, only the checks have keys. They are read apart from the rest."""
    table, _ = read_table(file, options, lambda name: is_pair_column(columns, name))
    if not {PURPOSE, KEY} <= set(table.columns):
        return [table]
    parts = table.drop_nulls(KEY), without_apostrophes(table.filter(pl.col(KEY).is_null()).drop(KEY))
    return [part for part in parts if part.height]


def _read(table: pl.DataFrame, origin: str, columns: Columns) -> tuple[pl.DataFrame, list[SampleKey]]:
    keys = read_keys(table, origin) or []
    label = need_column(
        table.columns, columns.label or find_column(table.columns, LABEL_NAMES) or "label", origin, "--label"
    )
    weight = columns.weight and need_column(table.columns, columns.weight, origin, "--weight")
    weight = weight or find_column(table.columns, [WEIGHT])
    purpose = find_column(table.columns, [PURPOSE])
    own = [*_labels(table[label], origin), _weights(table, weight, keys, origin)]
    by_weight = pl.when(pl.col(WEIGHT).is_null()).then(pl.lit(TEACH)).otherwise(pl.lit(CHECK))
    given = as_text(table[purpose]).str.to_lowercase() if purpose else None
    dropped = [label, weight, purpose, *(find_column(table.columns, [name]) for name in (KEY, ROW))]
    table = (
        table.drop(filter(None, dropped)).with_columns(own).with_columns(pl.coalesce(given, by_weight).alias(PURPOSE))
    )
    table = table.with_columns(id_columns(keys) if keys else [])
    pairs = _pair_names(split_sides(table, columns, origin))
    # Two copies of one draw are known by their pairs, where no key names it.
    unnamed = fingerprint(pairs.sort().to_list())
    table = table.with_columns(
        pairs,
        pl.Series(DRAW, [key.draw or unnamed for key in keys] or [unnamed] * table.height),
        pl.Series(_PLACE, [key.row or at for at, key in enumerate(keys, 1)] or [None] * table.height, pl.Int64),
        pl.lit(bool(keys and keys[0].row)).alias(_KNOWS_ROW),
        pl.Series(_SIZE, [key.size for key in keys] or [None] * table.height, pl.Int64),
    )
    # A sample of the user's own may have been drawn with replacement.
    is_own_sample = pl.col(WEIGHT).is_not_null() & (not keys)
    return table.with_columns((pl.int_range(pl.len()).over(_PAIR) * is_own_sample).alias(_TURN)), keys


def _labels(given: pl.Series, origin: str) -> list[pl.Series]:
    """Return whether each pair is a match, which is null without an answer or with `unsure`; and if it has any."""
    text = as_text(given).str.to_lowercase()
    labels = truths(text.str.replace(_NO, "no"))
    is_unknown = labels.is_null() & ~text.str.contains(_UNSURE).fill_null(True)
    refuse_rows(is_unknown, given, origin, "an unknown label", "Use yes, no or unsure.")
    return [(labels == 1).alias("label"), text.is_not_null().alias(_ANSWERED)]


def _weights(table: pl.DataFrame, name: str | None, keys: list[SampleKey], origin: str) -> pl.Series:
    if keys and all(key.weight for key in keys):
        return pl.Series(WEIGHT, [key.weight for key in keys], pl.Float64)
    if name is None:
        return pl.repeat(None, table.height, dtype=pl.Float64, eager=True).alias(WEIGHT)
    weights = as_scores(table[name].fill_null(0), origin)
    # Only a file that gives each pair's purpose may hold pairs of no sample.
    is_needed = table[name].is_not_null() | (find_column(table.columns, [PURPOSE]) is None)
    refuse_rows((weights <= 0) & is_needed, table[name], origin, "a weight that is not above 0", "Restore the weights.")
    return weights.replace(0, None).alias(WEIGHT)


def _pair_names(pairs: PairTable) -> pl.Series:
    if not pairs.has_ids:
        return pl.int_range(pairs.height, eager=True).cast(pl.String).alias(_PAIR) + f" of {pairs.origin}"
    names = [name for name in (SPLINK_SOURCE, SOURCE, RECORD_ID) if name in pairs.left.columns]
    left, right = (
        side.select(pl.concat_str(names, separator=":", ignore_nulls=True)).to_series()
        for side in (pairs.left, pairs.right)
    )
    return (left + " and " + right).alias(_PAIR)


def _pooled(table: pl.DataFrame, origin: str, notices: Notices) -> pl.DataFrame:
    said = pl.col("label").drop_nulls()
    agreed = pl.when(said.n_unique().over(_PAIR) == 1).then(said.first().over(_PAIR))
    disputed = table.filter(said.n_unique().over(_PAIR) > 1)[_PAIR].unique().sort()
    if len(disputed):
        notices.add(
            f"{origin}: {len(disputed):,} pairs have both a yes and a no, and count as unsure: "
            f"{'; '.join(disputed.head(20))}{'; ...' if len(disputed) > 20 else ''}."
        )
    # An answer from another draw would make the pairs that were in both count for too much.
    is_answered = pl.col(_ANSWERED).any().over(_PAIR, DRAW, PURPOSE)
    table = table.with_columns(is_answered, label=pl.when(is_answered).then(agreed))
    return table.unique([DRAW, _PAIR, _TURN, PURPOSE], keep="first", maintain_order=True)


def _with_gaps(table: pl.DataFrame, origin: str) -> pl.DataFrame:
    """A sheet's rows are shuffled, so any run of them is a random sample. A gap within the run need not be."""
    place, answered = pl.col(_PLACE), pl.col(_ANSWERED)
    first, last = place.filter(answered).min().over(DRAW), place.filter(answered).max().over(DRAW)
    is_within = place.is_between(first, last).fill_null(False)
    table = table.with_columns((pl.col("label").is_null() & (answered | is_within)).alias(SILENT))
    if not table["label"].count():
        raise InputError(f"{origin}: no pair has a label yet. Fill in its column `label` with yes or no.")
    if deleted := table.select((last - first + 1 - is_within.sum().over(DRAW)).max()).item():
        raise InputError(
            f"{origin}: {deleted:,} rows are missing between the labelled ones, as after a filter, so the rest are no "
            "random sample. Give the whole sheet, with all its rows."
        )
    is_short = pl.col(_SIZE) > pl.len().over(DRAW)
    # Where the keys know their rows, rows that are missing between others were refused above.
    has_gaps = (~answered & (is_within | place.is_null())) | (is_short & ~pl.col(_KNOWS_ROW))
    if (
        table["label"].drop_nulls().n_unique() == 1
        and table.select((has_gaps & pl.col(WEIGHT).is_not_null()).any()).item()
    ):
        word, other = ("yes", "no") if table["label"].any() else ("no", "yes")
        raise InputError(
            f"{origin}: every label is {word}, and other rows are blank or missing. If a blank means {other}, write "
            f"{other} there. Otherwise label the rows from the top, and skip none."
        )
    return table.with_columns(pl.col(WEIGHT) * (pl.col(_SIZE) / pl.len().over(DRAW)).fill_null(1))


def _checks(answers: Answers) -> pl.DataFrame:
    return answers.table.filter(pl.col(WEIGHT).is_not_null(), pl.col(PURPOSE) == CHECK)


def checks_of(answers: Answers, notices: Notices) -> Answers:
    """Return the pairs that give an estimate."""
    if not _checks(answers)["label"].count():
        raise InputError(f"{answers}: {_NO_CHECKS}")
    say_what_checks_show(answers, notices)
    return replace(answers, table=_checks(answers))


def say_what_checks_show(answers: Answers, notices: Notices) -> None:
    table = _checks(answers)
    if not (labelled := table["label"].count()):
        notices.add(f"{answers}: {_NO_CHECKS}")
        return
    silent = int(table[SILENT].sum())
    if blank := table.height - labelled - silent:
        notices.add(f"{answers}: {blank:,} rows have no label yet. The {labelled:,} labelled ones stand for them.")
    if silent:
        notices.add(
            f"{answers}: {silent:,} rows are marked unsure, or were skipped. They are left out of the figures, and "
            "widen the intervals as far as their labels could move them."
        )
    notices.add(
        f"The figures are weighted estimates from {labelled:,} labels. About {3 * labelled:,} more would halve their "
        "intervals."
    )
