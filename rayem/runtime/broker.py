"""The broker of paid questions as a Ray actor, on the driver's node, where the key and the cache of answers are."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rayem.errors import RunError, cause
from rayem.matchers.paid.answers import Answer
from rayem.matchers.paid.broker import Broker, LocalBroker, Questions
from rayem.work import this_node


class _Actor:
    def __init__(self) -> None:
        self._broker = LocalBroker()

    def adopt(self, environment: dict[str, str]) -> None:
        """The driver's variables come by a call, since Ray's dashboard would show those of a runtime environment."""
        os.environ.update({name: value for name, value in environment.items() if not name.startswith("RAY_")})

    def answers(self, asked: Questions) -> list[Answer] | RunError:
        try:
            return self._broker.answers(asked)
        except Exception as error:
            return error if isinstance(error, RunError) else RunError(cause(error))


@dataclass(frozen=True)
class _RemoteBroker:
    actor: Any

    def answers(self, asked: Questions) -> list[Answer]:
        import ray

        result: list[Answer] | RunError = ray.get(self.actor.answers.remote(asked))
        if isinstance(result, RunError):
            raise result
        return result


@contextmanager
def shared_broker() -> Iterator[Broker]:
    """A broker that every worker can call. It ends with the context, or with the driver."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = NodeAffinitySchedulingStrategy(this_node(), soft=False)
    actor: Any = ray.remote(_Actor).options(num_cpus=0, scheduling_strategy=here).remote()
    try:
        ray.get(actor.adopt.remote(dict(os.environ)))
        yield _RemoteBroker(actor)
    finally:
        ray.kill(actor)
