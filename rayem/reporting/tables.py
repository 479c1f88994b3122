"""A run's figures as tables of text, for the terminal, the report, Markdown and LaTeX."""

import polars as pl

from rayem.reporting.digest import Digest, group_name, percent, with_range
from rayem.schema import GIVEN_CLUSTERS, ratio_name


def _text(header: list[str], rows: list) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=dict.fromkeys(header, pl.String), orient="row")


def in_words(table: pl.DataFrame) -> pl.DataFrame:
    """Any small table as text. Fractions are shares, shown as percentages."""

    def shown(value: object) -> object:
        return f"{value:.1%}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else value

    return _text([name.replace("_", " ") for name in table.columns], [list(map(shown, row)) for row in table.rows()])


def f1_table(digest: Digest) -> pl.DataFrame:
    if not digest.top.height:
        return _text(["matcher", "scenario"], [])
    if digest.of_whole_table:
        return _whole_table(digest)
    ratios, rows = digest.selected["test_ratio"].unique().sort().to_list(), []
    for matcher in digest.matchers:
        for (scenario,), own in digest.selected.filter(matcher=matcher).group_by("scenario", maintain_order=True):
            cells = {row["test_ratio"]: with_range(row, "f1") for row in own.iter_rows(named=True)}
            rows.append([matcher + " (transductive)" * own["transductive"][0], scenario, *map(cells.get, ratios)])
    return _text(["matcher", "scenario", *map(ratio_name, ratios)], rows)


def _whole_table(digest: Digest) -> pl.DataFrame:
    rows = [
        [
            matcher + " (transductive)" * row["transductive"],
            row["scenario"],
            *(with_range(row, name) for name in ("f1", "precision", "recall")),
            *(percent(row[name]) for name in ("bcubed_f1", "exact_entities")),
            f"{row['largest_cluster']:,}" if row["largest_cluster"] else "-",
        ]
        for matcher in digest.matchers
        for row in digest.selected.filter(matcher=matcher).iter_rows(named=True)
    ]
    return _text(["matcher", "scenario", "F1", "precision", "recall", "B-cubed", "exact", "largest"], rows)


def loss_table(digest: Digest) -> pl.DataFrame:
    """Where the best matcher loses matches: of all pairs, and then of the groups that lose the largest share."""
    if not (rows := digest.of_best("losses")).height:
        return rows
    order = [
        pl.col("attribute").is_not_null(),
        pl.col("matches") < digest.options.min_support,
        pl.col("found") / pl.col("matches"),
    ]
    rows = rows.filter(pl.col("matches") > 0, pl.col("lens").is_in(["single", digest.lens])).sort(
        order, maintain_order=True
    )
    return in_words(rows.select(group_name().alias("group"), "matches", "found", "^lost_to_.*$", "blocking_recall"))


def entity_table(digest: Digest, most: int) -> pl.DataFrame:
    """The best matcher's worst merged clusters and worst split entities."""
    if not (rows := digest.of_best("entities")).height:
        return rows
    rows = rows.filter(pl.int_range(pl.len()).over("mistake") < most)
    into = pl.format("{} {}", "parts", pl.col("mistake").replace({"merged": "entities", "split": "clusters"}))
    return in_words(
        rows.select(
            "mistake",
            entity="entity_id",
            records="records",
            parts=into,
            some_of_the_ids=pl.col("example_ids").list.join(", "),
        )
    )


def matcher_table(digest: Digest) -> pl.DataFrame:
    """Each matcher's figures on the headline test."""
    rows = [
        [
            row["matcher"] + " (transductive)" * row["transductive"],
            percent(row["valid_f1"]),
            with_range(row, "f1"),
            percent(row["precision"]),
            percent(row["recall"]),
            "-" if row["clustering"] == GIVEN_CLUSTERS else f"{row['threshold']:.4g}",
            percent(row["worst_disparity"]),
            row["quadrant"] or "-",
        ]
        for row in digest.top.iter_rows(named=True)
    ]
    header = ["matcher", "validation F1", "test F1", "precision", "recall", "threshold", "worst disparity", "quadrant"]
    table = _text(header, rows)
    return table.select(name for name in header if (table[name] != "-").any())


def cost_table(digest: Digest) -> pl.DataFrame:
    """What each matcher costs for a million pairs. A column that no matcher has a figure for is left out."""
    if not digest.table("costs").height:
        return pl.DataFrame()
    names = {f"{name}_per_million": name for name in ("seconds", "tokens", "money")}
    rows = [
        [row["matcher"], with_range(row, "f1")]
        + [
            "-" if row[name] is None else f"{row[name]:,.0f}" if row[name] >= 100 else f"{row[name]:.3g}"
            for name in names
        ]
        for row in digest.top.join(digest.table("costs"), on="trial", maintain_order="left").iter_rows(named=True)
    ]
    table = _text(["matcher", "F1", *names.values()], rows)
    return table.select(name for name in table.columns if (table[name] != "-").any())


def worst_table(digest: Digest, most: int) -> pl.DataFrame:
    rows = [
        [
            row["matcher"],
            row["name"],
            row["measure"],
            f"{percent(row['rate'])} of {row['support']:,}",
            percent(row["reference_rate"]),
            with_range(row, "disparity"),
            row["verdict"],
        ]
        for row in digest.worst_served.filter(pl.col("disparity") > 0).head(most).iter_rows(named=True)
    ]
    return _text(["matcher", "group", "measure", "rate", "reference", "disparity", "verdict"], rows)


def cascade_table(digest: Digest) -> pl.DataFrame:
    """What a cascade passed on: of all pairs, then of the groups that lost most matches to the cheap part."""
    if not (rows := digest.at_headline("cascade")).height:
        return rows
    rows = rows.sort(pl.col("attribute").is_null(), "matches_lost", descending=True, maintain_order=True)
    return in_words(rows.select(group_name().alias("group"), "pairs", "share_passed_on", "matches", "matches_lost"))


def explanation_table(digest: Digest) -> pl.DataFrame:
    """What sets apart the groups for which the best matcher is above the limit."""
    if not (rows := digest.at_headline("explanations")).height:
        return rows
    rows = rows.filter(trial=digest.best["trial"], lens=digest.lens).select(
        group_name().alias("group"),
        above_the_limit_on=pl.col("measures").str.replace_all(",", ", "),
        share_of_training="train_share",
        likeness_of_its_non_matches="likeness",
        of_the_rest="likeness_of_rest",
    )
    return in_words(rows.select(column.name for column in rows if column.count()))


def leak_table(digest: Digest) -> pl.DataFrame:
    if not (rows := digest.table("leaks")).height:
        return rows
    rows = rows.select(
        "set",
        pl.format("1:{}", "ratio").alias("ratio"),
        "pairs",
        "seen_entities",
        "seen_records",
        also_in_training="leaked",
        there_mirrored="leaked_mirrored",
        repeated=pl.col("repeated") + pl.col("mirrored"),
        contradictory="contradictory",
    )
    return in_words(rows.select(column.name for column in rows if column.count()))
