"""Exports whole models, for `compare.py` and the benchmark: real ResNet-18 and MiniLM, and twins of the two bundles.

A twin has the published bundle's layers, files and signatures, and random weights.
"""

import argparse
import json
import logging
import warnings
from pathlib import Path
from unittest.mock import patch

import torch
from executorch.exir.pass_base import ExportPass
from lowering import eager_case, lower, quantised, runtime_case, work_in_parallel
from side_files import ROWS, write_side_files
from supertonic_twin import supertonic_inputs, supertonic_modules, write_makers_files
from torch.export import Dim, export
from whisper_bundle import write_whisper

TEXT, LATENT = (8, 256), (4, 1000)  # the bounds of the published Supertonic files
HALF_TOLERANCE = 1e-2  # weights rounded to float16, against float32 PyTorch


def resnet(folder, backend, int8=False):
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    # Smooth, like photographs: on white noise the int8 network's results are all rounding.
    batches = [(torch.nn.functional.interpolate(torch.randn(1, 3, 14, 14), 224, mode="bicubic"),) for _ in range(10)]
    model = quantised(model, batches[2:], is_per_channel=True) if int8 else model
    path = folder / f"resnet18_{backend}{'_int8' * int8}.pte"
    lower(path, {"forward": export(model, batches[0])}, backend)
    expect(path, backend, model, batches[:2], 3e-2 if int8 else 1e-4)


class Embedder(torch.nn.Module):
    def __init__(self):
        from transformers import AutoModel

        super().__init__()
        self.model = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")

    def forward(self, ids, mask):
        states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def minilm(folder, backend, int8=False):
    model, length = Embedder().eval(), Dim("length", min=2, max=256)
    batches = [(torch.randint(1000, 20000, (1, n)), torch.ones(1, n, dtype=torch.int64)) for n in (64, 2, 256)]
    batches[0][1][0, 50:] = 0
    shapes = ({1: length}, {1: length})
    model = quantised(model, batches[:1], shapes, is_per_channel=True, is_dynamic=True) if int8 else model
    path = folder / f"minilm_{backend}{'_int8' * int8}.pte"
    lower(path, {"forward": export(model, batches[0], dynamic_shapes=shapes)}, backend)
    # Any difference in rounding grows through the int8 layers, until two runs differ about as each does from float.
    expect(path, backend, model, batches, 0.1 if int8 else 1e-4)


def expect(path, backend, model, batches, tolerance):
    calls = [("forward", batch) for batch in batches]
    if backend == "xnnpack":
        runtime_case(path, calls, tolerance).save(path)
    else:
        eager_case({"forward": model}, calls, HALF_TOLERANCE if "fp16" in backend else tolerance).save(path)


class Pose(torch.nn.Module):
    """YOLO26n-pose with the three outputs of the published bundle."""

    def __init__(self):
        from poses import twin

        super().__init__()
        self.model = twin("yolo26n-pose.yaml")
        self.model.end2end = True
        self.model.fuse(verbose=False).requires_grad_(False)
        self.model.model[-1].export, self.model.model[-1].format = True, "executorch"

    def forward(self, image):
        rows = self.model(image)[0]
        return rows[:, :4], rows[:, 4], rows[:, 6:].reshape(-1, 17, 3)


def yolo26(folder):
    from poses import photos

    model, folder = Pose(), folder / "yolo26_pose" / "xnnpack"
    calls, programs = [(f"forward_{size}", (photos(size)[:1],)) for size in (384, 512, 640)], {}
    for name, batch in calls:
        model(*batch)  # the head keeps the anchors of the size that it saw last
        programs[name] = export(model, batch)
    path = folder / "yolo26_pose_n_xnnpack_fp32.pte"
    lower(path, programs, "xnnpack")
    case = runtime_case(path, calls, 1e-3)
    case.ranked_by = 1
    case.save(path)
    methods = {call.method: signature([call]) for call in case.calls}
    variant = {"file": path.name, "precision": "fp32", "quantized": False, "default": True, "methods": methods}
    write_manifest(folder, "yolo26_pose", "yolo", ["object-detection", "instance-segmentation"], "agpl-3.0", variant)


