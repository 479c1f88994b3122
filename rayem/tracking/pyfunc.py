"""A stored model as an MLflow model. Logged models name this module as their loader, so it must keep its name."""

import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

import cloudpickle
import polars as pl

from rayem.datasets.formats.in_memory import as_input
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.pairs import read_pair_chunks
from rayem.matchers.stored import StoredModel
from rayem.matchers.user_code import class_modules, source_files
from rayem.scoring.engine import run_jobs
from rayem.scoring.given_pairs import GivenPairs
from rayem.storage import Location
from rayem.work import in_process

_CLASS = "matcher-class.pkl"
"""The class of a matcher that no module can provide, because a notebook, a script or a function defined it."""


class _Predictor:
    def __init__(self, model: StoredModel) -> None:
        self.model, self.matcher = model, model.load()

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """From a pandas or Polars table with `left_` and `right_` columns to a pandas one with `score` and `match`."""
        pairs = read_pair_chunks(as_input(model_input, "pairs"), Columns(), ReadOptions())
        decisions: list[pl.DataFrame] = []
        with tempfile.TemporaryDirectory() as scratch:
            given = GivenPairs(self.model, pairs, Location.of(scratch))
            for chunks in given.rounds():
                job = given.job(chunks, given.record_table(), lambda table, device: self.matcher)
                decisions += given.decisions(chunks, job, run_jobs([job], in_process))
        return pl.concat(decisions).select("score", "match").to_pandas()


def _load_pyfunc(path: str) -> _Predictor:
    pickled = Path(path) / _CLASS
    return _Predictor(
        StoredModel(Location.of(path), cloudpickle.loads(pickled.read_bytes()) if pickled.exists() else None)
    )


def save_as_mlflow_model(model: StoredModel, target: Path) -> None:
    """A user's matcher travels with its source, so that the model loads where that is not installed."""
    import mlflow.pyfunc

    kind = model.matcher_class
    with model.folder.on_disk() as folder, tempfile.TemporaryDirectory() as scratch:
        # Only Python files are copied. A package's folder may also hold data or credentials.
        for name, file in source_files(class_modules(kind)).items():
            top = file.parents[name.count(".") + (file.stem == "__init__")]
            package = top / name.partition(".")[0]
            for each in package.rglob("*.py") if file.parent != top else [file] * (name != "__main__"):
                Location.of(scratch / each.relative_to(top)).write(each.read_bytes())
        mlflow.pyfunc.save_model(
            str(target),
            loader_module=__name__,
            data_path=str(folder),
            code_paths=list(map(str, Path(scratch).iterdir())) or None,
            pip_requirements=[f"rayem>={metadata.version('rayem')}"],
        )
    if kind.__module__ == "__main__" or kind.__qualname__ != kind.__name__:
        (target / "data" / folder.name / _CLASS).write_bytes(cloudpickle.dumps(kind))
