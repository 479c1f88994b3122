import pytest
import requests
import yaml

import rayem
from rayem.notices import Notices
from rayem.tracking.runs import Tracker
from tests.cluster.servers import Machine, free_port
from tests.conftest import ROOT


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
