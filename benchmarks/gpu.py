"""Whisper on a GPU beside transformers on PyTorch CUDA in float16: from samples to a fixed number of tokens.

Both run the same random weights. It needs transformers, and a CUDA build of torch.
"""

import argparse
import math
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from report import Targets, table
from twin import SHAPES, write_twin

import hearsee
from hearsee.stt.features import SAMPLE_RATE, mel_power
from hearsee.stt.options import WhisperOptions
from hearsee.stt.rules import Draft
from hearsee.stt.whisper.loading import find_model

JOBS = {"30 s": (1, 30, 100), "5 s": (1, 5, 20), "16 x 30 s": (16, 30, 100)}  # windows, seconds, tokens
LOOK_AHEAD = 1.05  # steps for each token on real speech


def ours(model, clips, tokens):
    """As `decode`, with every rule applied, but never stopping early."""
    spec = model.spec
    for first in range(0, len(clips), model.batch_rows):
        powers = [
            np.concatenate(list(mel_power([clip], spec.mel_bins)), axis=1)[:, :3000]
            for clip in clips[first : first + model.batch_rows]
        ]
        with model.start([model.encode(power, model.short_context(power.shape[1])) for power in powers]) as batch:
            drafts, following = [Draft(spec) for _ in powers], batch.prompt([spec.prompt("en")] * len(powers))[1]
            for _ in range(math.ceil(tokens * LOOK_AHEAD)):
                choices = [draft.choose(scores) for draft, scores in zip(drafts, following, strict=True)]
                for draft, choice in zip(drafts, choices, strict=True):
                    draft.add(choice)
                following = batch.step([choice.token for choice in choices])


def theirs(model, clips, tokens, **settings):
    """Greedy and without timestamps, which is its fastest."""
    extractor = transformers.WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
    device = model.device.type

    def work():
        features = extractor(clips, sampling_rate=SAMPLE_RATE, return_tensors="pt", device=device).input_features
        with torch.inference_mode():
            found = model.generate(features.to(device).half(), min_new_tokens=tokens, max_new_tokens=tokens, **settings)
        assert found.cpu().shape[1] >= tokens

    return work


def median_seconds(work, runs):
    """After two runs that compile shaders and record graphs."""
    times = []
    for _ in range(2 + runs):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times[2:])


def measure(size, arguments, targets):
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        peer = write_twin(size, Path(folder), arguments.peer_device)
        model, place = (
            find_model(folder, WhisperOptions(arguments.device, None, arguments.precision)).placed().current()
        )
    print(f"{size}: {place.device}, {place.build}", flush=True)
    rows = []
    for name in arguments.jobs:
        count, seconds, tokens = JOBS[name]
        clips = list(random.normal(0, 0.1, (count, seconds * SAMPLE_RATE)).astype(np.float32))
        runs = arguments.runs if count == 1 else 1
        own = median_seconds(lambda clips=clips, tokens=tokens: ours(model, clips, tokens), runs)
        peers = [median_seconds(theirs(peer, clips, tokens), runs)]
        if arguments.compiled and name == "30 s":
            peers.append(median_seconds(theirs(peer, clips, tokens, cache_implementation="static"), runs))
        cells = [f"{other * 1e3:.0f} ms ({other / own:.2f}x)" for other in peers]
        rows.append([size, name, f"{own * 1e3:.0f} ms", *cells, *[""] * (2 - len(cells))])
        if count == 1:
            targets.at_least(f"{size}, {name}: times the speed of transformers", peers[0] / own, 2.5)
        if arguments.profile and name == "30 s":
            with hearsee.Profile() as profile:
                ours(model, clips, tokens)
            print(profile, flush=True)
    table(["Model", "Job", "hearsee", "transformers", "compiled, with a static cache"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=SHAPES, default=["base", "small", "turbo", "large"])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--peer-device", default="cuda", help="mps on a Mac; cpu only tries the script out")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--compiled", action="store_true", help="also time the peer under torch.compile")
    parser.add_argument("--profile", action="store_true", help="print hearsee's profile of the 30 s job")
    arguments, targets = parser.parse_args(), Targets()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for size in arguments.models:
        measure(size, arguments, targets)
    targets.finish()


if __name__ == "__main__":
    main()
