"""Which columns a fit uses, and how each one is read."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fitline.cores import side_by_side
from fitline.design.expression import Feature
from fitline.design.response import Response
from fitline.design.variables import Variable
from fitline.errors import Misread, Notice, Refusal, listing, quote
from fitline.options import FitOptions
from fitline.tables.cells.columns import Column, LevelCase, typed_values
from fitline.tables.cells.kinds import infer_column, infer_feature
from fitline.tables.cells.levels import read_levels
from fitline.tables.cells.survey import Survey, survey
from fitline.tables.options import ReadOptions
from fitline.tables.table import Cells, Table, is_text, match_key, text_of, unnamed

LONGEST_TEXT = 1000  # Characters in a name or a level: a term repeats both, many times over.
HEAD_ROWS = 10_000  # Free text and row indices are judged on this many rows.
_PANDAS_INDEX = re.compile(r"Unnamed: 0.*|__index_level_\d+__")
_INDEX_NAME = re.compile(
    r"_*(?:row[ _.]?)?(?:index|idx|id|num|number|names?|no|nr)?[_.#]*|.+[ _]id"
)
_EMPTY, _FREE_TEXT, _INDEX = "empty or nearly so", "free text", "a row index"
_LEVEL_CASES: dict[str, LevelCase] = {"auto": "words", "keep": "keep", "fold": "fold"}

Surveys = dict[tuple[str, int], Survey]  # By name and, among equal names, occurrence.


@dataclass(frozen=True)
class Schema:
    features: tuple[Column, ...]
    target: Column
    weight: Column | None = None
    computed: tuple[Variable, ...] = ()  # What a formula makes of the features.
    response: Response = field(default_factory=Response)
    order: Column | None = None  # These two are read at fit only.
    cluster: Column | None = None

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """The features, followed by the computed ones."""
        features = (Variable(column, Feature(at)) for at, column in enumerate(self.features))
        return (*features, *self.computed)

    @property
    def variable_columns(self) -> tuple[Column, ...]:
        return (*self.features, *(variable.column for variable in self.computed))

    @property
    def offset_features(self) -> tuple[int, ...]:
        return () if self.response.offset is None else self.variables[self.response.offset].features

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The features, followed by the columns of order and cluster unless they are among them."""
        extras = (each for each in (self.order, self.cluster) if each and not self._holds(each))
        return (*self.features, *extras)

    def _holds(self, column: Column) -> bool:
        return any(_same_reading(column, feature) for feature in self.features)

    def position_of(self, column: Column) -> int:
        """Where the column of order or of cluster is among the inputs."""
        return next(at for at, each in enumerate(self.inputs) if _same_reading(column, each))

    def with_inputs(self, inputs: Sequence[Column]) -> "Schema":
        order, cluster = (
            each and inputs[self.position_of(each)] for each in (self.order, self.cluster)
        )
        return replace(
            self, features=tuple(inputs[: len(self.features)]), order=order, cluster=cluster
        )

    @property
    def columns(self) -> tuple[Column, ...]:
        """All that are read."""
        labels = (self.target, self.weight) if self.weight else (self.target,)
        return (*self.inputs, *labels)

    @property
    def as_text(self) -> tuple[str, ...]:
        """The columns in which a parser must not take 007 for 7, 1.200 for 1.2 or NA for empty."""
        return tuple(
            column.name
            for column in self.columns
            if column.kind == "category" or column.style == "," or column.na_values is not None
        )

    def is_time(self, variable: int, order_by: str | None) -> bool:
        """Whether a variable is a date, or what `order_by` names."""
        column = self.variable_columns[variable]
        is_named = order_by is not None and match_key(order_by) == match_key(column.name)
        return column.kind == "date" or is_named

    def with_target(self, name: str | None) -> "Schema":
        """For later rows that have the target under another name."""
        return self if name is None else replace(self, target=replace(self.target, name=name))


def _same_reading(one: Column, other: Column) -> bool:
    return (one.name, one.kind) == (other.name, other.kind)


def limit_names(names: Sequence[str]) -> None:
    if len(longest := max(names, key=len, default="")) > LONGEST_TEXT:
        raise Refusal(
            "name_too_long",
            f"The name of column {names.index(longest) + 1}, {quote(longest)}, has {len(longest)} "
            f"characters, and the limit is {LONGEST_TEXT}. Shorten it.",
        )


def survey_tables(
    named: list[str] | None, read_options: ReadOptions, tables: Iterable[Table]
) -> Surveys:
    """Survey the named columns or, with None, all. The others get an empty survey."""
    wanted = None if named is None else set(map(match_key, named))
    return add_surveys(_survey_table(table, wanted, read_options) for table in tables)


