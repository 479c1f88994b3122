import os
import time

import pytest
import ray

from rayem.errors import WorkersLostError
from rayem.reporting.terminal import Terminal
from rayem.runtime.cluster import connected
from rayem.runtime.ray_mapper import RayMapper
from rayem.runtime.resources import Resources, Shape


def test_a_pool_that_fails_gives_its_cpus_back(cluster, tmp_path):
    mapper = RayMapper(Shape(1), 2, 0, Terminal().progress)
    with connected(Resources(), tmp_path / "ray.log", print), pytest.raises(WorkersLostError) as kept:
        list(mapper(lambda item: os._exit(1) if item == 20 else time.sleep(0.2), range(40), "Dying"))
    both = ray.remote(num_cpus=2)(lambda: True).remote()
    assert ray.get(both, timeout=90), kept
