"""`llm`, alone and in a cascade, in real sweeps against a stand-in server."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zlib

import mlflow
import polars as pl
import pytest

import rayem
from rayem.datasets.generators.demo import generate_demo
from tests.cluster.servers import until
from tests.conftest import ROOT
from tests.matchers.stand_in import AZURE_FILTER, StandIn, completion

KEY = "sk-never-to-be-stored"
SMALL = {
    "generate": {"size": 600},
    "build": {"matches": 40, "train_matches": 60, "test_ratios": 5, "scenarios": "open"},
}


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYEM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def settings(server, **more):
    return {"base_url": server.url, "model": "stand-in", "columns": "title", "concurrency": 3} | more


@pytest.mark.slow
def test_a_sweep_keeps_the_limits_over_all_actors_and_gives_the_costs(
    tmp_path, tracking_uri, cluster, capfd, monkeypatch
):
    def nonsense(number, body):
        return zlib.crc32(body["messages"][-1]["content"].encode()) % 20 == 0 and (200, {}, completion("Moo"))

    with StandIn(nonsense, delay=0.005) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        llm = {"name": "llm", "settings": settings(server, input_price=2), "grid": {"examples": [0, 2]}}
        stopped = {"name": "llm", "settings": settings(server, model="other", max_requests=10)}
        config = SMALL | {
            "matchers": ["boosted", llm, stopped],
            "worker_hour_price": 0.05,
            "tracking_uri": tracking_uri,
        }
        planned = rayem.sweep(config, dry_run=True, out=tmp_path / "run").requests
        assert not server.times
        run = rayem.sweep(config, out=tmp_path / "run")
    told = capfd.readouterr().err
    assert told.index(f"llm sends the records of its pairs to {server.url}") < told.index("Training ...")
    assert server.most_in_flight == 3
    titles = dict(generate_demo(600)["record_id", "title"].rows())
    scored = pl.read_parquet(f"{run.folder}/scores/{run.results.filter(matcher='llm')['trial'][0]}/*/*.parquet")
    distinct = {frozenset((titles[left], titles[right])) for left, right in scored["left_id", "right_id"].rows()}
    assert len(set(server.answered)) == len(server.answered) == 2 * len(distinct) + 10
    assert ["max_requests of 10" in error for error in run.failures.values()] == [True]
    costs = run.table("costs").filter(matcher="llm")
    assert costs["tokens_per_million"].to_list() == pytest.approx([101e6] * 2)
    assert costs["money_per_million"].to_list() == pytest.approx([200] * 2, abs=1)
    assert costs["answers"].to_list() == planned["requests"][:2].to_list()
    trial, unreadable = costs["trial", "unreadable_answers"].row(0)
    assert any(notice.startswith(f"{trial}: {unreadable} of") for notice in run.notices)
    (child,) = mlflow.MlflowClient(tracking_uri).search_runs(["1"], f"run_name = '{trial}'")
    assert child.data.metrics["cost/unreadable_answers"] == unreadable > 0
    assert "Money for a million pairs" in run.charts["costs"].to_json()
    assert server.keys == {f"Bearer {KEY}"}
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_a_job_on_a_new_cluster_has_the_runs_answers_and_what_is_left_of_its_budget(tmp_path, tracking_uri):
    def attempt():
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        return rayem.sweep(config, out=tmp_path / "run")

    with StandIn(lambda number, body: number == 21 and (503, {}, {})) as server:
        own = settings(server, budget=100, request_price=1e6, concurrency=1, retries=0)
        config = SMALL | {"matchers": [{"name": "llm", "settings": own}], "tracking_uri": tracking_uri}
        assert "did not answer" in str(attempt().failures)
        assert len(server.answered) == 20
        for _ in range(2):
            ((trial, error),) = attempt().failures.items()
            assert "budget of 100" in error
            assert (len(server.times), len(server.answered)) == (101, 100)
        assert f"remove {tmp_path / 'run' / 'paid' / 'spending' / trial}." in error
        shutil.rmtree(tmp_path / "run" / "paid" / "spending" / trial)
        attempt()
    assert len(set(server.answered)) == len(server.answered) == 200


@pytest.mark.parametrize("in_cascade", [False, True])
def test_filtered_pairs_are_unanswered_in_a_notice_and_for_each_group(in_cascade, tmp_path, tracking_uri):
    market = "rare"
    is_rare = pl.int_range(pl.len()) % 8 == 0
    records = generate_demo(600).with_columns(market=pl.when(is_rare).then(pl.lit(market)).otherwise("market"))
    refused = set()

    def one_markets_records(number, body):
        question = body["messages"][-1]["content"]
        if f'"market": "{market}"' in question:
            refused.add(question)
            return AZURE_FILTER
        return None

    with StandIn(one_markets_records) as server:
        matcher = {"name": "llm", "settings": settings(server, columns="title,market")}
        if in_cascade:
            parts = {"cheap": "tests.experiments.own_matchers:Prices", "neural_settings": matcher["settings"]}
            matcher = {"name": "cascade", "settings": parts | {"neural": "llm", "max_share": 0.9, "ratio": 5}}
        config = {"build": SMALL["build"], "matchers": [matcher], "tracking_uri": tracking_uri}
        run = rayem.sweep(config, data=records, groups="market", out=tmp_path / "run")
    assert not run.failures
    assert len(server.times) == len(server.answered) + len(refused)
    scored = pl.read_parquet(f"{run.folder}/scores/*/open-*/*.parquet")
    in_market = pl.any_horizontal(
        pl.col("left_id", "right_id").is_in(records.filter(market=market)["record_id"].implode())
    )
    was_asked = pl.col("score").is_between(1 / 3, 2 / 3) if in_cascade else True
    pairs, unanswered = (scored.filter(in_market & each).height for each in (True, was_asked))
    table = run.table("unanswered")
    assert table.filter(group=market)["pairs", "unanswered"].row(0) == (pairs, unanswered)
    assert table.filter(pl.col("attribute").is_null())["pairs", "unanswered"].row(0) == (scored.height, unanswered)
    notices = " ".join(run.notices)
    assert f"the service declined {run.table('costs')['unreadable_answers'].item()}, and 0" in notices
    assert f"are market {market} ({unanswered} of {pairs})" in notices
    assert "unanswered pairs are market" in run.report.read().decode()


@pytest.mark.slow
def test_a_killed_driver_pays_again_only_for_what_was_in_flight(tmp_path, tracking_uri):
    with StandIn(delay=0.01) as server:
        config = SMALL | {"matchers": [{"name": "llm", "settings": settings(server)}], "tracking_uri": tracking_uri}
        (tmp_path / "llm.yaml").write_text(json.dumps(config | {"out": str(tmp_path / "run")}))
        with subprocess.Popen([sys.executable, ROOT / "jobs" / "sweep.py", tmp_path / "llm.yaml"]) as driver:
            until(lambda: len(server.answered) > 60 or driver.poll() is not None, "some answers")
            os.kill(driver.pid, signal.SIGKILL)
        until(lambda: time.monotonic() - server.times[-1] > 2, "the requests to end")
        assert not rayem.sweep(tmp_path / "llm.yaml").failures
    assert len(server.answered) - len(set(server.answered)) <= 3


def test_a_cascade_of_a_users_matcher_and_llm_resolves_a_whole_table(tmp_path, tracking_uri):
    records = generate_demo(1500).filter(pl.int_range(pl.len()).over("entity_id") < 3)
    with StandIn() as server:
        parts = {"cheap": "tests.experiments.own_matchers:Prices", "neural": "llm", "neural_settings": settings(server)}
        matchers = [{"name": "cascade", "settings": parts | {"max_share": 0.4}}]
        flags = {"whole_table": True, "neighbours": 4, "second_stage": False, "tracking_uri": tracking_uri}
        run = rayem.sweep(data=records, matchers=matchers, out=tmp_path / "run", **flags)
        assert not run.failures
        trial, pairs, answers = run.table("costs")["trial", "pairs", "answers"].row(0)
        assert 0 < answers < 0.6 * pairs
        paid = len(server.times)
        resolved = rayem.resolve(run.folder / "models" / trial, records.drop("entity_id"))
        assert len(server.times) == paid

    roles = pl.read_parquet(f"{run.manifest['table']}/roles.parquet")
    table = resolved.join(records, on="record_id").join(roles, on="record_id")
    pairs = table.filter(role="test").join(table, how="cross").filter(pl.col("record_id") != pl.col("record_id_right"))
    match = pl.col("entity_id") == pl.col("entity_id_right")
    together = pl.col("predicted_entity") == pl.col("predicted_entity_right")
    # A pair counts half for each of its records that is tested.
    counted = pairs.select(tp=match & together, fp=~match & together, fn=match & ~together).sum() / 2
    forecast = run.results.filter(scenario="table-clusters", policy="tuned")
    assert forecast["tp", "fp", "fn"].row(0) == pytest.approx(counted.row(0), abs=0.5)
    assert forecast["f1"].item() > 0.3
