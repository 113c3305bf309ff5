"""Draws skeletons on a picture."""

import colorsys
import math
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hearsee.media.photo import Photo, PhotoSource
from hearsee.pose.overlaps import diagonals
from hearsee.pose.results import People
from hearsee.pose.skeleton import VISIBLE

Colour = tuple[int, ...]
Point = tuple[float, float]

_SIDES: dict[str, Colour] = {"left": (0, 200, 255), "right": (255, 150, 30)}  # distinct also to the colour-blind
_MIDDLE, _JOINT, _EDGE = (235, 235, 235), (255, 255, 255), (15, 15, 25)
_FACE = ("nose", "eye", "ear")
_FINE = 3  # Pillow has no smooth edges, so shapes are drawn this much finer and reduced
_GOLDEN = 0.618034  # of the colour wheel from one id to the next, which keeps neighbours apart


def draw_poses(image: PhotoSource, people: People) -> Image.Image:
    """A copy of the picture with a skeleton and a label for each person. Hidden keypoints are left out."""
    canvas = Image.fromarray(Photo(image).pixels())
    unit = max(max(canvas.size) / 640, 1)  # pixels, so that a drawing looks alike at any resolution
    for row in reversed(range(len(people))):  # the surest lies on top
        width = float(np.clip(diagonals(people.boxes[row]) / 90, 1.2 * unit, 4 * unit))
        _draw_skeleton(canvas, people, row, width)
    for row in reversed(range(len(people))):
        _draw_label(canvas, people, row, unit)
    return canvas


def _draw_skeleton(canvas: Image.Image, people: People, row: int, width: float) -> None:
    names = people.keypoint_names
    points = {n: (x, y) for n, (x, y, score) in enumerate(people.keypoints[row].tolist()) if score >= VISIBLE}
    widths = [width * (0.55 if name.endswith(_FACE) else 1) for name in names]
    for a, b in people.skeleton.bones:
        if a in points and b in points:
            sides = {names[one].partition("_")[0] for one in (a, b)} - {"nose"}
            colour = _SIDES.get(sides.pop(), _MIDDLE) if len(sides) == 1 else _MIDDLE
            _stroke(canvas, points[a], points[b], min(widths[a], widths[b]), colour)
    for number, point in points.items():
        _stroke(canvas, point, point, 1.7 * widths[number], _JOINT)


def _stroke(canvas: Image.Image, start: Point, end: Point, width: float, colour: Colour) -> None:
    """A line with round ends and a dark edge, which sets it off from any background."""
    edge = max(width / 4, 0.7)
    left, top = (math.floor(min(pair) - width / 2 - edge) for pair in zip(start, end, strict=True))
    right, bottom = (math.ceil(max(pair) + width / 2 + edge) for pair in zip(start, end, strict=True))
    fine = _FINE if width < 8 else 1 + (width < 20)
    ends = [((x - left) * fine - 0.5, (y - top) * fine - 0.5) for x, y in (start, end)]
    for paint, radius, opacity in ((_EDGE, width / 2 + edge, 150), (colour, width / 2, 255)):
        mask = Image.new("L", ((right - left) * fine, (bottom - top) * fine))
        pen = ImageDraw.Draw(mask)
        pen.line(ends, opacity, round(2 * radius * fine))
        for point in set(ends):
            pen.circle(point, radius * fine - 0.5, opacity)
        canvas.paste(paint, (left, top, right, bottom), mask.reduce(fine))


def _draw_label(canvas: Image.Image, people: People, row: int, unit: float) -> None:
    """A faint box with strong corners, and above it the id or the score."""
    number = row if people.ids is None else int(people.ids[row])
    colour = tuple(round(255 * one) for one in colorsys.hsv_to_rgb((0.35 + number * _GOLDEN) % 1, 0.55, 1))
    left, top, right, bottom = (round(one) for one in people.boxes[row].tolist())
    pen, arm = ImageDraw.Draw(canvas, "RGBA"), min(round(12 * unit), (right - left) // 4, (bottom - top) // 4)
    pen.rectangle((left, top, max(right - 1, left), max(bottom - 1, top)), None, (*colour, 90), round(unit))
    for x, across in ((left, arm), (right - 1, -arm)):
        for y, down in ((top, arm), (bottom - 1, -arm)):
            pen.line([(x + across, y), (x, y), (x, y + down)], colour, round(1.6 * unit))
    words = [people.class_names[people.classes[row]][:40]] if people.class_names[1:] else []
    words.append(f"{people.scores[row]:.0%}" if people.ids is None else f"#{number}")
    tag = _tag(" ".join(words), colour, round(10 * unit))
    canvas.paste(tag, (max(min(left, canvas.width - tag.width), 0), max(top - tag.height, 0)), tag)


@lru_cache(256)
def _tag(text: str, colour: Colour, size: int) -> Image.Image:
    font, margin = ImageFont.load_default(size), size // 3
    tag = Image.new("RGBA", (round(font.getlength(text.replace("\n", " "))) + 2 * margin, size + margin + 1))
    pen = ImageDraw.Draw(tag)
    pen.rounded_rectangle((0, 0, tag.width - 1, tag.height - 1), margin, colour)
    pen.text((tag.width / 2, tag.height / 2), text.replace("\n", " "), _EDGE, font, "mm")
    return tag
