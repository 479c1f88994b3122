"""Each server gets only its own key and gives only its own answers, and no credential is stored or printed."""

import json
import shutil

import polars as pl
import pytest

import rayem
from rayem.benchmarks.stored import Benchmark
from rayem.matchers.paid.credentials import OPENAI, api_key
from rayem.matchers.paid.llm import Llm
from rayem.matchers.registry import configured
from rayem.storage import Location
from tests.conftest import ROOT
from tests.matchers.stand_in import StandIn, completion
from tests.matchers.tiny import learnable

PAIRS = learnable(0)[:30]
FIXTURES = ROOT / "tests" / "fixtures"
KEY = "sk-made-up-for-the-first"
SMALL = {
    "generate": {"size": 300},
    "build": {"matches": 10, "train_matches": 20, "test_ratios": 3, "scenarios": "open"},
}


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYEM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for name in ("OPENAI_BASE_URL", "RAYEM_KEY_VARIABLES"):
        monkeypatch.delenv(name, raising=False)


def llm(url):
    return configured(Llm, {"base_url": url, "model": "stand-in", "columns": "name"}, "llm")


def files_with(text, folder):
    return [file for file in folder.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


def stored_model(folder, **settings):
    """A copy of the stored `llm`, with these settings written into its manifest."""
    shutil.copytree(FIXTURES / "v2" / "models" / "llm", folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["settings"] |= settings
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def scores_of(model, version="v2"):
    benchmark = Benchmark.open(Location.of(FIXTURES / version / "benchmark"))
    return rayem.score(model, benchmark.pairs("open"), records=benchmark.records())["score"].to_list()


def test_the_openai_key_is_for_one_address_alone(monkeypatch):
    assert api_key(OPENAI) == KEY
    for url in ("http://api.openai.com/v1", "https://api.openai.com.example/v1", "https://example/api.openai.com/v1"):
        assert api_key(url) is None
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/mine/v1/")
    assert api_key("https://gateway.example/mine/v1") == KEY
    assert api_key("https://gateway.example/theirs/v1") is None
    assert api_key(OPENAI) is None


def test_each_server_gets_its_own_key_and_none_of_anothers_headers(monkeypatch):
    with StandIn() as first, StandIn() as second, StandIn() as third:
        monkeypatch.setenv("OPENAI_BASE_URL", first.url)
        monkeypatch.setenv("OPENAI_ORG_ID", f"org-{KEY}")
        monkeypatch.setenv("OPENAI_PROJECT_ID", f"project-{KEY}")
        monkeypatch.setenv("OPENAI_ADMIN_KEY", f"admin-{KEY}")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Gateway-Key: {KEY}\nauthorization: Bearer {KEY}")
        monkeypatch.setenv("RAYEM_KEY_VARIABLES", f"https://other.example/v1=UNSET {second.url}/=SECOND_KEY")
        monkeypatch.setenv("SECOND_KEY", "for-the-second")
        for server in (first, second, third):
            llm(server.url).score(PAIRS)
    assert first.keys == {f"Bearer {KEY}"}
    assert f"org-{KEY}" in first.received[0]
    assert second.keys == {"Bearer for-the-second"}
    assert third.keys == {"Bearer none"}
    assert KEY not in "".join(second.received + third.received)


@pytest.mark.parametrize(("listed", "said"), [("hidden", "URL=VARIABLE"), ("http://127.0.0.1/v1=hidden", "is not set")])
def test_a_wrong_list_of_variables_is_refused_before_any_work_and_not_repeated(listed, said, monkeypatch):
    monkeypatch.setenv("RAYEM_KEY_VARIABLES", listed)
    with pytest.raises(rayem.InputError, match=said) as refusal:
        llm("http://127.0.0.1/v1").check(pl.Schema({"name": pl.String}))
    assert "hidden" not in str(refusal.value)


def test_a_server_that_wants_a_key_says_how_to_name_one():
    with StandIn(lambda number, body: (401, {}, {})) as server, pytest.raises(rayem.RunError) as refusal:
        llm(server.url).score(PAIRS)
    assert f"RAYEM_KEY_VARIABLES={server.url}=MY_KEY" in str(refusal.value)


def test_someone_elses_model_cannot_ask_for_a_key(tmp_path):
    with StandIn() as server:
        with pytest.raises(rayem.InputError, match="unknown key 'api_key_variable'"):
            scores_of(stored_model(tmp_path / "naming", base_url=server.url, api_key_variable="OPENAI_API_KEY"))
        request = {"extra_headers": {"Authorization": "Bearer ${OPENAI_API_KEY}"}}
        scores_of(stored_model(tmp_path / "plain", base_url=server.url, request=request))
    assert server.keys == {"Bearer none"}
    assert KEY not in "".join(server.received)


def test_a_sweep_against_a_second_server_leaves_the_key_nowhere(tmp_path, monkeypatch, command):
    with StandIn() as first, StandIn() as second:
        monkeypatch.setenv("OPENAI_BASE_URL", first.url)
        settings = {"base_url": second.url, "model": "stand-in", "columns": "title"}
        (tmp_path / "llm.yaml").write_text(json.dumps(SMALL | {"matchers": [{"name": "llm", "settings": settings}]}))
        status, out, errors = command("sweep", tmp_path / "llm.yaml", "--out", tmp_path / "runs" / "second")
    assert status == 0
    assert not first.received
    assert second.keys == {"Bearer none"}
    assert KEY not in "".join([*second.received, out, errors])
    assert tmp_path / "runs" / "mlflow.db" in files_with(second.url, tmp_path)
    assert not files_with(KEY, tmp_path)


@pytest.mark.parametrize(
    "address",
    [
        *(f"http://HOST/v1?{name}=hidden" for name in ("key", "api_key", "api-key", "code", "region=x&k")),
        "http://HOST/v1?hidden",
        "http://HOST/v1#hidden",
        "http://hidden@HOST/v1",
        "http://me:hidden@HOST/v1",
        "HOST/v1?key=hidden",
        ["http://HOST/v1?key=hidden"],
    ],
    ids=str,
)
def test_a_credential_in_an_address_is_refused_unprinted_and_unstored(address, tmp_path):
    with StandIn() as server:
        address = json.loads(json.dumps(address).replace("HOST", f"127.0.0.1:{server.server_port}"))
        settings = {"base_url": address, "model": "stand-in"}
        for matcher in (
            {"name": "llm", "settings": settings},
            {"name": "llm", "settings": {"model": "stand-in"}, "grid": {"base_url": [address]}},
            {"name": "cascade", "settings": {"neural": "llm", "neural_settings": settings}},
        ):
            with pytest.raises(rayem.InputError, match="base_url") as refusal:
                rayem.sweep(SMALL | {"matchers": [matcher]}, out=tmp_path / "run")
            assert "hidden" not in str(refusal.value)
    assert not server.received
    assert not files_with("hidden", tmp_path)


def test_a_credential_in_the_service_of_a_users_matcher_is_not_shown(tmp_path, capfd):
    class Own(rayem.PaidMatcher):
        service = "http://127.0.0.1/match?subscription=" + "hidden"[::-1]

        def question(self, left, right):
            return [left["title"], right["title"]]

        def ask(self, question):
            raise rayem.TryAgainError(f"no answer from {self.service}", 0)

    planned = rayem.sweep(SMALL, matchers=[Own], dry_run=True, out=tmp_path / "run")
    assert planned.requests["service"].to_list() == ["http://127.0.0.1/match?***"]
    with pytest.raises(rayem.RunError, match=r"match\?\*\*\* did not answer") as failure:
        Own(rayem.PaidSettings(retries=0)).score(
            rayem.Pairs(rayem.Records(pl.DataFrame({"title": ["a", "b"]})), [0], [1])
        )
    assert "neddih" not in str(failure.value) + "".join(capfd.readouterr())


def test_two_servers_with_one_model_name_have_their_own_answers():
    with StandIn() as first, StandIn(lambda number, body: (200, {}, completion("Yes"))) as second:
        for _ in range(2):
            assert llm(first.url).score(PAIRS).min() < 0.5
            assert llm(second.url).score(PAIRS).tolist() == [1] * 30
    assert len(first.times) == len(second.times) == 30


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_stored_answers_are_kept_for_their_server_alone(version, tmp_path, monkeypatch, capfd):
    """The answers in v2 name no server, so the first that asks for them adopts them, with a notice."""
    (tmp_path / "cache").mkdir()
    shutil.copy(FIXTURES / version / "answers.sqlite", tmp_path / "cache")
    expected = pl.read_parquet(FIXTURES / version / "scores.parquet")["llm"].to_list()
    with monkeypatch.context() as patch:
        patch.setattr(Llm, "ask", None)
        for is_first in (True, False):
            assert scores_of(FIXTURES / version / "models" / "llm", version) == pytest.approx(expected)
            assert ("did not note their server" in capfd.readouterr().err) == (is_first and version == "v2")
    with StandIn(lambda number, body: (200, {}, completion("Yes"))) as second:
        assert set(scores_of(stored_model(tmp_path / "model", base_url=second.url))) == {1}
