"""A head with no CPU and two workers, which share S3 and an MLflow server, and no disk. Each part is lost in turn."""

import json
import os
import re
import secrets
import signal
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import mlflow
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pyarrow import fs

import rayem
from rayem.compute.checks import NETWORKS
from rayem.datasets.generators.demo import generate_demo
from rayem.invocation.invocation import WORK
from rayem.matchers.steps import SHARD
from rayem.run import Run
from rayem.storage import Location, read_manifest
from rayem.storage.shards import Shards
from tests.cluster.servers import Machine, free_port, private_mounts, until
from tests.cluster.trapped import Prepared

pytestmark = pytest.mark.xdist_group("nodes")

TREES = "tests.cluster.trapped:Trees"
PASSWORD = secrets.token_hex(12)
AUDIT = {"groups": "market", "lenses": "single", "measures": "TPRP,PPVP"}
COUNTS = ["trial", "scenario", "test_ratio", "policy", "threshold", "tp", "fp", "tn", "fn"]


@dataclass
class Site:
    machine: Machine
    workers: list
    port: int
    server: object

    @property
    def traps(self):
        """The one folder that the test shares with the workers."""
        return Path(self.machine.scratch, "traps")

    def replace_node_of(self, note):
        """Takes away the node that stands in a trap, and starts another."""
        (lost,) = [node for node in self.workers if pid_of(note) in [each.pid for each in node.family()]]
        lost.kill()
        self.workers.remove(lost)
        note.unlink()
        self.workers.append(self.machine.start_worker())

    def flags(self, name, matchers=TREES, **settings):
        config = {"data": "s3://bucket/benchmark", "matchers": matchers, "seeds": [0, 1], "audit": AUDIT}
        config |= {"build": {"train_ratios": 3}, "tracking_uri": f"http://user:{PASSWORD}@127.0.0.1:{self.port}"}
        (self.machine.home / f"{name}.yaml").write_text(json.dumps(config | {"out": f"s3://bucket/{name}"} | settings))
        return [self.machine.home / f"{name}.yaml"]

    def trap(self, step, *flags):
        """Starts a sweep, and returns it with the note of the process that it has left standing at `step`."""
        for file in self.traps.iterdir():
            file.unlink()
        (self.traps / step).touch()
        driver = self.machine.sweep(*flags)
        return driver, driver.until(lambda: next(self.traps.glob("caught-*"), None), step)

    def steps(self):
        return (self.traps / "steps").read_text().split()

    def tracked(self, name):
        client = mlflow.MlflowClient(f"http://127.0.0.1:{self.port}")
        experiment = [client.get_experiment_by_name("rayem").experiment_id]
        parents = client.search_runs(experiment, f"run_name = '{name}'")
        return client.search_runs(experiment, f"tags.`rayem.place` = '{parents[0].data.tags['rayem.place']}'")


def pid_of(note):
    return int(note.name.partition("-")[2])


def stored(name):
    return Run.open(Location.of(f"s3://bucket/{name}"))


@pytest.fixture(scope="module")
def site(tmp_path_factory, small_benchmark):
    with Machine(tmp_path_factory.mktemp("site")) as machine, pytest.MonkeyPatch.context() as patch:
        (traps := Path(machine.scratch, "traps")).mkdir()
        machine.environment |= {"TRAPS": str(traps), "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1"}
        for name, value in machine.start_s3().items():
            patch.setenv(name, value)
        small_benchmark.folder.copy_folder_to(Location.of("s3://bucket/benchmark"))
        server = machine.start_mlflow(port := free_port())
        machine.start_head("--num-cpus=0", RAY_health_check_period_ms="500")
        yield Site(machine, [], port, server)


@pytest.fixture(scope="module")
def local(site, small_benchmark):
    """The undisturbed run, in local mode on a local disk."""
    out = site.machine.home / "local"
    site.machine.start("rayem", "sweep", *site.flags("local", out=str(out), data=str(small_benchmark.folder))).finish()
    return Run.open(Location.of(out))


@pytest.fixture(scope="module")
def early_output(site):
    """Of a dry run that began before the workers did."""
    driver = site.machine.sweep(*site.flags("early"), "--dry-run")
    driver.until(lambda: "no worker yet" in driver.output, "the message")
    site.workers += [site.machine.start_worker(), site.machine.start_worker()]
    return driver.finish()


@pytest.fixture(scope="module")
def job(site, early_output):
    return site.machine.submit("--", "python", "jobs/sweep.py", *site.flags("job")).finish()


def assert_as_undisturbed(site, name, local):
    assert_frame_equal(stored(name).results[COUNTS], local.results[COUNTS])
    assert_frame_equal(stored(name).fairness, local.fairness)
    assert [run.info.status for run in site.tracked(name)] == ["FINISHED"] * 3


