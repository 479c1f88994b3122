"""Which paths a cluster's workers are taken to reach. The clusters are only described, and never started."""

import pytest

import rayem
from rayem.compute.compute import Compute
from rayem.datasets.generators.demo import generate_demo
from rayem.runtime.resources import Capacity, Shape

KUBERAY = "RAY_USAGE_STATS_KUBERAY_IN_USE"
RECORDS = generate_demo(600)


@pytest.fixture
def nodes(monkeypatch):
    def describe(count):
        monkeypatch.setattr(Compute, "cluster", Capacity((Shape(2),) * count))
        monkeypatch.setattr(Compute, "on_ray", lambda *_: True)

    monkeypatch.delenv(KUBERAY, raising=False)
    return describe


def test_one_node_of_kuberay_is_no_shared_disk(nodes, monkeypatch, tmp_path):
    nodes(1)
    assert rayem.sweep(data=RECORDS, whole_table=True, dry_run=True, out=tmp_path).trials.height == 1
    monkeypatch.setenv(KUBERAY, "1")
    with pytest.raises(rayem.InputError, match=r"--out is .* KubeRay may add more nodes"):
        rayem.sweep(data=RECORDS, whole_table=True, dry_run=True, out=tmp_path)
    shared = {"shared_disk": True}
    assert rayem.sweep(data=RECORDS, whole_table=True, dry_run=True, out=tmp_path, resources=shared).trials.height == 1


def test_a_blockers_model_on_this_nodes_disk_is_refused(nodes, monkeypatch, tiny_model, tmp_path):
    nodes(2)
    monkeypatch.setenv("RAYEM_CACHE", str(tmp_path / "cache"))
    with pytest.raises(rayem.InputError, match=r"pretrained model is .* own disk.*--working-dir"):
        rayem.candidates(RECORDS, text_model=tiny_model)
    monkeypatch.setattr("rayem.experiments.reach.Compute.reaches", lambda _, where: where.uri != tiny_model)
    with pytest.raises(rayem.InputError, match=r"--text-model is .* own disk"):
        rayem.sweep(data=RECORDS, whole_table=True, text_model=tiny_model, dry_run=True, out=tmp_path / "run")
