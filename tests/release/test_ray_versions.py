"""Ray Data, Train and Tune in the oldest Ray that the package admits, or in each of RAYEM_TEST_RAY's versions."""

import json
import os
import re
import subprocess
import sys

import pytest

import rayem
from tests.conftest import ROOT

(OLDEST,) = re.findall(r'"ray\[.*\]>=([\d.]+),', (ROOT / "pyproject.toml").read_text())


@pytest.mark.parametrize("version", os.environ.get("RAYEM_TEST_RAY", OLDEST).split())
def test_a_sweep_trains_on_two_workers_stops_a_poor_trial_and_scores(version, tiny_model, tmp_path):
    install = ["install", "--quiet", "--no-deps", "--python", sys.executable, "--target", tmp_path / "ray"]
    subprocess.run([sys.executable, "-m", "uv", "pip", *install, f"ray=={version}"], check=True)
    neural = {"name": "cross-encoder", "grid": {"learning_rate": [5e-4, 1e-9]}}
    neural["settings"] = {"model": tiny_model, "dropout": 0, "epochs": 2, "batch_size": 16, "columns": "title"}
    build = {"matches": 30, "train_matches": 43, "test_ratios": 3, "scenarios": "open"}
    config = {"matchers": ["boosted", neural], "generate": {"size": 600}, "build": build, "out": "run"}
    (tmp_path / "small.yaml").write_text(json.dumps(config | {"resources": {"cpus": 2, "workers": 2}}))
    job = [sys.executable, ROOT / "jobs" / "sweep.py", "small.yaml"]
    environment = {"PYTHONPATH": f"{tmp_path / 'ray'}{os.pathsep}{os.environ['PYTHONPATH']}"}
    subprocess.run(job, cwd=tmp_path, env=os.environ | environment, check=True, timeout=1200)
    run = rayem.report(tmp_path / "run")
    assert [trial["status"] for trial in run.manifest["trials"]] == ["finished", "finished", "stopped"]
    assert run.results["matcher"].n_unique() == 2
    assert run.manifest["packages"]["ray"].startswith(version)
