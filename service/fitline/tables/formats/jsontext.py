"""JSON documents, with large arrays left as text for a reader that needs no object per cell."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from fitline.errors import Malformed, quote
from fitline.limits import MB, Meter

PIECE_BYTES = MB // 2  # Parsing holds the GIL, so it goes in pieces; and a piece stays in cache.
_WHOLE_BYTES = 4 * MB  # The most that the fast parser may take in one go.
_SMALL = 4096
_ARRAY = re.compile(rb'"\s*:\s*\[\s*(\{)?')
_RECORDS_END = re.compile(rb"\}\s*\]")
_MARK = "\0span"
_OBJECT_BYTES = 80  # Memory for a JSON value that does become a Python object.


class Uncut(Exception):
    """A guess at where an array ends or can be cut was wrong: parse the document as a whole."""


@dataclass(frozen=True, slots=True)
class Span:
    """The text between the brackets of an array."""

    text: bytes
    start: int
    end: int

    @property
    def opener(self) -> bytes:
        """The first character of the first element."""
        return self.text[self.start : self.start + 256].lstrip()[:1]

    def pieces(self) -> Iterator[bytes]:
        """Shorter arrays with the same elements. That each one parses proves the cuts right."""
        cut = re.compile({b"[": rb"\]\s*,", b"{": rb'\}\s*,(?=\s*\{\s*")'}.get(self.opener, b","))
        view, start = memoryview(self.text), self.start
        while found := cut.search(self.text, start + PIECE_BYTES, self.end):
            yield b"".join((b"[", view[start : found.end() - 1], b"]"))
            start = found.end()
        if start > self.start and not self.text[start : self.end].strip():
            raise Uncut
        yield b"".join((b"[", view[start : self.end], b"]"))


def parse_lazily(text: bytes, meter: Meter) -> Any:
    """The document, with a `Span` for each large array of numbers or records in its objects."""
    if len(text) < _SMALL:
        return parse(text, meter)
    if whole := re.match(rb"\s*\[(?=\s*\{)", text):
        if not text[-256:].rstrip().endswith(b"]"):
            raise Uncut
        return Span(text, whole.end(), text.rindex(b"]"))
    spans: list[Span] = []
    parts, kept, position = [], 0, 0
    while found := _ARRAY.search(text, position):
        start, position = text.index(b"[", found.start()) + 1, found.end()
        if found[1]:
            end = _records_end(text, start)
        else:
            next_quote = text.find(b'"', start)
            end = text.rfind(b"]", start, next_quote if next_quote >= 0 else len(text))
            follows = text[end + 1 : end + 256].lstrip()[:1]
            end = end if follows in b",}" and _balanced(text, start, end) else -1
        if end - start >= _SMALL // 4:
            parts += [text[kept : start - 1], orjson.dumps({_MARK: len(spans)})]
            spans.append(Span(text, start, end))
            kept = position = end + 1
        elif found[1]:
            position = max(end, position) if end >= 0 else len(text)
    if not spans:
        return parse(text, meter)
    document = parse_piece(b"".join([*parts, text[kept:]]), meter)
    if _restore(document, spans, depth=2) != len(spans):
        raise Uncut
    return document


def _records_end(text: bytes, start: int) -> int:
    """The first bracket that follows a brace. `find` is far faster than a pattern here."""
    end = text.find(b"]", start)
    if end < 0 or text[max(start, end - 256) : end].rstrip().endswith(b"}"):
        return end
    close = _RECORDS_END.search(text, start)
    return close.end() - 1 if close else -1


def _balanced(text: bytes, start: int, end: int) -> bool:
    """False if the bracket at `end` closes a row, as it does when a later row holds a string."""
    before = text[max(start, end - 256) : end].rstrip()
    return before.endswith(b"]") == text[start : start + 256].lstrip().startswith(b"[")


def _restore(node: Any, spans: list[Span], depth: int) -> int:
    """Put the spans where their marks are, and count them."""
    count = 0
    for key, value in node.items() if isinstance(node, dict) and depth else ():
        if isinstance(value, dict) and value.get(_MARK) in range(len(spans)):
            node[key] = spans[value[_MARK]]
            count += 1
        else:
            count += _restore(value, spans, depth - 1)
    return count


def parse_piece(text: bytes, meter: Meter) -> Any:
    try:
        return parse(text, meter)
    except Malformed:
        raise Uncut from None


def parse(text: bytes, meter: Meter) -> Any:
    """Python objects. Bare NaN and Infinity are taken, as Python's own writer emits them."""
    if len(text) <= _WHOLE_BYTES:
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass
    size = _OBJECT_BYTES * _count_values(text)
    meter.limits.enforce(
        "max_buffered_bytes",
        size / 4,
        "A quarter of the memory for JSON that is not well-formed arrays of numbers or records",
        "Check the JSON, or send CSV, JSON Lines or Parquet",
    )
    meter.hold("objects", size)
    try:
        # Hooks written in Python let other threads run during a long parse.
        document = json.loads(
            text,
            parse_float=lambda digits: float(digits),
            parse_int=_integer,
            object_hook=lambda members: members,
        )
        if b"\\ud" in text or b"\\uD" in text:
            json.dumps(document, ensure_ascii=False).encode()  # Half a surrogate pair is no text.
    except RecursionError:
        limit_nesting(meter, 1000)
        raise
    except json.JSONDecodeError as error:
        near = error.doc[max(0, error.pos - 20) : error.pos + 20]
        raise Malformed(
            "malformed_json",
            f"The body is not valid JSON: {error.msg} at line {error.lineno}, column "
            f'{error.colno}, near {quote(near)}. Quote keys with ", and leave out comments and '
            "trailing commas.",
        ) from None
    except UnicodeError:
        raise Malformed(
            "malformed_json", "The JSON holds text that is not Unicode. Save it as UTF-8."
        ) from None
    return document


def _integer(digits: str) -> int | float:
    """A whole number as orjson reads it: exact if it fits in 64 bits."""
    if len(digits) <= 20 and -(2**63) <= (value := int(digits)) < 2**64:
        return value
    return float(digits)


def _count_values(text: bytes) -> int:
    starts = range(0, len(text), 4 * MB)
    return sum(text.count(mark, at, at + 4 * MB) for at in starts for mark in (b",", b"[", b"{"))


def limit_nesting(meter: Meter, depth: int) -> None:
    meter.limits.enforce("max_nesting", depth, "Levels of JSON nesting", "Send flat rows")


def depth_of(value: Any) -> int:
    depth, level = 0, [value]
    while level := [node for node in level if isinstance(node, list | dict)]:
        depth += 1
        level = [child for at in level for child in (at.values() if type(at) is dict else at)]
    return depth
