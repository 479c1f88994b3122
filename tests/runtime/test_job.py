"""`ray job submit` on a head of the test's own."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import pytest

from tests.conftest import ROOT


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def head(tmp_path):
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    own = {"HOME": str(tmp_path), "PATH": path, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    environment, port = os.environ | own, free_port()
    ports = [f"--port={free_port()}", f"--dashboard-port={port}", f"--dashboard-agent-listen-port={free_port()}"]
    # Sockets' paths are limited to about 100 characters, which pytest's folders exceed.
    with tempfile.TemporaryDirectory() as scratch, (tmp_path / "head.log").open("w") as log:
        start = ["ray", "start", "--head", "--block", "--num-cpus=2", f"--temp-dir={scratch}", *ports]
        process = subprocess.Popen(start, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            deadline = time.monotonic() + 180
            while "Ray runtime started" not in (tmp_path / "head.log").read_text():
                assert process.poll() is None and time.monotonic() < deadline, (tmp_path / "head.log").read_text()
                time.sleep(0.5)
            yield environment, f"http://127.0.0.1:{port}"
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait(60)


def test_a_jobs_results_outlive_its_working_dir(head, small_benchmark, tmp_path):
    environment, address = head
    job = ["python", "sweep.py", "--data", str(small_benchmark.folder), "--train-ratios", "3", "--out", "runs/job"]
    submit = ["ray", "job", "submit", "--address", address, "--working-dir", str(ROOT / "jobs"), "--", *job]
    done = subprocess.run(submit, env=environment, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    kept = tmp_path / "rayem" / "runs"
    assert f"kept at {kept / 'job'}" in done.stdout
    assert pl.read_parquet(kept / "job" / "results.parquet").height == 16
    assert (kept / "mlflow.db").exists()
