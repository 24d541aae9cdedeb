"""Which columns a fit uses, and how each one is read."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from fitline.errors import Misread, Notice, Refusal, listing, quote
from fitline.options import FitOptions
from fitline.tables.cells.columns import Column, native, text_of
from fitline.tables.cells.levels import read_levels
from fitline.tables.cells.survey import Survey, infer_column, survey
from fitline.tables.options import ReadOptions
from fitline.tables.table import Cells, Table, match_key, unnamed

HEAD_ROWS = 10_000  # Free text and row indices are judged on this many rows.
_PANDAS_INDEX = re.compile(r"Unnamed: 0.*|__index_level_\d+__")
_INDEX_NAME = re.compile(
    r"_*(?:row[ _.]?)?(?:index|idx|id|num|number|names?|no|nr)?[_.#]*|.+[ _]id"
)
_AXIS_NAME = re.compile(
    r"[a-z]\d*|.*(?:time|second|minute|hour|day|week|month|quarter|year|period|step|epoch|age).*"
)

Surveys = dict[tuple[str, int], Survey]  # By name and, among equal names, occurrence.


@dataclass(frozen=True, slots=True)
class Schema:
    features: tuple[Column, ...]
    target: Column
    weight: Column | None = None

    @property
    def as_text(self) -> tuple[str, ...]:
        """The columns in which a parser must not take 007 for 7, or 1.200 for 1.2."""
        columns = (*self.features, self.target)
        return tuple(each.name for each in columns if each.kind == "category" or each.style == ",")

    def with_target(self, name: str | None) -> "Schema":
        """For later rows that have the target under another name."""
        return self if name is None else replace(self, target=replace(self.target, name=name))


def survey_tables(tables: Iterable[Table], options: FitOptions) -> Surveys:
    wanted = options.features and {
        match_key(name)
        for name in (*options.features, options.target, options.weight_column)
        if name
    }

    def one(table: Table) -> Surveys:
        seen: Counter[str] = Counter()
        surveys = {}
        for at, name in enumerate(table.names):
            seen[name] += 1
            used = not wanted or match_key(name) in wanted
            surveys[name, seen[name]] = survey(table.column(at), table) if used else Survey()
        return surveys

    return add_surveys(map(one, tables))


def add_surveys(parts: Iterable[Surveys]) -> Surveys:
    total: Surveys = {}
    for part in parts:
        total |= {key: total[key] + found if key in total else found for key, found in part.items()}
    return total


def array_schema(table: Table, options: FitOptions, read_options: ReadOptions) -> Schema:
    """`X` is numbers unless `categorical` says otherwise; only text among them needs a survey."""
    if options.weight_column is not None:
        raise Refusal(
            "invalid_option", "`weight_column` is for tables. With X, send `sample_weight`."
        )

    def number(name: str, cells: Cells) -> Column:
        if isinstance(cells, np.ndarray):
            return Column(name)
        found = infer_column(name, survey(cells, table), read_options, None)
        return found if found.style or found.kind in ("date", "time") else Column(name, style=".")

    categories = set(table.find(options.categorical)) if options.categorical else set()
    features = tuple(
        Column(name, "category") if at in categories else number(name, table.column(at))
        for at in dict.fromkeys(table.find(options.features or table.names))
        for name in [table.names[at]]
    )
    target = options.target or ("target" if "y" in table.names else "y")
    weights = table.labels.get("sample_weight")
    weight = None if weights is None else number("sample_weight", weights)
    return Schema(features, number(target, table.labels["y"]), weight)


def table_schema(
    head: Table, surveys: Surveys, options: FitOptions, read_options: ReadOptions
) -> tuple[Schema, list[Notice]]:
    names, found = tuple(name for name, _ in surveys), list(surveys.values())
    head = head if len(names) == len(head.names) else head.with_columns(names)
    if options.target is None:
        raise Refusal(
            "missing_target",
            f"Name the column to predict, as in target={names[-1][:60]}. "
            f"The columns are {listing(names)}.",
            {"columns": names},
        )
    categories = set(head.find(options.categorical))

    def column(at: int) -> Column:
        if at in categories or (names[at] in head.categorical and at not in roles):
            return Column(names[at], "category")
        return infer_column(names[at], found[at], read_options, head.decimal)

    roles = head.find(
        [name for name in (options.target, options.weight_column) if name is not None]
    )
    target, *weight = (_numeric(column(at), head, at) for at in roles)
    notices: list[Notice] = []
    excluded = head.find(options.exclude)
    if options.features:
        positions = list(dict.fromkeys(head.find(options.features)))
        if roles[0] in positions:
            raise Refusal(
                "invalid_option",
                f"The target {quote(target.name)} is in `features` too. Take it out.",
            )
        features = [column(at) for at in positions]
    else:
        others = {at: column(at) for at in range(len(names)) if at not in roles + excluded}
        head.find([feature.name for feature in others.values()])  # Refuses a name used twice.
        features, notices = _usable(others, head, found, categories)
    if not features:
        why = "".join(f" {notice['message']}" for notice in notices)
        raise Misread(
            "no_features", f"There is no column to predict {quote(target.name)} from.{why}"
        )
    return Schema(tuple(features), target, next(iter(weight), None)), notices


def _numeric(column: Column, head: Table, at: int) -> Column:
    if column.kind != "category":
        return column
    example = next(iter(text_of(head.column(at)).drop_nulls()), None)
    raise Misread(
        "not_numeric",
        f"Column {quote(column.name)} must hold numbers to be the target or the weights, but it "
        f"holds text such as {quote(example)}. Choose another column, or code it as numbers.",
        {"column": column.name},
    )


def _usable(
    columns: dict[int, Column], head: Table, found: list[Survey], categories: set[int]
) -> tuple[list[Column], list[Notice]]:
    reasons: dict[str, list[str]] = {"empty or nearly so": [], "free text": [], "a row index": []}
    features, scarce = [], nearly_empty(found)
    for at, column in columns.items():
        if at in scarce:
            reasons["empty or nearly so"] += (
                [column.name] if column.name not in (f"x{at}", unnamed(at)) else []
            )
        elif at in categories:
            features.append(column)
        elif column.kind == "category" and _is_free_text(head.column(at)):
            reasons["free text"].append(column.name)
        elif column.kind == "number" and len(columns) > 1 and _is_index(head, at):
            reasons["a row index"].append(column.name)
        else:
            features.append(column)
    return features, [
        Notice(
            code="column_left_out",
            message=f"Left out as {reason}: {listing(names)}. To use one, list it in `features`.",
            columns=names,
        )
        for reason, names in reasons.items()
        if names
    ]


def nearly_empty(found: Collection[Survey]) -> set[int]:
    """Columns with a value in under a tenth of the rows: using one would drop all the others."""
    rows = max(each.filled for each in found)
    return {at for at, each in enumerate(found) if 10 * each.filled < rows or not rows}


def _is_free_text(cells: Cells) -> bool:
    codes, levels = read_levels(cells)
    filled = np.count_nonzero(~np.isnan(codes))
    return bool(len(levels) == filled > 2 or len(levels) > max(20, filled / 2))


def _is_index(head: Table, at: int) -> bool:
    """Distinct whole numbers under a name such as `id`, or a long count in the first column."""
    name = match_key(re.sub(r"(?<=[a-z])I[dD]$", " id", head.names[at]))
    by_pandas, by_name = _PANDAS_INDEX.fullmatch(head.names[at]), _INDEX_NAME.fullmatch(name)
    if not (by_pandas or by_name) and (at or len(head) < 50 or _AXIS_NAME.fullmatch(name)):
        return False
    cells = head.column(at)
    values = (
        typed[1]
        if (typed := native(cells))
        else text_of(cells).cast(float, strict=False).to_numpy()
    )
    if by_pandas or by_name:
        distinct = by_pandas or len(np.unique(values)) == len(values) > 2
        return bool(distinct and (values == np.trunc(values)).all())
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())
