import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rayem
from rayem.datasets.formats import tables
from rayem.schema import CELLS


@pytest.fixture
def pairs():
    rng = np.random.default_rng(0)
    left, right, label = rng.integers(100, size=2000), rng.integers(100, 200, size=2000), rng.random(2000) < 0.25
    score = np.clip(rng.normal(0.25 + label * np.where(left % 2, 0.6, 0.2), 0.12), 0, 1).round(3)
    groups = {
        f"{side}_g": np.where(ids % 2, "odd", "[red]even\x1b[2J") for side, ids in (("left", left), ("right", left))
    }
    table = pl.DataFrame(
        {"left_id": left, "right_id": right * 2 + left % 2, **groups, "label": label.astype(int), "score": score}
    )
    table = table.with_columns(
        pl.format("secret {} item", f"{side}_id").alias(f"{side}_t") for side in ("left", "right")
    )
    return table.unique(["left_id", "right_id"], keep="first", maintain_order=True)


@pytest.fixture
def audit(tmp_path):
    def run(table, scores=None, **flags):
        for name, each in (("pairs", table), ("m", scores)):
            if each is not None:
                (tmp_path / f"{name}.csv").write_text(each if isinstance(each, str) else each.write_csv())
        return rayem.audit(
            tmp_path / "pairs.csv", None if scores is None else tmp_path / "m.csv", out=tmp_path / "run", **flags
        )

    return run


def counts(run):
    return run.results.select(CELLS).row(0)


def expected(pairs, said=None):
    said, match = pairs["score"] > 0.5 if said is None else said, pairs["label"] == 1
    return tuple(int(each.sum()) for each in (said & match, said & ~match, ~said & ~match, ~said & match))


def test_every_form_of_scores_gives_the_same_counts(pairs, audit):
    bare, by_id = pairs.drop("score"), pairs.select("left_id", "right_id", "score").reverse()
    forms = [
        pairs.select("score"),
        pairs.select(preds=pl.col("score") > 0.5),
        pairs.select("score").write_csv(include_header=False),
        pairs.select("score").write_csv(separator=";", decimal_comma=True),
        pairs.select("score").to_pandas().to_csv(),
        by_id,
        by_id.rename({"left_id": "right_id", "right_id": "left_id"}),
    ]
    assert {counts(audit(bare, form)) for form in forms} == {counts(audit(pairs))} == {expected(pairs)}
    assert counts(audit("\ufeffTitle\r\n\r\n" + pairs.write_csv(separator=";", decimal_comma=True))) == expected(pairs)


