"""What is known about a table's entities, and what each label may be used for. The table itself is never split."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat

import numpy as np
import polars as pl

from rayem.datasets.record_keys import SEPARATOR
from rayem.evaluation.clusters.later_records import after_the_last, later_records, natural_order
from rayem.evaluation.clusters.truth import TableTruth, sampling_weights
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.inputs import Population
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.versions import ClusteredVersion
from rayem.notices import Notices
from rayem.resolution.table import Table
from rayem.schema import ENTITY_ID, RECORD_ID
from rayem.text import stable_hashes

TRAIN, VALID, TEST = "train", "valid", "test"
FEWEST_MATCHED = 5
"""The fewest entities with a match that each role needs, on average."""
_LARGEST_SHARE = 0.2
"""When a threshold is chosen, an entity's matches count for at most this share of all."""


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
    later: np.ndarray
    """Whether each record came after the labels were made."""
    unlisted: np.ndarray
    """Whether the labels leave each record out, and so do not say that it existed."""
    _truths: dict[tuple[str, ...], TableTruth] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, table: Table, roles: pl.Series, shown: Collection[str], options: AuditOptions) -> "Labels":
        """The labels in a table's own column of entities. Explanations may show the attributes in `shown`."""
        entities = table.column(ENTITY_ID)
        units = entities.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        population = replace(population_of(table, shown, options), units=units, resampled_by="entity")
        weights = sampling_weights(entities, options.drawn)
        none = np.zeros(table.height, bool)
        return cls(population, np.arange(table.height), entities, roles, weights, table.sources, none, none)

    def has_role(self, *roles: str) -> np.ndarray:
        return self.roles.is_in(roles).fill_null(False).to_numpy()

    def entities_of(self, *roles: str) -> pl.Series:
        """The entity ids of the records with these roles, and null for the others."""
        return self.entities.zip_with(pl.Series(self.has_role(*roles)), self.entities.clear(len(self.entities)))

    @cached_property
    def for_training(self) -> "Labels":
        """These labels without the test entities. Their records keep their role, so that training can avoid them."""
        return replace(self, entities=self.entities_of(TRAIN, VALID))

    @property
    def taught(self) -> pl.DataFrame:
        """All that training may know of the labels."""
        return pl.DataFrame([self.entities_of(TRAIN, VALID), self.roles, pl.Series("later", self.later)])

    def matched(self, role: str) -> int:
        """The number of this role's entities that have a match: two records, of two sources if pairs must be."""
        sides = self.rows if self.sources is None else self.sources
        own = pl.DataFrame({"entity": self.entities_of(role), "side": sides}).drop_nulls()
        return own.group_by("entity").agg(pl.n_unique("side")).filter(pl.col("side") > 1).height

    @cached_property
    def halves(self) -> list[np.ndarray]:
        """Two masks, each of the records of half of the training and validation entities."""
        half = assign_roles(self.entities_of(TRAIN, VALID), {"first": 1, "second": 1}, "halves")
        return [half.eq_missing(name).to_numpy() for name in ("first", "second")]

    def truth(self, *roles: str) -> TableTruth:
        """What an evaluation of these roles' entities counts against."""
        if roles not in self._truths:
            self._truths[roles] = self.truth_among(self.has_role(*roles))
        return self._truths[roles]

    def truth_among(self, tested: np.ndarray) -> TableTruth:
        weight = self.weights * tested
        return TableTruth(self.population, self.rows, self.entities, weight, self.sources, self.later, self.unlisted)

    def for_tuning(self, tested: np.ndarray) -> TableTruth:
        """The truth among these records, in which no entity weighs enough to choose a threshold alone."""
        truth = self.truth_among(tested)
        matches = np.bincount(truth.entity, truth.weight * ClusteredVersion(truth.entity, self.sources).partners())
        most = _LARGEST_SHARE * matches.sum()
        # Capping the largest lowers the total, and so the cap.
        for _ in range(10):
            most = max(_LARGEST_SHARE * np.minimum(matches, most).sum(), np.median(matches[matches > 0]) if most else 0)
        if matches.max() <= most:
            return truth
        return replace(truth, weight=truth.weight * np.minimum(most / np.maximum(matches, most), 1)[truth.entity])

    def is_capped(self, tested: np.ndarray) -> bool:
        return not np.array_equal(self.for_tuning(tested).weight, self.weights * tested)

    def with_later_records(
        self, orders: list[np.ndarray], likely: list[tuple[np.ndarray, np.ndarray]], notices: Notices
    ) -> "Labels":
        """Add the records that `later_records` shows to have come after the labels were made."""
        entity = self.entities.rank("dense").fill_null(0).to_numpy()
        ids = self.population.ids.gather(self.rows)
        suspects = [*map(after_the_last, (*orders, natural_order(ids)), repeat(entity > 0)), self.unlisted]
        later = self.later if self.later.any() else later_records(entity, suspects, likely)
        if later.any():
            notices.add(
                f"{later.sum():,} records, such as {ids.filter(later)[0].replace(SEPARATOR, ':')!r}, seem to have come "
                "after the labels were made. Their pairs are taken as unknown, and not as false."
            )
        return replace(self, later=later, unlisted=self.unlisted & ~later)


def population_of(table: Table, shown: Collection[str], options: AuditOptions) -> Population:
    """Return the table's records with their groups, for pairs that were each drawn on their own."""
    values = pl.DataFrame([table.column(name) for name in table.given.attribute_names])
    groupings = make_groupings(values, options, table.origin, table.height)
    return Population(table.column(RECORD_ID), table.attributes(shown), None, "row", groupings)


def assign_roles(entities: pl.Series, shares: Mapping[str, int], seed: int | str) -> pl.Series:
    """Return each record's role, or null where its entity is unknown. Each role has its `shares` of the chances.

    An entity's role depends on its id and the seed alone, so it stays when other entities are labelled.
    """
    ids = entities.drop_nulls().unique()
    turns = pl.Series([role for role, share in shares.items() for _ in range(share)])
    roles = turns.gather(stable_hashes(ids, f"{seed}:") % len(turns))
    return entities.replace_strict(ids, roles, default=None, return_dtype=pl.String).alias("role")
