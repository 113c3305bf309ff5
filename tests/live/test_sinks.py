import http.client
import queue
import socket
import time
from itertools import pairwise

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pythonosc.osc_message_builder import build_msg
from services import free_port, osc_inbox

from hearsee import Caption, OptionError
from hearsee.live import chatbox
from hearsee.live.files import subtitle_file, text_file
from hearsee.live.origins import refusal
from hearsee.live.overlay import overlay


def line(text, final=True, start=0.0):
    return Caption(text, final, start, start + 1, "en")


def test_the_text_file_has_the_last_lines_and_subtitles_only_final_ones(tmp_path):
    (tmp_path / "a.vtt").write_text("yesterday")
    with text_file(tmp_path / "a.txt") as show, subtitle_file(tmp_path / "a.vtt") as cue:
        cue(line("dra", False))
        assert (tmp_path / "a.vtt").read_text() == "yesterday"
        for one in [
            *(line(f"Line {n} & more.", start=2 * n) for n in range(4)),
            line("Dra", False),
            line("Draft", False),
        ]:
            show(one), cue(one)
        assert (tmp_path / "a.txt").read_text() == "Line 2 & more.\nLine 3 & more.\nDraft\n"
        assert [one.start for one in pysubs2.load(str(tmp_path / "a.vtt"))] == [0, 2000, 4000, 6000]


def test_the_chatbox_is_paced_gets_the_last_text_and_stops_typing(monkeypatch):
    monkeypatch.setattr(chatbox, "_PACE", 0.3)
    with osc_inbox() as (port, messages):
        with chatbox.chatbox(f"127.0.0.1:{port}") as show:
            for count in range(1, 60):
                show(line("word " * count + "é", final=count == 59))
                time.sleep(0.01)
            show(line("and so", False, 2))
        time.sleep(0.1)
    texts = [(when, values) for when, address, values in messages if address == "/chatbox/input"]
    assert (texts[-1][1][0][-13:], texts[-1][1][1:]) == ("word é and so", [True, False])
    assert max(len(values[0]) for _, values in texts) <= 144
    assert min(b[0] - a[0] for a, b in pairwise(texts)) > 0.2
    assert [values for _, address, values in messages if address == "/chatbox/typing"] == [[True], [False]] * 2


@given(st.text(st.sampled_from("ab 猫😀"), max_size=300).map(lambda text: text * 9))
def test_any_text_fits_the_chatbox(text):
    assert len(chatbox.tail_of(text).encode("utf-16-le")) <= 288
    assert text.endswith(chatbox.tail_of(text).removeprefix("…"))


def test_the_mute_is_followed_past_packets_that_make_no_sense():
    port, states = free_port(socket.SOCK_DGRAM), queue.Queue()
    mute = [build_msg("/avatar/parameters/MuteSelf", one).dgram for one in ([True], [False])]
    with chatbox.following_mute(port, states.put), socket.socket(type=socket.SOCK_DGRAM) as game:
        for packet in (
            b"\xff",
            mute[0][:29],
            mute[0][:28] + b",s\0\0\xff\xff\0\0",
            mute[0],
            build_msg("/x", [1]).dgram,
            mute[1],
        ):
            game.sendto(packet, ("127.0.0.1", port))
        assert [states.get(timeout=5), states.get(timeout=5)] == [True, False]
        with pytest.raises(OptionError, match="--osc-mute-port 0"), chatbox.following_mute(port, print):
            pass


@pytest.mark.parametrize(
    ("host", "origin", "is_allowed"),
    [
        ("127.0.0.1:80", None, True),
        ("LOCALHOST:80", "http://localhost:80", True),
        ("[::1]:80", "http://[::1]:80", True),
        ("127.0.0.1:80", "http://127.0.0.1:81", False),
        ("127.0.0.1:80", "null", False),
        ("127.0.0.1:80", "", False),
        ("rebound.example:80", "http://rebound.example:80", False),
        ("127.0.0.1.example", None, False),
        ("[", None, False),
        (None, None, False),
    ],
)
def test_only_this_computer_s_own_pages_are_let_in(host, origin, is_allowed):
    assert (not refusal(host, origin)) == is_allowed


@pytest.mark.parametrize(
    ("headers", "status"), [({}, 200), ({"Origin": "http://a.example"}, 403), ({"Host": "a.example"}, 403)]
)
def test_the_overlay_keeps_to_those_rules(headers, status):
    with overlay(port := free_port(), print):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/captions", headers=headers)
        assert connection.getresponse().status == status
        connection.close()


def test_the_overlay_shows_captions_as_text(page, tmp_path):
    with overlay(port := free_port(), print) as show:
        with page.expect_response("**/captions"):
            page.goto(f"http://127.0.0.1:{port}/")
        page.wait_for_timeout(200)
        show(line("It is <b>not</b> bold."))
        show(line("And now a draft", False))
        page.get_by_text("And now a draft").wait_for()
        assert page.locator("#final").inner_text() == "It is <b>not</b> bold."
        page.screenshot(path=tmp_path / "overlay.png")
