"""What a compiled Whisper model needs to know about itself, and the sizes that all checkpoints share."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

ENCODER_POSITIONS = 1500  # 30 s, at two mel frames a position
FRAMES_PER_POSITION = 2  # also the length of a timestamp step


@dataclass(frozen=True)
class Spec:
    mel_bins: int
    width: int
    encoder_layers: int
    encoder_heads: int
    decoder_layers: int
    decoder_heads: int
    max_tokens: int
    vocabulary_size: int

    # Token ids. Text tokens lie below `end`, and timestamps above `no_timestamps`.
    end: int
    start: int
    transcribe: int
    translate: int
    earlier: int  # it opens the text that came before
    no_speech: int
    no_timestamps: int
    languages: dict[str, int]  # empty for an English-only model
    suppressed: list[int]

    alignment_heads: list[list[int]]  # the layers and heads, in order, whose cross-attention follows the words
    lag: int = 0  # frames by which they reach a word after it has begun

    @property
    def first_timestamp(self) -> int:
        return self.no_timestamps + 1

    @property
    def merged_share(self) -> float:
        """For `Context.short`: 15% of a full window, or 23% in the larger models, which bear it. More costs words."""
        return 0.3 if self.encoder_layers >= 12 else 0.2

    @property
    def is_turbo(self) -> bool:
        return (self.encoder_layers, self.decoder_layers, self.mel_bins) == (32, 4, 128)

    @property
    def head_size(self) -> int:
        return self.width // self.decoder_heads

    @property
    def query_width(self) -> int:
        return len(self.alignment_heads) * self.head_size

    def prompt(self, language: str, translate: bool = False) -> list[int]:
        task = self.translate if translate else self.transcribe
        return [self.start, self.languages[language], task] if self.languages else [self.start]

    def save(self, folder: Path) -> None:
        (folder / "spec.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "Spec":
        return cls(**json.loads((folder / "spec.json").read_bytes()))
