"""Long values that an SQL expression needs more than once, computed once in a subquery."""

from collections.abc import Sequence
from itertools import accumulate

_LONG = 1000  # Characters.
_DEEP = 12  # Brackets. The parser of older versions of SQLite has a small stack.


def _depth(text: str) -> int:
    return max(accumulate(1 if sign == "(" else -1 for sign in text if sign in "()"), default=0)


class Steps:
    """Names values in a chain of one-row tables, each with those of the one before and more.

    Without names, each function around a value would double its text. SQLite refuses text that is
    nested deeply, and DuckDB takes minutes to plan it.
    """

    def __init__(self, columns: Sequence[str]) -> None:
        self._prefix = "step"
        while any(column.lower().startswith(self._prefix) for column in columns):
            self._prefix = f"_{self._prefix}"
        self._steps: list[list[str]] = []
        self._names: dict[str, str] = {}

    def name_if_long(self, value: str) -> str:
        """Give a name for a value that is long or deeply nested, and otherwise the value."""
        return self._name(value) if len(value) >= _LONG else self.name_if_deep(value)

    def name_if_deep(self, value: str) -> str:
        """Give a name for a value that is deeply nested, and otherwise the value."""
        return self._name(value) if _depth(value) >= _DEEP else value

    def _name(self, value: str) -> str:
        if value not in self._names:
            used = (at for at in range(len(self._steps)) if f"{self._table(at)}_" in value)
            step = max(used, default=-1) + 1
            if step == len(self._steps):
                self._steps.append([])
            self._names[value] = f"{self._table(step)}_{len(self._steps[step]) + 1}"
            self._steps[step].append(f"{value} AS {self._names[value]}")
        return self._names[value]

    def __bool__(self) -> bool:
        return bool(self._steps)

    def subquery(self, result: str) -> str:
        """Write the subquery that takes the steps and then gives `result`."""
        tables = []
        for step, values in enumerate(self._steps):
            selected = ",\n ".join(values)
            if step > 0:
                selected = f"*, {selected}\n FROM {self._table(step - 1)}"
            # The offset keeps SQLite and PostgreSQL from writing each value out again.
            tables.append(f"{self._table(step)} AS (SELECT {selected} LIMIT 1 OFFSET 0)")
        last = self._table(len(self._steps) - 1)
        return "(WITH " + ",\n ".join(tables) + f"\n SELECT {result} FROM {last})"

    def _table(self, step: int) -> str:
        return f"{self._prefix}{step + 1}"
