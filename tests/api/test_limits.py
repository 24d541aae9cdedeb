"""Past a limit, a call gets a 4xx that names it, from a server that has little memory."""

import gzip
import io
import re
import select
import zipfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import openpyxl
import orjson
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.api.connections import Post
from tests.servers import Server, program

MB = 1 << 20
LINE = {"X": [1, 2, 3], "y": [2, 4, 7]}


@pytest.fixture(scope="module")
def started():
    with ExitStack() as stack:
        yield stack, []


@pytest.fixture
def capped(started):
    """The bombs below unpack to more than its 1 GB. If one ends it, the next test gets another."""
    stack, servers = started
    if not servers or servers[-1].process.poll() is not None:
        servers.append(stack.enter_context(capped_server()))
    return servers[-1]


def capped_server():
    cap = [program("prlimit"), f"--data={1024 * MB}"]
    threads = {"OPENBLAS_NUM_THREADS": "2", "POLARS_MAX_THREADS": "2"}  # Stacks count too.
    sizes = {"max_body_bytes": 32 * MB, "max_buffered_bytes": 16 * MB}
    return Server(prefix=cap, env=threads, upload_timeout_seconds=2, **sizes)


def gzipped(head, filler):
    return gzip.compress(head) + gzip.compress(filler * (MB // len(filler))) * 2000


def workbook(cell="A4", padding=0):
    book, plain, packed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in (["x", "y"], [1, 2], [2, 5]):
        book.active.append(row)
    book.active[cell] = 1
    book.save(plain)
    with (
        zipfile.ZipFile(plain) as old,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            with new.open(name, "w") as member:
                member.write(old.read(name))
                for _ in range(padding if "sheet1" in name else 0):
                    member.write(b" " * MB)
    return packed.getvalue()


def repeated(column, times=1):
    return pa.table(dict.fromkeys("xy", pa.chunked_array([column] * times)))


def one_long_level():
    """A megabyte of text that each of many rows refers to."""
    level = pa.DictionaryArray.from_arrays(np.zeros(5000, np.int8), ["a" * MB])
    return pa.table({"x": level, "y": np.arange(5000.0)})


def parquet(table, **options):
    pq.write_table(table, file := io.BytesIO(), compression="zstd", **options)
    return file.getvalue()


def arrow(table):
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(file := io.BytesIO(), table.schema, options=options) as writer:
        writer.write_table(table)
    return file.getvalue()


def arrays(rows, columns, **options):
    x = np.random.default_rng(0).integers(0, 99, (rows, columns))
    return orjson.dumps({"X": x.tolist(), "y": x[:, 0].tolist(), **options})


def wide_csv():
    return b"y" + b"".join(b",c%d" % n for n in range(20_000)) + (b"\n1" + b",2" * 20_000) * 3


def many_levels():
    return b"y,zone\n" + b"".join(b"%d,z%d\n" % (n, n // 3) for n in range(310_000))


BYTES = "max_body_bytes|max_buffered_bytes"
CASES = {
    "gzip of rows": ("max_body_bytes", lambda: gzipped(b"x,y\n", b"1.00000001,2.00000001\n")),
    "gzip of one line": (BYTES, lambda: gzipped(b"x,y\n1,2\n2,4\n", b"1")),
    "gzip of JSON": ("max_buffered_bytes", lambda: gzipped(b'{"X": [', b"1,")),
    "gzip of empty lines": (BYTES, lambda: gzipped(b"x,y\n1,2\n2,4\n", b"\n")),
    "xlsx of spaces": (BYTES, lambda: workbook(padding=1100)),
    "xlsx with a far cell": ("max_buffered_bytes", lambda: workbook("XFD1048576")),
    "Parquet of zeros": (BYTES, lambda: parquet(repeated(np.zeros(MB), 80))),
    "Parquet of a long level": (BYTES, lambda: parquet(one_long_level(), store_schema=False)),
    "Arrow of many batches": ("max_body_bytes", lambda: arrow(repeated(np.zeros(MB // 2), 160))),
    "Arrow of one batch": ("max_buffered_bytes", lambda: arrow(repeated(np.zeros(80 * MB)))),
    "Arrow of a long level": (BYTES, lambda: arrow(one_long_level())),
    "nested arrays": ("max_nesting", lambda: b'{"y":[1],"X":%b}' % (b"[" * 9999 + b"]" * 9999)),
    "nested objects": ("max_nesting", lambda: b'{"data":' * 50_000 + b"1" + b"}" * 50_000),
    "columns of CSV": ("max_columns", wide_csv),
    "columns of X": ("max_columns", lambda: arrays(3, 20_000)),
    "terms": ("max_terms", lambda: arrays(50, 200, degree=30, interactions=True)),
    "levels": ("max_levels", many_levels),
    "iterations": ("max_iterations", lambda: arrays(5, 1, num_iterations=10**12)),
    "work": ("max_work", lambda: arrays(50, 2000, optimizer="gd", num_iterations=10**6)),
    "memory": ("memory_budget_bytes", lambda: arrays(1000, 1000, cv=1000)),
}


@pytest.mark.parametrize("case", CASES)
def test_a_call_past_a_limit_is_refused_by_its_name(capped, case):
    limits, make = CASES[case]
    body = make()
    path = "/fit" if body.startswith(b"{") else "/fit?target=y"
    reply = capped.http.post(path, content=body)
    assert reply.status_code in (413, 422), reply.text
    problem = reply.json()
    assert problem.get("limit") in limits.split("|"), problem
    assert f"FITLINE_{problem['limit'].upper()}" in problem["detail"]
    status = Path(f"/proc/{capped.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 < 700 * MB
    assert capped.http.get("/models").json()["models"] == []


@pytest.mark.parametrize("path", ["/fit", "/predict", "/models"])
def test_a_long_body_is_refused_before_it_is_sent(capped, path):
    with Post(capped, path, length=33 * MB) as post:
        status, problem = post.reply()
    assert (status, problem["limit"]) == (413, "max_body_bytes")


def test_a_body_of_unknown_length_is_held_to_the_limit_too(capped):
    chunks = [b"x,y\n", *[b"1.00000001,2.00000001\n" * 50_000] * 35]
    assert capped.refuse("/fit", iter(chunks), 413, target="y")["limit"] == "max_body_bytes"


@pytest.mark.parametrize("rows", [1, 400_000], ids=["at the start", "in a job"])
def test_a_stalled_upload_is_given_up(capped, rows):
    with Post(capped, "/fit?target=y", b"x,y\n" + b"1,2\n" * rows, 20 * MB) as post:
        status, problem = post.reply()
    assert (status, problem["limit"]) == (408, "upload_timeout_seconds")
    assert capped.http.get("/models").json()["models"] == []


def test_a_trickle_is_given_up(capped):
    with Post(capped, "/fit?target=y", b"x,y\n", MB) as post:
        for _ in range(100):
            if select.select([post.connection.sock], [], [], 0.3)[0]:
                break
            post.send(b"1,2\n")
        else:
            pytest.fail("The server still waits.")
        status, problem = post.reply()
    assert status == 408
    assert "min_upload_rate" in problem["detail"]


def test_each_tenant_may_store_max_models():
    with Server(max_models=2, api_keys="ann:a,bob:b") as server:
        server.http.headers["Authorization"] = "Bearer a"
        for _ in range(2):
            server.fit(**LINE, name="kept")
        assert server.http.delete("/models/m_" + "0" * 32).status_code == 404
        assert server.refuse("/fit", status=409, **LINE, name="kept")["limit"] == "max_models"
        server.http.delete("/models/kept@1")
        assert server.fit(**LINE, name="kept")["version"] == 3
        server.http.headers["Authorization"] = "Bearer b"
        server.fit(**LINE)
