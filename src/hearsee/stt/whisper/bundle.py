"""react-native-executorch's Whisper bundles: `encode` takes samples, and `decode` keeps its cache inside the file."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any, Self

import numpy as np

from hearsee.engine.placement import Build, Place
from hearsee.errors import DeviceError, InputError, ModelError
from hearsee.media.arrays import Array, Flags, Floats
from hearsee.models.bundle import open_bundle
from hearsee.models.options import VariantOptions
from hearsee.programs.program import Method, Program
from hearsee.stt.features import HOP
from hearsee.stt.options import WhisperOptions
from hearsee.stt.whisper.context import Context
from hearsee.stt.whisper.hugging_face import read_token_ids
from hearsee.stt.whisper.model import HIDDEN, Batch, Encoded, Whisper
from hearsee.stt.whisper.scores import Scores, log_sum_exp
from hearsee.stt.whisper.spec import ENCODER_POSITIONS, Spec
from hearsee.stt.whisper.tokens import Tokens
from hearsee.stt.windows import LONGEST, Window

_TOKENIZER = "tokenizer.json"
_POSITIONS = 128  # of the cache
_MEL_BINS = 80  # for finding speech; the file computes a mel of its own
_USUAL_PEAK, _FAINT_PEAK = 0.5, 0.05


class BundleFamily:
    """It stands in for a `Placement` too, since a `Program` moves its own methods from a GPU that fails."""

    def __init__(self, model: str | os.PathLike[str], options: WhisperOptions, notify: Callable[[str], None]) -> None:
        variant = VariantOptions(backend=options.backend, precision=options.precision, revision=options.revision)
        self._bundle = bundle = open_bundle(model, variant)
        self._options, self._notify = options, notify
        # Manifests leave the tokenizer out. It lies at the root, or beside a file on its own or above it.
        named = [one for one in (bundle.variant.side_files if bundle.variant else ()) if one.endswith(_TOKENIZER)]
        places = [bundle.root / one for one in (*named, _TOKENIZER, *[f"../{_TOKENIZER}"] * (not bundle.variant))]
        self._tokenizer = next((one for one in places if one.is_file()), places[0])
        self.paths = [*bundle.files.values(), self._tokenizer]

    def placed(self) -> Self:
        """`decode` stays on the CPU: its cache would travel to a GPU and back for each token."""
        name, options = self._bundle.name, self._options
        on_cpu, anywhere = (
            Program(self._bundle, device=device, threads=options.threads, notify=self._notify)
            for device in ("cpu", options.device)
        )
        if not {"encode", "decode"} <= set(on_cpu) or len(on_cpu.declared("decode").inputs) != 3:
            raise ModelError(f"{name}: is no Whisper bundle with encode and decode, as of react-native-executorch 0.8")
        if not self._tokenizer.is_file():
            raise ModelError(f"{name}: lacks {self._tokenizer}")
        tokens = Tokens.of_tokenizer(read_token_ids({_TOKENIZER: self._tokenizer}), self._tokenizer)
        if (most := (anywhere["encode"].signature.inputs[0].shape or ())[0].high) < LONGEST * HOP:
            raise ModelError(f"{name}: its encode takes {most:,} samples at most, and a window has {LONGEST * HOP:,}")
        self._model = BundleWhisper(anywhere["encode"], on_cpu["decode"], tokens)
        return self

    @property
    def last(self) -> Place:
        return Place(self._model.encoder.device, Build("float32"), self._bundle.root)

    def current(self) -> tuple[Whisper, Place]:
        return self._model, self.last

    def give_up(self, place: Place, error: DeviceError) -> None:
        raise error


class BundleWhisper(Whisper):
    """The one cache holds one sequence, so threads take turns."""

    batch_rows, batch_frames, reads_samples = 1, LONGEST, True

    def __init__(self, encoder: Method, decoder: Method, tokens: Tokens) -> None:
        self.encoder, self.decoder = encoder, decoder
        size = (decoder.signature.outputs[0].shape or ())[-1].high
        unknown: dict[str, Any] = dict.fromkeys(
            ("width", "encoder_layers", "encoder_heads", "decoder_layers", "decoder_heads"), 1
        )
        ids = tokens.for_spec(size, tokens.usually_suppressed())
        spec = Spec(_MEL_BINS, **unknown, max_tokens=_POSITIONS, alignment_heads=[], **ids)
        super().__init__(spec, tokens.vocabulary)
        self._turn = Lock()

    def encode_window(self, window: Window, context: Context) -> Encoded:
        assert window.samples is not None
        peak, sizes = float(np.abs(window.samples).max(initial=0)), (self.encoder.signature.inputs[0].shape or ())[0]
        samples = window.samples * np.float32(1 if _FAINT_PEAK <= peak <= 1 else _USUAL_PEAK / max(peak, 1e-10))
        [encoding] = self.encoder(np.pad(samples, (0, max(sizes.low - len(samples), 0))))
        everywhere = {
            "cross_positions": np.arange(ENCODER_POSITIONS),
            "speech": np.ones((ENCODER_POSITIONS, 1), np.float32),
        }
        return {"encoding": encoding, **everywhere}

    def alignment_keys(self, encoded: Encoded) -> Floats:
        raise InputError("a bundle hides its attention")

    @contextmanager
    def start(self, windows: Sequence[Encoded], beams: int = 1) -> Iterator[Batch]:
        with self._turn:
            yield _Sequence(self.decoder, self.spec, windows[0]["encoding"])


class _Sequence(Batch):
    def __init__(self, decoder: Callable[..., list[Array]], spec: Spec, encoding: Floats) -> None:
        self._decoder, self._encoding, self._word_ids = decoder, encoding, np.arange(spec.end)
        self._notes, self._fed, self.live = np.array(spec.suppressed, np.int64), list[int](), [0]

    def step(self, tokens: Sequence[int]) -> list[Scores]:
        logits = self._decoder(np.array([tokens], np.int64), np.array([len(self._fed)], np.int64), self._encoding)[0]
        self._fed += tokens
        words, special = np.split(logits.ravel().astype(np.float32), [len(self._word_ids)])
        notes, words[self._notes] = words[self._notes], HIDDEN
        return [Scores(words, self._word_ids, log_sum_exp(words), notes, special, words[:0])]

    def prompt(self, tokens: Sequence[Sequence[int]]) -> tuple[list[Scores], list[Scores]]:
        scores = [self.step([token]) for token in tokens[0]]
        return scores[0], scores[-1]

    def length(self, window: int) -> int:
        return len(self._fed)

    def take_back(self, window: int) -> Callable[[], None]:
        token = self._fed.pop()

        def put_back() -> None:
            self._fed.pop()
            self.step([token])

        return put_back

    def branch(self, parents: Sequence[int]) -> None:
        raise InputError("a bundle holds one sequence")

    def show_only(self, window: int, visible: Flags) -> None:
        raise InputError("a bundle hides its attention")

    def restart(self) -> None:
        """The file masks what lies past the position that it is given."""
        self._fed.clear()

    def finish(self, windows: Sequence[int]) -> None:
        self.live = [one for one in self.live if one not in windows]
