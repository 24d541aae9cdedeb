"""Who gets in, and what each tenant sees."""

import re

import httpx
import pytest

from tests.api.connections import logged
from tests.servers import Server, wait_until

ROWS = {"X": [1, 2, 3, 4], "y": [5, 8, 11, 15]}
ANN, BOB = {"Authorization": "Bearer key-of-ann"}, {"Authorization": "Bearer key-of-bob"}
PUBLIC = {"/", "/docs", "/metrics", "/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def keyed(request, tmp_path_factory):
    store = f"sqlite:///{tmp_path_factory.mktemp('store')}/models.db"
    if request.param == "postgresql":
        store = request.getfixturevalue("postgres").new_database()
    keys = "ann:key-of-ann, bob:key-of-bob, ann:next:key"
    with Server(store, api_keys=keys) as server:
        yield server


def calls(server, ref):
    """A request for every operation in /openapi.json, about the model `ref`; deletion last."""
    tensor = {"name": "x0", "shape": [1], "datatype": "FP64", "data": [1]}
    document, found = server.http.get("/openapi.json").json(), []
    for template, operations in document["paths"].items():
        for method, operation in operations.items():
            values = {}
            for parameter in operation.get("parameters", ()):
                schema = parameter["schema"]
                if "$ref" in schema:
                    schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
                free = "1" if "version" in parameter["name"] else ref
                values[parameter["name"]] = schema.get("enum", [free])[0]
            body = {"inputs": [tensor]} if template.startswith("/v2") else ROWS
            body = {"model_id": ref, "X": [1]} if template == "/predict" else body
            body = {"version": 1} if "/aliases/" in template else body
            request = {"method": method, "url": template.format(**values)}
            found.append(request | ({"json": body} if method in ("post", "put") else {}))
    return sorted(
        found, key=lambda call: (call["method"] == "delete", "/aliases" not in call["url"])
    )


def test_every_operation_but_the_public_ones_needs_a_key(keyed):
    for call in calls(keyed, "any"):
        reply = keyed.http.request(**call)
        assert reply.status_code == (200 if call["url"] in PUBLIC else 401), call
        assert reply.is_success or reply.headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize("by", ["model_id", "name"])
def test_no_operation_shows_a_model_to_another_tenant(keyed, by):
    ref = keyed.http.post("/fit", json=ROWS | {"name": f"secret-{by}"}, headers=ANN).json()[by]
    about_it = [call for call in calls(keyed, ref) if ref in str(call)]
    if by == "model_id":  # Only names have versions and aliases.
        about_it = [call for call in about_it if not re.search("/versions/|/aliases", call["url"])]
    assert len(about_it) >= 6
    for call in about_it:
        assert keyed.http.request(**call, headers=BOB).status_code == 404, call
        owner = keyed.http.request(**call, headers=ANN)
        assert owner.status_code not in (401, 404), call
    assert keyed.http.get("/models", headers=BOB).text.count("secret") == 0


def test_tenants_have_their_own_names_and_idempotency_keys(keyed):
    def fit(tenant):
        headers = tenant | {"Idempotency-Key": "same"}
        return keyed.http.post("/fit", json=ROWS | {"name": "same"}, headers=headers).json()

    anns, bobs = fit(ANN), fit(BOB)
    assert (anns["version"], bobs["version"]) == (1, 1)
    assert anns["model_id"] != bobs["model_id"]
    assert re.fullmatch("m_[0-9a-f]{32}", anns["model_id"])
    assert keyed.http.get("/models/same", headers=BOB).json() == bobs
    assert fit({"Authorization": "bearer next:key"}) == anns


@pytest.mark.parametrize("given", ["Bearer key-of-an", "Bearer ann", "Bearer", "Basic key-of-ann"])
def test_a_wrong_key_is_refused(keyed, given):
    assert keyed.http.get("/models", headers={"Authorization": given}).status_code == 401


def test_with_keys_any_host_name_will_do(keyed):
    assert keyed.http.get("/models", headers=ANN | {"Host": "models.example"}).status_code == 200


def test_logs_and_metrics_hold_no_data_names_keys_or_passwords(keyed):
    table = b"hush_x,hush_y\n1,987654321\n2,4\n3,7\n"
    http = keyed.http
    assert http.post("/fit?target=hush_y&name=hush", content=table, headers=ANN).is_success
    assert http.post("/fit?target=hush_z", content=table, headers=ANN).status_code == 422
    assert http.get("/models/hush", headers=ANN).is_success
    assert http.get("/hush", headers={"Authorization": "Bearer hush"}).status_code == 401
    assert http.get("/hush", headers=ANN | {"X-Request-Id": "last"}).status_code == 404
    wait_until(lambda: any(line.get("request_id") == "last" for line in logged(keyed)))
    shown = keyed.log() + http.get("/metrics").text
    assert '"tenant":"ann"' in shown
    assert re.findall("hush|987654321|key-of|correct-horse", shown) == []


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "localhost:1"}, None),
        ({"Host": "[::1]:8000"}, None),
        ({"Host": "other.example"}, "foreign_host"),
        ({"Host": "localhost.other.example"}, "foreign_host"),
        ({"Host": "127.0.0.1.other.example:8000"}, "foreign_host"),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, None),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, "cross_site"),
        ({"Origin": "null"}, "cross_site"),
        ({"Sec-Fetch-Site": "same-origin"}, None),
        ({"Sec-Fetch-Site": "same-site"}, "cross_site"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, "cross_site"),
    ],
)
def test_loopback_refuses_foreign_hosts_and_other_sites(server, headers, code):
    reply = server.http.post("/fit", json=ROWS, headers=headers)
    assert (reply.status_code, reply.json().get("code")) == (403 if code else 201, code)


def test_another_site_may_link_to_the_pages_and_probes_may_use_any_host(server):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert server.http.get("/openapi.json", headers=link).status_code == 200
    assert server.http.get("/readyz", headers={"Host": "pod.example"}).status_code == 200


def test_a_gateway_names_the_tenant_and_only_a_listed_proxy_is_believed():
    settings = {"trusted_proxies": "127.0.0.2/31", "allowed_hosts": "Models.example"}
    from_proxy = httpx.HTTPTransport(local_address="127.0.0.2")
    with (
        Server(identity_header="X-User", **settings) as server,
        httpx.Client(base_url=server.url, transport=from_proxy) as gateway,
    ):
        ann = {"X-User": "ann", "Host": "models.example"}
        path = f"/models/{gateway.post('/fit', json=ROWS, headers=ann).json()['model_id']}"
        for client, headers, status in [
            (gateway, ann, 200),
            (gateway, {"X-User": "bob"}, 404),
            (gateway, {}, 401),
            (gateway, [("X-User", "ann"), ("X-User", "bob")], 401),
            (gateway, ann | {"Host": "other.example"}, 403),
            (gateway, ann | {"Sec-Fetch-Site": "cross-site"}, 403),
            (server.http, ann, 401),
            (server.http, ann | {"X-Forwarded-For": "127.0.0.2"}, 401),
        ]:
            assert client.get(path, headers=headers).status_code == status, headers
