"""What a sweep will do: its data, matchers, ratios and tests, and then its trials. Planning starts no Ray."""

import re
from dataclasses import dataclass
from itertools import product

from rayem.benchmarks.stored import Benchmark
from rayem.datasets.pictures import pictures_of
from rayem.datasets.records import attributes
from rayem.datasets.values import readable
from rayem.errors import InputError
from rayem.evaluation.fairness.groups import make_groupings
from rayem.evaluation.inputs import Test
from rayem.pipeline import keys
from rayem.pipeline.config import Config
from rayem.pipeline.experiment.matchers import ConfiguredMatcher, configured_matchers
from rayem.pipeline.invocation import Invocation
from rayem.pipeline.pictures import CheckedPictures
from rayem.pipeline.sources import Source, open_source
from rayem.runtime.trial import Trial, TrialPictures, validation_set
from rayem.schema import only, ratio_name
from rayem.storage import Location


@dataclass(frozen=True)
class Plan:
    source: Source
    matchers: list[ConfiguredMatcher]
    config: Config

    @classmethod
    def of(cls, invocation: Invocation) -> "Plan":
        """Read the data, and refuse everything that can be refused from it and the settings alone."""
        config, matchers = invocation.config, configured_matchers(invocation.config)
        if config.build.per:
            raise InputError("build.per makes several benchmarks. Run `rayem build --per`, then use each of them.")
        source = open_source(config, invocation.notices, invocation.tables, invocation.truth)
        make_groupings(attributes(source.records), config.audit, source.origin, source.records.height)
        if not source.attributes and any(each.matcher.reads_attributes for each in matchers):
            raise InputError(f"{source.origin}: the records have no attribute to read. Add one, or use `visual`.")
        plan = cls(
            source,
            [each.checked(readable(only(source.records, source.attributes)).schema) for each in matchers],
            config,
        )
        if plan.reads_pictures:
            pictures_of(source.records, source.images, source.origin)
        source.say_read(groups=config.group_columns)
        return plan

    @property
    def reads_pictures(self) -> bool:
        return any(each.matcher.picture_encoder for each in self.matchers)

    def train_ratios(self, benchmark: Benchmark) -> list[int]:
        return self._ratios(benchmark, "train", self.config.build.train_ratios)

    def tests(self, benchmark: Benchmark) -> list[Test]:
        """The tests, from the most like training to the least and then by ratio, so that the last is the headline."""
        scenarios = [name for name in benchmark.scenarios if name in (self.config.build.scenarios or [name])]
        if not scenarios:
            raise InputError(
                f"build.scenarios: the benchmark has only {', '.join(benchmark.scenarios)}. Name one of those."
            )
        asked = self.config.build.test_ratios
        return [Test(name, ratio) for name in scenarios for ratio in self._ratios(benchmark, name, asked)]

    def _ratios(self, benchmark: Benchmark, set_name: str, asked: tuple[int, ...] | None) -> list[int]:
        stored, kind = benchmark.ratios(set_name), "train" if set_name == "train" else "test"
        if asked is None and benchmark.nested:
            return list(benchmark.manifest[f"{kind}_ratios"])
        chosen = set()
        for ratio in asked or [100 if each == 99 else each for each in stored]:
            nearest = benchmark.nearest_ratio(set_name, ratio)
            if nearest != ratio and (benchmark.nested or abs(nearest - ratio) > 0.011 * ratio):
                has = (
                    f"ratios up to {ratio_name(stored[-1])}"
                    if benchmark.nested
                    else " and ".join(map(ratio_name, stored))
                )
                raise InputError(
                    f"--{kind}-ratios {ratio}: the benchmark's `{set_name}` has only {has}. Ask for that, or make a "
                    "benchmark from the records with `rayem build`."
                )
            if nearest != ratio:
                self.source.notices.add(
                    f"The benchmark has no {ratio_name(ratio)}, so its {ratio_name(nearest)} stands in."
                )
            chosen.add(nearest)
        return sorted(chosen)

    def trials(self, benchmark: Benchmark, pictures: CheckedPictures | None, out: Location) -> list[Trial]:
        """A trial for each matcher, training ratio and seed. Their models and scores go under `out`."""
        records_key, trials = keys.attributes_key(benchmark.keyed_records(), self.source.attributes), {}
        about = {"read": self.source.notices.readings, "aliases": self.config.columns.aliases}
        for each, ratio, seed in product(self.matchers, self.train_ratios(benchmark), self.config.seeds):
            kind, encoder = type(each.matcher), each.matcher.picture_encoder
            pairs_key = keys.pairs_key(benchmark, "train", validation_set(kind, benchmark))
            key = keys.trial_key(
                each.key, records_key, pairs_key, pictures.checksum if encoder and pictures else None, ratio, seed
            )
            name, own = f"{re.sub(r'[^A-Za-z0-9_-]', '-', each.name.rpartition(':')[2])}-r{ratio}-s{seed}-{key}", None
            if encoder and pictures:
                file = f"{keys.encoder_key(encoder.pinned()) if encoder.frozen else name}-{pictures.checksum}.parquet"
                own = TrialPictures(encoder.pinned(), pictures.pictures.folder, out / "vectors" / file)
            read = self.source.attributes if kind.reads_attributes else []
            trials[name] = Trial(
                name, each.name, kind, each.matcher.settings, ratio, seed, benchmark, read, out, own, about
            )
        return list(trials.values())
