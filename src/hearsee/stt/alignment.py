"""When each word is spoken, from where the decoder's alignment heads looked as it chose each token.

Their queries come with every step, so no second pass is needed.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from hearsee.media.arrays import Flags, Floats, Ints
from hearsee.stt.cues import Cue
from hearsee.stt.features import FRAME_RATE
from hearsee.stt.rules import Draft
from hearsee.stt.segments import UNSPACED, Word
from hearsee.stt.voice import spans
from hearsee.stt.whisper.model import Encoded, Whisper
from hearsee.stt.whisper.spec import FRAMES_PER_POSITION
from hearsee.stt.windows import Window

_PAUSE = 10  # frames without speech that no word spans, unless it is far from any border
_SURE_PAUSE = 25  # frames; no word spans this
_SNAP = 12  # frames of speech by which a border moves to a shorter pause
# The word after a pause tends to be placed before it, so a border before a pause counts as nearer than it is.
_EARLY, _MARK = 0.5, 10  # a share of its distance; frames that punctuation makes up for
_SHORTEST = 6  # frames of a word
_OPENING = "([{“‘„«¿¡「『（\"'"


def with_words(model: Whisper, encoded: Encoded, draft: Draft, window: Window, cues: Sequence[Cue]) -> list[Cue]:
    """Where two cues touch, their border moves too, since no pause has pinned it."""
    queries = np.stack([draft.queries[place] for cue in cues for place, _ in cue.parts])
    heat, lag = heat_of(queries, model.alignment_keys(encoded), encoded["cross_positions"], len(window)), model.spec.lag
    heat *= window.speech[::FRAMES_PER_POSITION]
    rows = np.cumsum([0, *(len(cue.parts) for cue in cues)]).tolist()
    cues, starts = list(cues), token_starts(heat) - lag if cues[1:] else np.zeros(0, np.int64)
    for index in range(1, len(cues)):
        before, after, border = cues[index - 1], cues[index], int(starts[rows[index]])
        if before.last == after.first and before.first + _PAUSE <= border <= after.last - _PAUSE:
            cues[index - 1 : index + 1] = replace(before, last=border), replace(after, first=border)
    return [
        replace(cue, words=tuple(_words(cue, heat[first:last], lag, draft, window)))
        for cue, (first, last) in zip(cues, pairwise(rows), strict=True)
    ]


def heat_of(queries: Floats, keys: Floats, positions: Ints, frames: int) -> Floats:
    """(tokens, positions): how much more each token attends to each position than the others do.

    `keys` are (heads, n, head_size), at the n `positions`.
    """
    count = -(-frames // FRAMES_PER_POSITION)
    order = np.argsort(positions)[: np.count_nonzero(positions < count)]
    keys = keys[:, order]
    weights = queries.reshape(len(queries), len(keys), -1).swapaxes(0, 1) @ keys.swapaxes(1, 2)
    weights -= weights.max(2, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(2, keepdims=True)
    weights /= np.sqrt(np.einsum("htp,htp->hp", weights, weights))[:, None] + 1e-12
    heat: Floats = weights.sum(0)[:, np.searchsorted(positions[order], np.arange(count), "right") - 1]  # unmerged
    return heat


def token_starts(heat: Floats) -> Ints:
    """The first frame of each token, on the path through all of them, in order, that gathers most heat."""
    sums = np.concatenate([np.zeros((len(heat), 1)), heat.cumsum(1, np.float64)], 1)
    best, gains = sums[0], []
    for row in sums[1:]:  # `best` is by the position at which the token ends
        gains.append(best - row)
        best = np.maximum.accumulate(gains[-1]) + row
    starts = [heat.shape[1]]
    for gain in reversed(gains):
        starts.append(int(gain[: starts[-1] + 1].argmax()))
    return np.array([0, *(one * FRAMES_PER_POSITION for one in starts[:0:-1])])


def _words(cue: Cue, heat: Floats, lag: int, draft: Draft, window: Window) -> list[Word]:
    first = cue.first // FRAMES_PER_POSITION
    starts = token_starts(heat[:, first : max(cue.last // FRAMES_PER_POSITION, first + 1)]) - lag
    groups = _grouped([text for _, text in cue.parts])
    texts = [re.sub(r"\s+", " ", "".join(cue.parts[one][1] for one in group)) for group in groups]
    chances = np.exp([draft.log_probs[place] for place, _ in cue.parts]).clip(0, 1).tolist()
    spoken = _spans([int(starts[group[0]]) for group in groups], texts, window.speech[cue.first : cue.last])
    times = ((window.start + cue.first + np.array(spoken)) / FRAME_RATE).tolist()
    return [
        Word(start, end, text, round(sum(chances[one] for one in group) / len(group), 4))
        for (start, end), text, group in zip(times, texts, groups, strict=True)
    ]


def _spans(starts: Sequence[int], texts: Sequence[str], speech: Flags) -> list[tuple[int, int]]:
    """Each word's frames. Borders are moved on a clock that stops in pauses, so that each pause falls between words."""
    runs = np.ones(len(speech), bool)
    pauses = [(first, last) for first, last in spans(~speech).tolist() if last - first >= _PAUSE] * bool(speech.any())
    for first, last in pauses:
        runs[first:last] = False
    clock, frames = np.concatenate([[0], runs.cumsum()]), np.flatnonzero(runs)
    borders = [0, *clock[np.clip(starts[1:], 0, len(speech)).astype(int)].tolist(), len(frames)]
    pinned = {0, len(starts)}
    for first, last in sorted(pauses, key=lambda pause: pause[0] - pause[1]):
        time = int(clock[first])
        before = max(one for one in pinned if borders[one] <= time)
        after = min((one for one in pinned if one > before), default=before)
        misses = {
            one: max(borders[one] - time, (time - borders[one]) * _EARLY) - _MARK * (not texts[one - 1][-1:].isalnum())
            for one in range(before + 1, after if borders[before] < time else 0)
        }
        best = min(misses, key=misses.__getitem__, default=0)
        if best and (last - first >= _SURE_PAUSE or misses[best] <= _SNAP):
            borders[best] = time
            pinned.add(best)
    for before, after in pairwise(sorted(pinned)):
        least = min(_SHORTEST, (borders[after] - borders[before]) // (after - before))
        for one in range(before + 1, after):
            borders[one] = min(max(borders[one], borders[one - 1] + least), borders[after] - (after - one) * least)
    opening, closing = np.append(frames, frames[-1] + 1).tolist(), (frames + 1).tolist()
    return [
        (opening[first], closing[last - 1] if last > first else opening[first]) for first, last in pairwise(borders)
    ]


def _grouped(texts: Sequence[str]) -> list[list[int]]:
    """A word starts at a space or, in a script without spaces, at each token. Punctuation stays with its word."""
    groups, word, is_partial = list[list[int]](), "", False
    for index, text in enumerate(texts):
        whole = next((one for one in texts[index:] if one), "")  # a character's first bytes give no text
        is_start = whole[:1].isspace() or UNSPACED.match(whole) or (UNSPACED.search(word[-1:]) and whole[:1].isalnum())
        has_letters, is_mark = any(map(str.isalnum, word)), not any(map(str.isalnum, whole))
        is_closing = is_mark and whole.strip()[:1] not in _OPENING
        if not groups or (is_start and has_letters and not is_partial and not is_closing):
            groups.append([])
            word = ""
        groups[-1].append(index)
        word, is_partial = word + text, not text
    return groups
