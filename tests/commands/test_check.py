"""The check's failures. tests/cluster has it pass on several nodes."""

from rayem.compute import checks
from rayem.matchers.hub import Pretrained
from rayem.matchers.registry import BUILT_IN, configured, matcher_class
from rayem.storage import Location


def test_every_kind_of_network_is_checked():
    on_gpus = {name for name in BUILT_IN if configured(matcher_class(name), {}, name).needs.gpu}
    assert on_gpus - {"cascade"} | {"embedding"} == checks.NETWORKS.keys()


def test_a_node_says_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "NETWORKS", {"ditto": {"model": "rayem/gated"}})
    monkeypatch.setattr(checks.devices, "gpu_problem", lambda: "the driver is too old")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    drivers = checks.versions() | {"polars": "0.1"}
    outcomes = checks.NodeChecks(Location.of(tmp_path), "node", drivers, [Pretrained("rayem/gated")], True)()
    said = {"versions": "not 0.1", "storage": "a URI", "hub": "HF_TOKEN", "GPU": "too old", "ditto": "HF_TOKEN"}
    assert [(check, passed, said[check] in detail) for check, passed, detail in outcomes] == [
        (check, False, True) for check in said
    ]
