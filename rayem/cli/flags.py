"""Flags from the keywords of the public functions. Values stay text here; the configuration validates them."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any, TypeVar

import typer

from rayem.commands.keywords import Flag, flags_of

Command = TypeVar("Command", bound=Callable[..., Any])


def with_flags(keywords: type | None = None, **own: Flag) -> Callable[[Command], Command]:
    """Show Typer `own` and the keywords' flags in place of a command's `**flags`. One not given arrives as None."""
    flags = own | (flags_of(keywords) if keywords else {})
    flags["config"] = Flag("FILE", "A YAML file of settings. Flags override it.")

    def decorate(command: Command) -> Command:
        parameters = [each for each in signature(command).parameters.values() if each.kind != Parameter.VAR_KEYWORD]
        for name, flag in flags.items():
            option = typer.Option(f"--{name.replace('_', '-')}", metavar=flag.value or None, help=flag.help)
            kind: Any = list[str] if flag.repeats else str if flag.value else bool
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])
            )
        command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate
