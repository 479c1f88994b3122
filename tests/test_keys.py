"""Each input of a piece of work, changed in turn, gives a new key, and so new work."""

import copy
import importlib
import shutil

import polars as pl
import pytest

import rayem
from rayem import keys
from rayem.commands.arguments import invoke
from rayem.commands.keywords import SweepKeywords
from rayem.datasets.generators.demo import generate_demo
from rayem.experiments.plan import Plan
from rayem.resolution.recipe import Blocker, Recipe
from rayem.storage import Location

RECORDS = generate_demo(500)
SETTINGS = {"matchers": "boosted", "build": {"matches": 10, "test_ratios": [3]}}
LEVELS = ("benchmark", "trial", "scores", "model", "run")
MATCHER = """
import rayem
import keyed_helper

class Own(rayem.Matcher):
    def score(self, pairs):
        return keyed_helper.constant(pairs) * {}
"""


def keys_of(folder, settings=None, records=RECORDS):
    """The key of each of `LEVELS`."""
    folder.mkdir(exist_ok=True)
    records.write_parquet(folder / "records.parquet")
    values = copy.deepcopy(SETTINGS) | {"data": str(folder / "records.parquet")}
    for name, value in (settings or {}).items():
        values[name] = values.get(name, {}) | value if isinstance(value, dict) else value
    plan = Plan.of(invoke(values, {}, SweepKeywords, data=None), Location.of(folder))
    plan.design.write()
    scores = plan.design.trial(*plan.variants[-1])
    trial, job = scores.trial, scores.jobs()[-1]
    run = keys.sweep_key(plan.data_key, [trial.name], plan.invocation.config)
    found = plan.source.key, trial.name, f"{trial.name}/{job.folder.name}", plan.model_key, run
    return dict(zip(LEVELS, found, strict=True))


def changed(before, after):
    return tuple(level for level in LEVELS if before[level] != after[level])


@pytest.mark.parametrize(
    ("settings", "levels"),
    [
        ({"build": {"seed": 1}}, LEVELS),
        ({"build": {"matches": 11}}, LEVELS),
        ({"build": {"negatives": "random"}}, LEVELS),
        ({"build": {"train_ratios": [4]}}, LEVELS),
        ({"build": {"test_ratios": [4]}}, LEVELS),
        ({"columns": {"text": "title"}}, LEVELS),
        ({"columns": {"ignore": "price"}}, LEVELS),
        ({"matchers": "logistic"}, LEVELS[1:]),
        ({"matchers": [{"name": "boosted", "settings": {"trees": 7}}]}, LEVELS[1:]),
        ({"seeds": 1}, LEVELS[1:]),
        ({"asha_grace_epochs": None}, LEVELS[3:]),
        ({"folds": "never"}, LEVELS[3:]),
        ({"audit": {"groups": "market"}}, LEVELS[4:]),
        ({"audit": {"threshold": 0.4}}, LEVELS[4:]),
        ({"resources": {"retries": 1}, "experiment": "other"}, ()),
    ],
    ids=str,
)
def test_a_changed_setting_gives_new_work_from_its_own_level_on(tmp_path, settings, levels):
    assert changed(keys_of(tmp_path), keys_of(tmp_path, settings)) == levels


@pytest.mark.parametrize(
    ("settings", "levels"),
    [
        ({"build": {"seed": 1}}, LEVELS),
        ({"columns": {"source": "market"}}, LEVELS),
        ({"resolution": {"neighbours": 5}}, LEVELS[1:]),
        ({"resolution": {"clustering": "components"}}, LEVELS[1:]),
        ({"resolution": {"second_stage": False}}, LEVELS[1:]),
        ({"folds": "never"}, LEVELS[1:]),
        ({"build": {"scenarios": "table-links"}}, LEVELS),
        ({"audit": {"drawn": "records"}}, LEVELS[3:]),
    ],
    ids=str,
)
def test_a_changed_setting_gives_new_work_on_a_whole_table(tmp_path, monkeypatch, settings, levels):
    monkeypatch.setitem(SETTINGS, "build", {})
    monkeypatch.setitem(SETTINGS, "whole_table", True)
    enough_for_a_second_stage = generate_demo(1000)
    before, after = (keys_of(tmp_path, each, enough_for_a_second_stage) for each in (None, settings))
    assert changed(before, after) == levels


@pytest.mark.parametrize(
    "change", [pl.col("title") + "!", pl.col("price") + 1, pl.col("entity_id").shuffle(0)], ids=str
)
def test_changed_records_give_new_work(tmp_path, change):
    assert changed(keys_of(tmp_path), keys_of(tmp_path, records=RECORDS.with_columns(change))) == LEVELS


def test_an_edited_model_folder_gives_new_work(tmp_path, tiny_model):
    model = shutil.copytree(tiny_model, tmp_path / "encoder")
    settings = {"matchers": [{"name": "cross-encoder", "settings": {"model": str(model)}}]}
    for file in (model / "config.json", model / "more" / "added.json"):
        before = keys_of(tmp_path, settings)
        file.parent.mkdir(exist_ok=True)
        file.write_text((model / "config.json").read_text() + " ")
        assert changed(before, keys_of(tmp_path, settings)) == LEVELS[1:]


def test_an_edited_matcher_or_helper_module_gives_new_work_by_the_new_code(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    seen = []
    for factor, constant in ((1, 1), (20, 1), (20, 300)):
        (tmp_path / "keyed.py").write_text(MATCHER.format(factor))
        (tmp_path / "keyed_helper.py").write_text(f"def constant(pairs):\n    return {constant}\n")
        seen.append(keys_of(tmp_path, {"matchers": "keyed:Own"}))
        assert importlib.import_module("keyed").Own().score(None) == factor * constant
    assert changed(*seen[:2]) == changed(*seen[1:]) == LEVELS[1:]


def test_a_class_redefined_in_a_live_process_gives_new_work(tmp_path):
    def defined(factor):
        class Own(rayem.Matcher):
            def score(self, pairs):
                return factor

        return keys_of(tmp_path, {"matchers": [Own]})

    assert changed(defined(1), defined(1)) == ()
    assert changed(defined(1), defined(2)) == LEVELS[1:]


@pytest.mark.parametrize("whole_table", [False, True])
def test_two_files_in_the_other_order_give_new_work(tmp_path, whole_table):
    files = [str(tmp_path / name) for name in ("north.csv", "south.csv")]
    for offset, file in enumerate(files):
        generate_demo(1000).gather_every(2, offset).write_csv(file)
    settings = {"whole_table": True} if whole_table else SETTINGS
    plans = [
        Plan.of(invoke(settings, {}, SweepKeywords, data=data), Location.of(tmp_path)) for data in (files, files[::-1])
    ]
    assert plans[0].request_key != plans[1].request_key


@pytest.mark.parametrize(("kind", "name"), [(Blocker, "version"), (Recipe, "version"), (Recipe, "stage_version")])
def test_a_new_version_of_a_step_is_in_the_keys_that_end_a_command_early(tmp_path, monkeypatch, kind, name):
    def early_keys():
        plan = Plan.of(invoke({"whole_table": True}, {}, SweepKeywords, data=RECORDS), Location.of(tmp_path))
        return {plan.request_key, plan.model_key}

    before, make = early_keys(), kind.__init__
    monkeypatch.setattr(kind, "__init__", lambda self, **values: make(self, **values | {name: 99}))
    assert before.isdisjoint(early_keys())
