"""Keep the results of matchers' steps in this process, so that a table is tokenised once for all its jobs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from rayem.matchers.steps import Arrays, Step, TableStep
from rayem.scoring.records import RecordTable


@dataclass(eq=False)
class SharedSteps:
    """It holds only results that depend on no model, and only those of the records that were read last."""

    _key: object = None
    _table: RecordTable | None = None

    def __reduce__(self) -> tuple:
        """A worker starts with none."""
        return SharedSteps, ()

    def table(self, key: object, read: Callable[[], RecordTable]) -> RecordTable:
        """Return the records that `read` gives under this key, with the results of the steps that were run on them."""
        if self._table is None or key != self._key:
            self._table = None
            table = read()
            lookup = partial(_result, {}, table.records.table)
            self._key, self._table = key, replace(table, records=replace(table.records, stored=lookup))
        # Whatever else a matcher keeps with its records ends with its job.
        return replace(self._table, records=replace(self._table.records, _derived={}))


def _result(results: dict[tuple[str, str], Arrays], records: pl.DataFrame, step: Step | TableStep) -> Arrays | None:
    if not isinstance(step, Step) or step.depends_on is None:
        return None
    if (key := (step.name, step.depends_on)) not in results:
        results[key] = step.run(records)
    return results[key]
