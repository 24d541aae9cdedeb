import pytest

from tests.servers import Server


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_store(request, tmp_path_factory):
    """Gives the URL of an empty store."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('store')}/new/models.db"


@pytest.fixture(scope="module")
def through_pgbouncer(postgres):
    with postgres.pooled() as pooled_url:
        yield pooled_url


@pytest.fixture(scope="module")
def replicas(new_store):
    store = new_store()
    with Server(store) as one, Server(store) as two:
        yield one, two
