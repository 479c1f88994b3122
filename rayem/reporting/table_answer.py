"""The sentences of an answer that are about a whole table: its forecast, its losses and its threshold."""

from collections.abc import Iterator

import polars as pl

from rayem.reporting.digest import Digest, counted, percent, with_range
from rayem.schema import GIVEN_CLUSTERS, TABLE_CLUSTERS, TABLE_LINKS

_METHODS = {"average": "average linkage", "components": "connected components"}


def accuracy(digest: Digest) -> Iterator[str]:
    best, clustered = digest.best, digest.best["scenario"] == TABLE_CLUSTERS
    tested = "the tested entities" if digest.is_audit else "entities that training never saw"
    yield (
        f"In the whole table, the {'clusters' if clustered else 'links'} of {tested} have an F1 of "
        f"{with_range(best, 'f1')}. Their precision is {with_range(best, 'precision')}, and their recall is "
        f"{with_range(best, 'recall')}."
    )
    if not clustered:
        yield "These links were not merged into clusters, where one false link can join two entities."
        return
    yield (
        f"{percent(best['exact_entities'])}% of the entities are recovered exactly, B-cubed F1 is "
        f"{percent(best['bcubed_f1'])}, and the largest cluster has {counted(best['largest_cluster'], 'record')}."
    )
    for row in digest.of_best("results", TABLE_LINKS).iter_rows(named=True):
        yield f"Before clustering, the links above {row['threshold']:.6g} have an F1 of {with_range(row, 'f1')}."


def losses(digest: Digest) -> Iterator[str]:
    if not (rows := digest.of_best("losses")).height:
        return
    row, clustered = (
        rows.filter(pl.col("attribute").is_null()).row(0, named=True),
        digest.best["scenario"] == TABLE_CLUSTERS,
    )
    yield f"It finds {row['found']:,} of {counted(row['matches'], 'match')}."
    yield f"Blocking loses {row['lost_to_blocking']:,}, which never became candidates."
    yield f"Scoring loses {row['lost_to_scoring']:,}, which scored too low."
    if clustered:
        yield (
            f"Clustering loses {row['lost_to_clustering']:,} that scored high enough, and finds "
            f"{row['found_without_a_link']:,} that had no link of their own."
        )


def threshold(digest: Digest) -> Iterator[str]:
    best = digest.best
    if best["clustering"] == GIVEN_CLUSTERS:
        return
    use = "Call a candidate a match when its score is above"
    if best["scenario"] == TABLE_CLUSTERS:
        use = f"Merge records by {_METHODS[best['clustering']]}, with a threshold of"
    if best["policy"] == "fixed":
        yield f"The figures are at the fixed threshold of {best['threshold']:.6g}. Tuning needs more labelled entities."
        return
    yield f"{use} {best['threshold']:.6g}. That gave the best F1 on validation, {percent(best['valid_f1'])}."
    for row in digest.table("results").filter(trial=best["trial"], scenario=best["scenario"]).iter_rows(named=True):
        if row["threshold"] != best["threshold"]:
            kind = "the fixed" if row["policy"] == "fixed" else "the best one that was fair on validation,"
            largest = (
                f", and the largest cluster has {counted(row['largest_cluster'], 'record')}"
                if row["largest_cluster"]
                else ""
            )
            yield f"At {kind} {row['threshold']:.6g}, test F1 is {with_range(row, 'f1')}{largest}."
    if not digest.is_audit and best["scenario"] == TABLE_CLUSTERS:
        yield f"`rayem resolve` applies all these steps, given this run's folder models/{best['trial']}."
