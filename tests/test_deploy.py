"""The cluster files, checked offline against Ray's schema and the EC2 API's."""

import re
import tomllib

import pytest
import yaml
from botocore.session import get_session
from botocore.validate import validate_parameters
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ray.autoscaler._private.util import prepare_config, validate_config

from rayem import Needs
from rayem.runtime.growth import grown
from rayem.runtime.resources import Resources, Shape, place
from tests.conftest import ROOT

PINS = dict(re.findall(r"^([\w.-]+)==(\S+)", (ROOT / "deploy" / "requirements.txt").read_text(), re.MULTILINE))


@pytest.fixture(scope="module")
def config():
    """With Ray's defaults filled in."""
    found = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))
    validate_config(found)
    return found


def test_each_node_type_is_a_valid_ec2_request(config):
    request = get_session().get_service_model("ec2").operation_model("RunInstances").input_shape
    for kind in config["available_node_types"].values():
        validate_parameters(kind["node_config"] | {"MinCount": 1, "MaxCount": 1}, request)
        assert kind["node_config"]["InstanceType"] in request.members["InstanceType"].enum
        assert kind["node_config"]["ImageId"]


def test_none_of_rays_unsafe_defaults_is_left(config):
    commands = " ".join(each for key, own in config.items() if key.endswith("_commands") for each in own)
    assert not re.search(r"0\.0\.0\.0|ray-wheels|SECRET", commands)
    assert "--dashboard-host=127.0.0.1" in commands
    assert "--host 127.0.0.1" in commands


def test_a_request_can_be_judged_with_no_worker_up(config):
    kinds = config["available_node_types"]
    assert [kind.get("min_workers", 0) for kind in kinds.values()] == [0, 0, 0]
    assert kinds[config["head_node_type"]]["resources"] == {"CPU": 0, "GPU": 0}
    assert grown(config).total == Shape(16 * 16 + 4 * 48, 16)
    assert grown(config | {"max_workers": 5}).total == Shape(16 + 4 * 48, 16)
    placed = place(grown(config), Resources(), 2, Needs(workers=8, gpu=True))
    assert (placed.workers, placed.worker.gpus, placed.concurrent_trials, placed.device) == (8, 1, 2, "cuda")


def test_the_pins_meet_the_packages_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for needed in map(Requirement, project["dependencies"] + project["optional-dependencies"]["aws"]):
        assert PINS[canonicalize_name(needed.name)] in needed.specifier
    job = yaml.safe_load((ROOT / "deploy" / "rayjob.yaml").read_text())
    assert job["spec"]["rayClusterSpec"]["rayVersion"] == PINS["ray"]
    stated = yaml.safe_load((ROOT / "deploy" / "rayjob-nodes.yaml").read_text())["resources"]["nodes"]
    for group, kind in zip(job["spec"]["rayClusterSpec"]["workerGroupSpecs"], stated, strict=True):
        offered = [int(group["rayStartParams"].get(f"num-{name}", 0)) for name in ("cpus", "gpus")]
        assert [group["maxReplicas"], *offered] == [kind["count"], kind["cpus"], kind.get("gpus", 0)]
