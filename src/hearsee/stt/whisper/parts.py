"""The names of a model's parts, each of which has a precision of its own.

A part is `STEM`, an attention or feed-forward block, `CROSS_CACHE` or `VOCABULARY`. A graph taps a part's result under
the part's name, and what lies within it under longer names.
"""

from hearsee.stt.whisper.spec import Spec

STEM = "encoder.stem"  # the convolutions
CROSS_CACHE = "cross_cache"  # from the encoder's last norm to the keys and values of cross-attention
VOCABULARY = "vocabulary"  # from the decoder's last norm to the logits

ENCODER_STATE = "encoder.state"  # the tap on the encoder's result
DECODER_STATE = "decoder.state"  # the tap on what the logits are computed from


def parts(spec: Spec) -> list[str]:
    """In the order that they run."""
    encoder = [f"encoder.layers.{i}.{one}" for i in range(spec.encoder_layers) for one in ("self_attn", "mlp")]
    blocks = "self_attn", "encoder_attn", "mlp"
    decoder = [f"decoder.layers.{i}.{one}" for i in range(spec.decoder_layers) for one in blocks]
    return [STEM, *encoder, CROSS_CACHE, *decoder, VOCABULARY]
