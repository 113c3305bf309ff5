"""From a model's name to its compiled folder. On a warm start this imports none of the graph-building code."""

import os
from collections.abc import Callable
from pathlib import Path

from hearsee.engine.cache import compiled
from hearsee.engine.saturation import signed_peak
from hearsee.engine.session import RUNTIME_VERSION
from hearsee.models.locate import locate
from hearsee.stt.whisper.sources import HUB_IDS, checkpoint_files, choose_files

_PACKAGE = Path(__file__).parents[2]
SAMPLE = _PACKAGE / "data" / "sample.flac"

# What decides the content of a compiled folder. Calibration runs the model, so its front end counts too.
_COMPILER = [
    *sorted(Path(__file__).parent.glob("*.py")),
    *(_PACKAGE / f"{name}.py" for name in ("engine/graph", "engine/linear", "stt/features", "stt/voice")),
    SAMPLE,
]


def compiled_model(model: str | os.PathLike[str], precision: str, threads: int, notify: Callable[[str], None]) -> Path:
    name, folder = locate(model, HUB_IDS, choose_files)

    def build(target: Path) -> None:
        notify("Compiling the model (once)")
        from hearsee.stt.whisper.compiler import compile_checkpoint

        compile_checkpoint(folder, target, int8=precision != "float32", threads=threads)

    options = {"precision": precision, "runtime": RUNTIME_VERSION, "signed_peak": str(signed_peak())}
    return compiled(name, checkpoint_files(folder), _COMPILER, options, build)
