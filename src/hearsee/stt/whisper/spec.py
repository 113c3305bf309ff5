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
    no_speech: int
    no_timestamps: int
    languages: dict[str, int]  # empty for an English-only model
    suppressed: list[int]

    @property
    def first_timestamp(self) -> int:
        return self.no_timestamps + 1

    @property
    def merged_share(self) -> float:
        """For `Context.short`: 15% of a full window, or 23% in the larger models, which bear it. More costs words."""
        return 0.3 if self.encoder_layers >= 12 else 0.2

    def prompt(self, language: str) -> list[int]:
        return [self.start, self.languages[language], self.transcribe] if self.languages else [self.start]

    def save(self, folder: Path) -> None:
        (folder / "spec.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "Spec":
        return cls(**json.loads((folder / "spec.json").read_bytes()))
