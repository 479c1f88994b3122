"""`rayem label` with reviewers that need no page, and the commands that take its answers."""

import re
import shutil

import mlflow
import polars as pl
import pytest

import rayem
from tests.cases.people import pairwise_f1, people
from tests.labelling.sessions import PEOPLE, UNLABELLED, Simulated, answers_in, pairs_of
from tests.matchers.stand_in import StandIn


@pytest.fixture(scope="module")
def label(tracking_uri):
    def run(out, reviewer=None, records=UNLABELLED, **keywords):
        keywords = {"teach": 80, "check": 120, "tracking_uri": tracking_uri} | keywords
        return rayem.label(records, out=out, reviewer=reviewer, **keywords)

    return run


@pytest.fixture(scope="module")
def labelled(label, tmp_path_factory):
    out, reviewer = tmp_path_factory.mktemp("label") / "out", Simulated()
    return out, label(out, reviewer, group="country"), reviewer


@pytest.fixture
def copy(labelled, tmp_path):
    return shutil.copytree(labelled[0], tmp_path / "out")


def overall(run):
    return run.results.filter(scenario="table-clusters").row(0, named=True)


def test_a_table_with_no_labels_gets_clusters_and_an_interval_that_holds_their_f1(labelled):
    out, run, _ = labelled
    true = pairwise_f1(PEOPLE, pl.read_parquet(out / "clusters.parquet"))
    assert true > 0.9
    assert 0.7 < overall(run)["f1_low"] <= true <= overall(run)["f1_high"]
    assert set(run.fairness["group"]) >= {"de", "es", "fr"}
    assert "more matches may lie beyond" in str(run).lower()
    assert re.search(r"It reaches an F1 of .*, among the pairs that were searched", " ".join(str(run).split()))


def test_each_pair_is_asked_once_and_only_checks_have_weights(labelled):
    out, _, reviewer = labelled
    answers = answers_in(out)
    assert answers["left_id", "right_id"].rows() == reviewer.asked
    assert len(pairs_of(answers)) == 200
    kinds = answers.group_by("purpose", weighted=pl.col("sampling_weight").is_not_null()).len().sort("purpose")
    assert kinds.rows() == [("check", True, 120), ("teach", False, 80)]


def test_the_model_is_an_ordinary_one_and_the_run_is_tracked(labelled, tracking_uri):
    out, run, _ = labelled
    (model,) = (out / "models").iterdir()
    resolved = rayem.resolve(model, UNLABELLED)
    assert resolved.sort("record_id").equals(pl.read_parquet(out / "clusters.parquet").sort("record_id"))
    client = mlflow.MlflowClient(tracking_uri)
    tracked = client.search_runs([each.experiment_id for each in client.search_experiments()])
    assert overall(run)["f1"] in [each.data.metrics.get("headline/f1") for each in tracked]


def test_the_same_call_asks_nothing_again(labelled, copy, label):
    reviewer = Simulated()
    assert overall(label(copy, reviewer, group="country")) == overall(labelled[1])
    assert reviewer.asked == []


def test_checks_teach_nothing(labelled, copy, label):
    flipped = pl.when(purpose="check").then(pl.col("label").replace({"yes": "no", "no": "yes"})).otherwise("label")
    answers_in(copy).with_columns(label=flipped).write_csv(copy / "labels.csv")
    assert overall(label(copy, Simulated()))["f1"] < 0.2
    assert pl.read_parquet(copy / "clusters.parquet").equals(pl.read_parquet(labelled[0] / "clusters.parquet"))


@pytest.mark.parametrize("records", [UNLABELLED, {"north": UNLABELLED[::2], "south": UNLABELLED[1::2]}])
def test_columns_that_the_user_added_to_the_answers_stay_with_their_rows(records, tmp_path, label):
    out = tmp_path / "out"
    label(out, Simulated(), records, teach=20, check=0)
    tickets = pl.int_range(pl.len()).cast(pl.String).str.zfill(5)
    noted = answers_in(out).with_columns(ticket=tickets, source=pl.lit("=by phone"))
    noted.reverse().write_csv(out / "labels.csv")
    label(out, Simulated(), records, teach=30, check=0)
    kept = answers_in(out).drop_nulls("ticket").sort("ticket")
    assert kept.equals(noted.with_columns(source="'" + pl.col("source")))
    assert answers_in(out).height == 30


