"""Token ids to text, from a table of bytes that loads in a millisecond (the tokenizer's own file takes 0.1 s)."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

# Byte-level BPE writes a visible Latin-1 byte as itself, and the other bytes, in order, from U+0100 up.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_TO_LATIN1 = dict(enumerate(sorted(set(range(0x100)).difference(_VISIBLE)), start=0x100))


class Vocabulary:
    def __init__(self, folder: Path) -> None:
        self._bytes = (folder / "tokens.bin").read_bytes()
        self._offsets = np.load(folder / "token_offsets.npy")

    @staticmethod
    def write(folder: Path, token_ids: Mapping[str, int], text_tokens: int) -> None:
        spellings = {token: text for text, token in token_ids.items()}
        pieces = [spellings.get(token, "").translate(_TO_LATIN1).encode("latin-1") for token in range(text_tokens)]
        (folder / "tokens.bin").write_bytes(b"".join(pieces))
        np.save(folder / "token_offsets.npy", np.cumsum([0, *map(len, pieces)]))

    def utf8(self, tokens: Iterable[int]) -> bytes:
        """The bytes of the text tokens among `tokens`. One token may hold only part of a character."""
        offsets = self._offsets
        return b"".join(
            self._bytes[offsets[token] : offsets[token + 1]] for token in tokens if token < len(offsets) - 1
        )
