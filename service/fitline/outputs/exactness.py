"""Refuses a model that another runtime cannot be trusted to compute as the server does."""

from fitline.design.expression import Apply, Expression, Quotient, Raise, Sum, Times
from fitline.errors import Refusal, quote
from fitline.model.model import Model

_SAME_EVERYWHERE = ("sqrt", "abs", "floor")  # IEEE 754 fixes these, and + - * /, to the last bit.


def require_exact_levels(model: Model) -> None:
    """Refuse a category such as C(log(dose)), whose levels are found by comparing doubles."""
    for variable in model.schema.computed:
        if variable.column.kind == "category" and _varies_by_runtime(variable.expression):
            raise Refusal(
                "not_exportable",
                f"The levels of {quote(variable.column.name)} are logarithms or powers, whose last "
                "digit differs from one program to the next, so a row could miss its level. Put "
                "the column itself in C() and fit again, or export the model as JSON.",
            )


def _varies_by_runtime(expression: Expression) -> bool:
    match expression:
        case Apply(function, argument):
            return function not in _SAME_EVERYWHERE or _varies_by_runtime(argument)
        case Raise():
            return True
        case Sum(operands) | Times(operands):
            return any(map(_varies_by_runtime, operands))
        case Quotient(numerator, denominator):
            return _varies_by_runtime(numerator) or _varies_by_runtime(denominator)
    return False
