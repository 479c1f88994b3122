"""Sentence embeddings, frozen and fine-tuned, beside TF-IDF: as a matcher, as a feature, and as a blocker.

python -m jobs.studies.embeddings DATA OUT --model NAME --text COLUMNS [--epochs 2] [--precision auto]

Every matcher reads the same columns. Candidates are sought among the records of the headline test, and their recall is
the share of that test's matches that they hold.

python -m jobs.studies.embeddings DATA OUT --blockers NAME ...

This sets each model beside TF-IDF as the blocker of the two small pairs of catalogues in the folder DATA. The name
`wordllama` stands for the static model in that package, which must be installed. OUT must be new, so that no vector
is cached.
"""

import argparse
import os
import time
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import polars as pl

import rayem
from jobs.stored import Sweep
from jobs.studies.whole_tables import RealTable
from rayem.search.sparse_rows import Rows
from rayem.search.vectors import record_vectors
from rayem.workspace import Workspace


def _vectors(records: pl.DataFrame) -> Rows:
    return record_vectors(records, Workspace()).mapped()


class TfIdf(rayem.Matcher):
    """The cosine of the vectors that blocking searches."""

    transductive = True

    def score(self, pairs: rayem.Pairs) -> np.ndarray:
        vectors = pairs.records.derive(_vectors)
        return np.asarray(vectors.take(pairs.left_rows).multiply(vectors.take(pairs.right_rows)).sum(axis=1))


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


def wordllama(folder: Path) -> str:
    """Save WordLlama's token vectors as a model of sentence-transformers. Both take the mean of a text's vectors."""
    from safetensors.numpy import load_file
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer

    package = Path(str(distribution("wordllama").locate_file("wordllama")))
    tokenizer = Tokenizer.from_file(str(package / "tokenizers" / "l2_supercat_tokenizer_config.json"))
    vectors = load_file(package / "weights" / "l2_supercat_256.safetensors")["embedding.weight"]
    SentenceTransformer(modules=[StaticEmbedding(tokenizer, vectors)]).save(str(folder), create_model_card=False)
    return str(folder)


def blockers(data: Path, out: Path, names: list[str]) -> pl.DataFrame:
    """The core-seconds are those of finding 20 neighbours, with loading the model and embedding the records."""
    out.mkdir(parents=True)
    os.environ["RAYEM_CACHE"] = str(out / "cache")
    models = {name: wordllama(out / name) if name == "wordllama" else name for name in names}
    rows = []
    for table_name in ("abt-buy", "amazon-google"):
        table = RealTable.read(data, table_name)
        left, right = (table.records.filter(source=source) for source in table.sources)
        matches = left.join(right, on="entity_id").select(left_id="record_id", right_id="record_id_right")
        records = table.as_input(table.records.drop("entity_id"))
        for name, model in {"TF-IDF": None, **models}.items():
            # A few records first, so that no figure holds the time of an import or a download.
            rayem.candidates({source: own.head(3) for source, own in records.items()}, text_model=model)
            row: dict[str, str | float] = {"table": table_name, "blocker": name}
            for neighbours in (20, 5, 1):
                started = time.process_time()
                found = rayem.candidates(records, text_model=model, neighbours=neighbours)
                row.setdefault("core-seconds", time.process_time() - started)
                held = matches.join(found, on=["left_id", "right_id"], how="semi")
                row[f"recall at {neighbours}"] = 100 * held.height / matches.height
            rows.append(row)
    return pl.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("data", "out", "--model", "--text"):
        parser.add_argument(argument)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--blockers", nargs="+")
    given = vars(parser.parse_args())
    names = given.pop("blockers")
    with pl.Config(tbl_cols=-1, tbl_width_chars=160, float_precision=1):
        print(blockers(Path(given["data"]), Path(given["out"]), names) if names else study(**given))
