from itertools import combinations, product

import numpy as np
import pytest

from rayem.resolution import average_linkage, clustering
from rayem.resolution.average_linkage import UNSCORED_WEIGHT
from rayem.resolution.links import LinkArrays

THRESHOLDS = [0.8, 0.05, 0.5, 0.3]


def links_of(records, left, right, score, sources=None):
    score = np.asarray(score, float)
    return LinkArrays(
        records, np.asarray(left, int), np.asarray(right, int), score, np.full(len(score), np.nan), sources
    )


def random_links(seed, with_sources):
    rng, records = np.random.default_rng(seed), 24
    sources = rng.integers(0, 2 + seed % 10, records) if with_sources else None
    pairs = [pair for pair in combinations(range(records), 2) if sources is None or len(set(sources[[*pair]])) == 2]
    left, right = rng.permutation(pairs)[: rng.integers(10, 120)].T
    return links_of(records, left, right, rng.random(len(left)), sources)


def clusterings(links, thresholds, method, one_to_one):
    return map(clustering.Hierarchy.of(links, min(thresholds), method, one_to_one).clusters, thresholds)


def as_sets(numbers):
    return {frozenset(np.flatnonzero(numbers == number).tolist()) for number in range(numbers.max() + 1)}


def by_plain_loops(links, threshold, method, one_to_one):
    """Merge the best two clusters, until no two are above the threshold."""
    scores = {frozenset(pair): score for *pair, score in zip(links.left, links.right, links.score, strict=True)}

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
    links = links_of(5000, np.arange(4999), np.arange(1, 5000), np.linspace(0.6, 1, 4999))
    assert np.bincount(next(clusterings(links, [0.59], "average", False))).min() == 2
    assert len(rounds) <= 400


def test_one_false_link_joins_components_but_not_averages():
    pairs = [*combinations(range(5), 2), *combinations(range(5, 10), 2), (0, 9)]
    links = links_of(10, *zip(*pairs, strict=True), [0.95] * 20 + [0.9])
    assert len(as_sets(*clusterings(links, [0.5], "components", False))) == 1
    assert as_sets(*clusterings(links, [0.5], "average", False)) == {frozenset(range(5)), frozenset(range(5, 10))}


@pytest.mark.parametrize("method", ["average", "components"])
def test_clusters_depend_on_neither_the_records_numbers_nor_the_other_thresholds(method):
    links, rng = random_links(3, False), np.random.default_rng(0)
    number, order = rng.permutation(links.records), rng.permutation(len(links.left))
    renumbered = links_of(links.records, number[links.right][order], number[links.left][order], links.score[order])
    for threshold, numbers in zip(THRESHOLDS, clusterings(links, THRESHOLDS, method, False), strict=True):
        assert as_sets(next(clusterings(renumbered, [threshold], method, False))[number]) == as_sets(numbers)


def test_scores_may_be_on_any_scale():
    links = random_links(1, False)
    links.score[0] = 0
    stretched = links_of(links.records, links.left, links.right, links.score * 40 - 30)
    expected = as_sets(*clusterings(links, [0.4], "average", False))
    assert as_sets(*clusterings(stretched, [0.4 * 40 - 30], "average", False)) == expected


@pytest.mark.parametrize("method", ["average", "components"])
def test_a_score_at_the_threshold_joins_nothing_and_neither_does_a_lack_of_links(method):
    for links in (links_of(3, [0], [1], [0.5]), links_of(3, [], [], [])):
        assert next(clusterings(links, [0.5], method, False)).tolist() == [0, 1, 2]


def test_a_long_chain_and_a_large_star_of_equal_scores_become_one_cluster():
    others = np.arange(1, 5000)
    for left in (others - 1, others * 0):
        links = links_of(5000, left, others, np.ones(len(others)))
        assert next(clusterings(links, [0], "average", False)).max() == 0


def test_one_to_one_needs_sources():
    with pytest.raises(ValueError, match="source"):
        next(clusterings(random_links(0, False), [0.5], "average", True))


def test_parts_that_are_clustered_apart_give_the_same_clusters(monkeypatch):
    rng = np.random.default_rng(0)
    left, right = np.nonzero(np.triu(rng.random((300, 300)) < 0.02, 1))
    links = LinkArrays(300, left, right, rng.random(len(left)) ** 8, np.ones(len(left)), None)
    whole = as_sets(*clusterings(links, [0.1], "average", False))
    monkeypatch.setattr(clustering, "_LINKS_PER_PART", 5)
    assert as_sets(*clusterings(links, [0.1], "average", False)) == whole
    assert 100 < len(whole) < 290
