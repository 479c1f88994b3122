"""The sentences that say which groups a matcher serves worse, and how sure that is."""

from collections.abc import Iterator

import polars as pl

from rayem.evaluation.fairness.error_ratios import ERRORS, NOTABLE
from rayem.reporting.digest import Digest, first_row
from rayem.reporting.wording import MEASURE_MEANINGS, Row, counted, error_ratio, listed, percent, roughly

_NAMED = 12
"""The most groups that one sentence names."""
_DESCRIBED = 3
"""The most groups, and the most slices, that get a sentence of their own."""


def quoted(names: list[str], most: int = _NAMED) -> str:
    return listed([f"“{name}”" for name in names], most)


def worst_served(digest: Digest) -> Iterator[str]:
    if not digest.fairness.height:
        yield "No groups were named, so that is not known."
        return
    if digest.served_by_best["disparity"].count():
        yield from _verdicts(digest)
    else:
        yield "No group's rates are defined on this test."
    if digest.chosen is None:
        yield from _other_matchers(digest)


def times_the_errors(row: Row) -> str:
    """Write an error ratio as the end of a sentence, such as `1.9 times (1.6 to 2.3) the misses`."""
    return f"{error_ratio(row, ' times')} the {ERRORS[row['measure']]}"


def _verdicts(digest: Digest) -> Iterator[str]:
    unfair, uncertain, fair = map(digest.groups_that_are, ("unfair", "uncertain", "fair"))
    yield from _unfair(digest, unfair)
    for row in digest.with_more_errors.head(_DESCRIBED).to_dicts():
        rate = f"its {MEASURE_MEANINGS[row['measure']]} is {percent(row['balanced_rate'])}"
        others = percent(row["outside_rate"])
        yield f"“{row['name']}” has {times_the_errors(row)} of the other pairs: {rate}, against {others}."
    supported = digest.served_by_best.filter(pl.col("support") >= digest.options.min_support, pl.col("disparity") > 0)
    if worst := first_row(supported):
        measure = MEASURE_MEANINGS[worst["measure"]]
        pairs = counted(worst["support"], "pair")
        against = "overall" if worst["reference"] == "overall" else f"for {worst['reference']}"
        rates = f"is {percent(worst['rate'])} ({pairs}), against {percent(worst['reference_rate'])} {against}. That is"
        kind = "relative disparity" if digest.options.disparity == "ratio" else "disparity"
        verb = "has" if worst["rate"] is None else rates
        yield f"For “{worst['name']}”, {measure} {verb} a {kind} of {digest.disparity(worst)}."
    small = digest.too_small["name"].to_list()
    if small:
        yield f"{counted(len(small), 'group is', 'groups are')} too small to judge: {quoted(small, 3)}."
        yield f"{_labels_needed(digest)} would settle that, where the smallest has {digest.too_small['support'][0]:,}."
    unsettled = set(small)
    if uncertain := [name for name in uncertain if name not in unsettled]:
        yield f"There is too little evidence to tell for {quoted(uncertain, 3)}."
    if fair:
        yield f"{counted(len(fair), 'group is', 'groups are')} shown to be within the limit on disparities."
    if not unfair and (digest.best["f1"] or 0) < digest.options.accurate_f1 / 2:
        yield "F1 is low, though, and a matcher that fails every group alike also looks fair."


def _labels_needed(digest: Digest) -> str:
    """The matches that each of the groups that are too small needs."""
    needed = digest.too_small["pairs_needed"].to_list()
    span = " to ".join(dict.fromkeys(map(roughly, (min(needed), max(needed)))))
    return f"About {span} labelled matches" + (" in each" if needed[1:] else "")


def _unfair(digest: Digest, unfair: list[str]) -> Iterator[str]:
    more_errors = f"at least {NOTABLE:g} times the errors of the other pairs"
    if not unfair:
        meanings = [f"a disparity above {digest.limit} on any measure"]
        if digest.fairness["error_verdict"].count():
            meanings.append(more_errors)
        yield f"No group is shown to be treated unfairly, which means {', or '.join(meanings)}."
        return
    reasons = [more_errors] if digest.with_more_errors.height else []
    if measures := disparate_measures(digest):
        reasons.append(f"a disparity in {' or '.join(measures)} above the limit of {digest.limit}")
    shown = f"{counted(len(unfair), 'group is', 'groups are')} shown to be treated unfairly"
    yield f"{shown}, with {' or '.join(reasons)}: {quoted(unfair)}."


def disparate_measures(digest: Digest) -> list[str]:
    """The names of the measures on which the best matcher's disparity is shown to be above the limit."""
    measures = digest.served_by_best.filter(disparity_verdict="unfair")["measure"].unique(maintain_order=True)
    return [MEASURE_MEANINGS[each] for each in measures]


def failing_slices(digest: Digest) -> Iterator[str]:
    for row in digest.slices.head(_DESCRIBED).to_dicts():
        yield f"Records where {row['slice']} have {times_the_errors(row)} of the others."
        step = f", and {row['step']} loses the most of their matches" if row["step"] else ""
        yield f"They are {percent(row['share_of_records'])} of the records{step}."
    if digest.slices.height > _DESCRIBED:
        yield f"The report has {counted(digest.slices.height - _DESCRIBED, 'more slice')}."


def _other_matchers(digest: Digest) -> Iterator[str]:
    unfair = digest.verdicts.filter(pl.col("matcher") != digest.best["matcher"], verdict="unfair")
    by_matcher = dict(unfair.group_by("matcher").agg("name").rows())
    # Matchers that fail the same groups share a sentence.
    alike: dict[frozenset[str], list[str]] = {}
    for matcher in (each for each in digest.matchers if each in by_matcher):
        alike.setdefault(frozenset(by_matcher[matcher]), []).append(matcher)
    for matchers in alike.values():
        groups = quoted(by_matcher[matchers[0]], _NAMED if len(alike) < 3 else 3)
        yield f"{listed(matchers, _NAMED)} {'are' if matchers[1:] else 'is'} shown to be unfair to {groups}."
