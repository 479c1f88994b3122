"""Split entities and records, and decide how many matches each entity gives to each set."""

from collections.abc import Callable
from dataclasses import dataclass, replace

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
class Plan:
    """The role of each record, and the pairs that each set takes from each pool."""

    role: np.ndarray
    """Each record's role as an index into `ROLES`, or -1 where the record is not used."""
    pools: list[tuple[Pool, list[Quota]]]
    train_ratios: tuple[int, ...]
    test_ratios: tuple[int, ...]
    notices: list[str]

    @property
    def pair_count(self) -> int:
        return sum(int(quota.matches.sum()) * (quota.ratio + 1) for _, quotas in self.pools for quota in quotas)


def plan_benchmark(corpus: Corpus, options: BuildOptions) -> Plan:
    """Plan every set's size. A default that the data cannot meet shrinks, with a notice; a set size is refused."""
    role, pools = _choose_entities(corpus, options)
    notices = []
    for name, pool in list(pools.items()):
        if most(pool, replace_ratios(options, 1, 1), 1):
            continue
        reason = f"none of its {pool.anchors.entities:,} entities gives a match of {_MATCH_NEEDS[name]} and a non-match"
        if name == "vanilla":
            raise InputError(
                f"{corpus.origin}: too few matches to train on among {pool.anchors.entities:,} training entities. "
                "Check that --entity names the column that a match's records share, or add records."
            )
        notices.append(f"`{name}` is left out: {reason}.")
        del pools[name]
    options, shrunk = _fit_ratios(corpus, pools, options)
    wanted = options.matches or MATCHES
    sizes = {name: most(pool, options, wanted) for name, pool in pools.items()}
    short = {name: size for name, size in sizes.items() if size < wanted and name != "valid-open"}
    if options.matches and short:
        tightest = min(short, key=lambda name: short[name])
        raise InputError(
            f"{corpus.origin}: --matches {wanted} is more than the data can give. The most is {short[tightest]}, "
            f"set by `{tightest}`. Ask for fewer, or for a smaller ratio or other scenarios."
        )
    planned = [(pool, allocate(pool, options, sizes[name]) or []) for name, pool in pools.items()]
    if short:
        given = ", ".join(f"`{name}` has {size}" for name, size in short.items())
        notices.append(f"The data cannot give the default {MATCHES} matches per scenario: {given}.")
    return Plan(role, planned, *_ratios(options), notices + shrunk + _entity_notices(corpus, role, options))


def _ratios(options: BuildOptions) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return tuple(sorted({*(options.train_ratios or TRAIN_RATIOS)})), tuple(
        sorted({*(options.test_ratios or TEST_RATIOS)})
    )


def replace_ratios(options: BuildOptions, train: int | None, test: int | None) -> BuildOptions:
    """Return the options with their training and test ratios capped at `train` and `test`. None sets no cap."""
    capped = [
        tuple(min(each, cap or each) for each in ratios)
        for ratios, cap in zip(_ratios(options), (train, test), strict=True)
    ]
    return options.model_copy(update={"train_ratios": capped[0], "test_ratios": capped[1]})


def _choose_entities(corpus: Corpus, options: BuildOptions) -> tuple[np.ndarray, dict[str, Pool]]:
    """Choose the entities to use, and return each record's role and each scenario's pool.

    The numbers of entities start at the open-world paper's, scaled with the matches wanted. They are raised until they
    suffice or the entities run out.
    """
    wanted, total = options.matches or MATCHES, int(corpus.entity[-1]) + 1
    scale, earlier = max(1.0, wanted / MATCHES), None
    while True:
        counts = _entity_counts(corpus, total, scale, options)
        role, pools = _split(corpus, counts, options)
        if counts == earlier or all(allocate(pool, options, wanted, whole=True) for pool in pools.values()):
            return role, pools
        scale, earlier = scale * 1.5, counts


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
    entity, edges = corpus.entity, np.cumsum(counts)
    sizes = np.bincount(entity)
    share = options.held_out * bool({"record-linking", "cluster-focused"} & set(options.scenarios or _MATCH_NEEDS))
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
    wanted = options.scenarios or _MATCH_NEEDS
    return role, {p.name: p for p in pools if p.name == "vanilla" or p.name.removeprefix("valid-") in wanted}


def spread(total: int, room: np.ndarray) -> np.ndarray | None:
    """Share `total` among the entities as evenly as each one's `room` allows, or return None if it does not fit.

    The entities are in random order, so the first ones take the remainder.
    """
    if room.sum() < total:
        return None
    level = _largest(lambda level: np.minimum(room, level).sum() <= total, total)
    shares = np.minimum(room, level)
    shares[np.flatnonzero(room > level)[: total - shares.sum()]] += 1
    return shares


def _largest(possible: Callable[[int], object], limit: int) -> int:
    """Find by bisection the largest number up to `limit` that is possible, or 0 if none is."""
    low, high = (limit, limit) if possible(limit) else (0, limit - 1)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if possible(middle) else (low, middle - 1)
    return low


def allocate(pool: Pool, options: BuildOptions, matches: int, *, whole: bool = False) -> list[Quota] | None:
    """Return the pool's quotas for test sets with `matches` matches, or None where the pool cannot meet them.

    Training, validation and `vanilla` share a pool, at the open-world paper's 7:1:2. Training may fall to the size of
    the test set, but only where the user set `matches` and not `train_matches`, and `whole` is false.
    """
    train_ratio, test_ratio = (ratios[-1] for ratios in _ratios(options))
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
        matches_left, non_matches_left = matches_left - shares, non_matches_left - shares * ratio
        quotas.append(Quota(name, ratio, shares))
    room = np.minimum(matches_left, non_matches_left // train_ratio)
    if (more := spread(min(train - least, int(room.sum())), room)) is not None:
        quotas[0] = replace(quotas[0], matches=quotas[0].matches + more)
    return quotas


def most(pool: Pool, options: BuildOptions, limit: int) -> int:
    """Return the most matches, up to `limit`, that the pool can give to a test set."""
    return _largest(lambda matches: allocate(pool, options, matches), limit)


def _fit_ratios(corpus: Corpus, pools: dict[str, Pool], options: BuildOptions) -> tuple[BuildOptions, list[str]]:
    """Shrink default ratios that the data cannot reach, and refuse such ratios where the user set them."""
    notices, at_ratio_one = [], replace_ratios(options, 1, 1)
    for which, (flag, given) in enumerate(
        (("--train-ratios", options.train_ratios), ("--test-ratios", options.test_ratios))
    ):
        floors = {name: 1 if given else max(1, most(pool, at_ratio_one, _FEWEST) // 2) for name, pool in pools.items()}
        asked = _ratios(options)[which][-1]

        def possible(
            ratio: int, which: int = which, floors: dict[str, int] = floors, now: BuildOptions = options
        ) -> bool:
            trial = replace_ratios(now, None, ratio) if which else replace_ratios(now, ratio, 1)
            return all(allocate(pool, trial, floors[name]) for name, pool in pools.items())

        if (reached := _largest(possible, asked)) == asked:
            continue
        if given or not reached:
            raise InputError(f"{corpus.origin}: {flag} {asked} is more than the data can give. The most is {reached}.")
        notices.append(f"The data cannot reach the default ratio of 1:{asked}, so it is 1:{reached}.")
        capped = _ratios(replace_ratios(options, reached, reached))[which]
        options = options.model_copy(update={("train_ratios", "test_ratios")[which]: capped})
    return options, notices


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