def test_a_reviewer_that_fails_loses_no_answer(tmp_path, label):
    reviewer = Simulated()

    def tires(left, right):
        if len(reviewer.asked) in (33, 95) and not stops.count(len(reviewer.asked)):
            stops.append(len(reviewer.asked))
            raise KeyboardInterrupt
        return reviewer(left, right)

    stops = []
    for count in (33, 95):
        with pytest.raises(KeyboardInterrupt):
            label(tmp_path / "out", tires)
        assert answers_in(tmp_path / "out").height == count
    label(tmp_path / "out", tires)
    assert len(set(map(frozenset, reviewer.asked))) == len(reviewer.asked) == 200


def test_teaching_after_a_check_leaves_the_new_decisions_unseen(tmp_path, label):
    out = tmp_path / "out"
    label(out, Simulated(), teach=6, check=60)
    first = pl.read_parquet(out / "clusters.parquet")
    checks = pairs_of(answers_in(out).filter(purpose="check"))
    second = overall(label(out, Simulated(), teach=80, check=60))
    clusters = pl.read_parquet(out / "clusters.parquet")
    assert pairwise_f1(PEOPLE, clusters) != pairwise_f1(PEOPLE, first)
    assert second["f1_low"] <= pairwise_f1(PEOPLE, clusters) <= second["f1_high"]
    assert not checks & pairs_of(answers_in(out).filter(purpose="teach"))


def test_answers_about_changed_records_are_named_and_the_rest_are_kept(copy, label):
    before = answers_in(copy)
    edited, gone = before["left_id"][0], before["right_id"][5]
    name = pl.when(record_id=edited).then(pl.lit("someone else")).otherwise("name")
    records = UNLABELLED.with_columns(name=name).filter(pl.col("record_id") != gone).reverse()
    run = label(copy, Simulated(), records)
    outdated = before.filter(pl.any_horizontal(pl.col("left_id", "right_id").is_in([edited, gone])))
    assert pairs_of(pl.read_csv(copy / "outdated-labels.csv")) == pairs_of(outdated)
    assert pairs_of(before) - pairs_of(outdated) <= pairs_of(answers_in(copy))
    assert any(edited in notice and "changed or gone" in notice for notice in run.notices)
    assert answers_in(copy)["sampling_weight"].count() == 120


def test_a_table_with_no_duplicates_leaves_every_record_alone(tmp_path, label):
    table = people(200, sizes=(1,))
    run = label(tmp_path / "out", Simulated(table), table.drop("entity_id"), teach=400, check=20)
    assert pl.read_parquet(tmp_path / "out" / "clusters.parquet")["predicted_entity"].n_unique() == 200
    assert answers_in(tmp_path / "out").filter(purpose="teach").height == 100
    assert any("every record stays alone" in notice for notice in run.notices)


def test_a_table_of_a_few_dozen_records_is_resolved(tmp_path, label):
    table = people(30)
    run = label(tmp_path / "out", Simulated(table), table.drop("entity_id"), teach=400, check=400)
    true = pairwise_f1(table, pl.read_parquet(tmp_path / "out" / "clusters.parquet"))
    assert true > 0.9
    assert "F1" in str(run) or "no match" in str(run).lower()


@pytest.mark.parametrize(
    ("said", "message"), [(True, "All 100 answers are yes"), ("yes", "must return True, False or None")]
)
def test_a_reviewer_with_one_answer_gets_a_message(tmp_path, label, said, message):
    with pytest.raises(rayem.InputError, match=message):
        label(tmp_path / "out", lambda *_: said, teach=400)


def test_a_reviewer_who_is_always_unsure_gets_no_figure(tmp_path, label):
    run = label(tmp_path / "out", lambda *_: None, teach=20, check=20)
    assert run.results["f1"].count() == 0
    assert any("no model" in notice for notice in run.notices)


