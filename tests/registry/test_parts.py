"""What predicts, what reports and what appends are stored, and loaded, apart."""

import sqlite3
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import polars as pl

from fitline.limits import Meter
from fitline.registry.registry import Registry
from fitline.registry.store import Store
from fitline.settings import Settings
from tests.servers import Server


def test_a_model_of_many_levels_is_small_and_predicts_from_one_part(tmp_path):
    random = np.random.default_rng(0)
    postcodes = [f"P{code}" for code in random.integers(400, size=8000)]
    frame = pl.DataFrame({"postcode": postcodes, "y": random.normal(size=8000)})
    settings = Settings(store=f"sqlite:///{tmp_path}/models.db")
    with Server(settings.store.get_secret_value()) as server:
        server.fit(frame.write_csv(), target="y", cv=5, name="postcodes")
        server.http.post("/models/postcodes/rows", content="postcode,y\nP7,1\n").raise_for_status()
    with closing(sqlite3.connect(tmp_path / "models.db")) as database:
        query = "SELECT length(record) + length(report) + length(summary) FROM fitline_models"
        sizes = [size for (size,) in database.execute(query)]
    one_dense_matrix = 8 * 400**2  # The summary alone has ten.
    assert len(sizes) == 2
    assert max(sizes) < one_dense_matrix

    with closing(Registry(Mock(wraps=Store(settings)), settings)) as registry:
        entry = registry.get("default", "postcodes")
        assert parts_read(registry) == ["record"]
        for _ in range(2):
            assert len(registry.with_report(entry).report["terms"]) == 399
        assert parts_read(registry) == ["record", "report"]
        assert registry.with_checkpoint(entry, Meter()).checkpoint.summary.rows == 8001
        assert parts_read(registry) == ["record", "report", "summary"]


def parts_read(registry):
    return [call.args[-1] for call in registry.store.load.call_args_list]
