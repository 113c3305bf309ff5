"""One of the four networks as its file has it: a graph to run untouched, and its layers to rewrite."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hearsee.errors import HearseeError, ModelError
from hearsee.graphs.faults import blaming
from hearsee.graphs.onnx.reader import UNREAD, inputs_of, load_model, read_tensors
from hearsee.graphs.sizes import Dim, axis
from hearsee.graphs.tensor import FLOAT, LONG, Tensor
from hearsee.graphs.writer import write
from hearsee.programs.source import Source

_MOST_POSITIONS = 1000  # rows of the estimator's table
_FEWEST_IDS = 10  # the language tags and a character
# In the bundle's order. The makers' files are fed by name, since ports disagree on the order of the masks.
_INPUTS = {
    "duration_predictor": ("text_ids", "style_dp", "text_mask"),
    "text_encoder": ("text_ids", "style_ttl", "text_mask"),
    "vector_estimator": (
        "noisy_latent",
        "text_emb",
        "style_ttl",
        "text_mask",
        "latent_mask",
        "current_step",
        "total_step",
    ),
    "vocoder": ("latent",),
}


@dataclass(frozen=True)
class Part:
    untouched: Path
    inputs: list[Tensor]  # in the bundle's order
    output: Tensor | None  # None if the layers cannot be read

    @property
    def names(self) -> list[str]:
        return [one.attributes["name"] for one in self.inputs]


def masks_of(name: str, part: Part) -> list[Tensor]:
    return [one for role, one in zip(_INPUTS[name], part.inputs, strict=True) if role.endswith("mask")]


def read_part(name: str, path: Path, bundle_name: str, latent_channels: int, scratch: Path) -> Part:
    part = (
        _from_onnx(name, path, latent_channels)
        if path.suffix == ".onnx"
        else _from_pte(name, path, bundle_name, scratch)
    )
    shapes = dict(zip(_INPUTS[name], (one.shape for one in part.inputs), strict=True))
    for mask, sequence in (("text_mask", "text_emb"), ("latent_mask", "noisy_latent")):
        if sequence in shapes and shapes[mask][-1:] != shapes[sequence][-1:]:
            raise ModelError(
                f"{path}: does not take the text's mask and then the latent's, as Supertonic's bundle does"
            )
    return part


def _from_pte(name: str, path: Path, bundle_name: str, scratch: Path) -> Part:
    from hearsee.pte.translation import translate

    source = Source(path, bundle_name)
    if "forward" not in source.is_constant or len(source.declared("forward").inputs) != len(_INPUTS[name]):
        raise ModelError(f"{path}: is not Supertonic's {name}, whose forward takes {', '.join(_INPUTS[name])}")
    with source.opened() as file:
        translation = translate(file, "forward")
        write(untouched := scratch / f"{name}.onnx", translation.inputs, translation.outputs)
    return Part(untouched, translation.inputs, translation.outputs["output0"])


def _from_onnx(name: str, path: Path, latent_channels: int) -> Part:
    model, roles = load_model(path), _INPUTS[name]
    if (found := {one.name for one in inputs_of(model)}) != set(roles):
        raise ModelError(
            f"{path}: is not Supertonic's {name}: it takes {', '.join(sorted(found))}, not {', '.join(roles)}"
        )
    text = axis("text_emb.shape[2]" if "text_emb" in roles else "text_ids.shape[1]", _FEWEST_IDS, _MOST_POSITIONS)
    frames = axis(f"{roles[0]}.shape[2]", 1, _MOST_POSITIONS)
    shapes: dict[str, Sequence[Dim]] = {
        **{"text_ids": (1, text), "text_emb": (1, 256, text), "text_mask": (1, 1, text), "latent_mask": (1, 1, frames)},
        **dict.fromkeys(("noisy_latent", "latent"), (1, latent_channels, frames)),
        **{"style_dp": (1, 8, 16), "style_ttl": (1, 50, 256), "current_step": (1,), "total_step": (1,)},
    }
    inputs = {
        one: Tensor("Input", (), LONG if one == "text_ids" else FLOAT, tuple(shapes[one]), {"name": one})
        for one in roles
    }
    output = None
    with suppress(HearseeError), blaming(path):
        output = read_tensors(model, inputs)[model.graph.output[0].name]
    return Part(path, list(inputs.values()), output if output and output.kind != UNREAD else None)
