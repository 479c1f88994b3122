"""Damaged files, signals and servers that hang end a command with a message, and lose nothing."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import time

import polars as pl
import pytest

import rayem
from rayem.datasets.formats import tables
from rayem.scoring import given_pairs
from rayem.storage import spill
from tests.conftest import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
PAIRS, RECORDS = FIXTURES / "v1" / "benchmark" / "pairs" / "open", FIXTURES / "v1" / "benchmark" / "records.parquet"
SCORE = ["score", "models/boosted", PAIRS, "--records", RECORDS, "--out", "scored.parquet"]
GATE = ["gate", "run", "--min-f1", 0]


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize(
    ("file", "arguments"),
    [
        ("models/boosted/files/trees.txt", SCORE),
        ("models/boosted/files/token-weights.parquet", SCORE),
        ("models/boosted/manifest.json", SCORE),
        ("run/manifest.json", GATE),
        ("run/results.parquet", GATE),
        ("run/curves.parquet", ["report", "run"]),
        ("benchmark/records.parquet", ["inspect", "benchmark"]),
        ("benchmark/pairs/open/part-00000000.parquet", ["inspect", "benchmark"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_half_a_file_gets_status_2_and_is_named(tmp_path, monkeypatch, command, version, file, arguments):
    monkeypatch.chdir(copy := shutil.copytree(FIXTURES / version, tmp_path / "copy"))
    content = (copy / file).read_bytes()
    (copy / file).write_bytes(content[: len(content) // 2])
    status, _, errors = command(*arguments)
    assert (status, (copy / file).name in errors, "damaged" in errors) == (2, True, True), errors


def test_a_run_that_lacks_a_table_or_an_entry_gets_status_2(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    run = shutil.copytree(FIXTURES / "v1" / "run", tmp_path / "run")
    (run / "fairness.parquet").unlink()
    assert command(*GATE)[0] == 2
    manifest = json.loads((run / "manifest.json").read_text())
    (run / "manifest.json").write_text(json.dumps({name: manifest[name] for name in manifest if name != "trials"}))
    assert "trials: Field required" in command(*GATE)[2]


def test_scores_are_the_same_when_pairs_pass_through_the_disk(tmp_path, monkeypatch):
    model, pairs = FIXTURES / "v1" / "models" / "boosted", pl.concat([pl.read_parquet(PAIRS)] * 3)
    whole = rayem.score(model, pairs, records=RECORDS)
    for module, name, value in (
        (spill, "ROWS_IN_MEMORY", 10),
        (tables, "CHUNK_ROWS", 7),
        (given_pairs, "_CHUNKS_AT_ONCE", 3),
    ):
        monkeypatch.setattr(module, name, value)
    assert rayem.score(model, pairs, records=RECORDS, out=tmp_path / "[s].parquet").equals(whole)
    assert [each.name for each in tmp_path.iterdir()] == ["[s].parquet"]


def test_a_tracking_server_that_hangs_times_out_and_the_results_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(rayem.RunError, match="results are kept"):
        uri = f"http://127.0.0.1:{silent.getsockname()[1]}"
        rayem.audit(pl.DataFrame({"label": [1, 0], "score": [1, 0]}), out=tmp_path, tracking_uri=uri)
    assert rayem.gate(tmp_path, min_f1=1)


@pytest.mark.slow
def test_sigterm_stops_a_sweep_as_ctrl_c_does(tmp_path, small_benchmark):
    import mlflow

    (tmp_path / "waiting.py").write_text(
        "import pathlib, time, rayem\n"
        "class Waits(rayem.Matcher):\n"
        "    def score(self, pairs):\n"
        f"        pathlib.Path({str(tmp_path / 'scoring')!r}).touch()\n"
        "        time.sleep(600)\n"
    )
    flags = [
        "--data",
        str(small_benchmark.folder),
        "--matchers",
        "waiting:Waits",
        "--train-ratios",
        "3",
        "--out",
        "run",
    ]
    line = [sys.executable, str(ROOT / "jobs" / "sweep.py"), *flags]
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as sweep:
        while sweep.poll() is None and not (tmp_path / "scoring").exists():
            time.sleep(0.2)
        sweep.send_signal(signal.SIGTERM)
        assert "Finished work is kept" in sweep.communicate(timeout=120)[1]
    assert sweep.returncode == 130
    (parent,) = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db").search_runs(["1"])
    assert parent.info.status == "KILLED"
