"""A formula as a tree. One grammar serves the terms, and the arithmetic inside functions.

From the loosest to the tightest, the signs are: comparisons, `+ -`, `* /`, `:`, a leading `-`, `^`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from fitline.design.formula.tokens import Token, mistake, tokenise
from fitline.errors import Refusal, quote
from fitline.options import MAX_FORMULA_LENGTH

MAX_DEPTH = 12
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_SIGNS_BY_PRECEDENCE = (COMPARISONS, ("+", "-"), ("*", "/"), (":",))


@dataclass(frozen=True, slots=True)
class Leaf:
    """A name, a number, a text in quotes, or the dot."""

    token: Token


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    token: Token  # The function's name.
    arguments: tuple["Node", ...]
    keywords: dict[str, "Node"]
    written: str


@dataclass(frozen=True, slots=True, eq=False)
class Chain:
    """Operands joined by signs of equal precedence, as in `a + b - c`."""

    first: "Node"
    rest: tuple[tuple[Token, "Node"], ...]

    @property
    def token(self) -> Token:
        """The first sign."""
        return self.rest[0][0]


@dataclass(frozen=True, slots=True)
class Negated:
    token: Token
    operand: "Node"


Node = Leaf | Call | Chain | Negated


@dataclass(frozen=True, slots=True)
class Formula:
    text: str
    left: Node
    right: Node

    def mistake(self, node: Node, problem: str, code: str = "invalid_formula") -> Refusal:
        return mistake(self.text, node.token.position, problem, code)

    def names(self) -> list[str]:
        """The columns that it names."""
        leaves = [*leaves_of(self.left), *leaves_of(self.right)]
        return list(dict.fromkeys(leaf.token.value for leaf in leaves if is_name(leaf)))

    def category_names(self) -> list[str]:
        """The columns that it names only as in `C(x)`."""
        nodes = list(_nodes_of(self.right))
        calls = (node for node in nodes if isinstance(node, Call) and node.token.value == "C")
        inside = {
            call.arguments[0] for call in calls if call.arguments and is_name(call.arguments[0])
        }
        elsewhere = {node.token.value for node in nodes if is_name(node) and node not in inside}
        return sorted({leaf.token.value for leaf in inside} - elsewhere)

    def taken_away(self) -> set[Node]:
        """The names that are subtracted on their own, as `id` is in `y ~ . - id`."""
        rest = self.right.rest if isinstance(self.right, Chain) else ()
        return {operand for sign, operand in rest if sign.is_sign("-") and is_name(operand)}

    def has_dot(self) -> bool:
        return any(leaf.token.is_sign(".") for leaf in leaves_of(self.right))


def is_name(node: Node) -> bool:
    return isinstance(node, Leaf) and node.token.kind in ("name", "quoted_name")


def is_call(node: Node, function: str) -> bool:
    return isinstance(node, Call) and node.token.value == function


def leaves_of(node: Node) -> Iterator[Leaf]:
    """The leaves in the order that they are written, but for those of keywords."""
    return (each for each in _nodes_of(node) if isinstance(each, Leaf))


def _nodes_of(node: Node) -> Iterator[Node]:
    yield node
    match node:
        case Call(arguments=children):
            pass
        case Chain(first, rest):
            children = (first, *(operand for _, operand in rest))
        case Negated(operand=operand):
            children = (operand,)
        case Leaf():
            children = ()
    for child in children:
        yield from _nodes_of(child)


def parse(text: str) -> Formula:
    parser = _Parser(text)
    if not any(token.is_sign("~") for token in parser.tokens):
        raise mistake(text, 0, "expected the target, ~ and the terms, as in price ~ size + zone.")
    left = parser.expression()
    parser.expect("~")
    right = parser.expression()
    parser.expect_end()
    return Formula(text, left, right)


def parse_terms(text: str) -> Formula:
    """Parse a right side alone. It stands on both sides of the result."""
    parser = _Parser(text)
    right = parser.expression()
    parser.expect_end()
    return Formula(text, right, right)


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_FORMULA_LENGTH:
            problem = (
                f"it is over {MAX_FORMULA_LENGTH:,} characters. Write . for the other columns."
            )
            raise mistake(text, MAX_FORMULA_LENGTH, problem, "limit_exceeded")
        self.text, self.tokens = text, tokenise(text)
        self._taken = 0
        self._depth = 0

    @property
    def next(self) -> Token:
        return self.tokens[self._taken]

    def take(self) -> Token:
        self._taken += 1
        return self.tokens[self._taken - 1]

    def expect(self, sign: str) -> None:
        if not self.next.is_sign(sign):
            raise self.unexpected(sign)
        self.take()

    def expect_end(self) -> None:
        if self.next.kind != "end":
            raise self.unexpected("a sign such as +, or the end")

    def unexpected(self, expected: str) -> Refusal:
        found = "" if self.next.kind == "end" else f" but found {quote(self.next.written)}"
        hint = " To compare, write ==." if self.next.is_sign("=") else ""
        return mistake(self.text, self.next.position, f"expected {expected}{found}.{hint}")

    def expression(self, precedence: int = 0) -> Node:
        if precedence == len(_SIGNS_BY_PRECEDENCE):
            return self._signed()
        first, rest = self.expression(precedence + 1), []
        while self.next.is_sign(*_SIGNS_BY_PRECEDENCE[precedence]):
            rest.append((self.take(), self.expression(precedence + 1)))
        return Chain(first, tuple(rest)) if rest else first

    def _signed(self) -> Node:
        if self._depth > MAX_DEPTH:
            problem = f"brackets and functions are nested over {MAX_DEPTH} deep. Simplify it."
            raise mistake(self.text, self.next.position, problem, "limit_exceeded")
        self._depth += 1
        node: Node
        if self.next.is_sign("-"):
            node = Negated(self.take(), self._signed())
        else:
            node = self._operand()
            if self.next.is_sign("^", "**"):
                node = Chain(node, ((self.take(), self._signed()),))
        self._depth -= 1
        return node

    def _operand(self) -> Node:
        if self.next.is_sign("("):
            self.take()
            inner = self.expression()
            self.expect(")")
            return inner
        if not self.next.is_operand:
            raise self.unexpected("a column, a number or a function")
        if self.next.kind == "name" and self.tokens[self._taken + 1].is_sign("("):
            return self._call()
        return Leaf(self.take())

    def _call(self) -> Call:
        start, function = self._taken, self.take()
        arguments: list[Node] = []
        keywords = {}
        while not arguments or self.next.is_sign(","):
            self.take()
            if arguments and self.next.kind == "name" and self.tokens[self._taken + 1].is_sign("="):
                keyword, _ = self.take(), self.take()
                keywords[keyword.value] = self.expression()
            else:
                arguments.append(self.expression())
        self.expect(")")
        words = (
            f" {token.written}" if token.after_space else token.written
            for token in self.tokens[start : self._taken]
        )
        return Call(function, tuple(arguments), keywords, "".join(words).strip())