class Estimator(torch.nn.Module):
    """Takes the two masks in the bundle's order."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, latent, text, style, text_mask, latent_mask, step, steps):
        return self.model(latent, text, style, latent_mask, text_mask, step, steps)


def exportable(made):
    from executorch.examples.models.supertonic.source_transformations import mlx

    for module in made.values():
        mlx.replace_same_padding(module)
    mlx.replace_relative_attention(made["duration_predictor"])
    mlx.replace_relative_attention(made["text_encoder"])
    mlx.replace_vocoder_causal_padding(made["vocoder"])
    return made | {"vector_estimator": Estimator(mlx.exportable_vector_estimator(made["vector_estimator"]))}


def supertonic_onnx(root, narrow):
    write_makers_files(root, supertonic_modules(narrow))
    write_side_files(root)


def supertonic_vulkan(root, narrow):
    supertonic(root, "vulkan_fp16", exportable(supertonic_modules(narrow)))
    write_side_files(root)


def supertonic(root, backend, modules, rows=ROWS):
    short, precision = backend.removesuffix("_fp16"), "fp16" if "fp16" in backend else "fp32"
    folder, methods, files = root / short, {}, {}
    text, latent = Dim("text", min=TEXT[0], max=TEXT[1]), Dim("latent", min=LATENT[0], max=LATENT[1])
    shapes = {
        "duration_predictor": ({1: text}, None, {2: text}),
        "text_encoder": ({1: text}, None, {2: text}),
        "vector_estimator": ({2: latent}, {2: text}, None, {2: text}, {2: latent}, None, None),
        "vocoder": ({2: latent},),
    }
    sets = [supertonic_inputs(*sizes, rows) for sizes in [(100, 120), *zip(TEXT, LATENT, strict=True)]]
    for name, module in modules.items():
        path, batches = folder / f"{name}_{short}_{precision}.pte", [one[name] for one in sets]
        case = eager_case({"forward": module}, [("forward", batch) for batch in batches])
        schema = {"get_model_schema": json.dumps({"forward": model_schema(case.calls)})}
        # That pass moves a view ahead of the arithmetic on its sizes, and then fails.
        with patch("executorch.backends.vulkan.vulkan_preprocess.FuseViewCopyTransform", ExportPass):
            lower(path, {"forward": export(module, batches[0], dynamic_shapes=shapes[name])}, backend, schema)
        expect(path, backend, module, batches, 1e-3)
        files[name], methods[name] = path.name, {"forward": signature(case.calls)}
    variant = {"file": None, "components": files, "precision": precision, "methods": methods}
    write_manifest(folder, f"supertonic3_{short}_{precision}", "supertonic", ["text-to-speech"], "openrail", variant)


def axes(calls, side):
    """For each tensor, its dtype and the sizes that each of its axes has over the calls."""
    for tensors in zip(*(getattr(call, side) for call in calls), strict=True):
        yield tensors[0].dtype.name, list(zip(*(one.shape for one in tensors), strict=True))


def signature(calls):
    return {
        side: [
            {"shape": [sizes[0] if len(set(sizes)) == 1 else -1 for sizes in shape], "dtype": dtype}
            for dtype, shape in axes(calls, side)
        ]
        for side in ("inputs", "outputs")
    }


def model_schema(calls):
    """In the form of `get_model_schema`, from calls that include the smallest and largest sizes."""
    schema, alike = {}, {}
    for side in ("inputs", "outputs"):
        schema[side] = []
        for tensor, (dtype, shape) in enumerate(axes(calls, side)):
            dims = [{"kind": "constant", "value": sizes[0]} for sizes in shape]
            for axis, sizes in enumerate(shape):
                if len(set(sizes)) > 1:
                    dims[axis] = {"kind": "range", "range": {"min": min(sizes), "max": max(sizes), "step": 1}}
                    alike.setdefault(sizes, []).append({"paramSide": side[:-1], "tensorIdx": tensor, "dimIdx": axis})
            schema[side].append({"kind": "Tensor", "dtype": dtype, "shape": dims})
    return schema | {"runtimeConstraints": [{"kind": "equality", "dims": dims} for dims in alike.values() if dims[1:]]}


def write_manifest(folder, model, family, capabilities, license, variant):
    about = {"model": model, "family": family, "capabilities": capabilities, "backend": folder.name, "license": license}
    (folder / "config.json").write_text(json.dumps(about | {"variants": [variant]}, indent=2))
    (folder.parent / "config.json").write_text(json.dumps({"modelName": folder.parent.name}))


MODELS = {
    "supertonic-onnx": lambda folder: supertonic_onnx(folder / "supertonic_onnx", narrow=False),
    "supertonic-onnx-narrow": lambda folder: supertonic_onnx(folder / "supertonic_onnx_narrow", narrow=True),
    "supertonic-vulkan": lambda folder: supertonic_vulkan(folder / "supertonic", narrow=False),
    "supertonic-vulkan-narrow": lambda folder: supertonic_vulkan(folder / "supertonic_narrow", narrow=True),
    "whisper": lambda folder: write_whisper(folder / "whisper_tiny", "xnnpack"),
    "whisper-vulkan": lambda folder: write_whisper(folder / "whisper_tiny", "vulkan_fp16"),
    "yolo26": yolo26,
    "resnet": lambda folder: resnet(folder, "xnnpack"),
    "resnet-int8": lambda folder: resnet(folder, "xnnpack", int8=True),
    "resnet-vulkan": lambda folder: resnet(folder, "vulkan"),
    "minilm": lambda folder: minilm(folder, "xnnpack"),
    "minilm-int8": lambda folder: minilm(folder, "xnnpack", int8=True),
    "minilm-vulkan": lambda folder: minilm(folder, "vulkan_fp16"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)

    def build(name):
        torch.manual_seed(0)
        MODELS[name](arguments.folder)
        (arguments.folder / f"{name}.done").touch()

    work_in_parallel(build, [name for name in arguments.models if not (arguments.folder / f"{name}.done").exists()])


if __name__ == "__main__":
    main()
