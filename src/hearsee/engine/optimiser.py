"""Runs ONNX Runtime's own graph optimiser, once, at compile time. Sessions then load its result as it is written."""

from pathlib import Path

from hearsee.engine.runtime import ort, session_options
from hearsee.errors import ModelError, cause

_LEFT_OUT = [
    "SkipLayerNormFusion",  # its kernel takes several times as long as the two that it replaces
    "WeightBiasQuantization",  # it would quantise float weights that lie between quantised tensors
]


def optimise(source: Path, target: Path, *, for_this_cpu: bool) -> None:
    """Fold constants and cancel transposes. `for_this_cpu` adds fused and integer kernels and blocked layouts.

    The result then suits only CPUs of this kind. Without it, the result is standard ONNX.
    """
    options, levels = session_options(1), ort.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if for_this_cpu else levels.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(target)
    settings = {
        "optimized_model_external_initializers_file_name": target.with_suffix(".weights").name,
        "optimized_model_external_initializers_min_size_in_bytes": 1024,
        "disable_prepacking": 1,
        "disable_quant_qdq": int(not for_this_cpu),
        "qdq_matmulnbits_accuracy_level": 1,  # or it would quantise activations that the model leaves alone
    }
    for name, value in settings.items():
        options.add_session_config_entry(f"session.{name}", str(value))
    try:
        ort.InferenceSession(
            source, options, ["CPUExecutionProvider"], disabled_optimizers=_LEFT_OUT, enable_fallback=False
        )
    except Exception as error:  # the runtime's exceptions share no base class
        raise ModelError(f"{source}: cannot be optimised: {cause(error)}") from error
