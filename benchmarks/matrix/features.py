"""The rows of the matrix."""

from dataclasses import dataclass, field

from .calls import PIPER, SUPERTONIC, TWIN, WHISPER, YOLO


@dataclass(frozen=True)
class Feature:
    """In `input`, {} stands for small or large. In `command` and `route`, {} stands for that input."""

    input: str
    call: tuple[str, dict] | None = None  # a function of `calls`, and its options
    command: str = ""
    route: str = ""  # the server's model, and the path
    form: dict = field(default_factory=dict)
    peer: tuple[str, dict] | None = None


def _speech(input, peer, flags="-l en", form=None, **options):
    command = f"transcribe {{}} -m {WHISPER} {flags} -o a.srt"
    route = f"--stt {WHISPER} audio/transcriptions"
    return Feature(input, ("transcribe", options), command, route, form or options, peer)


def _voice(model, peer):
    command, route = f"speak -f {{}} -m {model} -l en -o a.wav", f"--tts {model} audio/speech"
    form = {"language": "en", "response_format": "wav"}
    return Feature("text-{}.txt", ("speak", {"model": str(model)}), command, route, form, (peer, {}))


def _poses(input, flags="", route="", **options):
    command = f"pose {{}} -m {YOLO} -o a.csv {flags}"
    return Feature(input, ("poses", options), command, route, peer=("ultralytics", options))


_TALK, _WORDS = (
    "talk-{}.m4a",
    {"language": "en", "timestamp_granularities[]": "word", "response_format": "verbose_json"},
)
FEATURES = {
    "transcribe": _speech(_TALK, ("openvino", {}), language="en"),
    "languages": _speech("languages-{}.opus", ("faster_whisper", {"multilingual": True}), ""),
    "word times": _speech(
        _TALK, ("faster_whisper", {"language": "en", "word_timestamps": True}), form=_WORDS, language="en", words=True
    ),
    "5 beams": _speech(
        _TALK, ("faster_whisper", {"language": "en", "beam_size": 5}), "-l en --beams 5", language="en", beams=5
    ),
    "batch": Feature(
        "clips-{}", ("batch", {}), f"transcribe {{}} -m {WHISPER} -l en -o a/", peer=("openvino_batch", {})
    ),
    "live": Feature("talk-{}.pcm", ("live", {}), f"listen --source - -m {WHISPER} -l en", f"--live {WHISPER} listen"),
    "Supertonic": _voice(SUPERTONIC, "supertonic_sdk"),
    "Piper": _voice(PIPER, "piper"),
    "photo": _poses("crowd-{}.jpg", route=f"--pose {YOLO} pose"),
    "video": _poses("pan-{}.mp4"),
    "drawn video": _poses("pan-{}.mp4", "--draw a.mp4", draw=True),
    "Program": Feature(
        "image-{}.npy", ("program", {}), f"run {TWIN} {{}} --method forward_SIDE -o a.npz", peer=("executorch", {})
    ),
    "inspect": Feature("model-{}.pte", command="inspect {}"),
    "check": Feature("model-{}.pte", command="check {}"),
    **{
        f"write {one}": Feature("{}", ("write_text", {"name": one}))
        for one in ("text", "srt", "vtt", "lrc", "tsv", "json")
    },
    **{f"write poses {one}": Feature("{}", ("write_poses", {"name": one})) for one in ("json", "csv", "coco")},
    **{
        f"write {one}": Feature("{}", ("write_audio", {"suffix": one})) for one in ("wav", "flac", "mp3", "opus", "m4a")
    },
}
