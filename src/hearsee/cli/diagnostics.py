"""`--profile`, `--chrome-trace` and `--trace`, which the tasks take."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hearsee.cli.terminal import status
from hearsee.engine.options import Options, option
from hearsee.media.output import check_outputs


@dataclass(frozen=True)
class Timings(Options):
    profile: bool = option(False, "Afterwards, print the time by stage and by kernel, and the memory, to stderr.")
    chrome_trace: Path | None = option(None, "Write that profile as JSON for Perfetto or chrome://tracing.")

    def check(self, outputs: Sequence[Path | None], inputs: Sequence[str | os.PathLike[str] | int]) -> None:
        check_outputs([path for path in (*outputs, self.chrome_trace) if path], inputs)

    @contextmanager
    def profiled(self) -> Iterator[None]:
        if not (self.profile or self.chrome_trace):
            yield
            return
        from hearsee.engine.profile import Profile

        with Profile() as profile:
            yield
        with status() as line:
            line.begin("Timing kernels")
            report = str(profile)
        if self.profile:
            print(f"\n{report}", end="", file=sys.stderr)
        if self.chrome_trace:
            profile.save_chrome_trace(self.chrome_trace)


@dataclass(frozen=True)
class Diagnostics(Timings):
    trace: Path | None = option(None, "Write the model's intermediate tensors to an .npz file, for `hearsee trace`.")

    def check(self, outputs: Sequence[Path | None], inputs: Sequence[str | os.PathLike[str] | int]) -> None:
        super().check([*outputs, self.trace], inputs)
