"""The registry and its store, without HTTP."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from fitline.errors import Refusal
from fitline.registry import database
from fitline.registry.registry import Registry
from fitline.registry.store import Draft, Store
from fitline.settings import Settings
from tests.registry.lines import assert_slope, at_once, line, listed
from tests.servers import Server


def test_memory_is_bounded_and_a_miss_reloads(new_store):
    store = new_store()
    with Server(store) as server:
        ids = [server.fit(**line(slope))["model_id"] for slope in range(20)]
    settings = Settings(store=store, cache_bytes=60_000)
    with closing(Registry(Store(settings), settings)) as registry:
        for _ in range(2):
            entries = [registry.get("default", each) for each in ids]
            slopes = [entry.reply()["coefficients"][0] for entry in entries]
            assert slopes == pytest.approx(range(20))
            kept = [entry for entry in entries if registry.cached("default", entry.model_id)]
            assert kept == entries[-len(kept) :]
            assert sum(entry.size for entry in kept) <= 60_000
            assert len(kept) < 20


def test_a_model_larger_than_the_cache_is_not_loaded_for_each_call(tmp_path):
    store = f"sqlite:///{tmp_path}/models.db"
    with Server(store) as server:
        server.fit(**line(1), name="large")
    settings = Settings(store=store, cache_bytes=1)
    with closing(Registry(Store(settings), settings)) as registry:
        assert registry.get("default", "large") is registry.get("default", "large")


def test_a_model_too_large_for_a_database_is_refused():
    draft = Draft("id", "ann", None, "now", None, None, b"{}", bytes(600_000_000))
    with closing(Store(Settings(store="memory"))) as store, pytest.raises(Refusal, match="folds"):
        store.insert(draft, None)


def test_a_store_in_memory_writes_no_file_and_refuses_rather_than_evicts(tmp_path):
    folders = dict.fromkeys(("HOME", "XDG_DATA_HOME", "TMPDIR"), str(tmp_path))
    with Server("memory", env=folders, cache_bytes=1, max_models=12) as server:
        models = at_once(lambda slope: server.fit(**line(slope)), 12)
        assert server.refuse("/fit", status=409, **line(1))["limit"] == "max_models"
        at_once(lambda slope: assert_slope(server, models[slope], slope), 12)
        assert len(listed(server)) == 12
        assert list(tmp_path.iterdir()) == []


def test_replicas_can_start_together_on_an_empty_store(new_store):
    settings = Settings(store=new_store())

    def start(_):
        with closing(Store(settings)) as store:
            return store.deletions()

    assert at_once(start, 6) == [0] * 6


def test_a_store_of_a_later_release_is_refused(new_store):
    settings = Settings(store=new_store())
    engine = database.connect(settings)
    with engine.begin() as connection:
        connection.execute(sa.text("UPDATE fitline_state SET schema_version = 2"))
    engine.dispose()
    with pytest.raises(Refusal, match=r"schema version 2.*Upgrade"):
        Store(settings)


def test_a_replica_that_hangs_in_mid_write_loses_its_lock(postgres, monkeypatch):
    monkeypatch.setattr("fitline.registry.postgres.SILENT_SECONDS", 2)
    store = postgres.new_database()
    engine = database.connect(Settings(store=store))
    with Server(store) as server, engine.connect() as hung:
        hung.execute(sa.text("INSERT INTO fitline_tenants VALUES ('default', 1, 1)"))
        assert_slope(server, server.fit(**line(2)), 2)
        with pytest.raises(sa.exc.DBAPIError, match="idle-in-transaction"):
            hung.commit()
    engine.dispose()
