"""The answer in five short sentences: what to ship, how good it is, for whom it fails, what is unknown, what to do."""

from collections.abc import Iterator

from rayem.reporting.answer.fairness import quoted, times_the_errors
from rayem.reporting.digest import Digest, first_row
from rayem.reporting.wording import MEASURE_MEANINGS, counted, percent, threshold_of, with_range
from rayem.schema import ENSEMBLE, MODEL_LABELLED_PAIRS, TABLE_CLUSTERS


def lead(digest: Digest) -> Iterator[str]:
    yield _what_to_ship(digest)
    yield _how_good_it_is(digest)
    yield _for_whom_it_fails(digest)
    yield _what_is_unknown(digest)
    yield _what_to_do(digest)


def _is_only_compared(digest: Digest) -> bool:
    return not digest.of_whole_table and not digest.is_audit


def _what_to_ship(digest: Digest) -> str:
    best = digest.best
    name = best["matcher"]
    at = f" at a threshold of {threshold_of(best)}" if digest.has_threshold and name != ENSEMBLE else ""
    if digest.top.height > 1 and best["valid_f1"] is None:
        return f"Nothing here can choose what to ship, so this describes {name}{at}."
    if _is_only_compared(digest):
        return f"The matcher to take further is {name}."
    return f"The candidate to ship is {name}{at}."


def _how_good_it_is(digest: Digest) -> str:
    best = digest.best
    scope = ", among the pairs that were searched" if best["among_searched"] else ""
    return f"It reaches an F1 of {with_range(best, 'f1')} on {digest.meaning(best['scenario'])}{scope}."


def _for_whom_it_fails(digest: Digest) -> str:
    unfair = digest.groups_that_are("unfair")
    others = f", and it fails {counted(len(unfair) - 1, 'more group')}" if unfair[1:] else ""
    if row := first_row(digest.with_more_errors):
        return f"“{row['name']}” gets {times_the_errors(row)}{others}."
    if row := first_row(digest.served_by_best.filter(verdict="unfair")):
        measure = MEASURE_MEANINGS["FNRP" if row["measure"] == "TPRP" else row["measure"]]
        return f"It is unfair to “{row['name']}” in its {measure}{others}."
    if row := first_row(digest.slices):
        return f"Records where {row['slice']} get {times_the_errors(row)}."
    if digest.fairness.height:
        return "It is not shown to fail any named group."
    return "Nothing shows for whom it fails."


def _what_is_unknown(digest: Digest) -> str:
    best = digest.best
    if (best["share_seen"] or 0) < 1 and best["unseen_decisions"]:
        return f"The labels cannot judge {percent(1 - best['share_seen'])} of what it accepts."
    if best["tested"] == MODEL_LABELLED_PAIRS:
        return "Its checks are model-labelled, so how far a person would agree is not known."
    if best["among_searched"]:
        return "More matches may lie beyond that search, and would lower the F1."
    if _is_only_compared(digest):
        return "These sampled pairs do not say how it does on a whole table."
    if not digest.fairness.height:
        return "Its fairness to groups is not known, since none were named."
    if uncertain := digest.groups_that_are("uncertain"):
        return f"The labels are too few to judge {counted(len(uncertain), 'group')}."
    return "How it does on data unlike this is not known."


def _what_to_do(digest: Digest) -> str:
    if unfair := digest.groups_that_are("unfair"):
        return f"Next, read its mistakes for {quoted(unfair[:1])} in the report."
    if digest.slices.height:
        return "Next, read the mistakes of the failing slices in the report."
    if _is_only_compared(digest):
        return "Next, sweep the records with `--whole-table`."
    if not digest.fairness.height:
        return "Next, name a column of groups with `--group`."
    if digest.too_small.height:
        return f"Next, label more matches of {quoted(digest.too_small['name'].to_list(), 1)}."
    if digest.is_audit:
        return "Next, hold later versions to this level with the gate."
    if digest.best["scenario"] == TABLE_CLUSTERS:
        return "Next, resolve your table with its model."
    return "Next, test its clusters too."
