"""From a name or a function in a formula to the variable that it means."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fitline.design.expression import Expression, Feature, inputs_of, scaled
from fitline.design.formula.arithmetic import Arithmetic
from fitline.design.formula.seasons import (
    HOURS,
    MONTHS,
    MONTHS_FROM_MARCH,
    WEEKDAYS,
    hour_of_day,
    month_from_march,
    weekday_from_monday,
)
from fitline.design.formula.syntax import Call, Formula, Leaf, Node, is_name
from fitline.design.variables import Variable
from fitline.errors import quote
from fitline.tables.cells.columns import Column

ColumnFinder = Callable[[Node], Column]


class VariableReader:
    """Makes the variable that a name or a function means, and lists the features as it goes."""

    def __init__(
        self, formula: Formula, find: ColumnFinder, features: Sequence[Column] = ()
    ) -> None:
        self.features = list(features)
        self._formula, self._find = formula, find
        self._positions = {column.name: at for at, column in enumerate(features)}
        self._arithmetic = Arithmetic(formula, self._feature)

    def variable(self, node: Node) -> Variable:
        if is_name(node):
            position, column = self._feature(node)
            return Variable(column, Feature(position))
        if not isinstance(node, Call):
            problem = "expected a column or a function. Put arithmetic inside I(), and a name "
            raise self._formula.mistake(node, problem + "that is not a plain word in `backticks`.")
        if node.token.value == "C":
            return self._category(node)
        if node.token.value in ("month", "weekday", "hour"):
            return self._part_of_date(node)
        inner = self._arithmetic.only_argument(node) if node.token.value == "offset" else node
        expression = self._arithmetic.expression(inner)
        if not any(inputs_of(expression)):
            raise self._formula.mistake(node, "this is the same in every row. Use a column in it.")
        if isinstance(expression, Feature) and inner is node:  # I(x) is x.
            return Variable(self.features[expression.feature], expression)
        return Variable(Column(node.written), expression, is_computed=True)

    def _feature(self, name: Node) -> tuple[int, Column]:
        column = self._find(name)
        if column.name not in self._positions:
            self._positions[column.name] = len(self.features)
            self.features.append(column)
        return self._positions[column.name], column

    def _category(self, call: Call) -> Variable:
        argument = self._arithmetic.only_argument(call, "ref")
        variable = self.variable(argument)
        if variable.column.kind != "category":
            written = argument.written if isinstance(argument, Call) else argument.token.written
            column = Column(f"C({written})", "category")
            variable = Variable(column, variable.expression, is_computed=True)
        if (reference := call.keywords.get("ref")) is None:
            return variable
        if not isinstance(reference, Leaf):
            raise self._formula.mistake(reference, "expected a level, as in ref='placebo'.")
        return replace(variable, column=replace(variable.column, reference=reference.token.value))

    def _part_of_date(self, call: Call) -> Variable:
        part, argument = call.token.value, self._arithmetic.only_argument(call)
        if not is_name(argument):
            raise self._formula.mistake(argument, f"{part}() takes the name of a column.")
        position, column = self._feature(argument)
        if column.kind != "date" and (column.kind, part) != ("time", "hour"):
            problem = f"{quote(column.name)} holds no dates, so it has no {part}."
            raise self._formula.mistake(argument, f"{problem} For its own values, write C().")
        value: Expression = Feature(position)
        labels: tuple[str, ...]
        order: tuple[str, ...]
        if part == "month":
            value, labels, order = month_from_march(value), MONTHS_FROM_MARCH, MONTHS
        elif part == "weekday":
            value, labels, order = weekday_from_monday(value), WEEKDAYS, WEEKDAYS
        else:
            value = hour_of_day(scaled(value, 24) if column.kind == "date" else value)
            labels = order = HOURS
        return Variable(
            Column(call.written, "category", order=order), value, is_computed=True, labels=labels
        )
