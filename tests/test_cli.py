import subprocess
import sys

import pytest

from rayem.commands.arguments import invoke
from rayem.commands.keywords import GateKeywords, SweepKeywords
from rayem.experiments.matchers import configured_matchers
from tests.conftest import ROOT


@pytest.mark.parametrize("arguments", [["--help"], ["sweep", "--matchers", "cross-encoder", "--data", "nowhere"]])
def test_help_and_refusals_come_before_the_heavy_imports(arguments):
    code = "import atexit, sys; from rayem.cli import main\n"
    code += "atexit.register(lambda: print('loaded', {'ray', 'torch', 'mlflow'} & set(sys.modules)))\n"
    done = subprocess.run(
        [sys.executable, "-c", code + f"main({arguments})"], capture_output=True, text=True, check=False
    )
    assert done.stdout.endswith("loaded set()\n")
    assert done.returncode == (0 if arguments == ["--help"] else 2)


@pytest.mark.parametrize(
    ("arguments", "yaml", "message"),
    [
        (["--data", "ember/al"], "", "no such file, folder or data set. Did you mean 'ember/all'?"),
        (["--matchers", "bosted"], "", "Did you mean 'boosted'?"),
        (["--matchers", "no.such:Class"], "", "cannot be imported"),
        (["--matchers", "tests.experiments.own_matchers:Forgets"], "", "needs save and load"),
        (["--matchers", "boosted,ensemble"], "", "Name two of them"),
        (["--group", "markte"], "", "Did you mean 'market'?"),
        (["--text", "titel"], "", "Did you mean 'title'?"),
        (["--test-ratios", "3,x"], "", "build.test_ratios.1"),
        (["--measures", "TPR"], "", "audit.measures.0"),
        ([], "build: {matchs: 5}", "c.yaml: build: unknown key 'matchs'. Did you mean 'matches'?"),
        ([], "matchers: [{name: boosted, settings: {tres: 5}}]", "Did you mean 'trees'?"),
        ([], "matchers: [{name: boosted, settings: {columns: nope}}]", "no column 'nope'"),
        ([], "data: [unclosed", "not valid YAML"),
        (["--out", "c.yaml/run"], "", "cannot write here"),
        (["--out", "."], "", "will not overwrite"),
    ],
)
def test_bad_input_gets_status_2_and_one_message(command, tmp_path, monkeypatch, arguments, yaml, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.yaml").write_text(yaml or "seeds: 0")
    status, out, errors = command("sweep", "c.yaml", *arguments)
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert message in errors
    assert [each.name for each in tmp_path.iterdir()] == ["c.yaml"]


def test_a_ratio_or_size_that_a_benchmark_lacks(command, small_benchmark, tmp_path):
    for flags, message in (
        (["--test-ratios", 50], "has only ratios up to 1:20"),
        (["--matches", 5], "--matches cannot apply"),
    ):
        status, _, errors = command("sweep", "--data", small_benchmark.folder, "--out", tmp_path / "run", *flags)
        assert (status, message in errors) == (2, True)


def test_flags_pick_among_the_files_matchers(tmp_path):
    (tmp_path / "two.yaml").write_text("matchers: [boosted, {name: cross-encoder, settings: {layers: 2}}]")
    config = invoke(tmp_path / "two.yaml", {"matchers": "cross-encoder,svm"}, SweepKeywords).config
    assert [(spec.name, spec.settings.get("layers")) for spec in config.matchers] == [
        ("cross-encoder", 2),
        ("svm", None),
    ]


@pytest.mark.parametrize(
    "file", sorted((ROOT / "jobs").rglob("*.yaml")), ids=lambda file: f"{file.parent.name}/{file.name}"
)
def test_the_ready_jobs_are_valid(file):
    assert configured_matchers(invoke(file, {}, SweepKeywords, GateKeywords, data=None).config)
