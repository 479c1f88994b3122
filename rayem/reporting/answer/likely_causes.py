"""The sentences that name the columns which may be why a matcher falls short."""

from collections.abc import Iterator

from rayem.reporting.answer.fairness import quoted
from rayem.reporting.digest import Digest
from rayem.reporting.wording import harmless

_GOOD_ENOUGH = 0.98
"""A result with at least this F1 needs no cause."""
_CAUSES = {
    "in_one_source_only": (
        "Only one source has {}, so no pair was compared by that. First pair up such columns with `columns.aliases`, "
        "or make one that both have with `columns.derived`."
    ),
    "left_out": "Matchers did not read {}. If a new table will have that too, name it in `--text` with the others.",
    "compared_as_amounts": (
        "The numbers in {} were compared only as amounts. If they are codes, make text of them with `columns.derived`, "
        "as in `'#' || name`."
    ),
}


def likely_causes(digest: Digest) -> Iterator[str]:
    if (digest.best["f1"] or 0) >= _GOOD_ENOUGH:
        return
    for reading in (reading for reading in digest.read if reading["input"] == "the attributes"):
        for fact, sentence in _CAUSES.items():
            if fact in reading:
                yield sentence.format(harmless(quoted(reading[fact], 5)))
