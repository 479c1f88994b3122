import polars as pl

from tests.cluster.servers import Machine
from tests.conftest import ROOT


def test_a_jobs_results_outlive_its_working_dir(small_benchmark, tmp_path):
    with Machine(tmp_path) as machine:
        machine.start_head("--num-cpus=2")
        job = ["python", "sweep.py", "--data", small_benchmark.folder, "--train-ratios", 3, "--out", "runs/job"]
        output = machine.submit("--working-dir", ROOT / "jobs", "--", *job).finish()
    kept = tmp_path / "rayem" / "runs"
    assert f"kept at {kept / 'job'}" in output
    assert pl.read_parquet(kept / "job" / "results.parquet").height == 16
    assert (kept / "mlflow.db").exists()
