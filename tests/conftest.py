import os
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from tests.postgres import Postgres
from tests.servers import Server, need

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def own_environment():
    """Dask's clusters set malloc's and the thread pools' variables, which later tests inherit."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(scope="session")
def server():
    """One server on default settings, shared: give models names that no other test uses."""
    with Server() as shared:
        yield shared


@pytest.fixture(scope="session")
def reference_data():
    """The folder with nist/ and real/, which are other people's data and not in the repository."""
    return Path(need(os.environ.get("FITLINE_TEST_DATA"), "FITLINE_TEST_DATA"))


@pytest.fixture(scope="session")
def postgres():
    database = Postgres()
    yield database
    database.remove()
