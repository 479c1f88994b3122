"""A matcher of hand-written rules: a pair matches if all the conditions of any one rule hold."""

import json
import operator
import re
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import AfterValidator, Field

from rayem.errors import suggestion
from rayem.matchers.base import Matcher, Pairs
from rayem.matchers.columns import ColumnSettings, chosen_columns
from rayem.matchers.context import Context
from rayem.matchers.features.magellan import SIMILARITIES, compute, mean_words, steps_for
from rayem.matchers.steps import Step
from rayem.migrations.matchers import with_plain_values

_OPERATORS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, ">": operator.gt, "<": operator.lt}
_CONDITION = re.compile(r"\s*(\w+)\((.+)\)\s*(>=|<=|==|>|<)\s*(-?\d*\.?\d+)\s*")


def _parts(condition: str) -> tuple[str, str, str, float]:
    """Parse a condition into its similarity, column, operator and threshold."""
    if (parsed := _CONDITION.fullmatch(condition)) is None:
        raise ValueError(f"{condition!r} is not a condition. Write one as in 'cosine(title) > 0.5'.")
    if parsed[1] not in SIMILARITIES:
        raise ValueError(f"{parsed[1]!r} is not a similarity. {suggestion(parsed[1], SIMILARITIES)}")
    return parsed[1], parsed[2], parsed[3], float(parsed[4])


Condition = Annotated[str, AfterValidator(lambda condition: _parts(condition) and condition)]
Rule = Annotated[tuple[Condition, ...], Field(min_length=1)]


class RulesSettings(ColumnSettings):
    rules: Annotated[tuple[Rule, ...], Field(min_length=1)] | None = None
    """The rules, each a list of conditions.

    The default is the fairness paper's rule: every short attribute is equal, and every long one more than half alike.
    """


class Rules(Matcher):
    settings_type = RulesSettings
    settings: RulesSettings
    version = 2
    plain_values = True

    def check(self, attributes: pl.Schema) -> list[str]:
        chosen_columns(attributes, tuple(_parts(each)[1] for rule in self.settings.rules or () for each in rule))
        return super().check(attributes)

    def fit(self, train: Pairs, valid: Pairs, context: Context) -> None:
        default_rule = tuple(
            f"exact({column.name}) == 1"
            if column.dtype.is_numeric() or mean_words(column) <= 1.2
            else f"token_set({column.name}) > 0.5"
            for column in self.settings.chosen(train.distinct_records)
            if column.count()
        )
        self.rules = self.settings.rules or (default_rule,)

    @property
    def steps(self) -> list[Step]:
        conditions = [_parts(each) for rule in self.rules for each in rule]
        return steps_for([(name, similarity) for similarity, name, _, _ in conditions], self.plain_values)

    def score(self, pairs: Pairs) -> np.ndarray:
        """Score 1 where a rule holds, and 0 elsewhere. A condition on a missing value does not hold."""

        def holds(condition: str) -> np.ndarray:
            similarity, name, sign, threshold = _parts(condition)
            (column,) = chosen_columns(pairs.records.table.schema, (name,))
            figures = compute([(column, similarity)], pairs, self.plain_values)[:, 0]
            return _OPERATORS[sign](figures, np.float32(threshold))

        return np.any([np.all([holds(each) for each in rule], axis=0) for rule in self.rules], axis=0).astype(float)

    def save(self, folder: Path) -> None:
        (folder / "rules.json").write_text(json.dumps({"rules": self.rules, "plain_values": self.plain_values}))

    def load(self, folder: Path, device: str) -> None:
        stored = with_plain_values(json.loads((folder / "rules.json").read_text()), "rules")
        self.rules = stored["rules"]
        self.plain_values = stored["plain_values"]
