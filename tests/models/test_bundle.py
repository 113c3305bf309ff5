import json
import shutil

import numpy as np
import pytest
from bundles import SHARED, exported, image_bundle, inputs_of, manifest, outputs_of, tensor, write_bundle
from cases import error
from hypothesis import given
from hypothesis import strategies as st

import hearsee
from hearsee.models.bundle import open_bundle, open_variants
from hearsee.models.options import VariantOptions

COMPONENTS = ["duration_predictor", "text_encoder", "vector_estimator", "vocoder"]


def chosen(source, **options):
    bundle = open_bundle(source, VariantOptions(**options))
    return {component: path.name for component, path in bundle.files.items()}


@pytest.mark.parametrize(
    ("place", "options", "file"),
    [
        ("", {}, "tiny_fp32.pte"),
        ("config.json", {}, "tiny_fp32.pte"),
        ("xnnpack", {"precision": "int8"}, "tiny_int8.pte"),
        ("vulkan/config.json", {}, "tiny_fp16.pte"),
        ("", {"backend": "Vulkan"}, "tiny_fp16.pte"),
        ("", {"precision": "float16"}, "tiny_fp16.pte"),
    ],
)
def test_a_variant_is_chosen_from_a_root_a_stub_a_folder_or_a_manifest(tmp_path, place, options, file):
    assert chosen(write_bundle(tmp_path, image_bundle()) / place, **options) == {"": file}


def test_a_variant_that_does_not_exist_is_refused_with_those_that_do(tmp_path):
    with pytest.raises(hearsee.ModelError, match="has no variant of precision 8da4w; it has fp16, fp32, int8"):
        chosen(write_bundle(tmp_path, image_bundle()), precision="8da4w")
    with pytest.raises(hearsee.ModelError, match="has no manifest, so there is no backend, precision or size"):
        chosen(exported("counter"), precision="int8")


def test_a_bundle_of_several_sizes_needs_one_named(tmp_path):
    files = {
        f"{size}/xnnpack/config.json": manifest("xnnpack", {"file": f"{size}.pte"}, tokenizer="../../t.json")
        for size in "ns"
    }
    root = write_bundle(tmp_path, files | {"config.json": b'{"modelName": "a"}'})
    with pytest.raises(hearsee.ModelError, match="has the sizes n, s"):
        chosen(root)
    assert chosen(root, size="s") == chosen(root / "s/xnnpack") == {"": "s.pte"}


def test_components_are_methods_of_one_program(tmp_path):
    parts = {"image": "a.pte", "pose": "../b.pte", "scheduler": "../scheduler.json"}
    files = {"xnnpack/a.pte": exported("image_xnnpack").read_bytes(), "b.pte": exported("pose").read_bytes()}
    files["xnnpack/config.json"] = manifest(
        "xnnpack", {"file": None, "components": parts, "precision": "fp32"}, novel=1
    )
    program = hearsee.Program(write_bundle(tmp_path, files))
    assert (sorted(program), program.license) == (["image/forward", "pose/forward_12", "pose/forward_8"], "mit")
    assert error(program["image"](*inputs_of("image_xnnpack"))[1], outputs_of("image_xnnpack")[1]) < 1e-5
    with pytest.raises(hearsee.ModelError, match="has several methods"):
        program["pose"]


def test_the_manifest_tells_which_axes_are_fixed_where_the_file_does_not(tmp_path):
    stated = [tensor(1, -1, 4, 8), tensor(1, None, 2, 8), tensor(1, -1, 2, 8), tensor(1, dtype="int64")]
    files = {"config.json": manifest("xnnpack", {"file": "a.pte", "methods": {"forward": {"inputs": stated}}})}
    write_bundle(tmp_path, files | {"a.pte": exported("language_cache").read_bytes()})
    inputs = *np.ones((3, 1, 4, 2, 8), np.float32), [0]
    hearsee.Program(tmp_path / "a.pte")["forward"](*inputs)
    with pytest.raises(hearsee.InputError, match="input 0, axis 2 must be 4, not 2"):
        hearsee.Program(tmp_path)["forward"](*inputs)


def test_pose_is_recognised_although_the_manifest_claims_another_task(tmp_path):
    def task(name):
        files = {
            "config.json": manifest("xnnpack", {"file": "a.pte"}, family="yolo", capabilities=["object-detection"])
        }
        return hearsee.Program(write_bundle(tmp_path, files | {"a.pte": exported(name).read_bytes()})).task

    assert (task("pose"), task("image_xnnpack")) == ("pose", "object-detection")