def test_dittos_confidence_is_in_the_predicted_class(pairs, audit, tmp_path):
    rows = [
        {"left": {"t": "a"}, "right": {"t": "b"}, "match": str(int(s > 0.5)), "match_confidence": max(s, 1 - s)}
        for s in pairs["score"]
    ]
    (tmp_path / "ditto.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    pairs.write_csv(tmp_path / "pairs.csv")
    run = rayem.audit(tmp_path / "pairs.csv", tmp_path / "ditto.jsonl", threshold=0.3005, out=tmp_path / "run")
    assert counts(run) == expected(pairs, pairs["score"] > 0.3005)


def test_a_match_that_blocking_never_proposed_is_a_miss(pairs, audit):
    proposed = (pairs["left_g"] == "odd") | (pairs["right_id"] % 4 == 0)
    run = audit(pairs.drop("score"), pairs.filter(proposed).select("left_id", "right_id", "score"), group="g")
    assert counts(run) == expected(pairs, proposed & (pairs["score"] > 0.5))
    recall = run.table("blocking")["blocking_recall"].to_list()
    matches = pairs.with_columns(proposed=proposed).filter(label=1)
    assert recall == pytest.approx(
        [matches["proposed"].mean(), matches.filter(pl.col("left_g") != "odd")["proposed"].mean(), 1]
    )


def test_what_pairs_are_resampled_by(pairs, audit):
    def interval(table):
        return audit(table, group="g").results.select("resampled_by", "f1_low", "f1_high").row(0)

    by_record = interval(pairs)
    assert by_record[0] == "record"
    assert interval(pairs.drop("left_id", "right_id")) == pytest.approx(by_record)
    assert interval(
        pairs.with_columns(left_id=pl.int_range(pl.len()), right_id=pl.int_range(pl.len()))
    ) == pytest.approx(by_record)
    assert interval(pairs.with_columns(pl.col("right_id") - 200)) == pytest.approx(by_record)
    assert interval(pairs.select("left_g", "right_g", "label", "score"))[0] == "row"
    assert (
        interval(pairs.with_columns(left_entity_id=pl.col("left_id"), right_entity_id=pl.col("right_id")))[0]
        == "entity"
    )


def test_explanations_hold_record_text_only_on_request(pairs, audit, tmp_path):
    pairs.head(400).write_csv(tmp_path / "train.csv")
    run = audit(pairs, group="g", lenses="single", measures="TPRP", train=tmp_path / "train.csv")
    (explained,) = run.table("explanations").to_dicts()
    even = pl.col("left_g") != "odd"
    assert explained["train_share"] == pytest.approx(pairs.head(400).select(even.mean()).item())
    assert explained["likeness"] > explained["likeness_of_rest"] > 0
    assert (
        run.table("mistakes").filter(mistake="miss", attribute="g")["score"].to_list()
        == pairs.filter(even, label=1)["score"].sort().head(5).to_list()
    )
    assert not any("secret" in table.write_csv() for table in run.tables.values())
    assert "secret" in audit(pairs, group="g", show_records=True).table("mistakes")["left_record"][0]


def test_an_audit_needs_no_ray_or_torch_and_prints_names_as_text(pairs, tmp_path):
    pairs.write_csv(tmp_path / "p.csv")
    arguments = ["audit", str(tmp_path / "p.csv"), "--group", "g", "--out", str(tmp_path / "run")]
    code = "import sys; sys.modules.update(ray=None, torch=None, mlflow=None)\n"
    code += f"from rayem.cli import main; main({arguments})"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "[red]even\\x1b[2J" in out
    assert "\x1b" not in out


@pytest.mark.slow
def test_ray_data_gives_the_same_counts(pairs, tmp_path, cluster, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 500)
    pairs.write_parquet(tmp_path / "p.parquet", row_group_size=250)
    here, spread = (
        rayem.audit(
            tmp_path / "p.parquet",
            group="g",
            out=tmp_path / str(limit),
            config={"resources": {"distribute_above": limit}},
        )
        for limit in (10**6, 0)
    )
    assert (spread.folder / "logs").exists()
    for name in ("results", "fairness", "thresholds", "mistakes"):
        assert_frame_equal(here.table(name), spread.table(name))


def test_validation_brings_policies_an_ensemble_and_mlflow(pairs, tmp_path, tracking_uri):
    import mlflow

    for name, part in (("test", pairs[:900]), ("valid", pairs[900:])):
        part.drop("score").write_csv(tmp_path / f"{name}.csv")
        part.select("score").write_csv(tmp_path / f"a-{name}.csv")
        part.select(pl.col("score").round(1)).write_csv(tmp_path / f"b-{name}.csv")
    test, valid = ({each: tmp_path / f"{each}-{name}.csv" for each in "ab"} for name in ("test", "valid"))
    run = rayem.audit(
        tmp_path / "test.csv",
        test,
        valid=tmp_path / "valid.csv",
        valid_scores=valid,
        group="g",
        out=tmp_path / "audited",
        tracking_uri=tracking_uri,
    )
    assert run.results.filter(policy="tuned")["matcher"].to_list() == ["a", "b", "ensemble"]
    (parent,) = mlflow.MlflowClient(tracking_uri).search_runs(["1"], "run_name = 'audited'")
    assert parent.info.status == "FINISHED"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: (p.drop("score"), p.select("score")[1:]), "cannot be read row for row"),
        (lambda p: (p.with_columns(score=pl.col("score").shift()), None), "1 of .* rows have a score that is missing"),
        (lambda p: (p.with_columns(score=pl.lit(float("inf"))), None), "not a finite number"),
        (lambda p: (p.with_columns(label=pl.col("label") * 2), None), "unknown label"),
        (lambda p: (p.with_columns(label=0), None), "has no matches"),
        (lambda p: (p.drop("score"), None), "no column 'score'"),
        (lambda p: (p.drop("label"), None), "no column 'label'"),
        (lambda p: (p, p.select(pl.col("left_id") + 1000, "right_id", "score")), "none of its ids"),
        (lambda p: (p, pl.concat([p, p.with_columns(score=2.0)])), "two different scores"),
        (lambda p: (p.with_columns(left_g="left_t", right_g="right_t"), None), "nearly one each"),
    ],
)
def test_refusals(pairs, audit, change, message):
    with pytest.raises(rayem.InputError, match=message):
        audit(*change(pairs), group="g")