def test_a_cluster_without_workers_is_waited_for(early_output):
    assert "trial(s) at once" in early_output


def test_a_job_on_three_nodes_gives_the_local_counts(site, job, local):
    assert_as_undisturbed(site, "job", local)
    folders = [each for trial in (stored("job").folder / "scores").children() for each in trial.children()]
    assert len({node for folder in folders for node in read_manifest(folder, "scores")["nodes"]}) == 2
    assert b"<html" in (stored("job").folder / "report.html").read()


def test_the_check_tries_each_node_type_and_leaves_nothing(site, early_output):
    output = site.machine.submit("--", "python", "jobs/check.py", *site.flags("checked")).finish()
    passed = re.findall(r"^ (driver|1 CPU|workers) +(.+?) +ok ", output, re.MULTILINE)
    assert passed == [
        *(("driver", name) for name in ("versions", "storage", "MLflow", "hub")),
        *(("1 CPU", name) for name in ("versions", "storage", "hub", *NETWORKS)),
        ("workers", "Ray Train"),
    ]
    assert re.search(r"A million short records take about [\d.]+ GB in the driver", output)
    filesystem, path = Location.of("s3://bucket/checked").resolve()
    assert not filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))


def test_a_finished_sweep_neither_trains_nor_scores_again(site, job, local):
    before = site.steps()
    site.machine.sweep(*site.flags("job")).finish()
    assert site.steps() == before
    assert_as_undisturbed(site, "job", local)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"out": "here"}, "object storage"),
        ({"tracking_uri": "sqlite:///here.db"}, "mlflow server"),
        ({"matchers": "cross-encoder", "resources": {"gpus_per_worker": 1}}, "can never fit"),
    ],
)
def test_what_the_nodes_cannot_share_or_fit_is_refused(site, early_output, settings, said):
    output = site.machine.sweep(*site.flags("refused", **settings)).finish(2)
    assert said in output
    assert "Training ..." not in output


def test_a_lost_scoring_actor_loses_and_doubles_no_pair(site, early_output, local):
    driver, note = site.trap("score", *site.flags("actor"))
    os.kill(pid_of(note), signal.SIGKILL)
    driver.finish()
    assert_as_undisturbed(site, "actor", local)


def test_a_lost_node_is_survived_in_training_and_in_scoring(site, early_output, local):
    driver, note = site.trap("fit-1", *site.flags("node"))
    (note.parent / "score").touch()
    site.replace_node_of(note)
    site.replace_node_of(driver.until(lambda: next(site.traps.glob("caught-*"), None), "scoring"))
    driver.finish()
    assert_as_undisturbed(site, "node", local)


def test_no_worker_sees_the_drivers_disk(site, early_output):
    if not private_mounts():
        pytest.skip("this machine allows no mount namespace")
    for node in site.workers:
        seen = {each.name for each in Path(f"/proc/{node.popen.pid}/root{site.machine.home}").iterdir()}
        assert "ray_bootstrap_config.yaml" in seen
        assert not seen & {"mlflow.db", "s3", "early.yaml"}


def test_a_table_has_the_same_clusters_here_and_with_a_node_lost_in_each_step(site, early_output, monkeypatch):
    monkeypatch.setenv("TRAPS", str(site.traps))
    home, records = site.machine.home, generate_demo(SHARD + 2000)
    records.write_parquet(home / "table.parquet")
    taught = records.filter(pl.col("entity_id").str.len_bytes() < 4)
    model = rayem.train(taught, Prepared, whole_table=True, neighbours=8, out=home / "taught" / "model")
    model.folder.copy_folder_to(Location.of("s3://bucket/model"))
    expected = rayem.resolve(model, records, out=home / "resolved")
    assert 1000 < expected["predicted_entity"].max() < records.height / 2

    steps = ["Tokenising", "Searching records", "Searching near records", "Storing", "prepare", "Scoring"]
    steps += ["Second stage", "Clustering", "Searching clusters"]
    (site.traps / steps[0]).touch()
    line = ["resolve", "s3://bucket/model", home / "table.parquet", "--out", "s3://bucket/resolved"]
    driver = site.machine.start("python", "-m", "tests.cluster.trapped_steps", *line, RAY_ADDRESS=site.machine.address)
    for step, following in zip_longest(steps, steps[1:]):
        note = driver.until(lambda: next(site.traps.glob("caught-*"), None), step)
        if following:
            (site.traps / following).touch()
        site.replace_node_of(note)
    driver.finish()
    out = Location.of("s3://bucket/resolved")
    assert_frame_equal((out / "clusters.parquet").read_table(), expected)
    assert_frame_equal(Shards.at(out / "links").gathered(), pl.read_parquet(home / "resolved" / "links"))
    assert not (out / WORK).exists()


