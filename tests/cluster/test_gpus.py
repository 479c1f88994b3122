"""Placement on logical GPUs, which Ray schedules like real ones."""

import json
import os
from functools import partialmethod

import numpy as np
import psutil
import pytest
import ray
from ray.train.torch import TorchConfig, TorchTrainer

import rayem
from rayem.matchers import devices
from rayem.runtime import tuning
from rayem.runtime.resources import Shape
from rayem.runtime.waiting import on_a_worker
from rayem.storage import read_manifest
from tests.cluster.servers import until

pytestmark = pytest.mark.own_ray


class Witness(rayem.Matcher):
    distributed = True

    def fit(self, train, valid, context):
        from torch import distributed

        self.seen = [None] * context.workers
        distributed.all_gather_object(self.seen, list(map(int, ray.get_gpu_ids())))

    def save(self, folder):
        (folder / "seen.json").write_text(json.dumps(self.seen))

    def load(self, folder, device):
        assert device == "cuda"
        assert len(os.environ["CUDA_VISIBLE_DEVICES"].split(",")) == len(ray.get_gpu_ids()) == 1

    def score(self, pairs):
        return np.zeros(len(pairs))


@pytest.fixture(scope="module")
def sweep(small_benchmark, tracking_uri, tmp_path_factory):
    def run(config, **keywords):
        flags = {"train_ratios": 3, "scenarios": "open", "test_ratios": 3, "tracking_uri": tracking_uri}
        return rayem.sweep(config, data=small_benchmark, out=tmp_path_factory.mktemp("gpus"), **flags, **keywords)

    ray.init("local", num_cpus=4, num_gpus=2, include_dashboard=False)
    yield run
    ray.shutdown()


def test_each_worker_and_scorer_gets_a_gpu_of_its_own(sweep, monkeypatch):
    trainable = tuning._train

    def on_logical_gpus(config, trials, placement):
        # Ray would choose NCCL, which needs real GPUs.
        TorchTrainer.__init__ = partialmethod(TorchTrainer.__init__, torch_config=TorchConfig("gloo"))
        trainable(config, trials, placement)

    monkeypatch.setattr(tuning, "_train", on_logical_gpus)
    monkeypatch.setattr(devices, "gpu_problem", lambda: None)
    run = sweep({"resources": {"workers": 2}}, matchers=f"{__name__}:Witness")
    assert not run.failures
    (model,) = (run.folder / "models").children()
    assert read_manifest(model, "model")["workers"] == 2
    assert sorted(json.loads((model / "files" / "seen.json").read())) == [[0], [1]]


def test_a_probe_of_a_gpu_ends_its_process_and_so_frees_its_memory(sweep):
    process = on_a_worker(os.getpid, Shape(1, 1), 2)
    assert on_a_worker(os.getpid, Shape(1, 1), 2) != process
    until(lambda: not psutil.pid_exists(process), "the probe's process to end")


def test_a_gpu_that_torch_cannot_use_leaves_the_work_to_the_cpus(sweep, tiny_model):
    """That is what Ray shows of a Mac's GPU, or of one with an old driver."""
    if devices.gpu_problem() is None:
        pytest.skip("torch can use this machine's GPU")
    matchers = [{"name": "cross-encoder", "settings": {"model": tiny_model, "epochs": 1, "max_length": 16}}]
    run = sweep({"resources": {"workers": 1, "scoring_actors": 1}}, matchers=matchers)
    assert not run.failures
    assert any("so the CPUs do its work" in notice for notice in run.notices)
    assert read_manifest((run.folder / "models").children()[0], "model")["device"] == "cpu"
    with pytest.raises(rayem.InputError, match="asks for a GPU, but torch"):
        sweep({"resources": {"gpus_per_worker": 1}}, matchers=matchers)
