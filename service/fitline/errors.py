"""What fitline tells its user: refusals, which stop a call, and notices, which do not."""

import difflib
from collections.abc import Iterable
from itertools import islice
from typing import Any, NotRequired

from typing_extensions import TypedDict

ROWS_LISTED = 100  # A warning gives the indices of this many rows.
LEVELS_LISTED = 1000  # The equation and the text summary only count a larger category's terms.


class Refusal(Exception):
    """A call that cannot be served. `detail` names the place and the remedy."""

    status = 422

    def __init__(self, code: str, detail: str, facts: dict[str, Any] | None = None) -> None:
        super().__init__(code, detail, facts)
        self.code, self.detail, self.facts = code, detail, facts or {}

    def __str__(self) -> str:
        return self.detail


class Misread(Refusal):
    """Cells do not fit how their column is read. A survey of all rows may find a better way."""


class Malformed(Refusal):
    status = 400


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class TooSlow(Refusal):
    status = 408


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class UnsupportedCoding(Refusal):
    status = 415


class Abandoned(Refusal):
    """The client went away, so only the access log sees this."""

    status = 499


class MissingExtra(Refusal):
    status = 501


class Unavailable(Refusal):
    """Worth another try in a moment."""

    status = 503


class StoreFull(Refusal):
    status = 507


def missing_extra(extra: str, purpose: str) -> MissingExtra:
    return MissingExtra(
        "missing_extra",
        f"{purpose} needs the extra fitline[{extra}]. "
        f"Install it from the checkout: pip install '.[{extra}]'.",
    )


class Notice(TypedDict):
    """A warning. `rows` holds the first of `count` row indices, counted from 0."""

    code: str
    message: str
    columns: NotRequired[list[str]]
    rows: NotRequired[list[int]]
    count: NotRequired[int]
    counts: NotRequired[dict[str, int]]


def quote(value: object) -> str:
    """A user's value for a message: escaped, and short whatever its size."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:76]}...{text[-1]}"


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote the first `most` names, with commas between."""
    shown = [quote(name) for name in islice(names, most + 1)]
    if len(shown) > most:
        shown[most] = "..."
    return ", ".join(shown)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence, with its leading space, that offers the nearest known name; or nothing."""
    folded = {name[:100].casefold(): name for name in known}
    nearest = difflib.get_close_matches(word[:100].casefold(), folded, n=1, cutoff=0.5)
    return f" Did you mean {quote(folded[nearest[0]])}?" if nearest else ""
