"""A store of schema 1 is brought up to date once, and wholly or not at all."""

import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from fitline.errors import Refusal
from fitline.registry.migrations import SCHEMA_VERSION
from fitline.registry.store import Store
from fitline.settings import Settings
from tests.registry.lines import assert_slope, at_once, before_each_statement, line
from tests.servers import Server

HERE = Path(__file__).parent
TABLES = ("fitline_state", "fitline_tenants", "fitline_names", "fitline_models")
DIES_AT = """
import os, signal, sys
import sqlalchemy as sa
from fitline.registry.store import Store
from fitline.settings import Settings

@sa.event.listens_for(sa.Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if sys.argv[2] in statement:
        os.kill(os.getpid(), signal.SIGKILL)

Store(Settings(store=sys.argv[1]))
"""


@pytest.fixture(params=["sqlite", "postgresql", "pgbouncer"])
def empty(request, tmp_path):
    """The URL of an empty store."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/models.db"
    # At this level, a replica that had waited for its turn would still see the old version.
    url = request.getfixturevalue("postgres").new_database(
        default_transaction_isolation="repeatable read"
    )
    if request.param == "pgbouncer":
        return request.getfixturevalue("through_pgbouncer")(url)
    return url


@pytest.fixture
def released(empty, tmp_path):
    """The URL of a store as release 0.1.0 left it."""
    path = shutil.copy(HERE / "formats/1/models.db", tmp_path)
    if empty.startswith("postgresql"):
        with closing(sqlite3.connect(path)) as source, psycopg.connect(empty) as target:
            target.execute((HERE / "schema_1_postgresql.sql").read_text())
            for table in TABLES:
                for row in source.execute(f"SELECT * FROM {table}"):
                    marks = ", ".join(["%s"] * len(row))
                    target.execute(f"INSERT INTO {table} VALUES ({marks})", row)
    return empty


def run(url, statement):
    engine = sa.create_engine(
        url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool
    )
    with engine.begin() as connection:
        result = connection.exec_driver_sql(statement)
        return [dict(row) for row in result.mappings()] if result.returns_rows else None


def contents(url):
    return {table: run(url, f"SELECT * FROM {table} ORDER BY 1") for table in TABLES}


def start(url):
    Store(Settings(store=url)).close()


def start_together(url, count=4):
    """Each has seen that the store needs migrating before any begins to."""
    all_have_looked = threading.Barrier(count, timeout=60)

    def hold(_cursor, statement, _parameters):
        if statement.startswith("BEGIN"):
            all_have_looked.wait()

    with before_each_statement(hold):
        at_once(lambda _: start(url), count)


def test_replicas_that_start_together_create_one_store(empty):
    start_together(empty)
    assert contents(empty)["fitline_state"] == [
        {"id": 1, "schema_version": SCHEMA_VERSION, "deletions": 0}
    ]


def test_replicas_that_start_together_migrate_once_and_leave_the_rows_as_they_are(released):
    expected = contents(released)
    assert expected["fitline_models"]
    expected["fitline_state"][0]["schema_version"] = SCHEMA_VERSION
    for model in expected["fitline_models"]:
        model |= {"report": None, "summary": None}
    start_together(released)
    assert contents(released) == expected


def test_servers_that_start_together_serve_the_old_models(released):
    with ExitStack() as stack:
        servers = at_once(lambda _: stack.enter_context(Server(released)), 3)
        for version, server in enumerate(servers, start=3):
            assert server.predict("sales@1", X=[10])["predictions"] == pytest.approx([32])
            assert server.fit(**line(version), name="sales")["version"] == version
            assert_slope(servers[0], "sales", version)


def test_an_old_model_takes_an_alias_which_outlives_the_server(released):
    with Server(released) as server:
        assert server.http.put("/models/sales/aliases/live", json={"version": 1}).is_success
    with Server(released) as server:
        assert server.predict("sales@live", X=[10])["predictions"] == pytest.approx([32])
        assert server.http.delete("/models/sales@1").status_code == 409


@pytest.mark.parametrize(
    "last_statement", ["ADD COLUMN report", "CREATE TABLE fitline_aliases", "SET schema_version"]
)
def test_a_migration_that_is_killed_changes_nothing(released, last_statement):
    before = contents(released)
    killed = subprocess.run([sys.executable, "-c", DIES_AT, released, last_statement])
    assert killed.returncode == -signal.SIGKILL
    assert contents(released) == before
    start(released)
    assert contents(released)["fitline_state"][0]["schema_version"] == SCHEMA_VERSION


def test_a_store_that_the_first_release_left_half_made_is_finished(released):
    run(released, "DELETE FROM fitline_state")
    run(released, "DROP TABLE fitline_names")
    start(released)
    assert contents(released)["fitline_names"] == []


def test_a_store_of_a_later_release_is_refused(empty):
    start(empty)
    run(empty, "UPDATE fitline_state SET schema_version = 99")
    with pytest.raises(Refusal, match=r"schema version 99.*Upgrade"):
        start(empty)


@pytest.mark.parametrize("empty", ["postgresql"], indirect=True)
def test_a_migration_gives_way_to_a_backup(released, monkeypatch):
    monkeypatch.setattr("fitline.registry.postgres._LOCK_SECONDS", 0.1)
    with psycopg.connect(released) as backup:
        backup.execute("LOCK fitline_models IN ACCESS SHARE MODE")
        with pytest.raises(Refusal, match=r"Cannot open the store.*lock timeout"):
            start(released)
    start(released)
