"""A table gets the same result whichever vector instructions its processor has. All records are invented."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import rayem
from tests.cases.value_tables import firms
from tests.labelling.sessions import Simulated, answers_in


def resolve_and_label(out, tracking_uri):
    """Many of these firms have equal names, so the last bit of a similarity decides their order."""
    table = firms()
    model = rayem.train(data=table, whole_table=True, out=out / "model", tracking_uri=tracking_uri)
    rayem.resolve(model, table, out=out / "resolved")
    asking = {"reviewer": Simulated(table), "teach": 100, "check": 40}
    rayem.label(table.drop("entity_id"), out=out / "labelled", tracking_uri=tracking_uri, **asking)


@pytest.mark.slow
def test_links_clusters_and_questions_are_the_same_without_vector_instructions(tmp_path, tracking_uri):
    here, plain = tmp_path / "here", tmp_path / "plain"
    resolve_and_label(here, tracking_uri)

    instructions = " ".join(np.show_config(mode="dicts")["SIMD Extensions"]["found"])
    older = {"NPY_DISABLE_CPU_FEATURES": instructions, "OPENBLAS_CORETYPE": "Nehalem"}
    command = [sys.executable, "-m", "tests.test_processors", plain, tracking_uri]
    subprocess.run(command, cwd=Path(__file__).parents[1], env=os.environ | older, check=True)

    for name in ("resolved/links/*.parquet", "resolved/clusters.parquet", "labelled/clusters.parquet"):
        assert pl.read_parquet(here / name).equals(pl.read_parquet(plain / name)), name
    assert answers_in(here / "labelled").equals(answers_in(plain / "labelled"))


if __name__ == "__main__":
    resolve_and_label(Path(sys.argv[1]), sys.argv[2])
