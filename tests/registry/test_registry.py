"""The registry's cache of models."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import pytest

from fitline.errors import NotFound
from fitline.registry.cache import Cache
from fitline.registry.registry import Registry
from fitline.registry.store import Store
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
            slopes = [entry.model.predict(np.ones((1, 1)))[0] for entry in entries]
            assert slopes == pytest.approx(range(20))
            kept = [entry for entry in entries if registry.cached("default", entry.model_id)]
            assert kept == entries[-len(kept) :]
            assert 1 < len(kept) <= 60_000 // 8192  # No model counts for less.


def test_a_model_larger_than_the_cache_is_not_loaded_for_each_call(tmp_path):
    store = f"sqlite:///{tmp_path}/models.db"
    with Server(store) as server:
        server.fit(**line(1), name="large")
    settings = Settings(store=store, cache_bytes=1)
    with closing(Registry(Store(settings), settings)) as registry:
        assert registry.get("default", "large") is registry.get("default", "large")


def test_a_store_in_memory_writes_no_file_and_refuses_rather_than_evicts(tmp_path):
    folders = dict.fromkeys(("HOME", "XDG_DATA_HOME", "TMPDIR"), str(tmp_path))
    with Server("memory", env=folders, cache_bytes=1, max_models=12) as server:
        models = at_once(lambda slope: server.fit(**line(slope)), 12)
        assert server.refuse("/fit", status=409, **line(1))["limit"] == "max_models"
        at_once(lambda slope: assert_slope(server, models[slope], slope), 12)
        assert len(listed(server)) == 12
        assert list(tmp_path.iterdir()) == []


@pytest.fixture
def cold(tmp_path):
    """A registry that has not yet loaded the model "line". Its store counts calls."""
    settings = Settings(store=f"sqlite:///{tmp_path}/models.db")
    with Server(settings.store.get_secret_value()) as server:
        model_id = server.fit(**line(1), name="line")["model_id"]
    with closing(Registry(Mock(wraps=Store(settings)), settings)) as registry:
        yield registry, model_id


def test_sixteen_first_calls_load_a_model_once(cold):
    registry, model_id = cold
    held = HeldLoader(registry.store.load("default", model_id))
    registry.store.load = lambda *_: held()

    async def sixteen():
        calls = [asyncio.create_task(registry.find("default", model_id)) for _ in range(16)]
        await asyncio.sleep(0)  # Each call runs until it waits.
        held.released.set()
        return await asyncio.gather(*calls)

    entries = asyncio.run(sixteen())
    assert all(entry is entries[0] for entry in entries)
    assert held.calls == 1


def test_a_miss_by_name_looks_the_name_up_once(cold):
    registry, model_id = cold
    assert asyncio.run(registry.find("default", "line")).model_id == model_id
    assert registry.store.resolve.call_count == 1


def test_a_loaded_model_stays_its_tenants(cold):
    registry, model_id = cold
    registry.get("default", model_id)
    with pytest.raises(NotFound):
        registry.get("other", model_id)


class HeldLoader:
    """Gives or raises `outcome`, once released."""

    def __init__(self, outcome):
        self.outcome, self.calls, self.released = outcome, 0, threading.Event()

    def __call__(self):
        self.calls += 1
        assert self.released.wait(60)
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome


async def waiting(cache, loader, count):
    tasks = [asyncio.create_task(cache.load_async("key", loader)) for _ in range(count)]
    await asyncio.sleep(0)  # Each task runs until it waits.
    return tasks


def test_waiting_for_a_load_takes_no_thread_and_one_caller_cannot_cancel_it():
    cache, loader = Cache(100, len), HeldLoader("large")

    async def scenario():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        first, *others = await waiting(cache, loader, 100)
        first.cancel()
        assert await asyncio.to_thread(cache.load, "other", lambda: "small") == "small"
        assert not any(task.done() for task in others)
        loader.released.set()
        assert await asyncio.gather(*others) == ["large"] * 99

    asyncio.run(scenario())
    assert (loader.calls, cache.get("key")) == (1, "large")


@pytest.mark.parametrize("outcome", [None, OSError("down")])
def test_a_load_that_gives_nothing_is_shared_but_not_kept(outcome):
    cache, loader = Cache(100, len), HeldLoader(outcome)

    async def scenario():
        tasks = await waiting(cache, loader, 3)
        loader.released.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    assert (asyncio.run(scenario()), loader.calls) == ([outcome] * 3, 1)
    assert cache.load("key", lambda: "back") == "back"


def test_what_is_deleted_while_it_loads_is_not_kept_or_given_to_later_callers():
    cache, loader = Cache(100, len), HeldLoader("deleted")

    async def scenario():
        (early,) = await waiting(cache, loader, 1)
        cache.discard(cache.known_keys())
        assert await cache.load_async("key", lambda: None) is None
        loader.released.set()
        assert await early == "deleted"

    asyncio.run(scenario())
    assert cache.get("key") is None
