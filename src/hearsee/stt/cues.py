"""From a window's tokens to cues: pieces of text with the frames in which they are spoken."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hearsee.media.arrays import Flags
from hearsee.stt.segments import Word
from hearsee.stt.voice import spans
from hearsee.stt.whisper.model import Whisper
from hearsee.stt.whisper.spec import FRAMES_PER_POSITION

_REACH = 60  # frames by which the model's timestamps commonly miss a pause
_SHORTEST = 10  # frames


@dataclass(frozen=True)
class Cue:
    first: int  # frames from the start of the window
    last: int
    text: str  # with its leading space, in scripts that use one
    tokens: int
    mean_log_prob: float
    closed: bool  # whether the model gave its end
    parts: tuple[tuple[int, str], ...] = ()  # each text token's place in the draft, and what it adds to the text
    marks: tuple[int, int] = (0, 0)  # the timestamp steps that the model gave
    words: tuple[Word, ...] = ()


def read_cues(
    model: Whisper, tokens: Sequence[int], log_probs: Sequence[float], frames: int, origin: int = 0
) -> list[Cue]:
    """The cues as the model timed them, which may be past the window's `frames`. `origin` is that of `Draft`."""
    boundary = model.spec.first_timestamp
    # It holds back a character whose bytes lie on both sides of a timestamp, and drops bytes that form none.
    decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
    cues, opened, first = [], 0, 0
    for place, token in enumerate([*tokens, None]):
        if token is not None and token < boundary:
            continue
        time = max(frames, first) if token is None else (token - boundary - origin) * FRAMES_PER_POSITION
        parts = tuple((one, decoder.decode(model.vocabulary.utf8([tokens[one]]))) for one in range(opened, place))
        if (text := "".join(part for _, part in parts)).strip():
            mean = sum(log_probs[opened:place]) / (place - opened)
            marks = first // FRAMES_PER_POSITION, time // FRAMES_PER_POSITION
            cues.append(Cue(first, time, text, place - opened, mean, token is not None, parts, marks))
        opened, first = place + 1, time
    return cues


def snap_to_speech(cues: Sequence[Cue], speech: Flags) -> list[Cue]:
    """Move each cue's ends to where the voice starts and stops. The result is in order, and within the window."""
    runs = spans(speech).tolist() or [[0, len(speech)]]
    pauses = list(zip([0, *(end for _, end in runs)], [*(start for start, _ in runs), len(speech)], strict=True))

    def pause_near(frame: int) -> tuple[int, int]:
        def miss(pause: tuple[int, int]) -> int:
            return max(pause[0] - frame, frame - pause[1], 0)

        # A wide pause is the likelier border of a sentence, so its width makes up for some distance.
        near = [pause for pause in pauses if miss(pause) <= _REACH]
        return min(near, key=lambda pause: miss(pause) - min(pause[1] - pause[0], _REACH), default=(frame, frame))

    snapped: list[Cue] = []
    for cue in cues:
        floor = snapped[-1].last if snapped else 0
        said = min(cue.first, len(speech)), min(cue.last, len(speech))
        first, last = max(pause_near(said[0])[1], floor), pause_near(said[1])[0]
        if last - first < _SHORTEST:
            first, last = max(said[0], floor), said[1]
        if last - first < _SHORTEST and snapped:  # no room is left for it, so it joins the cue before
            before = snapped.pop()
            text, tokens = before.text + cue.text, before.tokens + cue.tokens
            snapped.append(
                replace(before, last=max(last, floor), text=text, tokens=tokens, parts=before.parts + cue.parts)
            )
        elif last - first < _SHORTEST:
            snapped.append(replace(cue, first=0, last=max(last, min(_SHORTEST, len(speech)))))
        else:
            snapped.append(replace(cue, first=first, last=last))
    return snapped
