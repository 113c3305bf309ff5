"""`--profile`, `--chrome-trace` and `--trace`, which every task takes."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hearsee.cli.terminal import status
from hearsee.engine.options import Options, option
from hearsee.errors import MediaError
from hearsee.media.output import check_output


@dataclass(frozen=True)
class Diagnostics(Options):
    profile: bool = option(False, "Afterwards, print the time by stage and by kernel, and the memory, to stderr.")
    chrome_trace: Path | None = option(None, "Write that profile as JSON for Perfetto or chrome://tracing.")
    trace: Path | None = option(None, "Write the model's intermediate tensors to an .npz file, for `hearsee trace`.")

    def check(self, output: Path | None, inputs: Sequence[Path | int]) -> None:
        """Refuse, before any work is done, files that cannot be written or that would replace each other."""
        paths = [path for path in (output, self.chrome_trace, self.trace) if path]
        for index, path in enumerate(paths):
            check_output(path, inputs)
            if path.resolve() in [other.resolve() for other in paths[:index]]:
                raise MediaError(f"{path}: is named for two outputs")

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
