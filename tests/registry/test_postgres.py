"""PostgreSQL as it is really deployed: pooled, replicated, and with other defaults."""

import socket
from contextlib import closing

import psycopg
import pytest
import sqlalchemy as sa

from fitline.errors import Refusal
from fitline.registry.opening import open_database
from fitline.registry.store import Store
from fitline.settings import Settings
from tests.postgres import PASSWORD, Postgres
from tests.registry.lines import assert_slope, at_once, draft, line, listed
from tests.servers import Server, wait_until


def test_pgbouncer_in_transaction_mode_serves_every_call(postgres, through_pgbouncer):
    url = through_pgbouncer(postgres.new_database())
    with Server(url, cache_bytes=1) as server:
        models = at_once(lambda slope: server.fit(**line(slope), name="pooled"), 60)
        at_once(lambda slope: assert_slope(server, f"pooled@{models[slope]['version']}", slope), 60)
        assert server.http.delete("/models/pooled").status_code == 204
        assert len(listed(server)) == 59
    # Each of these holds one of the pool's two sessions, which other programs may share.
    with psycopg.connect(url) as first, psycopg.connect(url) as second:
        for session in (first, second):
            assert session.execute("SELECT * FROM pg_prepared_statements").fetchall() == []
            timeouts = "SELECT name FROM pg_settings WHERE name ~ 'timeout' AND source = 'session'"
            assert session.execute(timeouts).fetchall() == []


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_a_writer_that_waited_succeeds_whatever_the_default_isolation(postgres, level):
    url = postgres.new_database(default_transaction_isolation=level)
    with closing(Store(Settings(store=url))) as store, psycopg.connect(url) as earlier:
        store.insert(draft("first", "name"), None)
        earlier.execute("UPDATE fitline_tenants SET stored = stored")

        def take_turns(turn):
            if turn > 0:
                return store.insert(draft(f"waits {turn}", "name"), None)
            waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
            wait_until(lambda: earlier.execute(waiting).fetchone() == (2,), 60)
            return earlier.commit()

        assert set(at_once(take_turns, 3)) == {None, 2, 3}


def test_a_replica_that_hangs_in_mid_write_loses_its_lock(postgres, monkeypatch):
    monkeypatch.setattr("fitline.registry.postgres.SILENT_SECONDS", 2)
    url = postgres.new_database()
    database = open_database(Settings(store=url))
    with Server(url) as server, database.writing() as hung:
        hung.execute(sa.text("INSERT INTO fitline_tenants VALUES ('default', 1, 1)"))
        assert_slope(server, server.fit(**line(2)), 2)
        with pytest.raises(sa.exc.DBAPIError, match="idle-in-transaction"):
            hung.commit()
    database.engine.dispose()


@pytest.fixture
def read_only():
    """A second server that, like a standby, takes no writes."""
    standby = Postgres()
    with psycopg.connect(standby.url(), autocommit=True) as connection:
        connection.execute("CREATE DATABASE shared")
        connection.execute("ALTER DATABASE shared SET default_transaction_read_only = on")
    yield standby
    standby.remove()


def test_of_several_hosts_the_one_that_takes_writes_is_used(postgres, read_only):
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute("CREATE DATABASE shared")
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        ports = (down.getsockname()[1], read_only.port, postgres.port)
        hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
        with Server(f"postgres://fitline:{PASSWORD}@{hosts}/shared?sslmode=disable") as server:
            assert_slope(server, server.fit(**line(2)), 2)
            assert str(postgres.port) in server.log()
            assert PASSWORD not in server.log()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:se@cret@127.0.0.1:1,127.0.0.1:2/db",
        "postgresql://ann:se@cr,et/x@127.0.0.1:1/db",
        "postgresql://ann:secret@127.0.0.1:one,127.0.0.1:2/db",
        "postgresql://ann:secret@[::1,127.0.0.1/db",
    ],
)
def test_a_bad_list_of_hosts_is_refused_without_the_password(url):
    with pytest.raises(Refusal, match="The store must be") as refused:
        Store(Settings(store=url))
    assert "cret" not in refused.value.detail


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf_8_is_refused(postgres, encoding):
    url = postgres.new_database(f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(Refusal, match=f"has the encoding {encoding}, and needs UTF8"):
        Store(Settings(store=url))


def test_a_default_client_encoding_does_not_limit_names(postgres):
    url = postgres.new_database(client_encoding="LATIN1")
    with closing(Store(Settings(store=url))) as store:
        store.insert(draft("id", "北京"), None)
        assert store.load("ann", "id").name == "北京"
