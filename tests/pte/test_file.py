import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from bundles import EXPORTED, exported, inputs_of, outputs_of
from cases import error

import hearsee

WHOLE = exported("image_xnnpack").read_bytes()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "is empty"),
        (bytes(range(256)), "is not an ExecuTorch program"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "is a Git LFS pointer"),
        (WHOLE[:200], "is cut short"),
        (WHOLE[:-1], "is cut short"),
        (WHOLE[:4] + b"ET13" + WHOLE[8:], "reads only ET12"),
    ],
    ids=lambda one: one if isinstance(one, str) else "",
)
def test_a_bad_file_is_refused_when_it_is_opened(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.pte").write_bytes(content)
    with pytest.raises(hearsee.ModelError, match=f"^{re.escape(str(tmp_path))}.a.pte: .*{cause}"):
        hearsee.Program(tmp_path / "a.pte")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_mutated_files_run_or_are_refused_within_caps_on_time_and_memory(tmp_path, empty_cache):
    run = subprocess.run(
        [sys.executable, Path(__file__).with_name("mutants.py"), tmp_path, "0", "400"], capture_output=True, text=True
    )
    assert (run.returncode, run.stderr) == (0, ""), run.stdout[-20:]
    assert run.stdout.count("refused") > 200
    assert run.stdout.count("ran") > 20


def test_weights_in_another_file_must_be_there_and_be_unambiguous(tmp_path):
    folder = exported("external/dense").parent
    path = shutil.copy(folder / "dense.pte", tmp_path)
    with pytest.raises(
        hearsee.ModelError, match=r"needs the weights 'first.weight' from a separate file; put its \.ptd"
    ):
        hearsee.Program(path)["forward"]
    weights = next(folder.glob("*.ptd")).read_bytes()
    (tmp_path / "a.ptd").write_bytes(weights)
    (tmp_path / "b.ptd").write_bytes(weights[:-2000] + bytes(2000))
    with pytest.raises(hearsee.ModelError, match=r"a\.ptd and b\.ptd hold different weights"):
        hearsee.Program(path)["forward"]
    (tmp_path / "a.ptd").rename(tmp_path / "dense.ptd")
    assert (
        error(hearsee.Program(path)["forward"](*inputs_of("external/dense"))[0], outputs_of("external/dense")[0]) < 1e-5
    )


def test_new_weights_are_not_served_from_the_cache(tmp_path):
    folder = shutil.copytree(EXPORTED / "1.6.0/external", tmp_path / "model")
    before = hearsee.Program(folder)["forward"](*inputs_of("external/dense"))[0]
    weights = next(folder.glob("*.ptd"))
    weights.write_bytes(weights.read_bytes()[:-2000] + bytes(2000))
    assert error(hearsee.Program(folder)["forward"](*inputs_of("external/dense"))[0], before) > 0.1


def test_a_file_that_is_exported_anew_while_open_is_noticed(tmp_path):
    path = Path(shutil.copy(exported("pose"), tmp_path))
    program = hearsee.Program(path)
    loaded = program["forward_8"]
    path.write_bytes(b"")
    assert loaded(*inputs_of("pose"))[1].shape == (5,)
    with pytest.raises(hearsee.ModelError, match="has changed since it was opened"):
        program["forward_12"]
