"""The flags that several commands share. Values stay text here; the configuration validates them."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., Any])
Flag = tuple[str, Any, str, str]
"""Its name, type, metavar and help."""

COMMON: list[Flag] = [("config", str, "FILE", "A YAML file of settings. Flags override it.")]
OUT: list[Flag] = [("out", str, "DIR", "The folder to write.")]
TRACKING: list[Flag] = [("tracking_uri", str, "URI", "MLflow's server or database.")]
IDS: list[Flag] = [
    ("id", str, "COLUMN", "The record id. Default: record_id."),
    ("entity", str, "COLUMN", "The entity id. Default: entity_id."),
]
SOURCE: list[Flag] = [("source", str, "COLUMN", "For linkage: every pair joins two different values of this column.")]
IMAGES: list[Flag] = [("images", str, "DIR", "The folder of the records' pictures. Default: images, beside them.")]
BUILD: list[Flag] = [
    *IDS,
    *SOURCE,
    ("text", str, "A,B", "The attributes that matchers read and that make a pair hard."),
    *IMAGES,
    ("train_ratios", str, "3,10", "Non-matches per match in training. Default: 3."),
    ("test_ratios", str, "3,100", "Non-matches per match in the tests. Default: 3,100."),
    ("train_entities", int, "N", "Default: 250, or as many as the matches need."),
    ("open_entities", int, "N", "Default: 100, or as many as the matches need."),
    ("matches", int, "N", "Matches per test scenario. Default: 500."),
    ("negatives", str, "mixed|hard|random", "How non-matches are picked. Default: mixed."),
    ("seed", int, "N", "The builder's seed. Default: 0."),
]
GROUPS: list[Flag] = [
    ("group", list[str], "COLUMN", "An attribute whose values are groups. Repeat it for intersections."),
    ("set_separator", str, "TEXT", "Split each value into a set of groups at this."),
]
AUDIT: list[Flag] = [
    *GROUPS,
    ("threshold", float, "X", "The fixed threshold. Default: 0.5."),
    ("measures", str, "TPRP,PPVP", "Default: all 11."),
    ("disparity", str, "difference|ratio", "Default: difference."),
    ("reference", str, "GROUP", "Compare with this group, not with all pairs."),
    ("harm", str, "miss|match", "Which outcome harms. Default: miss."),
    ("project_to", str, "100,1000", "Project precision and F1 to these ratios. Default: 100."),
    ("show_records", bool, "", "Write the text of the worst mistakes."),
]
LIMITS: list[Flag] = [
    ("matcher", str, "NAME", "Default: every matcher of the run."),
    ("min_f1", float, "X", "The least F1, from 0 to 1."),
    ("min_f1_low", float, "X", "The least lower end of F1's 95% interval."),
    ("max_disparity", float, "X", "The most that any group's disparity may be, at the upper end of its interval."),
    ("scenario", str, "NAME", "Default: the one least like training."),
    ("test_ratio", float, "N", "Default: the largest."),
    ("policy", str, "fixed|tuned|fair", "Default: tuned where the run has it."),
    ("measures", str, "TPRP,PPVP", "Default: TPRP,PPVP."),
    ("lens", str, "LENS", "Default: single."),
    ("allow_uncertain", bool, "", "Judge disparities by point estimates, and skip groups that have none."),
]


def with_flags(**panels: list[Flag]) -> Callable[[Command], Command]:
    """Show Typer these flags in place of a command's `**flags`. One that is not given arrives as None."""

    def decorate(command: Command) -> Command:
        parameters = [each for each in signature(command).parameters.values() if each.kind != Parameter.VAR_KEYWORD]
        for panel, flags in panels.items():
            for name, kind, metavar, text in flags:
                option = typer.Option(
                    f"--{name.replace('_', '-')}", metavar=metavar or None, help=text, rich_help_panel=panel
                )
                parameters.append(
                    Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])
                )
        command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate
