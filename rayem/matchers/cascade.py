"""`cascade`: a cheap matcher settles the clear pairs, and a costly one those in a band between. Any two will do."""

import json
from dataclasses import asdict, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat
from scipy.special import expit

from rayem.errors import InputError
from rayem.matchers.base import Matcher, Needs, Pairs, checked_scores
from rayem.matchers.cascade_band import Band, choose_band, within_reach
from rayem.matchers.context import Context, validation_figures
from rayem.matchers.encoders import Encoder, TextEncoder
from rayem.matchers.hub import Pretrained
from rayem.matchers.paid.matcher import PaidMatcher
from rayem.matchers.registry import configured, matcher_class
from rayem.matchers.steps import Step, TableStep
from rayem.migrations.matchers import cascade_band
from rayem.settings import Listed, Settings


class CascadeSettings(Settings):
    cheap: str = "boosted"
    cheap_settings: dict[str, Any] = Field(default_factory=dict)
    neural: str = "cross-encoder"
    """The costly part. It may be any matcher, such as `llm` or the user's own."""
    neural_settings: dict[str, Any] = Field(default_factory=dict)
    ratio: PositiveFloat = 100
    """On a benchmark, the band is chosen for this many non-matches per match. A whole table has its own ratio."""
    max_share: float = Field(0.05, gt=0, le=1)
    """The largest share of the pairs, at that ratio, that the costly part may be given."""
    trust: Listed[Annotated[float, Field(gt=0, le=1)]] = Field((0.5, 0.75, 1), min_length=1)
    """The shares of the costly part's logit in a passed pair's score, of which validation picks one."""


def _parts(settings: CascadeSettings, classes: tuple[type[Matcher], ...]) -> dict[str, Matcher]:
    cheap, neural = classes or map(matcher_class, (settings.cheap, settings.neural))
    return {
        "cheap": configured(cheap, settings.cheap_settings, "cascade: cheap_settings"),
        "neural": configured(neural, settings.neural_settings, "cascade: neural_settings"),
    }


def _parts_table_steps(cascade: "Cascade", attributes: pl.Schema) -> list[TableStep]:
    return [step for part in cascade.parts.values() for step in part.table_steps(attributes)]


@cache
def _made_of(classes: tuple[type[Matcher], ...]) -> type[Matcher]:
    """Takes a cascade's class and its parts'. The subclass is, for instance, transductive if either part is."""
    base = classes[0]
    parts = classes[1:]
    own: dict[str, Any] = {"__module__": base.__module__, "part_classes": parts}
    own |= {name: any(getattr(part, name) for part in parts) for name in ("transductive", "needs_candidates")}
    own["pairs_per_task"] = min(base.pairs_per_task, parts[0].pairs_per_task)
    if any(part.table_steps is not Matcher.table_steps for part in parts):
        own["table_steps"] = _parts_table_steps
    return type(base.__name__, (base,), own)


