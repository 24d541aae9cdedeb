"""Writes the made-up tables that the README and the guide use. Run it in this folder."""

from datetime import date

import numpy as np
import polars as pl


def flats(rng, rows=1200):
    """Prices multiply. Old flats are dear again, and the harbour rewards a high floor."""
    size = np.round(rng.lognormal(4.25, 0.33, rows))
    age, floor = rng.integers(0, 120, rows), rng.integers(0, 12, rows)
    distance = np.round(rng.gamma(2.2, 2.2, rows) + 0.2, 1)
    zones = {"harbour": 0.12, "old town": 0.2, "park": 0.08, "station": -0.1, "works": -0.22}
    zone = rng.choice(list(zones), rows)
    log_price = (
        8.7
        + 0.85 * np.log(size)
        + 0.35 * np.square(age / 60 - 1.1)
        + 0.5 * np.exp(-distance / 3)
        + np.array([zones[each] for each in zone])
        + np.where(zone == "harbour", 0.035, 0.005) * (floor - 5)
        + rng.normal(0, 0.07, rows)
    )
    columns = {"size": size.astype(int), "age": age, "floor": floor, "distance": distance}
    price = np.round(np.exp(log_price), -2).astype(int)
    return pl.DataFrame(columns | {"zone": zone, "price": price})


def sales(rng):
    """A trend and two seasons. 1% on the price takes 1.5% off the sales, and an advert adds 20%."""
    day = pl.date_range(date(2023, 1, 1), date(2025, 12, 31), eager=True)
    rows = len(day)
    price, advert = np.round(rng.uniform(3, 5, rows), 2), (rng.random(rows) < 0.2).astype(int)
    log_sales = (
        7.5
        + 0.15 * np.arange(rows) / 365
        - 0.3 * np.cos(2 * np.pi * day.dt.ordinal_day().to_numpy() / 365.25)
        + np.where(day.dt.weekday().to_numpy() >= 6, 0.25, 0)
        - 1.5 * np.log(price)
        + np.log(1.2) * advert
        + rng.normal(0, 0.06, rows)
    )
    sold = np.round(np.exp(log_sales)).astype(int)
    return pl.DataFrame({"day": day, "price": price, "advert": advert, "sales": sold})


if __name__ == "__main__":
    flats(np.random.default_rng(0)).write_csv("flats.csv")
    sales(np.random.default_rng(0)).write_csv("sales.csv")
