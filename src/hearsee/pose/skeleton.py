"""What a model's keypoints are called, and how they are joined."""

from dataclasses import dataclass
from functools import cached_property

VISIBLE = 0.5  # the score from which a keypoint counts as seen

_SIDES = ("left", "right")
_PAIRS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
COCO_NAMES = ("nose", *(f"{side}_{part}" for part in _PAIRS for side in _SIDES))

# {} stands for either side.
_BONES = [
    *(("{}_ankle", "{}_knee"), ("{}_knee", "{}_hip"), ("left_hip", "right_hip"), ("{}_shoulder", "{}_hip")),
    *(("left_shoulder", "right_shoulder"), ("{}_shoulder", "{}_elbow"), ("{}_elbow", "{}_wrist")),
    *(("left_eye", "right_eye"), ("nose", "{}_eye"), ("{}_eye", "{}_ear"), ("{}_ear", "{}_shoulder")),
]
_ANGLES = [
    ("{}_elbow", "{}_shoulder", "{}_hip"),
    ("{}_shoulder", "{}_elbow", "{}_wrist"),
    ("{}_shoulder", "{}_hip", "{}_knee"),
    ("{}_hip", "{}_knee", "{}_ankle"),
]


@dataclass(frozen=True)
class Skeleton:
    """Bones and angles go by COCO's names, so another set of keypoints has those whose names it shares."""

    names: tuple[str, ...] = COCO_NAMES

    @cached_property
    def bones(self) -> list[tuple[int, ...]]:
        """Pairs of keypoints, by their number."""
        return self._numbered(_BONES)

    @cached_property
    def angles(self) -> dict[str, tuple[int, ...]]:
        """Three keypoints, by the name of the middle one."""
        return {self.names[points[1]]: points for points in self._numbered(_ANGLES)}

    def _numbered(self, groups: list[tuple[str, str]] | list[tuple[str, str, str]]) -> list[tuple[int, ...]]:
        named = dict.fromkeys(tuple(name.format(side) for name in group) for group in groups for side in _SIDES)
        return [tuple(map(self.names.index, group)) for group in named if set(group) <= set(self.names)]
