"""The encoder's operations a second and the decoder's bytes a second, beside the best that this machine gives."""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from corpus import SPEECH, read
from report import table

from hearsee.engine.devices import CPU
from hearsee.engine.graph import Graph
from hearsee.engine.linear import Linear, float_linear, tensor_linear
from hearsee.engine.placement import Build, Place
from hearsee.engine.session import Session
from hearsee.stt.features import mel_power
from hearsee.stt.options import WhisperOptions
from hearsee.stt.whisper.context import Context
from hearsee.stt.whisper.loading import find_model


def fastest(work, runs=12):
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def peak_operations(form, threads, size=2048):
    """Of one large matrix product in ONNX Runtime, counting a multiply-add as two."""
    matrix = np.random.default_rng(0).standard_normal((size, size), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        graph = Graph(Path(folder, "weights"))
        product = form(graph, graph.input("x", np.float32, matrix.shape), Linear(matrix, np.zeros(size, np.float32)))
        graph.save(Path(folder, "graph.onnx"), {"y": product})
        session = Session(Path(folder, "graph.onnx"), threads)
        return 2 * size**3 / fastest(lambda: session(x=matrix), 30)


def peak_bandwidth(threads):
    """Of reading arrays far larger than any cache."""
    arrays = [np.ones(100_000_000, np.float32) for _ in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        return sum(array.nbytes for array in arrays) / fastest(lambda: list(pool.map(np.max, arrays)))


def encoder_operations(spec, before, after):
    """Those that are really done, with `before` positions up to the merge and `after` from there on."""
    width, early = spec.width, max(1, spec.encoder_layers // 8)
    lengths = [before] * early + [after] * (spec.encoder_layers - early)
    layers = sum(24 * length * width**2 + 4 * length**2 * width for length in lengths)
    return layers + 6 * before * width * (2 * spec.mel_bins + width) + 4 * spec.decoder_layers * after * width**2


def decoder_bytes(spec, positions, rows):
    """Read in one step: 8-bit layers, the 4-bit vocabulary, and each row's 8-bit cross-attention cache."""
    layers = 14 * spec.width**2 * spec.decoder_layers
    return layers + spec.vocabulary_size * spec.width / 2 + rows * 2 * spec.decoder_layers * positions * spec.width


def measure(size, threads, peak, bandwidth):
    family = find_model(size, WhisperOptions("cpu", threads), print)
    model = family.load(Place(CPU, Build("auto"), family.compile(Build("auto"))))
    power = np.concatenate(list(mel_power([read(SPEECH / "columbia.wma")], model.spec.mel_bins)), axis=1)
    rows = []
    for frames, batch_sizes in ((3000, (1, 4)), (500, (1,))):
        window, context = power[:, :frames], Context.short(frames, model.spec.merged_share)
        encoded = model.encode(window, context)
        positions = len(encoded["cross_bias"])
        seconds = fastest(lambda window=window, context=context: model.encode(window, context))
        rate = encoder_operations(model.spec, len(context.positions), positions) / seconds
        rows.append(
            [
                f"{size} encoder, {frames // 100} s",
                f"{seconds * 1e3:.0f} ms",
                f"{rate / 1e9:.0f} GOP/s",
                f"{rate / peak:.0%}",
            ]
        )
        for count in batch_sizes:
            with model.start([encoded] * count) as batch:
                seconds = fastest(lambda batch=batch, count=count: [batch.step([400] * count) for _ in range(10)]) / 10
            rate = decoder_bytes(model.spec, positions, count) / seconds
            name = f"{size} decoder step, {count} x {frames // 100} s"
            rows.append([name, f"{seconds * 1e3:.1f} ms", f"{rate / 1e9:.0f} GB/s", f"{rate / bandwidth:.0%}"])
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["base", "small"])
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    threads = arguments.threads
    peak, bandwidth = peak_operations(tensor_linear, threads), peak_bandwidth(threads)
    rows = [
        ["Peak: float32 product", "", f"{peak_operations(float_linear, threads) / 1e9:.0f} GFLOP/s", ""],
        ["Peak: int8 product", "", f"{peak / 1e9:.0f} GOP/s", ""],
        ["Peak: reading memory", "", f"{bandwidth / 1e9:.0f} GB/s", ""],
    ]
    rows += [row for size in arguments.models for row in measure(size, threads, peak, bandwidth)]
    table(["", "Time", "Rate", "Of the peak"], rows)


if __name__ == "__main__":
    main()
