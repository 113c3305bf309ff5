import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hearsee import ModelError
from hearsee.engine.cache import compiled, entries

pytestmark = pytest.mark.usefixtures("empty_cache")


class Compiler:
    """Copies its source, and counts how often."""

    def __init__(self, folder):
        self.source, self.code, self.runs = folder / "weights", folder / "code.py", 0
        self.source.write_text("one")
        self.code.write_text("version 1")

    def build(self, target):
        self.runs += 1
        time.sleep(0.05)
        shutil.copyfile(self.source, target / "graph")

    def __call__(self, build=None, **options):
        return compiled("model", [self.source], [self.code], options, build or self.build)


@pytest.fixture
def compiler(tmp_path):
    return Compiler(tmp_path)


def test_the_key_is_content_and_options(compiler, tmp_path):
    first = compiler()
    (tmp_path / "moved").mkdir()
    compiler.source = shutil.move(compiler.source, tmp_path / "moved" / "weights")
    assert (compiler(), compiler.runs) == (first, 1)
    assert compiler(precision="float32") != first
    compiler.source.write_text("two")  # the same size
    assert (compiler() / "graph").read_text() == "two"


def test_other_compiler_code_builds_again(compiler, tmp_path):
    first = compiler()
    compiler.code = tmp_path / "newer.py"
    compiler.code.write_text("version 2")
    assert compiler() != first


def test_simultaneous_callers_build_once(compiler):
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: compiler(), range(4)))
    assert (len(folders), compiler.runs) == (1, 1)


def test_an_interrupted_build_leaves_no_entry(compiler):
    def interrupted(target):
        (target / "graph").write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compiler(interrupted)
    assert not list(entries())
    assert (compiler() / "graph").read_text() == "one"


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("")])
def test_a_damaged_entry_is_rebuilt(compiler, damage):
    damage(compiler() / "graph")
    assert (compiler() / "graph").read_text() == "one"


def test_an_unusable_cache_folder_says_what_to_set(compiler, empty_cache):
    empty_cache.write_text("a file is in the way")
    with pytest.raises(ModelError, match="HEARSEE_CACHE"):
        compiler()
