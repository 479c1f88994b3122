"""Notice, without labels, that records differ from those that a model was tested on.

Each trait of a profile gives some shares, such as that of the blanks, of one shape, or of the values below some length.
A share has drifted if Fisher's exact test finds a difference, with Bonferroni's correction for all the shares, and if
that difference is at least of medium size: Cohen's h = 2 |arcsin √p - arcsin √q| ≥ 0.5 (Cohen, 1988).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from rayem.reporting.wording import counted
from rayem.resolution.profile import ALL, OTHER, STEPS, Part, Profile, Traits, parts_of
from rayem.resolution.resolution import Resolution

LEVEL, SMALLEST_EFFECT = 0.01, 0.5
_ORDERED = ("number", "length", "size", "score")
_ONLY_FOR_SWAPS = ("first", "last")
_FOR_SWAPS = ("shape", "length", *_ONLY_FOR_SWAPS)
_WORDING = {
    "blank": ("blanks", "is blank, or a form's default, in {now} of the records"),
    "commonest": ("default", "has one and the same value, as a new default would give, in {now} of its values"),
    "shape": ("format", "has another format: {now} of its values have the shape {kind!r}"),
    "number": ("range", "has another range, unit or order of numbers: {now} of them are below {limit:,}"),
    "length": ("length", "has {way} text: {now} of its values are below {limit:.0f} characters"),
    "size": ("sizes", "the clusters have other sizes: {now} of the records are in one of fewer than {limit:.0f}"),
    "score": ("scores", "the scores differ: {now} of the records have no link with a score of {limit:.1f} or more"),
}


class Drift(NamedTuple):
    columns: list[str]
    """It is empty where the scores or the clusters drifted, and has two columns that were swapped."""
    change: str
    notice: str


@dataclass(frozen=True)
class _Share:
    trait: str
    kind: str
    """For an ordered trait, the share is of the kinds up to this one."""
    before: float
    now: float
    sizes: tuple[int, int]
    """The effective numbers of records behind the two."""

    @property
    def effect(self) -> float:
        return float(2 * abs(np.arcsin(np.sqrt(self.now)) - np.arcsin(np.sqrt(self.before))))

    @property
    def chance(self) -> float:
        """The two-sided p-value of Fisher's exact test, as twice its smaller tail."""
        one, other = self.sizes
        seen = round(self.now * other)
        total = seen + round(self.before * one)
        counts = np.arange(max(total - one, 0), min(total, other) + 1)
        logs = -(gammaln(counts + 1) + gammaln(other - counts + 1))
        logs -= gammaln(total - counts + 1) + gammaln(one - total + counts + 1)
        weights = np.exp(logs - logs.max())
        return float(2 * min(weights[counts <= seen].sum(), weights[counts >= seen].sum()) / weights.sum())

    @property
    def _limit(self) -> float:
        """Where the next kind of an ordered trait starts."""
        band = int(self.kind)
        if self.trait == "score":
            return (band + 1) / 10
        start: float = 2 ** ((band + 1) / STEPS) - 1 if band >= 0 else 1 - 2 ** (-band / STEPS)
        return round(start, 2) if self.trait == "number" and abs(start) < 10 else ceil(start)

    def __str__(self) -> str:
        limit = self._limit if self.trait in _ORDERED else None
        way = "shorter or cut-off" if self.now > self.before else "longer"
        words = _WORDING[self.trait][1].format(now=f"{self.now:.0%}", kind=self.kind, limit=limit, way=way)
        return f"{words}, against {self.before:.0%} in the tested table"


def drift_of(resolution: Resolution, tested: Profile, is_new: np.ndarray | None) -> list[Drift]:
    """Compare the table with the profile, and then the rows that `is_new` marks, since those hide in the whole.

    New records may well have fewer duplicates than the others, so only their columns are compared.
    """
    attributes = list(tested["parts"][ALL]["columns"])
    found = find_drift(tested["parts"], parts_of(resolution, attributes), "the table", with_clusters=True)
    if is_new is None or not is_new.any():
        return found
    whose = f"the {counted(int(is_new.sum()), 'new record')}"
    return found + find_drift(tested["parts"], parts_of(resolution, attributes, is_new), whose, with_clusters=False)


