"""Each compiled loop gives what a plain reference gives."""

import numpy as np
import polars as pl
import pytest
from rapidfuzz.distance import JaroWinkler, Levenshtein
from scipy import sparse

from rayem.matchers.base import Pairs, Records
from rayem.matchers.classic.trees import Trees
from rayem.matchers.features.column_kinds import Column
from rayem.matchers.features.spellings import edit_distances, spelling_step
from rayem.matchers.features.token_sets import WeightedSets, token_step
from rayem.resolution.forests import component_numbers
from rayem.search.sparse_rows import entry_ranks, largest_entries, largest_products, row_products
from rayem.text import connected_rows, vocabulary_and_matrix
from rayem.trigrams import trigrams
from rayem.work import on_all_cores
from tests.conftest import ROOT


def small_whole_numbers(rows, columns, density, seed):
    """Their products are exact, and often tied."""
    rng = np.random.default_rng(seed)
    return (rng.integers(1, 4, (rows, columns)) * (rng.random((rows, columns)) < density)).astype(np.float32)


@pytest.mark.parametrize("count", [1, 2, 7, 300])
def test_the_largest_products_go_to_the_first_column_among_equals(count):
    first, second = small_whole_numbers(60, 30, 0.1, 0), small_whole_numbers(30, 200, 0.2, 1)
    first[0] = 0
    expected = first @ second
    np.put_along_axis(expected, np.argsort(-expected, stable=True)[:, count:], 0, axis=1)
    found = largest_products(sparse.csr_array(first), sparse.csr_array(second), count)
    assert np.array_equal(found.toarray(), expected)
    assert found.nnz == np.count_nonzero(expected)
    assert found.has_canonical_format


def test_row_products_are_the_chosen_cells_of_the_whole_product():
    queries, vectors = small_whole_numbers(20, 50, 0.2, 0), small_whole_numbers(40, 50, 0.2, 1)
    chosen = small_whole_numbers(20, 40, 0.3, 2)
    found = row_products(*map(sparse.csr_array, (queries, vectors, chosen)))
    assert np.array_equal(found, (queries @ vectors.T)[chosen > 0])


@pytest.mark.parametrize("width", [40, 900])
def test_ranks_follow_a_stable_sort_in_short_and_long_rows(width):
    matrix = small_whole_numbers(10, width, 0.5, 0)
    expected = np.argsort(np.argsort(-matrix, stable=True))[matrix > 0]
    assert np.array_equal(entry_ranks(sparse.csr_array(matrix)), expected)


@pytest.mark.parametrize("letters", ["ab", "abcdefghij ", "aжя北京😀"])
def test_edit_distances_are_rapidfuzzs_own(letters):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list(letters), size)) for size in [*range(8), *rng.integers(1, 101, 40), 64, 65, 100]]
    texts += [text[:-3] + text[-2:][::-1] for text in texts]
    left, right = np.indices((len(texts),) * 2).reshape(2, -1)
    pairs = Pairs(Records(pl.DataFrame({"name": texts})), left, right)
    scorers = (Levenshtein.distance, Levenshtein.normalized_similarity, JaroWinkler.similarity)
    expected = [
        [scorer(texts[a], texts[b]) if texts[a] and texts[b] else np.nan for a, b in zip(left, right, strict=True)]
        for scorer in scorers
    ]
    found = edit_distances(pairs, spelling_step(Column("name", "short")))
    np.testing.assert_array_equal(found, np.array(expected, np.float32))


def test_shared_weights_are_summed_in_alphabetical_order():
    rng = np.random.default_rng(0)
    weights = {f"w{number}": np.float32(rng.random()) for number in range(300)}
    sets = [{f"w{each}" for each in rng.integers(400, size=size)} for size in (0, 1, 1, 5, 30, 30, 500, 900)]
    records = Records(pl.DataFrame({"text": [" ".join(each) or None for each in sets]}))
    listed = pl.DataFrame({"token": list(weights), "weight": np.array(list(weights.values()))})
    weighted = WeightedSets(records, token_step(pl.col("text").str.split(" ")), listed)
    left, right = rng.integers(len(sets), size=(2, 200))
    for a, b, count, total, greatest in zip(left, right, *weighted.shared(left, right), strict=True):
        shared = np.array([weights.get(token, 1) for token in sorted(sets[a] & sets[b])], np.float32)
        assert (count, greatest) == (len(shared), shared.max(initial=0))
        assert total == (np.add.reduceat(shared, [0])[0] if count else 0)


