"""Downloads, from a mirror that the tests run on the loopback interface."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
from huggingface_hub import constants, file_download, utils

import cged
from cged.models.layers import hub
from cged.models.layers.hub import DownloadError, fetch_base_model
from cged.models.store.directory import ModelDirectory
from tests.samples import ROOT

COMMIT, BASE = "c0ffee" * 6 + "c0de", "someone/base"


class MirrorHandler(BaseHTTPRequestHandler):
    def handle(self):
        if self.rfile.peek(1)[:1] == b"\5":  # it also acts as a SOCKS5 proxy to itself
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            self.server.proxied_requests.append(self.rfile.read(10))
            self.wfile.write(b"\5\0\0\1" + bytes(6))
        super().handle()

    def do_HEAD(self):
        server, token = self.server, self.headers["Authorization"]
        server.requests.append((self.path, token))
        repository, _, rest = self.path[1:].partition("/resolve/")
        path = server.root / repository / rest.partition("/")[2]
        content = path.read_bytes() if path.is_file() else b""
        status = 401 if server.is_private and not token else 200 if content else 404
        status = server.failures.pop((self.command, path.name), status)
        self.send_response(status)
        if status == 404 and server.sends_error_codes:
            is_known = (server.root / repository).exists()
            self.send_header("X-Error-Code", "EntryNotFound" if is_known else "RepoNotFound")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        # A mirror passes on these headers, which direct a client to fetch the file elsewhere.
        self.send_header("X-Xet-Hash", "0" * 64)
        self.send_header("X-Xet-Refresh-Route", f"{server.url}/xet")
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), MirrorHandler)
    server.root, server.requests, server.proxied_requests = tmp_path / "mirror", [], []
    server.failures, server.is_private, server.sends_error_codes = {}, False, True
    (server.root / BASE).mkdir(parents=True)
    for name, size in {"config.json": 2, "vocab.txt": 9, "model.safetensors": 2_000_000}.items():
        (server.root / BASE / name).write_bytes(b"x" * size)
    server.url = f"http://127.0.0.1:{server.server_port}"
    for name, value in {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_XET": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": False,
    }.items():
        monkeypatch.setattr(constants, name, value)
    for name in ("all_proxy", "http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("HF_TOKEN", "hf_test")
    monkeypatch.setattr(hub, "_RETRY_DELAYS", (0, 0))
    monkeypatch.setattr(file_download, "xet_get", None)
    monkeypatch.chdir(tmp_path)
    huggingface_hub.close_session()  # a session keeps the proxy settings
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    huggingface_hub.close_session()
    server.shutdown()
    server.server_close()


def test_fetch_base_model_shows_progress(mirror, caplog, capsys, monkeypatch):
    utils.disable_progress_bars()  # as the training code does
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with caplog.at_level("INFO", "cged"):
        directory = fetch_base_model(BASE, None, tokenizer=True)
    assert directory.name == COMMIT
    assert {p.name for p in directory.iterdir()} == {
        "config.json",
        "model.safetensors",
        "vocab.txt",
    }
    assert "downloading someone/base (2 MB)" in caplog.text
    assert "2.00M" in capsys.readouterr().err


@pytest.mark.parametrize("revision", [None, COMMIT])
def test_fetch_base_model_cached(revision, mirror):
    directory = fetch_base_model(BASE, revision, tokenizer=True)
    mirror.requests.clear()
    assert fetch_base_model(BASE, revision, tokenizer=True) == directory
    assert mirror.requests == []


def test_fetch_base_model_dead_connection(mirror, monkeypatch):
    fetch_base_model(BASE, COMMIT, weights=False)
    mirror.requests.clear()
    monkeypatch.setattr(MirrorHandler, "do_HEAD", lambda self: mirror.requests.append(self.path))
    with pytest.raises(DownloadError, match=r"model\.safetensors is not in the cache.*HF_ENDPOINT"):
        fetch_base_model(BASE, COMMIT)
    assert len(mirror.requests) == 1


@pytest.mark.parametrize(
    ("method", "status"), [("HEAD", 429), ("HEAD", 503), ("HEAD", 522), ("GET", 503)]
)
def test_fetch_base_model_retries(method, status, mirror):
    mirror.failures[method, "model.safetensors"] = status
    assert (fetch_base_model(BASE, None) / "model.safetensors").stat().st_size == 2_000_000
    assert not mirror.failures


def test_fetch_base_model_through_socks_proxy(mirror, monkeypatch):
    monkeypatch.setenv("all_proxy", mirror.url.replace("http", "socks5"))
    assert (fetch_base_model(BASE, None) / "model.safetensors").is_file()
    assert len(mirror.proxied_requests) == len(mirror.requests)


@pytest.mark.parametrize("is_private", [False, True])
def test_fetch_base_model_token(is_private, mirror):
    mirror.is_private = is_private
    assert (fetch_base_model(BASE, None) / "model.safetensors").is_file()
    assert any(token for _, token in mirror.requests) == is_private


def test_fetch_base_model_beside_owner_directory(mirror, tmp_path):
    shutil.copytree(mirror.root / BASE, mirror.root / hub.DEFAULT_BASE_MODEL)
    (tmp_path / "google-bert").mkdir()
    assert fetch_base_model(hub.DEFAULT_BASE_MODEL, None).name == COMMIT


def test_fetch_base_model_damaged_weights(mirror):
    path = fetch_base_model(BASE, None) / "model.safetensors"
    path.write_bytes(b"x" * 1_000_000 + bytes(1_000_000))
    with pytest.raises(cged.InputError, match=r"is damaged: its SHA-256.*delete .*someone--base "):
        fetch_base_model(BASE, None)


def test_fetch_base_model_damaged_copy_of_default(mirror, tmp_path):
    snapshots = tmp_path / "cache/models--google-bert--bert-base-chinese/snapshots"
    shutil.copytree(mirror.root / BASE, snapshots / hub.DEFAULT_BASE_REVISION)
    with pytest.raises(cged.InputError, match="is damaged: its SHA-256"):
        fetch_base_model(hub.DEFAULT_BASE_MODEL, hub.DEFAULT_BASE_REVISION)


def test_fetch_base_model_bare_404(mirror):
    mirror.sends_error_codes = False
    assert (fetch_base_model(BASE, None, tokenizer=True) / "vocab.txt").is_file()


def test_fetch_base_model_huge_timeout(mirror, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    assert (fetch_base_model(BASE, None) / "model.safetensors").is_file()


def test_fetch_base_model_unknown_repository(mirror):
    with pytest.raises(cged.InputError, match="nor a repository that you can access"):
        fetch_base_model("someone/else", None)


def test_model_directory_from_repository(mirror):
    stored = shutil.copytree(ROOT / "tests/stored/v1/nmt", mirror.root / "someone/rewriter")
    directory = ModelDirectory("someone/rewriter")
    assert (directory.name, directory.shapes) == ("rewriter", ModelDirectory(stored).shapes)
    mirror.requests.clear()
    assert ModelDirectory(f"someone/rewriter@{COMMIT}:nmt").path == directory.path
    assert mirror.requests == []


@pytest.mark.parametrize("reference", ["models/mine", "./other/mine", "a/b/c", "mine"])
def test_model_directory_mistyped_path(reference, mirror):
    with pytest.raises(cged.InputError, match="neither a model directory"):
        ModelDirectory(reference)
    assert mirror.requests == []


def test_diagnose_without_download(mirror, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("CGED_CACHE", str(tmp_path / "graphs"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    message = cli("diagnose", "--text", "你好。", code=2).err
    assert f"needs a download: cannot load {hub.DEFAULT_BASE_MODEL}" in message
    assert "With no download, you can use --fast" in message
