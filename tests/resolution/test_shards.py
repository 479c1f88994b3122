"""Neither how a table is cut, nor where its shards are kept, nor the order in which they finish changes a result."""

import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rayem
from rayem.compute.compute import Compute
from rayem.datasets.generators.demo import generate_demo
from rayem.search import index
from rayem.search.shared_rows import SharedRows
from rayem.search.sparse_rows import largest_entries
from rayem.search.vectors import record_vectors
from rayem.storage import Location
from rayem.workspace import Workspace, spans
from tests.resolution.sharding import cut_finely

RECORDS = generate_demo(1800)


def as_if_on_workers(function, items, title):
    function = pickle.loads(pickle.dumps(function))
    return (pickle.loads(pickle.dumps(function(pickle.loads(pickle.dumps(item))))) for item in reversed(items))


def swept_and_resolved(folder, records, **settings):
    run = rayem.sweep(data=records, whole_table=True, neighbours=10, group="market", out=folder / "run", **settings)
    (model,) = (run.folder / "models").children()
    clusters = rayem.resolve(model, records.drop("entity_id"), out=folder / "resolved")
    return run.tables | {"clusters": clusters, "links": pl.read_parquet(folder / "resolved" / "links")}


@pytest.mark.slow
@pytest.mark.parametrize("source", [None, "category"])
def test_files_and_fine_shards_give_what_memory_gives(source, tmp_path, monkeypatch):
    known = pl.when(pl.col("entity_id").str.slice(1).cast(int) % 4 > 0).then("entity_id")
    records = RECORDS.with_columns(known, category=pl.int_range(pl.len()).cast(str).str.tail(1))
    records = pl.concat([records, records.head(40).with_columns(pl.col("record_id") + "-copy")])
    settings = {"blank_entity": "unknown", "source": source}
    expected = swept_and_resolved(tmp_path / "memory", records, **settings)

    cut_finely(monkeypatch, records.height)
    monkeypatch.setattr(Compute, "workspace", lambda _, __, folder: Workspace(as_if_on_workers, folder))
    found = swept_and_resolved(tmp_path / "files", records, **settings)
    assert len(list((tmp_path / "files" / "resolved" / "links").iterdir())) > 2
    assert list((tmp_path / "files" / "run" / "scratch").iterdir())
    for name in ("clusters", "links", "results", "losses", "fairness", "curves", "entities"):
        assert_frame_equal(found[name], expected[name])
    assert (expected["results"]["f1"] > 0.5).all()


def test_a_scratch_workspace_leaves_only_what_the_outer_one_was_given(tmp_path):
    vectors = record_vectors(RECORDS.select("title", "price"), Workspace(folder=Location.of(tmp_path)))
    assert len(list(tmp_path.iterdir())) == 1
    np.testing.assert_allclose(vectors.mapped().between(slice(0, 50)).power(2).sum(axis=1), 1, 1e-5)


def test_one_index_gives_each_source_what_an_index_of_the_others_would(monkeypatch):
    monkeypatch.setattr(index, "_POSTINGS_PER_NEIGHBOUR", 4)
    vectors, everyone = record_vectors(RECORDS.select("title"), Workspace()), slice(0, RECORDS.height)
    sources = np.random.default_rng(0).choice(3, RECORDS.height, p=[0.8, 0.15, 0.05])
    found = index.Searcher.of(Workspace(), vectors, sources >= 0, sources, 10, "")(everyone)
    for source in range(3):
        others = vectors.mapped().between(everyone).multiply((sources != source)[:, None]).tocsr()
        others.eliminate_zeros()
        postings = largest_entries(others.T.tocsr(), 40)
        own = SharedRows.made(Workspace(), lambda each: each, [postings], postings.shape, "")
        expected = index.Searcher(vectors, own, vectors.column_counts(), sources == source, None, 10)(everyone)
        assert expected.nnz > 0
        assert (found[sources == source] != expected[sources == source]).nnz == 0


@pytest.mark.parametrize(("rows", "count"), [(0, 1), (100, 1), (101, 2), (6400, 64), (640_000, 640)])
def test_spans_are_even_and_cover_every_row(rows, count):
    cut = spans(rows, 100)
    assert len(cut) == count
    assert np.array_equal(np.concatenate([np.arange(rows)[span] for span in cut]), np.arange(rows))
    assert np.ptp([span.stop - span.start for span in cut]) <= 1


@pytest.mark.parametrize("height", [0, 1])
def test_too_few_records_have_empty_vectors(height):
    vectors = record_vectors(RECORDS.select("title", "price").head(height), Workspace()).mapped()
    assert (len(vectors.indptr), len(vectors.data)) == (height + 1, 0)