def test_a_second_sweep_is_kept_out_and_a_killed_one_is_finished(site, early_output, local):
    flags = site.flags("driver", resources={"concurrent_trials": 1})
    driver, _ = site.trap("fit-1", *flags)
    assert "another rayem command is writing here" in site.machine.sweep(*flags).finish(2)
    driver.kill()
    assert [run.info.status for run in site.tracked("driver")] == ["RUNNING"]
    site.machine.sweep(*flags).finish()
    assert [step for step in site.steps() if step.startswith("fit")] == ["fit-0", "fit-1", "fit-1"]
    assert_as_undisturbed(site, "driver", local)


def test_ctrl_c_stops_cleanly_and_an_outage_of_mlflow_loses_nothing(site, early_output, local):
    driver, note = site.trap("fit-1", *site.flags("outage"))
    driver.popen.send_signal(signal.SIGINT)
    output = driver.finish(130)
    assert "Finished work is kept" in output
    assert "Traceback" not in output
    assert [run.info.status for run in site.tracked("outage")] == ["KILLED"]

    driver, note = site.trap("score", *site.flags("outage"))
    site.server.kill()
    note.unlink()
    output = driver.finish(1)
    assert "run the same command again to log it" in output
    site.server, before = site.machine.start_mlflow(site.port), site.steps()
    site.machine.sweep(*site.flags("outage")).finish()
    assert site.steps() == before
    assert_as_undisturbed(site, "outage", local)


def test_a_lost_train_worker_resumes_from_its_checkpoint(site, early_output):
    settings = {"model": "sentence-transformers/all-MiniLM-L6-v2", "layers": 1, "epochs": 3, "max_length": 32}
    matchers = [{"name": "tests.cluster.trapped:Encoder", "settings": settings}]
    small = {"data": "demo", "generate": {"size": 600}, "seeds": 0, "resources": {"workers": 2}}
    small["build"] = {"matches": 30, "train_matches": 40, "test_ratios": 3, "scenarios": "open"}
    site.machine.sweep(*site.flags("whole", matchers, **small)).finish()
    driver, note = site.trap("epoch-3", *site.flags("worker", matchers, **small))
    until(lambda: len(Location.of("s3://bucket/worker/checkpoints").children()), "a checkpoint")
    os.kill(pid_of(note), signal.SIGKILL)
    driver.finish()
    assert (site.steps().count("epoch-1"), site.steps().count("epoch-3")) == (1, 2)
    whole, resumed = (stored(name).results for name in ("whole", "worker"))
    assert_frame_equal(whole[COUNTS], resumed[COUNTS], abs_tol=1e-5)


def test_no_credential_is_written_anywhere(site, job):
    filesystem, _ = Location.of("s3://bucket").resolve()
    objects = [
        each.path for each in filesystem.get_file_info(fs.FileSelector("bucket", recursive=True)) if each.is_file
    ]
    files = [*site.machine.home.glob("*.log"), *site.machine.home.rglob("ray.log"), site.machine.home / "mlflow.db"]
    contents = [filesystem.open_input_file(path).read() for path in objects] + [file.read_bytes() for file in files]
    assert any(path.startswith("bucket/mlflow/") and path.endswith("report.html") for path in objects)
    code = {path.rpartition("/")[2] for path in objects if "/model/code/" in path}
    assert {name for name in code if not name.endswith(".py")} == {"rayem.zip"}
    for secret in (site.machine.environment["AWS_SECRET_ACCESS_KEY"], PASSWORD):
        assert not any(secret.encode() in content for content in contents)


def test_pictures_come_from_object_storage(site, early_output):
    records = generate_demo(300, pictures=True)
    for name, picture in records.select("record_id", "image").iter_rows():
        Location.of(f"s3://bucket/shop/images/{name}.jpg").write(picture)
    Location.of("s3://bucket/shop/records.parquet").write_table(records.drop("image"))
    matchers = [{"name": "boosted", "settings": {"picture_model": "timm/resnet18.a1_in1k"}}]
    build = {"matches": 10, "train_matches": 20, "test_ratios": 3, "scenarios": "vanilla"}
    flags = site.flags("pictures", matchers, data="s3://bucket/shop/records.parquet", seeds=0, build=build)
    assert "cannot be used" not in site.machine.sweep(*flags).finish()
    (vectors,) = (stored("pictures").folder / "vectors").children()
    assert vectors.read_table().select(pl.col("vector").arr.first().is_finite().all(ignore_nulls=False)).item()
