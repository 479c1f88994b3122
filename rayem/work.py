"""How plain functions are spread over blocks of work. `rayem.runtime` has the mapper that uses Ray."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Mapper(Protocol):
    def __call__(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
        """`function` of each item, in any order. `title` names the step for the user."""


def in_process(function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
    return map(function, items)
