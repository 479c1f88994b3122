import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

import rayem
from rayem.datasets.catalog.downloads import Download, RemoteFile, downloads, fetch

CONTENT = bytes(range(256)) * 1000
ONE_FILE = Download(
    "own/set", "", "", (RemoteFile("a.bin", "owner/repo/commit/a b.bin", hashlib.sha256(CONTENT).hexdigest()),)
)


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            own.starts.append(start)
            body = own.files[unquote(self.path)][start:]
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: own.cut_after])

        def log_message(self, *arguments):
            pass

    own = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    own.files, own.starts, own.cut_after = {"/owner/repo/commit/a b.bin": CONTENT}, [], None
    threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("RAYEM_DATA_URL", f"http://127.0.0.1:{own.server_port}")
    monkeypatch.setenv("RAYEM_CACHE", str(tmp_path))
    yield own
    own.shutdown()
    own.server_close()


def test_a_broken_download_resumes_and_is_then_cached(server):
    server.cut_after = 100_000
    with pytest.raises(rayem.InputError, match="again to resume"):
        fetch(ONE_FILE)
    server.cut_after = None
    assert (fetch(ONE_FILE) / "a.bin").read_bytes() == CONTENT
    assert server.starts[0] == 0 < server.starts[1] <= 100_000
    fetch(ONE_FILE)
    assert len(server.starts) == 2


def test_a_damaged_copy_is_fetched_again(server):
    (fetch(ONE_FILE) / "a.bin").write_bytes(b"damaged")
    assert (fetch(ONE_FILE) / "a.bin").read_bytes() == CONTENT


def test_a_wrong_checksum_is_never_kept(server):
    server.files = dict.fromkeys(server.files, b"something else")
    with pytest.raises(rayem.InputError, match="pinned checksum"):
        fetch(ONE_FILE)
    assert not list(ONE_FILE.folder.glob("*a.bin*"))


@pytest.mark.parametrize("name", ["ember/shoes", "magellan/structured-beer", "wdc-lspc/cameras", "fairem/cricket"])
def test_the_pinned_sets_arrive_under_their_usual_names(server, real_data, command, name):
    server.files = {f"/{file.path}": (real_data / name / file.name).read_bytes() for file in downloads()[name].files}
    status, out, _ = command("data", "get", name)
    assert (status, out.strip()) == (0, rayem.data("list").filter(name=name)["path"].item())
    assert {file.name for file in downloads()[name].folder.glob("[!.]*")} == {
        file.name for file in (real_data / name).iterdir()
    }


@pytest.mark.parametrize(
    ("name", "sizes"), [("abt-buy", (2152, 1076)), ("amazon-google", (4393, 3290)), ("people", (50_578, 5156))]
)
def test_whole_tables_have_a_name(server, real_data, name, sizes):
    folder = real_data / "tables" / name
    server.files = {f"/{file.path}": (folder / file.name).read_bytes() for file in downloads()[name].files}
    inspection = rayem.inspect(name)
    assert (inspection.records, inspection.entities) == sizes
