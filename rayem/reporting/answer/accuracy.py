"""The sentences that say how accurate a matcher is on pairs, and at which threshold."""

from collections.abc import Iterator

import polars as pl

from rayem.reporting.digest import Digest, first_row
from rayem.reporting.wording import Row, counted, percent, points, threshold_of, with_range
from rayem.schema import ENSEMBLE, MODEL_LABELLED_PAIRS, TABLE_CLUSTERS, ratio_name

_CLUSTERINGS = {"average": "average linkage", "components": "connected components"}


def with_threshold(digest: Digest, result: Row) -> str:
    """The words that give a figure's threshold. They follow a comma, and are empty where it has no single one."""
    if not digest.has_threshold or result["matcher"] == ENSEMBLE:
        return ""
    return f", with a threshold of {threshold_of(result)}"


def precision_and_recall(result: Row, called: str) -> Iterator[str]:
    """`called` says which pairs count as found, such as `that it calls a match`."""
    if result["precision"] is None:
        yield f"There are no pairs {called}, so its precision is undefined."
    else:
        precision = with_range(result, "precision", "%")
        yield f"Its precision is {precision}: that share of the pairs {called} are true matches."
    if result["recall"] is None:
        yield "The test holds no true match, so its recall is undefined."
    else:
        recall = f"Its recall is {with_range(result, 'recall', '%')}"
        matches = counted(result["tp"] + result["fn"], "true match")
        if result["among_searched"]:
            yield f"{recall} among the pairs that were searched, and more matches may lie beyond those."
            yield f"It finds about {result['tp']:,} of {matches}, and makes about {result['fp']:,} false ones."
        else:
            yield f"{recall}: it finds {result['tp']:,} of {matches}. It makes {counted(result['fp'], 'false match')}."
    yield from what_labels_see(result)


def what_labels_see(result: Row) -> Iterator[str]:
    if result["tested"] == MODEL_LABELLED_PAIRS:
        yield "Its checks are model-labelled, so these figures say how far it agrees with that model."
    if (share := result["share_seen"]) is None:
        return
    if share < 1:
        yield f"The labels speak for {percent(share)} of its decisions, and the rest widen the intervals."
    elif result["unseen_misses"]:
        yield "The labels speak for all its decisions, but not for all that it may miss, which widens the intervals."
    elif result["tested"] or not result["sampled"]:
        yield "The labels speak for all its decisions."


def spread_over_seeds(digest: Digest) -> Iterator[str]:
    rows = digest.results_like_best("matcher", "scenario", "test_ratio", "policy")
    seeds = rows["seed"].n_unique()
    if seeds > 1 and (f1 := rows["f1"].drop_nulls().to_list()):
        yield (
            f"These figures are of its best trial on validation. Its {rows.height} trials, over {seeds} seeds, have a "
            f"test F1 from {points(min(f1))} to {points(max(f1))}, each at its own threshold."
        )


def on_pairs(digest: Digest) -> Iterator[str]:
    best = digest.best
    yield f"On {digest.where}{with_threshold(digest, best)}, its F1 is {with_range(best, 'f1')}."
    yield from precision_and_recall(best, "that it calls a match")
    yield from spread_over_seeds(digest)
    if overall := first_row(digest.of_best("blocking")):
        yield f"Blocking proposed {overall['proposed']:,} of the {counted(overall['matches'], 'true match')}."
    for row in digest.of_best("projections").iter_rows(named=True):
        if row["projected_ratio"] > 1.1 * row["test_ratio"]:
            yield (
                f"At {ratio_name(row['projected_ratio'])} and the same threshold, F1 would be {with_range(row, 'f1')}, "
                "if the further non-matches are as hard as these."
            )
    easiest = digest.selected.filter(trial=best["trial"]).row(0, named=True)
    if digest.test_of(easiest) != digest.where:
        at = with_threshold(digest, easiest)
        if at != with_threshold(digest, best):
            at += " that was tuned for them"
        yield f"On {digest.test_of(easiest)}{at}, F1 is {with_range(easiest, 'f1')}."
    if digest.is_audit:
        yield "If the matcher was trained on these entities, expect a lower F1 on new ones."
    elif best["scenario"] != "open":
        yield "No test here is known to hold only unseen entities, where F1 is often much lower."


def threshold(digest: Digest) -> Iterator[str]:
    best = digest.best
    if not digest.has_threshold:
        return
    if best["matcher"] == ENSEMBLE:
        yield "Each group has a matcher and a threshold of its own, which the table `ensemble` lists."
        return
    if best["policy"] == "fixed" and best["threshold_given"]:
        yield f"The figures are at your threshold of {threshold_of(best)}."
        for row in digest.results_like_best("trial", "scenario", "test_ratio").filter(policy="tuned").to_dicts():
            yield f"At the tuned threshold, {threshold_of(row)}, test F1 is {with_range(row, 'f1')}."
        return
    if best["among_searched"] and best["policy"] == "fixed":
        yield f"The threshold is {threshold_of(best)}. It is not tuned, since the checks must decide nothing."
        return
    if best["policy"] == "fixed":
        yield f"The figures are at the fixed threshold of {threshold_of(best)}, since there was nothing to tune one on."
        return
    if best["scenario"] == TABLE_CLUSTERS:
        yield f"Merge records by {_CLUSTERINGS[best['clustering']]}, with a threshold of {threshold_of(best)}."
    else:
        yield f"Call a pair a match when its score is above {threshold_of(best)}."
    yield f"It was chosen on validation, where it gave an F1 of {points(best['valid_f1'])}."
    same_test = digest.results_like_best("trial", "scenario", "test_ratio")
    for row in same_test.filter(pl.col("threshold") != best["threshold"]).iter_rows(named=True):
        which = "the fixed threshold" if row["policy"] == "fixed" else "the best threshold that was fair on validation"
        sentence = f"At {which}, {threshold_of(row)}, test F1 is {with_range(row, 'f1')}"
        if row["largest_cluster"]:
            sentence += f", and the largest cluster has {counted(row['largest_cluster'], 'record')}"
        yield f"{sentence}."


def no_forecast(digest: Digest) -> Iterator[str]:
    if not digest.of_whole_table and not digest.is_audit:
        yield (
            "No. These pairs are a sample, which serves to compare matchers. A whole table has more look-alikes, and "
            "one false link joins two clusters, so do not merge records at this threshold."
        )
