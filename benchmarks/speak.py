"""`hearsee.Speaker` beside the makers' SDK on the full-size twin, and real Piper speech heard back by Whisper.

The twin's duration predictor gives both sides 0.07 s a character. They take turns; a ratio is the rounds' median.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from report import Targets, table

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "exports"))
from compare_speech import relative_error, sdk_for  # noqa: E402

import hearsee  # noqa: E402
from hearsee.media.effects import resampled  # noqa: E402
from hearsee.media.replacements import Replacements  # noqa: E402
from hearsee.tts.text.words import Wording  # noqa: E402

TWIN, TEXT = ROOT / ".cache/exports/models/supertonic_onnx", Path(__file__).with_name("speech.txt").read_text()
STORY, SENTENCE = TEXT.partition("\n")[0], "Most of the passengers slept or played cards."


def timed(chunks):
    """Seconds to the first chunk and to the last, and the longest that playback would have had to wait."""
    began, arrivals, played = time.perf_counter(), [], [0]
    for seconds in chunks():
        arrivals.append(time.perf_counter() - began)
        played.append(played[-1] + seconds)
    return arrivals[0], arrivals[-1], max(np.array(arrivals) - arrivals[0] - played[:-1])


def speed(threads, rounds, targets):
    from supertonic.utils import chunk_text

    sdk = sdk_for(TWIN, threads)
    style = sdk.get_voice_style("F1")
    ours = {one: hearsee.Speaker(TWIN, device="cpu", threads=threads, precision=one) for one in ("float32", "int8")}
    rows = []
    for work, text in {f"{len(STORY)} characters": STORY, "One sentence": SENTENCE}.items():
        # The SDK gives nothing before it has all. Its own chunks, one by one, are the soonest that it can be made to.
        engines = {
            "SDK": lambda text=text: (sdk.model([one], style, 8, 1.05, "en")[1][0] for one in chunk_text(text, 300))
        }
        for name, one in ours.items():
            engines[name] = lambda one=one, text=text: (chunk.duration for chunk in one.stream(text, language="en"))
        runs = [{name: (time.sleep(0.2), timed(one))[1] for name, one in engines.items()} for _ in range(rounds + 1)][
            1:
        ]
        for name in engines:
            first, last, wait = (statistics.median(run[name][index] for run in runs) for index in range(3))
            sooner, faster = (
                statistics.median(run["SDK"][index] / run[name][index] for run in runs) for index in range(2)
            )
            rows.append(
                [work, name, f"{first:.2f} s", f"{sooner:.1f}x", f"{last:.2f} s", f"{faster:.2f}x", f"{wait:.2f} s"]
            )
            if text == STORY and name != "SDK":
                targets.at_least(f"{name}, first audio sooner", sooner, 4)
                targets.at_most(f"{name}, seconds to first audio", first, 0.6)
                targets.at_most(f"{name}, gap in playback", wait, 0)
                targets.at_least(f"{name}, throughput", faster, 2 if name == "int8" else 1.15)
    table(["Text", "Engine", "First audio", "Sooner", "All audio", "Faster", "Longest gap"], rows)
    print(f"int8 is {relative_error(*(ours[one].speak(SENTENCE).samples for one in ('int8', 'float32'))):.1%} off\n")


def word_errors(threads, targets):
    import jiwer

    speaker, words = (
        hearsee.Speaker("en_US-ljspeech-medium", device="cpu", threads=threads),
        Wording(None, "en", Replacements(None)),
    )
    clean = jiwer.Compose(
        [
            jiwer.ToLowerCase(),
            jiwer.SubstituteRegexes({r"[^a-z]+": " "}),
            jiwer.Strip(),
            jiwer.ReduceToListOfListOfWords(),
        ]
    )
    began, audio = time.perf_counter(), speaker.speak(TEXT)
    print(f"Piper: {audio.duration / (time.perf_counter() - began):.0f} times real time\n")
    heard = hearsee.Transcriber("small", device="cpu").transcribe(
        resampled(audio.samples, audio.sample_rate, 16_000), language="en"
    )
    print(heard.text, end="\n\n")
    targets.at_most(
        "Piper, word errors in %", 100 * jiwer.wer(words.spoken(TEXT), words.spoken(heard.text), clean, clean), 5
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    arguments, targets = parser.parse_args(), Targets()
    word_errors(arguments.threads, targets)
    if arguments.rounds:
        speed(arguments.threads, arguments.rounds, targets)
    targets.finish()
