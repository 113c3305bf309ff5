"""`hearsee.Program` beside ExecuTorch's XNNPACK runtime, on the same files, inputs and threads.

The two take turns, so that a slow spell of the machine falls on both.
"""

import argparse
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import torch
from executorch.extension.pybindings import portable_lib
from report import Targets, table

import hearsee

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "exports"))
from cases import Case  # noqa: E402

MODELS = ROOT / ".cache/exports/models"
ROUNDS, BURST_SECONDS = 11, 0.15
SETTLING_SECONDS = 0.15  # for the other runtime's threads to stop spinning
LOAD = "import hearsee, sys; program = hearsee.Program(sys.argv[1], device='cpu'); list(program.values())"


def burst(call):
    """The median seconds of one call."""
    time.sleep(SETTLING_SECONDS)
    call()
    times = []
    while sum(times) < BURST_SECONDS:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def process_seconds(*arguments):
    def once():
        began = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(5))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="parts of the names of the files to time")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    portable_lib._unsafe_reset_threadpool(arguments.threads)
    paths = sorted(MODELS.rglob("*xnnpack*.pte"))
    rows, targets = [], Targets()
    for path in [one for one in paths if any(name in one.name for name in arguments.names)]:
        case, peer = Case.load(path), portable_lib._load_for_executorch(str(path))
        program = hearsee.Program(path, device="cpu", threads=arguments.threads)
        error = case.error_of(program)
        for call in {(one.method, one.inputs[0].shape): one for one in case.calls}.values():
            # Copying the outputs is left out of the peer's time.
            theirs = partial(
                peer.run_method, call.method, list(map(torch.from_numpy, call.inputs)), clone_outputs=False
            )
            ours = partial(program[call.method], *call.inputs)
            rounds = [(burst(ours), burst(theirs)) for _ in range(ROUNDS)]
            own, other = map(statistics.median, zip(*rounds, strict=True))
            name = f"{path.stem} {list(call.inputs[0].shape)}"
            rows.append([name, f"{own * 1e3:.2f}", f"{other * 1e3:.2f}", f"{other / own:.2f}x", f"{error:.1g}"])
            targets.at_least(f"{name}, speed", other / own, 2 if "yolo" in name else 1)
    for bundle in sorted(MODELS.glob("*/config.json")):
        seconds = process_seconds("-c", LOAD, bundle.parent)
        targets.at_most(f"{bundle.parent.name}, seconds to start Python and load every method", seconds, 1)
    table(["File and first input", "hearsee, ms", "ExecuTorch, ms", "Ratio", "Largest error"], rows)
    targets.finish()


if __name__ == "__main__":
    main()
