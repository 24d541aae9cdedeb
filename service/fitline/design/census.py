"""What only the values of all rows can settle: missing-value codes, spellings and totals."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from fitline.design.labelled import read_labelled
from fitline.design.schema import Schema
from fitline.design.totals import Ledger
from fitline.errors import ROWS_LISTED, Notice, Refusal, listing, quote
from fitline.tables.cells.codes import Extremes
from fitline.tables.cells.columns import Column
from fitline.tables.cells.levels import infer_case, spellings_by_level
from fitline.tables.table import Table

_MOST_SPELLINGS = 500_000  # Of one column. A fit refuses that many levels anyway.
Respellings = dict[int, dict[str, str]]  # By feature: a rarer spelling, and its level's own.


@dataclass(slots=True)
class Census:
    """Columns are numbered as in `Labelled`."""

    extremes: dict[int, Extremes] = field(default_factory=dict)
    spellings: dict[int, Counter[str]] = field(default_factory=dict)
    totals: list[tuple[int, str]] = field(default_factory=list)  # Rows, with their labels.

    def absorb(self, other: "Census") -> None:
        for at, extremes in other.extremes.items():
            self.extremes[at] = self.extremes.get(at, Extremes()) + extremes
        for at, counts in other.spellings.items():
            if len(known := self.spellings.setdefault(at, Counter())) < _MOST_SPELLINGS:
                known.update(counts)
        self.totals += other.totals

    def totals_notice(self) -> Notice:
        labels = dict.fromkeys(label for _, label in self.totals)
        return Notice(
            code="totals_left_out",
            message=f"Left out as sums of other rows: the rows labelled {listing(labels)}.",
            rows=[row for row, _ in self.totals[:ROWS_LISTED]],
            count=len(self.totals),
        )


def take_census(schema: Schema, tables: Iterable[Table]) -> Census:
    """Count the values of one shard."""
    census, ledger = Census(), Ledger()
    for table in tables:
        block = read_labelled(table, schema, None)
        extremes = {at: Extremes.of(block.weighed(block.values(at))) for at in block.numbers()}
        spellings = {at: Counter(counts) for at, counts in block.features.spellings.items()}
        census.absorb(Census(extremes, spellings))
        ledger.add(block)
    census.totals = list(ledger.totals().items())
    return census


def apply_census(census: Census, schema: Schema) -> tuple[Schema, Respellings, list[Notice]]:
    """The schema with all that the census settles, and what the user should know of that."""
    columns = [*schema.inputs, schema.target]
    known_codes = {code for extremes in census.extremes.values() for code in extremes.codes()}
    for at, extremes in census.extremes.items():
        columns[at] = _with_extremes(columns[at], extremes, known_codes)
    respellings: Respellings = {}
    notices = _code_notices(columns)
    for at, counts in census.spellings.items():
        if columns[at].level_case == "words":
            columns[at] = replace(columns[at], level_case=infer_case(counts))
        levels = spellings_by_level(counts, columns[at].level_case)
        if merged := [spellings for spellings in levels if len(spellings) > 1]:
            respellings[at] = {rarer: own for own, *others in merged for rarer in others}
            notices.append(_merge_notice(columns[at], merged))
    return replace(schema.with_inputs(columns[:-1]), target=columns[-1]), respellings, notices


def _with_extremes(column: Column, extremes: Extremes, known_codes: set[float]) -> Column:
    if column.na_values is None:
        if (doubtful := extremes.doubtful_code(known_codes)) is not None:
            raise ambiguous_code(column, doubtful, "is its only negative value, and repeats")
        column = replace(column, missing_codes=extremes.codes(known_codes))
    values = extremes.counts.keys() - column.missing_codes
    if column.unit == "%" and values:
        column = replace(column, percent_range=(min(values), max(values)))
    return column


def ambiguous_code(column: Column, value: float, why: str) -> Refusal:
    return Refusal(
        "ambiguous_code",
        f"In column {quote(column.name)}, {value:.15g} {why}, so it may stand for a missing "
        f"value. If it does, pass na_values={value:.15g}; if it is real, pass na_values=NA.",
        {"column": column.name, "value": value},
    )


def _code_notices(columns: list[Column]) -> list[Notice]:
    coded = [column for column in columns if column.missing_codes and column.na_values is None]
    if not coded:
        return []
    names = [column.name for column in coded]
    codes = sorted({code for column in coded for code in column.missing_codes})
    message = (
        f"Read as missing, being far from the other values of {listing(names)}: "
        f"{', '.join(f'{code:.15g}' for code in codes[:12])}. If that is wrong, pass na_values=NA."
    )
    return [Notice(code="missing_codes", message=message, columns=names)]


def _merge_notice(column: Column, merged: list[list[str]]) -> Notice:
    shown = "; ".join(listing(spellings, 4) for spellings in merged[:12])
    if len(merged) > 12:
        shown += "; ..."
    return Notice(
        code="levels_merged",
        message=f"In column {quote(column.name)}, these spellings are each one level: {shown}. "
        "level_case=keep would keep letter cases apart.",
        columns=[column.name],
        count=len(merged),
    )
