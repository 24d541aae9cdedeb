"""No form, size or block boundary changes a result.

Blocks are made tiny here, so that a short table has a first block, a last one and many between.
"""

import io
import json
from dataclasses import dataclass
from datetime import date, timedelta
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fitline.design.inspection import plan_from_all_rows, plan_from_first_rows
from fitline.design.specification import Specification
from fitline.errors import Misread, Refusal
from fitline.limits import Limits
from fitline.options import FitOptions
from fitline.tables import streams
from fitline.tables.cells.levels import level_key
from fitline.tables.formats import jsontext
from fitline.tables.formats.records import read_data
from fitline.tables.options import Reading, ReadOptions
from fitline.tables.reader import numbered, open_data

ROWS = 90  # More than the lines that show a text file's dialect.
SURPRISES = {
    "none": {},
    "code": {"size": -999},
    "code in the target": {"y": 99999},
    "spelling": {"zone": "NORTH"},
    "new level": {"zone": "west"},
    "leading zero": {"store": "01730"},
    "no date": {"day": 20231399},
    "early birth": {"born": "25/03/41"},
    "subtotal": {"zone": "All Total", "day": None, "born": None, "store": None, "lift": None},
    "truth": {"size": True},
    "number among truths": {"lift": 2},
    "gaps": {"size": None, "zone": None, "born": None},
    "word": {"size": "NA"},
}


def make_rows(seed, surprise, position):
    random = np.random.default_rng(seed)
    rows = [
        {
            "zone": ["north", "south", "east"][row % 3],
            "size": round(random.uniform(30, 200), 2),
            "store": int(random.choice([10027, 60614, 94110])),
            "day": int(f"{date(2023, 11, 5) + timedelta(row):%Y%m%d}"),
            "born": f"25/03/{random.integers(60, 99)}",
            "lift": bool(row % 2),
            "y": round(random.uniform(10, 90), 2),
        }
        for row in range(ROWS)
    ]
    odd = rows[0] | SURPRISES[surprise]
    if surprise == "subtotal":
        odd |= {key: round(sum(row[key] for row in rows[:position]), 2) for key in ("size", "y")}
    return [*rows[:position], odd, *rows[position:]]


def as_text(rows):
    texts = [
        {key: None if cell is None else json.dumps(cell).strip('"') for key, cell in row.items()}
        for row in rows
    ]
    return pl.DataFrame(texts, schema=dict.fromkeys(rows[0], pl.String))


def as_parquet(rows):
    as_text(rows).write_parquet(file := io.BytesIO())
    return file.getvalue()


FORMS = {
    "csv": lambda rows: as_text(rows).write_csv().encode(),
    "records": lambda rows: json.dumps(rows).encode(),
    "columns": lambda rows: json.dumps({k: [row[k] for row in rows] for k in rows[0]}).encode(),
    "lines": lambda rows: "\n".join(map(json.dumps, rows)).encode(),
    "parquet": as_parquet,
}


def tables_of(content, **reading):
    reading = Reading(expected=("y",), **reading)
    data = open_data([content], reading)
    if isinstance(data, bytes):
        data = numbered(read_data(jsontext.parse_lazily(data, reading.meter), "", reading))
    return list(data)


@dataclass
class Parts:
    shards: list

    def __len__(self):
        return len(self.shards)

    def head(self):
        return self.shards[0][0]

    def map(self, task):
        return [task(number, tables) for number, tables in enumerate(self.shards)]


def read(inspect, shards):
    reader = inspect(
        shards, Specification(FitOptions(target="y", missing="drop"), Limits()), ReadOptions()
    ).reader
    features, rows = reader.schema.features, []
    for block, _ in (each for tables in shards.shards for each in reader(tables)):
        for x, y in zip(block.x.tolist(), block.y.tolist(), strict=True):
            for at, levels in block.levels.items():
                x[at] = level_key(levels[int(x[at])], "keep")
            rows.append((*x, y))
    columns = [(each.name, each.kind, each.missing_codes, each.century_start) for each in features]
    return columns, rows, reader.notices


def outcome(shards):
    """What training gets to see, or the code of its refusal."""
    try:
        try:
            return read(plan_from_first_rows, shards)
        except Misread:
            return read(plan_from_all_rows, shards)
    except Refusal as refusal:
        return refusal.code


@pytest.mark.parametrize("surprise", SURPRISES)
@settings(max_examples=6)
@given(
    seed=st.integers(0, 99),
    form=st.sampled_from(list(FORMS)),
    position=st.sampled_from([ROWS, 70, 31]),
    block_rows=st.sampled_from([30, 45]),
    sharded=st.booleans(),
)
def test_blocks_and_forms_change_nothing(surprise, seed, form, position, block_rows, sharded):
    rows = make_rows(seed, surprise, position)
    expected = outcome(Parts([tables_of(FORMS["csv"](rows))]))
    assert (expected == "not_a_number") == ("truth" in surprise)
    with patch.object(streams, "BLOCK_BYTES", 3000), patch.object(jsontext, "PIECE_BYTES", 300):
        tables = tables_of(FORMS[form](rows))
    blocks = [
        table.slice(start, block_rows)
        for table in tables
        for start in range(0, len(table), block_rows)
    ]
    shards = [[block] for block in blocks] if sharded and surprise != "subtotal" else [blocks]
    assert outcome(Parts(shards)) == expected


@pytest.mark.parametrize("size", range(8, 40, 3))
def test_a_short_row_is_no_footnote_wherever_a_block_ends(size):
    content = b"z,y\n" + b"n,1\ns,2\n" * 2 + b"north\n" + b"n,1\ns,2\n" * 2
    with patch.object(streams, "BLOCK_BYTES", size), pytest.raises(Refusal, match="line 6 has 1"):
        tables_of(content)


@pytest.mark.parametrize("size", range(8, 40, 3))
def test_empty_rows_keep_their_place_wherever_a_block_ends(size):
    content = b"a,y\n1,1\n2,2\n,\n,\n,\n3,3\n,\n4,4\n" + b",\n" * 9
    with patch.object(streams, "BLOCK_BYTES", size):
        tables = tables_of(content, aligned=True)
    assert [line for table in tables for line in table.lines] == list(range(2, 10))


@pytest.mark.parametrize(
    ("last", "rows", "levels"),
    [
        ("north,-999,10027,5", 600_000, None),
        ("NORTH,4,10027,5", 600_001, None),
        ("north,4,01730,5", 600_001, ["01730", "10027", "60614"]),
        ("Total,1500000,,3000000", 600_000, None),
    ],
)
def test_a_surprise_in_the_last_block_of_a_large_file(server, last, rows, levels):
    cycle = "north,1,10027,2\nsouth,2,60614,4\nsouth,3,10027,6\nnorth,4,60614,8\n"
    content = f"zone,size,store,y\n{cycle * 150_000}{last}\n"
    assert len(content) > streams.BLOCK_BYTES
    model = server.fit(content, target="y", missing="drop")
    zone, size, store = model["columns"]
    assert model["metrics"]["train"]["rows"] == rows
    assert (zone["levels"], store.get("levels")) == (["north", "south"], levels)
    assert_allclose([size["low"], size["high"]], [1, 4])
