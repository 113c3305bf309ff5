"""Voices: style files by name or path, and blends of them."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from numbers import Real
from pathlib import Path

import numpy as np

from hearsee.errors import ModelError, OptionError, cause
from hearsee.media.arrays import Floats
from hearsee.tts.model import VoiceChoice

Style = dict[str, Floats]  # style_ttl and style_dp

_MOST_BYTES = 16 << 20  # the makers' have 0.3 MB


class Styles:
    def __init__(self, folder: Path, shapes: Mapping[str, Sequence[int]]) -> None:
        self._folder, self._shapes = folder, shapes
        self._read = lru_cache(16)(self._read_file)

    @cached_property
    def names(self) -> list[str]:
        return sorted(one.stem for one in self._folder.glob("[!.]*.json"))

    def chosen(self, choice: VoiceChoice) -> Style:
        if choice is None and not self.names:
            raise ModelError(f"{self._folder}: has no voices; name a voice style file as the voice")
        shares = _shares(self.names[0] if choice is None else choice)
        total, styles = sum(shares.values()), {name: self._named(name) for name in shares}
        return {
            key: np.sum([styles[name][key] * np.float32(share / total) for name, share in shares.items()], 0)
            for key in self._shapes
        }

    def _named(self, name: str) -> Style:
        own = next((one for one in self.names if one.lower() == name.lower()), None)
        path = self._folder / f"{own}.json" if own else Path(os.path.expanduser(name))  # noqa: PTH111
        if not os.path.isfile(path):  # noqa: PTH113  (Path's raises on a long name)
            raise OptionError(f"there is no voice {name!r}; choose one of {', '.join(self.names)}, or a style file")
        status = path.stat()
        return self._read(path, status.st_size, status.st_mtime_ns)

    def _read_file(self, path: Path, size: int, _changed: int) -> Style:
        if size > _MOST_BYTES:
            raise ModelError(f"{path}: is over {_MOST_BYTES >> 20} MB, too large for a voice style")
        try:
            content = json.loads(path.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise ModelError(f"{path}: is not a voice style in JSON: {cause(error)}") from error
        return {key: _values(content, key, shape, path) for key, shape in self._shapes.items()}


def _values(content: object, key: str, shape: Sequence[int], path: Path) -> Floats:
    try:
        values = np.array(content[key]["data"], np.float32)  # type: ignore[index]
    except (TypeError, KeyError, ValueError):
        raise ModelError(f"{path}: is not a voice style: it needs {key}, with numbers under data") from None
    if values.squeeze().shape not in (tuple(shape[1:]), (np.prod(shape),)):
        raise ModelError(f"{path}: its {key} must be of shape {list(shape)}, and has the shape {list(values.shape)}")
    if not np.isfinite(values).all():
        raise ModelError(f"{path}: its {key} has a null, a NaN or an infinity among its numbers")
    return values.reshape(shape)


def _shares(choice: VoiceChoice) -> dict[str, float]:
    """Of `F1`, `F1+M2`, `F1:0.7,M2:0.3`, a path, or a mapping."""
    if isinstance(choice, os.PathLike) or (isinstance(choice, str) and os.path.isfile(choice)):  # noqa: PTH113
        return {os.fspath(choice): 1}
    if isinstance(choice, str):
        parts = [
            re.fullmatch(r"\s*(.*?)\s*(?:[:=]\s*(-?[0-9]*\.?[0-9]+))?\s*", one, re.DOTALL)
            for one in re.split("[,+]", choice)
        ]
        shares: dict[str, float] = {}
        for part in filter(None, parts):
            shares[part[1]] = shares.get(part[1], 0) + float(part[2] or 1)
        choice = shares
    if not (
        isinstance(choice, Mapping)
        and all(isinstance(one, Real) and 0 <= float(one) < np.inf for one in choice.values())
        and any(choice.values())
    ):
        raise OptionError(f"voice must be a name, a file, or names with shares from 0 up, not {choice!r}")
    return {os.fspath(name): share for name, share in choice.items()}
