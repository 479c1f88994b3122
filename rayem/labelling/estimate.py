"""The estimate that the page shows while the checks come in. It is worked out beside the questions."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from rayem.datasets.answers import CHECK
from rayem.errors import InputError
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.findings import Findings
from rayem.evaluation.options import AuditOptions
from rayem.labelling.session import Session
from rayem.labelling.versions import Version, judged
from rayem.notices import Notices
from rayem.reporting.wording import Row, with_range

_EVERY = 20
"""An estimate that moved with each answer would tell the reviewer what the matcher had decided."""


class RunningEstimate:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._thread = ThreadPoolExecutor(1)
        self._latest: Future[str] | None = None
        self._shown = ""
        self._made_for: tuple[Version | None, int] = None, 0

    @property
    def text(self) -> str:
        if self._latest and self._latest.done():
            self._shown = self._latest.result()
        return self._shown

    def refresh(self, is_last: bool) -> None:
        checks = self._session.count(CHECK)
        if not checks or (self._session.purpose != CHECK and not is_last):
            return
        version = self._session.version
        if is_last or version is not self._made_for[0] or abs(checks - self._made_for[1]) >= _EVERY:
            self._made_for = version, checks
            self._shown = self.text
            if self._latest:
                self._latest.cancel()
            self._latest = self._thread.submit(self._estimated, version, checks, is_last)

    def _estimated(self, version: Version, checks: int, is_last: bool) -> str:
        if checks < _EVERY and not is_last:
            return f"The first estimate comes after {_EVERY} checks."
        try:
            row = estimated(self._session, version)
        except InputError as error:
            return str(error)
        if row is None:
            return f"None of the {checks:,} checks is a match, so there is no F1."
        return (
            f"After {checks:,} checks, F1 is {with_range(row, 'f1')}, among the pairs that were searched. "
            f"About {3 * checks:,} more would halve that interval."
        )


def estimated(session: Session, version: Version) -> Row | None:
    """Return the version's row of results, over all records."""
    scores = judged(version, session.journal, session.checked)
    if not scores.tests:
        return None
    population = replace(session.design.population, groupings=[], text=pl.DataFrame())
    evaluator = Evaluator(population, AuditOptions(), findings=Findings(Notices()))
    return evaluator.run([scores]).tables()["results"].row(0, named=True)
