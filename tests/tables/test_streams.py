"""Compression and text encodings."""

import gzip
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitline.errors import Malformed
from fitline.limits import MB, Meter
from fitline.tables.options import Reading, ReadOptions
from fitline.tables.streams import Stream, as_utf8, decompress


def stream_of(data, size=MB):
    return Stream([data[at : at + size] for at in range(0, len(data), size)], Meter())


@given(st.binary(), st.sampled_from([gzip.compress, zlib.compress]), st.integers(1, 40))
def test_packed_data_comes_back_however_it_arrives(data, pack, size):
    assert b"".join(decompress(stream_of(pack(data), size))) == data


def test_concatenated_and_padded_gzip():
    packed = gzip.compress(b"one") + gzip.compress(b"two") + bytes(512)
    assert b"".join(decompress(stream_of(packed))) == b"onetwo"


@pytest.mark.parametrize("pack", [gzip.compress, zlib.compress])
def test_pieces_are_bounded_and_damage_is_refused(pack):
    packed = pack(bytes(20 * MB))
    sizes = [len(piece) for piece in decompress(stream_of(packed))]
    assert (sum(sizes), max(sizes)) == (20 * MB, MB)
    for damaged in (packed[:-3], packed[:-5] + b"wrong", packed + b"junk", b"not packed"):
        with pytest.raises(Malformed, match="damaged or cut short"):
            list(decompress(stream_of(damaged)))


@pytest.mark.parametrize(
    ("text", "saved_as", "charset", "option"),
    [
        ("Łódź", "iso-8859-2", "ISO-8859-2", None),
        ("价格", "gbk", "gb2312", None),
        ("Łódź", "cp1250", "iso-8859-2", "cp1250"),
        ("Łódź", "utf-8", "iso-8859-1", None),
        ("Łódź", "utf-8-sig", "iso-8859-2", None),
        ("Łódź", "utf-16", "utf-8", None),
        ("Größe", "cp1252", "utf-8", None),
        ("Łódź", "utf-8", "binary", None),
    ],
)
def test_a_declared_charset(text, saved_as, charset, option):
    content = f"{text},y\n1,2\n"
    reading = Reading(ReadOptions(encoding=option), charset=charset)
    assert b"".join(as_utf8(stream_of(content.encode(saved_as)), reading)).decode() == content
