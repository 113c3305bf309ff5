"""What Ultralytics writes about an export: in an ONNX file as Python literals, or beside a `.pte` file as YAML."""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, Field, ValidationError

from hearsee.errors import ModelError, cause
from hearsee.pose.skeleton import COCO_NAMES

_MOST_BYTES = 1 << 20  # the names of a thousand classes take 30 kB
_Side = Annotated[int, Field(ge=1, le=8192)]


class Metadata(BaseModel, coerce_numbers_to_str=True):
    """A file without any is taken for a COCO model."""

    task: str = "pose"
    imgsz: tuple[_Side, _Side] | None = None  # height and width
    names: dict[int, str] = Field(default={0: "person"}, min_length=1)
    kpt_shape: tuple[Annotated[int, Field(ge=1, le=10_000)], Literal[2, 3]] = (len(COCO_NAMES), 3)
    kpt_names: dict[int, list[str]] | list[str] | None = None  # by class

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(self.names[key] for key in sorted(self.names))

    @property
    def keypoint_names(self) -> tuple[str, ...]:
        """Numbers, unless all classes have the same distinct names."""
        count, given = self.kpt_shape[0], self.kpt_names or []
        choices = {tuple(one) for one in (given.values() if isinstance(given, dict) else [given])}
        if len(choices) == 1 and len(set(names := choices.pop())) == len(names) == count:
            return names
        return COCO_NAMES if count == len(COCO_NAMES) and not given else tuple(map(str, range(count)))


def from_onnx(properties: Mapping[str, str], path: Path) -> Metadata:
    def literal(name: str, text: str) -> Any:
        try:
            return text if name == "task" else ast.literal_eval(text[:_MOST_BYTES])
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
            raise ModelError(f"{path}: the {name} in its metadata is not a Python literal") from error

    known = {name: literal(name, text) for name, text in properties.items() if name in Metadata.model_fields}
    return _validated(known, path)


def from_yaml(path: Path) -> Metadata:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ModelError(f"{path}: is over {_MOST_BYTES >> 20} MB, too large for a model's metadata")
        return _validated(yaml.safe_load(path.read_bytes()), path)
    except OSError as error:
        raise ModelError(f"{path}: {cause(error)}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ModelError(f"{path}: is not valid YAML: {' '.join(str(error).split())}") from error


def _validated(content: Any, path: Path) -> Metadata:
    try:
        metadata = Metadata.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{first['loc'][0]}: {first['msg']}" if first["loc"] else "it should hold names and values"
        raise ModelError(f"{path}: is not an Ultralytics model's metadata: {problem}") from None
    if metadata.task != "pose":
        raise ModelError(f"{path}: is of a {metadata.task} model, not of a pose model such as yolo11n-pose")
    return metadata
