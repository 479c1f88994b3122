"""A run's figures as tables of text, for the terminal, the report, Markdown and LaTeX."""

from collections.abc import Iterable

import polars as pl

from rayem.evaluation.fairness.error_ratios import ERRORS
from rayem.reporting.digest import Digest
from rayem.reporting.wording import (
    MEASURE_MEANINGS,
    Row,
    counted,
    error_ratio,
    harmless,
    percent,
    points,
    roughly,
    threshold_of,
    with_range,
)
from rayem.schema import ENSEMBLE, GIVEN_CLUSTERS, ratio_name

ENTITIES = 3
"""The worst merged clusters that are shown, and the worst split entities."""
_SHORT_HEADINGS = {"B-cubed F1": "B-cubed", "exact entities": "exact", "largest cluster": "largest"}


def text_table(header: Iterable[str], rows: Iterable[Iterable[str | None]]) -> pl.DataFrame:
    """Make a table of text, less each column in which every row has only `-`."""
    table = pl.DataFrame(list(map(list, rows)), schema=dict.fromkeys(header, pl.String), orient="row")
    return table.drop(column.name for column in table if table.height and column.eq_missing("-").all())


def in_words(table: pl.DataFrame) -> pl.DataFrame:
    """Write any small table as text. Fractions are shares, and are shown as percentages."""

    def shown(value: str | float | None) -> str | None:
        if isinstance(value, float):
            return percent(value)
        return f"{value:,}" if isinstance(value, int) else value

    return text_table((name.replace("_", " ") for name in table.columns), (map(shown, row) for row in table.rows()))


def _known_in_words(table: pl.DataFrame) -> pl.DataFrame:
    """The same without the columns that have no value."""
    return in_words(table.select(column.name for column in table if column.count()))


def _matcher(row: Row) -> str:
    return f"{row['matcher']} (transductive)" if row["transductive"] else row["matcher"]


def _threshold(digest: Digest, row: Row) -> str:
    if row["matcher"] == ENSEMBLE:
        return "by group"
    return threshold_of(row) if row["clustering"] != GIVEN_CLUSTERS else "-"


def largest_cluster(row: Row) -> str:
    return f"{row['largest_cluster']:,}" if row["largest_cluster"] else "-"


def _selected(digest: Digest) -> list[Row]:
    return [row for matcher in digest.matchers for row in digest.selected.filter(matcher=matcher).to_dicts()]


def f1_table(digest: Digest) -> pl.DataFrame:
    """Each matcher's F1 in each scenario, with a column for each ratio."""
    if not digest.top.height:
        return text_table(["matcher", "scenario"], [])
    if digest.of_whole_table:
        return table_of_tests(digest).rename(_SHORT_HEADINGS, strict=False)
    ratios = digest.selected["test_ratio"].unique().sort()
    cells: dict[tuple[str, str], dict] = {}
    for row in _selected(digest):
        cells.setdefault((_matcher(row), row["scenario"]), {})[row["test_ratio"]] = with_range(row, "f1")
    rows = ([*names, *map(own.get, ratios)] for names, own in cells.items())
    return text_table(["matcher", "scenario", *map(ratio_name, ratios)], rows)


def table_of_tests(digest: Digest) -> pl.DataFrame:
    """Each matcher's figures on each test, with the threshold that they were counted at."""
    rows = (
        [
            _matcher(row),
            row["scenario"],
            "-" if digest.of_whole_table else ratio_name(row["test_ratio"]),
            _threshold(digest, row),
            with_range(row, "f1"),
            with_range(row, "precision", "%"),
            with_range(row, "recall", "%"),
            points(row["bcubed_f1"]),
            percent(row["exact_entities"]),
            largest_cluster(row),
        ]
        for row in _selected(digest)
    )
    return text_table(
        ["matcher", "scenario", "ratio", "threshold", "F1", "precision", "recall", *_SHORT_HEADINGS], rows
    )


def matcher_table(digest: Digest) -> pl.DataFrame:
    """Each matcher's figures on the headline test, and the verdict on its groups."""
    rows = (
        [
            _matcher(row),
            _threshold(digest, row),
            points(row["valid_f1"]),
            with_range(row, "f1"),
            percent(row["precision"]),
            percent(row["recall"]),
            digest.matcher_verdicts.get(row["matcher"], "-"),
        ]
        for row in digest.top.iter_rows(named=True)
    )
    return text_table(["matcher", "threshold", "validation F1", "test F1", "precision", "recall", "verdict"], rows)


def cost_table(digest: Digest) -> pl.DataFrame:
    """What each matcher costs for a million pairs."""

    def cost(value: float | None) -> str:
        if value is None:
            return "-"
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    if not digest.table("costs").height:
        return pl.DataFrame()
    names = ["seconds", "tokens", "money"]
    rows = (
        [row["matcher"], with_range(row, "f1"), *(cost(row[f"{name}_per_million"]) for name in names)]
        for row in digest.top.join(digest.table("costs"), on="trial", maintain_order="left").iter_rows(named=True)
    )
    return text_table(["matcher", "F1", *names], rows)


