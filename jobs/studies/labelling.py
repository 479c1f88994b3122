"""How good the clusters of `rayem label` are, and whether its estimate holds, with simulated reviewers.

python -m jobs.studies.labelling DATA [SEEDS [TABLE ...]]

Each seed teaches twice: with right answers, and with 5% of them wrong. The first also gets fresh draws of checks.
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from jobs.studies.whole_tables import RealTable
from rayem.commands.arguments import invoke
from rayem.commands.keywords import LabelKeywords
from rayem.commands.label import open_session
from rayem.labelling.estimate import estimated
from rayem.labelling.journal import NO, YES, Answer
from rayem.labelling.reviewers import Reviewer, ask_function
from rayem.labelling.session import Session

TABLES = ("abt-buy", "amazon-google", "chicago-sites", "people", "cora", "affiliations", "pricerunner")
_DRAWS, _WRONG = 10, 0.05


def simulated_reviewer(table: RealTable, wrong: float = 0, seed: int = 0) -> Reviewer:
    keys = ["record_id", "source"] if table.sources else ["record_id"]
    entities = dict(zip(table.records[keys].rows(), table.records["entity_id"], strict=True))
    rng = np.random.default_rng(seed)

    def simulated(*records: dict[str, Any]) -> bool:
        left, right = (entities[tuple(record[key] for key in keys)] for record in records)
        return bool((left == right) != (rng.random() < wrong))

    return simulated


@contextmanager
def session_on(table: RealTable, seed: int) -> Iterator[Session]:
    with tempfile.TemporaryDirectory() as folder:
        keywords = {"out": f"{folder}/out", "seed": seed}
        records = table.as_input(table.records.drop("entity_id"))
        with open_session(invoke(None, keywords, LabelKeywords, data=records)) as session:
            yield session


def f1_after(session: Session, table: RealTable, reviewer: Reviewer, answers: int) -> float:
    """Teach until there are so many answers, and count the clusters against all true entities."""
    options = session.options
    session.options = options.model_copy(update={"teach": answers, "check": 0})
    ask_function(session, reviewer)
    session.options = options
    return 100 * table.f1(session.version.resolution.clusters(), table.hidden(0) | True)


def estimates(session: Session, reviewer: Reviewer) -> Iterator[dict[str, float]]:
    taught, version = session.journal.answers, session.version
    for draw in range(_DRAWS):
        checks = session.new_draw(version, 1000 * session.options.seed + draw)
        pairs = (session.cards.records([each.left, each.right]).to_dicts() for each in checks)
        labels = [YES if reviewer(*pair) else NO for pair in pairs]
        session.journal.save([*taught, *map(Answer, checks, labels, ["simulated"] * len(checks))])
        row = estimated(session, version)
        assert row is not None
        yield {name: 100 * row[name] for name in ("f1", "f1_low", "f1_high")}
        session.journal.save(taught)


def trial(table: RealTable, seed: int) -> list[dict[str, float]]:
    with session_on(table, seed) as session:
        true = f1_after(session, table, simulated_reviewer(table), 400)
        rows = list(estimates(session, simulated_reviewer(table)))
        session.journal.save([])
        with_wrong = f1_after(session, table, simulated_reviewer(table, _WRONG, seed), 400)
    return [{"true": true, "with_wrong": with_wrong} | row for row in rows]


if __name__ == "__main__":
    data, seeds = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 4
    error, width = pl.col("f1") - pl.col("true"), pl.col("f1_high") - pl.col("f1_low")
    holds = pl.col("true").is_between("f1_low", "f1_high")
    for name in sys.argv[3:] or TABLES:
        table = RealTable.read(data, name)
        rows = pl.DataFrame([row for seed in range(seeds) for row in trial(table, seed)])
        means = rows.select("true", "with_wrong", bias=error, error=error.abs(), width=width).mean()
        figures = {key: round(value, 1) for key, value in means.row(0, named=True).items()}
        print(f"{name}: {figures}; the interval holds {rows.select(holds.sum()).item()} of {rows.height}", flush=True)
