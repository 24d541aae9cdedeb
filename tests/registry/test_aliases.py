"""name@alias means one version, on every replica, until the alias is moved."""

import asyncio
import itertools
from contextlib import closing

import pytest

from fitline.errors import Conflict
from fitline.registry.resolver import Resolver
from fitline.registry.store import Named, Store
from fitline.settings import Settings
from tests.registry.lines import assert_slope, at_once, before_each_statement, draft, line, listed
from tests.servers import Server

NUMBERS = itertools.count()


@pytest.fixture
def name(replicas):
    """A name with three versions, whose slopes are their numbers."""
    name = f"aliased {next(NUMBERS)}"
    for slope in (1, 2, 3):
        replicas[0].fit(**line(slope), name=name)
    return name


def point(server, name, version, alias="production", **request):
    return server.http.put(f"/models/{name}/aliases/{alias}", json={"version": version}, **request)


def test_a_move_is_seen_everywhere_at_once_and_says_where_it_came_from(replicas, name):
    previous = None
    for turn, version in enumerate([2, 1, 3, 3, 1]):
        assert point(replicas[turn % 2], name, version).json() == {
            "name": name,
            "alias": "production",
            "version": version,
            "model_id": replicas[0].http.get(f"/models/{name}@{version}").json()["model_id"],
            "previous_version": previous,
        }
        previous = version
        for replica in replicas:
            assert_slope(replica, f"{name}@production", version)


def test_a_new_version_does_not_move_an_alias(replicas, name):
    one, two = replicas
    point(one, name, 1)
    assert one.fit(**line(9), name=name)["aliases"] == []
    grown = two.http.post(f"/models/{name}@production/rows", json=line(1)).json()
    assert (grown["version"], grown["metrics"]["train"]["rows"]) == (5, 6)
    assert_slope(one, name, 1)
    assert one.http.get(f"/models/{name}@production").json()["version"] == 1


def test_an_alias_works_wherever_a_model_is_named(replicas, name):
    point(replicas[0], name, 2)
    tensors = {"inputs": [{"name": "X", "shape": [1, 1], "datatype": "FP64", "data": [1]}]}
    calls = {
        "/models/{name}@{which}": None,
        "/models/{name}@{which}/export.json": None,
        "/models/{name}@{which}/export.sql": None,
        "/models/{name}@{which}/export.onnx": None,
        "/models/{name}@{which}/plots/fit.png": None,
        "/models/{name}@{which}/evaluate": line(5),
        "/predict?model_id={name}@{which}": {"X": [1]},
        "/v2/models/{name}@{which}/infer": tensors,
        "/v2/models/{name}/versions/{which}/infer": tensors,
        "/v2/models/{name}/versions/{which}/ready": None,
    }
    for path, body in calls.items():
        by_alias, by_version = (
            replicas[1].http.request(
                "POST" if body else "GET", path.format(name=name, which=which), json=body
            )
            for which in ("production", 2)
        )
        assert (by_alias.status_code, by_alias.content) == (200, by_version.content), path


def test_aliases_are_listed_with_the_model_its_versions_and_its_name(replicas, name):
    one, two = replicas
    for alias, version in [("staging", 3), ("production", 1), ("Été 2026", 1)]:
        point(one, name, version, alias)
    assert two.http.get(f"/models/{name}@Été 2026").json()["aliases"] == ["production", "Été 2026"]
    expected = [["staging"], [], ["production", "Été 2026"]]
    assert [model["aliases"] for model in listed(two, name=name, limit=2)] == expected
    assert [model["aliases"] for model in listed(two)[:3]] == expected
    aliases = two.http.get(f"/models/{name}/aliases").json()["aliases"]
    assert [(each["alias"], each["version"]) for each in aliases] == [
        ("production", 1),
        ("staging", 3),
        ("Été 2026", 1),
    ]


def test_a_version_cannot_be_deleted_until_its_alias_is_gone(replicas, name):
    one, two = replicas
    model_id = point(one, name, 3).json()["model_id"]
    for ref in (name, f"{name}@3", f"{name}@production", model_id):
        problem = two.http.delete(f"/models/{ref}").json()
        assert (problem["status"], problem["code"]) == (409, "model_has_alias")
        assert problem["aliases"] == ["production"]
    assert two.http.delete(f"/models/{name}@2").status_code == 204
    assert two.http.delete(f"/models/{name}/aliases/production").status_code == 204
    assert one.http.get(f"/models/{name}@production").json()["code"] == "model_not_found"
    assert one.http.delete(f"/models/{name}/aliases/production").json()["code"] == "alias_not_found"
    assert_slope(one, f"{name}@3", 3)
    assert one.http.delete(f"/models/{name}@3").status_code == 204


def test_of_a_move_and_a_deletion_that_race_exactly_one_wins(replicas):
    def move_or_delete(turn):
        version = turn // 2 + 1
        if turn % 2:
            return replicas[1].http.delete(f"/models/contested@{version}").status_code
        return point(replicas[0], "contested", version, f"week-{version}").status_code

    at_once(lambda _: replicas[0].fit(**line(1), name="contested"), 30)
    statuses = at_once(move_or_delete, 60)
    assert set(zip(statuses[::2], statuses[1::2], strict=True)) <= {(200, 409), (404, 204)}


