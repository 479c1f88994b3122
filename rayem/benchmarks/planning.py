"""Split entities and records, and decide how many matches each entity gives to each set."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rayem.benchmarks.options import MATCHES, OPEN_ENTITIES, TEST_RATIOS, TRAIN_ENTITIES, TRAIN_RATIOS, BuildOptions
from rayem.benchmarks.pools import Pool, Side
from rayem.errors import InputError

ROLES = ("train", "held-out", "open", "valid-open")
_MATCH_NEEDS = {
    "vanilla": "two training records",
    "record-linking": "a training record and a held-out one",
    "cluster-focused": "two held-out records",
    "open": "two records",
    "valid-open": "two records",
}
"""For each scenario, the records that an entity must have to give a match, in the words of a notice."""
_FEWEST = 20
"""A default ratio shrinks until every set can have this many matches."""
Largest = dict[str, int]
"""The largest of the `train_ratios` and of the `test_ratios`, which decide how many non-matches a match needs."""
_ONE_TO_ONE = {"train_ratios": 1, "test_ratios": 1}


@dataclass(frozen=True)
class Corpus:
    """The entity and the source of each record, as numbers. Entities are numbered from 0.

    The entities are in a seeded random order, and so are the records within each.
    """

    entity: np.ndarray
    source: np.ndarray | None
    origin: str


@dataclass(frozen=True)
class Quota:
    """The matches that one set takes from a pool. Each match comes with `ratio` non-matches."""

    set: str
    ratio: int
    matches: np.ndarray
    """The number of matches that each entity of the pool gives."""


@dataclass(frozen=True)
class BenchmarkPlan:
    """The role of each record, and the pairs that each set takes from each pool."""

    role: np.ndarray
    """Each record's role as an index into `ROLES`, or -1 where the record is not used."""
    pools: list[tuple[Pool, list[Quota]]]
    ratios: dict[str, list[int]]
    """The `train_ratios` and the `test_ratios`."""
    notices: list[str]

    @property
    def pair_count(self) -> int:
        return sum(int(quota.matches.sum()) * (quota.ratio + 1) for _, quotas in self.pools for quota in quotas)


def plan_benchmark(corpus: Corpus, options: BuildOptions) -> BenchmarkPlan:
    """Plan every set's size. A default that the data cannot meet shrinks, with a notice; a set size is refused."""
    asked = {"train_ratios": options.train_ratios or TRAIN_RATIOS, "test_ratios": options.test_ratios or TEST_RATIOS}
    largest = {setting: max(ratios) for setting, ratios in asked.items()}
    role, pools = _choose_entities(corpus, options, largest)
    notices = []
    for name, pool in list(pools.items()):
        if _allocate(pool, options, _ONE_TO_ONE, 1):
            continue
        reason = f"none of its {pool.anchors.entities:,} entities gives a match of {_MATCH_NEEDS[name]} and a non-match"
        if name == "vanilla":
            raise InputError(
                f"{corpus.origin}: too few matches to train on among {pool.anchors.entities:,} training entities. "
                "Check that --entity names the column that a match's records share, or add records."
            )
        notices.append(f"`{name}` is left out: {reason}.")
        del pools[name]
    largest, shrunk = _fit_ratios(corpus, pools, options, largest)
    wanted = options.matches or MATCHES
    sizes = {name: _most_matches(pool, options, largest, wanted) for name, pool in pools.items()}
    short = {name: size for name, size in sizes.items() if size < wanted and name != "valid-open"}
    if options.matches and short:
        tightest = min(short, key=lambda name: short[name])
        raise InputError(
            f"{corpus.origin}: --matches {wanted} is more than the data can give. The most is {short[tightest]}, "
            f"set by `{tightest}`. Ask for fewer, or for a smaller ratio or other scenarios."
        )
    planned = [(pool, _allocate(pool, options, largest, sizes[name]) or []) for name, pool in pools.items()]
    if short:
        given = ", ".join(f"`{name}` has {size}" for name, size in short.items())
        notices.append(f"The data cannot give the default {MATCHES} matches per scenario: {given}.")
    ratios = {setting: sorted({min(each, largest[setting]) for each in asked[setting]}) for setting in asked}
    return BenchmarkPlan(role, planned, ratios, notices + shrunk + _entity_notices(corpus, role, options))


