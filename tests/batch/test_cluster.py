"""The command on a Dask cluster of two processes on the loopback address."""

import os
import subprocess
import sys
import time

import psutil
import pytest
from distributed import Client, LocalCluster
from pictures import scene
from PIL import Image
from support import speech, words, write_media


@pytest.fixture(scope="module")
def cluster(tiny):
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **places) as local, Client(local) as client:
        yield client


def start(cluster, folder, *arguments):
    command = [sys.executable, "-m", "hearsee", *arguments, "--device", "cpu", "--scheduler", cluster.scheduler.address]
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)


def test_nothing_is_lost_or_doubled_when_a_worker_is_killed(cluster, tiny, tmp_path):
    (tmp_path / "in").mkdir()
    clips = {str(number): speech([number % 4 + 1]) for number in range(24)}
    for name, (samples, _, _) in clips.items():
        write_media(tmp_path / f"in/{name}.flac", samples, "flac")
    (tmp_path / "in/bad.wav").write_text("no sound")
    with start(cluster, tmp_path, "transcribe", "in", "-m", "tiny", "-o", "out/") as run:
        while not list(tmp_path.glob("out/*.txt")) and run.poll() is None:
            time.sleep(0.01)
        busy = next(worker for worker, tasks in cluster.processing().items() if tasks)
        psutil.Process(cluster.run(os.getpid, workers=[busy])[busy]).kill()
        messages = run.stderr.read()
    assert (run.returncode, messages.count("bad.wav"), "24 done, 1 failed" in messages) == (1, 1, True)
    found = {one.name: words(one.read_text()) for one in (tmp_path / "out").iterdir()}
    assert found == {f"{name}.txt": words(text) for name, (_, text, _) in clips.items()}


def test_poses_too(cluster, pose, red_finder, tmp_path):
    for count in range(3):
        Image.fromarray(scene(*[(84, 60), (204, 140)][:count])).save(tmp_path / f"{count}.png")
    model = os.path.relpath(red_finder, tmp_path)
    with start(cluster, tmp_path, "pose", "*.png", "-m", model, "-o", "out/", "--format", "csv") as run:
        assert "3 done" in run.stderr.read()
    assert [len((tmp_path / f"out/{count}.csv").read_text().splitlines()) for count in range(3)] == [1, 2, 3]
