"""Propose slices on one half of the units, and test them on the other. Each half takes both roles in turn.

The proposals come from a beam search over one or two conditions, as in Slice Finder (Chung et al., 2019). They are
ranked by the likelihood ratio of Kulldorff's (1997) scan statistic. The test is that of a named group's error ratio.
Its chance of a false alarm is divided among the proposals by their strength, which is a weighted Bonferroni correction.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import xlogy

from rayem.evaluation.fairness.error_ratios import NOTABLE, ErrorRatios
from rayem.evaluation.measures import RATES, quotient
from rayem.evaluation.slices.outcomes import luck
from rayem.evaluation.uncertainty.intervals import GROUPS, Moments

FALSE_ALARMS = 0.05
"""The chance, at most, that any slice is confirmed where errors fall alike on all records."""
_BEAM = 8
"""The best conditions, each of which is tried together with every other."""
_PROPOSALS = 4
"""The most slices that one half proposes for one measure."""
_LEAST_STRENGTH = 2.0
"""A log-likelihood ratio of 2 is two standard errors."""
Parts = tuple[int, ...]
"""A slice, as the numbers of the conditions that must all hold."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """One measure's outcomes, and the conditions that hold for each of their rows."""

    rows: pl.DataFrame
    masks: np.ndarray
    is_weighted: bool
    """Whether the pairs are a sample with weights."""

    def half(self, number: int) -> "Evidence":
        kept = (luck(self.rows["unit"].to_numpy(), 0) < 0.5) == number
        return Evidence(self.rows.filter(kept), self.masks[kept], self.is_weighted)

    def mask(self, parts: Parts) -> np.ndarray:
        return np.asarray(self.masks[:, list(parts)].all(axis=1))

    @cached_property
    def _in_unit(self) -> sparse.csr_array:
        """A matrix of units by rows."""
        units, place = np.unique(self.rows["unit"].to_numpy(), return_inverse=True)
        return sparse.csr_array((np.ones(len(place)), (place, np.arange(len(place)))), (len(units), len(place)))

    @cached_property
    def tempered(self) -> np.ndarray:
        """Each row's errors and pairs, over its unit's design effect. So one large unit does not pass for a slice."""
        counts = self.rows.select("wrong", pairs=pl.col("right") + pl.col("wrong")).to_numpy()
        wrong, pairs = (self._in_unit @ counts).T
        rate = quotient(wrong.sum(), pairs.sum())
        effect = quotient(np.sum((wrong - rate * pairs) ** 2), pairs.sum() * rate * (1 - rate))
        intraclass = np.clip(np.nan_to_num(quotient(effect - 1, quotient(pairs @ pairs, pairs.sum()) - 1)), 0, 1)
        return np.asarray(counts / (self._in_unit.T @ (1 + np.maximum(pairs - 1, 0) * intraclass))[:, None])

    def ratios(self, slices: list[Parts]) -> ErrorRatios:
        masks = [self.mask(parts) for parts in slices]
        return ErrorRatios.of(RATES["FNRP"], self._moments(masks), self._moments([~mask for mask in masks]))

    def _moments(self, masks: list[np.ndarray]) -> Moments:
        """The right pairs stand in the cell TP and the wrong ones in FN, so that either measure is a miss rate."""
        cells = self.rows.select("right", fp=0.0, tn=0.0, fn="wrong").to_numpy()
        masks = [*masks, *[np.ones(len(cells), bool)] * 2]
        by_unit = [self._in_unit @ (cells * mask[:, None]) for mask in masks]
        counts = np.stack([each.sum(axis=0) for each in by_unit])
        own = np.stack([each.T @ each for each in by_unit])
        unseen = np.outer(np.stack(masks) @ self.rows["unseen"].to_numpy(), np.ones(4))
        # A part that happens to lack a heavy error is not exact for that, so an error anywhere sets the usual weight.
        usual = np.full(counts.shape, quotient(own[-1, 3, 3], counts[-1, 3])) if self.is_weighted else None
        return Moments(counts, own, np.zeros(own.shape), np.zeros(counts.shape), by_unit[-1], unseen, usual)


