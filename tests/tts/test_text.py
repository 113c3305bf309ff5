import itertools
import os
import re
import threading
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from speech import STORY

import hearsee
from hearsee.media import text as text_input
from hearsee.media.replacements import Replacements
from hearsee.tts.supertonic.script import LANGUAGES, ids_of
from hearsee.tts.text.numbers import speller_for
from hearsee.tts.text.passages import Gap, Passage, passages_of
from hearsee.tts.text.sentences import sentences_in
from hearsee.tts.text.words import Wording

BITS = re.split(
    r"\|", 'a|Dr.|Smith|3.|1,5|é|한국어|です|猫|。|、|!|?|.|,|;|"|)|**|#|-|<laugh>|e.g.,|@|😀| | | |\n|\r\n'
)
TEXTS = st.lists(st.sampled_from([*BITS, "<pause 1>", "Word " * 30, "x" * 300]), max_size=60).map("".join)


def spoken(text, language="en", pronunciations=None):
    wording = Wording(None, language, Replacements(pronunciations))
    return " ".join(wording.spoken(one.text) for one in sentences_in([text], language))


def parts(tts, pieces, language="en", quick_start=True):
    wording = Wording(tts._script, language, Replacements(None))
    sentences = sentences_in([pieces] if isinstance(pieces, str) else pieces, language)
    return list(passages_of(sentences, wording, tts._script, quick_start=quick_start))


def said(tts, text, *arguments, **options):
    return [one.spoken for one in parts(tts, text, *arguments, **options) if isinstance(one, Passage)]


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("en", "$1,234.50", "one thousand two hundred thirty-four dollars and fifty cents"),
        ("en", "£1, $.99 and €2.5 million", "one pound, ninety-nine cents and two point five million euros"),
        ("en", "0.50, -7 and 007", "zero point five zero, minus seven and zero zero seven"),
        ("en", "2027-01-02", "January second, twenty twenty-seven"),
        (
            "en",
            "25/12/1999 or 01/02/2024",
            "December twenty-fifth, nineteen ninety-nine or one, two, twenty twenty-four",
        ),
        ("en", "3:05 pm, 9:00 or 7:30 a.m. sharp", "three oh five P M, nine o'clock or seven thirty A M sharp"),
        ("en", "+1 (555) 010-44", "plus one, five five five, zero one zero, four four"),
        ("en", "the 21st, 1 km, 50%, 3/4", "the twenty-first, one kilometer, fifty percent, three quarters"),
        ("en", "the 1980s, 10-20, MP3, 10²", "the nineteen eighties, ten to twenty, MP three, ten squared"),
        ("de", "am 3.5.1984 um 14:30 Uhr", "am dritten Mai neunzehnhundertvierundachtzig um vierzehn Uhr dreißig"),
        ("de", "1.200,50 € und 3,5 %", "eintausendzweihundert Euro fünfzig und drei Komma fünf Prozent"),
        ("en", "$3,000,000,000.25", "three billion dollars and twenty-five cents"),
        ("en", "$2,000,000,001", "two billion one dollars"),
        ("en", "$1.2T, $1.5b", "one point two trillion dollars, one point five billion dollars"),
        ("en", "$1.5tn, $2.5mn", "one point five trillion dollars, two point five million dollars"),
        ("en", "$1,200pcm or $5 Million", "one thousand two hundred dollars pcm or five million dollars"),
        ("en", "$5-10 million or $5-$10", "five to ten million dollars or five dollars to ten dollars"),
        ("en", "It ended in May. 12 people came.", "It ended in May. twelve people came."),
        ("en", "In March 20 people died.", "In March twenty people died."),
        ("en", "On March 20 we met, until Apr. 2.", "On March twentieth we met, until Apr. second."),
        ("en", "1 1/2 cups, 2 3/4 cups", "one and a half cups, two and three quarters cups"),
        ("en", "1 000 000 or 10 000", "one million or ten thousand"),
        ("en", "128-1024 tokens", "one hundred twenty-eight to one thousand twenty-four tokens"),
        ("en", "Call 555-1234 now", "Call five five five, one two three four now"),
        ("en", "0.5-0.8, 15000-20000", "zero point five to zero point eight, fifteen thousand to twenty thousand"),
        ("en", "72 ℃, 30 µg", "seventy-two degrees Celsius, thirty micrograms"),
        ("en", "[-2, -1]", "[minus two, minus one]"),
        ("en", "12:00:00 or 12:30:05", "twelve o'clock or twelve thirty and five seconds"),
        ("en", "the 1,000th at 10.30 am", "the one thousandth at ten thirty A M"),
        ("en", "a 30s timeout in the 80s and 90s", "a thirty s timeout in the eighties and nineties"),
        ("de", "Wir treffen uns am 3. Mai in Berlin.", "Wir treffen uns am dritten Mai in Berlin."),
        ("de", "im 19. Jahrhundert, der 2. Platz", "im neunzehnten Jahrhundert, der zweite Platz"),
        ("de", "1 € für 1 km, 5 € 10 Stück", "ein Euro für ein Kilometer, fünf Euro zehn Stück"),
        ("pt", "R$ 10,50", "dez Reais brasileiros cinquenta"),
        ("es", "$1,500 pesos", "mil quinientos pesos"),
        ("es", "1,250,000", "un millón doscientos cincuenta mil"),
        ("fr", "le 1er, 12 000,6", "le premier, douze mille virgule six"),
        ("pl", "3,05", "trzy przecinek zero pięć"),
        ("ja", "14:30に1,500円", "十四時三十分に千五百円"),
        ("hi", "१२३", "एक सौ तेईस"),
        (None, "$5 at 3:05", "$5 at 3:05"),
    ],
)
def test_figures_are_spelled_out(language, text, words):
    assert " ".join(spoken(text, language).split()) == words


