"""The README's examples as written, and the manual's own consistency."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import yaml

import rayem
from rayem.experiments.matchers import configured_matchers
from rayem.invocation.config import Config
from tests.cases.people import pairwise_f1
from tests.conftest import ROOT
from tests.labelling.serving import served
from tests.labelling.sessions import PEOPLE, UNLABELLED

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_readmes_examples_run(tmp_path):
    """In order, in an empty folder. The first block is `make demo` and `make test`, and the second needs a reviewer."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    scripts = [["bash", "-euc", text] for text in blocks(PAGES[0], "sh")[2:]]
    for script in [*scripts, *([sys.executable, "-c", text] for text in blocks(PAGES[0], "python"))]:
        subprocess.run(script, cwd=tmp_path, env=environment, check=True)
    assert len(list(tmp_path.glob("runs/*/report.html"))) == 3


def test_the_readmes_first_path_ends_with_clusters_and_their_f1(tmp_path):
    UNLABELLED.write_csv(tmp_path / "customers.csv")
    _, *arguments = blocks(PAGES[0], "sh")[1].splitlines()[-1].split()
    with served(tmp_path, *arguments) as page:
        page.answer_all()
    (result,) = rayem.report(tmp_path / "runs" / "customers").results.to_dicts()
    true = pairwise_f1(PEOPLE, pl.read_parquet(tmp_path / "runs" / "customers" / "clusters.parquet"))
    assert true > 0.9
    assert result["f1"] == pytest.approx(true, abs=0.05)


def run_guide(name, tmp_path, real_data):
    """Run a guide's blocks in order, in a folder that has only the cached table `people`."""
    shutil.copytree(real_data / "tables" / "people", tmp_path / "cache" / "data" / "people")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "RAYEM_CACHE": str(tmp_path / "cache")}
    guide = (ROOT / "docs" / name).read_text()
    for language, text in re.findall(r"^```(sh|python)\n(.*?)^```", guide, re.DOTALL | re.MULTILINE):
        script = ["bash", "-euc", text] if language == "sh" else [sys.executable, "-c", text]
        subprocess.run(script, cwd=tmp_path, env=environment, check=True)


def test_the_weekly_guide_runs_from_the_first_week_to_a_correction(tmp_path, real_data):
    run_guide("weekly.md", tmp_path, real_data)
    assert "grown" in pl.read_parquet(tmp_path / "week-2" / "changes.parquet")["change"]
    assert (tmp_path / "week-2.xlsx").exists()
    pair = ("Q2296770-1", "Q2296770-4")
    assert [rayem.explain(tmp_path / each, *pair).same_cluster for each in ("week-2", "corrected")] == [True, False]
    drift = json.loads((tmp_path / "drifted" / "manifest.json").read_text())["drift"]
    assert {column for each in drift for column in each["columns"]} == {"dob"}


def test_the_splink_guide_runs_from_the_raw_table_to_the_gate(tmp_path, real_data):
    run_guide("splink.md", tmp_path, real_data)
    assert not rayem.gate(tmp_path / "runs" / "versions", matcher="old", baseline="new", max_drop=0.05)
    assert rayem.report(tmp_path / "runs" / "reviewed").results["precision"].item() > 0.9


def test_make_demos_second_job_forecasts_a_whole_table(tmp_path):
    """`test_package` runs its first job."""
    job = [sys.executable, ROOT / "jobs" / "sweep.py", ROOT / "jobs" / "demo-table.yaml"]
    output = subprocess.run(job, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert re.search(r"boosted.* +table-clusters", output)


def test_the_manuals_own_matcher_runs(small_benchmark, tmp_path):
    (tmp_path / "overlap.py").write_text(blocks(ROOT / "docs" / "own-matcher.md", "python")[0])
    flags = ["--data", small_benchmark.folder, "--matchers", "overlap:Overlap", "--train-ratios", "3"]
    subprocess.run([Path(sys.executable).with_name("rayem"), "sweep", *flags], cwd=tmp_path, check=True)
    assert list(tmp_path.glob("runs/*/models/Overlap-*/files/typical.txt"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_settings_are_valid(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    for text in blocks(page, "yaml"):
        assert configured_matchers(Config.parse(yaml.safe_load(text), ""))


def test_every_setting_is_in_the_manual():
    from rayem.matchers.registry import BUILT_IN, matcher_class

    sections = [each.annotation for each in Config.model_fields.values() if hasattr(each.annotation, "model_fields")]
    homes = {
        "configuration.md": [Config, *sections],
        "matchers.md": [matcher_class(each).settings_type for each in BUILT_IN],
    }
    for page, models in homes.items():
        text = (ROOT / "docs" / page).read_text()
        assert {name for model in models for name in model.model_fields if f"`{name}`" not in text} == set()
