"""Options in the query, in a form's fields and in the JSON."""

import orjson
import pytest
from pydantic import BaseModel

from fitline.api.validation import from_query

TABLE = {"a": [1, 2, 3, 4, 5, 6], "b": [1, 0, 2, 5, 3, 1], "y": [1, 4, 9, 17, 25, 35]}
CSV = b"a,b,y\n1,1,1\n2,0,4\n3,2,9\n4,5,17\n5,3,25\n6,1,35\n"


def fit_with_both(server, places, first, second):
    """Send `first` and `second` in two places."""
    document = {"data": TABLE, "target": "y", **second}
    request = {
        "query, JSON": {"params": first, "json": document},
        "query, form": {"params": first, "files": {"file": CSV}, "data": {"target": "y", **second}},
        "form, JSON": {"data": first, "files": {"file": orjson.dumps(document)}},
    }[places]
    return server.http.post("/fit", **request)


PLACES = pytest.mark.parametrize("places", ["query, JSON", "query, form", "form, JSON"])


@PLACES
@pytest.mark.parametrize(
    ("name", "first", "second"),
    [("degree", "2", 1), ("normalize", "false", True), ("features", ["a"], ["b"])],
)
def test_two_values_for_one_option_are_refused(server, places, name, first, second):
    reply = fit_with_both(server, places, {name: first}, {name: second})
    assert reply.status_code == 422
    assert (reply.json()["code"], reply.json()["option"]) == ("invalid_option", name)
    assert "given twice" in reply.json()["detail"]


@PLACES
def test_one_value_however_it_is_written_is_taken(server, places):
    first = {"degree": "2", "alpha": "0.10", "normalize": "0", "features": ["a"]}
    second = {"degree": 2, "alpha": 0.1, "normalize": False, "features": ["a"]}
    expected = server.fit(data=TABLE, target="y", **second)["coefficients"]
    assert fit_with_both(server, places, first, second).json()["coefficients"] == expected


@PLACES
def test_options_in_two_places_must_suit_each_other(server, places):
    reply = fit_with_both(server, places, {"optimizer": "auto"}, {"learning_rate": 0.1})
    assert "optimizer gd" in reply.json()["detail"]


def test_null_in_the_json_leaves_an_option_to_the_query(server):
    reply = fit_with_both(server, "query, JSON", {"name": "from-query"}, {"name": None})
    assert reply.json()["name"] == "from-query"


def test_a_prediction_cannot_name_two_models(server):
    first, second = (server.fit(CSV, target="y")["model_id"] for _ in "12")
    reply = server.http.post(f"/predict?model_id={first}", json={"model_id": second, "X": [1, 2]})
    assert (reply.status_code, reply.json()["option"]) == (422, "model_id")


def test_the_schema_says_which_query_options_are_lists():
    class Query(BaseModel):
        always: list[str] = []
        perhaps: list[str] | None = None
        never: str = ""

    given = from_query(Query, b"always=a&perhaps=b&perhaps=&never=c&never=c")
    assert given == {"always": ["a"], "perhaps": ["b", ""], "never": "c"}