def group_table(digest: Digest, rows: pl.DataFrame) -> pl.DataFrame:
    """Write these rows of `Digest.worst_served`."""
    cells = (
        [
            row["matcher"],
            row["name"],
            MEASURE_MEANINGS[row["measure"]],
            percent(row["rate"]),
            f"{row['support']:,}",
            percent(row["reference_rate"]),
            digest.disparity(row),
            row["verdict"],
            error_ratio(row),
        ]
        for row in rows.iter_rows(named=True)
    )
    header = ["matcher", "group", "measure", "rate", "pairs", "reference", "disparity", "verdict", "error ratio"]
    return text_table(header, cells)


def small_group_table(digest: Digest) -> pl.DataFrame:
    rows = digest.too_small["name", "support", "pairs_needed"].rows()
    cells = ([name, f"{support:,}", roughly(needed)] for name, support, needed in rows)
    return text_table(["group", "labelled matches", "matches needed"], cells)


def worst_table(digest: Digest, most: int) -> pl.DataFrame:
    return group_table(digest, digest.worst_served.filter(pl.col("disparity") > 0).head(most))


def ordered_losses(digest: Digest) -> pl.DataFrame:
    """The best matcher's losses: of all pairs, and then of the groups, those that lose the largest share first."""
    rows = digest.of_best("losses")
    if not rows.height:
        return rows
    few = pl.col("matches") < digest.options.min_support
    rows = rows.filter(pl.col("matches") > 0, pl.col("lens").is_in(["single", digest.options.first_lens]))
    return rows.sort(pl.col("attribute").is_not_null(), few, pl.col("found") / pl.col("matches"), maintain_order=True)


def loss_table(digest: Digest) -> pl.DataFrame:
    rows = ordered_losses(digest)
    if not rows.height:
        return rows
    return in_words(rows.select(pl.col("name").alias("group"), "matches", "found", "^lost_to_.*$", "blocking_recall"))


def entity_mistake(row: Row) -> str:
    records = counted(row["records"], "record")
    if row["mistake"] == "merged":
        return f"merged: its cluster has {records} of {counted(row['parts'], 'entity', 'entities')}"
    return f"split: its {records} are in {counted(row['parts'], 'cluster')}"


def entity_table(digest: Digest) -> pl.DataFrame:
    """The best matcher's worst merged clusters and worst split entities."""
    rows = digest.of_best("entities")
    if not rows.height:
        return rows
    worst = rows.filter(pl.int_range(pl.len()).over("mistake") < ENTITIES).to_dicts()
    cells = ([row["entity_id"], entity_mistake(row), harmless(", ".join(row["example_ids"]))] for row in worst)
    return text_table(["entity", "mistake", "some of the records"], cells)


def slice_table(digest: Digest) -> pl.DataFrame:
    cells = (
        [
            row["slice"],
            percent(row["share_of_records"]),
            ERRORS[row["measure"]],
            percent(row["share_of_errors"]),
            with_range(row, "rate", "%"),
            error_ratio(row),
            row["step"] or "-",
        ]
        for row in digest.slices.iter_rows(named=True)
    )
    header = ["records where", "share of records", "errors", "share of those", "rate", "error ratio", "lost most to"]
    return text_table(header, cells)


def cascade_table(digest: Digest) -> pl.DataFrame:
    """What a cascade passed on: of all pairs, then of the groups that lost most matches to the cheap part."""
    rows = digest.at_headline("cascade") if digest.chosen is None else digest.of_best("cascade")
    if not rows.height:
        return rows
    rows = rows.sort(pl.col("attribute").is_null(), "matches_lost", descending=True, maintain_order=True)
    return in_words(rows.select(pl.col("name").alias("group"), "pairs", "share_passed_on", "matches", "matches_lost"))


def explanation_table(digest: Digest) -> pl.DataFrame:
    """What sets apart the groups for which the best matcher is above the limit."""
    rows = digest.of_best("explanations")
    if not rows.height:
        return rows
    measures = pl.col("measures").str.split(",")
    is_advised = measures.list.eval(pl.element().is_in(digest.advice[0])).list.any()
    rows = rows.filter((is_advised & (pl.col("lens") == digest.options.first_lens)) | pl.col("surely_unfair")).select(
        pl.col("name").alias("group"),
        measures.list.eval(pl.element().replace(MEASURE_MEANINGS)).list.join(", ").alias("above the limit on"),
        pl.col("train_share").alias("share of training"),
        pl.col("likeness").alias("words shared in its non-matches"),
        pl.col("likeness_of_rest").alias("in other non-matches"),
    )
    return _known_in_words(rows)


def leak_table(digest: Digest) -> pl.DataFrame:
    rows = digest.table("leaks")
    if not rows.height:
        return rows
    rows = rows.select(
        pl.format("{} at 1:{}", "set", "ratio").fill_null(pl.col("set")).alias("test"),
        "pairs",
        "seen_entities",
        "seen_records",
        pairs_also_in_training=pl.col("leaked") + pl.col("leaked_mirrored"),
        repeated_pairs=pl.col("repeated") + pl.col("mirrored"),
        contradictory_pairs="contradictory",
    )
    return _known_in_words(rows)
