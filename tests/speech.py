"""The tiny Supertonic files, with side files made for them."""

import shutil
from pathlib import Path

from side_files import write_side_files

TINY, ROWS = Path(__file__).parent / "data/supertonic", 251
PIPER = "en_US-ljspeech-medium"
STORY = (
    "The ferry left the harbour a little after dawn, and the gulls followed it as far as the lighthouse. "
    "Dr. Moss stood at the rail. She had counted the boats twice; one was missing.\n\n"
    '"Turn back!" she called. Nobody on the bridge could hear her over the engine, so she ran for the stairs.'
)


def tiny_model(kind, folder):
    """`kind` is makers or bundle."""
    shutil.copytree(TINY / kind, folder)
    write_side_files(folder, ROWS)
    return folder


def files_in(folder):
    return {one.relative_to(folder).as_posix(): one.read_bytes() for one in folder.rglob("*.*")}
