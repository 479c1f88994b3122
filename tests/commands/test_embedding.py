"""Sentence embeddings as a matcher, as a feature and as a blocker."""

import numpy as np
import polars as pl
import pytest
import torch
from torch.nn.functional import cross_entropy, softplus

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.matchers.deep.networks.sentences import BiEncoderNetwork
from rayem.matchers.encoders import TextEncoder

RECORDS = generate_demo(600)


def test_the_contrastive_loss_is_infonce_without_the_entitys_other_records():
    vectors = torch.nn.functional.normalize(torch.randn(5, 4, generator=torch.Generator().manual_seed(0)))
    logit = BiEncoderNetwork(lambda tokens: vectors)(torch.tensor([[0], [3], [1]]), torch.tensor([7, 8, 7, 7, 9]))
    expected = cross_entropy(20 * vectors[[3, 1, 4]] @ vectors[0], torch.tensor(0))
    assert softplus(-logit).item() == pytest.approx(expected.item(), rel=1e-4)


def test_each_text_is_embedded_once_for_every_matcher_and_command(tiny_model, tracking_uri, tmp_path, capfd):
    frozen = {"model": tiny_model, "columns": "title"}
    matchers = [
        {"name": "embedding", "settings": frozen | {"epochs": 1}, "grid": {"fine_tune": [False, True]}},
        {"name": "boosted", "settings": {"text_model": tiny_model, "columns": "title"}},
    ]
    few = {"matches": 30, "train_matches": 60, "test_ratios": 3, "scenarios": "open", "tracking_uri": tracking_uri}
    run = rayem.sweep(data=RECORDS, matchers=matchers, out=tmp_path, resources={"scoring_actors": 1}, **few)
    assert not run.failures
    assert capfd.readouterr().err.count("Embedding texts ...") == 2
    for trial in run.results["trial"].unique():
        swept = pl.read_parquet(f"{run.folder}/scores/{trial}/open-*/*.parquet")
        again = rayem.score(run.folder / "models" / trial, swept.drop("score"), records=RECORDS)
        assert again["score"].to_numpy() == pytest.approx(swept["score"].to_numpy(), abs=1e-4)
    assert capfd.readouterr().err.count("have vectors already, 0 do not") == 2


def test_candidates_come_from_the_vectors(tiny_model):
    pairs, encoder = (
        rayem.candidates(RECORDS, text="title", text_model=tiny_model, neighbours=1),
        TextEncoder(tiny_model),
    )
    vectors = dict(zip(RECORDS["record_id"], encoder.embed(encoder.load(), RECORDS[["title"]]), strict=True))
    cosines = [vectors[left] @ vectors[right] for left, right in pairs["left_id", "right_id"].rows()]
    assert pairs["similarity"].to_numpy() == pytest.approx(cosines, abs=1e-4)
    matrix = np.stack(list(vectors.values()))
    nearest = np.sort(matrix @ matrix.T)[:, -2]
    best = pairs.unpivot(index="similarity").group_by("value").max()["similarity"]
    assert best.mean() == pytest.approx(nearest.mean(), abs=0.005)
