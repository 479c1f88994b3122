"""Error ratios, and comparisons of like with like. All pairs here are generated."""

import re
import shlex
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import rayem
from rayem.evaluation.fairness.error_ratios import exact_interval
from rayem.evaluation.inputs import ScoredPairs, ScoredSet
from rayem.evaluation.uncertainty.intervals import Estimate
from tests.evaluation.helpers import evaluate, from_counts


def pairs_of(counts):
    """`counts` maps the groups of a pair's two records to its TP, FP, TN and FN."""
    rows = [
        (left, right, cell in (0, 3), float(cell < 2))
        for (left, right), own in counts.items()
        for cell, count in enumerate(own)
        for _ in range(count)
    ]
    return pl.DataFrame(rows, schema=["left_g", "right_g", "label", "score"], orient="row")


def miss_ratios(batch, names="ab", **options):
    tables = evaluate({"g": list(names)}, {"m": batch}, lenses="single", **options).tables()
    return tables["fairness"].filter(measure="FNRP")


def test_the_limits_of_a_rate_are_clopper_and_pearsons():
    errors = np.array([0, 1, 17, 40])
    _, low, high = exact_interval(Estimate(errors / 40, np.full(4, 40.0), np.zeros(4), np.zeros((2, 4))))
    assert np.column_stack([low, high]) == pytest.approx(np.array([binomtest(k, 40).proportion_ci() for k in errors]))


def test_a_ratio_agrees_with_katzs_interval_where_errors_are_many():
    rows = miss_ratios(from_counts([(770, 0, 9, 230), (880, 0, 0, 120), (1760, 0, 0, 240)]), "abc")
    katz = 23 / 12 * np.exp(np.array([0, -1.96, 1.96]) * np.sqrt(0.77 / 230 + 0.88 / 360))
    assert rows["error_ratio", "error_ratio_low", "error_ratio_high"].row(0) == pytest.approx(katz, rel=0.015)
    assert rows["error_verdict"].to_list() == ["unfair", "fair", "fair"]
    assert rows["verdict"].to_list() == ["fair"] * 3


def test_errors_that_come_from_one_entity_show_nothing():
    record = np.repeat(np.arange(40), 50)
    batch = ScoredPairs(record, record, record < 39, 1.0 * ~np.isin(record, [0, 1, 2, 20]))
    names = "a" * 20 + "b" * 20
    assert miss_ratios(batch, names)["error_verdict"][0] == "unfair"
    assert miss_ratios(batch, names, units=np.arange(40))["error_verdict"][0] == "uncertain"


def test_misses_that_no_label_speaks_for_leave_a_ratio_open(monkeypatch):
    batch = from_counts([(770, 0, 9, 230), (880, 0, 0, 120)])
    unseen = replace(from_counts([(0, 0, 0, 0), (0, 0, 0, 300)]), unseen=True)
    monkeypatch.setattr(ScoredSet, "unseen_at", lambda *_: [lambda: unseen])
    row = miss_ratios(batch).row(0, named=True)
    assert (row["error_ratio"], row["error_verdict"]) == (pytest.approx(23 / 12), "uncertain")


def test_twice_the_misses_is_named_and_gated_and_small_groups_are_told_apart(tmp_path, command):
    counts = {"aa": (770, 0, 900, 230), "bb": (2640, 0, 900, 360), "cc": (0, 0, 9, 2)}
    pairs = pairs_of(counts)
    scores = {"one": pairs["score"].to_numpy(), "worse one": np.zeros(pairs.height)}
    run = rayem.audit(pairs.drop("score"), scores, group="g", out=tmp_path / "a run")
    lead, *_ = said = str(run).splitlines()
    assert "“g: a” gets 1.9 times (1.6 to 2.2) the misses." in lead
    assert len(re.findall(r"\.( |$)", lead)) == 5
    assert "No group is shown" not in str(run)
    assert "For “g: a”, recall is 77.0%" in str(run)
    assert re.search(r"1 group is too small to judge: “g: c”. About 2\d0 labelled matches would settle", str(run))
    assert command(*shlex.split(re.search("`rayem (gate .*?)`", said[-1])[1]))[0] == 0
    assert "FNRP of g 'a' has an error ratio of 1.91" in rayem.gate(run, matcher="one", min_f1=0.5).unjudged[0]
    missed = rayem.gate(run, matcher="one", max_error_ratio=1.5, measures="TPRP").missed
    assert ["'a' has an error ratio of 1.91" in line for line in missed] == [False, True]


def test_identical_groups_with_false_matches_across_them_are_not_unfair(tmp_path):
    counts = {"aa": (3000, 0, 5000, 300), "bb": (3000, 0, 5000, 300), "ab": (0, 6000, 1000, 0)}
    run = rayem.audit(pairs_of(counts), group="g", limit=0.1, out=tmp_path)
    precision = run.fairness.filter(measure="PPVP", lens="single")
    assert precision["rate", "reference_rate", "verdict"].rows() == [(pytest.approx(1 / 3), 0.5, "unfair")] * 2
    assert run.fairness.filter(lens="single")["error_ratio"].drop_nulls().to_list() == pytest.approx([1] * 6)
    assert "No group is shown to be treated unfairly" in str(run)
    decision = rayem.gate(run, max_disparity=0.1, max_error_ratio=1.5)
    assert (decision.missed, decision.unjudged) == ([], [])


def test_the_lead_mentions_an_unfair_verdict_on_a_measure_that_is_not_advised(tmp_path):
    counts = {"aa": (100, 80, 20, 0), "bb": (100, 80, 3000, 0)}
    run = rayem.audit(pairs_of(counts), group="g", measures="TPRP,PPVP,TNRP", out=tmp_path)
    assert "It is unfair to “g: a” in its true negative rate" in str(run).splitlines()[0]
    assert "No group is shown" not in str(run)