def test_predictions_never_fail_while_an_alias_moves(replicas, name):
    def move_or_predict(turn):
        if turn % 3 == 0:
            assert point(replicas[turn % 2], name, 1 + turn % 2).status_code == 200
        return round(replicas[turn % 2].predict(f"{name}@production", X=[1])["predictions"][0])

    point(replicas[0], name, 1)
    assert set(at_once(move_or_predict, 90)) <= {1, 2}


@pytest.mark.parametrize(
    ("path", "body", "status", "said"),
    [
        ("{name}/aliases/production", b'{"version": 4}', 404, "@4"),
        ("absent/aliases/production", b'{"version": 1}', 404, "absent@1"),
        ("{name}/aliases/2", b'{"version": 1}', 422, "means a version"),
        ("{name}/aliases/a@b", b'{"version": 1}', 422, "letters, digits"),
        ("{name}/aliases/a%00b", b'{"version": 1}', 422, "letters, digits"),
        ("{name}@1/aliases/production", b'{"version": 1}', 422, "`name`"),
        (f"m_{'0' * 32}/aliases/production", b'{"version": 1}', 422, "is an id"),
        ("{name}/aliases/production", b"", 422, '{"version": 3}'),
        ("{name}/aliases/production", b"1", 422, '{"version": 3}'),
        ("{name}/aliases/production", b"{}", 422, "`version`"),
        ("{name}/aliases/production", b"version=1", 400, "JSON"),
        ("{name}/aliases/production", b'{"version": true}', 422, "integer"),
        ("{name}/aliases/production", b'{"version": 99999999999}', 422, "less than"),
        ("{name}/aliases/production", b'{"verison": 1}', 422, "Did you mean 'version'?"),
    ],
)
def test_a_refused_move_changes_nothing(replicas, name, path, body, status, said):
    server = replicas[0]
    point(server, name, 2)
    reply = server.http.put(f"/models/{path.format(name=name)}", content=body)
    assert reply.status_code == status
    assert said in reply.json()["detail"]
    aliases = server.http.get(f"/models/{name}/aliases").json()["aliases"]
    assert [each["version"] for each in aliases] == [2]


def test_tenants_have_their_own_aliases(new_store):
    ann, bob = ({"Authorization": f"Bearer key-of-{who}"} for who in ("ann", "bob"))
    with Server(new_store(), api_keys="ann:key-of-ann,bob:key-of-bob") as server:
        http = server.http
        for tenant in (ann, bob):
            http.post("/fit", json=line(1) | {"name": "same"}, headers=tenant)
        anns = point(server, "same", 1, headers=ann).json()["model_id"]
        assert http.get("/models/same@production", headers=bob).status_code == 404
        assert http.get("/models/same/aliases", headers=bob).json() == {"aliases": []}
        assert http.delete("/models/same/aliases/production", headers=bob).status_code == 404
        assert http.delete(f"/models/{anns}", headers=bob).status_code == 404
        assert point(server, "same", 1, headers=bob).json()["previous_version"] is None
        assert http.get("/models/same@production", headers=ann).json()["model_id"] == anns


def test_an_alias_takes_one_query_as_a_name_does(new_store):
    statements, named = [], Named("ann", "name", alias="production")
    with closing(Store(Settings(store=new_store()))) as store:
        store.insert(draft("id", "name"), None)
        store.aliases.point("ann", "name", "production", 1)
        with before_each_statement(lambda *statement: statements.append(statement)):
            assert store.resolve([named]) == {named: "id"}
    assert len(statements) == 1


def test_a_request_that_follows_a_move_sees_it_however_busy_the_loop(tmp_path):
    named = Named("ann", "name", alias="production")

    async def keep_asking(resolver):
        while True:
            await resolver.resolve(named)
            await asyncio.sleep(0)

    async def move_and_ask(store):
        resolver = Resolver(store)
        others = [asyncio.create_task(keep_asking(resolver)) for _ in range(3)]
        for version in (1, 2) * 10:
            store.aliases.point("ann", "name", "production", version)
            assert await asyncio.create_task(resolver.resolve(named)) == f"id{version}"
        for task in others:
            task.cancel()

    with closing(Store(Settings(store=f"sqlite:///{tmp_path}/models.db"))) as store:
        store.insert(draft("id1", "name"), None)
        store.insert(draft("id2", "name"), None)
        asyncio.run(move_and_ask(store))


def test_a_name_has_a_limited_number_of_aliases(monkeypatch):
    monkeypatch.setattr("fitline.registry.aliases.MAX_ALIASES", 1)
    with closing(Store(Settings(store="memory"))) as store:
        store.insert(draft("id", "name"), None)
        store.aliases.point("ann", "name", "first", 1)
        assert store.aliases.point("ann", "name", "first", 1).previous_version == 1
        with pytest.raises(Conflict, match="Remove some"):
            store.aliases.point("ann", "name", "second", 1)
