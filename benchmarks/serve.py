"""Sixteen clients on the loopback address: their answers, the memory, and throughput beside the library."""

import argparse
import itertools
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
from corpus import SPEECH
from report import Targets, serving, table

import hearsee

CLIENTS, ROUNDS = 16, 5


def loaded(client, expected, seconds):
    """How the answers were, and how many seconds they took."""
    began, paths = time.monotonic(), itertools.cycle(expected)

    def ask(_):
        outcomes = Counter()
        while time.monotonic() - began < seconds:
            path = next(paths)
            answer = client.post("/v1/audio/transcriptions", files={"file": path.read_bytes()}, data={"language": "en"})
            is_busy = answer.status_code == 429 and answer.json()["error"]["type"] == "rate_limit_error"
            outcomes["429" if is_busy else "right" if answer.json().get("text") == expected[path] else "wrong"] += 1
            time.sleep(is_busy * 0.1)
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(ask, range(CLIENTS)), Counter()), time.monotonic() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="base")
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--max-requests", default="32")
    arguments, targets, rows = parser.parse_args(), Targets(), []
    stt, paths = hearsee.Transcriber(arguments.model, device="cpu"), sorted(SPEECH.glob("en/test-other/*.flac"))[::3]
    expected = {path: stt.transcribe(path, language="en").text for path in paths}
    flags = "--device", "cpu", "--stt", arguments.model, "--max-requests", arguments.max_requests
    with serving(*flags) as (address, process), httpx.Client(base_url=address, timeout=120) as client:
        for _ in range(ROUNDS):  # in turns with the library, since the machine's speed drifts
            began = time.monotonic()
            for path in paths * 2:
                stt.transcribe(path, language="en")
            alone = 2 * len(paths) / (time.monotonic() - began)
            outcomes, seconds = loaded(client, expected, arguments.seconds / ROUNDS)
            counts = [outcomes[one] for one in ("right", "429", "wrong")]
            rows.append([*counts, outcomes["right"] / seconds, alone, psutil.Process(process).memory_info().rss / 1e6])
    table(
        ["Right", "429", "Wrong", "Files a second", "The library's", "MB"],
        [[round(one, 2) for one in row] for row in rows],
    )
    _, _, wrong, served, alone, memory = zip(*rows, strict=True)
    targets.at_most("wrong answers", sum(wrong), 0)
    targets.at_least("throughput over the library's", sum(served) / sum(alone), 0.9)
    targets.at_most("memory at the end, over that after the first round", memory[-1] / memory[0], 1.1)
    targets.finish()


if __name__ == "__main__":
    main()