def _choose_entities(corpus: Corpus, options: BuildOptions, largest: Largest) -> tuple[np.ndarray, dict[str, Pool]]:
    """Choose the entities to use, and return each record's role and each scenario's pool.

    The numbers of entities start at the open-world paper's, scaled with the matches wanted. They are raised until they
    suffice or the entities run out.
    """
    wanted = options.matches or MATCHES
    total = int(corpus.entity[-1]) + 1
    scale = max(1.0, wanted / MATCHES)
    earlier = None
    while True:
        counts = _entity_counts(corpus, total, scale, options)
        role, pools = _split(corpus, counts, options)
        if counts == earlier or all(_allocate(pool, options, largest, wanted, whole=True) for pool in pools.values()):
            return role, pools
        scale = scale * 1.5
        earlier = counts


def _entity_counts(corpus: Corpus, total: int, scale: float, options: BuildOptions) -> list[int]:
    """Return the numbers of entities for training, `open` and `valid-open`."""
    with_open = options.scenarios is None or "open" in options.scenarios
    fixed = [options.train_entities, options.open_entities if with_open else 0, None if with_open else 0]
    usual = np.array([TRAIN_ENTITIES, OPEN_ENTITIES, OPEN_ENTITIES / 2]) * [count is None for count in fixed]
    free = total - sum(count or 0 for count in fixed)
    if free < (0 if options.train_entities else 2):
        flag, other = ("--open-entities", options.train_entities or 2) if fixed[1] else ("--train-entities", 0)
        asked = f"The most that {flag} can be is {max(total - other, 0)}" if any(fixed) else "Add records"
        raise InputError(f"{corpus.origin}: there are only {total:,} entities, too few for this split. {asked}.")
    edges = np.round(np.cumsum(usual) * min(scale, free / max(usual.sum(), 1))).astype(int)
    return [int(count or grown) for count, grown in zip(fixed, np.diff(edges, prepend=0), strict=True)]


def _split(corpus: Corpus, counts: list[int], options: BuildOptions) -> tuple[np.ndarray, dict[str, Pool]]:
    entity = corpus.entity
    edges = np.cumsum(counts)
    sizes = np.bincount(entity)
    wanted = options.scenarios or _MATCH_NEEDS
    share = options.held_out if "record-linking" in wanted or "cluster-focused" in wanted else 0
    # Rounded at random, so that small entities lose the same share on average. Each keeps a training record.
    held = np.minimum(np.floor(sizes * share + np.random.default_rng(options.seed).random(len(sizes))), sizes - 1)
    place = np.arange(len(entity)) - (np.cumsum(sizes) - sizes)[entity]
    role = np.select([entity < edge for edge in edges], [place < held[entity], 2, 3], -1)

    def side(name: str, part: int) -> Side:
        rows = np.flatnonzero(role == ROLES.index(name))
        source = None if corpus.source is None else corpus.source[rows]
        return Side(rows, entity[rows] - (edges[part] - counts[part]), source, counts[part])

    pools = [
        Pool("vanilla", side("train", 0)),
        Pool("record-linking", side("train", 0), side("held-out", 0)),
        Pool("cluster-focused", side("held-out", 0)),
        Pool("open", side("open", 1)),
        Pool("valid-open", side("valid-open", 2)),
    ]
    return role, {p.name: p for p in pools if p.name == "vanilla" or p.name.removeprefix("valid-") in wanted}