@given(st.sampled_from(LANGUAGES), st.text("0123456789012.,:-/ $€%+()ap", max_size=24))
def test_no_digit_is_left_in_any_language(language, text):
    assert not re.search(r"\d", spoken(text, language))


@pytest.mark.parametrize("language", LANGUAGES)
def test_numbers_that_differ_in_a_digit_sound_different(language):
    numbers = ["3.05", "3.06", "3.5", "3.50", "-3.05", "4.05", "305", "0305", "1234567", "1234568"]
    assert len({spoken(one, language) for one in numbers}) == len(numbers)
    assert speller_for(language).point


def test_a_pronunciation_list_replaces_whole_words_before_figures(tmp_path):
    (path := tmp_path / "list.txt").write_bytes(
        "\ufeff# names\r\nSQL = sequel\r\n\r\nnginx=engine x\r\nR2 D2 = artoo\r\n".encode()
    )
    assert spoken("SQL, sql, MySQL, Nginx's R2 D2 in 2", "en", path) == "sequel, sql, MySQL, engine x's artoo in two"
    path.write_text("SQL = sequel\nnginx, engine x")
    with pytest.raises(hearsee.MediaError, match="line 2 should read"):
        Replacements(path)


def test_sentences_end_where_a_reader_would_end_them():
    text = "Dr. J. Smith paid 3.50, e.g. in the U.S. Army. “Why?” she said. It ended in 1984. 猫です。「はい。」次"
    assert [one.text for one in sentences_in([text], "en")] == [
        "Dr. J. Smith paid 3.50, e.g. in the U.S. Army.",
        "“Why?” she said.",
        "It ended in 1984.",
        "猫です。",
        "「はい。」",
        "次",
    ]


def test_a_german_ordinal_ends_no_sentence_however_the_text_arrives():
    sentences = ["Es war am 3. Mai im 19. Jahrhundert.", "Er zählte bis 3.", "Mainz feiert ab 4. Juni."]
    for pieces in ([" ".join(sentences)], " ".join(sentences)):
        assert [one.text for one in sentences_in(pieces, "de")] == sentences


def test_a_terminal_s_colour_codes_are_not_said_however_the_text_arrives():
    text = "\x1b[1;32mGood.\x1b[0m \x1b[?25hAll done."
    for pieces in ([text], text):
        assert [one.text for one in sentences_in(pieces, "en")] == ["Good.", "All done."]


