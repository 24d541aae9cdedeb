"""The client's one exception."""

from typing import Any


class FitlineError(Exception):
    """A call that failed. `code` is stable, and `detail` names the place and the remedy.

    `status` is the HTTP status, or None without a reply. `problem` holds the server's problem
    details, and is empty if the code is the client's own: `invalid_argument`, `unreachable`,
    `timeout` or `unexpected_reply`.
    """

    def __init__(
        self,
        code: str,
        detail: str,
        status: int | None = None,
        problem: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(code, detail, status, problem)
        self.code, self.detail, self.status = code, detail, status
        self.problem = problem or {}

    def __str__(self) -> str:
        return f"{self.detail} [{self.code}]"


def invalid_argument(detail: str) -> FitlineError:
    return FitlineError("invalid_argument", detail)
