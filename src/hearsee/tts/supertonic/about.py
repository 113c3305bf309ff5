"""What a compiled folder says of its model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

PREPARE, INDEXER = "prepare", "indexer.npy"
QUANTISED = ("vector_estimator", "vocoder")  # 99% of the work
_FILE = "about.json"


@dataclass(frozen=True)
class About:
    sample_rate: int
    frame_samples: int
    latent_channels: int
    text_bounds: Sequence[int]  # ids
    latent_bounds: Sequence[int]  # frames
    style_shapes: Mapping[str, Sequence[int]]
    inputs: Mapping[str, Sequence[str]]  # the names of each part's, in the bundle's order
    on_cpu: Mapping[str, Sequence[str]]  # the nodes of each graph that a GPU must leave to the CPU
    rewritten: Sequence[str]  # the parts that do not run untouched
    int8: Sequence[str]
    is_causal: bool  # whether the vocoder's start is the same whatever follows

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, folder: Path) -> "About":
        return cls(**json.loads((folder / _FILE).read_bytes()))
