from typing import Any


def summary_text(reply: dict[str, Any]) -> str:
    return f"{reply['equation']}\n"
