"""The cluster files, checked offline against the schemas of Ray, the EC2 API and Kubernetes, and the dependencies."""

import ast
import re
import sys
import tomllib
from importlib import metadata

import kubernetes_validate
import pytest
import yaml
from botocore.session import get_session
from botocore.validate import validate_parameters
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ray.autoscaler._private.util import prepare_config, validate_config

from rayem import Needs
from rayem.matchers.registry import configured, matcher_class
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


@pytest.mark.parametrize(("batch_size", "workers"), [(32, 1), (64, 2), (1024, 4)])
def test_a_trial_stays_on_one_node_with_a_batch_for_each_gpu(config, batch_size, workers):
    needs = configured(matcher_class("cross-encoder"), {"batch_size": batch_size}, "").needs
    placed = place(grown(config), Resources(), 1, needs)
    assert (placed.workers, placed.worker, placed.device) == (workers, Shape(4, 1), "cuda")
    assert place(grown(config), Resources(workers=8), 1, needs).workers == 8


def test_cpu_work_counts_on_no_gpu_node_unless_there_is_no_other(config):
    def scorers(**changes):
        return place(grown(config | changes), Resources(), 1, Needs()).scorers

    only_gpus = {name: kind for name, kind in config["available_node_types"].items() if name != "cpu"}
    assert [scorers(), scorers(max_workers=4), scorers(available_node_types=only_gpus)] == [16 * 16 - 1, 4 * 16 - 1, 47]


def test_the_kubernetes_files_hold_only_fields_that_their_schemas_have():
    """KubeRay's own fields are those of its API reference for 1.6. The pods are checked by Kubernetes' schema."""
    job = yaml.safe_load((ROOT / "deploy" / "rayjob.yaml").read_text())["spec"]
    cluster = job["rayClusterSpec"]
    assert job.keys() <= {"entrypoint", "shutdownAfterJobFinishes", "backoffLimit", "rayClusterSpec"}
    scaling, groups = {"enableInTreeAutoscaling", "autoscalerOptions"}, {"headGroupSpec", "workerGroupSpecs"}
    assert cluster.keys() <= {"rayVersion", "authOptions", *scaling, *groups}
    assert cluster["authOptions"] == {"mode": "token"}
    objects = list(yaml.safe_load_all((ROOT / "deploy" / "mlflow.yaml").read_text()))
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        assert group.keys() <= {"groupName", "replicas", "minReplicas", "maxReplicas", "rayStartParams", "template"}
        assert all(isinstance(value, str) for value in group["rayStartParams"].values())
        objects.append({"apiVersion": "v1", "kind": "PodTemplate", "template": group["template"]})
    for each in objects:
        kubernetes_validate.validate(each, "1.34", strict=True)


def test_the_image_has_a_c_compiler_for_triton():
    assert re.search(r"apt-get install .* gcc libc6-dev", (ROOT / "deploy" / "Dockerfile").read_text())


def test_the_source_imports_only_declared_packages_and_rays_public_modules():
    modules = set()
    for node in (node for file in (ROOT / "rayem").rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules |= {node.module} if isinstance(node, ast.ImportFrom) else {each.name for each in node.names}
    project, providers = (
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"],
        metadata.packages_distributions(),
    )
    declared = {
        canonicalize_name(Requirement(each).name)
        for each in project["dependencies"] + project["optional-dependencies"]["dedupe"]
    }
    outside = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - {"rayem"}
    assert {name for name in outside if not declared & set(map(canonicalize_name, providers[name]))} == set()
    assert {name for name in modules if re.match(r"ray\..*\b(_|v2)", name)} == set()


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
