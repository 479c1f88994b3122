"""Control groups are laid out in a temporary folder, as Linux shows them."""

import psutil
import pytest

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.runtime import container
from rayem.storage import Location

UNLIMITED = "9223372036854771712"


@pytest.fixture
def lay_out(tmp_path, monkeypatch):
    def write(own, files):
        for name, text in (files | {"own": own}).items():
            Location.of(tmp_path / name).write(f"{text}\n".encode())

    monkeypatch.setattr(container, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(container, "_ALL_GROUPS", tmp_path)
    return write


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/", {"memory.max": 500}, 500),
        ("0::/", {"memory.max": "max"}, None),
        ("0::/pod/box", {"pod/memory.max": 300, "pod/box/memory.max": "max"}, 300),
        ("4:memory:/docker/unseen\n1:cpu:/\n0::/", {"memory/memory.limit_in_bytes": 400}, 400),
        ("4:memory:/job", {"memory/memory.limit_in_bytes": UNLIMITED, "memory/job/memory.limit_in_bytes": 200}, 200),
        ("4:memory:/", {"memory/memory.limit_in_bytes": UNLIMITED}, None),
    ],
)
def test_the_lowest_limit_holds(lay_out, own, files, expected):
    lay_out(own, files)
    assert container.memory_limit() == (expected or psutil.virtual_memory().total)


def test_a_system_without_control_groups_has_the_machines_memory(lay_out):
    assert container.memory_limit() == psutil.virtual_memory().total


def test_a_table_that_the_container_cannot_hold_is_refused(lay_out):
    lay_out("0::/", {"memory.max": 500_000_000})
    with pytest.raises(rayem.InputError, match=r"container has 0\.5 GB"):
        rayem.candidates(generate_demo(100))
