"""Runs exported cases through `hearsee.Program`, and counts those that pass, are refused, or are wrong."""

import argparse
import os
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path

from cases import Case

import hearsee
from hearsee.media.tables import table

LEAST_PASSED = 0.95
VERDICTS = ["passed", "refused", "wrong", "unexported", "not rewritten"]


def verdict(path, device):
    case = Case.load(path)
    try:
        program = hearsee.Program(path, device=device)
        error = case.error_of(program)
    except hearsee.HearseeError as refusal:
        return "refused", str(refusal).removeprefix(f"{path.absolute()}: ")
    if error > case.tolerance:
        return "wrong", f"error {error:.2g} against {case.reference}"
    is_rewritten = all(program[call.method].runner.about.is_rewritten for call in case.calls if call.inputs)
    return "passed" if is_rewritten else "not rewritten", f"error {error:.2g} against {case.reference}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth case")
    parser.add_argument("--all", action="store_true", help="list passes too, and let no refusal pass")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".*software adapter")
    counts = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as os.environ["HEARSEE_CACHE"]:
        for folder in arguments.folders:
            for path in sorted(folder.rglob("*.unexported")):
                counts[path.parent.name]["unexported"] += 1
            for path in [one.with_suffix(".pte") for one in sorted(folder.rglob("*.npz"))][:: arguments.every]:
                result, detail = verdict(path, arguments.device)
                counts[path.parent.name].update([result, "passed"] if result == "not rewritten" else [result])
                if arguments.all or result != "passed":
                    print(f"{path.relative_to(folder)}: {result}: {detail}", flush=True)
    print(table(["", *VERDICTS], [[name, *(str(one[key]) for key in VERDICTS)] for name, one in counts.items()]))
    least = 1 if arguments.all else LEAST_PASSED
    total = sum(counts.values(), Counter())
    sys.exit(bool(total["wrong"]) or total["passed"] < max(1, least * (total["passed"] + total["refused"])))


if __name__ == "__main__":
    main()
