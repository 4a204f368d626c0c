"""A real Dask scheduler and two workers, on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest
from support.batches import children, finished, held, running
from support.processes import until

from gliomakit.core.errors import GliomaError
from gliomakit.pipeline.batch import cluster, run_batch

distributed = pytest.importorskip("distributed")

# Dask serves HTTP even without a dashboard.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def test_a_cluster_that_loses_a_worker_then_all(undisturbed, tmp_path, monkeypatch):
    table, expected = undisturbed
    out, file = tmp_path / "out", tmp_path / "scheduler.json"
    with ExitStack() as stack:

        def start(program, *arguments):
            # Its log would fill a pipe, which on Windows is small, and stall it.
            command = ("-m", "dask", program, *arguments, *LOOPBACK)
            return stack.enter_context(running(*command, cwd=tmp_path, stdout=subprocess.DEVNULL))

        scheduler = start("scheduler", "--port", 0, "--scheduler-file", file)
        until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        options = ("--nthreads", 1, "--no-nanny", "--local-directory", tmp_path)
        workers = {name: start("worker", address, "--name", name, *options) for name in ("one", "two")}
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=300)
        # Wine 8 shows psutil no connection, not even this process's to the scheduler.
        if sys.platform != "win32" or psutil.Process().net_connections():
            for process in (scheduler, *workers.values()):
                # On Windows, a virtual environment's Python is a launcher's child.
                family = [psutil.Process(process.pid), *children(process)]
                assert {c.laddr.ip for one in family for c in one.net_connections()} == {"127.0.0.1"}

        lock = held(out, "a")
        lock.acquire()

        def kill_the_busy_worker(message, done):
            if lock.is_locked and finished(out):
                # Case a was submitted first, and cannot finish: its worker is the one that is still on its first task.
                idle = client.run(lambda dask_worker: (dask_worker.state.executed_count, dask_worker.name))
                workers.pop(min(idle.values())[1]).kill()
                lock.release()

        batch = run_batch(table, out, scheduler=address, progress=kill_the_busy_worker)
        assert len(workers) == 1
        assert (batch.computed, batch.results.read_bytes()) == (list("abcdef"), expected)

        (out / "a/report.html").unlink()
        workers.popitem()[1].kill()
        until(lambda: not client.nthreads())
        with monkeypatch.context() as patch, pytest.raises(GliomaError, match="has had no workers"):
            patch.setattr(cluster, "NO_WORKER_SECONDS", 0)
            run_batch(table, out, scheduler=str(file))

        client.close()
        monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
        with pytest.raises(GliomaError, match=r"has gone.*Finished cases are kept"):
            run_batch(table, out, scheduler=address, notify=lambda text: "Waiting" in text and scheduler.kill())
        with pytest.raises(GliomaError, match="No Dask scheduler answers"):
            run_batch(table, out, scheduler=address)
