"""What a task gives a batch to do."""

import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from hearsee.errors import MediaError

Progress = Callable[[float, float | None], None]  # seconds of the input whose turn it is, and all of them if known


@dataclass(frozen=True)
class Item:
    source: str
    outputs: Mapping[str, Path]  # by kind, such as a format

    def from_anywhere(self) -> "Item":
        return Item(str(Path(self.source).absolute()), {kind: path.absolute() for kind, path in self.outputs.items()})

    def drafted(self, folder: str) -> "Item":
        """With a new file, in a `folder` beside it, in the place of each output."""
        places = {kind: path.resolve().with_name(folder) for kind, path in self.outputs.items()}
        return Item(
            self.source, {kind: one / f"{uuid.uuid4().hex}{self.outputs[kind].suffix}" for kind, one in places.items()}
        )

    def without_drafts(self, message: str, folder: str) -> str:
        """With the outputs' names for those of their drafts, which mean nothing to the user."""
        for path in self.outputs.values():
            for draft in re.findall(f"{re.escape(folder)}.[0-9a-f]+{re.escape(path.suffix)}", message):
                message = message.replace(draft, path.name)
        return message


class Work(Protocol):
    """It is pickled for a cluster."""

    def recipe(self) -> tuple[object, Sequence[Path]]:
        """The options that decide the results, and the files that do, such as the model's."""

    def load(self, notify: Callable[[str], None], threads: int | None = None) -> Any:
        """`threads` is for when the user has named none."""

    def run(self, model: Any, items: Sequence[Item], progress: Progress) -> Iterator[MediaError | None]:
        """Write each item's outputs, in order, and say what went wrong with it."""
