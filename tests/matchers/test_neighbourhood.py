import numpy as np
import polars as pl
import pytest

from rayem.benchmarks.stored import rows_of
from rayem.datasets.generators.demo import generate_demo
from rayem.matchers.base import Pairs, Records
from rayem.matchers.classic.boosted import Boosted
from rayem.matchers.context import Context, validation_figures
from rayem.matchers.neighbourhood import regions
from rayem.matchers.neighbourhood.matcher import Neighbourhood
from rayem.matchers.neighbourhood.survey import survey_of
from rayem.matchers.neighbourhood.thinning import thinned
from rayem.work import in_process


@pytest.fixture(scope="module")
def sets(small_benchmark):
    table = small_benchmark.records()
    records, found = Records(table.select("title", "price")), {"entity": table["entity_id"].to_numpy()}
    for name, ratio in (("train", 3), ("valid", 3), ("open", 20)):
        pairs = small_benchmark.pairs(name, ratio)
        left, right = (rows_of(pairs[side], table["record_id"]) for side in ("left_id", "right_id"))
        found[name] = Pairs(records, left, right, pairs["label"].to_numpy())
    return found


@pytest.fixture(scope="module")
def matcher(sets):
    (found := Neighbourhood()).fit(sets["train"], sets["valid"], Context())
    return found


def test_it_beats_pair_features_on_unseen_entities(sets, matcher):
    (plain := Boosted()).fit(sets["train"], sets["valid"], Context())
    plain, helped = (validation_figures(each.score(sets["open"]), sets["open"].labels) for each in (plain, matcher))
    assert helped["valid_average_precision"] > plain["valid_average_precision"] + 0.05


def test_neither_the_tables_order_nor_the_other_pairs_nor_the_sides_have_a_say(sets, matcher):
    test = sets["open"]
    order = np.random.default_rng(0).permutation(test.records.table.height)
    moved = Pairs(test.records[order], np.argsort(order)[test.right_rows], np.argsort(order)[test.left_rows])
    assert matcher.score(moved[:50]) == pytest.approx(matcher.score(test)[:50], abs=1e-5)


def test_thinned_tables_have_true_labels_and_few_records_per_entity(sets):
    survey = survey_of(sets["train"].records.table.select("title"))
    rows, pairs = thinned(sets["train"], survey, 2, np.random.default_rng(0))
    left, right = sets["entity"][pairs.left_rows], sets["entity"][pairs.right_rows]
    assert ((left == right) == pairs.labels).all()
    assert 0 < pairs.labels.mean() < 1
    names, counts = np.unique(sets["entity"][rows], return_counts=True)
    assert np.median(counts[np.isin(names, left)]) <= 3


def test_a_large_table_is_cut_into_regions_that_keep_entities_together(monkeypatch):
    monkeypatch.setattr(regions, "REGION", 500)
    records = generate_demo(2000)
    survey = survey_of(records.select("title"))
    assert np.bincount(survey.region).max() <= 500
    assert sorted(survey.place) == list(range(2000))
    assert (survey.region[survey.neighbours] == survey.region[:, None]).all()
    entity = records["entity_id"].to_numpy()
    assert (survey.region[:, None] == survey.region)[entity[:, None] == entity].mean() > 0.85


def test_regions_start_from_the_links_that_a_full_comparison_gives():
    """Stored models rest on these links. Thirty copies of some records make ties, which go to the later record."""
    titles = generate_demo(300).select("title")
    vectors = regions.view_vectors(pl.concat([titles, *[titles.head(3)] * 30]), 0.5)
    rare = vectors[:, (vectors != 0).sum(axis=0) <= 200]
    expected = []
    for row, shared in enumerate((rare @ rare.T).toarray()):
        shortlist = sorted((shared[other], other) for other in np.flatnonzero(shared) if other != row)[-20:]
        others = [other for _, other in shortlist]
        cosines = vectors[[row] * len(others)].multiply(vectors[others]).sum(axis=1)
        expected += sorted((cosine, row, other) for cosine, other in zip(cosines, others, strict=True))[-5:]
    assert regions._likely_duplicates(vectors, in_process) == [link[1:] for link in sorted(expected, reverse=True)]


def test_the_density_of_unseen_entities_picks_the_trees(sets, matcher):
    """Only the entities that training never saw are thinned, so the table as a whole stays dense."""
    test, entity = sets["open"], pl.Series(sets["entity"])
    is_unseen = ~entity.is_in(entity.gather(np.append(sets["train"].left_rows, sets["train"].right_rows)).implode())
    kept = np.flatnonzero(
        ~is_unseen | (entity.to_frame("id").select(pl.int_range(pl.len()).over("id")).to_series() < 2)
    )
    sparse = Pairs(test.records[kept], np.arange(50), np.arange(50, 100))
    assert matcher.relative_density(sparse.records) < 0.4 < 0.8 < matcher.relative_density(test.records)
    assert matcher.score(test).tolist() == matcher.scored_by(matcher.dense_trees, test).tolist()
    assert (np.diff(matcher.score(sparse)[np.argsort(matcher.scored_by(matcher.trees, sparse))]) >= 0).all()
    assert matcher.score(sparse).tolist() != matcher.scored_by(matcher.dense_trees, sparse).tolist()
