"""How a column's cells are read, in a record."""

from dataclasses import dataclass
from typing import Self

from pydantic import model_validator

from fitline.record.values import Text, require
from fitline.tables.cells.columns import STYLES, Column, Kind, LevelCase, Style


@dataclass(frozen=True)
class ColumnRecord:
    name: Text
    kind: Kind
    style: Style | None
    unit: Text
    grouped: bool
    level_case: LevelCase = "fold"

    @classmethod
    def of(cls, column: Column) -> Self:
        return cls(
            name=column.name,
            kind=column.kind,
            style=column.style,
            unit=column.unit,
            grouped=column.grouped,
            level_case=column.level_case,
        )

    def build(self) -> Column:
        return Column(
            name=self.name,
            kind=self.kind,
            style=self.style,
            unit=self.unit,
            grouped=self.grouped,
            level_case=self.level_case,
        )

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        require(self.style in (None, *STYLES.get(self.kind, ())), f"a style of {self.kind}s")
        return self
