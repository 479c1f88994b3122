from itertools import combinations, product

import numpy as np
import pytest

from rayem.errors import RunError
from rayem.resolution import average_linkage, merging
from rayem.resolution.average_linkage import UNSCORED_WEIGHT
from rayem.resolution.clustering import Cuts, Hierarchy
from tests.resolution.linking import linked_table

THRESHOLDS = [0.8, 0.05, 0.5, 0.3]


def random_links(seed, with_sources):
    rng, records = np.random.default_rng(seed), 24
    sources = rng.integers(0, 2 + seed % 10, records) if with_sources else None
    pairs = [pair for pair in combinations(range(records), 2) if sources is None or len(set(sources[[*pair]])) == 2]
    left, right = rng.permutation(pairs)[: rng.integers(10, 120)].T
    return linked_table(records, left, right, rng.random(len(left)), sources)


def clusterings(links, thresholds, method, one_to_one):
    return map(merging.merges_above(min(thresholds), links, method, one_to_one, None).clusters, thresholds)


def as_sets(numbers):
    return {frozenset(np.flatnonzero(numbers == number).tolist()) for number in range(numbers.max() + 1)}


def by_plain_loops(links, threshold, method, one_to_one):
    """Merge the best two clusters, until no two are above the threshold."""
    scores = {frozenset(pair): score for *pair, score in links.links.gathered()["left", "right", "score"].rows()}

    def linkage(first, second):
        pairs = list(product(first, second))
        scored = [scores[frozenset(pair)] for pair in pairs if frozenset(pair) in scores]
        if not scored or (one_to_one and any(links.sources[one] == links.sources[other] for one, other in pairs)):
            return -np.inf
        if method == "components":
            return max(scored)
        return sum(scored) / (len(scored) + UNSCORED_WEIGHT * (len(pairs) - len(scored)))

    clusters = {frozenset([record]) for record in range(links.records)}
    while len(clusters) > 1:
        first, second = max(combinations(clusters, 2), key=lambda pair: linkage(*pair))
        if linkage(first, second) <= threshold:
            break
        clusters = clusters - {first, second} | {first | second}
    return clusters


@pytest.mark.parametrize("method", ["average", "components"])
@pytest.mark.parametrize(("with_sources", "one_to_one"), [(False, False), (True, False), (True, True)])
def test_clusters_equal_those_of_plain_loops(method, with_sources, one_to_one):
    for seed in range(10):
        links = random_links(seed, with_sources)
        clustered = [as_sets(numbers) for numbers in clusterings(links, THRESHOLDS, method, one_to_one)]
        assert clustered == [by_plain_loops(links, threshold, method, one_to_one) for threshold in THRESHOLDS]


@pytest.mark.parametrize("one_to_one", [False, True])
def test_merging_one_at_a_time_gives_the_same_clusters(one_to_one, monkeypatch):
    for seed in range(10):
        monkeypatch.setattr(average_linkage, "_MOST_ROUNDS", seed % 3)
        links = random_links(seed, one_to_one)
        clustered = [as_sets(numbers) for numbers in clusterings(links, THRESHOLDS, "average", one_to_one)]
        assert clustered == [by_plain_loops(links, threshold, "average", one_to_one) for threshold in THRESHOLDS]


def test_a_chain_of_rising_scores_takes_a_bounded_number_of_rounds(monkeypatch):
    rounds, one_round = [], average_linkage._round
    monkeypatch.setattr(average_linkage, "_round", lambda *given: rounds.append(1) or one_round(*given))
    links = linked_table(5000, np.arange(4999), np.arange(1, 5000), np.linspace(0.6, 1, 4999))
    assert np.bincount(next(clusterings(links, [0.59], "average", False))).min() == 2
    assert len(rounds) <= 400


