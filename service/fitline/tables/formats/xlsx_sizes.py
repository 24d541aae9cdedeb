"""Refuses a workbook that is small only while it is packed, before its parser takes the memory."""

import io
import re
import zipfile
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.arrays import Ints
from fitline.cores import both
from fitline.errors import Refusal, listing
from fitline.limits import Meter
from fitline.tables.formats.workbook import CELL_BYTES
from fitline.tables.streams import limit_body, limit_buffer

_CELL_REFERENCE = r"""\sr\s*=\s*["'][A-Za-z]*[0-9]+"""
_SHARED_TEXT = r"(?s)<(?:\w+:)?si(?:\s*/>|[\s>].*?</(?:\w+:)?si\s*>)"
_TEXT_USE = r"""t\s*=\s*["']s["'][^<]*<(?:\w+:)?v>\s*[0-9]+"""
_LEAST_SHARED_BYTES = 100_000


class Admitted(NamedTuple):
    file: io.BytesIO  # The members that were checked, uncompressed, so none is unpacked twice.
    may_have_merged_cells: bool


def admit(packed: bytes, meter: Meter) -> Admitted:
    members, file = _members(packed, meter), io.BytesIO()
    _limit_cells(members, meter)
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    file.seek(0)
    is_xlsb = any(name.lower().endswith("workbook.bin") for name in members)
    return Admitted(file, is_xlsb or any(b"mergeCell" in each for each in members.values()))


def _members(packed: bytes, meter: Meter) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        names = archive.namelist()
        if not any(name.lower().startswith("xl/") or name == "content.xml" for name in names):
            raise Refusal(
                "unsupported_format",
                f"The body is a zip archive of {listing(names, 3)}, not an xlsx workbook. "
                "Unzip it and send the table, plain or gzipped.",
            )
        size = sum(member.file_size for member in archive.infolist())
        limit_body(meter, size)
        limit_buffer(meter, size, "the unpacked workbook")
        members = {}
        for member in archive.infolist():
            meter.check()
            members[member.filename] = archive.read(member)  # It checks the stated size.
    return members


def _limit_cells(members: dict[str, bytes], meter: Meter) -> None:
    """A sheet takes memory for its empty cells too, and for each use of a shared text."""
    text_lengths, text_uses = [0], []
    for name, content in members.items():
        meter.check()
        xml, is_shared = pl.Series([content.decode("latin-1")]), len(content) > _LEAST_SHARED_BYTES
        if name.lower().endswith("sharedstrings.xml"):
            text_lengths = [*_matches(xml, _SHARED_TEXT).str.len_bytes().to_list(), 0]
        references, uses = both(
            partial(_matches, xml, _CELL_REFERENCE), partial(_matches, xml, _TEXT_USE), is_shared
        )
        if len(references):
            width, rows = both(
                partial(_width, references), partial(_numbers, references), is_shared
            )
            limit_buffer(meter, width * int(rows.max()) * CELL_BYTES, "the rectangle of a sheet")
        if len(uses):
            text_uses.append(_numbers(uses))
    lengths = np.array(text_lengths)
    texts = sum(int(lengths.take(uses, mode="clip").sum()) for uses in text_uses)
    limit_buffer(meter, texts, "the text of the workbook's cells")


def _matches(xml: pl.Series, pattern: str) -> pl.Series:
    found: pl.Series = xml.str.extract_all(pattern)[0]
    return found


def _numbers(matches: pl.Series) -> Ints:
    """The number that each match ends in."""
    digits = matches.str.extract(r"[0-9]+$", 0)
    return digits.cast(pl.Int64, strict=False).fill_null(2**40).to_numpy()


def _width(references: pl.Series) -> int:
    """The number of the last column that they refer to."""
    return max(map(_column_number, references.str.strip_chars_end("0123456789").unique()))


def _column_number(reference: str) -> int:
    letters = re.split("[\"']", reference)[-1].upper()[:8]
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1]))
