"""How a chat completion is read: its score, its billed tokens, and why it may hold no answer."""

import json
import re
from math import exp
from typing import Any, NamedTuple

from rayem.matchers.paid.answers import Answer
from rayem.matchers.paid.refusals import TryAgainError

_YES_OR_NO = re.compile(r"\W*(yes|no)(?:\W*$|[^\w\s/]|\s*\n)", re.IGNORECASE)
_START_OF_THOUGHT, _END_OF_THOUGHT = "<think>", "</think>"
_LEAST_MASS = 0.05
"""Where "yes" and "no" have less probability than this together, the model is saying something else."""


class Completion(NamedTuple):
    answer: Answer
    is_still_thinking: bool
    """Whether the limit of tokens came before the answer's first word."""


def read_completion(reply: str, likely: Answer) -> Completion:
    """`likely` stands in for tokens that the server does not count.

    A reply that is no chat completion comes from a proxy or an outage, and is asked again.
    """
    try:
        body = json.loads(reply)
        choice = body["choices"][0]
        ending = choice.get("finish_reason") or ""
        is_filtered = ending.startswith("content_filter")
        message = (choice.get("message") or {}) if ending else choice["message"]
        text = message.get("content") or ""
        has_begun = _has_begun_to_answer(text)
        score = probability_of_yes(text, _tokens_of_text(choice, message)) if has_begun else None
        sent, received = _billed(body.get("usage") or {}, likely)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise TryAgainError("its reply is no chat completion; check base_url") from None
    declined = score is None and bool(is_filtered or message.get("refusal"))
    return Completion(Answer(score, sent, received, declined=declined), ending == "length" and not has_begun)


def _has_begun_to_answer(text: str) -> bool:
    after_thought = text.rpartition(_END_OF_THOUGHT)[2].strip()
    return bool(after_thought) and not after_thought.startswith(_START_OF_THOUGHT)


def _tokens_of_text(choice: dict[str, Any], message: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The tokens with their probabilities, unless they begin with a thought whose end is not marked."""
    tokens: list[dict[str, Any]] = (choice.get("logprobs") or {}).get("content") or []
    spoken = "".join(each["token"] for each in tokens)
    thought = (message.get("reasoning") or message.get("reasoning_content") or "").strip()
    return None if thought and thought in spoken and _END_OF_THOUGHT not in spoken else tokens


def _billed(usage: dict[str, Any], likely: Answer) -> tuple[int, int]:
    """The tokens sent and received. Gemini counts its thinking only in the total."""
    sent = usage.get("prompt_tokens") or likely.input_tokens
    counts = [usage.get("completion_tokens"), usage["total_tokens"] - sent if usage.get("total_tokens") else None]
    return sent, max((count for count in counts if count is not None), default=likely.output_tokens)


def probability_of_yes(text: str, tokens: list[dict[str, Any]] | None) -> float | None:
    """Return P(yes) / (P(yes) + P(no)) at the answer's first word; else 1 or 0 by its text; else None.

    `tokens` are the generated tokens, each with its likeliest alternatives and their log-probabilities.
    """
    spoken = ""
    thinks = _END_OF_THOUGHT in "".join(each["token"] for each in tokens or ())
    for token in tokens or ():
        if (not thinks or _END_OF_THOUGHT in spoken) and _word(token["token"]):
            listed = [(_word(each["token"]), exp(each["logprob"])) for each in token.get("top_logprobs") or [token]]
            yes, no = (sum(mass for word, mass in listed if word == own) for own in ("yes", "no"))
            if yes + no < _LEAST_MASS:
                break
            # A word that is not listed has at most the least listed probability, and at most what is left over.
            unlisted = min(min(mass for _, mass in listed), max(1 - sum(mass for _, mass in listed), 0))
            return (yes or unlisted) / ((yes or unlisted) + (no or unlisted))
        spoken += token["token"]
    said = _YES_OR_NO.match(text.rpartition(_END_OF_THOUGHT)[2])
    return float(said[1].lower() == "yes") if said else None


def _word(token: str) -> str:
    return re.sub(r"[\W_]", "", token).lower()
