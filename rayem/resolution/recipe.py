"""The steps around a matcher that turn a whole table into clusters: as settings, and as a model stores them."""

from typing import Annotated

from pydantic import Field

from rayem.matchers.encoders import Encoder, ModelName, PictureModel, TextEncoder
from rayem.resolution.clustering import Method
from rayem.resolution.second_stage import VERSION as STAGE_VERSION
from rayem.search.neighbours import DEFAULT_NEIGHBOURS
from rayem.search.neighbours import VERSION as BLOCKER_VERSION
from rayem.settings import Listed, Settings

MAX_NEIGHBOURS = 1000
VERSION = 2
"""Raise it when the same scores would give other clusters."""
Neighbours = Annotated[int, Field(ge=1, le=MAX_NEIGHBOURS)]


class ResolutionOptions(Settings):
    """Each combination of `neighbours` and `clustering` is a trial. None leaves a setting to the command or model."""

    candidates: str | None = None
    """The pairs of the user's own blocker, in place of rayem's."""
    neighbours: Annotated[Listed[Neighbours], Field(min_length=1)] | None = None
    clustering: Annotated[Listed[Method], Field(min_length=1)] | None = None
    second_stage: bool = True
    picture_model: PictureModel = "facebook/dinov2-small"
    """The encoder whose vectors find the neighbours of records that have no text."""
    text_model: ModelName | None = None
    """A sentence-embedding model whose vectors find every record's neighbours, in place of TF-IDF."""


class Blocker(Settings):
    """How a table's candidates are found."""

    attributes: tuple[str, ...]
    source: str | None = None
    """The column whose values each pair must differ in."""
    sources: tuple[str, ...] = ()
    """Its values in order. A pair has the earlier one on its left."""
    neighbours: int | None = DEFAULT_NEIGHBOURS
    """None stands for the user's own candidates."""
    picture_model: str | None = None
    picture_revision: str | None = None
    version: int = BLOCKER_VERSION
    text_model: str | None = None
    text_revision: str | None = None
    text_prefix: str | None = None
    plain_values: bool = True
    """Whether values count in their plain form, and quantities by how close they are. If not, they count as written."""

    @property
    def text_encoder(self) -> TextEncoder | None:
        return TextEncoder(self.text_model, self.text_revision, prefix=self.text_prefix) if self.text_model else None

    @property
    def encoder(self) -> Encoder | None:
        return Encoder(self.picture_model, self.picture_revision) if self.picture_model else None

    def __str__(self) -> str:
        if self.neighbours is None:
            return "those given"
        within = f" in another {self.source}" if self.source else ""
        by = [*self.attributes, "pictures"] if self.picture_model else self.attributes
        model = f" in the vectors of {self.text_model}" if self.text_model else ""
        return f"each record's {self.neighbours} nearest neighbours{within}, by {', '.join(by)}{model}"


class Recipe(Settings):
    """What a whole-table test tried, and so what `rayem resolve` applies."""

    blocker: Blocker
    clustering: Method | None
    """None where only the links were tested."""
    one_to_one: bool
    second_stage: bool = False
    folds: int = 0
    """The folds of training entities that are scored by a fit without that fold."""
    cross_fitted: bool = False
    """Whether every entity that taught has scores out of fold, so that all of them choose the thresholds."""
    halves_validation: bool = False
    """Whether half of the validation entities teach the second stage, in place of folds. The others are tuned on."""
    collapses: bool = False
    """Whether equal rows that the matcher accepts are taken as one record."""
    rounds: int = 0
    """The rounds in which the clusters are blocked again, unless validation shows that they do harm."""
    records: int
    """The size of the table that was tested."""
    version: int = VERSION
    stage_version: int = STAGE_VERSION

    @property
    def name(self) -> str:
        """Its part of a trial's name."""
        candidates = f"k{self.blocker.neighbours}" if self.blocker.neighbours else "own"
        return f"{candidates}-{self.clustering or 'links'}"
