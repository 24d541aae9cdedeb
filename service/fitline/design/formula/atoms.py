"""Atoms: the names and functions that a formula's terms are made of."""

from collections.abc import Sequence

from fitline.design.formula.syntax import Call, Formula, Leaf, Node, is_call
from fitline.design.formula.tokens import Token, written_name
from fitline.design.formula.variable_reader import ColumnFinder, VariableReader
from fitline.design.shape import Monomial
from fitline.design.terms.knots import MOST_KNOTS
from fitline.design.terms.smooth import MOST_MARGINS
from fitline.options import MAX_DEGREE
from fitline.tables.cells.columns import Column

Margins = dict[int, int | None]  # The atoms of a smooth term, with the knots that it asks for.


class Atoms:
    """Gives each atom an index into `nodes`. Two that mean the same get the same one."""

    def __init__(self, formula: Formula, find: ColumnFinder, others: Sequence[Column]) -> None:
        self.nodes: list[Node] = []
        self.offsets: set[int] = set()
        self._formula, self._others = formula, others
        self._reader = VariableReader(formula, find)
        self._indices: dict[object, int] = {}
        self._smooths: dict[int, Margins] = {}  # By the index of each s().

    def terms_of(self, node: Leaf | Call) -> list[Monomial]:
        if node.token.is_sign("."):
            names = (_leaf_for(column.name, node.token.position) for column in self._others)
            return [((self._index_of(name), 1),) for name in names]
        if isinstance(node, Call) and node.token.value == "poly":
            base, degree = self._polynomial(node)
            return [((self._index_of(base), exponent),) for exponent in range(1, degree + 1)]
        if isinstance(node, Call) and node.token.value == "s":
            return [((self._index_of_smooth(node), 1),)]
        return [((self._index_of(node), 1),)]

    def is_smooth(self, monomial: Monomial) -> bool:
        return any(atom in self._smooths for atom, _ in monomial)

    def margins(self, monomial: Monomial) -> Margins:
        """The margins of a product with s() in it. A number outside s() is a line: 2 knots."""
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

    def _index_of_smooth(self, call: Call) -> int:
        knots = call.keywords.get("k")
        counts = map(str, range(2, MOST_KNOTS + 1))
        is_count = knots is None or (isinstance(knots, Leaf) and knots.token.written in counts)
        if not is_count or call.keywords.keys() - {"k"}:
            problem = f"s() takes columns, and perhaps 2 to {MOST_KNOTS} knots, as in s(x, k=10)."
            raise self._formula.mistake(call, problem)
        for argument in call.arguments:
            if any(is_call(argument, function) for function in ("s", "poly", "offset")):
                raise self._formula.mistake(argument, "this cannot be inside s().")
        atoms = map(self._index_of, call.arguments)
        count = int(knots.token.written) if knots else None
        margins: Margins = dict.fromkeys(atoms, count)
        index = self._indices.setdefault(frozenset(margins.items()), len(self._indices))
        if index == len(self.nodes):
            self.nodes.append(call)
            self._smooths[index] = margins
        return index

    def _polynomial(self, call: Call) -> tuple[Node, int]:
        base, *rest = *call.arguments, *call.keywords.values()
        degrees = map(str, range(1, MAX_DEGREE + 1))
        if len(rest) != 1 or not (isinstance(rest[0], Leaf) and rest[0].token.written in degrees):
            problem = f"poly() takes a number and a degree up to {MAX_DEGREE}, as in poly(x, 3)."
            raise self._formula.mistake(call, problem)
        if is_call(base, "offset") or self._reader.variable(base).column.kind == "category":
            raise self._formula.mistake(base, "this has no powers. poly() is for numbers.")
        return base, int(rest[0].token.written)

    def _index_of(self, node: Node) -> int:
        variable, is_offset = self._reader.variable(node), is_call(node, "offset")
        meaning = variable.expression, variable.column.kind == "category", is_offset
        index = self._indices.setdefault(meaning, len(self._indices))
        if index == len(self.nodes):
            self.nodes.append(node)
        elif variable.column.reference is not None:
            self.nodes[index] = node
        if is_offset:
            self.offsets.add(index)
        return index


def _leaf_for(name: str, position: int) -> Leaf:
    return Leaf(Token("quoted_name", name, written_name(name), position, after_space=False))
