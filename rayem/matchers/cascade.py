"""`cascade`: a cheap matcher settles the clear pairs, and a neural one those in a band between."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat, model_validator
from scipy.special import expit, logit

from rayem.errors import InputError
from rayem.matchers.base import Matcher, Needs, Pairs
from rayem.matchers.context import Context, validation_figures
from rayem.matchers.hub import Pretrained
from rayem.matchers.registry import configured, matcher_class
from rayem.matchers.steps import Step
from rayem.settings import Settings

_TOLERANCE = 0.0025
"""The F1 that a narrower band may lose on validation."""
_EDGES = 16
PASSED_ON = (1 / 3, 2 / 3)
"""A cascade's score lies between these exactly when its neural part judged the pair."""


class CascadeSettings(Settings):
    cheap: Literal["boosted", "random-forest", "logistic"] = "boosted"
    cheap_settings: dict[str, Any] = Field(default_factory=dict)
    neural: Literal["cross-encoder", "ditto", "deepmatcher", "hiermatcher", "mcan"] = "cross-encoder"
    neural_settings: dict[str, Any] = Field(default_factory=dict)
    ratio: PositiveFloat = 100
    """The band is chosen for this many non-matches per match."""
    max_share: float = Field(0.05, gt=0, le=1)
    """The largest share of the pairs, at that ratio, that the neural part may be given."""

    def part(self, which: str) -> Matcher:
        name, settings = (self.cheap, self.cheap_settings) if which == "cheap" else (self.neural, self.neural_settings)
        return configured(matcher_class(name), settings, f"{which}_settings")

    @model_validator(mode="after")
    def _parts_are_valid(self) -> Self:
        try:
            parts = [self.part(which) for which in ("cheap", "neural")]
        except InputError as error:
            raise ValueError(str(error)) from None
        if any(part.picture_encoder for part in parts):
            raise ValueError("a cascade's parts cannot read pictures. Leave out picture_model.")
        return self


@dataclass(frozen=True)
class Band:
    """Cheap scores above `low` and up to `high` are passed on. There the neural logit has the share `trust`."""

    low: float
    high: float
    trust: float

    def holds(self, cheap: np.ndarray) -> np.ndarray:
        return (cheap > self.low) & (cheap <= self.high)

    def scores(self, cheap: np.ndarray, neural: np.ndarray) -> np.ndarray:
        """The lowest third of the scale is below the band, and the highest above it."""
        logits = logit(np.clip([cheap, neural], 1e-9, 1 - 1e-9))
        within = np.where(self.holds(cheap), expit([1 - self.trust, self.trust] @ logits), expit(logits[0]))
        return np.asarray((within + (cheap > self.low) + (cheap > self.high)) / 3)


def choose_band(cheap: np.ndarray, neural: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Band:
    """The band that passes on fewest pairs, of those near the best F1. `neural` is NaN for pairs beyond the budget."""
    reach = cheap[~np.isnan(neural)]
    floor = cheap[np.isnan(neural)].max(initial=-1)
    among_matches = cheap[(labels == 1) & (cheap > floor)]
    steps = [np.quantile(each, np.linspace(0, 1, _EDGES)) for each in (reach, among_matches) if len(each)]
    edges = np.unique(np.concatenate([[floor], *steps]))
    bands = [Band(0.5, 0.5, 0)]
    bands += [Band(low, high, trust) for low, high, trust in product(edges, edges, (0.5, 0.75, 1)) if low < high]
    # The pairs out of reach are the lowest in every band, so only the matches among them count.
    own = (cheap > floor) | (labels == 1)
    cheap, neural, labels, weights = cheap[own], np.nan_to_num(neural[own]), labels[own], weights[own]
    merits = []
    for band in bands:
        order = np.argsort(-band.scores(cheap, neural), kind="stable")
        order = order[cheap[order] > floor]
        merits.append(np.max(2 * np.cumsum(labels[order]) / (np.cumsum(weights[order]) + labels.sum()), initial=0))
    good = [band for band, merit in zip(bands, merits, strict=True) if merit >= max(merits) - _TOLERANCE]
    return min(good, key=lambda band: weights[band.holds(cheap)].sum())


class Cascade(Matcher):
    settings_type = CascadeSettings
    settings: CascadeSettings
    validates_on_unseen = validates_at_test_ratio = True
    pairs_per_task = 25_000

    @cached_property
    def parts(self) -> dict[str, Matcher]:
        return {which: self.settings.part(which) for which in ("cheap", "neural")}

    @property
    def needs(self) -> Needs:
        return self.parts["neural"].needs

    @property
    def pretrained(self) -> list[Pretrained]:
        return [each for part in self.parts.values() for each in part.pretrained]

    @property
    def steps(self) -> list[Step]:
        return [step for part in self.parts.values() for step in part.steps]

    def check(self, attributes: pl.Schema) -> list[str]:
        return [each for part in self.parts.values() for each in (*part.check(attributes), str(part.version))]

    def fit(self, train: Pairs, valid: Pairs, context: Context) -> None:
        labels, matches = valid.labels, int(valid.labels.sum())
        few = valid[(labels == 1) | (np.cumsum(labels == 0) <= matches * (len(train) / train.labels.sum() - 1))]
        self.parts["neural"].fit(train, few, context)
        if context.rank:
            return
        self.parts["cheap"].fit(train, few, Context(context.seed))
        cheap, neural = self.parts["cheap"].score(valid), np.full(len(valid), np.nan)
        weights = np.where(labels == 1, 1, self.settings.ratio * matches / (len(valid) - matches))
        order = np.argsort(-cheap, kind="stable")
        beyond = cheap[order[np.cumsum(weights[order]) > self.settings.max_share * weights.sum()]].max(initial=-1)
        if (reach := cheap > beyond).any():
            neural[reach] = self.parts["neural"].score(valid[reach])
        self.chosen = choose_band(cheap, neural, labels, weights)
        context.history[-1]["cheap_valid_f1"] = validation_figures(self.parts["cheap"].score(few), few.labels)[
            "valid_f1"
        ]

    def score(self, pairs: Pairs) -> np.ndarray:
        cheap, neural = self.parts["cheap"].score(pairs), np.zeros(len(pairs))
        if (passed := self.chosen.holds(cheap)).any():
            neural[passed] = self.parts["neural"].score(pairs[passed])
        return self.chosen.scores(cheap, neural)

    def save(self, folder: Path) -> None:
        (folder / "band.json").write_text(json.dumps(asdict(self.chosen)))
        for which, part in self.parts.items():
            (folder / which).mkdir()
            part.save(folder / which)

    def load(self, folder: Path, device: str) -> None:
        self.chosen = Band(**json.loads((folder / "band.json").read_text()))
        for which, part in self.parts.items():
            part.load(folder / which, device)
