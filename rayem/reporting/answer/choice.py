"""The sentences that say which matcher is best, and whether its lead is more than chance."""

from collections.abc import Iterator

import polars as pl

from rayem.reporting.digest import Digest
from rayem.reporting.wording import Row, listed, points
from rayem.schema import ENSEMBLE


def best_matcher(digest: Digest) -> Iterator[str]:
    best = digest.best
    others = digest.top.slice(1).filter(pl.col("matcher") != ENSEMBLE)
    tools = others.filter(pl.col("validated_on").is_null() & (best["validated_on"] is not None))["matcher"]
    others = others.filter(~pl.col("matcher").is_in(tools.implode()))
    alike = pl.col("validated_on").eq_missing(best["validated_on"])
    rivals = others.filter(alike)
    apart = others.filter(~alike)["matcher"].to_list()
    yield _ranking(best, rivals, bool(apart))
    if apart:
        yield (
            f"{listed(apart)} {'were' if apart[1:] else 'was'} validated on seen entities, and cannot be ranked beside "
            "it. With `folds: always`, every matcher is ranked."
        )
    if best["transductive"]:
        yield "It is transductive: it reads the whole table of unlabelled records, and not only the pair."
    gap = rivals.height and digest.comparison(best["matcher"], rivals["matcher"][0])
    if gap and (gap["difference"] or best["valid_f1"] is not None):
        yield difference_in_words(gap, "On test, its F1", f"that of the runner-up, {rivals['matcher'][0]}")
    for tool in tools:
        if gap := digest.comparison(best["matcher"], tool):
            yield difference_in_words(gap, "On the same entities, its F1", f"that of the clusters {tool}")
    if gap := digest.comparison(ENSEMBLE, best["matcher"]):
        yield difference_in_words(gap, "With a matcher chosen for each group, F1", f"that of {best['matcher']} alone")


def _ranking(best: Row, rivals: pl.DataFrame, some_are_apart: bool) -> str:
    name = best["matcher"]
    validated = best["valid_f1"] is not None
    if not rivals.height:
        which = "that was validated on unseen entities" if some_are_apart else "in this run"
        return f"{name} is the only matcher {which}."
    merit = "valid_f1" if validated else "f1"
    tied = [row["matcher"] for row in rivals.to_dicts() if abs((row[merit] or 0) - (best[merit] or 0)) < 1e-12]
    tie = f"{listed([name, *tied])} tie for the best F1"
    if validated:
        sentence = f"{tie} on validation." if tied else f"{name} is the best of {rivals.height + 1} on validation."
    else:
        leader = tie if tied else f"{name} has the highest F1"
        sentence = f"No matcher can be chosen without validation pairs. On this test, {leader}."
    return f"{sentence} This answer describes {name}." if tied else sentence


def difference_in_words(gap: Row, subject: str, other: str) -> str:
    value = gap["difference"]
    low = gap["difference_low"]
    high = gap["difference_high"]
    if value is None or abs(value) < 1e-12:
        return f"{subject} is the same as {other}."
    side, ends = ("above", (low, high)) if value > 0 else ("below", (-high, -low))
    said = f"{subject} is {points(abs(value))} points ({points(ends[0])} to {points(ends[1])}) {side} {other}."
    if gap["differ"]:
        return f"{said} That is more than chance explains."
    if ends[0] > 0:
        return f"{said} Where this many matchers are compared, one such gap can still arise by chance."
    return f"{said} The interval includes 0, so the two cannot be told apart."
