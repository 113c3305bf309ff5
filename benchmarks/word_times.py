"""Reference word times for English speech with a known text, from PocketSphinx's forced aligner."""

import re
from difflib import SequenceMatcher

import numpy as np


def aligned(item):
    """(word, start, end) in seconds. Empty if its dictionary lacks a word."""
    from pocketsphinx import Decoder

    decoder = Decoder(samprate=16_000, bestpath=False, loglevel="FATAL")
    if not all(map(decoder.lookup_word, item.text.lower().split())):
        return []
    decoder.set_align_text(item.text.lower())
    decoder.start_utt()
    decoder.process_raw((np.clip(item.samples, -1, 1) * 32_767).astype("<i2").tobytes(), full_utt=True)
    decoder.end_utt()
    found = [one for one in decoder.seg() or () if one.word[0].isalpha()]
    return [(one.word.partition("(")[0], one.start_frame / 100, (one.end_frame + 1) / 100) for one in found]


def errors(reference, words):
    """(n, 2): by how many seconds each word that is in both starts and ends late."""
    ours, theirs = ([re.sub(r"[^a-z']", "", one[0].lower()) for one in its] for its in (words, reference))
    blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
    pairs = [(words[a + step], reference[b + step]) for a, b, size in blocks for step in range(size)]
    return np.array([np.subtract(one[1:], other[1:]) for one, other in pairs]).reshape(-1, 2)
