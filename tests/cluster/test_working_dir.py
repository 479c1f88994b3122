import json
import shutil

import polars as pl

from tests.cluster.servers import Machine
from tests.conftest import ROOT


def test_a_jobs_results_outlive_its_working_dir_and_serve_the_next_job(small_benchmark, tiny_model, tmp_path):
    shipped = shutil.copytree(tiny_model, tmp_path / "shipped" / "encoder").parent
    shutil.copy(ROOT / "jobs" / "sweep.py", shipped)
    matcher = {"name": "cross-encoder", "settings": {"model": "encoder", "epochs": 1, "max_length": 16}}
    config = {"matchers": [matcher], "resources": {"workers": 1, "scoring_actors": 1}}
    (shipped / "small.yaml").write_text(json.dumps(config | {"build": {"train_ratios": 3, "scenarios": "open"}}))
    job, outputs = ["python", "sweep.py", "small.yaml", "--data", small_benchmark.folder, "--out", "runs/job"], []
    with Machine(tmp_path) as machine:
        machine.start_head("--num-cpus=2")
        for number, ratio in enumerate((3, 4)):
            # Another file gives Ray's copy of the folder another name, as another cluster does.
            (shipped / "note.txt").write_text(str(number))
            outputs.append(machine.submit("--working-dir", shipped, "--", *job, "--test-ratios", ratio).finish())
    kept = tmp_path / "rayem" / "runs"
    assert f"kept at {kept / 'job'}" in outputs[0]
    assert ["Training ..." in output for output in outputs] == [True, False]
    assert pl.read_parquet(kept / "job" / "results.parquet")["test_ratio"].to_list() == [4, 4]
    assert (kept / "mlflow.db").exists()
