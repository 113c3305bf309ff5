"""Holds hearsee's waveform against the makers' SDK's, on the twins and with the same noise."""

import argparse
import os
import sys
from pathlib import Path

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

import numpy as np

import hearsee
from hearsee.tts.model import Take

TEXTS = {
    "short": "A.",
    "middle": "The morning train was late, so we walked.",
    "longest": "So we walked on and on. " * 10 + "The end",
}


def sdk_for(folder, threads=2):
    from supertonic import TTS

    return TTS(model_dir=folder, auto_download=False, intra_op_num_threads=threads)


def sdk_samples(sdk, text, language="en", voice="F1", seed=0, steps=8, speed=1.05):
    np.random.seed(seed)
    return sdk.model([text], sdk.get_voice_style(voice), steps, speed, language)[0][0]


def relative_error(found, expected):
    assert found.shape == expected.shape, f"{found.shape} samples, not {expected.shape}"
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def own_samples(speaker, text, frames, steps):
    """Below the passages, so that the text can be at its bound, and at the speed that gives so many frames."""
    model, voice = speaker._placement.current()[0], speaker._script.voice("F1")
    run = model._run
    model._run = lambda part, inputs: (
        np.float32([(frames - 0.5) * 3072 / 44100]) if "duration" in part else run(part, inputs)
    )
    try:
        return np.concatenate([*model.say(Take(text, "en", voice, 1, steps, np.random.RandomState(0), in_pieces=True))])
    finally:
        model._run = run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--models", nargs="+", default=["supertonic_onnx", "supertonic", "supertonic_onnx_narrow", "supertonic_narrow"]
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=8)
    arguments, failures = parser.parse_args(), 0
    for name in arguments.models:
        sdk = sdk_for(arguments.folder / f"supertonic_onnx{'_narrow' * ('narrow' in name)}")
        speaker = hearsee.Speaker(arguments.folder / name, device=arguments.device)
        assert speaker.build == "float32", speaker.build
        for (label, text), frames in zip(TEXTS.items(), (4, 120, 1000), strict=True):
            sdk.model.dp_ort.run = lambda *_, frames=frames: [np.float32([(frames - 0.5) * 3072 / 44100])]
            expected = sdk_samples(sdk, text, steps=arguments.steps, speed=1)
            error = relative_error(own_samples(speaker, text, frames, arguments.steps), expected)
            failures += (is_wrong := not error <= (1e-3 if "onnx" in name else 1e-2))  # a bundle's weights are float16
            print(f"{name:26}{label:9}{frames:5} frames{error:10.1e}{'  WRONG' * is_wrong}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
