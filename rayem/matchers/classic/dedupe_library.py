"""`dedupe`: the library's own field distances and classifier, trained on every labelled pair."""

from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rayem.errors import InputError
from rayem.matchers.base import Matcher, Pairs
from rayem.matchers.columns import ColumnSettings
from rayem.matchers.context import Context, validation_figures
from rayem.matchers.features.magellan import mean_words
from rayem.text import folded

_LONG_WORDS = 8
"""A column with more words than this on average is compared as long text."""
_MAX_CHARACTERS = 200
"""The affine gap distance is quadratic, so it compares this many characters."""


class Dedupe(Matcher):
    """Scores pairs with the `dedupe` library's classifier.

    The library's clustering step is left out, because it would make a pair's score depend on the other pairs.
    """

    settings_type = ColumnSettings
    pairs_per_task = 20_000
    model: Any

    def check(self, attributes: pl.Schema) -> list[str]:
        try:
            return [*super().check(attributes), metadata.version("dedupe")]
        except metadata.PackageNotFoundError:
            raise InputError("The matcher `dedupe` needs its library. Install rayem with the extra [dedupe].") from None

    def fit(self, train: Pairs, valid: Pairs, context: Context) -> None:
        import dedupe
        from dedupe import variables

        records = self.settings.chosen(train.distinct_records)
        fields: list[Any] = []
        for column in (each for each in records if each.count()):
            if column.dtype.is_float() and (column.drop_nulls() > 0).all():
                fields.append(variables.Price(column.name, has_missing=True))
            elif mean_words(column) > _LONG_WORDS:
                fields.append(variables.Text(column.name, corpus=folded(column).to_list(), has_missing=True))
            else:
                fields.append(variables.ShortString(column.name, has_missing=True))
        self.model = dedupe.Dedupe(fields, num_cores=0)
        # What Dedupe.train does, less the learning of blocking rules: the pairs are given here.
        self.model.predicates = []
        self.model.classifier.set_params(n_jobs=1, verbose=0)
        self.model.classifier.fit(self._distances(train), train.labels)
        context.report({"step": 1, **validation_figures(self.score(valid), valid.labels)})

    def _values(self, records: pl.DataFrame) -> list[dict[str, Any]]:
        def value(field: Any) -> pl.Expr:
            column = pl.col(field.field)
            if field.type == "Price":
                return pl.when(column > 0).then(column)
            text = folded(column) if field.type == "Text" else folded(column).str.head(_MAX_CHARACTERS)
            return text.str.strip_chars().replace("", None)

        return records.select(map(value, self.model.data_model.field_variables)).to_dicts()

    def _distances(self, pairs: Pairs) -> np.ndarray:
        values = pairs.records.derive(self._values)
        both = [(values[a], values[b]) for a, b in zip(pairs.left_rows, pairs.right_rows, strict=True)]
        return np.asarray(self.model.data_model.distances(both), np.float64)

    def score(self, pairs: Pairs) -> np.ndarray:
        return self.model.classifier.predict_proba(self._distances(pairs))[:, 1]

    def save(self, folder: Path) -> None:
        with (folder / "dedupe.settings").open("wb") as file:
            self.model.write_settings(file)

    def load(self, folder: Path, device: str) -> None:
        import dedupe

        with (folder / "dedupe.settings").open("rb") as file:
            self.model = dedupe.StaticDedupe(file, num_cores=0)
