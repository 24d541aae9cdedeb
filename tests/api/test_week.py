"""Comparing and watching a model over HTTP, from the client and from the command line."""

import pytest

from fitline import Client
from tests.cli.commands import run, run_json
from tests.core.test_drift import people
from tests.fitting import codes


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as client:
        client.fit(people(0, 500), formula="cost ~ bmi", name="week")
        client.fit(people(0, 500), formula="cost ~ smoker + bmi", name="week", keep_sample=False)
        client.set_alias("week", "production", 1)
        yield client


def test_against_takes_any_reference_with_any_form_of_rows(client):
    old, new, rows = client.model("week@1"), client.model("week@2"), people(1, 200)
    found = client.evaluate("week", rows, against="week@production")
    assert (found.against["model_id"], found.better) == (old.model_id, new.model_id)
    assert found.against["metrics"] == client.evaluate(old, rows).metrics
    records = rows[["bmi", "smoker", "cost"]].to_dict("records")
    assert client.evaluate(old, records, against=new).better == new.model_id
    assert client.evaluate(new, rows, against=new).better is None


def test_json_may_name_the_other_model_and_arrays_follow_the_first(server, client):
    rows = people(1, 50)
    x = rows[client.model("week").features].to_numpy().tolist()
    body = {"X": x, "y": rows.cost.tolist(), "against": "week@1"}
    found = server.http.post("/models/week/evaluate", json=body).json()
    assert found["against"]["metrics"] == pytest.approx(client.evaluate("week@1", rows).metrics)
    problem = server.refuse("/models/week/evaluate", status=404, **body | {"against": "absent"})
    assert problem["code"] == "model_not_found"


def test_drift_takes_arrays_with_or_without_labels(client):
    rows = people(1, 100)
    assert client.drift("week@production", (rows.bmi + 9).tolist()).drifted == ["bmi"]
    found = client.drift("week@production", rows.bmi.tolist(), (rows.cost * 100).tolist())
    assert (found.drifted, found.target["drifted"], found.error["drifted"]) == ([], True, True)


def test_unreadable_cells_count_as_missing(client):
    found = client.drift("week@1", b"bmi,cost\n" + b"30,60\nabout 30,\n25,oops\n" * 10)
    assert found.columns[0]["batch"]["missing"] == pytest.approx(1 / 3)
    assert found.warnings[0]["counts"] == {"bmi": 10, "cost": 10}
    assert found.metrics["rows"] == 10


def test_an_import_drifts_as_its_original_does(client):
    rows, copy = (
        people(1, 100).assign(smoker="yes"),
        client.import_model(client.export("week", summary=False), name="week copy"),
    )
    assert client.drift(copy, rows) == client.drift("week", rows) | {"model_id": copy.model_id}


def test_a_version_in_cents_warns_whether_fitted_or_imported(client):
    rows = people(0, 100)
    assert "scale_changed" not in codes(client.fit(rows, target="cost", name="cents"))
    client.fit(rows.assign(cost=100 * rows.cost), target="cost", name="cents")
    assert "'cost' is about 100 times larger" in client.summary("cents").replace("\n  ", " ")
    assert "scale_changed" in codes(client.import_model(client.export("cents@1")))


def test_the_commands_tell_a_script_by_their_exit_status(server, client, tmp_path):
    fresh, smokers = tmp_path / "fresh.csv", tmp_path / "smokers.csv"
    people(1, 200).to_csv(fresh, index=False)
    people(1, 200).assign(smoker="yes").to_csv(smokers, index=False)
    assert run(server, "drift", "week", fresh)[0] == "Nothing has drifted in 200 rows.\n"
    assert "smoker: 'yes' went from" in run(server, "drift", "week", smokers, status=5)[0]
    assert "week is better" in run(server, "evaluate", "week", fresh, "--against", "week@1")[0]
    assert run_json(server, "evaluate", "week@1", fresh, "--against", "week", status=5)["better"]
    run(server, "evaluate", "week", fresh, "--against", "week", "--require", "better", status=5)


def test_a_fit_on_a_cluster_has_the_profile_of_one_upload(server, client, tmp_path):
    rows = people(0, 4500)
    for part in range(3):
        rows[1500 * part : 1500 * (part + 1)].to_parquet(tmp_path / f"{part}.parquet", index=False)
    cluster = "--scheduler", "local", "--workers", 1
    sharded = run_json(server, "fit", tmp_path / "*.parquet", "--target", "cost", *cluster)
    whole, batch = client.fit(rows, target="cost"), people(1, 100).assign(smoker="yes")
    found = client.drift(sharded["model_id"], batch)
    assert found.drifted == ["smoker"]
    assert found.columns == client.drift(whole, batch).columns


def test_a_total_is_left_out_of_an_append_even_if_its_label_is_listed_as_missing(server):
    rows = "item,x,y\na,1,3\nb,2,6\na,3,7\nb,4,11\n,5,11\na,6,13\n"
    model = server.fit(rows, target="y", missing="indicator")
    more = "item,x,y\na,1,3\nb,2,5\na,4,10\nTotal,7,18\n"
    reply = server.http.post(f"/models/{model['model_id']}/rows?na_values=Total", content=more)
    assert reply.json()["metrics"]["train"]["rows"] == 9
