"""What a loss asks of the target: two classes for logistic, and a sign for Poisson and gamma."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from fitline.arrays import Flags, Floats
from fitline.design.labelled import Labelled, read_labelled
from fitline.design.response import Bound
from fitline.design.schema import LONGEST_TEXT, Schema
from fitline.errors import Misread, listing, quote, suggestion
from fitline.options import FitOptions, LossName
from fitline.tables.cells.arrays import text_of
from fitline.tables.cells.columns import Column
from fitline.tables.cells.levels import LevelIndex, level_order, spellings_by_level
from fitline.tables.cells.numbers import read_numbers
from fitline.tables.table import Table

BOUNDS: dict[str, Bound] = {"poisson": "non_negative", "gamma": "positive"}
_MOST_VALUES = 100  # Of one block or shard: room for every spelling of two classes.


def loss_for(schema: Schema, options: FitOptions) -> LossName:
    """The loss that was asked for, or else the one that suits the target."""
    has_classes = schema.target.kind == "category" or options.positive is not None
    loss = options.loss or ("logistic" if has_classes else "squared")
    if loss in ("squared", "huber"):
        return loss
    target, facts = schema.target, {"option": "loss", "column": schema.target.name}
    if schema.response.transform:
        raise Misread(
            "invalid_option",
            f"loss={loss} has a link of its own, so the target takes no "
            f"{schema.response.transform}(). Put {quote(target.name)} alone on the formula's left.",
            facts,
        )
    if target.kind in ("date", "time"):
        raise Misread(
            "invalid_option",
            f"loss={loss} does not suit {quote(target.name)}, which holds {target.kind}s. "
            "Use loss=squared or loss=huber.",
            facts,
        )
    return loss


def count_values(schema: Schema, tables: Iterable[Table]) -> Counter[str]:
    """The target's values as text, with their counts. Past a hundred, it stops looking."""
    counts: Counter[str] = Counter()
    for table in tables:
        block = read_labelled(table, schema, None)
        y = block.weighed(block.y)
        values, repeats = np.unique(y[~np.isnan(y)], return_counts=True)
        for value, count in zip(values[:_MOST_VALUES].tolist(), repeats.tolist(), strict=False):
            counts[_spelling(value, block)] += count
        if len(counts) >= _MOST_VALUES:
            break
    return counts


def _spelling(value: float, block: Labelled) -> str:
    if block.schema.target.kind == "category":
        return block.target_levels[int(value)]
    return repr(value + 0.0).removesuffix(".0")  # Adding 0 makes -0 into 0.


def with_classes(schema: Schema, counts: Counter[str], options: FitOptions) -> Schema:
    """The schema with the target's two values, the positive one last."""
    target = schema.target
    if target.kind == "category":
        levels = spellings_by_level(counts, target.level_case)
        values = sorted((spellings[0] for spellings in levels), key=level_order)
    else:
        values = sorted(counts, key=float)
    if len(values) != 2:
        raise _not_two_values(target, values, options)
    if len(longest := max(values, key=len)) > LONGEST_TEXT:
        raise Misread(
            "level_too_long",
            f"Column {quote(target.name)} has a value of {len(longest)} characters, and the limit "
            f"is {LONGEST_TEXT}. Shorten it.",
            {"column": target.name},
        )
    earlier, later = values
    position = 1 if options.positive is None else _position(options.positive, values, target)
    classes = (earlier, later) if position == 1 else (later, earlier)
    return replace(schema, response=replace(schema.response, classes=classes))


def _position(positive: str, values: list[str], target: Column) -> int:
    if target.kind == "category":
        position = LevelIndex(values, target.level_case).position(positive)
    else:
        number = read_numbers(pl.Series([positive]), ".", target.unit)[0]
        position = next((at for at, value in enumerate(values) if float(value) == number), None)
    if position is None:
        raise Misread(
            "unknown_level",
            f"`positive` is {quote(positive)}, which no row of {quote(target.name)} has."
            f"{suggestion(positive, values)} Choose one of {listing(values)}.",
            {"option": "positive", "column": target.name},
        )
    return position


def _not_two_values(target: Column, values: list[str], options: FitOptions) -> Misread:
    name, facts = quote(target.name), {"column": target.name}
    if not values:
        return Misread("no_rows", f"No row is left to fit: {name} has no value.", facts)
    if options.loss is None and options.positive is None:
        return Misread(
            "not_numeric",
            f"Column {name} must hold numbers to be the target, or else text of two values, but "
            f"it holds {listing(values, 5)}. Choose another column, or code it as numbers.",
            facts,
        )
    if len(values) == 1:
        return Misread(
            "one_class",
            f"loss=logistic needs a target of two values, but {name} has only "
            f"{quote(values[0])}. Send rows of the other value too.",
            facts,
        )
    return Misread(
        "too_many_classes",
        f"loss=logistic needs a target of two values, but {name} has more: {listing(values, 5)}. "
        "Recode it as two, list a value that means missing in `na_values`, or for counts use "
        "loss=poisson.",
        facts,
    )


def checked_target(y: Floats, block: Labelled) -> tuple[Floats, Flags]:
    """The target as the loss takes it, with classes as 0 and 1; and the values that it cannot."""
    response, target = block.schema.response, block.schema.target
    if response.classes is None:
        return y, y <= 0 if response.bound == "positive" else y < 0
    if target.kind == "category":
        index = LevelIndex(response.classes, target.level_case)
        positions = np.array([index.position(level) for level in block.target_levels], np.float64)
        classes = positions[y.astype(np.intp)]
        return classes, np.isnan(classes)
    negative, positive = map(float, response.classes)
    is_positive = y == positive
    return is_positive.astype(np.float64), ~is_positive & (y != negative)


def outside_the_domain(block: Labelled, row: int) -> Misread:
    """The refusal for a row that `checked_target` has marked."""
    response, at = block.schema.response, block.target_at
    name, value = block.columns[at].name, text_of(block.cells(at)[row : row + 1])[0]
    if response.classes:
        code, needs = "too_many_classes", f"logistic has the two values {listing(response.classes)}"
        remedy = "Correct the cell or empty it"
    elif response.bound == "positive":
        code, needs = "target_out_of_range", "gamma needs amounts above 0"
        remedy = "Correct the cell or empty it; for amounts that may be 0, use loss=poisson"
    else:
        code, needs = "target_out_of_range", "poisson needs counts, which cannot be negative"
        remedy = "Correct the cell or empty it, or use loss=squared or loss=huber"
    return Misread(
        code,
        f"loss={needs}, but {quote(name)} has {quote(value)} in {block.place(row, at)}. {remedy}.",
        {"column": name, "row": block.table.start + row},
    )
