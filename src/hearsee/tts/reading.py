"""Reads one text aloud: takes of each passage, the silences between them, and the captions."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hearsee.engine.profile import stage
from hearsee.errors import HearseeWarning, InputError, OptionError
from hearsee.media.arrays import Floats
from hearsee.media.effects import sounding, stretched
from hearsee.media.replacements import Replacements
from hearsee.tts.captions import captions_for
from hearsee.tts.model import EXPRESSION, Script, Take
from hearsee.tts.options import SpeakOptions
from hearsee.tts.results import Audio
from hearsee.tts.spool import Spool
from hearsee.tts.text.passages import Gap, Passage, passages_of
from hearsee.tts.text.sentences import sentences_in
from hearsee.tts.text.words import Break, Wording

if TYPE_CHECKING:
    from hearsee.stt.transcriber import Transcriber

_MOST_TAKES = 3
_MARGIN = 0.04  # seconds of a model's own silence that stay where it is cut off
_BREATH = 0.12  # seconds after a clause at which a sentence was split


class Reading:
    """The options are checked when it is made. `say` gives a take's samples, wherever the model runs."""

    def __init__(
        self,
        script: Script,
        settings: SpeakOptions,
        say: Callable[[Take], Iterator[Floats]],
        listener: "Callable[[], Transcriber]",
    ) -> None:
        self._script, self._settings, self._say = script, settings, say
        self._language = _language_code(settings.language, script)
        self._voice = script.voice(settings.voice)
        self._wording = Wording(script, self._language, Replacements(settings.pronunciations))
        speed, (slowest, fastest) = settings.speed or script.usual_speed, script.speeds
        self._speed = min(max(speed, slowest), fastest)
        self._tempo = speed / self._speed  # what the model cannot do well is done to its audio
        self._proofer, self._position = None, 0  # samples so far
        self.characters = 0  # of the text, that have been said
        if settings.verify:
            from hearsee.tts.proofing import Proofer

            self._proofer = Proofer(listener(), self._language, self._wording.spoken)

    def chunks(self, pieces: Iterable[str], check: Callable[[], None], spool: Spool | None = None) -> Iterator[Audio]:
        settings, number, gap = self._settings, 0, 0.0
        sentences = sentences_in(pieces, self._language)
        is_tight, tail = False, np.zeros(0, np.float32)
        for one in passages_of(sentences, self._wording, self._script, quick_start=settings.quick_start):
            if isinstance(one, Gap) and one.seconds is None:
                gap = 2 * settings.pause * (gap > 0)
                continue
            if isinstance(one, Gap):  # it takes the place of the model's own silence on both sides
                is_tight, gap, tail = True, 0, tail[:0]
                yield from self._silence(one.seconds or 0)
                continue
            if len(tail):
                yield self._chunk(tail)
            yield from self._silence(gap)
            take = Take(
                one.spoken,
                self._language,
                self._voice,
                self._speed,
                settings.steps,
                self._noise(number, 0),
                check=check,
            )
            tail = yield from self._passage(one, take, number, is_tight, spool)
            is_tight, number = one.ending < Break.SENTENCE, number + 1
            gap, tail = (_BREATH * (one.ending == Break.CLAUSE), tail[:0]) if is_tight else (settings.pause, tail)
        self._report(has_spoken=bool(number or (self._position and not self._wording.skipped)))
        if len(tail):
            yield self._chunk(tail)

    def _passage(
        self, passage: Passage, take: Take, number: int, is_tight: bool, spool: Spool | None
    ) -> Generator[Audio, None, Floats]:
        """Gives back the silence at its end, which is wanted only if a sentence follows or nothing does."""
        key = repr(
            (take.text, take.language, take.speed, take.steps, self._tempo, self._settings.seed, bool(self._proofer))
        )
        given, faults = 0, list[str]()
        if spool and (stored := spool.replay(key, take.voice)):
            samples, faults = stored
        elif number or is_tight or self._proofer or self._tempo != 1 or spool:
            samples, faults = self._best_take(passage, take, number)
            if spool:
                samples = spool.record(key, take.voice, samples, faults)
        else:
            pieces = self._pieces(replace(take, in_pieces=True))
            early = next(pieces)
            if self._script.gives_pieces:
                given = len(early)
                yield self._chunk(early)
            samples = np.concatenate([early, *pieces])
        rate, (start, end) = self._script.sample_rate, sounding(samples, self._script.sample_rate)
        margin = round(_MARGIN * rate)
        first_kept, last_kept = max(start - margin, 0) * is_tight, max(min(end + margin, len(samples)), given)
        origin = self._position - given - first_kept
        captions = captions_for(passage, (origin + start) / rate, (origin + end) / rate, self._language)
        self.characters += sum(len(word.written) for word in passage.words)
        if faults:
            warnings.warn(
                f"no take of {passage.written!r} is heard as written: {'; '.join(faults[:3])}", HearseeWarning, 2
            )
        chunk = self._chunk(samples[max(first_kept, given) : last_kept])
        yield replace(chunk, captions=captions, doubts=[passage.written] * bool(faults))
        return samples[last_kept:]

    def _pieces(self, take: Take) -> Iterator[Floats]:
        return (np.clip(one, -1, 1) for one in self._say(take))

    def _best_take(self, passage: Passage, take: Take, number: int) -> tuple[Floats, list[str]]:
        takes: list[tuple[Floats, list[str]]] = []
        is_judged = self._proofer and any(map(str.isalnum, EXPRESSION.sub("", take.text)))
        while not takes or (takes[-1][1] and len(takes) < _MOST_TAKES):
            samples = np.concatenate([*self._pieces(replace(take, noise=self._noise(number, len(takes))))])
            with stage("verify", whole=True):
                faults = (
                    self._proofer.faults(samples, self._script.sample_rate, passage)
                    if self._proofer and is_judged
                    else []
                )
            takes.append((samples, faults))
        samples, faults = min(takes, key=lambda one: len("".join(one[1])))
        return stretched(samples, self._script.sample_rate, self._tempo), faults

    def _noise(self, passage: int, take: int) -> np.random.RandomState:
        """The very first is what the makers' SDK draws after `np.random.seed(seed)`."""
        seed = int(self._settings.seed)
        return np.random.RandomState([seed, passage, take] if passage or take else seed)

    def _chunk(self, samples: Floats) -> Audio:
        start, self._position = self._position, self._position + len(samples)
        return Audio(samples, self._script.sample_rate, start / self._script.sample_rate)

    def _silence(self, seconds: float) -> Iterator[Audio]:
        if count := round(seconds * self._script.sample_rate):
            yield self._chunk(np.zeros(count, np.float32))

    def _report(self, *, has_spoken: bool) -> None:
        skipped = list(self._wording.skipped)
        listed = " ".join(one if one.isprintable() else f"U+{ord(one):04X}" for one in skipped[:20])
        listed += " …" if skipped[20:] else ""
        if not has_spoken:
            script = next((unicodedata.name(one, "").partition(" ")[0] for one in skipped if one.isalpha()), "")
            reason = (
                f"the model cannot read {script.title()} letters ({listed})"
                if script
                else "it has no letters or digits"
            )
            raise InputError(f"there is nothing to say in the text: {reason}")
        if skipped:
            warnings.warn(f"the model lacks these characters, so they were skipped: {listed}", HearseeWarning, 2)


def _language_code(typed: str | None, script: Script) -> str | None:
    code = re.split("[-_]", str(typed).strip().lower())[0]
    if typed is None or code in ("na", "auto"):
        return script.own_language
    if code not in script.languages:
        raise OptionError(f"{typed!r} is not a language code of this model, which speaks: {' '.join(script.languages)}")
    return code
