"""Sentence embeddings, frozen and fine-tuned, beside TF-IDF: as a matcher, as a feature, and as a blocker.

python -m jobs.studies.embeddings DATA OUT --model NAME --text COLUMNS [--epochs 2] [--precision auto]

Every matcher reads the same columns. Candidates are sought among the records of the headline test, and their recall is
the share of that test's matches that they hold.
"""

import argparse

import numpy as np
import polars as pl

import rayem
from jobs.stored import Sweep
from rayem.search.tokens import record_vectors


class TfIdf(rayem.Matcher):
    """The cosine of the vectors that blocking searches."""

    transductive = True

    def score(self, pairs: rayem.Pairs) -> np.ndarray:
        vectors = pairs.records.derive(record_vectors)
        return np.asarray(vectors[pairs.left_rows].multiply(vectors[pairs.right_rows]).sum(axis=1))


def candidate_recall(sweep: Sweep, text: str, model: str | None, neighbours: int) -> float:
    pairs = sweep.benchmark.keyed_pairs(sweep.run.digest.best["scenario"])
    records = sweep.benchmark.keyed_records()
    records = records.filter(pl.col("record_id").is_in(pl.concat(pairs[["left_id", "right_id"]]).implode()))
    table = records.select(*text.split(",")).with_row_index("record_id")
    found = rayem.candidates(table, text=text, text_model=model, neighbours=neighbours)
    ids = records["record_id"]
    proposed = {frozenset((ids[int(left)], ids[int(right)])) for left, right in found["left_id", "right_id"].rows()}
    matches = set(map(frozenset, pairs.filter(label=1)["left_id", "right_id"].rows()))
    return 100 * len(matches & proposed) / len(matches)


def study(data: str, out: str, model: str, text: str, epochs: int, precision: str) -> pl.DataFrame:
    embedding = {
        "name": "embedding",
        "settings": {"model": model, "epochs": epochs, "precision": precision},
        "grid": {"fine_tune": [False, True]},
    }
    matchers = [TfIdf, embedding, "boosted", {"name": "boosted", "settings": {"text_model": model}}]
    config = {"matchers": matchers, "asha_grace_epochs": None, "resources": {"cpus": 1}}
    run, rows = rayem.sweep(config, data=data, text=text, out=out), []
    for trial in run.manifest["trials"]:
        name, settings = trial["name"], trial["params"]["settings"]
        tests = run.results.filter(trial=name, scenario=run.digest.best["scenario"], policy="tuned")
        row = {"trial": name, "variant": settings.get("fine_tune") or bool(settings.get("text_model"))}
        row["F1"] = " / ".join(f"{100 * each:.1f}" for each in tests["f1"])
        row |= run.table("costs").filter(trial=name)["train_seconds", "seconds_per_million"].row(0, named=True)
        if not name.startswith("boosted"):
            tuned = f"{run.folder}/models/{name}/files/text-encoder"
            encoder = tuned if settings.get("fine_tune") else settings.get("model")
            row |= {f"recall at {k}": candidate_recall(Sweep(out), text, encoder, k) for k in (5, 20)}
        rows.append(row)
    return pl.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("data", "out", "--model", "--text"):
        parser.add_argument(argument)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--precision", default="auto")
    with pl.Config(tbl_cols=-1, tbl_width_chars=160, float_precision=1):
        print(study(**vars(parser.parse_args())))
