import pytest
from support.batches import make_cohort

from gliomakit.pipeline.batch import run, run_batch
from gliomakit.pipeline.batch.work import run_case


def _here(cases, jobs, threads, device, notify):
    for case in cases:
        yield case, run_case(case, device)


@pytest.fixture
def in_process(monkeypatch):
    """Spares the start of a worker where processes are not what is tested."""
    monkeypatch.setattr(run, "run_locally", _here)


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """A cohort of six, and the results.csv of a run that nothing disturbed."""
    folder = tmp_path_factory.mktemp("undisturbed")
    table = make_cohort(folder, "abcdef")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "run_locally", _here)
        batch = run_batch(table, folder / "out")
    assert batch.computed == list("abcdef")
    return table, batch.results.read_bytes()
