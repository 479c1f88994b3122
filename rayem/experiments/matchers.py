"""The matchers that a configuration names, each with one set of settings."""

from itertools import product

from rayem.errors import InputError
from rayem.invocation.config import Config
from rayem.matchers.registry import configured, matcher_class
from rayem.schema import ENSEMBLE
from rayem.training.configured import ConfiguredMatcher

MAX_TRIALS = 10_000


def configured_matchers(config: Config) -> list[ConfiguredMatcher]:
    matchers = []
    for spec in (spec for spec in config.matchers if spec.name != ENSEMBLE):
        kind = spec.given_class or matcher_class(spec.name)
        for values in product(*spec.grid.values()):
            settings = spec.settings | dict(zip(spec.grid, values, strict=True))
            matchers.append(ConfiguredMatcher(spec.name, configured(kind, settings, f"Matcher {spec.name}")))
            if len(matchers) * len(config.seeds) > MAX_TRIALS:
                raise InputError(f"Matcher {spec.name}: the grid makes over {MAX_TRIALS:,} trials. Give fewer values.")
    if wants_ensemble(config) and (len({each.name for each in matchers}) < 2 or not config.audit.groups):
        raise InputError(
            "The matcher `ensemble` picks among other matchers per group. Name two of them, and a --group."
        )
    return matchers


def wants_ensemble(config: Config) -> bool:
    return any(spec.name == ENSEMBLE for spec in config.matchers)
