"""Frames as text, one at a time. A new format is one row of `FORMATS`."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hearsee.errors import OptionError

if TYPE_CHECKING:
    from hearsee.media.arrays import Array
    from hearsee.pose.results import Frame, People

_PIXELS, _SCORES, _DEGREES, _SECONDS = 2, 4, 1, 6  # decimals
_FORMULA = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet would run a cell that starts so


def _rounded(array: "Array", decimals: int | list[int]) -> Any:
    """`decimals` may be one for each position of the last axis."""
    scale = [10.0**one for one in decimals] if isinstance(decimals, list) else 10.0**decimals
    return ((array.astype(float) * scale).round() / scale).tolist()


def _keypoints(people: "People") -> Any:
    return _rounded(people.keypoints, [_PIXELS, _PIXELS, _SCORES])


def _angles(people: "People") -> dict[str, list[float | None]]:
    return {
        name: [one if one == one else None for one in _rounded(its, _DEGREES)] for name, its in people.angles.items()
    }


def _time(frame: "Frame") -> float | None:
    return frame.time and round(frame.time, _SECONDS)


def _json_line(frame: "Frame") -> list[str]:
    people = frame.people
    found = {
        "boxes": _rounded(people.boxes, _PIXELS),
        "scores": _rounded(people.scores, _SCORES),
        "keypoints": _keypoints(people),
        "classes": people.classes.tolist(),
        "ids": None if people.ids is None else people.ids.tolist(),
        "angles": _angles(people),
        "keypoint_names": people.keypoint_names,
        "class_names": people.class_names,
    }
    where = {"source": frame.source, "index": frame.index, "time": _time(frame)}
    return [json.dumps(where | {"width": frame.width, "height": frame.height, "people": found}) + "\n"]


def _coco_results(frame: "Frame") -> list[str]:
    people, stem = frame.people, Path(frame.source or "").stem
    image = (
        frame.index if frame.time is not None or not stem else int(stem) if re.fullmatch("[0-9]{1,18}", stem) else stem
    )
    boxes = people.boxes.copy()
    boxes[:, 2:] -= boxes[:, :2]
    columns = people.classes.tolist(), _rounded(boxes, _PIXELS), _rounded(people.scores, _SCORES), _keypoints(people)
    return [
        json.dumps(
            {"image_id": image, "file_name": frame.source, "category_id": class_ + 1, "bbox": box, "score": score}
            | {"keypoints": [value for point in points for value in point]}
            | ({} if people.ids is None else {"time": _time(frame), "track_id": int(people.ids[row])})
        )
        for row, (class_, box, score, points) in enumerate(zip(*columns, strict=True))
    ]


def _csv_line(cells: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(f"'{one}" if isinstance(one, str) and one.startswith(_FORMULA) else one for one in cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


def _csv_header(frame: "Frame") -> str:
    points = [f"{name}_{value}" for name in frame.people.keypoint_names for value in ("x", "y", "score")]
    angles = [f"{name}_angle" for name in frame.people.skeleton.angles]
    return _csv_line(["source", "index", "time", "id", "class", "score", "x1", "y1", "x2", "y2", *points, *angles])


def _csv_rows(frame: "Frame") -> list[str]:
    people, source = frame.people, frame.source or ""
    start = [f"./{source}" if source.startswith(_FORMULA) else source, frame.index, _time(frame)]  # still the same path
    ids, angles = [None] * len(people) if people.ids is None else people.ids.tolist(), _angles(people).values()
    columns = _rounded(people.scores, _SCORES), _rounded(people.boxes, _PIXELS), _keypoints(people)
    return [
        _csv_line(
            [*start, ids[row], people.class_names[people.classes[row]], score, *box]
            + [value for point in points for value in point]
            + [its[row] for its in angles]
        )
        for row, (score, box, points) in enumerate(zip(*columns, strict=True))
    ]


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    records: Callable[["Frame"], list[str]]
    header: Callable[["Frame"], str] = lambda first: ""
    opening: str = ""
    between: str = ""  # records
    closing: str = ""


FORMATS = {
    "json": Format((".json", ".jsonl", ".ndjson"), _json_line),
    "csv": Format((".csv",), _csv_rows, _csv_header),
    "coco": Format((), _coco_results, opening="[", between=",\n", closing="]\n"),
}


def format_for(path: Path | None, name: str | None) -> str:
    """The named format, or else the one that the file's ending stands for."""
    if name is not None and name not in FORMATS:
        raise OptionError(f"format must be one of {', '.join(FORMATS)}, not {name!r}")
    if name or not (path and path.suffix):
        return name or "json"
    if found := next((key for key, form in FORMATS.items() if path.suffix.lower() in form.suffixes), None):
        return found
    raise OptionError(f"{path}: results end in .json, .jsonl or .csv unless a format is named; pictures are for --draw")
