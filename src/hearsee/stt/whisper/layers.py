"""What the encoder and decoder graphs share: the plan that says which parts run in int8, and layer norm."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from hearsee.engine.graph import Graph, Value
from hearsee.engine.linear import Linear
from hearsee.media.arrays import Floats

LinearForm = Callable[[Graph, Value, Linear], Value]

CROSS_CACHE = "cross_cache"  # the part that projects and stores the keys and values of cross-attention
ENCODER_STATE = "encoder_state"  # the tap on the encoder's result
DECODER_STATE = "decoder.state"  # the tap on what the logits are computed from
VOCABULARY = "vocabulary"  # the part that turns the decoder's state into logits


@dataclass(frozen=True)
class Plan:
    """The parts that run in int8, and the float graph's taps on real speech, from which they are smoothed.

    A part is the stem, an attention or feed-forward block, `CROSS_CACHE` or `VOCABULARY`. Each graph taps a part's
    result under the part's name, and its inputs under longer names.
    """

    listener: Linear  # see `listener.py`
    int8: frozenset[str] = frozenset()
    samples: Mapping[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Norm:
    gain: Floats  # (width,)
    bias: Floats  # (width,)

    def with_outputs(self, shift: Floats, scale: Floats) -> "Norm":
        """The norm that gives `(y - shift) / scale`."""
        return Norm(self.gain / scale, (self.bias - shift) / scale)

    def __call__(self, graph: Graph, x: Value) -> Value:
        return graph.op("LayerNormalization", x, self.gain, self.bias, epsilon=1e-5)


def cache_dtype(plan: Plan) -> type[np.generic]:
    return np.int8 if CROSS_CACHE in plan.int8 else np.float32
