"""From reviewed pairs to estimates for all of a table's pairs, by post-stratification (Holt and Smith, 1979).

A *stratum* holds the pairs that the same versions accept, and that the same draws are known to have been made from.
Within one, the labelled pairs stand for all, each in proportion to the inverse of its chance (Hájek, 1971). So no
weight ever crosses a threshold. A stratum's size is known where a draw was made from one of the given versions.
Otherwise it is estimated from the weights (Horvitz and Thompson, 1952), and whatever lies beyond that is unseen.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from rayem.evaluation.inputs import ScoredPairs, ScoredSet
from rayem.evaluation.uncertainty.differences import Differences, Judged
from rayem.evaluation.versions import NOT_PROPOSED, Version, all_pairs
from rayem.packing import unpacked

_STRATUM = ("accepted", "covered")
"""A bit for each version that accepts the pair, and one for each draw that is known to have had it."""


@dataclass(frozen=True, eq=False)
class Review:
    """Every drawn pair, and the versions that are judged by them."""

    answers: pl.DataFrame
    """Each pair's `row`, its records as `pair` and as the population's rows `left` and `right`, its `weight`, its
    `draw`, its `label` or null, whether it is `silent`, and its `score 0`, `score 1` and so on.

    A pair is silent if it was skipped or left in doubt. One that the reviewer never came to is only unlabelled.
    """
    drawn_from: Mapping[str, list[str]]
    """The fingerprints of the versions that each draw was made from, as far as they are known."""
    versions: Sequence[Version]
    """They are in the order of the scores. There are none where only the drawn pairs' scores are known."""
    id_hashes: np.ndarray
    rows: np.ndarray
    """Each record's row in the population."""

    def weighed(self, threshold: float) -> "Weighed":
        scores = self.answers.select("^score \\d+$").to_numpy().T
        prints = [each.fingerprint(self.id_hashes) for each in self.versions]
        draws = self.answers["draw"].unique().sort().to_list()
        sources = [[at for at, own in enumerate(prints) if own in self.drawn_from.get(draw, ())] for draw in draws]

        def strata(scores: np.ndarray) -> dict[str, np.ndarray]:
            covered = np.array([(scores[own] > NOT_PROPOSED).any(axis=0) for own in sources])
            return {"accepted": _bits(scores > threshold), "covered": _bits(covered)}

        bit = pl.col("draw").replace_strict(draws, 1 << np.arange(len(draws)))
        answers = self.answers.with_columns(**strata(scores)).with_columns(covers=(pl.col("covered") & bit) > 0)
        pairs, counts = all_pairs(self.versions)
        known = np.array([each.scores_of(pairs) for each in self.versions] or np.zeros((len(scores), 0)))
        frame = pl.DataFrame({"pair": pairs, "count": counts} | strata(known))
        return Weighed(self, *_weighed(answers, frame), known)


def _bits(flags: np.ndarray) -> np.ndarray:
    return np.asarray((1 << np.arange(len(flags))) @ flags)


