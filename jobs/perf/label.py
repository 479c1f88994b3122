"""How long a reviewer waits in `rayem label`, beside a request that does no work. The reviewer is simulated.

python -m jobs.perf.label RECORDS ID ENTITY [TEACH [CHECK]]

RECORDS is a Parquet file, and ID and ENTITY are its columns of ids and of true entities.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import requests


def settled(address: str, state: dict[str, Any]) -> dict[str, Any]:
    while state.get("busy"):
        state = requests.get(f"{address}state").json()
    return state


def waits(address: str, entities: dict[str, Any]) -> list[float]:
    """Answer every question at once, and return the seconds from each answer to the next question."""
    state, seconds = settled(address, {"busy": True}), []
    while question := state.get("question"):
        (ids,) = (field["values"] for field in question["fields"] if field["name"] == "record_id")
        left, right = (entities["".join(text for text, _ in pieces)] for pieces in ids)
        started = time.perf_counter()
        answer = {"question": question["id"], "label": "yes" if left == right else "no"}
        state = settled(address, requests.post(f"{address}answer", json=answer).json())
        seconds.append(time.perf_counter() - started)
    return seconds


def described(seconds: list[float]) -> str:
    return f"median {np.median(seconds):.3f} s, longest {max(seconds):.3f} s"


if __name__ == "__main__":
    file, id_column, entity = sys.argv[1:4]
    teach, check = map(int, [*sys.argv[4:], "400", "400"][:2])
    records = pl.read_parquet(file)
    with tempfile.TemporaryDirectory() as folder:
        records.drop(entity).write_parquet(f"{folder}/records.parquet")
        flags = ["--id", id_column, "--teach", str(teach), "--check", str(check), "--out", "out"]
        command = [str(Path(sys.executable).with_name("rayem")), "label", "records.parquet", *flags]
        started = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
            assert run.stdout
            try:
                address = next(filter(None, (re.search(r"http://127\S+", line) for line in run.stdout))).group()
                settled(address, {"busy": True})
                print(f"The first question: {time.perf_counter() - started:.1f} s", flush=True)
                idle = [requests.get(f"{address}page.css").elapsed.total_seconds() for _ in range(20)]
                seconds = waits(address, dict(records.select(pl.col(id_column).cast(pl.String), entity).rows()))
            finally:
                run.terminate()
    print(f"A request that does no work: {described(idle)}\nTeaching: {described(seconds[: teach - 1])}")
    if check:
        print(f"Resolving and drawing the checks: {seconds[teach - 1]:.1f} s\nChecks: {described(seconds[teach:-1])}")
