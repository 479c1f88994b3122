"""A stored model as an MLflow model. Logged models name this module as their loader, so it must keep its name."""

import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import polars as pl

from rayem.datasets.formats.tables import tidy
from rayem.datasets.options import Columns
from rayem.datasets.pairs import split_sides
from rayem.matchers.applying import StoredModel
from rayem.storage import Location

_ORIGIN = "The table of pairs"


@dataclass
class _Predictor:
    model: StoredModel

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """From a pandas or Polars table with `left_` and `right_` columns to a pandas one with `score` and `match`."""
        table = model_input if isinstance(model_input, pl.DataFrame) else pl.from_pandas(model_input)
        return self.model.predict(split_sides(tidy(table, _ORIGIN), Columns(), _ORIGIN)).to_pandas()


def _load_pyfunc(path: str) -> _Predictor:
    return _Predictor(StoredModel(Location.of(path)))


def _python_only(source: Path, scratch: Path) -> str:
    """A package's folder may also hold data or credentials, which must not be uploaded."""
    for file in source.rglob("*.py") if source.is_dir() else [source]:
        Location.of(scratch / file.relative_to(source.parent)).write(file.read_bytes())
    return str(scratch / source.name)


def save_as_mlflow_model(model: Location, target: Path) -> None:
    """A user's matcher travels with its source, so that the model loads where that is not installed."""
    import mlflow.pyfunc

    with model.on_disk() as folder, tempfile.TemporaryDirectory() as scratch:
        code = [_python_only(Path(source), Path(scratch)) for source in StoredModel(model).source_paths]
        mlflow.pyfunc.save_model(
            str(target),
            loader_module=__name__,
            data_path=str(folder),
            code_paths=code or None,
            pip_requirements=[f"rayem>={metadata.version('rayem')}"],
        )
