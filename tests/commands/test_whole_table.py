"""`sweep --whole-table`, `candidates` and `resolve`, on generated records."""

import itertools
import json
import shutil
import uuid

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.experiments import table_design
from rayem.experiments.table_design import TableDesign
from rayem.resolution import blocking, examples, needs
from rayem.resolution.labels import Labels
from rayem.resolution.resolution import Resolution
from rayem.resolution.second_stage import SecondStage
from rayem.schema import TEST_ENTITIES
from rayem.storage import Location
from tests.resolution.sharding import cut_finely

DEMO = generate_demo(1500)
REVIEWED = DEMO["entity_id"].unique().sort().gather_every(5).implode()
RECORDS = DEMO.with_columns(pl.when(~pl.col("entity_id").is_in(REVIEWED)).then("entity_id"))
FLAGS = {"whole_table": True, "blank_entity": "unknown", "neighbours": 8}
QUICK = {"name": "boosted", "settings": {"trees": 30}}


class SharedWords(rayem.Matcher):
    """It learns nothing, and its scores are no probabilities."""

    def score(self, pairs):
        left, right = (side["title"].str.split(" ") for side in (pairs.left, pairs.right))
        return left.list.set_intersection(right).list.len().to_numpy() * 10.0 - 5


@pytest.fixture(scope="module")
def sweep(tmp_path_factory, tracking_uri):
    def run(records=RECORDS, **flags):
        flags = FLAGS | {"matchers": QUICK, "out": tmp_path_factory.mktemp("table") / "run"} | flags
        return rayem.sweep(data=records, tracking_uri=tracking_uri, **flags)

    return run


@pytest.fixture(scope="module")
def run(sweep):
    return sweep(matchers=[QUICK, SharedWords], group="market", show_records=True)


def model_of(run, matcher="boosted"):
    return run.folder / "models" / run.results.filter("selected", matcher=matcher)["trial"][0]


def roles_of(run):
    return pl.read_parquet(f"{run.manifest['table']}/roles.parquet")


def test_resolve_gives_the_clusters_that_the_sweep_counted_for_the_test_entities(sweep, tmp_path, monkeypatch):
    monkeypatch.setattr(TableDesign, "tested_roles", ("test",))
    run = sweep()
    clusters = rayem.resolve(model_of(run), RECORDS.drop("entity_id").reverse(), out=tmp_path)
    assert clusters["record_id"].equals(RECORDS["record_id"].reverse())
    table = clusters.join(RECORDS, on="record_id").join(roles_of(run), on="record_id")
    pairs = table.filter(role="test").join(table, how="cross").filter(pl.col("record_id") != pl.col("record_id_right"))
    match, said = (
        pl.col("entity_id").eq_missing(pl.col("entity_id_right")),
        pl.col("predicted_entity") == pl.col("predicted_entity_right"),
    )
    row = run.results.filter(matcher="boosted", scenario="table-clusters", policy="tuned").row(0, named=True)
    expected = pairs.select(
        tp=(match & said).sum() / 2, fp=(~match & said).sum() / 2, fn=(match & ~said).sum() / 2
    ).row(0)
    assert [row["tp"], row["fp"], row["fn"]] == pytest.approx(expected, abs=0.5)
    assert (row["f1"] > 0.5, row["transductive"], row["largest_cluster"]) == (
        True,
        True,
        clusters["predicted_entity"].unique_counts().max(),
    )
    links = pl.read_parquet(tmp_path / "links")
    assert_frame_equal(links["left_id", "right_id", "similarity"], rayem.candidates(RECORDS, neighbours=8))
    assert not json.loads((tmp_path / "manifest.json").read_text())["notices"]


def test_the_run_is_reported_gated_and_tracked(run, tracking_uri):
    import mlflow

    best = run.digest.best
    assert (best["scenario"], run.failures) == ("table-clusters", {})
    assert "Blocking loses" in str(run)
    assert "Links and clusters against the threshold" in run.report.read().decode()
    limits = {
        "min_bcubed_f1": best["bcubed_f1"],
        "max_cluster_size": best["largest_cluster"],
        "min_recall": best["recall"],
    }
    assert rayem.gate(run, matcher=best["matcher"], **limits)
    for name, limit in limits.items():
        assert not rayem.gate(run, matcher=best["matcher"], **{name: limit - 1 if limit > 1 else limit + 1e-6})
    assert "not measured" in rayem.gate(run, scenario="table-links", min_exact_entities=0).missed[0]
    (child,) = mlflow.MlflowClient(tracking_uri).search_runs(
        ["1"], f"tags.mlflow.runName = '{best['trial']}'", max_results=1
    )
    assert child.data.metrics["bcubed_f1/table-clusters/tuned"] == best["bcubed_f1"]
    assert "lost_to_blocking/table-links/fixed" in child.data.metrics
    assert run.to_csv("entities").count("\n") > 2


