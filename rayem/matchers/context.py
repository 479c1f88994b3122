"""What a matcher is told about the training that it takes part in, and the figures that it reports back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

Figures = dict[str, float]


@dataclass
class Context:
    """The seed, device and rank that a matcher's `fit` runs with, and its way to report progress.

    A distributed matcher's `fit` runs once on each of `workers`; any other runs as rank 0 of 1.
    """

    seed: int = 0
    device: str = "cpu"
    rank: int = 0
    workers: int = 1
    checkpoint: Path | None = None
    """The last checkpoint that was reported, when training resumes after a failure."""
    on_report: Callable[[Figures, Path | None], None] | None = None
    history: list[Figures] = field(default_factory=list)
    whole_table: bool = False
    """Whether the pairs are a whole table's candidates, whose ratio is the real one, and no benchmark's sample."""

    def report(self, figures: Figures, checkpoint: Path | None = None) -> None:
        """Record one step of the loss curve. Every worker must call it equally often."""
        self.history.append(figures)
        if self.on_report:
            self.on_report(figures, checkpoint)


def validation_figures(scores: np.ndarray, labels: np.ndarray) -> Figures:
    """Return the best F1 that any threshold gives, and the average precision, Σ (Rₙ − Rₙ₋₁) Pₙ over the thresholds."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    tp = np.cumsum(labels[order], dtype=np.int64)[ends]
    matches = max(int(tp[-1]), 1)
    return {
        "valid_f1": float(np.max(2 * tp / (ends + 1 + matches))),
        "valid_average_precision": float(np.sum(np.diff(tp, prepend=0) * tp / (ends + 1)) / matches),
    }
