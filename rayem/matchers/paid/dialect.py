"""The fields that one server takes for one model, learned from its refusals. No provider is known by name."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

DEFAULT_FIELDS = {"temperature": 0, "max_tokens": 4, "logprobs": True, "top_logprobs": 5}
ROOM_TO_THINK = 4096
"""The most tokens of an answer, once the model is seen to think before it answers."""
_LIMIT, _NEWER_LIMIT = "max_tokens", "max_completion_tokens"
_DROPPED_TOGETHER = {"temperature": ("temperature",), "logprobs": ("logprobs", "top_logprobs")}
_OUT_OF_ROOM = "output limit was reached"


def token_limit(request: dict[str, Any]) -> int | None:
    limit: int | None = request.get(_NEWER_LIMIT) or request.get(_LIMIT)
    return limit


@dataclass
class Dialect:
    """It changes only how a question is sent, so an answer is kept under the same question whatever was learned.

    Threads may share one, because it never unlearns anything.
    """

    users_fields: Collection[str]
    """The fields to which the user gave a value. Each keeps that value, and is never left out."""
    thinks: bool = False
    _renames_limit: bool = False
    _dropped: set[str] = field(default_factory=set)

    def request(self, question: dict[str, Any]) -> dict[str, Any]:
        request = {name: value for name, value in question.items() if name not in self._dropped}
        if _NEWER_LIMIT in request and _LIMIT not in self.users_fields:
            request.pop(_LIMIT, None)
        if _LIMIT in request and self.thinks and _LIMIT not in self.users_fields:
            request[_LIMIT] = ROOM_TO_THINK
        if _LIMIT in request and self._renames_limit:
            request.setdefault(_NEWER_LIMIT, request.pop(_LIMIT))
        return request

    def learn_from(self, refusal: str) -> None:
        """Do without each of rayem's own fields that the server's words name."""
        words = refusal.lower()
        if is_out_of_room(words):
            return
        if _LIMIT in words and _NEWER_LIMIT in words:
            self._renames_limit = True
        for word, names in _DROPPED_TOGETHER.items():
            if word in words:
                self._dropped.update(name for name in names if name not in self.users_fields)


def is_out_of_room(refusal: str) -> bool:
    """OpenAI may answer with an error where thinking has used up the limit."""
    return _OUT_OF_ROOM in refusal
