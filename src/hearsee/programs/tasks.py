"""What a bundle is for. Its signatures decide, since the published pose manifest claims other tasks."""

from collections.abc import Callable, Mapping

from hearsee.models.bundle import Bundle
from hearsee.pte.signature import Signature, Slot

Signatures = Mapping[str, Signature]  # by the full name of each method


def _shapes(slots: tuple[Slot, ...]) -> list[tuple[int, ...]]:
    return [tuple(axis.high for axis in slot.shape or ()) for slot in slots]


def _is_pose(signatures: Signatures) -> bool:
    def fits(signature: Signature) -> bool:
        match _shapes(signature.inputs), _shapes(signature.outputs):
            case [(1, 3, _, _)], [(boxes, 4), (scores,), (people, _, 2 | 3)]:
                return boxes == scores == people
        return False

    return any(map(fits, signatures.values()))


def _is_whisper(signatures: Signatures) -> bool:
    if not {"encode", "decode"} <= signatures.keys():
        return False
    takes_samples = [len(shape) for shape in _shapes(signatures["encode"].inputs)] == [1]
    return takes_samples and _shapes(signatures["encode"].outputs) == _shapes(signatures["decode"].inputs)[-1:]


def _is_supertonic(signatures: Signatures) -> bool:
    counts = {name.partition("/")[0]: len(signature.inputs) for name, signature in signatures.items()}
    return counts.items() >= {"duration_predictor": 3, "text_encoder": 3, "vector_estimator": 7, "vocoder": 1}.items()


_TASKS: dict[str, tuple[str, Callable[[Signatures], bool]]] = {  # by family
    "yolo": ("pose", _is_pose),
    "whisper": ("speech-to-text", _is_whisper),
    "supertonic": ("text-to-speech", _is_supertonic),
}


def task_of(bundle: Bundle, signatures: Signatures) -> str | None:
    manifest = bundle.variant.manifest if bundle.variant else None
    for family, (task, fits) in _TASKS.items():
        if (not manifest or manifest.family.lower() in ("", family)) and fits(signatures):
            return task
    return manifest.capabilities[0] if manifest and manifest.capabilities else None
