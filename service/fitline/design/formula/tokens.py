"""The words and signs of a formula."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from fitline.errors import Refusal, quote

Kind = Literal["name", "quoted_name", "number", "text", "sign", "end"]
PLAIN_NAME = r"(?:[^\W\d]|\.[^\W\d])[\w.]*"
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
    |(?P<name>{PLAIN_NAME})
    |`(?P<quoted_name>(?:[^`]|``)*)`
    |(?P<text>'[^']*'|"[^"]*")
    |(?P<sign><=|>=|==|!=|\*\*|[-+*/:^~(),<>=.])""",
    re.VERBOSE,
)
_SPACE = re.compile(r"\s*")
_CALLED_AFTER_A_SPACE = frozenset({"log", "log1p", "log10", "sqrt", "poly", "offset"})


@dataclass(frozen=True, slots=True)
class Token:
    kind: Kind
    value: str  # Without quotes.
    written: str
    position: int
    after_space: bool

    def is_sign(self, *signs: str) -> bool:
        return self.kind == "sign" and self.value in signs

    @property
    def is_operand(self) -> bool:
        return self.kind not in ("sign", "end") or self.is_sign(".")


def mistake(formula: str, position: int, problem: str, code: str = "invalid_formula") -> Refusal:
    """A refusal that points at a place in the formula."""
    rest = formula[position : position + 30]
    place = f"character {position + 1}, {quote(rest)}" if rest else "its end"
    facts = {"option": "formula", "position": position}
    return Refusal(code, f"In the formula, at {place}: {problem}", facts)


def tokenise(formula: str) -> list[Token]:
    """The tokens, with a + wherever two operands have only a space between them.

    A + that is typed in a URL arrives as a space.
    """
    tokens: list[Token] = []
    end = 0
    while True:
        token = _token_after(formula, end)
        if tokens and _lacks_plus(tokens[-1], token):
            is_spaced = token.position - end > 1  # One space is the + itself.
            tokens.append(Token("sign", "+", "+", end, after_space=is_spaced))
            token = replace(token, after_space=is_spaced)
        tokens.append(token)
        if token.kind == "end":
            return tokens
        end = token.position + len(token.written)


def _token_after(formula: str, end: int) -> Token:
    space = _SPACE.match(formula, end)
    start = space.end() if space else end
    if start == len(formula):
        return Token("end", "", "", start, False)
    if not (match := _TOKEN.match(formula, start)):
        if formula[start] in "`'\"":
            raise mistake(formula, start, "this quote is never closed.")
        if formula[start] == "&":
            problem = "there is no &. For both of two conditions, write I((a > 1) * (b < 2))."
            raise mistake(formula, start, f"{problem} A name with such a sign goes in `backticks`.")
        raise mistake(
            formula, start, "this cannot be read. Write a name with such signs in `backticks`."
        )
    kind: Kind = match.lastgroup  # type: ignore[assignment]
    value = written = match[0]
    if kind == "text":
        value = written[1:-1]
    elif kind == "quoted_name":
        value = written[1:-1].replace("``", "`")
    return Token(kind, value, written, start, after_space=start > end)


def _lacks_plus(before: Token, token: Token) -> bool:
    if not (token.after_space and (before.is_operand or before.is_sign(")"))):
        return False
    if token.is_sign("("):
        return not (before.kind == "name" and before.value in _CALLED_AFTER_A_SPACE)
    return token.is_operand


def written_name(name: str) -> str:
    """A column's name as a formula has it."""
    is_plain = re.fullmatch(PLAIN_NAME, name) and name not in _CALLED_AFTER_A_SPACE
    return name if is_plain else "`" + name.replace("`", "``") + "`"