def find_drift(tested: dict[str, Part], parts: dict[str, Part], whose: str, *, with_clusters: bool) -> list[Drift]:
    """Set each source against its own profile, or else all records against all. `whose` names the records."""
    sources = [name for name in parts if name != ALL]
    if not sources or not all(name in tested for name in sources):
        sources = [ALL]
    shares = {source: _shares_by_column(tested[source], parts[source], with_clusters) for source in sources}
    level = LEVEL / max(sum(len(own) for by_column in shares.values() for own in by_column.values()), 1)
    return [
        Drift(columns, change, f"Drift in {whose}{f' of {source}' if source else ''}: {words}.")
        for source in sources
        for columns, change, words in _changes(tested[source], parts[source], shares[source], level)
    ]


def _shares_by_column(before: Part, now: Part, with_clusters: bool) -> dict[str | None, list[_Share]]:
    """The shares of the scores and the clusters stand under None."""
    compared: dict[str | None, tuple[Traits, Traits]] = {
        name: (before["columns"][name], own) for name, own in now["columns"].items() if name in before["columns"]
    }
    if with_clusters:
        compared[None] = before["clusters"], now["clusters"]
    return {name: list(_shares(*both, before["independent"], now["independent"])) for name, both in compared.items()}


def _shares(before: Traits, now: Traits, *independent: float) -> Iterator[_Share]:
    for trait in (trait for trait in now if trait in before):
        kinds = sorted({*before[trait], *now[trait]}, key=int if trait in _ORDERED else str)
        if trait == "size" and kinds:
            kinds = list(map(str, range(int(kinds[0]), int(kinds[-1]) + 1)))
        counts = np.array([[side[trait].get(kind, 0) for kind in kinds] for side in (before, now)])
        totals = counts.sum(axis=1)
        if not totals.all():
            continue
        shares = (counts.cumsum(axis=1) if trait in _ORDERED else counts) / totals[:, None]
        one, other = np.ceil(totals * independent).astype(int).tolist()
        for kind, share_before, share_now in zip(kinds, *shares.tolist(), strict=True):
            share = _Share(trait, kind, share_before, share_now, (one, other))
            is_fewer_repeats = trait == "commonest" and share_now < share_before
            is_growth = trait == "size" and _is_within_a_doubling(share, before[trait])
            if kind not in ("no", OTHER) and not is_fewer_repeats and not is_growth:
                yield share


def _is_within_a_doubling(share: _Share, sizes: dict[str, int]) -> bool:
    """Clusters grow with their table. So a share of sizes counts only if half or twice the sizes cannot explain it."""
    low, high = (
        sum(count for band, count in sizes.items() if int(band) <= int(share.kind) + shift) / sum(sizes.values())
        for shift in (-STEPS, STEPS)
    )
    return replace(share, before=min(max(share.now, low), high)).effect < SMALLEST_EFFECT


def _changes(before: Part, now: Part, shares: dict[str | None, list[_Share]], level: float) -> Iterator[Drift]:
    """Yield each swap, and then each other column's largest change. Each notice still lacks its start."""
    swapped: list[str] = []
    for one, other in combinations(filter(None, shares), 2):
        is_exchanged = _is_more_like(other, one, before, now) and _is_more_like(one, other, before, now)
        if is_exchanged and any(share.chance < level for share in shares[one] + shares[other]):
            swapped += [one, other]
            yield Drift([one, other], "swap", f"{one!r} and {other!r} seem to be swapped")
    for name, own in shares.items():
        large = [each for each in own if each.trait not in _ONLY_FOR_SWAPS and each.effect >= SMALLEST_EFFECT]
        if name in swapped or not (drifted := [each for each in large if each.chance < level]):
            continue
        # One change moves several shares. Of those that moved about as far as any, the most telling is named.
        most = max(each.effect for each in drifted)
        near = [each for each in drifted if each.effect >= 0.8 * most]
        share = min(near, key=lambda each: (list(_WORDING).index(each.trait), each.before - each.now))
        yield Drift([name] if name else [], _WORDING[share.trait][0], f"{name!r} {share}" if name else str(share))


def _is_more_like(other: str, column: str, before: Part, now: Part) -> bool:
    """Whether the column's values are now at most half as far from what the `other` had as from what it had itself."""
    values = now["columns"][column]
    return _distance(values, before["columns"][other]) < _distance(values, before["columns"][column]) / 2


def _distance(one: Traits, other: Traits) -> float:
    """Return the sum of the traits' squared Hellinger distances. A trait that only one side has adds the most, 1."""
    distance = 0.0
    for first, second in ((one.get(trait, {}), other.get(trait, {})) for trait in _FOR_SWAPS):
        shared = sum((count * second.get(kind, 0)) ** 0.5 for kind, count in first.items())
        if first or second:
            distance += 1 - shared / max(sum(first.values()) * sum(second.values()), 1) ** 0.5
    return distance
