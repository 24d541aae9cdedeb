"""How a call refers to a model: by an id, a name, name@version or name@alias."""

import re
import secrets
from functools import lru_cache

from fitline.errors import NotFound, Refusal, quote
from fitline.registry.store import Named

_ID = re.compile(r"m_[0-9a-f]{32}")
_WORD = r"[^@\x00\ud800-\udfff]{1,100}"
_NAMED = re.compile(rf"(?P<name>{_WORD})(?:@(?P<version>[0-9]{{1,9}})|@(?P<alias>{_WORD}))?")


def new_id() -> str:
    return f"m_{secrets.token_hex(16)}"


def is_id(ref: str) -> bool:
    return _ID.fullmatch(ref) is not None


@lru_cache(1024)
def parse_name(tenant: str, ref: str) -> Named | None:
    """Read a name, name@version or name@alias. An id gives None."""
    if is_id(ref):
        return None
    if not (match := _NAMED.fullmatch(ref)):
        raise not_found(ref)
    version = int(match["version"]) if match["version"] else None
    return Named(tenant, match["name"], version, match["alias"])


def require_name(name: str) -> None:
    """Refuse an id where an alias's name is wanted."""
    if is_id(name):
        raise Refusal(
            "invalid_option",
            f"Aliases belong to a name, and {quote(name)} is an id. Give the model's `name`; "
            "if it has none, import its export under one.",
        )


def not_found(ref: str) -> NotFound:
    return NotFound(
        "model_not_found",
        f"There is no model {quote(ref)}. Give an id, a name, name@version or name@alias; "
        "GET /models lists them.",
    )
