"""One configuration for every command: a YAML file, with flags laid over it."""

from collections.abc import Mapping
from copy import deepcopy
from os import PathLike, fspath
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from rayem.benchmarks.options import BuildOptions
from rayem.datasets.formats.tables import read_text
from rayem.datasets.generators.people import GenerateOptions
from rayem.datasets.options import Columns, ReadOptions
from rayem.errors import InputError, suggestion
from rayem.evaluation.gate import Limits
from rayem.evaluation.options import AuditOptions
from rayem.runtime.resources import Resources
from rayem.settings import Listed, Settings
from rayem.storage import Location

ConfigSource = str | PathLike[str] | Mapping[str, Any] | None


class MatcherSpec(Settings):
    """In YAML, a bare name will do. Each combination of the `grid`'s values is a trial."""

    name: str
    settings: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class Config(Settings):
    data: str = "demo"
    matchers: Annotated[Listed[MatcherSpec], Field(min_length=1)] = (MatcherSpec(name="boosted"),)
    seeds: Annotated[Listed[Annotated[NonNegativeInt, Field(lt=2**31)]], Field(min_length=1)] = (0,)
    asha_grace_epochs: PositiveInt | None = 1
    folds: Literal["auto", "always", "never"] = "auto"
    """For `open` without `valid-open`. They cost three more fits, so `auto` spares the neural matchers."""
    out: str | None = None
    tracking_uri: str | None = None
    experiment: str = "rayem"
    read: ReadOptions = ReadOptions()
    columns: Columns = Columns()
    generate: GenerateOptions = GenerateOptions()
    build: BuildOptions = BuildOptions()
    audit: AuditOptions = AuditOptions()
    gate: Limits = Limits()
    resources: Resources = Resources()

    @property
    def group_columns(self) -> list[str]:
        return [by.column for by in self.audit.groups]


def flag_places(*sections: str) -> dict[str, tuple[str, ...]]:
    """Where each flag goes. A flag has its setting's name; "" is the top level."""
    places: dict[str, tuple[str, ...]] = {}
    for section in sections:
        model: Any = Config.model_fields[section].annotation if section else Config
        places |= {name: (section, name) if section else (name,) for name in model.model_fields}
    return places | ({"group": places["groups"]} if "groups" in places else {})


def load_config(source: ConfigSource, flags: Mapping[str, Any], *sections: str) -> Config:
    """Flags that are None were not given. `sections` are those whose settings this command takes as flags."""
    values = {} if source is None else deepcopy(dict(source)) if isinstance(source, Mapping) else _read_yaml(source)
    values = {key: value for key, value in values.items() if value is not None or key == "asha_grace_epochs"}
    origin = "The settings" if source is None or isinstance(source, Mapping) else str(source)
    Config.parse(values, origin)
    places = flag_places(*sections)
    for flag, value in flags.items():
        if flag not in places:
            raise InputError(f"There is no setting {flag!r} for this command. {suggestion(flag, places)}")
        if value is None:
            continue
        *section, key = places[flag]
        target = values.setdefault(section[0], {}) if section else values
        value = fspath(value) if isinstance(value, PathLike) else value
        target[key] = _with_definitions(value, target.get(key), key) if key in ("matchers", "groups") else value
    return Config.parse(values, "The flags")


def _with_definitions(chosen: Any, defined: Any, key: str) -> list[Any]:
    """A flag picks among the file's matchers or groups by name, and those keep the settings that the file gives."""
    if isinstance(chosen, str | Mapping):
        chosen = (
            [name.strip() for name in chosen.split(",")] if isinstance(chosen, str) and key == "matchers" else [chosen]
        )
    specs = [each for each in (defined if isinstance(defined, list) else [defined]) if isinstance(each, dict)]
    return [
        found
        for name in chosen
        for found in [each for each in specs if name in (each.get("name"), each.get("column"))] or [name]
    ]


def _read_yaml(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        values = yaml.safe_load(read_text(Location.of(path), ReadOptions()))
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML ({' '.join(str(error).split())}). Mend that line.") from None
    if values is not None and not isinstance(values, dict):
        raise InputError(f"{path}: expected YAML settings such as `data: demo`. Give a data file with --data.")
    return values or {}
