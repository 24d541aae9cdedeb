"""One call to the server, which can be sent more than once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import httpx

from fitline.client.errors import invalid_argument
from fitline.client.uploads import Upload
from fitline.client.values import plain_options

_LONGEST_QUERY = 4000  # Gateways refuse a request line of 8 kB.
# A query cannot hold an empty list. Left out, these would mean "all columns" and "the usual words".
_NOT_EMPTY_BY_DEFAULT = ("features", "na_values")


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    options: Mapping[str, Any] = field(default_factory=dict)
    body: Upload | None = None
    accept: str = "application/json"
    idempotency_key: str | None = None

    @property
    def is_repeatable(self) -> bool:
        """Whether sending it twice does no harm. A POST stores nothing, or has a key.

        A repeated DELETE could take a second version, and a repeated PUT could undo someone
        else's move of the alias.
        """
        return self.method in ("GET", "POST")

    def build(self, http: httpx.Client) -> httpx.Request:
        headers = {"Accept": self.accept}
        if self.idempotency_key:
            headers["Idempotency-Key"] = header_value(self.idempotency_key, "idempotency key")
        fields = _fields(self.options)
        sent: dict[str, Any] = {"params": fields}
        if self.body and len(urlencode(fields, doseq=True)) > _LONGEST_QUERY:
            sent = {"data": fields, "files": {"file": self.body}}
        elif self.body:
            sent["content"] = self.body.chunks()
            if self.body.size:
                headers["Content-Length"] = str(self.body.size)
        return http.build_request(self.method, self.path, headers=headers, **sent)


def header_value(text: str, meaning: str) -> str:
    """Trim a header's value, and refuse what HTTP cannot carry. `meaning` names it in the error."""
    text = text.strip()
    if not (text.isascii() and text.isprintable()):
        raise invalid_argument(f"The {meaning} holds a character that is not printable ASCII.")
    return text


def _fields(options: Mapping[str, Any]) -> dict[str, list[str]]:
    """Write options as a query or a form holds them. The server alone knows which there are."""
    fields = {}
    for name, values in plain_options(options).items():
        if values == [] and name in _NOT_EMPTY_BY_DEFAULT:
            values = [None]
        fields[name] = list(map(_text, values)) if isinstance(values, list) else [_text(values)]
    return fields


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else str(value)
