"""The names and functions that a formula's terms are made of, and the variables that they mean."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fitline.design.expression import Expression, Feature, inputs_of, scaled
from fitline.design.formula.arithmetic import (
    HOURS,
    MONTHS,
    MONTHS_FROM_MARCH,
    WEEKDAYS,
    Arithmetic,
    hour_of_day,
    month_from_march,
    weekday_from_monday,
)
from fitline.design.formula.syntax import Call, Formula, Leaf, Node, is_name
from fitline.design.formula.tokens import Token, written_name
from fitline.design.shape import Monomial
from fitline.design.terms.knots import MOST_KNOTS
from fitline.design.terms.smooth import MOST_MARGINS
from fitline.design.variables import Variable
from fitline.errors import quote
from fitline.options import MAX_DEGREE
from fitline.tables.cells.columns import Column

ColumnFinder = Callable[[Node], Column]
Margins = dict[int, int | None]  # The atoms of a smooth term, with the knots that it asks for.


class Atoms:
    """Numbers the names and functions that terms are made of. Two that mean the same get one."""

    def __init__(self, formula: Formula, find: ColumnFinder, others: Sequence[Column]) -> None:
        self.nodes: list[Node] = []
        self.offsets: set[int] = set()
        self._formula, self._others = formula, others
        self._reader = VariableReader(formula, find)
        self._numbers: dict[object, int] = {}
        self._smooths: dict[int, Margins] = {}  # By the number of each s().

    def terms_of(self, node: Leaf | Call) -> list[Monomial]:
        if node.token.is_sign("."):
            names = (_leaf_for(column.name, node.token.position) for column in self._others)
            return [((self._number(name), 1),) for name in names]
        if isinstance(node, Call) and node.token.value == "poly":
            base, degree = self._polynomial(node)
            return [((self._number(base), exponent),) for exponent in range(1, degree + 1)]
        if isinstance(node, Call) and node.token.value == "s":
            return [((self._number_smooth(node), 1),)]
        return [((self._number(node), 1),)]

    def is_smooth(self, monomial: Monomial) -> bool:
        return any(atom in self._smooths for atom, _ in monomial)

    def margins(self, monomial: Monomial) -> Margins:
        """Those of a product with s() in it. A number outside s() multiplies it: it has 2 knots."""
        inside: Margins = {}
        for atom, _ in monomial:
            inside |= self._smooths.get(atom, {})
        outside = [atom for atom, _ in monomial if atom not in {*self._smooths, *inside}]
        place = self.nodes[next(atom for atom, _ in monomial if atom in self._smooths)]
        if any(exponent > 1 for _, exponent in monomial):
            raise self._formula.mistake(place, "s() cannot multiply powers. Write s(x, z).")
        if len(inside) + len(outside) > MOST_MARGINS:
            problem = f"a smooth term may have up to {MOST_MARGINS} variables."
            raise self._formula.mistake(place, problem, "limit_exceeded")
        return {**inside, **dict.fromkeys(outside, 2)}

    def _number_smooth(self, call: Call) -> int:
        knots = call.keywords.get("k")
        counts = map(str, range(2, MOST_KNOTS + 1))
        is_count = knots is None or (isinstance(knots, Leaf) and knots.token.written in counts)
        if not is_count or call.keywords.keys() - {"k"}:
            problem = f"s() takes columns, and perhaps 2 to {MOST_KNOTS} knots, as in s(x, k=10)."
            raise self._formula.mistake(call, problem)
        for argument in call.arguments:
            if any(is_call(argument, function) for function in ("s", "poly", "offset")):
                raise self._formula.mistake(argument, "this cannot be inside s().")
        atoms = map(self._number, call.arguments)
        count = int(knots.token.written) if knots else None
        margins: Margins = dict.fromkeys(atoms, count)
        number = self._numbers.setdefault(frozenset(margins.items()), len(self._numbers))
        if number == len(self.nodes):
            self.nodes.append(call)
            self._smooths[number] = margins
        return number

    def _polynomial(self, call: Call) -> tuple[Node, int]:
        base, *rest = *call.arguments, *call.keywords.values()
        degrees = map(str, range(1, MAX_DEGREE + 1))
        if len(rest) != 1 or not (isinstance(rest[0], Leaf) and rest[0].token.written in degrees):
            problem = f"poly() takes a number and a degree up to {MAX_DEGREE}, as in poly(x, 3)."
            raise self._formula.mistake(call, problem)
        if is_call(base, "offset") or self._reader.variable(base).column.kind == "category":
            raise self._formula.mistake(base, "this has no powers. poly() is for numbers.")
        return base, int(rest[0].token.written)

    def _number(self, node: Node) -> int:
        variable, is_offset = self._reader.variable(node), is_call(node, "offset")
        meaning = variable.expression, variable.column.kind == "category", is_offset
        number = self._numbers.setdefault(meaning, len(self._numbers))
        if number == len(self.nodes):
            self.nodes.append(node)
        elif variable.column.reference is not None:
            self.nodes[number] = node
        if is_offset:
            self.offsets.add(number)
        return number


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
        return Variable(Column(call.written, "category", order=order), value, True, labels)


def is_call(node: Node, function: str) -> bool:
    return isinstance(node, Call) and node.token.value == function


def _leaf_for(name: str, position: int) -> Leaf:
    return Leaf(Token("quoted_name", name, written_name(name), position, after_space=False))
