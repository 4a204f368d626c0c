import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["GLIOMA_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data():
    """The folder of real, public data."""
    folder = os.environ.get("GLIOMA_TEST_DATA")
    if not folder:
        pytest.skip("GLIOMA_TEST_DATA does not name the real-data folder")
    return Path(folder).resolve()


@pytest.fixture
def glioma(capsys):
    """Run the command line in this process, and return its exit status, output and errors."""
    from gliomakit.cli.main import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