def test_test_entities_decide_nothing(run, sweep):
    tested = RECORDS["record_id"].is_in(roles_of(run).filter(role="test")["record_id"].implode())
    entities = RECORDS["entity_id"].clone().scatter(tested.arg_true(), RECORDS["entity_id"].filter(tested).shuffle(0))
    other = sweep(RECORDS.with_columns(entities))
    assert other.digest.best["f1"] < run.digest.best["f1"] - 0.1
    for name in ("files", "second-stage"):
        assert (model_of(run) / name).checksum() == (model_of(other) / name).checksum()
    assert_frame_equal(
        *(
            each.results.filter(matcher="boosted", policy="tuned")["trial", "threshold", "valid_f1"]
            for each in (run, other)
        )
    )
    assert rayem.resolve(model_of(run), RECORDS).equals(rayem.resolve(model_of(other), RECORDS))


class Memorising(rayem.Matcher):
    """It knows the matches that it was shown, and no other."""

    def fit(self, train, valid, context):
        self.known = self.names(train[train.labels == 1])

    def names(self, pairs):
        return (pairs.left["serial"] + pairs.right["serial"]).to_list()

    def score(self, pairs):
        return np.isin(self.names(pairs), self.known) * 1.0

    def save(self, folder):
        (folder / "known.json").write_text(json.dumps(self.known))

    def load(self, folder, device):
        self.known = json.loads((folder / "known.json").read_text())