def _survey_table(table: Table, wanted: set[str] | None, read_options: ReadOptions) -> Surveys:
    def survey_column(at: int) -> Survey:
        if wanted is not None and match_key(table.names[at]) not in wanted:
            return Survey()
        return survey(table.column(at), table, read_options.na_values)

    # Text takes milliseconds, mostly in polars. Numbers take less than handing them over would.
    texts = [at for at in range(len(table.names)) if is_text(table.column(at))]
    of_texts = dict(zip(texts, side_by_side(survey_column, texts), strict=True))
    seen: Counter[str] = Counter()
    surveys = {}
    for at, name in enumerate(table.names):
        seen[name] += 1
        surveys[name, seen[name]] = of_texts[at] if at in of_texts else survey_column(at)
    return surveys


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
    declared = set(table.find(options.categorical)) if options.categorical else set()
    features = [
        Column(table.names[at], "category", declared=True)
        if at in declared
        else _array_column(table.names[at], table.column(at), table, read_options)
        for at in _wanted_positions(table, options)
    ]
    if not features:
        raise Refusal("no_features", "`exclude` leaves no column to predict from. Name fewer.")
    target_name = options.target or ("target" if "y" in table.names else "y")
    limit_names([target_name])
    target, weight = _array_target(target_name, table, options, read_options), None
    if (weights := table.labels.get("sample_weight")) is not None:
        weight = _array_column("sample_weight", weights, table, read_options)
    return _schema(features, target, weight, read_options)


def _array_target(
    name: str, table: Table, options: FitOptions, read_options: ReadOptions
) -> Column:
    """`y` is numbers, unless it is words that may be two classes."""
    cells = table.labels["y"]
    if not isinstance(cells, np.ndarray) and options.loss in (None, "logistic"):
        found = survey(cells, table, read_options.na_values)
        if found.filled and not any(found.readable.values()):
            return Column(name, "category")
    return _array_column(name, cells, table, read_options)


def _array_column(name: str, cells: Cells, table: Table, read_options: ReadOptions) -> Column:
    if isinstance(cells, np.ndarray):
        return Column(name)
    found = survey(cells, table, read_options.na_values)
    column = infer_column(name, found, read_options, table.decimal)
    return column if column.style or column.kind in ("date", "time") else Column(name, style=".")


def _wanted_positions(table: Table, options: FitOptions) -> list[int]:
    """The columns that `features` lists, or else all; less those that `exclude` lists."""
    listed = table.find(options.features) if options.features else range(len(table.names))
    excluded = set(table.find(options.exclude)) if options.exclude else set()
    return [at for at in dict.fromkeys(listed) if at not in excluded]


def _schema(
    features: list[Column], target: Column, weight: Column | None, read_options: ReadOptions
) -> Schema:
    """The schema of these columns, with the user's options for missing values and letter case."""
    case, na_values = _LEVEL_CASES[read_options.level_case], read_options.na_values
    *cased, target = (
        replace(each, level_case=case) if each.kind == "category" else each
        for each in (*features, target)
    )
    return Schema(
        tuple(column.with_na_values(na_values) for column in cased),
        target.with_na_values(na_values),
        weight.with_na_values(na_values) if weight else None,
    )


def table_schema(
    head: Table, surveys: Surveys, options: FitOptions, read_options: ReadOptions
) -> tuple[Schema, list[Notice]]:
    """The schema of a table with named columns, and what the user should know of it."""
    names, found = tuple(name for name, _ in surveys), list(surveys.values())
    head = head if len(names) == len(head.names) else head.with_columns(names)
    if options.target is None:
        unused = [] if options.features else _left_out_by_default(head, found, read_options)
        raise Refusal(
            "missing_target",
            f"Name the column to predict, as in target={names[-1][:60]}. "
            f"The columns are {listing(names)}.",
            {"columns": names, "left_out": unused},
        )
    declared = set(head.find(options.categorical))
    roles = head.find(
        [name for name in (options.target, options.weight_column) if name is not None]
    )
    labels = []
    for at in roles:
        labels.append(infer_column(names[at], found[at], read_options, head.decimal))
        if at in declared or labels[-1].kind == "category":
            if len(labels) > 1 or options.loss not in (None, "logistic"):
                raise _not_numeric(head, at)
            labels[-1] = Column(names[at], "category", declared=at in declared)
    positions = _wanted_positions(head, options)
    if not options.features:
        positions = [at for at in positions if at not in roles]
        head.find([names[at] for at in positions])  # Refuses a name used twice.
    elif roles[0] in positions:
        raise Refusal(
            "invalid_option",
            f"The target {quote(labels[0].name)} is in `features` too. Take it out.",
        )
    columns = {at: _feature(head, at, found[at], read_options, at in declared) for at in positions}
    left_out = {} if options.features else _reasons_to_leave_out(columns, head, found)
    notices = _left_out_notices(left_out, names)
    used = {at: column for at, column in columns.items() if at not in left_out}
    if not used:
        why = "".join(f" {notice['message']}" for notice in notices)
        raise Misread(
            "no_features", f"There is no column to predict {quote(labels[0].name)} from.{why}"
        )
    weight = labels[1] if len(labels) > 1 else None
    return _schema(list(used.values()), labels[0], weight, read_options), notices


