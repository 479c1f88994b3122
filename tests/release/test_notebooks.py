import nbformat
import pytest
from nbclient import NotebookClient

from tests.conftest import ROOT

SHOWN = {"open-world-gap": "vegaEmbed", "audit-a-matcher": "Who is served worst?", "compare-runs": "headline/valid_f1"}
SHOWN |= {"forecast-and-resolve": "Where are matches lost?", "audit-with-few-labels": "Its precision is"}


@pytest.mark.parametrize("file", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda file: file.stem)
def test_a_notebook_runs(file, tmp_path):
    notebook = nbformat.read(file, as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any(SHOWN[file.stem] in output.get("data", {}).get("text/html", "") for output in outputs)
    assert not any("Traceback" in output.get("text", "") for output in outputs)
