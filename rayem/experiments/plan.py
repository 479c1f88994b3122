"""What a sweep will do: its data, matchers and design. Planning starts no Ray."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import inf

from rayem import keys
from rayem.datasets.pictures import pictures_of
from rayem.datasets.records import attributes
from rayem.errors import InputError
from rayem.evaluation.fairness.groups import make_groupings
from rayem.experiments.answers_design import AnswersDesign, AnswersSource, with_answers
from rayem.experiments.benchmark_design import BenchmarkDesign
from rayem.experiments.design import Design, Variant
from rayem.experiments.matchers import configured_matchers
from rayem.experiments.sources import Source, open_source
from rayem.experiments.table_design import TableDesign, TableSource
from rayem.invocation.invocation import Invocation
from rayem.matchers.registry import QUICK, QUICK_PAIRS_PER_TASK
from rayem.schema import TABLE_SCENARIOS
from rayem.storage import Location, table_checksum
from rayem.training.configured import ConfiguredMatcher

_TASKS_PER_FIT = 5
"""A quick matcher's trial takes about as long as this many scoring tasks."""
_FOR_TABLES = ("candidates", "neighbours", "clustering", "text_model", "picture_model", "second_stage", "one_to_one")
_GIVE_WHOLE_TABLE = "is for the whole-table test. Give --whole-table too, or leave it out."


@dataclass(frozen=True)
class Plan:
    source: Source
    matchers: list[ConfiguredMatcher]
    invocation: Invocation
    work: Location
    """The benchmark or table, the models and the scores go here."""

    @classmethod
    def of(cls, invocation: Invocation, work: Location) -> "Plan":
        """Read the data, and refuse everything that can be refused from it and the settings alone."""
        config = invocation.config
        matchers = configured_matchers(config)
        source = open_source(config, invocation.notices, invocation.tables, invocation.truth)
        if config.labels is not None:
            source = with_answers(source, invocation)
        elif config.whole_table:
            source = TableSource.of(source, invocation)
        else:
            invocation.refuse((*_FOR_TABLES, "drawn"), _GIVE_WHOLE_TABLE)
            if invocation.predicted:
                raise InputError(f"--predicted {_GIVE_WHOLE_TABLE}")
            for name in sorted({*(config.build.scenarios or ())} & {*TABLE_SCENARIOS}):
                raise InputError(f"The scenario {name} {_GIVE_WHOLE_TABLE}")
        make_groupings(attributes(source.records), config.audit, source.origin, source.records.height)
        if not source.attributes and any(each.matcher.reads_attributes for each in matchers):
            raise InputError(f"{source.origin}: the records have no attribute to read. Add one, or use `visual`.")
        plan = cls(source, [each.checked(source.types) for each in matchers], invocation, work)
        if plan.reads_pictures:
            pictures_of(source.records, source.images, source.origin)
        source.say_read(groups=config.group_columns)
        return plan

    @property
    def reads_pictures(self) -> bool:
        return any(each.matcher.picture_encoder for each in self.matchers)

    @cached_property
    def table_design(self) -> TableDesign | None:
        kind = AnswersDesign if isinstance(self.source, AnswersSource) else TableDesign
        return kind(self.source, self.work, self.invocation) if isinstance(self.source, TableSource) else None

    @cached_property
    def design(self) -> Design:
        return self.table_design or BenchmarkDesign(self.source, self.work, self.invocation)

    @property
    def uses_pictures(self) -> bool:
        return self.reads_pictures or bool(self.table_design and self.table_design.blocker.encoder)

    @property
    def data_key(self) -> str:
        """The key of the data, and for a whole table of the steps around the matchers too."""
        return self.table_design.key if self.table_design else self.source.key

    @property
    def request_key(self) -> str | None:
        """The key of all that the sweep is asked, known before any work. Pictures in files must be read to have one."""
        if self.source.images and self.uses_pictures:
            return None
        return keys.sweep_key(self.data_key, [each.key for each in self.matchers], self.invocation.config)

    @property
    def model_key(self) -> str:
        """The key of what `rayem train` stores."""
        source, pictures = self.source, None
        if self.uses_pictures:
            pictures = table_checksum(pictures_of(source.records, source.images, source.origin).survey())
        return keys.model_key(self.data_key, [each.key for each in self.matchers], pictures, self.invocation.config)

    @cached_property
    def variants(self) -> list[tuple[ConfiguredMatcher, Variant, int]]:
        """The matcher, the way to train it and the seed of each trial."""
        ways = [(each, variant) for each in self.matchers for variant in self.design.variants(each.matcher)]
        return [(each, variant, seed) for (each, variant), seed in product(ways, self.invocation.config.seeds)]

    @property
    def tasks(self) -> float:
        """The size of the matchers' work. It has no bound but for rayem's quick matchers."""
        embeds = self.invocation.config.resolution.text_model or any(each.matcher.encoder for each in self.matchers)
        if embeds or any(each.name not in QUICK for each in self.matchers):
            return inf
        pairs = int(self.design.sizes()["pairs"].sum())
        return len(self.variants) * max(_TASKS_PER_FIT, pairs / QUICK_PAIRS_PER_TASK)
