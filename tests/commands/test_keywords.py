"""The public functions show their keywords, and say when one does not apply."""

import inspect
import pydoc

import polars as pl
import pytest

import rayem
from rayem.commands import keywords
from rayem.invocation.config import Config

PAIRS = pl.DataFrame({"label": [1, 0], "score": [0.9, 0.1]})
SECTIONS = ("columns", "read", "build", "audit", "gate", "generate", "resolution", "sample")


def test_every_public_name_resolves():
    assert [getattr(rayem, name).__name__ for name in rayem.__all__] == rayem.__all__


def test_the_command_and_the_package_give_one_version(command):
    assert command("--version")[:2] == (0, f"rayem {rayem.__version__}\n")


def test_help_lists_the_keywords():
    assert "test_ratios" in pydoc.render_doc(rayem.sweep)
    assert "min_f1" in inspect.signature(rayem.gate).parameters
    assert "matchers" not in inspect.signature(rayem.audit).parameters


@pytest.mark.parametrize("name", [name for name in vars(keywords) if name.endswith("Keywords")])
def test_every_keyword_is_a_setting(name):
    sections = [Config, *(Config.model_fields[section].annotation for section in SECTIONS)]
    settings = {"group", *(setting for section in sections for setting in section.model_fields)}
    assert set(getattr(keywords, name).__annotations__) <= settings


def test_a_keyword_of_another_command_warns_and_an_unknown_one_is_refused(tmp_path):
    with pytest.warns(UserWarning, match="'matchers' does not apply to rayem.audit"):
        rayem.audit(PAIRS, matchers="nonsense", out=tmp_path)
    with pytest.raises(rayem.InputError, match="Did you mean 'threshold'"):
        rayem.audit(PAIRS, treshold=0.3, out=tmp_path)


def test_a_table_as_the_first_argument_of_sweep_is_pointed_to_data():
    with pytest.raises(rayem.InputError, match="data="):
        rayem.sweep(PAIRS)
