"""A formula applied to a table's columns: its variables, its response and its shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast, get_args

from fitline.design.expression import Sum
from fitline.design.formula.atoms import Atoms, Margins
from fitline.design.formula.crossing import Crossing
from fitline.design.formula.syntax import (
    Call,
    Chain,
    Formula,
    Leaf,
    Node,
    is_call,
    is_name,
    parse_terms,
)
from fitline.design.formula.tokens import written_name
from fitline.design.formula.variable_reader import ColumnFinder, VariableReader
from fitline.design.response import Transform
from fitline.design.shape import Shape, in_order
from fitline.design.terms.knots import Knots
from fitline.design.terms.smooth import Smoothing
from fitline.design.variables import Variable
from fitline.errors import listing, quote, suggestion
from fitline.limits import Limits
from fitline.tables.cells.columns import Column
from fitline.tables.names import match_key


@dataclass(frozen=True)
class Bound:
    """A formula applied to a table. Its variables are the features, then the computed ones."""

    features: tuple[Column, ...]
    computed: tuple[Variable, ...]
    offset: int | None
    shape: Shape
    has_intercept: bool | None  # None if the formula does not say.


def target_of(formula: Formula) -> tuple[Leaf, Transform | None]:
    left, transform = formula.left, None
    if isinstance(left, Call) and left.token.value in get_args(Transform) and not left.keywords:
        transform = cast(Transform, left.token.value)
        left = left.arguments[0] if len(left.arguments) == 1 else left
    if not (isinstance(left, Leaf) and is_name(left)):
        raise formula.mistake(
            left,
            "the target must be one column, or its log, log1p or sqrt. For a rate, write "
            "log(count) ~ offset(log(exposure)) + ...",
        )
    return left, transform


def bind(
    formula: Formula,
    find: ColumnFinder,
    others: Sequence[Column],
    limits: Limits,
    kept: Sequence[Column] = (),
) -> Bound:
    """Turn a formula's right side into variables and terms.

    `find` gives the column that a name means, and `others` are what the dot stands for. Those
    `kept` are the first features, even if no term has them.
    """
    atoms = Atoms(formula, find, others)
    crossing = Crossing(formula, atoms.terms_of, limits)
    monomials = in_order(crossing.terms())
    offsets = [each for each in monomials if not atoms.offsets.isdisjoint(dict(each))]
    for monomial in offsets:
        if len(monomial) > 1:
            place = atoms.nodes[min(atoms.offsets.intersection(dict(monomial)))]
            raise formula.mistake(place, "an offset cannot be multiplied. Add it on its own.")
    monomials = [each for each in monomials if each not in offsets]
    if not monomials:
        raise formula.mistake(formula.right, "there is no term to predict from. Add a column.")
    smooths = [atoms.margins(each) for each in monomials if atoms.is_smooth(each)]
    monomials = [each for each in monomials if not atoms.is_smooth(each)]

    # Read the atoms anew, so that a column whose terms were all taken out again is no feature.
    reader = VariableReader(formula, find, kept)
    used = sorted(set[int]().union(*map(dict, monomials), *smooths))
    variables = {atom: reader.variable(atoms.nodes[atom]) for atom in used}
    offset_parts = [reader.variable(atoms.nodes[monomial[0][0]]) for monomial in offsets]
    computed: list[Variable] = []
    positions = {}
    for atom, variable in variables.items():
        if variable.is_computed:
            positions[atom] = len(reader.features) + len(computed)
            computed.append(variable)
        else:
            positions[atom] = variable.features[0]
            reader.features[positions[atom]] = variable.column  # It may have gained a reference.
    offset = None
    if offset_parts:
        offset = len(reader.features) + len(computed)
        computed.append(_sum_of_offsets(offset_parts))
    shape = Shape(
        tuple(tuple((positions[atom], power) for atom, power in each) for each in monomials),
        tuple(_smoothing(each, variables, positions) for each in _distinct_smooths(smooths)),
    )
    return Bound(tuple(reader.features), tuple(computed), offset, shape, crossing.has_intercept)


def _distinct_smooths(smooths: Sequence[Margins]) -> list[Margins]:
    """Keep the last smooth of each set of variables, and put those of fewer variables first."""
    return sorted({frozenset(margins): margins for margins in smooths}.values(), key=len)


def _smoothing(
    margins: Margins, variables: Mapping[int, Variable], positions: Mapping[int, int]
) -> Smoothing:
    """Make a smooth term, with its numbers before its categories."""
    numbers = [atom for atom in margins if variables[atom].column.kind != "category"]
    categories = [atom for atom in margins if atom not in numbers]
    return Smoothing(
        tuple(positions[atom] for atom in numbers + categories),
        tuple(Knots(positions[atom], margins[atom]) for atom in numbers),
    )


def _sum_of_offsets(offsets: Sequence[Variable]) -> Variable:
    name = " + ".join(offset.column.name for offset in offsets)
    return Variable(Column(name), Sum(tuple(each.expression for each in offsets)), is_computed=True)


def computed_variable(name: str, reference: str | None, features: Sequence[Column]) -> Variable:
    """Rebuild a computed variable from the name that `bind` gave it."""
    formula = parse_terms(name)
    node = formula.right
    reader = VariableReader(formula, column_finder(formula, features), features)
    if isinstance(node, Chain):
        offsets = [node.first, *(operand for _, operand in node.rest)]
        return _sum_of_offsets([reader.variable(offset) for offset in offsets])
    variable = reader.variable(node)
    if is_call(node, "offset"):
        return _sum_of_offsets([variable])
    return replace(variable, column=replace(variable.column, reference=reference))


def column_finder(formula: Formula, columns: Sequence[Column]) -> ColumnFinder:
    """Finds the column that a name in the formula means."""
    names = [column.name for column in columns]
    return lambda node: columns[find_name(formula, node, names)]


def find_name(formula: Formula, node: Node, names: Sequence[str]) -> int:
    """The position of a name: as it is or, failing that, whatever its case and spacing."""
    name = node.token.value
    if name in names:
        return names.index(name)
    alike = [at for at, other in enumerate(names) if match_key(other) == match_key(name)]
    if len(alike) == 1:
        return alike[0]
    starting = [other for other in names if other.startswith(name) and written_name(other) != other]
    hint = (
        f" Did you mean {written_name(starting[0][:80])}, in backticks?"
        if starting
        else suggestion(name, names)
    )
    if name == "auto":
        hint = " To have the terms found, pass formula=auto with `target`; it chooses a log too."
    problem = f"there is no column {quote(name)}.{hint} The columns are {listing(names)}."
    raise formula.mistake(node, problem, "unknown_column")
