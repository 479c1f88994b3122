"""Which trials a sweep has, at which ratios, and on which resources."""

import re
from dataclasses import dataclass, replace
from itertools import product

import polars as pl

from rayem.benchmarks.stored import Benchmark
from rayem.datasets.values import readable
from rayem.errors import InputError
from rayem.evaluation.inputs import Test
from rayem.matchers.base import Matcher
from rayem.matchers.picture_encoders import Encoder
from rayem.matchers.registry import matcher_class, source_checksum
from rayem.pipeline.config import Config
from rayem.pipeline.pictures import Album
from rayem.reporting.terminal import Terminal
from rayem.runtime.resources import Capacity, Placement, place
from rayem.runtime.trial import Trial, validation_set
from rayem.schema import ENSEMBLE, RECORD_ID, only, ratio_name
from rayem.settings import Settings
from rayem.storage import Location, fingerprint, table_checksum

MAX_TRIALS = 10_000


@dataclass(frozen=True)
class Candidate:
    """A matcher with one set of settings."""

    matcher: str
    found: type[Matcher]
    settings: Settings
    outside: tuple[str, ...] = ()
    """The versions of the pretrained models and other files that it uses."""
    encoder: Encoder | None = None

    @property
    def identity(self) -> list:
        settings = self.settings.model_dump(mode="json")
        return [self.matcher, self.found.version, source_checksum(self.found), self.outside, settings]

    def checked(self, attributes: pl.Schema) -> "Candidate":
        matcher, settings = self.found(self.settings), self.settings
        outside, encoder = (
            tuple(matcher.check(attributes)),
            matcher.picture_encoder and matcher.picture_encoder.pinned(),
        )
        if encoder and "picture_revision" in type(settings).model_fields:
            # A stored model does not hold a frozen encoder, so it must name the very one that it was trained on.
            settings = settings.model_copy(update={"picture_revision": encoder.revision})
        return replace(self, settings=settings, outside=outside + ((encoder.key,) if encoder else ()), encoder=encoder)


def candidates(config: Config) -> list[Candidate]:
    found = []
    for spec in config.matchers:
        if spec.name == ENSEMBLE:
            continue
        kind = matcher_class(spec.name)
        for values in product(*spec.grid.values()):
            settings = kind.settings_type.parse(
                spec.settings | dict(zip(spec.grid, values, strict=True)), f"Matcher {spec.name}"
            )
            found.append(Candidate(spec.name, kind, settings))
            if len(found) * len(config.seeds) > MAX_TRIALS:
                raise InputError(f"Matcher {spec.name}: the grid makes over {MAX_TRIALS:,} trials. Give fewer values.")
    if wants_ensemble(config) and (len({each.matcher for each in found}) < 2 or not config.audit.groups):
        raise InputError(
            "The matcher `ensemble` picks among other matchers per group. Name two of them, and a --group."
        )
    return found


def wants_ensemble(config: Config) -> bool:
    return any(spec.name == ENSEMBLE for spec in config.matchers)


def chosen_ratios(benchmark: Benchmark, set_name: str, asked: tuple[int, ...] | None, terminal: Terminal) -> list[int]:
    stored, kind = benchmark.ratios(set_name), "train" if set_name == "train" else "test"
    if asked is None and benchmark.nested:
        return list(benchmark.manifest[f"{kind}_ratios"])
    found = set()
    for ratio in asked or [100 if each == 99 else each for each in stored]:
        nearest = benchmark.nearest_ratio(set_name, ratio)
        if nearest != ratio and (benchmark.nested or abs(nearest - ratio) > 0.011 * ratio):
            has = (
                f"ratios up to {ratio_name(stored[-1])}" if benchmark.nested else " and ".join(map(ratio_name, stored))
            )
            raise InputError(
                f"--{kind}-ratios {ratio}: the benchmark's `{set_name}` has only {has}. Ask for that, or make a "
                "benchmark from the records with `rayem build`."
            )
        if nearest != ratio:
            terminal.note(f"The benchmark has no {ratio_name(ratio)}, so its {ratio_name(nearest)} stands in.")
        found.add(nearest)
    return sorted(found)


def chosen_tests(benchmark: Benchmark, config: Config, terminal: Terminal) -> list[Test]:
    """From the most like training to the least, then by ratio, so that the last is the headline."""
    scenarios = [name for name in benchmark.scenarios if name in (config.build.scenarios or [name])]
    if not scenarios:
        raise InputError(
            f"build.scenarios: the benchmark has only {', '.join(benchmark.scenarios)}. Name one of those."
        )
    return [
        Test(name, ratio)
        for name in scenarios
        for ratio in chosen_ratios(benchmark, name, config.build.test_ratios, terminal)
    ]


def placements(found: list[Candidate], trials_each: int, capacity: Capacity, config: Config) -> dict[bool, Placement]:
    """By whether the matchers are distributed."""
    kinds = {kind: [each for each in found if each.found.distributed == kind] for kind in (False, True)}
    return {
        kind: place(
            capacity,
            config.resources,
            len(own) * trials_each,
            min(getattr(each.settings, "batch_size", 4) for each in own) if kind else None,
        )
        for kind, own in kinds.items()
        if own
    }


def make_trials(
    found: list[Candidate],
    benchmark: Benchmark,
    names: list[str],
    album: Album | None,
    ratios: list[int],
    config: Config,
    out: Location,
) -> list[Trial]:
    """Each is named by all that its model depends on, which leaves out test pairs and entity ids."""
    records = benchmark.records()
    content = table_checksum(pl.DataFrame([records[RECORD_ID], *readable(only(records, names))]))
    trials = {}
    for each, ratio, seed in product(found, ratios, config.seeds):
        sets = ("train", validation_set(each.found, benchmark))
        pairs = [shard.checksum for name in sets for shard in benchmark.shards(name)]
        pictures = (each.encoder, album.pictures.folder, album.checksum) if each.encoder and album else ()
        key = fingerprint(*each.identity, ratio, seed, content, pairs, *pictures[2:])
        name = f"{re.sub(r'[^A-Za-z0-9_-]', '-', each.matcher.rpartition(':')[2])}-r{ratio}-s{seed}-{key[:8]}"
        read = tuple(names) if each.found.reads_attributes else ()
        trials[name] = Trial(
            name, each.matcher, each.found, each.settings, ratio, seed, benchmark, read, out, *pictures
        )
    return list(trials.values())
