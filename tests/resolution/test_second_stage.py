from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score

from rayem.errors import InputError
from rayem.resolution import link_graph, second_stage, stored_stage
from rayem.resolution.link_features import link_features
from rayem.resolution.link_graph import LinkGraphs
from rayem.resolution.second_stage import SecondStage, rescored
from rayem.resolution.stored_stage import load_stage, save_stage
from rayem.storage import Location
from tests.resolution.linking import linked_table


@dataclass
class Links:
    records: int
    left: np.ndarray
    right: np.ndarray
    score: np.ndarray
    similarity: np.ndarray

    @property
    def graphs(self):
        return LinkGraphs(linked_table(self.records, self.left, self.right, self.score, similarity=self.similarity))


def fitted(links, train, labels):
    graphs = links.graphs
    return SecondStage.fit(graphs, graphs.linked.links.in_places(train).with_columns(label=pl.Series(labels)), 0)


def scores_of(stage, links):
    graphs = links.graphs
    return rescored(graphs.linked, stage.scorer(graphs)).links.gathered()["score"].to_numpy()


@pytest.fixture(scope="module")
def example():
    """Noisy links among entities of five records, with their labels. The first half of the records is for training."""
    rng, records = np.random.default_rng(0), 1500
    left = np.repeat(np.arange(records), 12)
    right = left + np.tile(np.arange(1, 13), records)
    left, right = left[right < records], right[right < records]
    labels = left // 5 == right // 5
    score, similarity = expit(rng.normal(3 * labels - 2, 1.5)), expit(rng.normal(labels, 2))
    return Links(records, left, right, score, similarity), np.flatnonzero(right < records // 2), labels


@pytest.fixture(scope="module")
def stage(example):
    links, train, labels = example
    return fitted(links, train, labels[train])


@pytest.mark.parametrize("rescale", [lambda score: score, lambda score: 1000 * np.log(score) - 5])
@pytest.mark.parametrize("has_similarity", [True, False])
def test_it_improves_scores_of_any_scale_on_unseen_entities(example, rescale, has_similarity):
    links, train, labels = example
    links = replace(links, score=rescale(links.score), similarity=links.similarity + (0 if has_similarity else np.nan))
    scores, unseen = scores_of(fitted(links, train, labels[train]), links), links.left >= links.records // 2
    before, after = (average_precision_score(labels[unseen], each[unseen]) for each in (links.score, scores))
    assert after > before + 0.1
    assert 0 <= scores.min() <= scores.max() <= 1


def test_a_saved_stage_and_one_fitted_again_give_the_same_scores(example, stage, tmp_path):
    links, train, labels = example
    save_stage(stage, Location.of(tmp_path))
    assert np.array_equal(scores_of(load_stage(Location.of(tmp_path)), links), scores_of(stage, links))
    assert np.array_equal(scores_of(fitted(links, train, labels[train]), links), scores_of(stage, links))


def test_scores_do_not_depend_on_the_order_of_the_links_or_of_their_sides(example, stage):
    links, order = example[0], np.random.default_rng(1).permutation(len(example[0].left))
    turned = Links(links.records, *(each[order] for each in (links.right, links.left, links.score, links.similarity)))
    assert scores_of(stage, turned) == pytest.approx(scores_of(stage, links)[order], abs=1e-6)


def test_scores_do_not_depend_on_the_records_numbers(example, stage):
    links, number = example[0], np.random.default_rng(1).permutation(example[0].records)
    renumbered = replace(links, left=number[links.left], right=number[links.right])
    assert scores_of(stage, renumbered) == pytest.approx(scores_of(stage, links), abs=0.02)


def star(scores):
    count = len(scores)
    return Links(count + 2, np.zeros(count, int), np.arange(1, count + 1), np.array(scores, float), np.ones(count))


@pytest.mark.parametrize("labels", [[], [1], [0], [0, 0, 0], [1, 1, 1], [0, 0, 1, 1]])
def test_too_few_training_pairs_leave_the_order_of_the_first_scores(labels, tmp_path):
    links = star([-3, 0.2, 0.9, 7, 8])
    save_stage(fitted(links, np.arange(len(labels)), np.array(labels, int)), Location.of(tmp_path))
    scores = scores_of(load_stage(Location.of(tmp_path)), links)
    assert np.all(np.diff(scores) > 0)
    assert 0 <= scores.min() <= scores.max() <= 1


def test_a_table_without_links(stage):
    nothing = np.zeros(0, int)
    for each in (stage, fitted(star([]), nothing, nothing)):
        assert scores_of(each, star([])).shape == (0,)


def test_a_record_with_thousands_of_equal_links(stage):
    scores = scores_of(stage, star([0.99] * 20_000))
    assert scores.shape == (20_000,)
    assert np.isfinite(scores).all()
    assert np.ptp(scores[100:]) == 0


def test_one_giant_entity_keeps_high_scores(stage):
    left, right = np.triu_indices(300, 1)
    assert np.median(scores_of(stage, Links(300, left, right, np.full(len(left), 0.99), np.ones(len(left))))) > 0.5


def test_a_table_without_duplicates_keeps_low_scores(example, stage):
    links, _, labels = example
    scores = np.random.default_rng(0).choice(links.score[~labels], len(labels))
    assert np.mean(scores_of(stage, replace(links, score=scores)) > 0.5) < np.mean(scores > 0.5)


def test_a_stage_outlives_its_version_and_one_from_a_later_release_is_refused(example, stage, tmp_path, monkeypatch):
    save_stage(stage, model := Location.of(tmp_path))
    monkeypatch.setattr(stored_stage, "VERSION", second_stage.VERSION + 1)
    assert np.array_equal(scores_of(load_stage(model), example[0]), scores_of(stage, example[0]))
    monkeypatch.setattr(stored_stage, "VERSION", second_stage.VERSION - 1)
    with pytest.raises(InputError, match="Upgrade rayem"):
        load_stage(model)


def test_scores_do_not_depend_on_how_the_work_is_cut(example, stage, monkeypatch):
    whole = scores_of(stage, example[0])
    monkeypatch.setattr(second_stage, "BATCH", 500)
    monkeypatch.setattr(link_graph, "RECORDS_PER_SHARD", 100)
    assert np.array_equal(scores_of(stage, example[0]), whole)


def test_features_equal_those_of_a_plain_loop():
    rng = np.random.default_rng(0)
    left, right = np.nonzero(np.triu(rng.random((150, 150)) < 0.1, 1))
    probability = rng.uniform(0.1, 1, len(left)).round(1)
    graphs, same = Links(150, left, right, probability, probability).graphs, np.array([[0.0, 1], [0, 1]])
    features = link_features(graphs.of(same)(), same, graphs.linked.links.gathered())
    linked = [{} for _ in range(150)]
    for a, b, value in zip(left, right, probability, strict=True):
        linked[a][b] = linked[b][a] = value
    for link, (a, b) in enumerate(zip(left, right, strict=True)):
        own, thirds, ends = linked[a][b], linked[a].keys() & linked[b].keys(), [(a, b), (b, a)]
        rivals = [[value for third, value in linked[one].items() if third != other] for one, other in ends]
        opposition = [sum((1 - linked[one][c]) * linked[other][c] for c in thirds) for one, other in ends]
        expected = {
            "probability: rank, greater": max(sum(value > own for value in each) for each in rivals),
            "probability: lead over the best rival, lesser": min(own - max(each, default=0) for each in rivals),
            "probability: record's sum, lesser": min(own + sum(each) for each in rivals),
            "support": sum(linked[a][c] * linked[b][c] for c in thirds),
            "opposition, greater": max(opposition),
        }
        assert {name: features[name][link] for name in expected} == pytest.approx(expected, abs=1e-5)