def test_two_catalogues_are_only_paired_with_each_other(tmp_path, label):
    table = people(300, sizes=(2,))
    sides = {"shop": table.gather_every(2).drop("entity_id"), "bank": table.gather_every(2, 1).drop("entity_id")}
    run = label(tmp_path / "out", Simulated(table), sides, teach=60, check=60)
    answers = answers_in(tmp_path / "out")
    assert (answers["left_source"] != answers["right_source"]).all()
    assert overall(run)["f1"] > 0.9


def test_any_matcher_learns_from_the_answers_and_is_compared_on_the_checks(labelled, tmp_path, tracking_uri):
    out, run, _ = labelled
    keywords = {"labels": out / "labels.csv", "tracking_uri": tracking_uri}
    swept = rayem.sweep(data=UNLABELLED, matchers="few-labels,logistic", out=tmp_path / "sweep", **keywords)
    rows = swept.results.filter(scenario="table-clusters")
    assert sorted(rows["matcher"]) == ["few-labels", "logistic"]
    assert rows.filter(matcher="few-labels")["f1"].item() == pytest.approx(overall(run)["f1"])
    model = rayem.train(UNLABELLED, "boosted", out=tmp_path / "model", **keywords)
    assert pairwise_f1(PEOPLE, rayem.resolve(model.folder, UNLABELLED)) > 0.8
    audited = rayem.audit(out / "clusters.parquet", predicted="predicted_entity", out=tmp_path / "audit", **keywords)
    assert overall(audited)["f1"] == pytest.approx(overall(run)["f1"])


def test_pairs_that_were_labelled_elsewhere_teach_and_give_no_estimate(labelled, tmp_path, tracking_uri):
    answers_in(labelled[0])["left_id", "right_id", "label"].write_csv(tmp_path / "own.csv")
    keywords = {"labels": tmp_path / "own.csv", "tracking_uri": tracking_uri}
    run = rayem.sweep(data=UNLABELLED, matchers="few-labels", out=tmp_path / "sweep", **keywords)
    assert run.results["f1"].count() == 0
    assert any("give no estimate" in notice for notice in run.notices)
    (model,) = (tmp_path / "sweep" / "models").iterdir()
    assert pairwise_f1(PEOPLE, rayem.resolve(model, UNLABELLED)) > 0.9


def test_completed_entities_serve_a_sweep_which_says_that_nobody_searched(tmp_path, label, tracking_uri):
    label(tmp_path / "out", Simulated(), teach=0, check=0, entities=60, neighbours=3)
    answers = answers_in(tmp_path / "out")
    assert answers.filter(pl.col("left_id") == pl.col("right_id")).height == 60
    keywords = {"labels": tmp_path / "out" / "labels.csv", "tracking_uri": tracking_uri}
    run = rayem.sweep(data=UNLABELLED, out=tmp_path / "sweep", **keywords)
    assert overall(run)["f1"] > 0.7
    assert "more matches may lie beyond" in str(run).lower()


@pytest.mark.parametrize("checks", [False, True])
def test_a_language_model_teaches_and_checks_only_if_asked(tmp_path, label, monkeypatch, checks):
    monkeypatch.setenv("RAYEM_CACHE", str(tmp_path / "cache"))
    reviewer = Simulated()
    with StandIn() as server:
        settings = {"base_url": server.url, "model": "stand-in", "columns": "street"}
        teacher = {"teacher": {"name": "llm", "settings": settings}, "teacher_checks": checks}
        run = label(tmp_path / "out", reviewer, teach=50, check=30, **teacher)
    by_model = answers_in(tmp_path / "out").filter(pl.col("reviewer").str.starts_with("model-labelled"))
    assert (by_model.height, len(reviewer.asked)) == ((80, 0) if checks else (50, 30))
    assert ("model-labelled" in str(run)) == checks


def test_a_language_model_stops_at_its_budget_and_the_reviewer_goes_on(tmp_path, label, monkeypatch):
    monkeypatch.setenv("RAYEM_CACHE", str(tmp_path / "cache"))
    reviewer = Simulated()
    with StandIn() as server:
        settings = {"base_url": server.url, "model": "stand-in", "max_requests": 10}
        label(tmp_path / "out", reviewer, teach=50, check=0, teacher={"name": "llm", "settings": settings})
    assert (len(server.answered), len(reviewer.asked)) == (10, 40)
