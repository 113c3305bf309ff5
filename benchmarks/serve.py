"""Sixteen clients on the loopback address: their answers, the memory, and throughput beside the library."""

import argparse
import itertools
import re
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
from corpus import SPEECH
from report import Targets, table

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
    command = [
        "hearsee",
        "serve",
        "--port",
        "0",
        "--device",
        "cpu",
        "--stt",
        arguments.model,
        "--tts",
        "none",
        "--pose",
        "none",
    ]
    with subprocess.Popen(
        [*command, "--max-requests", arguments.max_requests], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            client = httpx.Client(base_url=re.search(r"http://[^/]+", server.stderr.readline())[0], timeout=120)
            server.stderr.readline()  # its model is ready
            for _ in range(ROUNDS):  # in turns with the library, since the machine's speed drifts
                began = time.monotonic()
                for path in paths * 2:
                    stt.transcribe(path, language="en")
                alone = 2 * len(paths) / (time.monotonic() - began)
                outcomes, seconds = loaded(client, expected, arguments.seconds / ROUNDS)
                memory = psutil.Process(server.pid).memory_info().rss / 1e6
                rows.append(
                    [*(outcomes[one] for one in ("right", "429", "wrong")), outcomes["right"] / seconds, alone, memory]
                )
        finally:
            server.terminate()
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