def test_cross_fitting_tests_every_entity_and_credits_no_memory(sweep):
    records = DEMO.with_columns(serial="n" + pl.col("record_id"))
    run = sweep(records, matchers=Memorising, text="title,serial", second_stage=False)
    row = run.results.filter(scenario="table-clusters", policy="fixed").row(0, named=True)
    sizes = DEMO["entity_id"].unique_counts()
    assert (row["tested"], row["tp"], row["fn"]) == ("cross-fitted", 0, (sizes * (sizes - 1) // 2).sum())


def test_with_ample_labels_one_fit_serves_and_no_entity_both_teaches_the_stage_and_is_tuned_on(sweep, monkeypatch):
    monkeypatch.setattr(table_design, "_AMPLE_ENTITIES", 10)
    monkeypatch.setattr(table_design, "_AMPLE_RECORDS", 100)
    taught, tuned, fit, for_tuning = [], [], SecondStage.fit, Labels.for_tuning
    monkeypatch.setattr(SecondStage, "fit", lambda *given: taught.append(given[1]) or fit(*given))
    monkeypatch.setattr(Labels, "for_tuning", lambda *given: tuned.append(given[1]) or for_tuning(*given))
    run = sweep()
    (examples,), roles = taught, (Location.of(run.manifest["table"]) / "roles.parquet").read_table()["role"]
    rows = np.union1d(examples["left"], examples["right"])
    assert set(roles.gather(rows).drop_nulls()) == {"train", "valid"}
    assert set(roles.filter(tuned[0])) == {"valid"}
    assert not tuned[0][rows].any()
    assert not (run.folder / "folds").exists()
    assert set(run.results["tested"]) == {TEST_ENTITIES}


def test_training_sees_no_held_out_record_and_costly_matchers_a_sample(sweep, tmp_path):
    class Watched(SharedWords):
        needs = rayem.Needs(costly_to_fit=True)

        def save(self, folder):
            pass

        def load(self, folder, device):
            pass

        def fit(self, train, valid, context):
            seen = pl.concat([train.left, train.right])["serial"].to_list()
            (tmp_path / "fit.json").write_text(json.dumps([seen, int(train.labels.sum()), len(train)]))

        def score(self, pairs):
            scored = pl.DataFrame({"a": pairs.left["serial"], "b": pairs.right["serial"]})
            scored.write_parquet(tmp_path / f"scored-{uuid.uuid4()}.parquet")
            return super().score(pairs)

    records = RECORDS.with_columns(serial="n" + pl.col("record_id"))
    own = rayem.candidates(RECORDS, neighbours=80)
    run = sweep(records, matchers=Watched, scenarios="table-links", candidates=pl.concat([own, own]), neighbours=None)
    role = {f"n{record}": each for record, each in roles_of(run).rows()}
    seen, matches, pairs = json.loads((tmp_path / "fit.json").read_text())
    assert ({role[each] for each in seen}, pairs) == ({"train", None}, 4 * matches)
    held_out = [pair for pair in own.rows() if {role[f"n{pair[0]}"], role[f"n{pair[1]}"]} & {"valid", "test"}]
    assert set(pl.read_parquet(tmp_path / "scored-*.parquet").rows()) == {(f"n{a}", f"n{b}") for a, b, _ in held_out}
    assert set(run.results["scenario"]) == {"table-links"}


def test_two_tables_are_trained_and_resolved_one_to_one(tmp_path, tracking_uri, command):
    places = DEMO.with_columns(place=pl.int_range(pl.len()).over("entity_id"))
    for place, name in enumerate(("web", "shop")):
        places.filter(place=place).drop("place").with_columns(record_id=pl.int_range(pl.len())).write_csv(
            tmp_path / f"{name}.csv"
        )
    files = [tmp_path / "web.csv", tmp_path / "shop.csv"]
    flags = [
        "--whole-table",
        "--one-to-one",
        "--neighbours",
        "2,5",
        "--clustering",
        "components",
        "--tracking-uri",
        tracking_uri,
    ]
    assert command("train", *files, *flags, "--out", tmp_path / "model")[0] == 0
    status, out, errors = command("resolve", tmp_path / "model", *files[::-1], "--out", tmp_path / "resolved")
    assert (status, "the largest has 2" in out, "Note" in errors) == (0, True, False), errors
    clusters = pl.read_parquet(tmp_path / "resolved" / "clusters.parquet")
    assert not clusters["source", "predicted_entity"].is_duplicated().any()
    assert set(pl.read_parquet(tmp_path / "resolved" / "links")["left_source", "right_source"].rows()) == {
        ("web", "shop")
    }
    audit = rayem.audit(
        tmp_path / "resolved" / "clusters.parquet", records=files, predicted="predicted_entity", out=tmp_path / "audit"
    )
    assert audit.results["f1"].item() > 0.7


def test_resolve_resumes_and_never_reuses_another_tables_work(run, tmp_path, monkeypatch):
    whole, part = rayem.resolve(model_of(run), RECORDS), RECORDS.head(700)
    with monkeypatch.context() as patch:
        patch.setattr(Resolution, "clusters", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            rayem.resolve(model_of(run), RECORDS, out=tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(blocking, "nearest_neighbours")
        patch.delattr("rayem.scoring.engine.checked_scores")
        assert rayem.resolve(model_of(run), RECORDS, out=tmp_path).equals(whole)
    assert rayem.resolve(model_of(run), part, out=tmp_path).equals(rayem.resolve(model_of(run), part))


def test_resolve_warns_where_the_forecast_may_not_hold(run, tmp_path, capfd):
    rayem.resolve(model_of(run), generate_demo(4600), neighbours=2)
    errors = capfd.readouterr().err
    assert ("tested on 1,500" in errors, "other candidates" in errors) == (True, True)
    rayem.resolve(rayem.__path__[0] + "/../tests/fixtures/v1/models/boosted", DEMO.head(50))
    assert "not on a whole table" in capfd.readouterr().err
    damaged = shutil.copytree(str(model_of(run)), tmp_path / "model")
    next((damaged / "second-stage").iterdir()).write_text("")
    with pytest.raises(rayem.InputError, match="damaged"):
        rayem.resolve(damaged, RECORDS)


@pytest.mark.parametrize("kind", ["identical", "empty", "distinct", "twos", "single"])
def test_odd_tables_are_resolved_with_a_warning(run, kind, capfd):
    one = DEMO.head(1).drop("entity_id")
    table = {
        "identical": one[np.zeros(3000, int)],
        "empty": pl.concat([one.clear(3000), one]),
        "distinct": DEMO.unique("entity_id", keep="first", maintain_order=True),
        "twos": DEMO.filter(pl.int_range(pl.len()).over("entity_id") < 2),
        "single": one,
    }[kind].with_columns(record_id=pl.int_range(pl.len()))
    sizes = rayem.resolve(model_of(run), table)["predicted_entity"].unique_counts()
    assert sizes.sum() == table.height
    assert sizes.max() == {"empty": 1, "identical": 3000}.get(kind, sizes.max())
    assert kind == "identical" or "may merge records that only look alike" in capfd.readouterr().err


def test_another_table_like_the_tested_one_gets_no_warning(run, capfd):
    rayem.resolve(model_of(run), generate_demo(1500, seed=5))
    assert "Note" not in capfd.readouterr().err


def test_candidates_on_ray_equal_those_in_one_process(monkeypatch, cluster, tmp_path):
    here = rayem.candidates(DEMO, neighbours=3, source="market")
    monkeypatch.setattr("rayem.compute.compute.Compute.on_ray", lambda *_: True)
    assert rayem.candidates(DEMO, neighbours=3, source="market", out=tmp_path / "pairs.parquet").equals(here)
    assert pl.read_parquet(tmp_path / "pairs.parquet").equals(here)
    market = dict(DEMO["record_id", "market"].rows())
    assert all(market[left] != market[right] for left, right, _ in here.rows())


@pytest.mark.slow
def test_shards_on_one_ray_node_give_the_clusters_and_links_of_this_process(run, monkeypatch, cluster, tmp_path):
    monkeypatch.setattr("rayem.compute.compute.Compute.on_ray", lambda *_: False)
    here = rayem.resolve(model_of(run), DEMO, out=tmp_path / "here")
    assert 50 < here["predicted_entity"].max() < DEMO.height / 2

    monkeypatch.setattr("rayem.compute.compute.Compute.on_ray", lambda *_: True)
    cut_finely(monkeypatch, DEMO.height)
    assert_frame_equal(rayem.resolve(model_of(run), DEMO, out=tmp_path / "node"), here)
    assert_frame_equal(pl.read_parquet(tmp_path / "here" / "links"), pl.read_parquet(tmp_path / "node" / "links"))
    assert len(list((tmp_path / "node" / "links").glob("*.parquet"))) > 1


def test_records_without_text_are_blocked_by_their_pictures(tiny_vision_model):
    records = generate_demo(150, pictures=True)
    pairs = rayem.candidates(records["record_id", "image"], neighbours=5, picture_model=tiny_vision_model)
    entity = dict(records["record_id", "entity_id"].rows())
    by_chance = np.mean([entity[a] == entity[b] for a, b in itertools.combinations(entity, 2)])
    assert np.mean([entity[left] == entity[right] for left, right, _ in pairs.rows()]) > 4 * by_chance


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"records": DEMO.with_columns(entity_id="record_id")}, "0 labelled entities have a match.*At least 20"),
        ({"records": DEMO.with_columns(entity_id=0)}, "At least 20"),
        ({"test_ratios": 3}, "--test-ratios is for benchmarks"),
        ({"one_to_one": True}, "needs sources"),
        ({"whole_table": False}, "--neighbours is for the whole-table test"),
        ({"candidates": pl.DataFrame({"left_id": ["x"], "right_id": ["y"]}), "neighbours": None}, "records lack"),
    ],
    ids=range(6),
)
def test_what_cannot_be_tested_is_refused(sweep, flags, message):
    with pytest.raises(rayem.InputError, match=message):
        sweep(**flags)


