import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read

from hearsee import MediaError
from hearsee.media.clock import timestamp
from hearsee.media.output import check_output, write_atomically


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_behind(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.srt").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(MediaError, match=r"a\.srt: .*No space left"):
        write_atomically(tmp_path / "a.srt", b"new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.srt": "old"}


def test_rewriting_keeps_a_link_and_a_private_mode(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_a_link_to_the_input_counts_as_the_input(tmp_path, link):
    (tmp_path / "talk.wav").touch()
    getattr(tmp_path / "out.txt", link)(tmp_path / "talk.wav")
    with pytest.raises(MediaError, match="is the input"):
        check_output(tmp_path / "out.txt", [tmp_path / "talk.wav"])


@given(st.floats(0, 400_000))
def test_timestamps_read_back(seconds):
    hours, minutes, rest = timestamp(seconds).split(":")
    assert int(minutes) < 60
    assert float(rest) < 60
    assert int(hours) * 3600 + int(minutes) * 60 + float(rest) == pytest.approx(seconds, abs=0.00051)


def test_no_audio_format_gives_a_warning_or_hangs_on_a_tone_after_silence(tmp_path):
    script = """
import sys, numpy as np, hearsee
samples = np.zeros(48_000, "f")
samples[16_000:20_000] = np.sin(np.arange(4000) * 0.3) / 2
for name in sys.argv[1:]:
    hearsee.Audio(samples, 16_000, 0).save(name)
"""
    names = [tmp_path / f"a.{one}" for one in ("wav", "flac", "mp3", "opus", "m4a", "aac")]
    subprocess.run([sys.executable, "-W", "error", "-c", script, *names], check=True, timeout=60)
    assert [abs(read(one)).max() for one in names] == pytest.approx([0.5] * len(names), abs=0.1)
