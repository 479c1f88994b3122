"""Placement on logical GPUs, which Ray schedules like real ones."""

import json
import os
from functools import partialmethod

import numpy as np
import ray
from ray.train.torch import TorchConfig
from ray.train.v2.torch import torch_trainer

import rayem
from rayem.runtime import tuning
from rayem.storage import read_manifest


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


def test_each_worker_and_scorer_gets_a_gpu_of_its_own(small_benchmark, tracking_uri, tmp_path, monkeypatch):
    trainable = tuning._train

    def on_logical_gpus(config, trials, placement):
        # Ray would choose NCCL, which needs real GPUs.
        trainer = torch_trainer.TorchTrainer
        trainer.__init__ = partialmethod(trainer.__init__, torch_config=TorchConfig("gloo"))
        trainable(config, trials, placement)

    monkeypatch.setattr(tuning, "_train", on_logical_gpus)
    ray.init("local", num_cpus=4, num_gpus=2, include_dashboard=False)
    try:
        flags = {"train_ratios": 3, "scenarios": "open", "out": tmp_path / "run", "tracking_uri": tracking_uri}
        run = rayem.sweep({"resources": {"workers": 2}}, data=small_benchmark, matchers=f"{__name__}:Witness", **flags)
    finally:
        ray.shutdown()
    assert not run.failures
    (model,) = (run.folder / "models").children()
    assert read_manifest(model, "model")["workers"] == 2
    assert sorted(json.loads((model / "files" / "seen.json").read())) == [[0], [1]]
