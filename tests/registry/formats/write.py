"""Write a store and an export in the current format: python -m tests.registry.formats.write

Run it once for each new format. The folders of released formats must never change.
"""

import sqlite3
import tempfile
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

from fitline.record.upgrades import FORMAT_VERSION
from tests.servers import Server

MEAN_AGE = 3


def sale(size, age, zone, day):
    """A row whose price is exact, so that the right predictions are known without fitline."""
    known_age = MEAN_AGE if age is None else age
    price = 3 + 2 * size + size**2 / 2 - 4 * known_age + 10 * (zone == "south") + day / 4
    sold = str(date(2024, 1, 1) + timedelta(day))
    return {"size": size, "age": age, "zone": zone, "sold": sold, "price": price}


def write(folder):
    rows = [sale(n % 11, n % 7, ("north", "south", "east")[n % 3], n * n % 97) for n in range(42)]
    rows += [sale(4, None, "south", 9), sale(7, None, "east", 50)]
    with tempfile.TemporaryDirectory() as scratch, Server(f"sqlite:///{scratch}/db") as server:
        server.fit(X=[1, 2, 3], y=[5, 8, 11], name="sales")
        server.fit(data=rows, target="price", name="sales", degree=2, cv=3, missing="mean")
        (folder / "sales.json").write_bytes(server.http.get("/models/sales/export.json").content)
        with closing(sqlite3.connect(f"{scratch}/db")) as database:
            database.execute("VACUUM INTO ?", [str(folder / "models.db")])


if __name__ == "__main__":
    (new := Path(__file__).with_name(str(FORMAT_VERSION))).mkdir()
    write(new)
