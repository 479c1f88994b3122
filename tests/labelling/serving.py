"""The real command, and its page's server as a browser would use it."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import requests

from tests.labelling.sessions import Simulated

RAYEM = Path(sys.executable).with_name("rayem")


class Page:
    def __init__(self, process, address):
        self.process = process
        self.address = address

    def state(self):
        states = iter(lambda: requests.get(f"{self.address}state").json(), None)
        return next(state for state in states if not state.get("busy"))

    def post(self, path, **body):
        return requests.post(self.address + path, json=body).json()

    def answer_all(self):
        """Answer as the simulated reviewer does, finish, and wait for the command to end well."""
        entities = Simulated().entities
        while question := self.state().get("question"):
            (ids,) = (field["values"] for field in question["fields"] if field["name"] == "record_id")
            left, right = (entities["".join(text for text, _ in pieces)] for pieces in ids)
            self.post("answer", question=question["id"], label="yes" if left == right else "no")
        self.post("finish")
        assert "finished" in self.state()
        assert requests.get(f"{self.address}report").ok
        self.process.communicate(timeout=120)
        assert self.process.returncode == 0


@contextmanager
def served(folder, *arguments, program=RAYEM):
    command = list(map(str, [program, *arguments]))
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\S+", line) for line in process.stdout)
            yield Page(process, next(filter(None, found)).group())
        finally:
            process.kill()