def test_a_dry_run_lists_a_trial_for_each_recipe(sweep, cluster):
    preview = sweep(dry_run=True, neighbours="5,10", clustering="average,components")
    assert preview.trials["neighbours", "clustering"].rows() == list(
        itertools.product((5, 10), ("average", "components"))
    )


def test_a_finished_sweep_says_so_without_ray(sweep, cluster, tmp_path, monkeypatch, capfd):
    first = sweep(out=tmp_path / "run", scenarios="table-links")
    monkeypatch.setattr("rayem.compute.compute.connected", lambda *_: pytest.fail("Ray was started"))
    assert sweep(out=tmp_path / "run", scenarios="table-links").results.equals(first.results)
    assert "finished already" in capfd.readouterr().err
    with pytest.raises(pytest.fail.Exception):
        sweep(out=tmp_path / "run", scenarios="table-links", group="market")


def test_a_table_that_the_driver_cannot_hold_is_refused_with_the_numbers(sweep, monkeypatch):
    monkeypatch.setattr(needs, "_KEPT_PER_NEIGHBOUR", 1e9)
    with pytest.raises(rayem.InputError, match=r"1,500 records with 8 neighbours each need about 12,000\.\d GB"):
        sweep()


def test_many_training_pairs_are_sampled_by_entity(sweep, run, monkeypatch):
    def matches_by_entity(run):
        table = Location.of(run.manifest["table"])
        pairs = pl.read_parquet(f"{table}/examples/*/train.parquet").drop_nulls("place")
        entities = pl.read_parquet(f"{table}/records.parquet")["entity_id"]
        return pairs, entities.gather(pairs.filter(label=1)["left"]).value_counts()

    every, whole = matches_by_entity(run)
    monkeypatch.setattr(examples, "MOST_TRAINING_PAIRS", every.height // 2)
    some, kept = matches_by_entity(sweep(scenarios="table-links"))
    assert some.equals(every.join(some, on="place", how="semi", maintain_order="left"))
    assert kept.height - 1 <= kept.join(whole, on=kept.columns).height < 0.7 * whole.height
