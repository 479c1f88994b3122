"""`rayem`, with a small table taken as a large one, and with a trap in each of its steps, under that step's title."""

from functools import partial

import pytest

from rayem.cli import main
from rayem.compute import compute
from rayem.runtime.ray_mapper import RayMapper
from tests.cluster.trapped import after_step
from tests.resolution.sharding import cut_finely

if __name__ == "__main__":
    patch, limits, call = pytest.MonkeyPatch(), compute._limits, RayMapper.__call__
    cut_finely(patch, 27_000)
    patch.setattr(compute, "_limits", lambda resources: limits(resources) | {compute.Work.WHOLE_TABLE: (0, 0)})
    patch.setattr(
        RayMapper,
        "__call__",
        lambda self, work, items, title: call(self, partial(after_step, title, work), items, title),
    )
    main()
