"""Score any table of pairs with a stored model."""

import inspect
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rayem.datasets.formats.tables import need_column
from rayem.datasets.pairs import PairTable, need_known_ids
from rayem.datasets.pictures import pictures_of
from rayem.datasets.values import as_attributes, readable, refuse_rows
from rayem.errors import InputError
from rayem.matchers.base import Matcher, Pairs, Records, checked_scores
from rayem.matchers.picture_encoders import Encoder
from rayem.matchers.registry import matcher_class, users_modules
from rayem.matchers.stored import load_model, model_manifest, trained_encoder, unloaded_model
from rayem.schema import RECORD_ID
from rayem.storage import Location


@dataclass(frozen=True)
class StoredModel:
    folder: Location
    device: str = "cpu"

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return model_manifest(self.folder)

    @cached_property
    def found(self) -> type[Matcher]:
        return matcher_class(self.manifest["matcher"])

    @cached_property
    def matcher(self) -> Matcher:
        return load_model(self.folder, self.device, self.found)

    def on(self, device: str) -> "StoredModel":
        """For a worker. It takes the class along, because a user's may not be importable there."""
        moved = StoredModel(self.folder, device)
        vars(moved)["found"] = self.found
        return moved

    @property
    def threshold(self) -> float:
        """Tuned on validation for the least familiar scenario at the largest ratio; 0.5 before any is stored."""
        return float(self.manifest.get("threshold", 0.5))

    @property
    def text_columns(self) -> list[str]:
        """Those that were text in training, and must stay so however much they look like numbers now."""
        return [name for name, kind in self.manifest["attributes"].items() if kind == "String"]

    @property
    def source_paths(self) -> list[str]:
        """The files or packages of a user's matcher."""
        files = [Path(inspect.getfile(sys.modules[name.partition(".")[0]])) for name in users_modules(self.found)]
        return sorted({str(file.parent if file.name == "__init__.py" else file) for file in files})

    @property
    def picture_encoder(self) -> Encoder | None:
        encoder = unloaded_model(self.folder, self.found).picture_encoder
        return encoder and trained_encoder(encoder.pinned() if encoder.frozen else encoder, self.folder)

    def pairs(self, table: PairTable, records: pl.DataFrame | None = None, images: Location | None = None) -> Pairs:
        """With `records`, the pairs name them by id; otherwise each row carries its two records.

        Pictures are looked for in `images`, or else where they were in training.
        """
        if records is not None:
            need_known_ids(table, records)
            rows = [
                side[RECORD_ID].cast(pl.Enum(records[RECORD_ID])).to_physical() for side in (table.left, table.right)
            ]
            used = np.arange(records.height) if self.found.transductive else np.union1d(*rows)
            known = self._records(records[used], False, table.origin, images)
            return Pairs(known, *(used.searchsorted(each) for each in rows))
        if table.has_ids and table.left.width == 1 and self.manifest["attributes"]:
            raise InputError(f"{table.origin}: these pairs are only ids. Give their records with --records.")
        sides = pl.concat([table.left, table.right], how="vertical_relaxed")
        _, first, places = np.unique(sides.hash_rows().to_numpy() if sides.width else [], True, True)
        known = self._records(sides[first], table.decimal_comma, table.origin, images)
        return Pairs(known, places[: table.height], places[table.height :])

    def _records(self, records: pl.DataFrame, decimal_comma: bool, origin: str, images: Location | None) -> Records:
        table = self._as_trained(records, decimal_comma, origin)
        if self.picture_encoder is None:
            return Records(table)
        remembered = self.manifest["images"] and Location(self.manifest["images"])
        return Records(table, pictures_of(records, images or remembered, origin))

    def _as_trained(self, records: pl.DataFrame, decimal_comma: bool, origin: str) -> pl.DataFrame:
        kinds = self.manifest["attributes"]
        found = records.select(
            pl.col(need_column(records.columns, name, origin, "this model")).alias(name) for name in kinds
        )
        columns = []
        for column in readable(as_attributes(found, decimal_comma, self.text_columns)):
            if kinds[column.name] != "String" and not column.dtype.is_numeric():
                numbers = column.cast(pl.Float64, strict=False)
                refuse_rows(
                    numbers.is_null() & column.is_not_null(),
                    column,
                    origin,
                    "text where training had numbers",
                    "Mend it.",
                )
                column = numbers
            columns.append(column.cast(pl.Float64) if kinds[column.name] == "Float64" else column)
        return pl.DataFrame(columns)

    def scores(self, pairs: Pairs) -> np.ndarray:
        """Each distinct pair is scored once, as in a sweep."""
        keys, places = np.unique(pairs.left_rows.astype(np.int64) << 32 | pairs.right_rows, return_inverse=True)
        return checked_scores(self.matcher, Pairs(pairs.records, keys >> 32, keys & 0xFFFFFFFF))[places]

    def decisions(self, scores: np.ndarray) -> pl.DataFrame:
        return pl.DataFrame({"score": scores, "match": scores > self.threshold})

    def predict(self, table: PairTable) -> pl.DataFrame:
        return self.decisions(self.scores(self.pairs(table)))
