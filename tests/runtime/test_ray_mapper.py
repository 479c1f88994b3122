import os
import time

import pytest
import ray

import rayem
from rayem.errors import NoNodeError, WorkersLostError
from rayem.reporting.terminal import Terminal
from rayem.runtime.cluster import connected
from rayem.runtime.ray_mapper import RayMapper
from rayem.runtime.resources import Resources, Shape

pytestmark = pytest.mark.filterwarnings("error:.*ray_remote_args")


@pytest.mark.slow
def test_a_pool_that_fails_gives_its_cpus_back(cluster, tmp_path):
    mapper = RayMapper(Shape(1), 2, 0, Terminal().progress)
    with connected(Resources(), tmp_path / "ray.log", print), pytest.raises(WorkersLostError) as kept:
        list(mapper(lambda item: os._exit(1) if item == 20 else time.sleep(0.2), range(40), "Dying"))
    both = ray.remote(num_cpus=2)(lambda: True).remote()
    assert ray.get(both, timeout=90), kept


@pytest.mark.slow
@pytest.mark.parametrize("actors", [False, True])
def test_a_piece_that_kills_its_process_is_retried_as_often_as_asked(cluster, tmp_path, actors):
    def die_twice(file):
        with file.open("a") as log:
            log.write("x")
        if len(file.read_text()) <= 2:
            os._exit(1)
        return file.name

    def mapper(retries):
        return RayMapper(Shape(1), 1, retries, Terminal().progress, actors)

    assert list(mapper(2)(die_twice, [tmp_path / "enough"], "Dying")) == ["enough"]
    with pytest.raises(WorkersLostError, match=r"1 process\(es\) died"):
        list(mapper(0)(die_twice, [tmp_path / "too few"], "Dying"))
    assert (tmp_path / "too few").read_text() == "x"


def test_slow_work_outlasts_ray_datas_limit(cluster, monkeypatch):
    monkeypatch.setattr(ray.data.DataContext.get_current(), "execution_no_progress_timeout_s", 0.5, raising=False)
    assert list(RayMapper(Shape(1), 1, 0, Terminal().progress, actors=False)(time.sleep, [2], "Sleeping")) == [None]


def test_work_that_no_node_can_take_ends_with_the_cause(cluster):
    mapper = RayMapper(Shape(3), 1, 0, Terminal().progress, wait_minutes=0.03)
    with pytest.raises(NoNodeError, match=r"No node could take 1 × 3 CPU .* quota"):
        list(mapper(abs, [1], "Waiting"))


@pytest.mark.slow
def test_trials_whose_nodes_never_come_fail_alone(cluster, small_benchmark, tracking_uri, tmp_path):
    """As with a quota of 0: the cluster may grow by a large node and a GPU node, and never does."""
    nodes = [{"count": 1, "cpus": 2}, {"count": 1, "cpus": 8}, {"count": 1, "cpus": 4, "gpus": 1}]
    resources = {"nodes": nodes, "shared_disk": True, "wait_minutes": 0.05, "cpus_per_worker": 3, "scoring_actors": 1}
    matchers = [f"tests.experiments.own_matchers:{name}" for name in ("Overlap", "OnTrainWorkers", "OnGpus")]
    flags = {"train_ratios": 3, "scenarios": "open", "out": tmp_path, "tracking_uri": tracking_uri}
    run = rayem.sweep({"resources": resources}, data=small_benchmark, matchers=matchers, **flags)
    assert run.results["matcher"].unique().to_list() == matchers[:1]
    assert ["quota" in error for error in run.failures.values()] == [True, True]
