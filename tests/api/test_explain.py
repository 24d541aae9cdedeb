"""explain=true."""

import io

import numpy as np
import pandas as pd
import pytest


def homes(rows=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.uniform(30, 200, rows), "age": rng.uniform(1, 90, rows)})
    frame["zone"] = rng.choice(["north", "south", "west"], rows)
    slope = np.where(frame.zone == "south", 3, 1)
    return frame.assign(
        price=400 + slope * frame["size"] - 30 * np.log(frame.age) + rng.normal(0, 9, rows)
    )


def explained(server, model, frame):
    reply = server.predict(model, frame.to_csv(index=False), explain=True)
    return reply, pd.DataFrame(reply["contributions"], dtype=float)


def test_a_line_contributes_its_slope_times_the_distance_from_the_mean(server):
    frame = homes()
    model = server.fit(frame.to_csv(index=False), target="price")
    reply, contributions = explained(server, model, frame)
    assert reply["baseline"] == pytest.approx(frame.price.mean())
    expected = model["coefficients"][0] * (frame["size"] - frame["size"].mean())
    assert contributions["size"].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "link"),
    [
        ({"target": "price", "degree": 2, "interactions": True}, None),
        ({"target": "price", "degree": 2, "fit_intercept": False}, None),
        ({"target": "price", "formula": "auto"}, None),
        ({"formula": "price ~ size*zone + s(age)"}, None),
        ({"formula": "price ~ size:zone + size:age"}, None),
        ({"formula": "price ~ size*zone + offset(log(age))", "loss": "gamma"}, np.log),
    ],
)
def test_they_add_up_and_have_the_effects_importance(server, options, link):
    frame = homes()
    model = server.fit(frame.to_csv(index=False), **options)
    reply, contributions = explained(server, model, frame)
    expected = link(reply["predictions"]) if link else reply["predictions"]
    assert reply["baseline"] + contributions.sum(axis=1).to_numpy() == pytest.approx(expected)
    for effect in model["effects"]:
        added = contributions[effect["name"]]
        assert added.std(ddof=0) == pytest.approx(effect["importance"])
        assert added.mean() == pytest.approx(0, abs=1e-7)


def test_a_table_gets_columns_and_a_row_with_no_prediction_gets_none(server):
    model = server.fit(homes().to_csv(index=False), target="price")
    content = homes(300_000).assign(zone=["east", *["west"] * 299_999]).to_csv(index=False)
    reply = server.predict(model, content, explain=True)
    response = server.http.post(
        f"/predict?model_id={model['model_id']}&explain=true",
        content=content,
        headers={"Accept": "text/csv"},
    )
    table = pd.read_csv(io.StringIO(response.text), float_precision="round_trip")
    assert set(table.baseline) == {reply["baseline"]}
    for name, values in reply["contributions"].items():
        assert values[0] is None
        assert table[f"contribution_{name}"][1:].tolist() == values[1:]


@pytest.mark.parametrize(
    "formula", ["price ~ size:age + `size:age`", "price ~ s(size, age) + s(`size:age`)"]
)
def test_a_column_named_like_a_product_is_an_effect_of_its_own(server, formula):
    frame = homes().assign(**{"size:age": np.arange(400) % 17})
    model = server.fit(frame.to_csv(index=False), formula=formula)
    reply, contributions = explained(server, model, frame)
    assert set(contributions) == {"size:age", "`size:age`"}
    assert reply["baseline"] + contributions.sum(axis=1).to_numpy() == pytest.approx(
        reply["predictions"]
    )
    server.http.get(
        f"/models/{model['model_id']}", headers={"Accept": "text/plain"}
    ).raise_for_status()
    server.http.get(f"/models/{model['model_id']}/plots/effects.svg").raise_for_status()


def test_beside_a_product_a_variable_has_its_effect_at_the_average_level(server):
    frame = homes()
    model = server.fit(frame.to_csv(index=False), formula="price ~ size*zone")
    slopes = {
        zone: np.polyfit(rows["size"], rows.price, 1)[0] for zone, rows in frame.groupby("zone")
    }
    slopes, from_mean = frame.zone.map(slopes), frame["size"] - frame["size"].mean()
    _, contributions = explained(server, model, frame)
    assert contributions["size"].to_numpy() == pytest.approx(slopes.mean() * from_mean)
    departures = (slopes - slopes.mean()) * from_mean
    assert contributions["size:zone"].to_numpy() == pytest.approx(departures - departures.mean())


@pytest.mark.parametrize(
    "terms",
    [
        "size*{zone}",
        "size + size:{zone}",
        "{zone}*{kind}",
        "{zone} + {zone}:{kind}",
        "{zone}:{kind}",
        "{zone}*{kind} - 1",
        "poly(size, 2)*{zone}*{kind}",
        "size*{zone} + C(street)",
    ],
)
def test_the_reference_level_changes_no_effect(server, terms):
    frame = homes(3000).assign(kind=np.resize(list("aabcc"), 3000), street=np.arange(3000) // 2)
    frame["price"] += 40 * ((frame.kind == "b") & (frame.zone == "west"))
    found = []
    for zone, kind in (("zone", "kind"), ("C(zone, ref='south')", "C(kind, ref='b')")):
        formula = f"price ~ {terms.format(zone=zone, kind=kind)}"
        fitted = server.fit(frame.to_csv(index=False), formula=formula)
        exported = server.http.get(f"/models/{fitted['model_id']}/export.json").content
        model = server.http.post("/models", content=exported).raise_for_status().json()
        reply, contributions = explained(server, model, frame)
        added_up = reply["baseline"] + contributions.sum(axis=1).to_numpy()
        assert added_up == pytest.approx(reply["predictions"])
        importances = {effect["name"]: effect["importance"] for effect in model["effects"]}
        assert contributions.std(ddof=0).to_dict() == pytest.approx(importances)
        found.append(contributions)
    pd.testing.assert_frame_equal(*found, atol=1e-6)
