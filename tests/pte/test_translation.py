import numpy as np
import pytest
from bundles import EXPORTED, SHARED, WITH_RESULTS, exported, name_of
from cases import Case

import hearsee
from hearsee.pte import operators, xnnpack
from hearsee.pte.flat import _layouts


@pytest.mark.parametrize("path", WITH_RESULTS, ids=name_of)
def test_a_file_gives_what_pytorch_did(path):
    case, program = Case.load(path), hearsee.Program(path)
    assert case.error_of(program) <= case.tolerance
    assert all(program[call.method].runner.about.is_rewritten for call in case.calls)


def test_the_oldest_and_newest_exporters_are_covered():
    assert {one.relative_to(EXPORTED).parts[0] for one in WITH_RESULTS} == {"0.4.0", "0.6.0", "0.7.0", "1.0.1", "1.6.0"}


def test_every_kind_of_xnnpack_node_is_known():
    assert {name for name, _ in _layouts()["xnnpack"]["unions"]["XNodeUnion"]} == xnnpack.NODES.keys()


def test_an_overload_with_another_meaning_is_not_taken_for_the_usual_one():
    assert operators.is_known("aten::view_copy.out")
    assert not operators.is_known("aten::view_copy.dtype_out")
    assert not operators.is_known("aten::scatter.reduce_out")


@pytest.mark.parametrize(
    ("name", "lacking"),
    [
        ("foreign", "BackendWithCompilerDemo delegate, aten::_pdist_forward.out, aten::rand.out"),
        ("branch", "control flow"),
    ],
)
def test_all_that_is_missing_is_named_and_constants_still_work(name, lacking):
    program = hearsee.Program(exported(f"unrunnable/{name}"))
    with pytest.raises(hearsee.ModelError, match=f"{name}.pte: cannot be run: hearsee lacks .*{lacking}"):
        program["forward"]
    assert program["get_answer"]() == [42]


@pytest.mark.skipif(not (SHARED / "data/pte").is_dir(), reason="needs ../shared/data/pte")
def test_files_that_others_exported():
    def results(name, *inputs):
        return [one.tolist() for one in hearsee.Program(SHARED / "data/pte" / name)["forward"](*inputs)]

    assert results("add.pte", [1, 2, 3], [10, 20, 30]) == [[11, 22, 33]]
    assert results("dtypes.pte", [5], [1.5]) == [[10], [3]]
    assert results("dynamic.pte", np.ones(5, np.float32)) == [[2] * 5]
    assert results("external_weights", [[1, 2], [3, 4]]) == [[[5, 8], [11, 14]]]
