"""Flags from the keywords of the public functions. Values stay text here; the configuration validates them."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any, TypeVar, cast

import typer

from rayem.commands.keywords import Flag, flags_of
from rayem.errors import InputError

Command = TypeVar("Command", bound=Callable[..., Any])


def with_flags(keywords: type | None = None, **own: Flag) -> Callable[[Command], Command]:
    """Show Typer `own` and the keywords' flags in place of a command's `**flags`. One not given arrives as None."""
    flags = own | (flags_of(keywords) if keywords else {})
    flags["config"] = Flag("FILE", "A YAML file of settings. Flags override it.")

    def decorate(command: Command) -> Command:
        parameters = [each for each in signature(command).parameters.values() if each.kind != Parameter.VAR_KEYWORD]
        for name, flag in flags.items():
            option = typer.Option(_spelled(name), metavar=flag.value or None, help=flag.help)
            annotation = Annotated[(list[str] if flag.value else bool) | None, option]  # type: ignore[valid-type]
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation))

        @wraps(command)
        def with_values(**given: Any) -> Any:
            single = [name for name, flag in flags.items() if flag.value and not flag.repeats and given[name]]
            return command(**given | {name: _only(name, given[name]) for name in single})

        with_values.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        with_values.__annotations__ = {each.name: each.annotation for each in parameters}
        return cast(Command, with_values)

    return decorate


def _spelled(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _only(name: str, values: list[str]) -> str:
    if len(set(values)) > 1:
        raise InputError(f"{_spelled(name)} takes one value, and was given {len(values)}. Give it once.")
    return values[0]
