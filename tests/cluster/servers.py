"""Real servers on loopback, each a process that the tests start and end."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import psutil
import requests

from tests.conftest import ROOT, lacking

_THREADED_GCS = """
import http.server
from gcp_storage_emulator.__main__ import main
http.server.HTTPServer = http.server.ThreadingHTTPServer
main()
"""
"""The emulator serves one request at a time, and Arrow makes a second while it is still reading a large file."""
_PROVIDER = "provider: {type: local}"
_WITH_OWN_DISK = f"""
mount -t tmpfs tmpfs "$HOME" && cd "$HOME" && echo '{_PROVIDER}' > ray_bootstrap_config.yaml && exec "$@"
"""
"""In a mount namespace, it puts an empty disk in the place of the home folder."""


@cache
def private_mounts():
    """Returns the command that starts a process with mounts of its own, or None where the machine allows none."""
    unshare = ["unshare", "--mount", *["--map-root-user"] * bool(os.geteuid())]
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(OSError, subprocess.CalledProcessError):
        subprocess.run([*unshare, "mount", "-t", "tmpfs", "tmpfs", folder], check=True, capture_output=True)
        return unshare


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.2)
    return found


def answers(url):
    with contextlib.suppress(requests.RequestException):
        return requests.get(url, timeout=5).ok


class Process:
    def __init__(self, command, environment, log, folder=ROOT):
        self.log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(
                list(map(str, command)), env=environment, cwd=folder, stdout=file, stderr=file, start_new_session=True
            )

    @property
    def output(self):
        return self.log.read_text()

    def until(self, condition, what):
        def met():
            found = condition()
            assert found or self.popen.poll() is None, self.output
            return found

        return until(met, what)

    def finish(self, status=0):
        assert self.popen.wait(600) == status, self.output
        return self.output

    def family(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            own = psutil.Process(self.popen.pid)
            return [own, *own.children(recursive=True)] if self.popen.poll() is None else []
        return []

    def kill(self):
        """With no warning, children included, as when a machine is taken away."""
        for each in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                each.send_signal(signal.SIGKILL)
        self.popen.wait()


class Machine(contextlib.ExitStack):
    """A home folder and an environment of its own. Whatever it started ends with it."""

    def __init__(self, home):
        super().__init__()
        self.home, self.started = home, 0
        (home / "ray_bootstrap_config.yaml").write_text(f"{_PROVIDER}\n")
        # Sockets' paths are limited to about 100 characters, which pytest's folders exceed.
        self.scratch = self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        self.environment = os.environ | {
            "HOME": str(home),
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": f"{ROOT}{os.pathsep}{os.environ['PYTHONPATH']}",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_TMPDIR": self.scratch,
            "UV_CACHE_DIR": os.environ.get("UV_CACHE_DIR", str(Path.home() / ".cache" / "uv")),
        }

    def start(self, *command, folder=None, **environment):
        self.started += 1
        log = self.home / f"{self.started}.log"
        process = Process(command, self.environment | environment, log, folder or self.home)
        self.callback(process.kill)
        return process

    def start_ray(self, *options, **environment):
        agent = f"--dashboard-agent-listen-port={free_port()}"
        small = ["--object-store-memory=200000000", "--min-worker-port=0", "--max-worker-port=0"]
        node = self.start("ray", "start", "--block", agent, *small, *options, folder=ROOT, **environment)
        node.until(lambda: "Ray runtime started" in node.output, "Ray")
        return node

    def start_head(self, *options, port=None, **environment):
        port, dashboard = port or free_port(), free_port()
        self.address, self.dashboard = f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard}"
        ports = [f"--port={port}", f"--dashboard-port={dashboard}", f"--ray-client-server-port={free_port()}"]
        return self.start_ray("--head", *ports, *options, **environment)

    def start_worker(self):
        """Its home is also its working and its temporary folder. No other node sees it, and it sees no other's."""
        command = ["python", "-m", "tests.cluster.worker", self.address]
        if unshare := private_mounts():
            node = self.start(*unshare, "sh", "-c", _WITH_OWN_DISK, "sh", *command, TMPDIR=str(self.home))
        else:
            own = tempfile.mkdtemp(dir=self.scratch)
            node = self.start(*command, folder=own, TMPDIR=own)
        node.until(lambda: "Ray runtime started" in node.output, "a worker")
        return node

    def start_s3(self, bucket="bucket"):
        """MinIO. A process keeps one client for each bucket's name, so two servers need two names."""
        if not shutil.which("minio"):
            lacking("minio is not on PATH; `make test-cluster` installs it")
        port, secret = free_port(), secrets.token_hex(20)
        (self.home / "s3" / bucket).mkdir(parents=True)
        own = {"MINIO_ROOT_USER": "tests", "MINIO_ROOT_PASSWORD": secret, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        server = self.start("minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", self.home / "s3", **own)
        server.until(lambda: answers(f"http://127.0.0.1:{port}/minio/health/cluster"), "S3")
        access = {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": secret, "AWS_DEFAULT_REGION": "us-east-1"}
        access["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
        self.environment |= access
        return access

    def start_gcs(self):
        """An emulator of Google Cloud Storage. Returns the URI of its bucket, which needs no credential."""
        where = ["--host", "127.0.0.1", "--port", port := free_port()]
        server = self.start("python", "-c", _THREADED_GCS, "start", *where, "--in-memory", "--default-bucket", "bucket")
        server.until(lambda: answers(f"http://127.0.0.1:{port}/"), "GCS")
        return f"gs://anonymous@bucket?scheme=http&endpoint_override=127.0.0.1:{port}"

    def start_mlflow(self, port, *options):
        stores = [
            "--backend-store-uri",
            f"sqlite:///{self.home}/mlflow.db",
            "--artifacts-destination",
            "s3://bucket/mlflow",
        ]
        where = ["--host", "127.0.0.1", "--port", port, "--workers", 1]
        server = self.start("mlflow", "server", *where, *stores, *options, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
        server.until(lambda: answers(f"http://127.0.0.1:{port}/health"), "MLflow")
        return server

    def submit(self, *job):
        return self.start("ray", "job", "submit", "--address", self.dashboard, *job)

    def sweep(self, *flags):
        """A driver of the test's own, which it can signal."""
        return self.start("python", ROOT / "jobs" / "sweep.py", *flags, RAY_ADDRESS=self.address)
