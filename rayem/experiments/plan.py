"""What a sweep will do: its data, matchers and design, and then its trials. Planning starts no Ray."""

import re
from dataclasses import dataclass
from itertools import product

from rayem import keys
from rayem.compute.pictures import CheckedPictures
from rayem.datasets.pictures import pictures_of
from rayem.datasets.records import attributes
from rayem.datasets.values import readable
from rayem.errors import InputError
from rayem.evaluation.fairness.groups import make_groupings
from rayem.experiments.benchmark_design import BenchmarkDesign
from rayem.experiments.design import Design, Variant
from rayem.experiments.matchers import ConfiguredMatcher, configured_matchers
from rayem.experiments.sources import Source, open_source
from rayem.experiments.table_design import TableDesign, TableSource
from rayem.invocation.config import Config
from rayem.invocation.invocation import Invocation
from rayem.matchers.encoders import TextEncoder
from rayem.matchers.hub import model_revision
from rayem.matchers.paid.broker import Broker
from rayem.matchers.registry import QUICK
from rayem.matchers.steps import SHARD
from rayem.runtime.cluster import is_joinable
from rayem.schema import TABLE_SCENARIOS, only
from rayem.storage import Location
from rayem.training.trial import Trial, TrialVectors

_SMALL_TRIALS, _SMALL_PAIRS = 4, 1_500_000


@dataclass(frozen=True)
class Plan:
    source: Source
    matchers: list[ConfiguredMatcher]
    invocation: Invocation

    @classmethod
    def of(cls, invocation: Invocation) -> "Plan":
        """Read the data, and refuse everything that can be refused from it and the settings alone."""
        config, matchers = invocation.config, configured_matchers(invocation.config)
        if config.build.per:
            raise InputError("build.per makes several benchmarks. Run `rayem build --per`, then use each of them.")
        source = open_source(config, invocation.notices, invocation.tables, invocation.truth)
        if config.whole_table:
            source = TableSource.of(source, invocation)
        else:
            _refuse_table_settings(invocation)
        make_groupings(attributes(source.records), config.audit, source.origin, source.records.height)
        if not source.attributes and any(each.matcher.reads_attributes for each in matchers):
            raise InputError(f"{source.origin}: the records have no attribute to read. Add one, or use `visual`.")
        plan = cls(
            source,
            [each.checked(readable(only(source.records, source.attributes)).schema) for each in matchers],
            invocation,
        )
        if plan.reads_pictures:
            pictures_of(source.records, source.images, source.origin)
        source.say_read(groups=config.group_columns)
        return plan

    @property
    def config(self) -> Config:
        return self.invocation.config

    @property
    def reads_pictures(self) -> bool:
        return any(each.matcher.picture_encoder for each in self.matchers)

    @property
    def request_key(self) -> str | None:
        """The key of all that the sweep is asked, known before any work. Pictures in files must be read to have one."""
        if self.source.images and (self.reads_pictures or self.config.whole_table):
            return None
        blocker = [model_revision(model)] if (model := self.config.resolution.text_model) else []
        return keys.sweep_key(self.source.key, [*(each.key for each in self.matchers), *blocker], self.config)

    def design(self, work: Location) -> Design:
        """Whatever the design stores goes under `work`."""
        if isinstance(self.source, TableSource):
            return TableDesign(self.source, work, self.invocation)
        return BenchmarkDesign(self.source, work, self.invocation)

    def variants(self, design: Design) -> list[tuple[ConfiguredMatcher, Variant, int]]:
        """The matcher, the way to train it and the seed of each trial."""
        ways = [(each, variant) for each in self.matchers for variant in design.variants(each.matcher)]
        return [(each, variant, seed) for (each, variant), seed in product(ways, self.config.seeds)]

    def is_small(self, design: Design) -> bool:
        """Whether this process would finish the sweep about as soon as Ray had started and shared it out.

        A cluster that is there already is always used, and a user's own code always gets processes of its own.
        """
        trials, quick = len(self.variants(design)), all(each.name in QUICK for each in self.matchers)
        embeds = self.config.resolution.text_model or any(each.matcher.encoder for each in self.matchers)
        if not quick or embeds or self.config.resources.model_fields_set or is_joinable():
            return False
        pairs = trials * int(design.sizes()["pairs"].sum())
        return trials <= _SMALL_TRIALS and pairs <= _SMALL_PAIRS and self.source.records.height <= SHARD

    def trials(
        self, design: Design, pictures: CheckedPictures | None, broker: Broker | None, out: Location
    ) -> list[Trial]:
        """The trials of a design that has been written. Their models and scores go under `out`."""
        records = design.stored.keyed_records()
        records_key, trials = keys.attributes_key(records, self.source.attributes), {}
        about = {"read": self.source.notices.readings, "aliases": self.config.columns.aliases}
        for each, variant, seed in self.variants(design):
            kind, encoder, ratio = type(each.matcher), each.matcher.encoder, variant.train_ratio
            pairs_key, seen = design.fitting_key(kind, variant), pictures if each.matcher.picture_encoder else None
            key = keys.trial_key(each.key, records_key, pairs_key, seen.checksum if seen else None, ratio, seed)
            matcher = re.sub(r"[^A-Za-z0-9_-]", "-", each.name.rpartition(":")[2])
            name, own = f"{matcher}-{variant.name}-s{seed}-{key}", None
            if encoder := encoder and encoder.pinned():
                content = keys.text_vectors_key(encoder, records_key) if isinstance(encoder, TextEncoder) else None
                file = f"{keys.encoder_key(encoder) if encoder.frozen else name}-{seen.checksum if seen else content}"
                own = TrialVectors(encoder, out / "vectors" / f"{file}.parquet", seen.pictures.folder if seen else None)
            read = self.source.attributes if kind.reads_attributes else []
            trials[name] = Trial(
                name,
                each.name,
                kind,
                each.matcher.settings,
                ratio,
                seed,
                design.stored,
                read,
                out,
                own,
                about,
                variant.recipe,
                records_key,
                records.height,
                broker if each.matcher.paid_parts else None,
            )
        return list(trials.values())


def _refuse_table_settings(invocation: Invocation) -> None:
    options, scenarios = invocation.config.resolution, invocation.config.build.scenarios or ()
    given = {
        "--candidates": invocation.candidates,
        "--neighbours": options.neighbours,
        "--clustering": options.clustering,
        "--text-model": options.text_model,
    }
    for name in (*filter(given.get, given), *(f"The scenario {each}" for each in scenarios if each in TABLE_SCENARIOS)):
        raise InputError(f"{name} is for the whole-table test. Give --whole-table too, or leave it out.")
    invocation.note_no_clustering()
