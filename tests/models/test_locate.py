import json
import signal
import subprocess
import sys

import pytest
from services import eventually
from support import DATA

from hearsee import ModelError
from hearsee.models.locate import Download, locate
from hearsee.models.stored import StoredModel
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


@pytest.fixture(autouse=True)
def _repository(hub):
    hub.revisions["main"] = COMMIT, FILES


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


def test_content_that_another_repository_shares_is_not_removed(tmp_path):
    (store := tmp_path / "blobs" / "ab").mkdir(parents=True)
    (store / "content").write_bytes(b"weights")
    models = []
    for name in ("first", "second"):
        blobs, snapshot = (tmp_path / f"models--acme--{name}" / one for one in ("blobs", f"snapshots/{COMMIT}"))
        blobs.mkdir(parents=True), snapshot.mkdir(parents=True), (note := tmp_path / f"{name}.json").touch()
        (blobs / "etag").symlink_to(store / "content")
        (snapshot / "model").symlink_to(blobs / "etag")
        models.append(StoredModel(name, {note: Download(name, str(snapshot), ["model"], None)}))
    models[0].remove()
    assert (snapshot / "model").read_bytes() == b"weights"
    models[1].remove()
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []


def test_ctrl_c_ends_a_download_and_leaves_no_part_of_it(hub, tmp_path):
    hub.stalled = "model.safetensors"
    command = [sys.executable, "-m", "hearsee", "transcribe", DATA / "german.opus", "-m", "acme/voice"]
    with subprocess.Popen(command, env=hub.environment) as run:
        eventually(lambda: hub.has_stalled.is_set() and any(tmp_path.rglob("*.incomplete")))
        run.send_signal(signal.SIGINT)
        assert run.wait(10) == 130
    assert list(tmp_path.rglob("*.*.incomplete")) == []  # an older client keeps one that it can resume