@pytest.mark.parametrize(
    ("flags", "status", "reason"),
    [
        (["--min-f1", 0.5], 0, "at least 0.5"),
        (["--min-f1", 0.99], 1, "below 0.99"),
        (["--min-f1-low", 0.79], 1, "lower bound"),
        (["--max-disparity", 0.2], 1, "TPRP of g '[red]even"),
        (["--max-disparity", 0.6], 0, "within 0.6"),
        (["--max-disparity", 0.36], 1, "may have a disparity"),
        (["--max-disparity", 0.36, "--allow-uncertain"], 0, "within"),
        (["--max-disparity", 0.9, "--measures", "FPRP"], 1, "was not measured"),
        (["--min-f1", 0, "--scenario", "open"], 1, "no result"),
        (["--min-f1", 0, "--test-ratio", 100], 1, "no result"),
        (["--min-f1", 0, "--policy", "tuned"], 1, "no result"),
        (["--min-f1", 0, "--matcher", "scor"], 2, "Did you mean 'score'"),
        (["--min-f1", 80], 2, "less than or equal to 1"),
        ([], 2, "no limit"),
    ],
)
def test_the_gate(pairs, audit, command, flags, status, reason):
    found, out, errors = command("gate", audit(pairs, group="g", measures="TPRP,PPVP").folder, *flags)
    assert (found, reason in out + errors) == (status, True), out + errors


def test_the_gate_does_not_pass_without_groups_or_on_thin_ones(pairs, audit):
    assert not rayem.gate(audit(pairs), max_disparity=1)
    rare = pairs.filter(label=1, left_g="odd").head(3).with_columns(left_g=pl.lit("rare"), right_g=pl.lit("rare"))
    decision = rayem.gate(audit(pl.concat([pairs, rare]), group="g"), max_disparity=0.9)
    assert [("'rare' rests on 3 pairs" in line) for line in decision.missed] == [True, True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "group"),
    [("itunes-amazon", "Genre"), ("dblp-acm", "venue"), ("dblp-scholar", "ENTRYTYPE"), ("cricket", "batting_style")],
)
def test_the_fairness_papers_counts_are_reproduced(real_data, tmp_path, name, group):
    folder = real_data / "fairem" / name
    flags = {"group": group, "set_separator": "," if group == "Genre" else None, "measures": "AP"}
    fairness = rayem.audit(
        folder / "test.csv", sorted(folder.glob("*.preds.csv")), out=tmp_path / "run", **flags
    ).fairness
    reference = pl.read_csv(real_data / "fairem" / "reference-counts.csv").filter(dataset=name)
    theirs = {(row[1], row[2], *sorted(filter(None, row[3:5])), *row[5:]) for row in reference.rows()}
    ours = {
        (row[0], row[1], *filter(None, row[2:4]), *row[4:])
        for row in fairness.select("matcher", "lens", "group", "other_group", *CELLS).rows()
    }
    assert len(theirs) == reference.height
    assert ours == theirs


def test_dittos_real_output_is_read(real_data, tmp_path):
    file = real_data / "ditto-output" / "output.jsonl"
    pl.DataFrame({"label": [json.loads(line)["match"] for line in file.read_text().splitlines()]}).write_csv(
        tmp_path / "l.csv"
    )
    assert rayem.audit(tmp_path / "l.csv", file, out=tmp_path / "run").results["f1"].item() == 1
