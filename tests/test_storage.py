import errno
import json
import threading
import time
from pathlib import Path

import polars as pl
import pytest
from pyarrow import fs

import rayem
from rayem import InputError
from rayem.errors import without_credentials
from rayem.storage import FORMAT_VERSIONS, Location, finished, location, locked, locks, read_manifest, write_manifest


@pytest.mark.parametrize("kind", FORMAT_VERSIONS)
def test_a_newer_format_gets_a_message(tmp_path, kind):
    write_manifest(Location.of(tmp_path), kind, {}, complete=False)
    assert read_manifest(Location.of(tmp_path), kind)["format_version"] == FORMAT_VERSIONS[kind]
    assert read_manifest(Location.of(tmp_path), "other") is None
    (tmp_path / "manifest.json").write_text(json.dumps({"format": f"rayem.{kind}", "format_version": 99}))
    with pytest.raises(InputError, match="Upgrade rayem"):
        finished(Location.of(tmp_path), kind)


def test_a_local_location_serves_as_a_path(tmp_path):
    (file := Location.of(tmp_path) / "a b.txt").write(b"text")
    assert Path(file).read_text() == "text"


def test_a_uri_keeps_its_options_at_the_end():
    child = Location.of("s3://bucket/runs/?region=x") / "a b"
    assert (child.uri, child.name) == ("s3://bucket/runs/a%20b?region=x", "a b")
    assert child.parent.uri == "s3://bucket/runs?region=x"


@pytest.mark.parametrize(
    "uri", ["s3://key:hid/den@bucket/a", "gs://bucket/a?access_token=hidden", "abfs://c/a?sv=1&sig=hidden"]
)
def test_a_credential_in_a_uri_is_refused_and_not_repeated(uri):
    with pytest.raises(InputError, match="holds a credential") as refusal:
        Location.of(uri)
    assert "hid" not in str(refusal.value)


@pytest.mark.parametrize("uri", ["abfs://box@account.dfs.core.windows.net/a", "hdfs://host:8020/me@home", "/a:b@c"])
def test_other_uris_are_left_alone(uri):
    assert without_credentials(uri) == uri


def test_a_file_above_the_limit_of_an_s3_copy_is_written_and_moved(tmp_path, monkeypatch):
    class LimitedS3(fs.LocalFileSystem):
        type_name = "s3"

        def move(self, source, target):
            if Path(source).stat().st_size > 2000:
                raise OSError("The specified copy source is larger than the maximum allowable size")
            super().move(source, target)

    monkeypatch.setattr(location, "_LARGEST_S3_COPY", 2000)
    monkeypatch.setattr(location, "_filesystem", lambda uri: (LimitedS3(), str(tmp_path)))
    bucket = Location.of("s3://bucket")
    for rows in (1, 5000):
        table = pl.DataFrame({"n": range(rows)})
        (bucket / "first").write_chunks(iter([table]), {})
        (bucket / "first").move_to(bucket / "second")
        assert (bucket / "second").read_table().equals(table)
        assert [file.name for file in tmp_path.iterdir()] == ["second"]
    assert (bucket / "second").size() > 2000


def test_two_commands_cannot_share_an_output(tmp_path):
    out = Location.of(tmp_path / "run")
    with locked(out, print), pytest.raises(InputError, match="another rayem command"), locked(out, print):
        pass


def test_of_leases_taken_at_once_no_two_overlap(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.02)
    inside, seen = [], []

    def contend():
        try:
            with locks._lease(Location.of(tmp_path), print):
                inside.append(1)
                time.sleep(0.05)
                seen.append(len(inside))
                inside.pop()
        except TimeoutError:
            pass

    for count in (6, 6, 1):
        threads = [threading.Thread(target=contend) for _ in range(count)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    assert set(seen) == {1}


@pytest.mark.slow
def test_a_full_disk_loses_no_finished_work(small_benchmark, tracking_uri, tmp_path, cluster, monkeypatch):
    def full(self, table):
        raise OSError(errno.ENOSPC, "No space left on device")

    def kept():
        return {
            file: file.stat().st_mtime_ns
            for kind in ("models", "scores")
            for file in (tmp_path / kind).rglob("*.*")
            if file.name != "manifest.json"
        }

    flags = {"data": small_benchmark, "train_ratios": 3, "out": tmp_path, "tracking_uri": tracking_uri}
    with monkeypatch.context() as patch:
        patch.setattr(Location, "write_table", full)
        with pytest.raises(rayem.RunError, match=r"No space left.*Finished work is kept"):
            rayem.sweep(**flags)
    with pytest.raises(InputError, match="did not finish"):
        rayem.gate(tmp_path, min_f1=0)
    before = kept()
    assert rayem.sweep(**flags).results.height == 16
    assert before
    assert kept() == before
