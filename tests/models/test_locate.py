import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hearsee import ModelError
from hearsee.models.locate import locate
from hearsee.stt.whisper.sources import HUB_IDS, choose_files

COMMIT = "a" * 40
FILES = {
    "config.json": b"{}",
    "tokenizer.json": b"{ }",
    "model.safetensors": b"weights",
    "pytorch_model.bin": b"pickle",
    "README.md": b"---\nlicense: mit\n---\n",
}
LOCATE = """
import sys
from hearsee import ModelError
from hearsee.models.locate import locate
from hearsee.stt.whisper.sources import choose_files
try:
    print(*sorted(path.name for path in locate(sys.argv[1], {}, choose_files)[1].iterdir()))
except ModelError as error:
    print(error)
"""


class Hub(BaseHTTPRequestHandler):
    """Serves one repository, acme/voice, and refuses the rest."""

    def do_GET(self):
        self.server.requests.append(self.path)
        listing = [{"type": "file", "path": name, "size": len(body), "oid": "0" * 40} for name, body in FILES.items()]
        info = {"id": "acme/voice", "sha": COMMIT, "siblings": [{"rfilename": name} for name in FILES]}
        body = (
            FILES.get(self.path.rpartition("/")[2]) or json.dumps(listing if "/tree/" in self.path else info).encode()
        )
        self.send_response(200 if "acme/voice" in self.path else 403)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, empty_cache):
    """A local hub, and a function that runs Python against it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        places = {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_CACHE": str(tmp_path / "hf" / "hub")}
        environment = os.environ | places | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        environment["HF_HUB_ETAG_TIMEOUT"] = "10"
        server.python = lambda *arguments: subprocess.run(
            [sys.executable, *arguments], env=environment, capture_output=True, text=True, check=True
        )
        yield server
        server.shutdown()


def test_a_download_takes_only_what_is_needed_and_is_not_asked_for_again(hub):
    first = hub.python("-c", LOCATE, "acme/voice")
    assert (first.stdout, first.stderr) == ("README.md config.json model.safetensors tokenizer.json\n", "")
    hub.requests.clear()
    assert hub.python("-c", LOCATE, "acme/voice").stdout == first.stdout
    assert hub.requests == []


def test_models_are_listed_and_removed_and_then_fetched_anew(hub, tmp_path):
    hub.python("-c", LOCATE, "acme/voice")
    listed = json.loads(hub.python("-m", "hearsee", "models", "--json").stdout)
    assert listed == [{"name": "acme/voice", "license": "mit", "downloaded_bytes": 12, "compiled_bytes": 0}]
    hub.python("-m", "hearsee", "models", "remove", "acme/voice")
    assert json.loads(hub.python("-m", "hearsee", "models", "--json").stdout) == []
    assert not any(path.read_bytes() == b"weights" for path in (tmp_path / "hf").rglob("*") if path.is_file())
    assert "model.safetensors" in hub.python("-c", LOCATE, "acme/voice").stdout


def test_a_refusal_says_how_to_go_on(hub):
    message = hub.python("-c", LOCATE, "acme/private").stdout
    assert (
        message == "acme/private: the hub refused with HTTP 403; try again later, or pass a local folder as the model\n"
    )


def test_a_mistyped_size_lists_the_sizes():
    with pytest.raises(ModelError, match=r"^smal: .*tiny, base, small"):
        locate("smal", HUB_IDS, choose_files)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["config.json", "tokenizer.json", "pytorch_model.bin"], "pickle"),
        (["config.json", "tokenizer.json", "model.bin"], "CTranslate2"),
        (["config.json", "tokenizer.json", "model-00001-of-00002.safetensors"], "1 shards"),
        (["config.json", "model.safetensors"], "no tokenizer.json"),
    ],
)
def test_an_incomplete_checkpoint_names_what_it_lacks(names, cause):
    with pytest.raises(ModelError, match=cause):
        choose_files(names, "folder")
