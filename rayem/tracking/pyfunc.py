"""A stored model as an MLflow model. Logged models load themselves through this module, so it must keep its name."""

import logging
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import Any

import cloudpickle
import polars as pl

from rayem.benchmarks.stored import shuffled
from rayem.datasets.formats.in_memory import as_input
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.pairs import SIDE_NAMES, read_pair_chunks
from rayem.matchers.devices import own_device
from rayem.matchers.paid.notices import recipients, unreadable
from rayem.matchers.stored import StoredModel
from rayem.matchers.user_code import class_modules, source_files, with_parts
from rayem.schema import IMAGE, RECORD_ID, SOURCE
from rayem.scoring.engine import Part, ScoringJob, run_jobs
from rayem.scoring.given_pairs import GivenPairs
from rayem.scoring.records import record_table
from rayem.storage import Location
from rayem.tracking import loader
from rayem.tracking.environment import requirements
from rayem.work import in_process

_log = logging.getLogger("rayem")
_RAYEM = Path(__file__).parent.parent
_LOADER = "rayem_model_loader"
_CLASS = "matcher-class.pkl"
"""The class of a matcher that no module can provide, because a notebook, a script or a function defined it."""


class _Predictor:
    def __init__(self, model: StoredModel) -> None:
        self.model = model
        self.matcher = model.load(own_device(model.wants_gpu))
        for notice in recipients(model.manifest["matcher"], self.matcher):
            _log.warning(notice)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """From a table with `left_` and `right_` columns to a pandas one with `score`, `match` and its index."""
        index = getattr(model_input, "index", None)
        pairs = read_pair_chunks(as_input(model_input, "pairs"), Columns(), ReadOptions())
        decisions: list[pl.DataFrame] = []
        with tempfile.TemporaryDirectory() as scratch:
            given = GivenPairs(self.model, pairs, Location.of(scratch))
            attributes = list(self.model.manifest["attributes"])
            table = record_table(
                shuffled(given.table), attributes, with_pictures=self.model.reads_pictures, images=given.images
            )
            for chunks in given.rounds():
                parts = [Part(*each) for each in given.listed(chunks, table.ids).items()]
                job = ScoringJob("", self.matcher.needs, lambda: table, lambda *_: self.matcher, parts)
                for failure in run_jobs([job], in_process).values():
                    raise failure.as_error(self.model.folder)
                decisions += given.decisions(chunks, job)
                for notice in unreadable(self.model.manifest["matcher"], job.cost):
                    _log.warning(notice)
        scores = pl.concat(decisions).select("score", "match").to_pandas()
        return scores if index is None else scores.set_axis(index)


def _load_pyfunc(path: str) -> _Predictor:
    pickled = Path(path) / _CLASS
    return _Predictor(
        StoredModel(Location.of(path), cloudpickle.loads(pickled.read_bytes()) if pickled.exists() else None)
    )


def _signature(model: StoredModel) -> Any:
    """MLflow drops the columns that a signature lacks, so it lists each under every name that rayem reads it by.

    Most have any type, since MLflow refuses whole numbers for doubles, and a column of NaN for strings. rayem checks
    the values as `rayem score` does. But text such as `00123` must be a string, or MLflow reads it from CSV as 123.
    """
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema
    from mlflow.types.schema import AnyType

    names = [*model.manifest["attributes"], *[IMAGE] * model.reads_pictures, "id", RECORD_ID, SOURCE]
    strings = model.manifest.get("number_like", model.reading.text_columns)
    columns = {side.format(name): name for sides in SIDE_NAMES for name in names for side in sides}
    inputs: list[Any] = [
        ColSpec("string" if name in strings else AnyType(), column, required=False) for column, name in columns.items()
    ]
    outputs = Schema([ColSpec("double", "score"), ColSpec("boolean", "match")])
    return ModelSignature(Schema(inputs), outputs)


def _pack_rayem(folder: Path) -> None:
    """MLflow uploads each file in a request of its own, and rayem has hundreds. So they go as one."""
    (folder / f"{_LOADER}.py").write_bytes(Path(loader.__file__).read_bytes())
    with zipfile.ZipFile(folder / loader.ARCHIVE, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(_RAYEM.rglob("*")):
            if "__pycache__" not in file.parts:
                archive.write(file, file.relative_to(_RAYEM.parent))


def save_as_mlflow_model(model: StoredModel, target: Path) -> None:
    """The source of rayem and of a user's matcher goes along, so that the model loads where neither is installed."""
    import mlflow.pyfunc

    kind = model.matcher_class
    is_pickled = any(each.__module__ == "__main__" or each.__qualname__ != each.__name__ for each in with_parts(kind))
    with model.folder.on_disk() as folder, tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        # An example would put one of the user's records into every model.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        # Only Python files are copied. A package's folder may also hold data or credentials.
        for name, file in source_files(class_modules(kind)).items():
            top = file.parents[name.count(".") + (file.stem == "__init__")]
            package = top / name.partition(".")[0]
            for each in package.rglob("*.py") if file.parent != top else [file] * (name != "__main__"):
                Location.of(scratch / each.relative_to(top)).write(each.read_bytes())
        _pack_rayem(Path(scratch))
        mlflow.pyfunc.save_model(
            str(target),
            loader_module=_LOADER,
            data_path=str(folder),
            code_paths=[str(each) for each in Path(scratch).iterdir()],
            pip_requirements=requirements(model, is_pickled=is_pickled),
            signature=_signature(model),
        )
    if is_pickled:
        (target / "data" / folder.name / _CLASS).write_bytes(cloudpickle.dumps(kind))
