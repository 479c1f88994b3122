"""The sentences that say which groups a matcher serves worse, and how sure that is."""

from collections.abc import Iterator

import polars as pl

from rayem.reporting.digest import Digest, first_row
from rayem.reporting.wording import MEASURE_MEANINGS, Row, counted, listed, percent

_NAMED = 12
"""The most groups that one sentence names."""


def quoted(names: list[str], most: int = _NAMED) -> str:
    return listed([f"“{name}”" for name in names], most)


def worst_served(digest: Digest) -> Iterator[str]:
    if not digest.fairness.height:
        yield "No groups were named, so that is not known."
        return
    if worst := first_row(digest.served_by_best.drop_nulls("disparity")):
        yield from _verdicts(digest, worst)
    else:
        yield "No group's rates are defined on this test."
    if digest.chosen is None:
        yield from _other_matchers(digest)


def _verdicts(digest: Digest, worst: Row) -> Iterator[str]:
    unfair, uncertain, fair = map(digest.groups_that_are, ("unfair", "uncertain", "fair"))
    measures = " or ".join(MEASURE_MEANINGS[each] for each in digest.advice[0])
    if unfair:
        yield (
            f"{counted(len(unfair), 'group is', 'groups are')} shown to be treated unfairly, with a disparity in "
            f"{measures} above the limit of {digest.limit}: {quoted(unfair)}."
        )
    else:
        yield f"No group is shown to be treated unfairly, which means a disparity in {measures} above {digest.limit}."
    if worst["disparity"] > 0:
        measure = MEASURE_MEANINGS[worst["measure"]]
        pairs = counted(worst["support"], "pair")
        against = "overall" if worst["reference"] == "overall" else f"for {worst['reference']}"
        rates = f"is {percent(worst['rate'])} ({pairs}), against {percent(worst['reference_rate'])} {against}. That is"
        kind = "relative disparity" if digest.options.disparity == "ratio" else "disparity"
        verb = "has" if worst["rate"] is None else rates
        yield f"For “{worst['name']}”, {measure} {verb} a {kind} of {digest.disparity(worst)}."
    if uncertain:
        yield f"There is too little evidence to tell for {quoted(uncertain, 3)}."
    if fair:
        yield f"{counted(len(fair), 'group is', 'groups are')} shown to be within the limit."
    if not unfair and (digest.best["f1"] or 0) < digest.options.accurate_f1 / 2:
        yield "F1 is low, though, and a matcher that fails every group alike also looks fair."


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
