"""A run's answer, in plain sentences. Figures are in points, with 95% intervals in brackets."""

from collections.abc import Iterator

import polars as pl

from rayem.reporting import table_answer
from rayem.reporting.digest import SCENARIO_MEANINGS, Digest, Row, percent, with_range
from rayem.schema import ENSEMBLE, ratio_name

MEASURE_MEANINGS = {
    "AP": "accuracy",
    "SP": "share of pairs called a match",
    "TPRP": "recall",
    "TNRP": "true negative rate",
    "FPRP": "false positive rate",
    "FNRP": "miss rate",
    "PPVP": "precision",
    "NPVP": "negative predictive value",
    "FDRP": "false discovery rate",
    "FORP": "false omission rate",
    "EO": "equalised odds",
}


def answer(digest: Digest) -> list[tuple[str, str]]:
    """Each question with its answer."""
    if not digest.top.height:
        return [("What happened?", "No trial finished, so there is nothing to report.")]
    whole = digest.of_whole_table
    parts = {
        "Which matcher?": _matcher,
        "How good is it?": table_answer.accuracy if whole else _accuracy,
        "Where are matches lost?": table_answer.losses,
        "Which threshold?": table_answer.threshold if whole else _threshold,
        "Who is served worst?": _fairness,
        "Is this a forecast of production?": _forecast,
    }
    return [(question, text) for question, sentences in parts.items() if (text := " ".join(sentences(digest)))]


def _forecast(digest: Digest) -> Iterator[str]:
    if not digest.of_whole_table and not digest.is_audit:
        yield (
            "No. These pairs are sampled, which serves to compare matchers. A whole table has more look-alikes, and "
            "one false link joins two clusters, so this threshold is not for merging records. For a forecast, and a "
            "threshold to ship, sweep the records with --whole-table."
        )


def _matcher(digest: Digest) -> Iterator[str]:
    best, others = digest.best, digest.top.slice(1).filter(pl.col("matcher") != ENSEMBLE)
    alike = pl.col("validated_on").eq_missing(best["validated_on"])
    rivals, apart = others.filter(alike)["matcher"].to_list(), others.filter(~alike)["matcher"]
    if len(apart):
        among = f"the best of the {len(rivals) + 1} matchers that were" if rivals else "the only matcher that was"
        yield f"{best['matcher']} is {among} validated on unseen entities."
        yield f"Validated on seen entities, and so not ranked: {', '.join(apart)}. `folds: always` ranks them too."
    elif not rivals:
        yield f"{best['matcher']} is the only matcher in this run."
    elif best["valid_f1"] is None:
        yield f"With no validation pairs, none can be chosen. {best['matcher']} has the highest F1 on this test."
    else:
        yield f"{best['matcher']} is the best of {len(rivals) + 1} on validation."
    if best["transductive"]:
        yield "It is transductive: it reads the whole unlabelled record table, and not only the pair."
    if rivals and (gap := digest.comparison(best["matcher"], rivals[0])):
        sure = "more than chance explains" if gap["differ"] else "so the two cannot be told apart"
        yield f"Its test F1 minus that of the runner-up, {rivals[0]}, is {_gap(gap)}, {sure}."
    if gap := digest.comparison(ENSEMBLE, best["matcher"]):
        yield f"Choosing a matcher per group changes F1 by {_gap(gap)}."


def _gap(row: Row) -> str:
    return with_range(row, "f1_difference", "difference")


def _accuracy(digest: Digest) -> Iterator[str]:
    best = digest.best
    yield (
        f"On {SCENARIO_MEANINGS[best['scenario']]}, at {ratio_name(best['test_ratio'])}, its F1 is "
        f"{with_range(best, 'f1')}: it finds {best['tp']:,} of {best['tp'] + best['fn']:,} matches, and makes "
        f"{best['fp']:,} false ones."
    )
    easiest = digest.selected.filter(trial=best["trial"]).row(0, named=True)
    if (easiest["scenario"], easiest["test_ratio"]) != (best["scenario"], best["test_ratio"]):
        where = f"{SCENARIO_MEANINGS[easiest['scenario']]} at {ratio_name(easiest['test_ratio'])}"
        yield f"On {where} it is {with_range(easiest, 'f1')}."
    if best["scenario"] != "open":
        yield "No test here is known to hold only unseen entities, where F1 is often much lower."
    for row in digest.at_headline("projections").iter_rows(named=True):
        if row["trial"] == best["trial"] and row["projected_ratio"] > 1.1 * row["test_ratio"]:
            ratio = ratio_name(row["projected_ratio"])
            yield f"At {ratio} it would be {with_range(row, 'f1')}, if the further non-matches are as hard as these."
    for row in digest.at_headline("blocking").iter_rows(named=True):
        if row["trial"] == best["trial"] and row["attribute"] is None:
            yield f"Blocking proposed {row['proposed']:,} of the {row['matches']:,} matches."


def _threshold(digest: Digest) -> Iterator[str]:
    best = digest.best
    if best["policy"] == "fixed":
        yield f"Scores above the fixed {best['threshold']:.6g} count as matches. Tuning needs validation pairs."
        return
    yield (
        f"Call a pair a match when its score is above {best['threshold']:.6g}. That gave the best F1 on validation at "
        f"this ratio, {percent(best['valid_f1'])}."
    )
    same_test = {key: best[key] for key in ("trial", "scenario", "test_ratio")}
    for row in digest.table("results").filter(**same_test).iter_rows(named=True):
        if row["threshold"] != best["threshold"]:
            kind = "the fixed" if row["policy"] == "fixed" else "the best one that was fair on validation,"
            yield f"At {kind} {row['threshold']:.6g}, test F1 is {with_range(row, 'f1')}."


def _fairness(digest: Digest) -> Iterator[str]:
    rows, limit = digest.worst_served.filter(trial=digest.best["trial"]), f"{100 * digest.options.limit:g}"
    if not digest.fairness.height:
        yield "No groups were named. Give --group to find out."
        return
    if not rows.height:
        yield "No group's rates are defined on this test."
        return
    worst, measures = rows.row(0, named=True), " or ".join(MEASURE_MEANINGS[each] for each in digest.advice[0])
    if worst["disparity"] > 0:
        measure = MEASURE_MEANINGS[worst["measure"]]
        against = "overall" if worst["reference"] == "overall" else f"for {worst['reference']}"
        rates = f" is {percent(worst['rate'])} against {percent(worst['reference_rate'])} {against},"
        yield (
            f"“{worst['name']}”. Its {measure}{rates if worst['rate'] is not None else ' has'} a disparity of "
            f"{with_range(worst, 'disparity')}, from {worst['support']:,} pairs."
        )
    verdicts = rows.group_by("name").agg(
        unfair=(pl.col("verdict") == "unfair").any(), fair=(pl.col("verdict") == "fair").all()
    )
    unfair, fair, count = int(verdicts["unfair"].sum()), int(verdicts["fair"].sum()), digest.fairness["name"].n_unique()
    yield (
        f"Of {count:,} groups, {unfair:,} surely fall more than {limit} points short on {measures}, {fair:,} surely do "
        f"not, and for {count - unfair - fair:,} the evidence is too thin to say."
    )
    if digest.best["quadrant"] == "inaccurate, fair":
        yield "The matcher is inaccurate, though, and failing every group alike is no pass."
