import itertools

import pytest

from rayem import InputError, Needs
from rayem.runtime.resources import Capacity, Resources, Shape, place

NEURAL = Needs(workers=8, gpu=True)
NEEDS = [Needs(), Needs(workers=1), Needs(gpu=True), NEURAL]
CLUSTERS = [(Shape(1),), (Shape(2),), (Shape(0), *[Shape(8)] * 25), (Shape(4), Shape(48, 4), Shape(2, 8))]


@pytest.mark.parametrize(("nodes", "trials", "needs"), list(itertools.product(CLUSTERS, (1, 2, 7, 300), NEEDS)))
def test_what_runs_at_once_always_fits(nodes, trials, needs):
    capacity = Capacity(nodes)
    plan = place(capacity, Resources(), trials, needs)
    assert 1 <= plan.concurrent_trials * plan.workers <= capacity.slots(plan.worker)
    assert 1 <= plan.scorers <= capacity.slots(plan.worker)
    assert plan.worker.gpus == (needs.gpu and capacity.total.gpus > 0)


def test_workers_follow_the_cluster_and_stay_on_one_node():
    assert [place(Capacity(CLUSTERS[1]), Resources(), trials, NEURAL).workers for trials in (1, 2)] == [2, 1]
    assert place(Capacity(CLUSTERS[3]), Resources(), 1, NEURAL).workers == 4


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ({"workers": 5}, "asks for 5 × 1 CPU, but the cluster can never fit more than 4"),
        ({"cpus_per_worker": 3}, "never fit more than 0: it has at most 4 CPU on 2 node"),
        ({"gpus_per_worker": 1}, "1 × 1 CPU and 1 GPU"),
        ({"scoring_actors": 9}, "Scoring asks for 9"),
    ],
)
def test_a_request_that_can_never_be_met_is_refused_with_the_numbers(resources, message):
    with pytest.raises(InputError, match=message):
        place(Capacity((Shape(2), Shape(2))), Resources(**resources), 1, NEURAL)


def test_memory_limits_the_workers_and_is_asked_for_only_where_nodes_state_it():
    stated, silent = Capacity((Shape(0), Shape(16, 0, 5))), Capacity((Shape(16, 0, 5), Shape(4)))
    plan = place(stated, Resources(), 20, Needs(gigabytes=2))
    assert (plan.scorers, plan.concurrent_trials, plan.worker.for_ray) == (2, 2, {"CPU": 1, "memory": 2e9})
    assert place(silent, Resources(), 20, Needs(gigabytes=2)).worker.for_ray == {"CPU": 1}
    with pytest.raises(InputError, match=r"1 CPU with 6\.0 GB, but .* at most 16 CPU with 5\.0 GB"):
        place(stated, Resources(gigabytes_per_worker=6), 1, Needs())