def test_links_fences_and_tables_are_said_without_their_marks(tts):
    reply = (
        "See [the guide](https://a.org/b_(c)?d=1) and `this`:\n```python\nrun it\n```\nThen:\n"
        "| Name | Age |\n|:--- | ---:|\n| Ann | 3 |\n\n---\n\nDone."
    )
    for pieces in (reply, iter(reply)):
        expected = ["See the guide and this:", "run it", "Then:", "Name, Age", "Ann, three", "Done."]
        assert said(tts, pieces) == expected


def test_readable_words_are_said_among_unreadable_ones_but_a_foreign_text_s_numbers_are_not(piper):
    assert said(piper, "Call Владимир now. Bye.") == ["Call now.", "Bye."]
    assert said(piper, "Say สวัสดีครับ now.") == ["Say now."]
    assert said(piper, "Мне 25 лет.") == []


def test_text_as_it_is_saved_or_typed_is_said_as_clean_text_is(tts):
    wrapped = "\ufeff" + STORY.replace("harbour a", "har\u00adbour\na").replace("\n", "\r\n").replace(
        "Moss stood", "Moss\u00a0 **stood**"
    )
    assert said(tts, wrapped) == said(tts, STORY)
    assert said(tts, "# Title\nIt works:\n- one\n- two\n1. First") == ["Title", "It works:", "one", "two", "one. First"]


@given(TEXTS, st.lists(st.integers(1, 40), min_size=1, max_size=9))
def test_passages_fit_lose_nothing_and_do_not_depend_on_how_the_text_arrives(tts, text, lengths):
    cuts = list(itertools.takewhile(lambda end: end < len(text), itertools.accumulate(itertools.cycle(lengths))))
    whole = parts(tts, text, None)
    assert parts(tts, [text[a:b] for a, b in itertools.pairwise([0, *cuts, len(text)]) if text], None) == whole
    passages = [one.spoken for one in whole if isinstance(one, Passage)]
    assert all(ids_of(one, "en", tts._script._indexer).shape[1] <= 256 for one in passages)
    for letter in "xWSé":
        assert "".join(passages).count(letter) == text.count(letter) or "猫" in text


@pytest.mark.parametrize(
    ("language", "clause", "ending"),
    [
        ("en", "and then we walked along the river, ", ","),
        ("ko", "우리는 강을 따라 천천히 걸었습니다, ", ","),
        ("vi", "rồi chúng tôi đi bộ dọc theo bờ sông, ", ","),
        ("ja", "それからわたしたちはゆっくりとあるきました、", "、"),
    ],
)
def test_a_sentence_without_end_is_split_at_its_clauses_within_the_bounds(tts, language, clause, ending):
    passages = said(tts, clause * 40, language, quick_start=False)
    lengths = [ids_of(one, language, tts._script._indexer).shape[1] for one in passages]
    assert 100 < max(lengths) <= 256
    assert all(one.endswith(ending) for one in passages)
    assert "".join(passages).replace(" ", "") == unicodedata.normalize("NFC", clause).replace(" ", "") * 40


def test_the_first_passage_is_short_and_a_short_text_stays_whole(tts):
    first, *others = said(tts, STORY)
    assert first == "The ferry left the harbour a"
    assert all(one[-1] in '.,"' for one in others)
    assert said(tts, STORY[:100]) == [STORY[:99]]
    assert len(said(tts, STORY, quick_start=False)) == 2


@pytest.mark.parametrize(("start", "is_flushed"), [("It costs $3.", False), ("It costs $3. ", True), ("Yes.", True)])
def test_a_stalled_pipe_is_flushed_after_a_sentence_but_not_inside_a_number(monkeypatch, start, is_flushed):
    monkeypatch.setattr(text_input, "_PATIENCE", 0.01)
    reader, writer = os.pipe()
    os.write(writer, start.encode())
    pieces = text_input.arriving_text(reader, "pipe")
    assert next(pieces) == start
    threading.Timer(0.3, os.close, [writer]).start()
    assert list(pieces) == [""] * is_flushed
    os.close(reader)


def test_pauses_are_read_in_either_spelling(tts):
    found = parts(tts, 'One <pause 1.5s> two <break time="250ms"/>three<PAUSE 2>\n\nfour')
    assert [one.seconds for one in found if isinstance(one, Gap)] == [1.5, 0.25, 2, None]
    with pytest.raises(hearsee.InputError, match="600 s at most"):
        parts(tts, "a <pause 9999>")
