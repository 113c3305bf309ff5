"""Opens, describes and runs damaged copies of the exported files: `mutants.py FOLDER FIRST_SEED COUNT`.

It has a process of its own, so that memory can be capped and a crash is noticed. It prints each outcome.
"""

import faulthandler
import resource
import sys
from pathlib import Path

import numpy as np

import hearsee
from hearsee.programs.arguments import made_up, sizes_at
from hearsee.programs.description import as_text, description

FILES = sorted((Path(__file__).parents[1] / "data/pte").glob("*/*.pte"))
MOST_SECONDS, MOST_BYTES = 10, 1 << 30


def mutant(seed):
    random = np.random.default_rng(seed)
    content = np.frombuffer(FILES[seed % len(FILES)].read_bytes(), np.uint8).copy()
    if random.random() < 0.1:
        return content[: random.integers(len(content))]
    words = content[: len(content) // 4 * 4].view(np.int32)
    small = np.flatnonzero((words > 0) & (words < 5000))  # sizes, indices and offsets
    for _ in range(random.choice([1, 1, 2, 6])):
        if random.random() < 0.7:
            old = int(words[place := random.choice(small)]) % 5000
            words[place] = random.choice([0, -1, old - 1, old + 1, old * 2, 70_000, 2**31 - 1])
        else:
            content[random.integers(len(content))] = random.integers(256)
    return content


def outcome(path):
    try:
        program = hearsee.Program(path, device="cpu", threads=1)
        as_text(description(program))
        for method in program.values():
            method(*made_up(method.signature, sizes_at(method.signature, 0)))
    except hearsee.HearseeError as error:
        if not str(error).startswith(f"{path}: ") or "\n" in str(error):
            raise
        return "refused"
    return "ran"


def main(folder, first, count):
    resource.setrlimit(resource.RLIMIT_DATA, (8 * MOST_BYTES, 8 * MOST_BYTES))
    for seed in range(int(first), int(first) + int(count)):
        (path := Path(folder, f"{seed}.pte")).write_bytes(mutant(seed))
        print(seed, end=" ", flush=True)
        faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
        print(outcome(path), flush=True)
        peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
        assert int(peak) << 10 < MOST_BYTES, f"{peak} kB"
        path.unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
