"""Long blocks are parsed ahead and by a native reader, which must never change what they hold."""

import json

import pytest

from fitline.errors import Refusal
from fitline.limits import Meter
from fitline.tables import streams
from fitline.tables.cells.arrays import series_of, spell
from fitline.tables.formats import delimited, records
from fitline.tables.options import Reading, ReadOptions
from fitline.tables.reader import open_data

USUAL = '{"size":1.5,"rooms":3,"at":"12:30","new":true}\n'


def cells(content):
    """Each block's columns as text, or the refusal."""
    try:
        return [
            {
                name: [*map(spell, series_of(table.column(at)))]
                for at, name in enumerate(table.names)
            }
            for table in open_data([content.encode()], Reading(ReadOptions(), Meter()))
        ]
    except Refusal as refusal:
        return refusal.detail


def test_even_lines_are_read_without_an_object_for_each(monkeypatch):
    monkeypatch.delattr(records, "_from_lines")
    (block,) = cells(USUAL * 6000)
    assert block == {name: [spell(value)] * 6000 for name, value in json.loads(USUAL).items()}


@pytest.mark.parametrize(
    "odd",
    [
        '{"new":false,"at":"a","rooms":2.5,"size":1}',
        '{"size":1,"rooms":9007199254740993,"at":"a","new":true}',
        '{"size":1,"rooms":3,"at":"a","new":true,"more":1}',
        '{"size":1,"size":2,"rooms":3,"at":4,"new":true}',
        '{"size":1,"rooms":3,"at":1.250,"new":true,"more":1}',
        '{"size":1,"more":3,"at":"a","new":true}',
        '{"size":true,"rooms":3,"at":"a","new":1}',
        '{"size":"1","rooms":3,"at":1,"new":true}',
        '{"size":null,"rooms":3,"at":"a","new":true}',
        '{"size":NaN,"rooms":3,"at":"a","new":true}',
        '{"size":1,"rooms":3,"at":["a"],"new":true}',
        '{"size":1,"rooms":3,"at":{"a":1},"new":true}',
        '{"size":1,"rooms":3,"at":"a","new":true,}',
        "{}",
        "",
    ],
)
def test_one_odd_record_reads_as_in_a_short_block(monkeypatch, odd):
    monkeypatch.setattr(records, "is_long", lambda block: len(block) > 200)
    content = f"{USUAL * 5}{odd}\n{USUAL * 5}"
    as_long = cells(content)
    monkeypatch.setattr(records, "is_long", lambda block: False)
    assert as_long == cells(content)


@pytest.mark.parametrize("odd", ["NA", "oops", "01730", "1,2"])
def test_a_block_parsed_ahead_heeds_what_an_earlier_one_showed(monkeypatch, odd):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 4000)
    usual = "12345,1.50\n" * 1000
    content = f"code,y\n{usual}{odd},{odd}\n{usual * 3}"
    in_turn = cells(content)
    monkeypatch.setattr(delimited, "is_long", lambda block: True)
    assert cells(content) == in_turn


def test_a_giant_chunk_is_cut_once():
    text = b"1,2\n" * (streams.BLOCK_BYTES // 2 + 1)
    chunks = list(streams.Stream([text], Meter()).chunks())
    assert b"".join(chunks) == text
    assert max(map(len, chunks)) == streams.BLOCK_BYTES


@pytest.mark.parametrize(
    "line", [b"1,2,3\n", b"1\t2\t3\n", b"0.123456789,0.123456789,0.123456789\n"]
)
def test_a_block_of_short_cells_has_no_more_of_them(line):
    text = line * 1_000_000
    blocks = list(streams.line_blocks(streams.Stream([text], Meter()), Meter(), quoted=True))
    assert b"".join(blocks) == text
    assert 500_000 < max(3 * block.count(b"\n") for block in blocks) < 700_000


def test_a_long_run_of_wordy_comments_is_skipped():
    comments = f"# {'a ' * 100}\n" * 5900
    assert cells(comments + "x,y\n1,2\n2,4\n") == [{"x": ["1", "2"], "y": ["2", "4"]}]


@pytest.mark.parametrize("note", ["it is ok " * 35, "ok" * 800], ids=["wordy", "long"])
def test_long_lines_do_not_make_a_category_free_text(server, note):
    lines = (f"s{row % 4000},{note}{row},{row % 4000 % 9 + row % 7}\n" for row in range(12_000))
    model = server.fit("shop,note,y\n" + "".join(lines), target="y")
    assert sum(term.startswith("shop=") for term in model["terms"]) == 3999