def _left_out_by_default(head: Table, found: list[Survey], read_options: ReadOptions) -> list[str]:
    """The columns that a fit would leave out, were another one its target."""
    columns = {}
    for at in range(len(head.names)):
        with suppress(Refusal):  # Only a fit that uses the column needs to say what is wrong.
            columns[at] = _feature(head, at, found[at], read_options, is_declared=False)
    reasons = _reasons_to_leave_out(columns, head, found)
    has_one_feature = len(head.names) <= 2
    return [head.names[at] for at, why in reasons.items() if why != _INDEX or not has_one_feature]


def _feature(
    head: Table, at: int, found: Survey, read_options: ReadOptions, is_declared: bool
) -> Column:
    name = head.names[at]
    if is_declared or name in head.categorical:
        return Column(name, "category", declared=True, order=head.level_orders.get(name, ()))
    return infer_feature(name, found, read_options, head.decimal)


def _not_numeric(head: Table, at: int) -> Misread:
    example = next(iter(text_of(head.column(at)).drop_nulls()), None)
    return Misread(
        "not_numeric",
        f"Column {quote(head.names[at])} must hold numbers to be the target or the weights, but "
        f"it holds text such as {quote(example)}. Choose another column, or code it as numbers. "
        "A target of two values can have loss=logistic.",
        {"column": head.names[at]},
    )


def _reasons_to_leave_out(
    columns: dict[int, Column], head: Table, found: list[Survey]
) -> dict[int, str]:
    reasons, scarce = {}, nearly_empty(found)
    for at, column in columns.items():
        if at in scarce:
            reasons[at] = _EMPTY
        elif column.kind == "category" and not column.declared:
            if _is_free_text(head.column(at), column):
                reasons[at] = _FREE_TEXT
        elif column.kind == "number" and len(columns) > 1 and _is_index(head, at):
            reasons[at] = _INDEX
    return reasons


def _left_out_notices(reasons: dict[int, str], names: tuple[str, ...]) -> list[Notice]:
    by_reason: dict[str, list[str]] = {_EMPTY: [], _FREE_TEXT: [], _INDEX: []}
    for at, reason in reasons.items():
        # A separator at the end of each line makes a column that has no name and no values.
        if reason != _EMPTY or names[at] not in (f"x{at}", unnamed(at)):
            by_reason[reason].append(names[at])
    return [
        Notice(
            code="column_left_out",
            message=f"Left out as {reason}: {listing(columns)}. To use one, list it in `features`.",
            columns=columns,
        )
        for reason, columns in by_reason.items()
        if columns
    ]


def nearly_empty(found: Collection[Survey]) -> set[int]:
    """Columns with a value in under a tenth of the rows: using one would drop all the others."""
    rows = max(each.filled for each in found)
    return {at for at, each in enumerate(found) if 10 * each.filled < rows or not rows}


def _is_free_text(cells: Cells, column: Column) -> bool:
    codes, levels, _ = read_levels(cells, replace(column, level_case="words"))
    filled = np.count_nonzero(~np.isnan(codes))
    return bool(len(levels) == filled > 2 or len(levels) > max(20, filled / 2))


def _is_index(head: Table, at: int) -> bool:
    """Whether a column is pandas' index, or distinct whole numbers under a name such as `id`."""
    name = match_key(re.sub(r"(?<=[a-z])I[dD]$", " id", head.names[at]))
    by_pandas = _PANDAS_INDEX.fullmatch(head.names[at])
    if not by_pandas and not _INDEX_NAME.fullmatch(name):
        return False
    cells = head.column(at)
    typed = typed_values(cells)
    values = typed[1] if typed else text_of(cells).cast(float, strict=False).to_numpy()
    values = values[~np.isnan(values)]
    distinct = by_pandas or len(np.unique(values)) == len(values) > 2
    return bool(distinct and len(values) and (values == np.trunc(values)).all())
