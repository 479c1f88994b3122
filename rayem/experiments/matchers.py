"""The matchers that a configuration names, each with one set of settings."""

from dataclasses import dataclass
from itertools import product

import polars as pl

from rayem import keys
from rayem.errors import InputError
from rayem.invocation.config import Config
from rayem.matchers.base import Matcher
from rayem.matchers.registry import configured, matcher_class
from rayem.schema import ENSEMBLE

MAX_TRIALS = 10_000


@dataclass(frozen=True)
class ConfiguredMatcher:
    """An untrained matcher at one point of its grid."""

    name: str
    matcher: Matcher
    key: str = ""
    """The cache key of its code, its settings and the pretrained models that it uses. `checked` fills it in."""

    def checked(self, attributes: pl.Schema) -> "ConfiguredMatcher":
        """Let the matcher refuse what it can before training, and pin the versions of what it uses."""
        outside, matcher = self.matcher.check(attributes), type(self.matcher)(self.matcher.pinned_settings())
        return ConfiguredMatcher(self.name, matcher, keys.matcher_key(self.name, matcher, list(outside)))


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
