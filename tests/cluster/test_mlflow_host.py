import re

import polars as pl
import pytest
import requests
import yaml
from selenium.webdriver.support.wait import WebDriverWait

import rayem
from rayem.notices import Notices
from rayem.tracking.runs import Tracker
from tests.cluster.servers import Machine, free_port
from tests.conftest import ROOT
from tests.reporting.browser import chromium


def test_the_server_for_kubernetes_answers_to_the_name_that_the_job_calls_it_by(tmp_path, monkeypatch):
    _, deployed = yaml.safe_load_all((ROOT / "deploy" / "mlflow.yaml").read_text())
    (allowed,) = [each for each in deployed["spec"]["template"]["spec"]["containers"][0]["args"] if "allowed" in each]
    entrypoint = yaml.safe_load((ROOT / "deploy" / "rayjob.yaml").read_text())["spec"]["entrypoint"]
    name = entrypoint.partition("--tracking-uri http://")[2].split()[0]
    with Machine(tmp_path) as machine:
        machine.start_mlflow(port := free_port(), allowed)
        search = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/search?max_results=1"
        assert [requests.get(search, headers={"Host": each}).status_code for each in (name, "other:5000")] == [200, 403]

        monkeypatch.setattr(
            "mlflow.tracking.request_header.registry.resolve_request_headers", lambda *_: {"Host": "other"}
        )
        with pytest.raises(rayem.InputError, match="add this host and port to its --allowed-hosts"):
            Tracker(f"http://127.0.0.1:{port}", "rayem").connect(Notices())


def test_the_printed_address_opens_on_the_commands_own_runs(tmp_path, capfd):
    pairs = pl.DataFrame({"label": [1, 1, 0, 0]})
    for name in ("earlier-matcher", "latest-matcher"):
        scores = {name: [0.9, 0.1, 0.1, 0.1]}
        rayem.audit(pairs, scores, out=tmp_path / f"{name}-run", tracking_uri=f"sqlite:///{tmp_path}/mlflow.db")
    address = re.findall(r"http://127.0.0.1:5000(/\S+)", capfd.readouterr().err)[-1]
    with Machine(tmp_path) as machine, chromium() as browser:
        machine.start_mlflow(port := free_port())
        browser.set_window_size(2000, 900)
        browser.get(f"http://127.0.0.1:{port}{address}")
        WebDriverWait(browser, 120).until(lambda _: "latest-matcher-run" in browser.page_source)
        assert "earlier-matcher" not in browser.page_source
