"""Token ids to text and back, from a table of bytes that loads in a millisecond (a tokenizer takes 0.1 s)."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

# Byte-level BPE writes a visible Latin-1 byte as itself, and the other bytes, in order, from U+0100 up.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_TO_LATIN1 = dict(enumerate(sorted(set(range(0x100)).difference(_VISIBLE)), start=0x100))
_WORD = re.compile(r"'(?:[stmd]|re|ve|ll)| ?[^\W\d_]+| ?\d+| ?(?:[^\s\w]|_)+|\s+")  # no token spans two


def pieces_of(token_ids: Mapping[str, int], text_tokens: int) -> list[bytes]:
    """The bytes of each text token of a Hugging Face tokenizer."""
    spellings = {token: text for text, token in token_ids.items()}
    return [spellings.get(token, "").translate(_TO_LATIN1).encode("latin-1") for token in range(text_tokens)]


class Vocabulary:
    def __init__(self, content: bytes, offsets: Sequence[int]) -> None:
        self._bytes, self._offsets = content, offsets

    @classmethod
    def of(cls, pieces: Sequence[bytes]) -> "Vocabulary":
        return cls(b"".join(pieces), [0, *itertools.accumulate(map(len, pieces))])

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        return cls((folder / "tokens.bin").read_bytes(), np.load(folder / "token_offsets.npy"))

    def save(self, folder: Path) -> None:
        (folder / "tokens.bin").write_bytes(self._bytes)
        np.save(folder / "token_offsets.npy", self._offsets)

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        ends = itertools.pairwise(map(int, self._offsets))
        return {self._bytes[start:end]: token for token, (start, end) in enumerate(ends)}

    def encode(self, text: str) -> list[int]:
        """Only text tokens, whatever the text. Ids are in the order of the merges, so the lowest is made first."""
        tokens, ids = list[int](), self._ids
        for word in _WORD.findall(text):
            parts = [bytes([one]) for one in word.encode(errors="ignore")]
            while merges := [(ids[a + b], at) for at, (a, b) in enumerate(itertools.pairwise(parts)) if a + b in ids]:
                _, at = min(merges)
                parts[at : at + 2] = [parts[at] + parts[at + 1]]
            tokens += [ids[one] for one in parts if one in ids]
        return tokens

    def utf8(self, tokens: Iterable[int]) -> bytes:
        """The bytes of the text tokens among `tokens`. One token may hold only part of a character."""
        offsets = self._offsets
        return b"".join(
            self._bytes[offsets[token] : offsets[token + 1]] for token in tokens if token < len(offsets) - 1
        )
