"""The user's list of what to say in place of what is written."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from hearsee.errors import MediaError, OptionError
from hearsee.media.text import read_text
from hearsee.tts.text.figures import Reading

_MOST_BYTES = 4 << 20
_SPACED_LETTER = r"[^\W_\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"  # a word in the other scripts runs into the next


class Pronunciations:
    """Whole words count. An entry in lower case matches any case, and one with a capital only itself."""

    def __init__(self, source: str | os.PathLike[str] | Mapping[str, str] | None) -> None:
        given = source if isinstance(source, Mapping) else _read(Path(source)) if source else {}
        if not all(isinstance(one, str) and one.strip() for one in given) or not all(
            isinstance(one, str) for one in given.values()
        ):
            raise OptionError("pronunciations must map written words to spoken ones")
        self._spoken = {_key(written): spoken for written, spoken in given.items()}
        self._lengths: dict[str, list[int]] = {}  # by first letter, the longest first
        for written in sorted(self._spoken, key=len, reverse=True):
            if len(written) not in (lengths := self._lengths.setdefault(written[0].lower(), [])):
                lengths.append(len(written))

    def __repr__(self) -> str:
        return repr(self._spoken)

    def found_in(self, text: str) -> Iterator[Reading]:
        """In order, in composed text."""
        end = 0
        for start in range(len(text) * bool(self._spoken)):
            for length in self._lengths.get(text[start].lower(), ()) if start >= end else ():
                written = text[start : start + length].replace("’", "'")
                spoken = self._spoken.get(written, self._spoken.get(written.lower()))
                if spoken is not None and not any(_is_inside_word(text, one) for one in (start, start + length)):
                    yield start, (end := start + length), spoken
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
        written, mark, spoken = (one.strip() for one in line.rpartition("="))
        if not (mark and written):
            raise MediaError(f"{path}: line {number} should read `written = spoken`, not {line.strip()[:60]!r}")
        if entries.setdefault(_key(written), spoken) != spoken:
            raise MediaError(f"{path}: line {number} gives {written!r} a second pronunciation")
    return entries
