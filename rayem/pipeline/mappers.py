"""Count or build here when the work is small, and with Ray Data when it is not."""

from collections.abc import Iterator
from contextlib import contextmanager

from rayem.pipeline.cluster_paths import check_shared
from rayem.pipeline.config import Config
from rayem.pipeline.outputs import ray_log
from rayem.reporting.terminal import Terminal
from rayem.runtime.cluster import connected
from rayem.runtime.resources import Capacity, Shape
from rayem.storage import Location
from rayem.work import Mapper


def cpu_mapper(capacity: Capacity, config: Config, terminal: Terminal) -> Mapper:
    from rayem.runtime.ray_mapper import RayMapper

    most = capacity.need(1, Shape(1), "Ray Data")
    return RayMapper(Shape(1), most, config.resources.retries, terminal.progress, actors=False)


@contextmanager
def mapper_for(
    pairs: int, config: Config, needed: dict[str, Location | None], out: Location, terminal: Terminal
) -> Iterator[Mapper | None]:
    """None, and no Ray, for work that is quicker in this process. `needed` is what workers would read or write."""
    if pairs <= config.resources.distribute_above:
        yield None
        return
    with connected(config.resources, ray_log(out, terminal), terminal.say) as capacity:
        check_shared(capacity, config, needed)
        yield cpu_mapper(capacity, config, terminal)
