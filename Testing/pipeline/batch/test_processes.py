"""Runs that are killed, starved of disk or doubled, as real processes."""

import re
import sys
import time

import pandas as pd
import pytest
from support.batches import batch, children, finished, held, running, wait_for
from support.processes import alive, until

from gliomakit.core.errors import GliomaError
from gliomakit.pipeline.batch import run_batch


def test_a_run_killed_at_any_moment_resumes(undisturbed, tmp_path, in_process):
    table, expected = undisturbed
    moments = (
        lambda: (tmp_path / "results.csv").exists(),
        lambda: any(tmp_path.glob("?/.partial-*")) or finished(tmp_path),
        lambda: (tmp_path / "c/segmentation.nii.gz").exists(),
    )
    for moment in moments:
        with held(tmp_path, "f"), batch(table, tmp_path, "--jobs", 1) as run:
            while not moment():  # Without a pause: an unfinished file lasts a millisecond.
                assert run.poll() is None, run.stdout.read()
                time.sleep(0.0005)
            workers = children(run)
            run.kill()
            until(lambda workers=workers: not any(alive(worker.pid) for worker in workers))
        assert len(pd.read_csv(tmp_path / "results.csv")) == 6
    for subfolder in ("overlays", "prepared"):  # A kill only seldom leaves one there.
        (tmp_path / "c" / subfolder).mkdir(exist_ok=True)
        (tmp_path / "c" / subfolder / ".partial-0123abcd-any.nii.gz").touch()
    resumed = run_batch(table, tmp_path)
    assert resumed.reused[:2] == ["a", "b"]
    assert resumed.results.read_bytes() == expected
    assert not list(tmp_path.rglob(".partial-*"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not tell a killed worker from a crashed one")
def test_a_killed_worker_and_a_second_run(undisturbed, tmp_path, in_process):
    table, expected = undisturbed
    with held(tmp_path, "b"), batch(table, tmp_path, "--jobs", 1) as run:
        wait_for(run, "1 of 6")
        with pytest.raises(GliomaError, match="Another run is writing"):
            run_batch(table, tmp_path)
        children(run)[0].kill()
        wait_for(run, "b: the worker was killed, most likely for lack of memory")
        until(lambda: children(run))
        second = children(run)
        wait_for(run, "5 of 6")
        until(lambda: children(run) not in ([], second))
        children(run)[0].kill()
        assert run.wait() == 1
    results = pd.read_csv(tmp_path / "results.csv")
    assert list(results["status"] == "ok") == [True, False, True, True, True, True]
    assert "killed, most likely for lack of memory" in results["error"][1]
    again = run_batch(table, tmp_path)
    assert (again.computed, again.results.read_bytes()) == (["b"], expected)


def test_a_worker_that_cannot_start_stops_the_run(undisturbed, tmp_path, monkeypatch):
    (tmp_path / "filelock.py").write_text("raise ImportError('a broken package')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(GliomaError, match="could not start"):
        run_batch(undisturbed[0], tmp_path / "out", jobs=1)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot limit the size of a process's files")
def test_a_full_disk(undisturbed, tmp_path, in_process):
    import resource

    table, expected = undisturbed
    run_batch(table, tmp_path)
    (tmp_path / "e/report.html").unlink()
    kept = {path: path.read_bytes() for path in tmp_path.glob("[abcdf]/**/*") if path.is_file()}
    limit = (tmp_path / "a/report.html").stat().st_size // 2
    with batch(table, tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))) as run:
        said = run.stdout.read()
        assert run.wait() == 2
    assert re.search(r"Error: The disk .* is full.*Finished cases are kept", said)
    assert "Traceback" not in said
    assert kept == {path: path.read_bytes() for path in kept}
    assert not list(tmp_path.rglob(".partial-*"))
    again = run_batch(table, tmp_path)
    assert (again.computed, again.results.read_bytes()) == (["e"], expected)


def test_a_script_without_a_main_guard_runs_once(undisturbed, tmp_path):
    table, expected = undisturbed
    (tmp_path / "script.py").write_text(
        "import multiprocessing, sys\n"
        "multiprocessing.set_start_method('spawn')\n"
        "from gliomakit.pipeline.batch import run_batch\n"
        "open(sys.argv[2] + '.log', 'a').write('ran')\n"
        "run_batch(sys.argv[1], sys.argv[2], jobs=2)\n"
    )
    with running(tmp_path / "script.py", table, tmp_path / "out") as run:
        assert (run.stdout.read(), run.wait()) == ("", 0)
    assert (tmp_path / "out.log").read_text() == "ran"
    assert (tmp_path / "out/results.csv").read_bytes() == expected
