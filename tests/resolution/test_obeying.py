"""Clusters obey every yes and no, and change no more than that needs."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from rayem.resolution.chains import SMALL, Bridges
from rayem.resolution.clustering import Hierarchy
from rayem.resolution.confidence import confidence
from rayem.resolution.obeying import obeyed
from rayem.resolution.resolution import Clustering, Resolution
from tests.resolution.linking import linked_table


def links_of(records, scored, sources=None):
    left, right, score = (np.array(each) for each in zip(*scored, strict=True))
    return linked_table(records, left, right, score, sources)


def answers_of(rows):
    return pl.DataFrame(rows, {"left": pl.Int32, "right": pl.Int32, "label": pl.Boolean}, orient="row")


@pytest.mark.parametrize("method", ["average", "components"])
@pytest.mark.parametrize("one_to_one", [False, True])
def test_random_answers_that_do_not_contradict_are_all_obeyed(method, one_to_one):
    overruled = 0
    for seed in range(15):
        rng = np.random.default_rng(seed)
        left, right = np.unique(np.sort(rng.integers(60, size=(150, 2))), axis=0).T
        scored = [(one, other, rng.random() ** 0.5) for one, other in zip(left, right, strict=True) if one != other]
        sources = rng.integers(6, size=60)
        clustering = Clustering(links_of(60, scored, sources), method, one_to_one)
        if not one_to_one:
            clustering.first_copies = np.where(np.arange(60) % 10 == 1, np.arange(60) - 1, np.arange(60))
            bridges = Hierarchy(60, *rng.integers(60, size=(2, 3)), np.full(3, 0.55))
            clustering.bridges = Bridges(bridges, 0, np.full(60, SMALL))
        # The answers are true of some other clustering, so they cannot contradict each other.
        truth = rng.integers(rng.integers(2, 12), size=60)
        asked = [*rng.integers(60, size=(15, 2)), *(pair[:2] for pair in scored[:: rng.integers(3, 30)])]
        answers = answers_of([(one, other, bool(truth[one] == truth[other])) for one, other in asked])
        before, after = clustering.at(0.5), obeyed(clustering, 0.5, answers)
        one, other, label = (each.to_numpy() for each in answers)
        assert np.array_equal(after[one] == after[other], label)
        overruled += np.sum((before[one] == before[other]) != label)

        untouched = np.flatnonzero(~np.isin(before, before[np.append(one, other)]))
        assert np.array_equal(before[untouched, None] == before, after[untouched, None] == after)
        if one_to_one:
            has_no_yes = ~np.isin(np.arange(60), [one[label], other[label]])
            is_rival = (after[:, None] == after) & (sources[:, None] == sources) & ~np.eye(60, dtype=bool)
            assert not is_rival[has_no_yes].any()
    assert overruled > 100


@pytest.mark.parametrize("method", ["average", "components"])
def test_a_no_cuts_a_wrong_merge_at_its_weakest_place(method):
    within = [(0, 1, 0.99), (0, 2, 0.99), (1, 2, 0.99), (3, 4, 0.99)]
    clustering = Clustering(links_of(5, [*within, (1, 3, 0.9), (2, 3, 0.9), (2, 4, 0.9)]), method, False)
    assert clustering.at(0.5).tolist() == [0] * 5
    assert obeyed(clustering, 0.5, answers_of([(0, 4, False)])).tolist() == [0, 0, 0, 1, 1]


def test_records_that_only_a_rejected_one_held_together_come_apart():
    clustering = Clustering(links_of(3, [(0, 1, 0.9), (0, 2, 0.9), (1, 2, 0.1)]), "components", False)
    assert obeyed(clustering, 0.5, answers_of([(0, 1, False), (0, 2, False)])).tolist() == [0, 1, 2]


def test_equal_rows_and_bridges_still_hold_beside_a_no():
    clustering = Clustering(links_of(6, [(0, 2, 0.9), (0, 5, 0.8), (2, 5, 0.8), (3, 4, 0.9)]), "average", False)
    clustering.first_copies = np.array([0, 0, 2, 3, 4, 5])
    clustering.bridges = Bridges(Hierarchy(6, np.array([2]), np.array([3]), np.array([0.55])), 0, np.full(6, SMALL))
    assert clustering.at(0.5).tolist() == [0] * 6
    assert obeyed(clustering, 0.5, answers_of([(0, 5, False)])).tolist() == [0, 0, 0, 0, 0, 1]


def test_confidence_weighs_a_records_own_links_against_its_best_rival_and_trusts_answers():
    clustering = Clustering(links_of(5, [(0, 1, 0.9), (0, 2, 0.7), (1, 2, 0.8), (2, 3, 0.4)]), "average", False)
    table = SimpleNamespace(row_of=np.arange(5)[::-1])
    assert confidence(Resolution(table, None, clustering)).to_list() == pytest.approx([1, 0.6, 0.6, 0.85, 0.8])
    answered = Resolution(table, None, clustering, answers=answers_of([(2, 3, False), (0, 4, True)]))
    assert confidence(answered).to_list() == pytest.approx([1, 1, 0.75, 0.85, 1])
