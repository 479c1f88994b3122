"""The package as users get it, in a new environment of the newest Python, and from another folder."""

import re
import shutil
import subprocess
import sys

import polars as pl
import requests

from tests.cases.people import pairwise_f1
from tests.conftest import ROOT, lacking
from tests.labelling.serving import served
from tests.labelling.sessions import PEOPLE, UNLABELLED

NEWEST = "python3.14"
"""The newest for which ONNX Runtime has wheels. The other tests run on the Python of .venv."""


def test_the_wheel_and_an_install_from_git_both_work(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    if not (newest := shutil.which(NEWEST)):
        lacking(f"{NEWEST} is not on PATH; `make test-release` installs it")
    run("git", "clone", "--quiet", ROOT, "clone")
    run(sys.executable, "-m", "build", "--outdir", "dist", "clone")
    run(sys.executable, "-m", "uv", "venv", "--quiet", "--python", newest, "new")
    python, rayem = (tmp_path / "new" / "bin" / name for name in ("python", "rayem"))

    def pip(action, target):
        run(sys.executable, "-m", "uv", "pip", action, "--quiet", "--python", python, target)

    (tmp_path / "pairs.csv").write_text("left_shop,right_shop,label,score\na,a,1,0.9\na,b,0,0.2\nb,b,1,0.4\n")
    UNLABELLED.write_csv(tmp_path / "people.csv")
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    for number, (source, matchers) in enumerate([(wheel, "boosted,cross-encoder"), (f"git+file://{ROOT}", "boosted")]):
        pip("install", source)
        typed = "import importlib.resources as r; print(r.files('rayem') / 'py.typed')"
        found = tmp_path / run(python, "-c", typed).strip()
        assert found.is_relative_to(tmp_path / "new")
        assert found.exists()
        output = run(rayem, "sweep", ROOT / "jobs" / "demo.yaml", "--matchers", matchers, "--out", f"sweep-{number}")
        assert re.findall(r"(\S+) +open +\d", output) == matchers.split(",")
        run(rayem, "audit", "pairs.csv", "--group", "shop", "--out", f"audit-{number}")
        assert pl.read_parquet(tmp_path / f"audit-{number}" / "results.parquet")["recall"].item() == 0.5
        flags = ["--teach", 50, "--check", 20, "--out", f"label-{number}"]
        with served(tmp_path, "label", "people.csv", *flags, program=rayem) as page:
            assert all(requests.get(page.address + name).ok for name in ("", "page.css", "page.js"))
            page.answer_all()
        (model,) = (tmp_path / f"label-{number}" / "models").iterdir()
        run(rayem, "resolve", model, "people.csv", "--out", f"resolved-{number}")
        assert pairwise_f1(PEOPLE, pl.read_parquet(tmp_path / f"resolved-{number}" / "clusters.parquet")) > 0.8
        pip("uninstall", "rayem")
    assert len(list(tmp_path.glob("*-?/report.html"))) == 6
