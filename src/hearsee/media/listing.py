"""From folders and globs to the media files in them."""

import glob
import io
import os
import re
import stat
from collections.abc import Collection
from pathlib import Path

from hearsee.errors import MediaError, cause

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".3gp", ".ogv", ".mxf", ".y4m"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".mjpeg", ".mjpg", ".h264", ".h265", ".hevc"),
}
AUDIO_SUFFIXES = {
    *(".wav", ".flac", ".mp3", ".mp2", ".m4a", ".m4b", ".aac", ".ogg", ".oga", ".opus", ".spx", ".wma", ".amr", ".ac3"),
    *(".eac3", ".dts", ".aif", ".aiff", ".aifc", ".au", ".caf", ".mka", ".weba", ".wv", ".ape", ".w64", ".sph"),
    ".mpga",
}


def is_many(name: str) -> bool:
    """Whether it is a folder or a glob, however many files that stands for."""
    is_glob = not os.path.lexists(name) and re.search(r"[*?[]", name) and "://" not in name
    return os.path.isdir(name) or bool(is_glob)  # noqa: PTH112  (Path's raises on a long name)


def files_in(name: str, suffixes: Collection[str], kind: str) -> list[str]:
    """A folder stands for its files of that kind, but not for those in its subfolders, which `**` reaches."""
    if not is_many(name):
        return [name]
    if os.path.lexists(name):
        try:
            found = [os.path.join(name, one) for one in os.listdir(name) if one[0] != "."]  # noqa: PTH118, PTH208
        except OSError as error:
            raise MediaError(f"{name}: {cause(error)}") from error
        problem = f"has no {kind}; for those in its subfolders, name it with /** at the end"
    else:
        found, problem = glob.glob(os.path.expanduser(name), recursive=True), f"matches no {kind}"  # noqa: PTH111, PTH207
    if not (found := [one for one in found if Path(one).suffix.lower() in suffixes and Path(one).is_file()]):
        raise MediaError(f"{name}: {problem}")
    return sorted(found, key=lambda one: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), one))  # 2 before 10


def distinct(names: list[str]) -> list[str]:
    """Each file once, under the first of its names."""
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(os.path.abspath(name), name)  # noqa: PTH100
    return list(first.values())


def is_seekable(file: object) -> bool:
    """On Windows a pipe says that it is."""
    if isinstance(file, io.BufferedReader) and isinstance(file.raw, io.FileIO):
        return not stat.S_ISFIFO(os.fstat(file.fileno()).st_mode) and file.seekable()
    return hasattr(file, "seekable") and bool(file.seekable())
