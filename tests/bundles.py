"""The tiny exported files, and bundles that tests make of them."""

import json
from pathlib import Path

from cases import Case

EXPORTED = Path(__file__).parent / "data" / "pte"
NEWEST = EXPORTED / "1.6.0"
SHARED = Path(__file__).parents[2] / "shared"
WITH_RESULTS = sorted(one.with_suffix(".pte") for one in EXPORTED.rglob("*.npz"))


def name_of(path):
    return str(path.relative_to(EXPORTED).with_suffix(""))


def exported(name):
    return NEWEST / f"{name}.pte"


def inputs_of(name, call=0):
    return Case.load(exported(name)).calls[call].inputs


def outputs_of(name, call=0):
    return Case.load(exported(name)).calls[call].outputs


def tensor(*shape, dtype="float32"):
    return {"shape": list(shape), "dtype": dtype}


IMAGE_METHODS = {"forward": {"inputs": [tensor(1, 3, 12, 16)], "outputs": [tensor(1, 8, 6, 8), tensor(1, 5)]}}


def manifest(backend, *variants, **fields):
    about = {"model": "tiny", "family": "toy", "capabilities": ["classification"], "license": "mit"}
    return json.dumps(about | {"backend": backend, "variants": list(variants)} | fields).encode()


def image_bundle():
    """The content of each file of one model, in two backends and three variants."""
    return {
        "config.json": b'{"modelName": "tiny"}',
        "tokenizer.json": b"{}",
        "voices/one.json": b"[1]",
        "xnnpack/config.json": manifest(
            "xnnpack",
            {
                "file": "tiny_int8.pte",
                "precision": "int8",
                "quantized": True,
                "default": True,
                "methods": IMAGE_METHODS,
            },
            {"file": "tiny_fp32.pte", "precision": "fp32", "default": True, "methods": IMAGE_METHODS},
            tokenizer="../tokenizer.json",
        ),
        "xnnpack/tiny_int8.pte": exported("image_xnnpack_int8").read_bytes(),
        "xnnpack/tiny_fp32.pte": exported("image_xnnpack").read_bytes(),
        "vulkan/config.json": manifest("vulkan", {"file": "tiny_fp16.pte", "precision": "fp16"}),
        "vulkan/tiny_fp16.pte": exported("image_vulkan_fp16").read_bytes(),
    }


def write_bundle(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root
