"""An untrained matcher with one set of settings."""

from dataclasses import dataclass

import polars as pl

from rayem import keys
from rayem.matchers.base import Matcher


@dataclass(frozen=True)
class ConfiguredMatcher:
    name: str
    matcher: Matcher
    key: str = ""
    """The key of its code, its settings and the pretrained models that it uses. `checked` fills it in."""

    def checked(self, attributes: pl.Schema) -> "ConfiguredMatcher":
        """Let the matcher refuse what it can before training, and pin the versions of what it uses."""
        outside = self.matcher.check(attributes)
        matcher = type(self.matcher)(self.matcher.pinned_settings())
        return ConfiguredMatcher(self.name, matcher, keys.matcher_key(self.name, matcher, list(outside)))
