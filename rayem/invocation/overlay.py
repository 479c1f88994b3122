"""Lay a command's keywords over its YAML file, and refuse every setting that the command does not use."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any

from rayem.errors import InputError, suggestion
from rayem.invocation.config import Config, ConfigSource, read_config

Place = tuple[str, ...]
"""Where a setting stands in the configuration: its section, if it has one, and its key."""
_OF_COMMANDS = ("gate", "sample", "label", "resolve", "audit")
_SECTIONS = (*_OF_COMMANDS, "resolution", "build", "columns", "read", "generate", "resources")
"""Where two of a command's sections have a setting of one name, the keyword is the earlier section's."""
_TAKEN_WHOLE = ("generate", "resources")
_OFF_WITH_NONE = "asha_grace_epochs"
_SYNONYMS = {"group": "groups"}


@dataclass(frozen=True)
class Accepted:
    """The settings that one command uses."""

    command: str
    places: dict[str, Place]
    """The place of each of its keywords."""

    @classmethod
    def of(cls, keywords: type, *more: str) -> "Accepted":
        names = [*keywords.__annotations__, *more]
        command = keywords.__name__.removesuffix("Keywords").lower()
        # For other commands, `label` names a column.
        own = [name for name in _SECTIONS if (name == command if name == "label" else name in names)]
        sections: dict[str, Any] = {name: Config.model_fields[name].annotation for name in own}
        places: dict[str, Place] = {}
        for name in names:
            key = _SYNONYMS.get(name, name)
            homes = [(section, key) for section, kind in sections.items() if key in kind.model_fields]
            places[name] = homes[0] if homes else (key,)
        return cls(command, places)

    def __contains__(self, place: Place) -> bool:
        return place in self.places.values() or (place[0] in _TAKEN_WHOLE and place[0] in self.places)


def load_config(
    source: ConfigSource, keywords: Mapping[str, Any], accepted: Accepted, others: list[Accepted]
) -> tuple[Config, set[str]]:
    """Return the settings, and the keywords of those that were given. The `source` may serve `others` too."""
    values = {key: value for key, value in read_config(source).items() if value is not None or key == _OFF_WITH_NONE}
    origin = "The settings" if source is None or isinstance(source, Mapping) else str(source)
    Config.parse(values, origin)
    in_file = set(_given_places(values))
    _refuse_unused(in_file, [accepted, *others], origin)

    for name, value in keywords.items():
        if name not in accepted.places:
            raise InputError(f"`rayem {accepted.command}` has no setting {name!r}. {suggestion(name, accepted.places)}")
        if value is None and name != _OFF_WITH_NONE:
            continue
        *section, key = accepted.places[name]
        target = values.setdefault(section[0], {}) if section else values
        target[key] = _with_definitions(value, target.get(key), key) if key in ("matchers", "groups") else _plain(value)
    config = Config.parse(values, "The flags")
    given = set(_given_places(values))
    _refuse_unused(given - in_file, [accepted], "The keywords")
    return config, {name for name, place in accepted.places.items() if place in given}


def _plain(value: Any) -> Any:
    if isinstance(value, PathLike):
        return fspath(value)
    return deepcopy(dict(value)) if isinstance(value, Mapping) else value


def _given_places(values: Mapping[str, Any]) -> Iterator[Place]:
    """A setting that is None, or a switch that is off as it is by default, was not given."""
    for key, value in values.items():
        own = dict(value) if key in _SECTIONS else {key: value}
        kind: Any = Config.model_fields[key].annotation if key in _SECTIONS else Config
        for name, setting in own.items():
            if setting is not None and not (setting is False and kind.model_fields[name].default is False):
                yield (key, name) if key in _SECTIONS else (key,)


def _refuse_unused(places: set[Place], users: list[Accepted], origin: str) -> None:
    for place in sorted(places):
        if not any(place in each for each in users):
            raise InputError(f"{origin}: `rayem {users[0].command}` does not use {'.'.join(place)}. Leave it out.")


def _with_definitions(chosen: Any, defined: Any, key: str) -> list[Any]:
    """A flag picks among the file's matchers or groups by name, and those keep the settings that the file gives."""
    if isinstance(chosen, str) and key == "matchers":
        chosen = [name.strip() for name in chosen.split(",")]
    elif isinstance(chosen, str | Mapping | type):
        chosen = [chosen]
    specs = [each for each in (defined if isinstance(defined, list) else [defined]) if isinstance(each, dict)]
    return [
        spec
        for name in chosen
        for spec in [each for each in specs if name in (each.get("name"), each.get("column"))] or [name]
    ]
