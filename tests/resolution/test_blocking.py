import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import TfidfVectorizer

from rayem.datasets.generators.demo import generate_demo
from rayem.search.neighbours import nearest_neighbours
from rayem.work import in_process
from rayem.workspace import Workspace

DEMO = generate_demo(1500)
TABLE, ENTITY = DEMO.drop("record_id", "entity_id"), DEMO["entity_id"].rank("dense").to_numpy()


def neighbours_in(table, sources, count, vectors=None, mapper=in_process):
    return nearest_neighbours(table, sources, count, Workspace(mapper), vectors).gathered()


def pair_set(candidates):
    return set(candidates.select("left", "right").iter_rows())


def recall(pairs, entity):
    sizes = np.unique(entity, return_counts=True)[1]
    return sum(entity[left] == entity[right] for left, right in pairs) / np.sum(sizes * (sizes - 1) / 2)


def exact_top(vectors, neighbours):
    cosines = vectors @ vectors.T - 3 * np.eye(len(vectors))
    nearest = np.argsort(-cosines, axis=1)[:, :neighbours]
    return {(min(row, other), max(row, other)) for row, others in enumerate(nearest.tolist()) for other in others}


def test_recall_is_as_high_as_that_of_exact_top_k():
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)).fit_transform(TABLE["title"]).toarray()
    candidates = neighbours_in(TABLE.select("title"), None, 20)
    assert recall(pair_set(candidates), ENTITY) >= recall(exact_top(vectors, 20), ENTITY) - 0.01
    assert candidates.height == len(pair_set(candidates)) <= 20 * TABLE.height
    assert (candidates["left"] < candidates["right"]).all()
    assert candidates["similarity"].is_between(0, 1).all()


def test_the_first_ranks_are_what_fewer_neighbours_give():
    many = neighbours_in(TABLE[:600], None, 70)
    assert many["rank"].max() == 70
    for neighbours in (1, 7, 48, 55):
        assert many.filter(pl.col("rank") <= neighbours).equals(neighbours_in(TABLE[:600], None, neighbours))


def test_pairs_join_two_sources_in_whatever_order_the_pieces_finish():
    def backwards(function, items, title):
        return map(function, reversed(items))

    sources = np.random.default_rng(0).choice([2, 5, 11], TABLE.height)
    candidates = neighbours_in(TABLE, sources, 15)
    assert candidates.equals(neighbours_in(TABLE, sources, 15, mapper=backwards))
    assert all(sources[left] < sources[right] for left, right in pair_set(candidates))
    left, right = np.nonzero((ENTITY[:, None] == ENTITY) & (sources[:, None] < sources))
    assert np.mean([pair in pair_set(candidates) for pair in zip(left[:200], right[:200], strict=True)]) > 0.9


def test_the_order_of_the_rows_only_breaks_ties():
    order = np.random.default_rng(0).permutation(TABLE.height)
    shuffled = pair_set(neighbours_in(TABLE[order], None, 10))
    expected = pair_set(neighbours_in(TABLE, None, 10))
    assert len({tuple(sorted(order[[*pair]])) for pair in shuffled} & expected) > 0.97 * len(expected)


def test_chinese_text_without_spaces():
    rng, entity = np.random.default_rng(0), np.repeat(np.arange(150), 3)
    names = rng.integers(0x4E00, 0x4E00 + 400, (150, 14))
    titles = ["".join(map(chr, np.delete(names[each], rng.choice(14, 3)))) + "包邮" for each in entity]
    assert recall(pair_set(neighbours_in(pl.DataFrame({"title": titles}), None, 5)), entity) > 0.98


@pytest.mark.parametrize("title", ["the same kettle", "", None])
def test_thousands_of_identical_or_empty_records_give_few_pairs(title):
    table = pl.concat([TABLE.select("title"), pl.DataFrame({"title": [title] * 4000}, {"title": pl.String})])
    candidates = neighbours_in(table, None, 20)
    assert candidates.height <= 20 * table.height
    assert recall(pair_set(candidates.filter(pl.col("right") < TABLE.height)), ENTITY) > 0.9
    listed = np.union1d(candidates["left"], candidates["right"])
    assert np.sum(listed >= TABLE.height) == (4000 if title else 0)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({}, set()),
        ({"title": ["kettle"]}, set()),
        ({"title": ["kettle", "sofa"]}, set()),
        ({"title": [None, None]}, set()),
        ({"title": ["kettle", "sofa", "KETTLE"]}, {(0, 2)}),
        ({"price": [1.5, None, float("nan"), 1.5, 2.0, float("nan")]}, {(0, 3)}),
        ({"title": ["kettle", None, "sofa"], "note": [None, "kettle", None]}, {(0, 1)}),
    ],
)
def test_tiny_tables(columns, expected):
    assert pair_set(neighbours_in(pl.DataFrame(columns), None, 20)) == expected


def picture_vectors(entity):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(entity.max() + 1, 32))[entity] + rng.normal(0, 0.6, (len(entity), 32))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_pictures_alone_are_searched_as_well_as_by_exact_top_k():
    vectors = picture_vectors(ENTITY)
    candidates = neighbours_in(pl.DataFrame(), None, 20, vectors)
    assert recall(pair_set(candidates), ENTITY) >= recall(exact_top(vectors, 20), ENTITY) - 0.01
    cosines = np.sum(vectors[candidates["left"]] * vectors[candidates["right"]], axis=1)
    assert candidates["similarity"].to_numpy() == pytest.approx(cosines, abs=1e-5)


def test_pictures_serve_for_the_records_without_text():
    table = pl.DataFrame({"title": ["red kettle", "red kettles", None, "sofa", None]})
    vectors = np.array([[0, 1], [np.nan, np.nan], [1, 0.1], [1, 0], [np.nan, np.nan]])
    assert pair_set(neighbours_in(table, None, 1, vectors)) == {(0, 1), (2, 3)}


def test_one_giant_entity_stays_connected():
    table = pl.DataFrame({"title": [f"acme steel kettle kx200 offer {number}" for number in range(5000)]})
    candidates = neighbours_in(table, None, 20)
    assert candidates.height <= 20 * table.height
    graph = sparse.coo_array((np.ones(candidates.height), (candidates["left"], candidates["right"])), (5000, 5000))
    assert connected_components(graph, directed=False)[0] == 1


def test_a_value_counts_with_its_name():
    details = ["width: 40; height: 60", "width: 60; height: 40", "height: 60; width: 40", "height: 40; width: 60"]
    assert pair_set(neighbours_in(pl.DataFrame({"details": details}), None, 1)) == {(0, 2), (1, 3)}


def test_a_model_number_with_a_suffix_outweighs_a_sellers_wording():
    titles = [
        "ue49nu7100 smart tv",
        "ue49-nu-7100-kxxu television",
        "kd55xf8505 smart tv",
        "kd55-xf-8505-bu television",
    ]
    assert pair_set(neighbours_in(pl.DataFrame({"title": titles}), None, 1)) == {(0, 1), (2, 3)}
