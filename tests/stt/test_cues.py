from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import checkpoint, model_of
from tokenizers import Tokenizer

from hearsee.stt.cues import Cue, read_cues, snap_to_speech


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.from_file(str(checkpoint() / "tokenizer.json"))


def test_every_text_token_spells_as_in_the_tokenizer(tiny, tokenizer):
    tokens = list(range(model_of(tiny).spec.end))
    assert model_of(tiny).vocabulary.utf8(tokens).decode(errors="replace") == tokenizer.decode(tokens)


def test_a_character_split_by_a_timestamp_stays_whole(tiny, tokenizer):
    text, zero = "မင်္ဂလာပါ", model_of(tiny).spec.first_timestamp
    ids = tokenizer.encode(text, add_special_tokens=False).ids
    assert len(ids) > len(text)
    for cut in range(1, len(ids)):
        tokens = [zero, *ids[:cut], zero + 50, zero + 50, *ids[cut:], zero + 90]
        assert "".join(cue.text for cue in read_cues(model_of(tiny), tokens, [0] * len(tokens), 200)) == text


@given(st.lists(st.integers(0, 3000), min_size=2, max_size=12), st.lists(st.integers(1, 400), min_size=2, max_size=12))
def test_snapped_cues_keep_their_text_and_order_inside_the_window(times, runs):
    speech = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    cues = [Cue(first, last, f" {first}", 1, 0, True) for first, last in pairwise(sorted(times))]
    snapped = snap_to_speech(cues, speech)
    assert "".join(cue.text for cue in snapped) == "".join(cue.text for cue in cues)
    edges = [0, *(edge for cue in snapped for edge in (cue.first, cue.last)), len(speech)]
    assert edges == sorted(edges)
    assert all(cue.first < cue.last for cue in snapped)