def test_one_false_link_joins_components_but_not_averages():
    pairs = [*combinations(range(5), 2), *combinations(range(5, 10), 2), (0, 9)]
    links = linked_table(10, *zip(*pairs, strict=True), [0.95] * 20 + [0.9])
    assert len(as_sets(*clusterings(links, [0.5], "components", False))) == 1
    assert as_sets(*clusterings(links, [0.5], "average", False)) == {frozenset(range(5)), frozenset(range(5, 10))}


@pytest.mark.parametrize("method", ["average", "components"])
def test_clusters_depend_on_neither_the_records_numbers_nor_the_other_thresholds(method):
    links, rng = random_links(3, False), np.random.default_rng(0)
    number, pairs = rng.permutation(links.records), links.links.gathered().sample(fraction=1, shuffle=True, seed=0)
    renumbered = linked_table(links.records, number[pairs["right"]], number[pairs["left"]], pairs["score"])
    for threshold, numbers in zip(THRESHOLDS, clusterings(links, THRESHOLDS, method, False), strict=True):
        assert as_sets(next(clusterings(renumbered, [threshold], method, False))[number]) == as_sets(numbers)


def test_scores_may_be_on_any_scale():
    left, right, score, _ = random_links(1, False).links.gathered()
    score[0] = 0
    links, stretched = (linked_table(24, left, right, each) for each in (score, score * 40 - 30))
    expected = as_sets(*clusterings(links, [0.4], "average", False))
    assert as_sets(*clusterings(stretched, [0.4 * 40 - 30], "average", False)) == expected


@pytest.mark.parametrize("method", ["average", "components"])
def test_a_score_at_the_threshold_joins_nothing_and_neither_does_a_lack_of_links(method):
    for links in (linked_table(3, [0], [1], [0.5]), linked_table(3, [], [], [])):
        assert next(clusterings(links, [0.5], method, False)).tolist() == [0, 1, 2]


@pytest.mark.slow
def test_a_long_chain_and_a_large_star_of_equal_scores_become_one_cluster():
    others = np.arange(1, 5000)
    for left in (others - 1, others * 0):
        links = linked_table(5000, left, others, np.ones(len(others)))
        assert next(clusterings(links, [0], "average", False)).max() == 0


def test_one_to_one_needs_sources():
    with pytest.raises(ValueError, match="source"):
        next(clusterings(random_links(0, False), [0.5], "average", True))


def test_parts_that_are_clustered_apart_give_the_same_clusters(monkeypatch):
    rng = np.random.default_rng(0)
    left, right = np.nonzero(np.triu(rng.random((300, 300)) < 0.02, 1))
    links = linked_table(300, left, right, rng.random(len(left)) ** 8)
    whole = as_sets(*clusterings(links, [0.1], "average", False))
    monkeypatch.setattr(merging, "_RECORDS_PER_PART", 5)
    assert as_sets(*clusterings(links, [0.1], "average", False)) == whole
    assert 100 < len(whole) < 290


def test_a_component_that_no_worker_can_hold_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(merging, "memory_limit", lambda: 10_000)
    monkeypatch.setattr(merging, "_RECORDS_PER_PART", 10)
    chain = linked_table(200, np.arange(199), np.arange(1, 200), np.tile([0.9, 0.3], 100)[:199])
    assert len(as_sets(*clusterings(chain, [0.5], "average", False))) == 100
    with pytest.raises(RunError, match=r"199 links hang together above the threshold 0\.2"):
        clusterings(chain, [0.2], "average", False)


@pytest.mark.parametrize("seed", range(5))
def test_cuts_in_any_order_are_those_that_are_made_afresh(seed):
    rng = np.random.default_rng(seed)
    merges = Hierarchy(60, *rng.integers(60, size=(2, 50), dtype=np.int32), rng.integers(10, size=50) / 10)
    cuts = Cuts(merges)
    for threshold in [*np.arange(10, -2, -1) / 10, *rng.integers(10, size=20) / 10]:
        assert cuts(threshold).tolist() == merges.clusters(threshold).tolist()
