"""Ray's real autoscaler, with nodes that are processes on this machine."""

import json

import requests
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID, FAKE_HEAD_NODE_TYPE

from tests.cluster.servers import Machine, free_port, until


def autoscaling_config(port):
    provider = {
        "type": "external",
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "gcs_address": f"127.0.0.1:{port}",
        "head_node_id": FAKE_HEAD_NODE_ID,
    }
    flags = ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check", "launch_multiple")
    worker = {"CPU": 1, "object_store_memory": 200_000_000}
    commands = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
    return {
        "cluster_name": "test",
        "max_workers": 3,
        "idle_timeout_minutes": 0.2,
        "provider": provider | dict.fromkeys(flags, True),
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "head_node_type": FAKE_HEAD_NODE_TYPE,
        "available_node_types": {
            FAKE_HEAD_NODE_TYPE: {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {"resources": worker, "node_config": {}, "min_workers": 0, "max_workers": 2},
            "gpu": {"resources": worker | {"CPU": 4, "GPU": 1}, "node_config": {}, "max_workers": 1},
        },
        **{f"{name}_commands": [] for name in commands},
    }


def test_cpu_workers_go_from_none_to_two_and_back_and_no_gpu_node_starts(small_benchmark, tmp_path):
    with Machine(tmp_path) as machine:
        (tmp_path / "cluster.yaml").write_text(json.dumps(autoscaling_config(port := free_port())))
        own = dict.fromkeys(("RAY_FAKE_CLUSTER", "RAY_enable_autoscaler_v2", "AUTOSCALER_UPDATE_INTERVAL_S"), "1")
        own |= dict.fromkeys(("RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"), FAKE_HEAD_NODE_ID)
        machine.start_head("--num-cpus=0", f"--autoscaling-config={tmp_path}/cluster.yaml", port=port, **own)

        def nodes():
            """Ray lists the dead ones too."""
            token = {"Authorization": f"Bearer {machine.environment['RAY_AUTH_TOKEN']}"}
            listed = requests.get(f"{machine.dashboard}/api/v0/nodes", headers=token, timeout=60).json()
            return listed["data"]["result"]["result"]

        def workers():
            return sum(node["state"] == "ALIVE" for node in nodes()) - 1

        (tmp_path / "many.yaml").write_text("resources: {shared_disk: true, scoring_actors: 3}")
        (tmp_path / "two.yaml").write_text("resources: {shared_disk: true}")
        flags = ["--data", small_benchmark.folder, "--out", tmp_path / "run"]
        assert "can never fit more than 2" in machine.sweep(tmp_path / "many.yaml", *flags).finish(2)
        assert workers() == 0
        job = machine.submit("--", "python", "jobs/sweep.py", tmp_path / "two.yaml", *flags)
        job.until(lambda: workers() == 2, "two workers")
        assert "Waiting for the autoscaler to add 1 × 1 CPU" in job.finish()
        until(lambda: workers() == 0, "the workers to be taken back")
        assert not any("GPU" in node["resources_total"] for node in nodes())