def strength(inside: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Return the log-likelihood ratio of two error rates against one, or 0 unless the error ratio is `NOTABLE`.

    The last axis holds the errors and the pairs.
    """

    def likelihood(counts: np.ndarray) -> np.ndarray:
        wrong, right = counts[..., 0], np.maximum(counts[..., 1] - counts[..., 0], 0)
        return np.asarray(xlogy(wrong, wrong) + xlogy(right, right) - xlogy(wrong + right, wrong + right))

    outside = np.maximum(total - inside, 0)
    is_notable = inside[..., 0] * outside[..., 1] >= NOTABLE * outside[..., 0] * inside[..., 1]
    return np.where(is_notable, likelihood(inside) + likelihood(outside) - likelihood(total), 0)


class Proposal(NamedTuple):
    measure: str
    parts: Parts
    strength: float


def _proposals(measure: str, evidence: Evidence) -> Iterator[Proposal]:
    """Yield the strongest slice, then the strongest among the other records, and so on."""
    masks = evidence.masks.astype(np.float32)
    counts = evidence.tempered.astype(np.float32)
    # A second condition is one choice among many, and must pay for that, as by the risk inflation criterion.
    price = np.log(masks.shape[1])
    for _ in range(_PROPOSALS):
        total = counts.sum(axis=0, dtype=np.float64)
        singles = strength((masks.T @ counts).astype(np.float64), total)
        beam = np.argsort(-singles, stable=True)[:_BEAM]
        within = (masks[:, beam, None] * counts[:, None]).reshape(len(counts), 2 * len(beam))
        doubles = strength((masks.T @ within).astype(np.float64).reshape(-1, len(beam), 2), total) - price
        second, first = np.unravel_index(doubles.argmax(), doubles.shape)
        best = Proposal(measure, (int(beam[0]),), float(singles[beam[0]]))
        if doubles.max() > best.strength:
            best = Proposal(measure, tuple(sorted((int(beam[first]), int(second)))), float(doubles.max()))
        if best.strength < _LEAST_STRENGTH:
            return
        yield best
        counts = counts * ~evidence.mask(best.parts)[:, None]


def tested_slices(by_measure: dict[str, Evidence]) -> dict[str, dict[Parts, bool]]:
    """Return each measure's proposed slices, and whether the other half confirmed each."""
    halves = {measure: (each.half(0), each.half(1)) for measure, each in by_measure.items()}
    found: dict[str, dict[Parts, bool]] = {measure: {} for measure in by_measure}
    for number in (0, 1):
        proposals = {measure: list(_proposals(measure, both[number])) for measure, both in halves.items()}
        total = sum(each.strength**2 for own in proposals.values() for each in own)
        for measure, own in proposals.items():
            other = halves[measure][1 - number]
            if not own or not other.rows.height:
                continue
            chances = np.array([FALSE_ALARMS / 2 * each.strength**2 / total for each in own] + [FALSE_ALARMS] * 2)
            confirmed = other.ratios([each.parts for each in own]).are_notable(chances)[GROUPS]
            for each, is_confirmed in zip(own, confirmed, strict=True):
                found[measure][each.parts] = found[measure].get(each.parts, False) or bool(is_confirmed)
    return found


def distinct(evidence: Evidence, tested: dict[Parts, bool]) -> list[Parts]:
    """Keep the slices that still stand out among the records that no stronger one holds. The confirmed go first."""
    counts = evidence.tempered

    def own_strength(parts: Parts, counts: np.ndarray) -> float:
        return float(strength(evidence.mask(parts) @ counts, counts.sum(axis=0)))

    def order(parts: Parts) -> tuple[bool, float]:
        return tested[parts], own_strength(parts, evidence.tempered) - np.log(evidence.masks.shape[1]) * len(parts)

    kept = []
    for parts in sorted(tested, key=order, reverse=True):
        if own_strength(parts, counts) >= max(own_strength(parts, evidence.tempered) / 4, _LEAST_STRENGTH):
            kept.append(parts)
            counts = counts * ~evidence.mask(parts)[:, None]
    return kept
