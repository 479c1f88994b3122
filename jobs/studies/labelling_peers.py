"""`rayem label` beside dedupe's active learning with as many answers, and beside Splink with none.

pip install "BTrees<6"    # dedupe's active learning fails with the newest
python -m jobs.studies.labelling_peers DATA [TABLE ...]

The reviewer is simulated from the true entities. The peers' columns and rules follow their own examples, and rayem has
its defaults. Splink's figure is at its best threshold, in hindsight.
"""

import logging
import multiprocessing
import random
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import dedupe
import numpy as np
import polars as pl
import splink.comparison_library as compare
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

from jobs.studies import splink_model
from jobs.studies.labelling import f1_after, session_on, simulated_reviewer
from jobs.studies.whole_tables import RealTable

ANSWERS = (50, 100, 200, 400)
COLUMNS = {
    "chicago-sites": ["Site name", "Address", "Zip", "Phone"],
    "cora": ["author", "title", "venue", "year", "pages"],
    "people": ["first_name", "surname", "dob", "birth_place", "postcode_fake", "occupation"],
}
SPLINK_RULES = {
    "chicago-sites": ["phone", "substr(address, 1, 6)", "substr(site_name, 1, 12)", "zip"],
    "cora": ["substr(title, 1, 10)", "substr(author, 1, 8)", "pages", "year"],
}


def read(data: Path, name: str) -> RealTable:
    """Of `people`, a twentieth of the entities is taken. dedupe's learner needs over 12 GB for a fifth."""
    table = RealTable.read(data, name)
    entities = table.records["entity_id"].unique().sort()
    kept = entities.sample(fraction=0.05 if name == "people" else 1, seed=0)
    return replace(table, records=table.records.filter(pl.col("entity_id").is_in(kept.implode())))


def cleaned(table: RealTable, name: str) -> pl.DataFrame:
    """The peers expect lower case, and no punctuation or spaces around a value."""
    texts = pl.col(COLUMNS[name]).cast(pl.String).str.to_lowercase().str.strip_chars(" '\".,()")
    records = table.records.select(texts.replace("", None), unique_id="record_id")
    return records.rename(lambda column: column.lower().replace(" ", "_"))


def whole_f1(table: RealTable, clusters: pl.DataFrame) -> float:
    named = clusters.rename(dict(zip(clusters.columns, ["record_id", "predicted_entity"], strict=True)))
    return round(100 * table.f1(named, table.hidden(0) | True), 1)


def rayem_curve(table: RealTable) -> Iterator[float]:
    with session_on(table, 0) as session:
        for count in ANSWERS:
            yield round(f1_after(session, table, simulated_reviewer(table), count), 1)


def dedupe_curve(table: RealTable, records: pl.DataFrame) -> Iterator[float]:
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    entities = dict(table.records["record_id", "entity_id"].rows())
    rows = {row["unique_id"]: row for row in records.to_dicts()}
    fields = [dedupe.variables.String(name, has_missing=True) for name in records.drop("unique_id").columns]
    learner = dedupe.Dedupe(fields, num_cores=0, in_memory=True)
    learner.prepare_training(rows)
    for count in range(1, ANSWERS[-1] + 1):
        (pair,) = learner.uncertain_pairs()
        is_match = entities[pair[0]["unique_id"]] == entities[pair[1]["unique_id"]]
        learner.mark_pairs({"match": [pair] if is_match else [], "distinct": [] if is_match else [pair]})
        if count in ANSWERS:
            yield whole_f1(table, pl.DataFrame(partition_of_a_copy(learner, rows), orient="row"))


def partition_of_a_copy(learner: dedupe.Dedupe, rows: dict) -> list[tuple[str, int]]:
    """Training drops indices that the active learner still needs, so a forked process does it."""
    forking = multiprocessing.get_context("fork")
    received, sent = forking.Pipe(duplex=False)

    def partition() -> None:
        learner.train()
        found = enumerate(learner.partition(rows, 0.5))
        sent.send([(str(member), number) for number, (cluster, _) in found for member in cluster])

    copy = forking.Process(target=partition)
    copy.start()
    sent.close()
    members = received.recv()
    # A forked process can hang at its exit, and would keep its memory.
    copy.kill()
    return list(members)


def splink_linker(records: pl.DataFrame, name: str) -> Linker:
    if name == "people":
        return splink_model.trained(records)
    columns, rules = records.drop("unique_id").columns, [block_on(rule) for rule in SPLINK_RULES[name]]
    comparisons = [compare.JaroWinklerAtThresholds(column, [0.95, 0.88, 0.7]) for column in columns]
    settings = SettingsCreator("dedupe_only", [*comparisons], [*rules])
    linker = Linker([DuckDBAPI().register(records.to_arrow())], settings)
    linker.training.estimate_probability_two_random_records_match([block_on(*SPLINK_RULES[name][:2])], recall=0.5)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    for rule in rules[:3]:
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    return linker


def splink_f1(table: RealTable, linker: Linker) -> float:
    predictions, figures = linker.inference.predict(), []
    for threshold in (0.5, 0.8, 0.9, 0.99, 0.999):
        clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(predictions, threshold)
        figures.append(whole_f1(table, clusters.as_duckdbpyrelation().select("unique_id, cluster_id").pl()))
    return max(figures)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    for name in sys.argv[2:] or COLUMNS:
        table = read(Path(sys.argv[1]), name)
        records = cleaned(table, name)
        print(f"{name}: Splink {splink_f1(table, splink_linker(records, name))}", flush=True)
        print(f"{name}: rayem {list(rayem_curve(table))} after {ANSWERS} answers", flush=True)
        for count, f1 in zip(ANSWERS, dedupe_curve(table, records), strict=True):
            print(f"{name}: dedupe {f1} after {count} answers", flush=True)
