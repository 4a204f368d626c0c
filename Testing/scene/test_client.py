import json
import stat
import subprocess
import sys
import venv
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from support.odd_worker import Echo, Fail, Linger, Noisy
from support.processes import alive, until

from gliomakit.core.errors import GliomaError
from gliomakit.core.messages import Voxels
from gliomakit.core.protocol import MARK
from gliomakit.scene.client import Cancelled, Interpreter, Worker

TESTING = Path(__file__).parents[1]
VOXELS = Voxels(bytes(range(8)), "|u1", [2, 2, 2], np.eye(4).tolist())


def odd_worker(program=sys.executable):
    return Worker(lambda: Interpreter(str(program), paths=(TESTING,), entry="support.odd_worker"))


@pytest.fixture
def worker():
    one = odd_worker()
    yield one
    one.stop()


def finish(worker, request):
    job = worker.submit(request)
    until(lambda: job.finished, worker.poll)
    return job


def test_one_process_answers_in_order_with_progress(worker):
    seen = []
    worker.on_change = lambda job: seen.append((job.done, job.value))
    worker.submit(Echo({"n": 1}))
    pid = finish(worker, Echo({"n": "患者"})) and worker.pid
    assert seen == [(0.5, None), (0.5, {"n": 1}), (0.5, None), (0.5, {"n": "患者"})]
    assert finish(worker, Echo({})) and worker.pid == pid


def test_stray_prints_cannot_corrupt_or_forge_an_answer(worker):
    assert finish(worker, Noisy()).value == {"forged": False}
    assert finish(worker, Echo({"n": 2})).value == {"n": 2}


@pytest.mark.parametrize(
    ("how", "words"), [("refused", "No."), ("memory", "memory"), ("import", "torch"), ("exit", "unexpected")]
)
def test_a_failed_job_says_why_and_the_worker_goes_on(worker, how, words):
    error = finish(worker, Fail(how)).error
    assert isinstance(error, GliomaError) and words in str(error)
    pid = worker.pid
    assert finish(worker, Echo({})).value == {} and worker.pid == pid


def test_image_files_are_private_and_short_lived(worker):
    assert bytes(finish(worker, Echo({"v": VOXELS})).value["v"].data) == VOXELS.data
    folder = worker.folder
    if sys.platform != "win32":  # There, access lists take the place of modes.
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not any(folder.iterdir())
    worker.submit(Linger())
    worker.submit(Echo({"v": VOXELS}))
    worker.stop()
    assert not folder.exists()


def test_large_images_are_sent_one_at_each_poll_and_requests_keep_their_order(worker):
    large = replace(VOXELS, data=bytes(range(160)) * 160**2, shape=[160] * 3)
    first, second = worker.submit(Echo({"a": large, "b": large})), worker.submit(Echo({}))
    assert len(list(worker.folder.iterdir())) == 1  # The one that the second request's poll wrote.
    until(lambda: second.finished, worker.poll)
    assert first.value["a"].data == first.value["b"].data == large.data


def test_a_killed_worker_says_so_and_the_next_run_works(worker):
    job = worker.submit(Linger())
    until(lambda: job.text, worker.poll)
    folder = worker.folder
    psutil.Process(worker.pid).kill()
    until(lambda: job.finished, worker.poll)
    assert "killed" in str(job.error) and "memory" in str(job.error)
    assert not folder.exists()
    until(lambda: not alive(job.text))
    assert finish(worker, Echo({"n": 1})).value == {"n": 1}


def test_a_worker_that_died_while_idle_is_replaced_unnoticed(worker):
    finish(worker, Echo({}))
    psutil.Process(worker.pid).kill()
    worker._process.wait()
    assert finish(worker, Echo({"n": 1})).value == {"n": 1}


def test_cancel_reaches_through_a_launcher_to_the_worker_and_its_children(tmp_path):
    if sys.platform == "win32":  # There, a virtual environment's Python is a launcher.
        venv.create(tmp_path)
        launcher = tmp_path / "Scripts/python.exe"
    else:
        launcher = tmp_path / "launcher"
        launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
        launcher.chmod(0o700)
    worker = odd_worker(launcher)
    job, queued = worker.submit(Linger()), worker.submit(Echo({}))
    until(lambda: job.text, worker.poll)
    pid = worker.pid
    worker.stop()
    assert isinstance(job.error, Cancelled) and isinstance(queued.error, Cancelled)
    until(lambda: not (alive(pid) or alive(job.text)), seconds=30)


def test_a_busy_worker_does_not_outlive_a_killed_application():
    script = """
import json, os, sys, time
sys.path.append(sys.argv[1])
from support.odd_worker import Linger
from gliomakit.scene.client import Interpreter, Worker
worker = Worker(lambda: Interpreter(sys.executable, paths=(sys.argv[1],), entry="support.odd_worker"))
job = worker.submit(Linger())
while not job.text:
    time.sleep(0.01)
    worker.poll()
print(json.dumps([worker.pid, job.text, str(worker.folder)]), flush=True)
os.kill(os.getpid(), 9)
"""
    pid, child, folder = json.loads(subprocess.run([sys.executable, "-c", script, TESTING], capture_output=True).stdout)
    until(lambda: not (alive(pid) or alive(child)), seconds=30)
    assert not Path(folder).exists()


def test_a_damaged_request_fails_the_jobs_instead_of_hanging_them(worker):
    finish(worker, Echo({}))
    worker._process.stdin.write(MARK + b"{\n")
    assert "damaged" in str(finish(worker, Linger()).error)
    assert finish(worker, Echo({})).value == {}


def test_a_missing_python_is_named(tmp_path):
    with pytest.raises(GliomaError, match=r"nowhere.*could not be started"):
        odd_worker(tmp_path / "nowhere").submit(Echo({}))


def test_a_worker_that_cannot_start_shows_what_it_printed():
    worker = Worker(lambda: Interpreter(sys.executable, entry="no_such_module"))
    assert "No module named 'no_such_module'" in str(finish(worker, Echo({})).error)
