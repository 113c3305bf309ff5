"""A user's list of words, and what to put in their place."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from hearsee.errors import MediaError, OptionError
from hearsee.media.text import read_text

_MOST_BYTES = 4 << 20
# In Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, a word runs into the next.
_SPACED_LETTER = r"[^\W_\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"


class Replacements:
    """Whole words count. An entry in lower case matches any case, and one with a capital only itself."""

    def __init__(self, source: str | os.PathLike[str] | Mapping[str, str] | None) -> None:
        given = source if isinstance(source, Mapping) else _read(Path(source)) if source else {}
        if not all(isinstance(one, str) and one.strip() for one in given) or not all(
            isinstance(one, str) for one in given.values()
        ):
            raise OptionError("a list of words must map text to text")
        self._entries = {_key(written): replacement for written, replacement in given.items()}
        self._lengths: dict[str, list[int]] = {}  # by first letter, the longest first
        for written in sorted(self._entries, key=len, reverse=True):
            if len(written) not in (lengths := self._lengths.setdefault(written[0].lower(), [])):
                lengths.append(len(written))

    def __repr__(self) -> str:
        return repr(self._entries)

    def applied(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text)
        for start, end, replacement in reversed(list(self.found_in(text))):
            text = text[:start] + replacement + text[end:]
        return text

    def found_in(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Where each starts and ends, and its replacement: in order, in composed text."""
        end = 0
        for start in range(len(text) * bool(self._entries)):
            for length in self._lengths.get(text[start].lower(), ()) if start >= end else ():
                written = text[start : start + length].replace("’", "'")
                replacement = self._entries.get(written, self._entries.get(written.lower()))
                if replacement is not None and not any(_is_inside_word(text, one) for one in (start, start + length)):
                    yield start, (end := start + length), replacement
                    break


def _key(written: str) -> str:
    return " ".join(unicodedata.normalize("NFC", written).replace("’", "'").split())


def _is_inside_word(text: str, position: int) -> bool:
    return bool(position and re.fullmatch(f"{_SPACED_LETTER}{{2}}", text[position - 1 : position + 1]))


def _read(path: Path) -> dict[str, str]:
    entries: dict[str, str] = {}
    for number, line in enumerate(read_text(path, _MOST_BYTES).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("# "):
            continue
        written, mark, replacement = (one.strip() for one in line.rpartition("="))
        if not (mark and written):
            raise MediaError(f"{path}: line {number} should read `words = replacement`, not {line.strip()[:60]!r}")
        if entries.setdefault(_key(written), replacement) != replacement:
            raise MediaError(f"{path}: line {number} gives {written!r} a second replacement")
    return entries
