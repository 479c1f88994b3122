"""How plain functions are spread over pieces of work. `rayem.runtime` has the mapper that uses Ray."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Mapper(Protocol):
    def __call__(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
        """`function` of each item, in any order. `title` names the step for the user."""


def in_process(function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
    return map(function, items)


Advance = Callable[[int, str], None]
"""Takes the number of items just finished, and a few words on the current state."""
Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""Shows a step, by its title and its number of items, for as long as it runs."""


def this_node() -> str:
    """The id of the Ray node that this process is on. It is empty without Ray, which is not imported to find out."""
    ray = sys.modules.get("ray")
    return str(ray.get_runtime_context().get_node_id()) if ray and ray.is_initialized() else ""
