"""Batches, with work that only copies text."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearsee import MediaError
from hearsee.batch.naming import output_paths
from hearsee.batch.options import BatchOptions
from hearsee.batch.runner import Batch
from hearsee.batch.work import Item


@dataclass
class Shout:
    ending: str = "!"
    meanwhile: object = None
    errors: list = field(default_factory=list)

    def recipe(self):
        return self.ending, [Path("model")]

    def load(self, notify, threads=None):
        return Path("model").read_text()

    def run(self, model, items, progress):
        for item in items:
            item.outputs["text"].write_text(text := model + Path(item.source).read_text().upper() + self.ending)
            if self.meanwhile:
                self.meanwhile()
            yield MediaError(f"{item.source}: is bad") if "BAD" in text else None

    def begin(self, stage): ...

    def count(self, done, total): ...

    def report(self, error):
        self.errors.append(str(error))


def run(work=None, sources=("a.wav", "b.wav"), **options):
    work = work or Shout()
    paths = output_paths(sources, None, [".txt"] * len(sources))
    items = [Item(source, {"text": path}) for source, path in zip(sources, paths, strict=True)]
    summary = Batch(work, BatchOptions(**options), work).run(items)
    return summary.done, summary.unchanged, *work.errors


def files():
    return {str(one): one.read_text() for one in Path().rglob("*") if one.is_file() and one.suffix == ".txt"}


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"a.wav": "a", "b.wav": "b", "model": ""}.items():
        Path(name).write_text(text)


def test_a_rerun_skips_only_what_is_unchanged():
    assert [run(), run()] == [(2, 0), (0, 2)]
    before = Path("a.wav").stat()
    Path("a.wav").write_text("c")
    os.utime("a.wav", ns=(before.st_atime_ns, before.st_mtime_ns))  # as a copy that keeps times does
    assert (run(), files()) == ((1, 1), {"a.txt": "C!", "b.txt": "B!"})
    Path("b.txt").unlink()
    assert [run(), run(Shout("?"))] == [(1, 1), (2, 0)]
    Path("model").write_text(">")
    assert (run(Shout("?")), files()) == ((2, 0), {"a.txt": ">C?", "b.txt": ">B?"})


def test_someone_else_s_or_an_edited_file_is_replaced_only_on_request():
    Path("a.txt").write_text("mine")
    assert run() == (1, 0, "a.txt: is there already; move it, or pass --overwrite")
    Path("b.txt").write_text("edited")
    assert run()[:2] == (0, 1)
    assert "b.txt: has been edited" in run(Shout("?"))[-1]
    assert files() == {"a.txt": "mine", "b.txt": "edited"}
    assert (run(overwrite=True), files()) == ((2, 0), {"a.txt": "A!", "b.txt": "B!"})
    Path("a.txt").write_text("mine")  # from a backup
    assert (run(Shout("?"))[0], files()["a.txt"]) == (1, "mine")


def test_a_file_that_appears_during_the_work_is_kept():
    assert run(Shout(meanwhile=lambda: Path("a.txt").write_text("mine")))[0] == 1
    assert files() == {"a.txt": "mine", "b.txt": "B!"}


def test_a_bad_input_keeps_its_old_output_and_the_rest_go_on():
    run()
    Path("a.wav").write_text("bad")
    assert (run(Shout("?")), files()) == ((1, 0, "a.wav: is bad"), {"a.txt": "A!", "b.txt": "B?"})


def test_two_inputs_never_share_a_name_even_in_separate_runs():
    Path("a.mp3").write_text("m")
    assert [run(sources=["a.wav"]), run(sources=["a.mp3"]), run(sources=["a.mp3"])] == [(1, 0), (1, 0), (0, 1)]
    assert files() == {"a.txt": "A!", "a.mp3.txt": "M!"}


def test_recordings_of_one_name_from_folders_that_are_gone_keep_their_outputs():
    for day in "xyz":
        Path(day).mkdir()
        Path(day, "r.wav").write_text(day)
        [path] = output_paths([f"{day}/r.wav"], Path("out"), [".txt"])
        Batch(Shout(), BatchOptions(), Shout()).run([Item(f"{day}/r.wav", {"text": path})])
        Path(day, "r.wav").unlink()
    assert files() == {"out/r.txt": "X!", "out/r.wav.txt": "Y!", "out/r.wav.2.txt": "Z!"}


@given(
    st.sets(
        st.sampled_from(["x.wav", "x.mp3", "X.ogg", "x.wav.mp3", "x", "d/x.wav", "e/d/x.wav", "x.txt.wav"]), min_size=1
    )
)
def test_names_differ_whatever_the_inputs(sources):
    for folder in (None, Path("out")):
        paths = output_paths(sorted(sources), folder, [".txt"] * len(sources))
        assert len({str(one).casefold() for one in paths}) == len(sources)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_a_killed_run_leaves_no_output_and_the_next_clears_up():
    script = f"""import os, runpy
batch = runpy.run_path({__file__!r})
batch["run"](batch["Shout"](meanwhile=lambda: os.path.exists("a.txt") and os.kill(os.getpid(), 9)))"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert sorted(one.name for one in Path().glob("[!.]*.txt")) == ["a.txt"]
    assert (run(), files(), list(Path().glob(".hearsee*"))) == ((1, 1), {"a.txt": "A!", "b.txt": "B!"}, [])
