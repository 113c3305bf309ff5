"""The speech that benchmarks read from ../shared, and its scoring."""

import csv
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hearsee.media.audio import AudioReader

ROOT = Path(__file__).resolve().parents[1]
SPEECH = ROOT.parent / "shared" / "data" / "speech"
WORK = ROOT / ".cache" / "benchmarks"
RATE = 16_000
SHORT_CLIP = SPEECH / "en" / "test-other" / "1688-142285-0002.flac"  # 2.8 s


@dataclass(frozen=True)
class Item:
    samples: np.ndarray
    language: str
    text: str | None


def read(path):
    with AudioReader(path, RATE) as reader:
        return np.concatenate(list(reader))


def joined(items):
    return Item(np.concatenate([one.samples for one in items]), items[0].language, " ".join(one.text for one in items))


def workloads():
    """Lists of items by name. Whisper may have been trained on the training split, so that is scored apart."""
    if not SPEECH.is_dir():
        sys.exit(f"skipped: the speech corpus is not at {SPEECH}")
    with (SPEECH / "index.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    sets, chapters = defaultdict(list), defaultdict(list)
    for row in rows:
        item = Item(read(SPEECH / row["path"]), row["language"], row["text"])
        if item.language != "en":
            sets["other languages"].append(item)
            continue
        chapters["training chapters" if "train" in row["path"] else "chapters", row["chapter"]].append(item)
        if float(row["seconds"]) < 10:
            sets["clips"].append(item)
    for (name, _), items in chapters.items():
        if len(items) >= 10:
            sets[name].append(joined(items))
    sets["columbia"] = [Item(read(SPEECH / "columbia.wma"), "en", None)]
    return {name: sets[name] for name in ("clips", "other languages", "chapters", "training chapters", "columbia")}


def word_error_rate(items, texts):
    """In percent, after Whisper's own normalisers. Japanese and Chinese count characters."""
    import jiwer
    from whisper_normalizer.basic import BasicTextNormalizer
    from whisper_normalizer.english import EnglishTextNormalizer

    english, basic = EnglishTextNormalizer(), BasicTextNormalizer()

    def words(text, language):
        if language == "en":
            return english(text)
        return " ".join(basic(text).replace(" ", "")) if language in ("ja", "zh") else basic(text)

    if items[0].text is None:
        return None
    said = [words(item.text, item.language) for item in items]
    return 100 * jiwer.wer(said, [words(text, item.language) for item, text in zip(items, texts, strict=True)])
