"""The public functions show their keywords, and say when one does not apply."""

import inspect
import json
import pydoc

import polars as pl
import pytest

import rayem
from rayem.commands import keywords
from rayem.invocation.config import Config
from tests.conftest import ROOT

PAIRS = pl.DataFrame({"label": [1, 0], "score": [0.9, 0.1]})
SECTIONS = ("columns", "read", "build", "audit", "gate", "generate", "resolution", "sample", "label", "resolve")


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
    settings = {"group", "predicted", *(setting for section in sections for setting in section.model_fields)}
    assert set(getattr(keywords, name).__annotations__) <= settings


def test_a_keyword_of_another_command_and_an_unknown_one_are_refused(tmp_path):
    with pytest.raises(rayem.InputError, match="`rayem audit` has no setting 'matchers'"):
        rayem.audit(PAIRS, matchers="nonsense", out=tmp_path)
    with pytest.raises(rayem.InputError, match="Did you mean 'threshold'"):
        rayem.audit(PAIRS, treshold=0.3, out=tmp_path)


def test_a_table_as_the_first_argument_of_sweep_is_pointed_to_data():
    with pytest.raises(rayem.InputError, match="data="):
        rayem.sweep(PAIRS)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ("resolve model records.csv --truth missing.csv", {}, "No such option"),
        ("resolve model records.csv", {"truth": "missing.csv"}, "does not use truth"),
        ("resolve model records.csv", {"resolution": {"clustering": "components"}}, "resolution.clustering"),
        ("score model pairs.csv", {"matchers": "svm"}, "does not use matchers"),
        ("candidates records.csv", {"audit": {"threshold": 0.3}}, "does not use audit.threshold"),
        ("build records.csv", {"seeds": [1]}, "does not use seeds"),
        ("audit pairs.csv --drawn records", {}, "--drawn is for a whole table"),
        ("audit pairs.csv --clustering average", {}, "--clustering is for a whole table"),
        ("audit pairs.csv --threshold 0.1 --threshold 0.2", {}, "--threshold takes one value"),
        ("sample pairs.csv --records records.csv --neighbours 3", {}, "--neighbours is for --beyond-blocking"),
        ("sweep --neighbours 3", {}, "--neighbours is for the whole-table test"),
    ],
)
def test_a_setting_that_the_command_does_not_use_is_refused(
    arguments, settings, message, command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    PAIRS.with_columns(left_id=1, right_id=2).write_csv("pairs.csv")
    pl.DataFrame({"id": [1, 2]}).write_csv("records.csv")
    (tmp_path / "settings.yaml").write_text(json.dumps(settings))
    status, _, errors = command(*arguments.split(), "--config", tmp_path / "settings.yaml", "--out", tmp_path / "o.csv")
    assert (status, message in " ".join(errors.split())) == (2, True), errors


def test_one_file_serves_a_sweep_and_its_gate():
    settings = {"matchers": "svm", "gate": {"min_f1": 0}}
    assert rayem.gate(ROOT / "tests" / "fixtures" / "v2" / "run", config=settings)
