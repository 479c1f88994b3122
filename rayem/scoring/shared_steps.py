"""Keep the results of matchers' steps in this process, so that a table is tokenised once for all its jobs."""

from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from rayem.matchers.steps import Arrays, Step, TableStep
from rayem.scoring.records import RecordTable


@dataclass(eq=False)
class SharedSteps:
    """It holds only results that depend on no model, and only those of the records that were read last."""

    _records_key: object = None
    _results: dict[tuple[str, str], Arrays] = field(default_factory=dict)

    def __reduce__(self) -> tuple:
        """A worker starts with none."""
        return SharedSteps, ()

    def serving(self, table: RecordTable, records_key: object) -> RecordTable:
        """Return the table, which now looks here for its steps' results."""
        if records_key != self._records_key:
            self._records_key, self._results = records_key, {}
        lookup = partial(_result, self._results, table.records.table)
        return replace(table, records=replace(table.records, stored=lookup))


def _result(results: dict[tuple[str, str], Arrays], records: pl.DataFrame, step: Step | TableStep) -> Arrays | None:
    if not isinstance(step, Step) or step.depends_on is None:
        return None
    if (key := (step.name, step.depends_on)) not in results:
        results[key] = step.run(records)
    return results[key]
