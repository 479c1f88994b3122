"""A run's answer, in sentences that can be forwarded. Brackets hold 95% intervals."""

from collections.abc import Callable, Iterator

from rayem.reporting.answer import accuracy, choice, fairness, forecast, lead, next_steps
from rayem.reporting.digest import Digest


def answer(digest: Digest) -> list[tuple[str, str]]:
    """Return each question with its answer. The digest of a chosen matcher gives only those about that matcher."""
    if not digest.top.height and digest.table("results").height:
        return [("How good is it?", "That is not known: the table has clusters, but no checked pair is a match.")]
    if not digest.top.height:
        return [("What happened?", "No trial finished, so there is nothing to report.")]
    parts: dict[str, Callable[[Digest], Iterator[str]]] = {
        "In short:": lead.lead,
        "Which matcher?": choice.best_matcher,
        "How good is it?": forecast.accuracy if digest.of_whole_table else accuracy.on_pairs,
        "Where are matches lost?": forecast.losses,
        "Which threshold?": accuracy.threshold,
        "Who is served worst?": fairness.worst_served,
        "Which other records does it fail?": fairness.failing_slices,
        "Is this a forecast of production?": accuracy.no_forecast,
        "What should be done next?": next_steps.next_steps,
    }
    if digest.chosen is not None:
        del parts["In short:"], parts["Which matcher?"], parts["Is this a forecast of production?"]
    return [(question, text) for question, sentences in parts.items() if (text := " ".join(sentences(digest)))]
