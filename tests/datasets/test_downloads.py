import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

import rayem
from rayem.datasets.catalog.downloads import Download, downloads, fetch

CONTENT = bytes(range(256)) * 1000
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()
OWN = Download("own/set", "", "", "owner/repo", "commit", {"a.bin": ["a b.bin", CHECKSUM], "c.bin": ["c", CHECKSUM]})
FIRST, SECOND = "/owner/repo/commit/a b.bin", "/owner/repo/commit/c"


def served(download, folder):
    place = f"/{download.repository}/{download.commit}"
    return {f"{place}/{path}": (folder / name).read_bytes() for name, (path, _) in download.files.items()}


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            own.asked.append(unquote(self.path))
            body = own.files[unquote(self.path)]
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:100_000] if self.path == own.cut else body)

        def log_message(self, *arguments):
            pass

    own = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    own.files = {FIRST: CONTENT, SECOND: CONTENT}
    own.asked = []
    own.cut = None
    threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("RAYEM_DATA_URL", f"http://127.0.0.1:{own.server_port}")
    monkeypatch.setenv("RAYEM_CACHE", str(tmp_path))
    yield own
    own.shutdown()
    own.server_close()


def test_a_broken_download_resumes_and_is_then_cached(server):
    server.cut = SECOND
    with pytest.raises(rayem.InputError, match="again to resume"):
        fetch(OWN)
    assert [file.name for file in OWN.folder.iterdir()] == ["a.bin"]
    server.cut = None
    assert (fetch(OWN) / "c.bin").read_bytes() == CONTENT
    fetch(OWN)
    assert server.asked == [FIRST, SECOND, SECOND]


def test_a_damaged_copy_is_fetched_again(server):
    (fetch(OWN) / "a.bin").write_bytes(b"damaged")
    assert (fetch(OWN) / "a.bin").read_bytes() == CONTENT


def test_a_wrong_checksum_is_never_kept(server):
    server.files = dict.fromkeys(server.files, b"something else")
    with pytest.raises(rayem.InputError, match="pinned checksum"):
        fetch(OWN)
    assert not list(OWN.folder.iterdir())


@pytest.mark.parametrize("name", ["ember/shoes", "magellan/structured-beer", "wdc-lspc/cameras", "fairem/cricket"])
def test_the_pinned_sets_arrive_under_their_usual_names(server, real_data, command, name):
    server.files = served(downloads()[name], real_data / name)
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
    server.files = served(downloads()[name], folder)
    inspection = rayem.inspect(name)
    assert (inspection.records, inspection.entities) == sizes
