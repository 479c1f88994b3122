"""Where a sweep writes, and what a later command makes of an earlier one's folder."""

import subprocess
import sys

import polars as pl
import pytest

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.tracking import runs

SMALL = {"matches": 10, "test_ratios": 3, "matchers": "rules", "scenarios": "vanilla"}
PAIRS = pl.DataFrame({"left_id": [1, 2, 3], "right_id": [4, 5, 6], "label": [1, 0, 1], "score": [0.9, 0.1, 0.8]})


def test_two_tables_get_a_folder_each(tmp_path, monkeypatch, tracking_uri):
    monkeypatch.chdir(tmp_path)
    first, second = (rayem.sweep(data=generate_demo(300, seed), tracking_uri=tracking_uri, **SMALL) for seed in (0, 1))
    assert first.folder != second.folder
    assert rayem.report(first.folder).manifest["data"] == first.manifest["data"] != second.manifest["data"]


def test_the_gate_fails_after_a_refused_command_and_the_tables_stay(tmp_path):
    run = rayem.audit(PAIRS, out=tmp_path)
    assert rayem.gate(tmp_path, min_f1=0.9)
    with pytest.raises(rayem.InputError):
        rayem.audit(PAIRS.drop("score"), out=tmp_path)
    assert "was refused" in rayem.gate(tmp_path, min_f1=0.9).missed[0]
    assert rayem.report(tmp_path).results.equals(run.results)
    assert rayem.gate(rayem.audit(PAIRS, out=tmp_path), min_f1=0.9)


def test_validation_on_test_pairs_is_called_a_leak(tmp_path):
    same = rayem.audit(PAIRS, valid=PAIRS, out=tmp_path)
    assert any("--valid is the same as the test pairs" in notice for notice in same.notices)
    overlapping = rayem.audit(PAIRS, valid=PAIRS.head(2), train=PAIRS.tail(1), out=tmp_path)
    assert overlapping.table("leaks").select("in_validation", "leaked").row(0) == (2, 1)
    assert rayem.gate(rayem.audit(PAIRS, out=tmp_path), min_f1=0.9)
    for valid in (PAIRS, PAIRS.head(2)):
        (reason,) = rayem.gate(rayem.audit(PAIRS, valid=valid, out=tmp_path), min_f1=0.9).missed
        assert "every tuned figure leaks" in reason


@pytest.mark.parametrize("sides", [{}, {"left_id": "right_id", "right_id": "left_id"}])
def test_test_pairs_among_the_validation_pairs_have_no_say_in_the_threshold(sides, tmp_path):
    test = pl.DataFrame({"left_id": [1, 2, 3, 4], "right_id": [2, 3, 4, 5], "label": [1, 1, 1, 0]})
    test = test.with_columns(score=pl.Series([0.3, 0.3, 0.3, 0.1]))
    valid = pl.DataFrame({"left_id": [7, 8], "right_id": [8, 9], "label": [1, 0], "score": [0.9, 0.5]})
    clean = rayem.audit(test, valid=valid, out=tmp_path / "clean")
    mixed = rayem.audit(test, valid=pl.concat([valid, test.rename(sides)], how="diagonal"), out=tmp_path / "mixed")
    assert mixed.results.equals(clean.results)
    assert mixed.digest.best["tp"] == 0
    assert any("4 of its pairs are also test pairs" in notice for notice in mixed.notices)


def test_a_bug_while_logging_is_not_called_a_failure_of_mlflow(tmp_path, monkeypatch, tracking_uri):
    monkeypatch.setattr(runs, "trial_metrics", lambda tables: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rayem.audit(PAIRS, out=tmp_path, tracking_uri=tracking_uri)


@pytest.mark.slow
def test_a_small_sweep_starts_no_ray_and_counts_as_one_on_ray_does(small_benchmark, tracking_uri, tmp_path, cluster):
    flags = {"data": str(small_benchmark.folder), "train_ratios": 3, "tracking_uri": tracking_uri}
    sweep = f"import sys, rayem; rayem.sweep(out='here', **{flags}); print({{'ray', 'mlflow'}} & set(sys.modules))"
    loaded = [subprocess.check_output([sys.executable, "-c", sweep], cwd=tmp_path, text=True) for _ in range(2)]
    assert loaded == ["{'mlflow'}\n", "set()\n"]
    assert rayem.report(tmp_path / "here").results.equals(rayem.sweep(out=tmp_path / "on-ray", **flags).results)
