"""One contract for a local disk, S3 and Google Cloud Storage, whose folders are only the names of their files."""

import uuid

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rayem
from rayem.errors import DamagedFileError, InputError
from rayem.storage import Location, locked
from tests.cluster.servers import Machine

TREE = {"a.txt": b"a", "empty": b"", "sub/b c%.txt": b"b", "sub/deep/ü.txt": b"c", "sub-2/d.txt": b"d"}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("stores")) as machine, pytest.MonkeyPatch.context() as patch:
        for name, value in machine.start_s3("contract").items():
            patch.setenv(name, value)
        yield {"disk": machine.home / "disk", "s3": "s3://contract", "gs": machine.start_gcs()}


@pytest.fixture(params=["disk", "s3", "gs"])
def folder(request, stores):
    folder = Location.of(stores[request.param]) / uuid.uuid4().hex
    for name, content in TREE.items():
        (folder / name).write(content)
    return folder


def names(folder):
    return [each.name for each in folder.children()]


def test_a_folder_lists_its_files_and_subfolders_but_nothing_hidden(folder):
    (folder / ".hidden" / "file").write(b"")
    assert names(folder) == ["a.txt", "empty", "sub", "sub-2"]
    assert names(folder / "sub") == ["b c%.txt", "deep"]
    assert names(folder / "nowhere") == []
    assert [(folder / name).is_folder() for name in ("sub", "su", "a.txt")] == [True, False, False]
    assert {name: (folder / name).read() for name in TREE} == TREE


def test_a_copy_has_every_subfolder(folder, tmp_path):
    folder.copy_folder_to(there := folder.parent / f"{folder.name}-copy")
    with there.on_disk() as here:
        assert {str(each.relative_to(here)): each.read_bytes() for each in here.rglob("*") if each.is_file()} == TREE
        assert Location.of(here).checksum() == folder.checksum()


def test_removing_takes_a_folder_whole_and_spares_its_namesakes(folder):
    for _ in range(2):
        (folder / "sub").remove()
        (folder / "empty").remove()
    assert names(folder) == ["a.txt", "sub-2"]
    folder.remove()
    assert not folder.exists()


def test_a_table_is_replaced_whole_and_a_missing_one_is_named(folder):
    table = pl.DataFrame({"n": [1, 2]})
    (folder / "a.txt").write_chunks(iter([table, table]), {})
    assert_frame_equal((folder / "a.txt").read_table(), pl.concat([table, table]))
    with pytest.raises(DamagedFileError, match="nowhere"):
        (folder / "nowhere").read_table()


def test_a_file_that_s3_could_not_copy_is_moved(folder, monkeypatch):
    monkeypatch.setattr("rayem.storage.location._LARGEST_S3_COPY", 0)
    (folder / "sub" / "b c%.txt").move_to(folder / "a.txt")
    assert ((folder / "a.txt").read(), names(folder / "sub")) == (b"b", ["deep"])


def test_a_delta_table_is_read_by_its_log(folder, tmp_path):
    for rows in ([1], [2, 3]):
        pl.DataFrame({"id": rows, "entity_id": 1}).write_delta(tmp_path / "delta", mode="overwrite")
    Location.of(tmp_path / "delta").copy_folder_to(folder / "delta")
    assert rayem.inspect(folder / "delta").records == 2


def test_a_second_writer_is_kept_out(folder):
    with locked(folder, print), pytest.raises(InputError, match="another rayem command"), locked(folder, print):
        pass


@pytest.mark.own_ray
def test_a_network_is_trained_stored_and_applied_in_google_cloud_storage(stores, tiny_model, tracking_uri):
    import ray

    settings = {"model": tiny_model, "epochs": 2, "max_length": 32}
    config = {"generate": {"size": 600}, "resources": {"workers": 1, "scoring_actors": 1}}
    config["matchers"] = [{"name": "cross-encoder", "settings": settings}]
    few = {"matches": 20, "train_matches": 20, "test_ratios": 3, "scenarios": "open"}
    model = rayem.train("demo", config=config, out=Location.of(stores["gs"]) / "m", tracking_uri=tracking_uri, **few)
    assert not ray.is_initialized()
    assert names(model.folder) == ["files", "manifest.json", "thresholds.json"]
    pairs = pl.DataFrame(
        {f"{side}_{name}": ["1"] for side in ("left", "right") for name in model.manifest["attributes"]}
    )
    assert 0 < rayem.score(model, pairs)["score"].item() < 1
