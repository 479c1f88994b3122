"""The design of a whole-table test: entities get roles, and every record's candidates are scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from rayem import keys
from rayem.benchmarks import giveaways
from rayem.benchmarks.roles import FEWEST_MATCHED, TEST, TRAIN, VALID, deal, matched
from rayem.benchmarks.stored import rows_of
from rayem.benchmarks.whole_table import MOST_TRAINING_PAIRS, SHARES, WholeTable, store_table
from rayem.datasets.records import attributes
from rayem.datasets.values import readable
from rayem.errors import InputError
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import Population, Test
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.whole_table.truth import TableTruth, sampling_weights
from rayem.experiments.design import Design, Variant
from rayem.experiments.matchers import wants_ensemble
from rayem.experiments.sources import FOR_BUILDING_ONLY, RecordsSource, Source
from rayem.experiments.table_scores import FOLDS, TableScores, labelled_set
from rayem.invocation.invocation import Invocation
from rayem.matchers.base import Matcher
from rayem.resolution.blocking import BlockedTable, blocker_for
from rayem.resolution.recipe import Recipe
from rayem.runtime.resources import Capacity
from rayem.schema import ENTITY_ID, RECORD_ID, TABLE_CLUSTERS, TABLE_SCENARIOS, only
from rayem.storage import Location, finished
from rayem.training.trial import Trial

NEURAL_RATIO = 3
"""The non-matches per match that a costly matcher trains on, unless --train-ratios says otherwise."""
_FEWEST_FOR_A_STAGE = 30
"""The fewest matched entities that a second stage learns from."""


@dataclass
class TableSource(RecordsSource):
    """Every record, whether or not its entity is known."""

    @classmethod
    def of(cls, source: Source, invocation: Invocation) -> "TableSource":
        config = invocation.config
        if not isinstance(source, RecordsSource):
            raise InputError(f"{source.origin}: this is a benchmark of sampled pairs. --whole-table needs its records.")
        sampling = [name for name in (*FOR_BUILDING_ONLY, "test_ratios") if name in config.build.model_fields_set]
        unfit = [f"--{name.replace('_', '-')}" for name in sampling if name != "seed"]
        unfit += [f"The scenario {name}" for name in config.build.scenarios or () if name not in TABLE_SCENARIOS]
        unfit += ["The matcher `ensemble`"] * wants_ensemble(config) + [
            "--blank-attributes"
        ] * config.audit.blank_attributes
        if unfit:
            raise InputError(f"{unfit[0]} is for benchmarks, and cannot apply with --whole-table. Leave it out.")
        own = {"candidates": invocation.candidates.checksum()} if invocation.candidates else {}
        return cls(source.origin, source.given.table, source.inputs | own, source.config, source.notices, source.given)

    @cached_property
    def roles(self) -> pl.Series:
        return deal(self.records[ENTITY_ID], SHARES, self.config.build.seed)

    def sample(self) -> giveaways.Sample:
        hidden = self.records.select(RECORD_ID).filter(self.roles.fill_null(TEST) == TEST)
        return giveaways.sample_without(self.records, hidden)


class TableDesign(Design):
    stored: WholeTable

    def __init__(self, source: TableSource, work: Location, invocation: Invocation) -> None:
        self._source, self._work, config = source, work, source.config
        blocker = blocker_for(source.given, source.attributes, source.columns.source, source.images, invocation)
        self.table = table = BlockedTable(source.given, blocker, source.images, invocation)
        self._roles = source.roles.gather(rows_of(table.records[RECORD_ID], source.records[RECORD_ID]))
        self.tests = [Test(name) for name in TABLE_SCENARIOS if name in (config.build.scenarios or [name])]
        self._truths: dict[str, TableTruth] = {}
        entities = table.records[ENTITY_ID]
        with_match = entities.is_in(matched(entities, table.sources).implode())
        self._matched = {role: entities.filter(with_match & (self._roles == role)).n_unique() for role in SHARES}
        if min(self._matched.values()) < FEWEST_MATCHED:
            raise InputError(
                f"{source.origin}: {sum(self._matched.values()):,} labelled entities have a match"
                f"{'' if table.sources is None else ' across sources'}, too few to split into training, validation "
                f"and test. At least {FEWEST_MATCHED * sum(SHARES.values())} are needed, with {FEWEST_MATCHED} in each "
                "part. Label more entities."
            )
        table.check_memory()
        if config.columns.one_to_one:
            self._check_one_to_one()
        source.notices.read(
            "the whole table",
            records=table.records.height,
            unreviewed=entities.null_count(),
            **{f"{role}_entities": entities.filter(self._roles == role).n_unique() for role in SHARES},
            candidates=table.description,
            drawn_for_review=config.audit.drawn if entities.has_nulls() else None,
        )

    def _check_one_to_one(self) -> None:
        if self.table.sources is None:
            raise InputError("--one-to-one needs sources. Give a table for each, or name their column with --source.")
        known = self.table.records.select(ENTITY_ID, source=self.table.sources).filter(
            self._roles.is_in([TRAIN, VALID])
        )
        if twice := known.filter(known.is_duplicated())[ENTITY_ID].n_unique():
            self._source.notices.add(
                f"{twice:,} training and validation entities have two records of one source. With --one-to-one, such "
                "an entity cannot be recovered whole."
            )

    def variants(self, matcher: Matcher) -> list[Variant]:
        config, blocker, costly = self._source.config, self.table.blocker, matcher.needs.costly_to_fit
        options, clustered = config.resolution, Test(TABLE_CLUSTERS) in self.tests
        learns = type(matcher).fit is not Matcher.fit
        folds = 0 if not learns else 1 if costly and config.folds != "always" else FOLDS
        staged = options.second_stage and clustered and not (learns and config.folds == "never")
        needed = _FEWEST_FOR_A_STAGE * FOLDS // (folds or FOLDS)
        if staged and self._matched[TRAIN] < needed:
            self._source.notices.add(
                f"Only {self._matched[TRAIN]:,} training entities have a match, so there is no second stage"
                f"{' after a costly matcher' * (folds == 1)}. It needs {needed}."
            )
            staged = False
        counts: list[int | None] = [*sorted(set(options.neighbours or []))] or [blocker.neighbours]
        recipes = [
            Recipe(
                blocker=blocker.model_copy(update={"neighbours": neighbours}),
                clustering=method,
                one_to_one=config.columns.one_to_one,
                second_stage=staged,
                folds=folds * staged,
                records=self.table.records.height,
            )
            for neighbours in counts
            for method in (dict.fromkeys(options.clustering or ["average"]) if clustered else [None])
        ]
        ratios = config.build.train_ratios or [NEURAL_RATIO if costly else None]
        return [Variant(ratio, recipe) for ratio, recipe in product(ratios, recipes)]

    def sizes(self) -> pl.DataFrame:
        """The pairs are the most that there can be, since the neighbours have not been sought yet."""
        own, rows = self.table.own_pairs, []
        for role in (*SHARES, None):
            chosen = self._roles.eq_missing(role).to_numpy() if role else np.ones(len(self._roles), bool)
            listed = own is not None and (chosen[own["left"]] | chosen[own["right"]]).sum()
            pairs = chosen.sum() * (self.table.blocker.neighbours or 0) * (2 if role else 1)
            entities = self._matched[role] if role else sum(self._matched.values())
            rows.append((role or "all", int(chosen.sum()), entities, int(listed or pairs)))
        return pl.DataFrame(rows, schema=["set", "records", "entities_with_a_match", "pairs"], orient="row")

    def scored_pairs(self, variant: Variant) -> int:
        assert variant.recipe is not None
        pairs = dict(self.sizes()["set", "pairs"].rows())
        scored = pairs["all"] if variant.recipe.clustering else min(pairs[VALID] + pairs[TEST], pairs["all"])
        return int(scored * (variant.recipe.blocker.neighbours or 1) / (self.table.blocker.neighbours or 1))

    def write(self, capacity: Capacity | None) -> None:
        source = self._source
        folder = self._work / "tables" / keys.table_key(source.key, self.table.key_at(self.table.blocker))
        if not finished(folder, "table"):
            about = source.about | {"blocker": self.table.blocker.model_dump(mode="json")}
            store_table(folder, self.table.records, self._roles, self.table.candidates(capacity), about)
        self.stored = WholeTable.open(folder)
        self._mapper = self.table.mapper(capacity)
        fewest = min(source.config.resolution.neighbours or [0])
        for role, name in ((TRAIN, "training"), (VALID, "validation")):
            labels = self.stored.pairs_of(role, fewest)["label"]
            if role == TRAIN and len(labels) == MOST_TRAINING_PAIRS:
                source.notices.add(
                    f"Matchers train on {len(labels):,} candidates, those of a sample of the training entities."
                )
            if labels.n_unique() < 2:
                raise InputError(
                    f"{source.origin}: the {len(labels):,} candidates of the {name} entities hold no "
                    f"{'non-match' if labels.sum() else 'match'}, so nothing can be learned from them. Give more "
                    "--neighbours or other --candidates, and check which attributes are compared."
                )

    def fitting_key(self, kind: type[Matcher], variant: Variant) -> str:
        assert variant.recipe is not None
        labels = self.table.records.select(RECORD_ID, ENTITY_ID, self._roles).filter(self._roles.is_in([TRAIN, VALID]))
        return keys.fitting_key(self.table.key_at(variant.recipe.blocker), labels, variant.recipe)

    def scores(self, trials: Sequence[Trial]) -> list[TableScores]:
        return [TableScores(trial, self.stored, self.table, self.tests, self._truths, self._mapper) for trial in trials]

    def evaluator(self, trials: Sequence[Trial], options: AuditOptions) -> Evaluator:
        source, records = self._source, self.table.records
        groupings = make_groupings(attributes(records), options, source.origin, records.height)
        units = records[ENTITY_ID].rank("dense").fill_null(0).to_numpy().astype(np.int64)
        population = Population(
            records[RECORD_ID], readable(only(records, source.attributes)), units, "entity", groupings
        )
        weights, rows = sampling_weights(records[ENTITY_ID], source.config.audit.drawn), np.arange(records.height)
        for role in (VALID, TEST):
            tested = weights * self.stored.has_role(role)
            self._truths[role] = TableTruth(population, rows, records[ENTITY_ID], tested, self.table.sources)
        training = {trial.train_ratio: labelled_set(trial) for trial in trials}
        return Evaluator(population, options, training, Findings(source.notices))