def test_a_record_may_have_more_tokens_than_places_can_number():
    records = Records(pl.DataFrame({"text": [" ".join(map(str, range(size))) for size in (70_000, 68_000)]}))
    count, total, _ = WeightedSets(records, token_step(pl.col("text").str.split(" "))).shared(*np.array([[0], [1]]))
    assert count == total == 68_000


def test_trees_refuse_what_would_make_them_read_out_of_bounds():
    text = (ROOT / "tests" / "fixtures" / "v2" / "models" / "boosted" / "files" / "trees.txt").read_text()
    with pytest.raises(ValueError, match="more than the 1 features"):
        Trees(text).log_odds(np.zeros((3, 1)))
    with pytest.raises(ValueError, match="damaged"):
        Trees(text.replace("left_child=", "left_child=900", 1))


def test_a_tree_without_a_split_gives_its_one_leaf():
    import lightgbm

    features, labels = np.zeros((40, 2), np.float32), np.arange(40) < 10
    booster = lightgbm.train({"objective": "binary", "verbosity": -1}, lightgbm.Dataset(features, labels), 3)
    assert Trees(booster.model_to_string()).probabilities(features) == pytest.approx(0.25)


def test_threads_keep_the_order_and_raise_what_a_piece_raised(monkeypatch):
    monkeypatch.setattr("rayem.work.cores", lambda: 3)
    assert list(on_all_cores(abs, range(-50, 0))) == list(range(50, 0, -1))
    with pytest.raises(ZeroDivisionError):
        list(on_all_cores(lambda number: 1 / number, [1, 0, 2]))


def test_many_columns_share_the_slots_of_the_sums_without_a_mistake():
    rng = np.random.default_rng(0)
    second = sparse.random_array((30, 200_000), density=0.002, rng=rng, dtype=np.float32, format="csr")
    second.data = np.ceil(second.data * 50)
    first = small_whole_numbers(20, 30, 0.3, 0)
    expected = first @ second.toarray()
    np.put_along_axis(expected, np.argsort(-expected, stable=True)[:, 25:], 0, axis=1)
    assert np.array_equal(largest_products(sparse.csr_array(first), second, 25).toarray(), expected)


@pytest.mark.parametrize("count", [1, 5, 40])
def test_the_largest_entries_are_those_of_the_first_ranks(count):
    matrix = sparse.csr_array(small_whole_numbers(30, 60, 0.5, 0))
    assert np.array_equal(largest_entries(matrix, count).indices, matrix.indices[entry_ranks(matrix) < count])


def test_trigrams_are_those_of_a_plain_loop():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("ab я😀北京"), size)) for size in [0, 1, 2, 3, *rng.integers(40, size=50)]]
    spelled = pl.first().str.replace_all("[北京]", "")
    vocabulary, matrix = vocabulary_and_matrix(pl.DataFrame([texts]).select(trigrams(spelled, pl.first())).to_series())
    assert vocabulary.is_sorted()
    for text, row in zip(texts, matrix.toarray(), strict=True):
        own = text.replace("北", "").replace("京", "")
        expected = {own[at : at + 3] for at in range(len(own) - 2)} | ({*text} & {*"北京"})
        assert set(vocabulary.filter(row == 1)) == expected


def test_components_are_scipys_own():
    for edges in (0, 100, 250, 1000):
        first, second = np.random.default_rng(edges).integers(400, size=(2, edges))
        assert np.array_equal(component_numbers(first, second, 400), connected_rows(first, second, 400))
