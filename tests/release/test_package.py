"""The package as users get it, in a new environment and from another folder."""

import subprocess
import sys
import venv

import polars as pl

from tests.conftest import ROOT


def test_the_wheel_and_an_install_from_git_both_work(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run("git", "clone", "--quiet", ROOT, "clone")
    run(sys.executable, "-m", "build", "--outdir", "dist", "clone")
    venv.create(tmp_path / "new", with_pip=True)
    pip, python, rayem = (tmp_path / "new" / "bin" / name for name in ("pip", "python", "rayem"))
    (tmp_path / "pairs.csv").write_text("left_shop,right_shop,label,score\na,a,1,0.9\na,b,0,0.2\nb,b,1,0.4\n")
    for number, source in enumerate([*(tmp_path / "dist").glob("*.whl"), f"git+file://{ROOT}"]):
        run(pip, "install", "--quiet", "--no-compile", source)
        typed = "import importlib.resources as r; print(r.files('rayem') / 'py.typed')"
        found = tmp_path / run(python, "-c", typed).strip()
        assert found.is_relative_to(tmp_path / "new")
        assert found.exists()
        assert "never saw, at 1:100" in run(rayem, "sweep", "--out", f"sweep-{number}")
        run(rayem, "audit", "pairs.csv", "--group", "shop", "--out", f"audit-{number}")
        assert pl.read_parquet(tmp_path / f"audit-{number}" / "results.parquet")["recall"].item() == 0.5
        run(pip, "uninstall", "--quiet", "--yes", "rayem")
    assert len(list(tmp_path.glob("*-?/report.html"))) == 4
