"""What is known about a table's entities, and what each label may be used for. The table itself is never split."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from rayem.benchmarks.stored import shuffled_order
from rayem.evaluation.clusters.truth import TableTruth, sampling_weights
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.inputs import Population
from rayem.evaluation.options import AuditOptions
from rayem.resolution.table import Table
from rayem.schema import ENTITY_ID, RECORD_ID

TRAIN, VALID, TEST = "train", "valid", "test"
FEWEST_MATCHED = 5
"""The fewest entities with a match that any role needs."""


@dataclass(frozen=True, eq=False)
class Labels:
    """Complete entities among a table's records. Each series and array has an entry for every row of the table."""

    population: Population
    """The records that existed when the labels were made, with their groups."""
    rows: np.ndarray
    """Each record's row in the population."""
    entities: pl.Series
    """Null where a record's entity is unknown."""
    roles: pl.Series
    weights: np.ndarray
    """The inverse of each record's chance of being reviewed, scaled to a mean of 1."""
    sources: np.ndarray | None
    """Each record's source, if only pairs of two sources count."""
    _truths: dict[str, TableTruth] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, table: Table, roles: pl.Series, shown: Collection[str], options: AuditOptions) -> "Labels":
        """The labels in a table's own column of entities. Explanations may show the attributes in `shown`."""
        entities = table.column(ENTITY_ID)
        values = pl.DataFrame([table.column(name) for name in table.given.attribute_names])
        groupings = make_groupings(values, options, table.origin, table.height)
        units = entities.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        population = Population(table.column(RECORD_ID), table.attributes(shown), units, "entity", groupings)
        weights = sampling_weights(entities, options.drawn)
        return cls(population, np.arange(table.height), entities, roles, weights, table.sources)

    def has_role(self, *roles: str) -> np.ndarray:
        return self.roles.is_in(roles).fill_null(False).to_numpy()

    def entities_of(self, *roles: str) -> pl.Series:
        """The entity ids of the records with these roles, and null for the others."""
        return self.entities.zip_with(pl.Series(self.has_role(*roles)), self.entities.clear(len(self.entities)))

    @cached_property
    def for_training(self) -> "Labels":
        """These labels without the test entities. Their records keep their role, so that training can avoid them."""
        return replace(self, entities=self.entities_of(TRAIN, VALID))

    def matched(self, role: str) -> int:
        """The number of this role's entities that have a match: two records, of two sources if pairs must be."""
        sides = self.rows if self.sources is None else self.sources
        own = pl.DataFrame({"entity": self.entities_of(role), "side": sides}).drop_nulls()
        return own.group_by("entity").agg(pl.n_unique("side")).filter(pl.col("side") > 1).height

    def truth(self, role: str) -> TableTruth:
        """What an evaluation of this role's entities counts against."""
        if role not in self._truths:
            tested = self.weights * self.has_role(role)
            self._truths[role] = TableTruth(self.population, self.rows, self.entities, tested, self.sources)
        return self._truths[role]


def assign_roles(entities: pl.Series, shares: Mapping[str, int], seed: int) -> pl.Series:
    """Each record's role, or null where its entity is unknown. The roles get entities in proportion to their `shares`.

    Entities with several records and with one take their turns apart, in an order that their ids and the seed decide.
    """
    sizes = entities.drop_nulls().rename("id").value_counts(name="size")
    turns = pl.Series([role for role, share in shares.items() for _ in range(share)])
    assigned = []
    for has_several in (True, False):
        ids = sizes.filter((pl.col("size") > 1) == has_several)["id"]
        order = ids.gather(shuffled_order(ids, f"{seed}:"))
        assigned.append(pl.DataFrame({"id": order, "role": turns.gather(np.arange(len(ids)) % len(turns))}))
    return entities.replace_strict(*pl.concat(assigned), default=None, return_dtype=pl.String).alias("role")