def spread(total: int, room: np.ndarray) -> np.ndarray | None:
    """Share `total` among the entities as evenly as each one's `room` allows, or return None if it does not fit.

    The entities are in random order, so the first ones take the remainder.
    """
    if room.sum() < total:
        return None
    level = _largest_possible(lambda level: np.minimum(room, level).sum() <= total, total)
    shares = np.minimum(room, level)
    shares[np.flatnonzero(room > level)[: total - shares.sum()]] += 1
    return shares


def _largest_possible(possible: Callable[[int], object], limit: int) -> int:
    """Find by bisection the largest number up to `limit` that is possible, or 0 if none is."""
    if possible(limit):
        return limit
    return limit - 1 - bisect_left(range(limit - 1, 0, -1), True, key=lambda number: bool(possible(number)))


def _allocate(
    pool: Pool, options: BuildOptions, largest: Largest, matches: int, *, whole: bool = False
) -> list[Quota] | None:
    """Return the pool's quotas for test sets with `matches` matches, or None where the pool cannot meet them.

    Training, validation and `vanilla` share a pool, at the open-world paper's 7:1:2. Training may fall to the size of
    the test set, but only where the user set `matches` and not `train_matches`, and `whole` is false.
    """
    train_ratio, test_ratio = largest.values()
    half = (matches + 1) // 2
    claims = [(pool.name, test_ratio, half if pool.name == "valid-open" else matches)]
    train = least = options.train_matches or round(3.5 * matches)
    if pool.name == "vanilla":
        least = train if whole or options.train_matches or not options.matches else matches
        claims = [("train", train_ratio, least), *claims, ("valid", test_ratio, half)]
    matches_left, non_matches_left = pool.capacity
    quotas = []
    for name, ratio, total in claims:
        if (shares := spread(total, np.minimum(matches_left, non_matches_left // ratio))) is None:
            return None
        matches_left = matches_left - shares
        non_matches_left = non_matches_left - shares * ratio
        quotas.append(Quota(name, ratio, shares))
    room = np.minimum(matches_left, non_matches_left // train_ratio)
    if (more := spread(min(train - least, int(room.sum())), room)) is not None:
        quotas[0] = replace(quotas[0], matches=quotas[0].matches + more)
    return quotas


def _most_matches(pool: Pool, options: BuildOptions, largest: Largest, limit: int) -> int:
    """Return the most matches, up to `limit`, that the pool can give to a test set."""
    return _largest_possible(lambda matches: _allocate(pool, options, largest, matches), limit)


def _fit_ratios(
    corpus: Corpus, pools: dict[str, Pool], options: BuildOptions, asked: Largest
) -> tuple[Largest, list[str]]:
    """Shrink default ratios that the data cannot reach, and refuse such ratios where the user set them."""
    reached = dict(_ONE_TO_ONE)
    notices = []

    def possible(setting: str, ratio: int) -> bool:
        return all(
            _allocate(pool, options, reached | {setting: ratio}, 1 if getattr(options, setting) else fewest[name])
            for name, pool in pools.items()
        )

    fewest = {name: max(1, _most_matches(pool, options, _ONE_TO_ONE, _FEWEST) // 2) for name, pool in pools.items()}
    for setting, wanted in asked.items():
        most = reached[setting] = _largest_possible(partial(possible, setting), wanted)
        if most == wanted:
            continue
        if getattr(options, setting) or not most:
            flag = setting.replace("_", "-")
            raise InputError(f"{corpus.origin}: --{flag} {wanted} is more than the data can give. The most is {most}.")
        notices.append(f"The data cannot reach the default ratio of 1:{wanted}, so it is 1:{most}.")
    return reached, notices


def _entity_notices(corpus: Corpus, role: np.ndarray, options: BuildOptions) -> list[str]:
    notices = []
    for name, given, default in (
        ("train", options.train_entities, TRAIN_ENTITIES),
        ("open", options.open_entities, OPEN_ENTITIES),
    ):
        count = len(np.unique(corpus.entity[role == ROLES.index(name)]))
        if not given and 0 < count < default:
            notices.append(f"The data has too few entities for the default {default} in `{name}`, which has {count}.")
    return notices
