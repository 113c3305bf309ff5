"""A case is a `.pte` file and, beside it, an `.npz` of calls with the results that a reference gave for them."""

import json
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Call:
    method: str
    inputs: list
    outputs: list


@dataclass
class Case:
    calls: list[Call] = field(default_factory=list)  # in order, since a method may keep state
    tolerance: float = 1e-4  # of each value, as a share of the largest in its output
    reference: str = "eager"
    ranked_by: int | None = None  # the output that holds the scores, if the outputs are rows of the best scorers

    def save(self, pte):
        arrays = {
            f"{index}.{side}.{position}": np.asarray(value)
            for index, call in enumerate(self.calls)
            for side in ("inputs", "outputs")
            for position, value in enumerate(getattr(call, side))
        }
        calls = [[call.method, len(call.inputs), len(call.outputs)] for call in self.calls]
        about = json.dumps([calls, self.tolerance, self.reference, self.ranked_by])
        np.savez_compressed(pte.with_suffix(".npz"), about=about, **arrays)

    @classmethod
    def load(cls, pte):
        with np.load(pte.with_suffix(".npz")) as stored:
            calls, *settings = json.loads(stored["about"].item())

            def read(index, side, count):
                return [stored[f"{index}.{side}.{position}"] for position in range(count)]

            return cls(
                [
                    Call(method, read(index, "inputs", inputs), read(index, "outputs", outputs))
                    for index, (method, inputs, outputs) in enumerate(calls)
                ],
                *settings,
            )

    def error_of(self, program):
        """The worst error of a `hearsee.Program` over the calls."""
        errors = [0.0]
        for call in self.calls:
            results = program[call.method](*call.inputs)
            pairs = list(zip(results, call.outputs, strict=True))
            errors += [error(*pair) for pair in (pairs if self.ranked_by is None else self._matched(pairs))]
        return max(errors)

    def _matched(self, pairs):
        """Rows whose scores tie within rounding may swap places, and those that tie with the last may be left out."""
        ours, theirs = (np.hstack([one.reshape(len(one), -1) for one in side]) for side in zip(*pairs, strict=True))
        scores = pairs[self.ranked_by][1]
        kept = np.flatnonzero(scores > scores[-1] * (1 + self.tolerance))
        assert len(kept) > len(scores) / 2, "the scores tie, so the rows would go unchecked"
        nearest = np.abs(theirs[kept, None] - ours).max(axis=2).argmin(axis=1)
        return [pairs[self.ranked_by], *((a[nearest], b[kept]) for a, b in pairs)]


def error(ours, theirs):
    """The largest difference, over the largest value. Shapes, dtypes, integers and non-finite values must be equal."""
    ours = np.asarray(ours)
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return np.inf
    finite = np.isfinite(theirs) if theirs.dtype.kind == "f" else np.zeros(theirs.shape, bool)
    if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True) or not np.isfinite(ours[finite]).all():
        return np.inf
    ours, theirs = ours[finite].astype(np.float64), theirs[finite].astype(np.float64)
    return np.abs(ours - theirs).max(initial=0) / max(np.abs(theirs).max(initial=0), 1e-6)
