"""Notice a server that drops the start of a long prompt and says nothing, as Ollama does.

A server's `prompt_tokens` count what its model read. So the prompt is sent once more, with a few words added at its
start, and the count must grow. That needs no tokenizer, and also shows the loss of a single example.
"""

from dataclasses import dataclass
from math import inf
from typing import Any

from rayem.matchers.paid.limits import estimated_tokens

_SHORT = 500
"""A prompt of at most so many estimated tokens is taken to fit."""
_ADDED = "Read all of this.\n"


def lengthened(question: dict[str, Any]) -> dict[str, Any]:
    """The words go after the system message, since a server that drops whole messages keeps that one."""
    system, first, *others = question["messages"]
    return question | {"messages": [system, first | {"content": _ADDED + first["content"]}, *others]}


@dataclass
class WholePrompts:
    """The extremes of the prompts that a server was shown to read whole. Only a prompt beyond them is in doubt."""

    longest: int = _SHORT
    most_counted: int = 0
    least_share: float = inf
    """The lowest ratio of counted tokens to estimated ones."""

    def is_in_doubt(self, question: dict[str, Any], counted: int) -> bool:
        size = estimated_tokens(question["messages"])
        is_beyond = size > self.longest or counted > self.most_counted or counted / size < self.least_share
        # The estimate itself stands in where the server gave no count.
        return size > _SHORT and is_beyond and counted != size

    def add(self, question: dict[str, Any], counted: int) -> None:
        size = estimated_tokens(question["messages"])
        self.longest = max(self.longest, size)
        self.most_counted = max(self.most_counted, counted)
        self.least_share = min(self.least_share, counted / size)
