"""Every setting that any command has, and the YAML file that holds some."""

from collections.abc import Mapping
from copy import deepcopy
from os import PathLike
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from rayem.benchmarks.options import BuildOptions
from rayem.datasets.formats.tables import read_text
from rayem.datasets.generators.people import GenerateOptions
from rayem.datasets.options import Columns, ReadOptions
from rayem.errors import InputError
from rayem.evaluation.gate import Limits
from rayem.evaluation.options import AuditOptions
from rayem.evaluation.reviews.sampling import SampleOptions
from rayem.matchers.base import Matcher
from rayem.matchers.registry import checked_class, name_of
from rayem.resolution.recipe import ResolutionOptions
from rayem.runtime.resources import Resources
from rayem.settings import Listed, Settings
from rayem.storage import Location

ConfigSource = str | PathLike[str] | Mapping[str, Any] | None


class MatcherSpec(Settings):
    """In YAML, a bare name will do. Each combination of the `grid`'s values is a trial."""

    name: str
    settings: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    given_class: type[Matcher] | None = Field(None, exclude=True)
    """The class itself, where the user passed that in place of a name."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        value = {"name": value} if isinstance(value, str | type) else value
        if isinstance(value, Mapping) and isinstance(given := value.get("name"), type):
            return {**value, "name": name_of(given), "given_class": checked_class(given, given.__name__)}
        return value


class LabelOptions(Settings):
    """The numbers of questions that `rayem label` asks in all, those of earlier calls included."""

    teach: int = Field(400, ge=0, le=10_000)
    check: int = Field(400, ge=0, le=10_000)
    entities: int = Field(0, ge=0, le=10_000)
    seed: Annotated[NonNegativeInt, Field(lt=2**31)] = 0
    port: int = Field(0, ge=0, le=65_535)
    """0 stands for any free one."""
    teacher: MatcherSpec | None = None
    """A paid matcher that answers the questions that teach."""
    teacher_checks: bool = False


class ResolveOptions(Settings):
    previous: str | None = None
    """The resolution whose entity ids are kept."""
    threshold: float | None = Field(None, allow_inf_nan=False)
    """By default, the model's."""
    export: str | None = None
    fail_on_drift: bool = False


class Config(Settings):
    data: str | Annotated[tuple[str, ...], Field(min_length=2)] = "demo"
    truth: str | None = None
    labels: Listed[str] | None = None
    """Files of answers about pairs, in place of entity ids."""
    whole_table: bool = False
    matchers: Annotated[Listed[MatcherSpec], Field(min_length=1)] = (MatcherSpec(name="boosted"),)
    seeds: Annotated[Listed[Annotated[NonNegativeInt, Field(lt=2**31)]], Field(min_length=1)] = (0,)
    asha_grace_epochs: PositiveInt | None = 1
    folds: Literal["auto", "always", "never"] = "auto"
    """Whether folds give `open` its threshold where there is no `valid-open`. `auto` spares costly matchers."""
    worker_hour_price: PositiveFloat | None = None
    """What an hour of one scoring worker costs, for the table of costs."""
    out: str | None = None
    tracking_uri: str | None = None
    experiment: str = "rayem"
    read: ReadOptions = ReadOptions()
    columns: Columns = Columns()
    generate: GenerateOptions = GenerateOptions()
    build: BuildOptions = BuildOptions()
    resolution: ResolutionOptions = ResolutionOptions()
    audit: AuditOptions = AuditOptions()
    sample: SampleOptions = SampleOptions()
    label: LabelOptions = LabelOptions()
    resolve: ResolveOptions = ResolveOptions()
    gate: Limits = Limits()
    resources: Resources = Resources()

    @field_validator("data", mode="before")
    @classmethod
    def _one_or_several(cls, data: Any) -> Any:
        return data[0] if isinstance(data, list | tuple) and len(data) == 1 else data

    @property
    def group_columns(self) -> list[str]:
        return [by.column for by in self.audit.groups]


def read_config(source: ConfigSource) -> dict[str, Any]:
    """The values of a YAML file or a mapping, not yet checked."""
    if source is None:
        return {}
    return deepcopy(dict(source)) if isinstance(source, Mapping) else _read_yaml(source)


def _read_yaml(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        values = yaml.safe_load(read_text(Location.of(path), ReadOptions()))
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML ({' '.join(str(error).split())}). Mend that line.") from None
    if values is not None and not isinstance(values, dict):
        raise InputError(f"{path}: expected YAML settings such as `data: demo`. Give a data file with --data.")
    return values or {}