def _weighed(answers: pl.DataFrame, frame: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the answers with the `weight` that each stands for, and the frame with each pair's `unseen` part.

    Several draws of one stratum count by their effective sizes. One that reached only a small part of it is left out.
    """
    weight, said, own = pl.col("weight"), pl.col("label").is_not_null(), (*_STRATUM, "draw")
    answers = answers.join(frame.group_by(_STRATUM).agg(size=pl.sum("count")), on=_STRATUM, how="left")
    answers = answers.with_columns(
        reached=pl.when("covers").then("size").otherwise(weight.sum().over(own)) * said.any().over(own),
        labelled=weight.filter(said).sum().over(own),
        squares=weight.filter(said).pow(2).sum().over(own),
    )
    is_full = (pl.col("reached") > pl.max("reached").over(_STRATUM) / 2) & (pl.col("labelled") > 0)
    is_used = is_full & (pl.col("covers") | ~(pl.col("covers") & is_full).any().over(_STRATUM))
    answers = answers.with_columns(part=pl.when(is_used).then(weight * pl.col("labelled") / pl.col("squares")))
    part = pl.col("part").fill_null(0)
    total = ((part * pl.col("reached")).filter(said).sum() / part.filter(said).sum()).over(_STRATUM).fill_nan(0)
    stands_for = (total * part / part.filter(said).sum().over(_STRATUM)).fill_nan(0)
    answers = answers.with_columns(weight=stands_for, total=total).sort("row")
    frame = frame.join(answers.unique(_STRATUM)[*_STRATUM, "total"], on=_STRATUM, how="left", maintain_order="left")
    lacking = (1 - pl.col("total").fill_null(0) / pl.sum("count").over(_STRATUM)).round(9).clip(0)
    return answers, frame.with_columns(unseen=pl.col("count") * lacking)


@dataclass(frozen=True, eq=False)
class Weighed:
    review: Review
    answers: pl.DataFrame
    frame: pl.DataFrame
    frame_scores: np.ndarray

    def scored(self, place: int) -> "ReviewedSet":
        """The pairs as the version in this place scores them."""
        labelled = self.answers.filter(pl.col("label").is_not_null(), pl.col("weight") > 0)
        return ReviewedSet([partial(_batch, labelled, place)], is_sample=False, weighed=self, place=place)

    def unseen(self, place: int) -> list[Callable[[], ScoredPairs]]:
        """Rejected pairs that no draw reached are out of scope, unless no rejected pair has a label."""
        silent = self.answers.filter("silent", pl.col("weight") > 0).with_columns(label=True)
        if not self.review.versions:
            return [partial(_batch, silent, place, unseen=True)]
        lacking = np.flatnonzero(self.frame["unseen"])
        left, right = (self.review.rows[side] for side in unpacked(self.frame["pair"].gather(lacking)))
        scores = self.frame_scores[place, lacking]
        has_rejected = (self.answers.drop_nulls("label")["accepted"] // 2**place % 2 == 0).any()
        may_be_missed = np.full(len(lacking), not has_rejected)
        weight = self.frame["unseen"].gather(lacking).to_numpy()
        unreached = partial(ScoredPairs, left, right, may_be_missed, scores, weight=weight, unseen=True)
        return [partial(_batch, silent, place, unseen=True), unreached]

    def judged(self, new: int, old: int) -> Differences:
        def among(by_new: int, by_old: int) -> Judged:
            chosen = (pl.col("accepted") // 2**new % 2 == by_new) & (pl.col("accepted") // 2**old % 2 == by_old)
            frame, answers = self.frame.filter(chosen), self.answers.filter(chosen)
            labelled = answers.drop_nulls("label")
            asked = labelled["weight"].to_numpy()
            pairs = max(float(frame["count"].sum()), 0 if frame.height > answers.height else asked.sum())
            unseen = min(float(frame["unseen"].sum()), pairs)
            silent = float(answers.filter("silent")["weight"].sum())
            unseen += (pairs - unseen) * silent / max(silent + asked.sum(), 1e-12)
            true = asked * labelled["label"].to_numpy()
            return Judged(pairs, unseen, asked, true, true)

        return Differences(among(1, 1), among(1, 0), among(0, 1))


def _batch(answers: pl.DataFrame, place: int, *, unseen: bool = False) -> ScoredPairs:
    names = ("left", "right", "label", f"score {place}", "row", "weight")
    return ScoredPairs(*(answers[name].to_numpy() for name in names), unseen=unseen)  # type: ignore[arg-type, misc]


@dataclass(eq=False)
class ReviewedSet(ScoredSet):
    weighed: Weighed = field(kw_only=True)
    place: int = field(kw_only=True)

    def unseen_at(self, threshold: float) -> list[Callable[[], ScoredPairs]]:
        return self.weighed.unseen(self.place)

    def differences(self, threshold: float, other: ScoredSet, other_threshold: float) -> Differences | None:
        """The strata are those of the fixed threshold, so they serve only there."""
        if not isinstance(other, ReviewedSet) or not self.weighed.review.versions:
            return None
        scores = self.weighed.frame_scores[[self.place, other.place]]
        accepted = self.weighed.frame["accepted"].to_numpy()
        as_weighed = np.stack([accepted >> self.place & 1, accepted >> other.place & 1])
        if np.any((scores > [[threshold], [other_threshold]]) != as_weighed):
            return None
        return self.weighed.judged(self.place, other.place)