@pytest.mark.parametrize("path", ["../../a.pte", "/etc/a.pte", "..\\..\\a.pte", "C:\\a.pte", "b/../../../a.pte"])
@pytest.mark.parametrize("field", ["file", "tokenizer"])
def test_a_path_that_leaves_the_bundle_is_refused(tmp_path, path, field):
    shutil.copy(exported("counter"), tmp_path / "a.pte")
    content = manifest("xnnpack", {"file": path if field == "file" else "a.pte"}, **{field: path})
    root = write_bundle(tmp_path / "bundle", {"xnnpack/config.json": content})
    for source in (root, root / "xnnpack"):
        with pytest.raises(hearsee.ModelError, match="leaves the bundle"):
            hearsee.Program(source)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_as_windows_saves_it(tmp_path, encoding):
    text = manifest("xnnpack", {"file": "a.pte"}).decode().replace(",", ",\r\n")
    assert chosen(write_bundle(tmp_path, {"config.json": text.encode(encoding)})) == {"": "a.pte"}


documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["a.pte", "..", "", "fp32", "\0"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["file", "components", "precision", "default", "methods", "a"]), inner, max_size=4
        )
    ),
)


@given(st.lists(documents, max_size=3) | documents)
def test_any_manifest_opens_or_is_refused_in_one_line(tmp_path_factory, variants):
    root = write_bundle(tmp_path_factory.mktemp("bundle"), {"config.json": json.dumps({"variants": variants}).encode()})
    try:
        outcome = all(
            path.is_relative_to(root) for one in open_variants(root, VariantOptions()) for path in one.files.values()
        )
    except hearsee.ModelError as refusal:
        outcome = str(refusal).startswith(str(root)) and "\n" not in str(refusal)
    assert outcome


@pytest.mark.skipif(not (SHARED / "manifests").is_dir(), reason="needs ../shared/manifests")
@pytest.mark.parametrize(
    ("name", "precision", "files"),
    [
        ("supertonic3_vulkan", "auto", {one: f"{one}_vulkan_fp16.pte" for one in COMPONENTS}),
        ("supertonic3_xnnpack", "auto", {one: f"{one}_xnnpack_fp32.pte" for one in COMPONENTS}),
        (
            "supertonic3_xnnpack",
            "int8",
            {one: f"{one}_xnnpack_{'int8' if one[0] == 'v' else 'fp32'}.pte" for one in COMPONENTS},
        ),
        ("whisper_tiny_en_xnnpack", "auto", {"": "whisper_tiny_en_xnnpack_fp32.pte"}),
        ("whisper_tiny_vulkan", "auto", {"": "whisper_tiny_vulkan_fp16.pte"}),
        ("yolo26_pose_xnnpack", "auto", {"": "yolo26_pose_n_xnnpack_fp32.pte"}),
        ("yolo26_pose_xnnpack_640", "int8", {"": "yolo26n_pose_640_xnnpack_int8.pte"}),
    ],
)
def test_the_published_forms(name, precision, files):
    assert chosen(SHARED / "manifests" / f"{name}.config.json", precision=precision) == files


def downloaded(hub):
    return sorted({tuple(one.split("/", 5)[4:]) for one in hub.requests if "/resolve/" in one})


def test_only_the_chosen_variant_is_downloaded_from_one_commit_and_then_nothing_is_asked(hub):
    hub.revisions |= {"main": ("a" * 40, {}), "v0.9.0": ("b" * 40, image_bundle())}
    command = ["-m", "hearsee", "inspect", "acme/voice", "--revision", "v0.9.0", "--precision", "int8"]
    assert "Licence: mit" in hub.python(*command).stdout
    names = [
        "config.json",
        "tokenizer.json",
        "voices/one.json",
        "vulkan/config.json",
        "xnnpack/config.json",
        "xnnpack/tiny_int8.pte",
    ]
    assert downloaded(hub) == [("b" * 40, name) for name in names]
    hub.requests.clear()
    assert "tiny_int8.pte" in hub.python(*command).stdout
    assert not hub.requests
    assert "has no such tag" in hub.python(*command[:5], "v9", check=False).stderr


def test_all_variants_of_a_bundle_are_listed_and_removed_together(hub, tmp_path):
    hub.revisions["main"] = "a" * 40, image_bundle()
    for backend in ("xnnpack", "vulkan"):
        hub.python("-m", "hearsee", "check", "acme/voice", "--backend", backend, "--device", "cpu")
    [listed] = json.loads(hub.python("-m", "hearsee", "models", "--json").stdout)
    assert (listed["name"], listed["downloaded_bytes"]) == ("acme/voice", sum(map(len, image_bundle().values())))
    assert listed["license"] == "mit"
    hub.python("-m", "hearsee", "models", "remove", "acme/voice")
    assert not [one for one in (tmp_path / "hf").rglob("*") if one.parent.name == "blobs" or one.suffix == ".pte"]
