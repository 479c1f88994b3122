"""Networks as real hardware and today's pretrained models have them."""

import socket
import threading

import numpy as np
import polars as pl
import pytest
import torch
import transformers

import rayem
from rayem.matchers import devices
from rayem.matchers.context import Context
from rayem.matchers.deep.networks.examples import ahead
from rayem.matchers.hub import absolute_if_local
from rayem.matchers.registry import configured, matcher_class
from rayem.matchers.stored import StoredModel, save_model
from rayem.storage import Location
from tests.matchers.tiny import learnable, settings_for

SMALL = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 3}
ARCHITECTURES = {
    "modernbert": SMALL
    | dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"), 0),
    "qwen3": SMALL | {"num_key_value_heads": 2, "head_dim": 8},
    "gpt2": {"n_embd": 16, "n_head": 2, "n_layer": 3, "bos_token_id": 0, "eos_token_id": 0},
    "t5": {"d_model": 16, "d_ff": 32, "d_kv": 8, "num_heads": 2, "num_layers": 3},
    "bart": {"d_model": 16, "encoder_layers": 3, "decoder_layers": 1},
}


def untrained(name, **settings):
    return configured(matcher_class(name), settings, name)


def reloaded(matcher, name, folder):
    save_model(matcher, name, Location.of(folder), {"attributes": {}, "images": None})
    return StoredModel(Location.of(folder)).load()


@pytest.mark.parametrize("name", ["deepmatcher", "hiermatcher", "mcan"])
def test_a_gru_whose_weights_are_packed_as_by_cudnn_is_saved(name, tiny_model, tmp_path):
    matcher, pairs = untrained(name, **settings_for(name, tiny_model, 1)), learnable(0)[:20]
    matcher.fit(pairs, pairs, Context())
    for gru in (module for module in matcher.network.modules() if isinstance(module, torch.nn.GRU)):
        torch.nn.utils.vector_to_parameters(torch.nn.utils.parameters_to_vector(gru.parameters()), gru.parameters())
        assert len({weight.untyped_storage().data_ptr() for weight in gru.parameters()}) == 1
    assert reloaded(matcher, name, tmp_path).score(pairs) == pytest.approx(matcher.score(pairs), abs=1e-6)


@pytest.fixture(scope="module", params=ARCHITECTURES)
def other_model(request, tiny_model, tmp_path_factory):
    """The real architecture with a few random weights, and a real tokenizer."""
    tokenizer, folder = transformers.AutoTokenizer.from_pretrained(tiny_model), tmp_path_factory.mktemp("model")
    config = transformers.AutoConfig.for_model(request.param, vocab_size=len(tokenizer), **ARCHITECTURES[request.param])
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("name", ["cross-encoder", "ditto"])
def test_other_architectures_train_with_fewer_layers_and_tell_pairs_apart(name, other_model, tmp_path):
    matcher, pairs = untrained(name, **settings_for(name, other_model, 1), layers=2), learnable(0)[:20]
    matcher.check(pairs.records.table.schema)
    matcher.fit(pairs, pairs, Context())
    stack = next(each for each in matcher.pair.encoder.modules() if isinstance(each, torch.nn.ModuleList))
    assert len(stack) == 2
    scores = matcher.score(pairs)
    assert len(set(scores.round(7))) > 15
    again = reloaded(matcher, name, tmp_path)
    assert np.concatenate([again.score(pairs[row : row + 1]) for row in range(20)]) == pytest.approx(scores, abs=1e-5)


def test_too_many_layers_are_refused_before_training(other_model):
    with pytest.raises(rayem.InputError, match=r"`layers` is 4, but .* has only 3"):
        untrained("cross-encoder", model=other_model, layers=4).check(pl.Schema({"name": pl.String}))


def test_a_model_of_pictures_is_refused_for_text(tiny_vision_model):
    with pytest.raises(rayem.InputError, match="not a model of text"):
        untrained("ditto", model=tiny_vision_model).check(pl.Schema({"name": pl.String}))


def test_a_worker_that_cannot_reach_the_hub_says_so(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(rayem.InputError, match=f"seen from {socket.gethostname()} .* HF_TOKEN on every node"):
        untrained("cross-encoder", model="rayem/gated").fit(learnable(0), learnable(0), Context())


def test_a_model_in_an_earlier_jobs_folder_is_found_in_this_ones(tmp_path, monkeypatch):
    (tmp_path / "encoder").mkdir()
    monkeypatch.chdir(tmp_path)
    assert absolute_if_local("/gone/working_dir_files/_ray_pkg_1/encoder") == str(tmp_path / "encoder")


def test_a_gpus_next_batch_is_prepared_while_it_computes():
    second = threading.Event()
    batches = ahead(lambda batch: second.set() if batch == 1 else batch, range(5), torch.device("cuda"))
    assert next(batches) == 0
    assert second.wait(10)
    assert list(batches) == [None, 2, 3, 4]


class Placed(rayem.Matcher):
    distributed = True

    def load(self, folder, device):
        self.device = device

    def score(self, pairs):
        return np.full(len(pairs), float(self.device == "cuda"))


def test_score_and_the_mlflow_model_use_this_machines_gpu(tmp_path, monkeypatch):
    import mlflow

    from rayem.tracking.pyfunc import save_as_mlflow_model

    folder, pairs = Location.of(tmp_path / "model"), pl.DataFrame({"left_name": ["a"], "right_name": ["b"]})
    save_model(Placed(), f"{__name__}:Placed", folder, {"attributes": {"name": "String"}, "images": None})
    save_as_mlflow_model(StoredModel(folder), tmp_path / "logged")
    monkeypatch.setattr(devices, "gpu_problem", lambda: None)
    assert rayem.score(folder, pairs)["score"].item() == 1
    assert rayem.score(folder, pairs, resources={"gpus_per_worker": 0})["score"].item() == 0
    assert mlflow.pyfunc.load_model(tmp_path / "logged").predict(pairs.to_pandas())["score"].item() == 1
