"""The store, without HTTP."""

import random
import sqlite3
from contextlib import closing

import psutil
import psycopg
import pytest

from fitline.errors import Refusal
from fitline.registry.store import Store
from fitline.settings import Settings
from tests.registry.lines import before_each_statement, draft
from tests.servers import Server, need, wait_until


def opened(url):
    return closing(Store(Settings(store=url)))


def test_each_part_loads_apart(new_store):
    parts = {"record": b"\x00predicts", "report": b"\xffreports", "summary": b"appends"}
    with opened(new_store()) as store:
        store.insert(draft("three", "name", **parts), None)
        store.insert(draft("one"), None)
        for part, content in parts.items():
            assert store.load("ann", "three", part) == ("three", "name", 1, "now", content)
            assert store.load("bob", "three", part) is None
        assert store.load("ann", "one", "summary").content is None


@pytest.mark.parametrize(
    ("part", "large"), [("record", "report"), ("record", "summary"), ("report", "summary")]
)
def test_sqlite_does_not_read_through_a_large_part_to_reach_another(tmp_path, part, large):
    need(hasattr(psutil.Process, "io_counters"), "counters of a process's reads")
    url, parts = f"sqlite:///{tmp_path}/models.db", {part: b"small", large: bytes(8_000_000)}
    with opened(url) as store:
        store.insert(draft("id", **parts), None)

    def bytes_read(part):
        with opened(url) as store:
            before = psutil.Process().io_counters().read_chars
            assert store.load("ann", "id", part).content == parts[part]
            return psutil.Process().io_counters().read_chars - before

    assert bytes_read(large) >= 8_000_000
    assert bytes_read(part) < 1_000_000


def test_the_size_limit_covers_all_parts_together():
    third = bytes(180_000_000)
    with opened("memory") as store, pytest.raises(Refusal, match="folds"):
        store.insert(draft("id", record=third, report=third, summary=third), None)


def work_of(url, statement, parameters):
    """SQLite's steps, or the pages that PostgreSQL touches."""
    if url.startswith("postgresql"):
        with psycopg.connect(url) as connection:
            explain = f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {statement}"
            plan = connection.execute(explain, parameters).fetchone()[0][0]["Plan"]
        return plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]
    steps = []
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        connection.execute("SELECT 1 FROM fitline_state")  # Reads the schema.
        connection.set_progress_handler(lambda: steps.append(1), 1)
        connection.execute(statement, parameters).fetchall()
    return len(steps)


def test_a_listing_does_not_scan_the_store(new_store):
    url, statements = new_store(), []
    with opened(url) as store:
        with store._database.writing() as connection:
            connection.exec_driver_sql(
                "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 30000) "
                "INSERT INTO fitline_models "
                "(id, tenant, number, name, version, created_at, digest, record) "
                "SELECT 'm' || i, 'ann', i, CASE WHEN i <= 15000 THEN 'old' ELSE 'new' END, i, "
                "'now', '{}', '{}' FROM n"
            )
            if url.startswith("postgresql"):
                connection.exec_driver_sql("ANALYZE")  # As its autovacuum would.
        with before_each_statement(lambda _, *statement: statements.append(statement)):
            for name, before, ids in [
                ("absent", None, []),
                ("old", None, ["m15000", "m14999"]),
                ("old", 3, ["m2", "m1"]),
                (None, 3, ["m2", "m1"]),
            ]:
                assert [row.id for row in store.page("ann", name, before, 2)] == ids
    assert len(statements) == 4
    assert max(work_of(url, *statement) for statement in statements) < 100


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.glob("models.db*"))


def sales(town):
    return {"data": {"town": [town, "Rome"] * 3, "y": [1, 2, 2, 4, 3, 5]}, "target": "y"}


def test_a_deleted_model_leaves_sqlites_files_before_the_reply(tmp_path):
    url = f"sqlite:///{tmp_path}/models.db"
    with Server(url) as one, Server(url) as two:
        one.fit(**sales("Sparedville"))
        doomed = one.fit(**sales("Secretville"))
        two.predict(doomed, data=[{"town": "Rome"}])
        assert b"Secretville" in on_disk(tmp_path)
        assert two.http.delete(f"/models/{doomed['model_id']}").status_code == 204
        assert b"Secretville" not in on_disk(tmp_path)
        assert b"Sparedville" in on_disk(tmp_path)


def test_a_backup_only_delays_the_erasure(tmp_path):
    path = tmp_path / "models.db"
    with Server(f"sqlite:///{path}") as server, closing(sqlite3.connect(path)) as backup:
        server.fit(**sales("Secretville"), name="doomed")
        backup.execute("BEGIN")
        assert backup.execute("SELECT count(*) FROM fitline_models").fetchone() == (1,)
        assert server.http.delete("/models/doomed").status_code == 204
        server.fit(**sales("Sparedville"))
        backup.rollback()
        wait_until(lambda: b"Secretville" not in on_disk(tmp_path), 60)


@pytest.mark.parametrize("seed", range(3))
def test_no_copy_is_left_as_sqlite_moves_rows_between_pages(tmp_path, seed):
    choose, stored, deleted = random.Random(seed), [], []
    with opened(f"sqlite:///{tmp_path}/models.db") as store:
        for number in range(300):
            mark = b"<%04d>" % number
            parts = {part: mark * choose.randint(20, 900) for part in ("record", "summary")}
            store.insert(draft(mark.decode().strip("<>"), **parts), None)
            stored.append(mark)
            while stored and choose.random() < (0.2 if number < 200 else 0.65):
                deleted.append(stored.pop(choose.randrange(len(stored))))
                assert store.delete("ann", deleted[-1].decode().strip("<>"))
        assert store.erase_deleted(wait=True)
        content = on_disk(tmp_path)
    assert all(mark in content for mark in stored)
    assert [mark for mark in deleted if mark in content] == []


def test_a_sqlite_without_returning_is_refused(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Refusal, match=r"needs 3\.35"):
        opened("memory")
