"""The settings for building a benchmark."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from rayem.settings import Listed, Settings

TRAIN_RATIOS = (3,)
TEST_RATIOS = (3, 100)
MATCHES = 500
TRAIN_ENTITIES = 250
OPEN_ENTITIES = 100
MAX_RATIO = 100_000

Ratios = Annotated[Listed[Annotated[int, Field(ge=1, le=MAX_RATIO)]], Field(min_length=1)]
Scenario = Literal["vanilla", "record-linking", "cluster-focused", "half-seen", "open", "table-links", "table-clusters"]


class BuildOptions(Settings):
    """A size left unset takes its default, which shrinks to fit the data. A size that is set never shrinks."""

    train_ratios: Ratios | None = None
    test_ratios: Ratios | None = None
    train_entities: Annotated[int, Field(ge=2)] | None = None
    open_entities: Annotated[int, Field(ge=2)] | None = None
    matches: PositiveInt | None = None
    train_matches: PositiveInt | None = None
    negatives: Literal["mixed", "hard", "random"] | None = None
    seed: NonNegativeInt = 0
    held_out: float = Field(0.4, gt=0, lt=1)
    scenarios: Annotated[Listed[Scenario], Field(min_length=1)] | None = None
    per: str | None = None
    images: str | None = None
    train_size: Literal["small", "medium", "large", "xlarge"] = "medium"