class Cascade(Matcher):
    settings_type = CascadeSettings
    settings: CascadeSettings
    version = 2
    validates_on_unseen = validates_at_test_ratio = True
    pairs_per_task = 25_000
    scales: dict[str, tuple[float, float]]
    """The mean and spread on validation of each part whose scores do not lie between 0 and 1."""

    @classmethod
    def class_for(cls, settings: CascadeSettings) -> type[Matcher]:
        parts = _parts(settings, cls.part_classes).values()
        encoders = {part.encoder for part in parts if part.encoder}
        if len(encoders) > 1 or not all(encoder.frozen for encoder in encoders):
            raise InputError("cascade: its parts can share one frozen encoder's vectors, but not tune it or have two.")
        return cls if cls.part_classes else _made_of((cls, *map(type, parts)))

    @cached_property
    def parts(self) -> dict[str, Matcher]:
        return _parts(self.settings, self.part_classes)

    def pinned_settings(self) -> Settings:
        pinned = {
            f"{which}_settings": part.pinned_settings().model_dump(mode="json", exclude_unset=True)
            for which, part in self.parts.items()
            if part.encoder
        }
        return self.settings.model_copy(update=pinned)

    @property
    def needs(self) -> Needs:
        """Ray Train and ASHA follow the costly part. The cheap one is fitted after it, by the first worker alone."""
        cheap, neural = (part.needs for part in self.parts.values())
        return replace(
            neural,
            gpu=cheap.gpu or neural.gpu,
            costly_to_fit=cheap.costly_to_fit or neural.costly_to_fit,
            gigabytes=max(cheap.gigabytes, neural.gigabytes),
            scorers=cheap.scorers,
        )

    @property
    def picture_encoder(self) -> Encoder | None:
        return self.parts["cheap"].picture_encoder or self.parts["neural"].picture_encoder

    @property
    def text_encoder(self) -> TextEncoder | None:
        return self.parts["cheap"].text_encoder or self.parts["neural"].text_encoder

    @property
    def paid_parts(self) -> dict[PaidMatcher, float]:
        passed = {part: share * self.settings.max_share for part, share in self.parts["neural"].paid_parts.items()}
        return self.parts["cheap"].paid_parts | passed

    @property
    def pretrained(self) -> list[Pretrained]:
        return [each for part in self.parts.values() for each in part.pretrained]

    @property
    def steps(self) -> list[Step]:
        """A model's own steps are stored by their names, so the parts' are prepared only if no two share one."""
        steps = [step for part in self.parts.values() for step in part.steps]
        names = [step.name for step in steps if step.depends_on is None]
        return [step for step in steps if step.depends_on or names.count(step.name) == 1]

    def check(self, attributes: pl.Schema) -> list[str]:
        return [each for part in self.parts.values() for each in (*part.check(attributes), str(part.version))]

    def fit(self, train: Pairs, valid: Pairs, context: Context) -> None:
        labels = valid.labels
        matches = int(valid.labels.sum())
        few = valid[(labels == 1) | (np.cumsum(labels == 0) <= matches * (len(train) / train.labels.sum() - 1))]
        self.parts["neural"].fit(train, few, context)
        if context.rank:
            return
        self.parts["cheap"].fit(train, few, Context(context.seed, context.device, whole_table=context.whole_table))
        self.scales = {}
        cheap = self._scores("cheap", valid, learn_scale=True)
        neural = np.full(len(valid), np.nan)
        stands_for = 1 if context.whole_table else self.settings.ratio * matches / (len(valid) - matches)
        weights = np.where(labels == 1, 1, stands_for)
        reach = within_reach(cheap, labels, weights, self.settings.max_share)
        if reach.any():
            neural[reach] = self._scores("neural", valid[reach], learn_scale=True)
        self.chosen = choose_band(cheap, neural, labels, weights, self.settings.trust)
        if context.history:
            alone = self._scores("cheap", few)
            context.history[-1]["cheap_valid_f1"] = validation_figures(alone, few.labels)["valid_f1"]

    def _scores(self, which: str, pairs: Pairs, *, learn_scale: bool = False) -> np.ndarray:
        scores = checked_scores(self.parts[which], replace(pairs, known_labels=None))
        if learn_scale and not 0 <= scores.min() <= scores.max() <= 1:
            self.scales[which] = float(scores.mean()), float(scores.std()) or 1
        if which not in self.scales:
            return np.clip(scores, 0, 1)
        mean, spread = self.scales[which]
        return expit((scores - mean) / spread)

    def score(self, pairs: Pairs) -> np.ndarray:
        cheap = self._scores("cheap", pairs)
        neural = np.zeros(len(pairs))
        passed = self.chosen.holds(cheap)
        if passed.any():
            neural[passed] = self._scores("neural", pairs[passed])
        return self.chosen.scores(cheap, neural)

    def save(self, folder: Path) -> None:
        (folder / "band.json").write_text(json.dumps(asdict(self.chosen) | {"scales": self.scales}))
        for which, part in self.parts.items():
            (folder / which).mkdir()
            part.save(folder / which)

    def load(self, folder: Path, device: str) -> None:
        band = cascade_band(json.loads((folder / "band.json").read_text()))
        self.scales = band.pop("scales")
        self.chosen = Band(**band)
        for which, part in self.parts.items():
            part.embeds_on = device
            part.load(folder / which, device if part.needs.gpu else "cpu")
