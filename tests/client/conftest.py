import pytest

from fitline import Client


@pytest.fixture(scope="session")
def client(server):
    with Client(server.url) as shared:
        yield shared
