"""A stand-in for the Hugging Face hub."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Hub(BaseHTTPRequestHandler):
    """Serves one repository, and refuses the rest."""

    def do_GET(self):
        self.server.requests.append(self.path)
        path, revisions = self.path.partition("?")[0], self.server.revisions
        place = next(
            (path.partition(f"/{one}/")[2] for one in ("resolve", "revision", "tree") if f"/{one}/" in path), "main"
        )
        revision, _, name = place.partition("/")
        found = revisions.get(revision) or next((one for one in revisions.values() if one[0] == revision), None)
        commit, files = found or ("", {})
        listing = [{"type": "file", "path": name, "size": len(body), "oid": "0" * 40} for name, body in files.items()]
        info = {"id": self.server.repository, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
        body = files.get(name) or json.dumps(listing if "/tree/" in path else info).encode()
        if self.server.repository not in path:
            self.send_error(403)
            return
        self.send_response(200 if found else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header(*("X-Repo-Commit", commit) if found else ("X-Error-Code", "RevisionNotFound"))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.end_headers()
        if self.command == "GET" and name == self.server.stalled:
            self.server.has_stalled.set()
            self.rfile.read(1)  # until the client leaves
        elif self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, empty_cache):
    """A local hub, and a function that runs Python against it. Fill its `revisions` with (commit, files) pairs."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.revisions, server.repository = [], {}, "acme/voice"
        server.stalled, server.has_stalled = None, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        places = {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_CACHE": str(tmp_path / "hf" / "hub")}
        environment = os.environ | places | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        environment["HF_HUB_ETAG_TIMEOUT"] = "10"
        server.environment = environment
        server.python = lambda *arguments, check=True: subprocess.run(
            [sys.executable, *arguments], env=environment, capture_output=True, text=True, check=check
        )
        yield server
        server.shutdown()
