"""A model as an ONNX graph in double precision."""

import math
from collections.abc import Iterable
from functools import partial, reduce
from itertools import count
from typing import Any

import numpy as np

from fitline import __version__
from fitline.design.expression import (
    Apply,
    Choose,
    Clip,
    Compare,
    Constant,
    Expression,
    Feature,
    Filled,
    IsLevel,
    Lookup,
    OrZero,
    Quotient,
    Raise,
    Sum,
    Times,
    scaled,
)
from fitline.errors import missing_extra
from fitline.model.model import Model
from fitline.outputs.exactness import require_exact_levels
from fitline.outputs.spellings import (
    indicator_of,
    missing_numbers,
    missing_spellings,
    values_by_spelling,
)

try:
    from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
except ImportError:
    raise missing_extra("onnx", "Export to ONNX") from None

# Those of ONNX 1.8, from 2020, so that old runtimes load the file too.
_IR_VERSION, _OPSET, _ML_OPSET = 7, 13, 2
_ML = "ai.onnx.ml"
_FUNCTIONS = {"log": "Log", "sqrt": "Sqrt", "exp": "Exp", "abs": "Abs", "floor": "Floor"}
# Each comparison is one of three operators, or the opposite of one.
_COMPARISONS = {"<": "Less", ">": "Greater", "==": "Equal"}
_OPPOSITES = {">=": "<", "<=": ">", "!=": "=="}


def to_onnx(model: Model) -> bytes:
    require_exact_levels(model)
    inputs = _inputs(model)
    graph = _Graph(model, [each.name for each in inputs])
    total = graph.translate(model.expression())
    graph.finite(total)
    output = "prediction"
    while output in graph.inputs:
        output += "_"
    graph.nodes[-1].output[0] = output

    outputs = [helper.make_tensor_value_info(output, TensorProto.DOUBLE, ["rows"])]
    opsets = {"": _OPSET, _ML: _ML_OPSET} if _takes_text(model) else {"": _OPSET}
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "fitline", inputs, outputs, graph.constants),
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        producer_name="fitline",
        producer_version=__version__,
    )
    features = {f"feature_{at}": name for at, name in enumerate(model.names)}
    properties = {"target": model.schema.target.name, "loss": model.loss.name}
    if model.positive is not None:
        properties["positive"] = model.positive
    helper.set_model_props(exported, properties | features)
    return bytes(exported.SerializeToString())


def _takes_text(model: Model) -> bool:
    return any(column.kind == "category" for column in model.schema.features)


def _inputs(model: Model) -> list[ValueInfoProto]:
    """Declare one matrix or, if there is text, one vector for each feature."""
    categories = model.design.categories
    if not _takes_text(model):
        return [helper.make_tensor_value_info("X", TensorProto.DOUBLE, ["rows", len(model.names)])]
    return [
        helper.make_tensor_value_info(
            name or " ",  # "" would mean no input.
            TensorProto.STRING if feature in categories else TensorProto.DOUBLE,
            ["rows"],
        )
        for feature, name in enumerate(model.names)
    ]


class _Graph:
    """Collects nodes. Each method gives the name of a value, which no input has."""

    def __init__(self, model: Model, inputs: list[str]) -> None:
        self.inputs = inputs
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._model = model
        taken = set(inputs)
        self._names = (name for number in count() if (name := f"t{number}") not in taken)
        self._translated: dict[Expression, str] = {}

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = next(self._names)
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, values: Any, dtype: type = np.float64) -> str:
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), next(self._names)))
        return self.constants[-1].name

    def translate(self, expression: Expression) -> str:
        """Add an expression's nodes, unless they are there already."""
        if expression not in self._translated:
            self._translated[expression] = self._translate(expression)
        return self._translated[expression]

    def _translate(self, expression: Expression) -> str:
        match expression:
            case Constant(value):
                return self.constant(value)
            case Feature(feature):
                return self._unless_coded(self._feature(feature), feature)
            case IsLevel():
                return self.translate(indicator_of(expression, self._model))
            case Lookup(feature):
                column = self._model.schema.features[feature]
                return self._look_up(feature, values_by_spelling(expression, column), np.nan)
            case Choose(key, keys, values):
                return self._choose(self.translate(key), keys, values)
            case Filled(inner, features, fill):
                absent = reduce(partial(self.node, "Or"), map(self._is_missing, features))
                filler = self.constant(np.nan if fill is None else fill)
                return self.node("Where", absent, filler, self.translate(inner))
            case OrZero(inner):
                own = self.translate(inner)
                return self.node("Where", self.node("Equal", own, own), own, self.constant(0))
            case Sum(addends):
                return self._chain("Add", addends)
            case Times(factors):
                return self._chain("Mul", factors)
            case Quotient(numerator, denominator):
                return self.finite(self._chain("Div", (numerator, denominator)))
            case Raise(base, exponent):
                raised = self._chain("Pow", (base, Constant(exponent)))
                nan_of_base = self._zero_or_nan(self.translate(base))  # Pow makes NaN ** 0 a 1.
                return self.finite(self.node("Add", raised, nan_of_base))
            case Apply(function, argument):
                return self.finite(self._apply(function, argument))
            case Compare(comparison, left, right):
                return self._compare(comparison, self.translate(left), self.translate(right))
            case Clip(inner, low, high):
                raised = self._bounded(self.translate(inner), "Less", low)
                return self._bounded(raised, "Greater", high)

    def finite(self, value: str) -> str:
        """Put NaN in place of an infinity."""
        return self.node("Add", value, self._zero_or_nan(value))

    def _zero_or_nan(self, value: str) -> str:
        """Give 0 for a finite value, and NaN for any other."""
        return self.node("Sub", value, value)

    def _feature(self, feature: int) -> str:
        if _takes_text(self._model):
            return self.inputs[feature]
        return self.node("Gather", "X", self.constant(feature, np.int64), axis=1)

    def _unless_coded(self, value: str, feature: int) -> str:
        """Put NaN for a number that stands for a missing value."""
        for code in missing_numbers(self._model.schema.features[feature]):
            is_code = self.node("Equal", value, self.constant(code))
            value = self.node("Where", is_code, self.constant(np.nan), value)
        return value

    def _is_missing(self, feature: int) -> str:
        column = self._model.schema.features[feature]
        if column.kind == "category":
            value = self._look_up(feature, dict.fromkeys(missing_spellings(column), np.nan), 0)
        else:
            value = self.translate(Feature(feature))
        return self.node("Not", self.node("Equal", value, value))

    def _apply(self, function: str, argument: Expression) -> str:
        if function == "log1p":
            return self._log1p(argument)
        if function == "log10":
            return self._log10(argument)
        return self.node(_FUNCTIONS[function], self.translate(argument))

    def _log1p(self, x: Expression) -> str:
        """Compute log(1 + x). The sum would round a small x away, so that gets a Padé form."""
        is_small = self._chain("Less", (Apply("abs", x), Constant(1e-5)))
        if_small = self.translate(Quotient(x, Sum((Constant(1), scaled(x, 0.5)))))
        otherwise = self.translate(Apply("log", Sum((Constant(1), x))))
        return self.node("Where", is_small, if_small, otherwise)

    def _log10(self, x: Expression) -> str:
        """Compute log10, exactly at powers of 10: ln(1000) / ln(10) falls short of 3."""
        rough = self.translate(Quotient(Apply("log", x), Constant(math.log(10))))
        whole = self.node("Round", rough)
        is_whole = self.node("Equal", self.node("Pow", self.constant(10), whole), self.translate(x))
        return self.node("Where", is_whole, whole, rough)

    def _compare(self, comparison: str, left: str, right: str) -> str:
        holds = self.node(_COMPARISONS[_OPPOSITES.get(comparison, comparison)], left, right)
        if comparison in _OPPOSITES:
            holds = self.node("Not", holds)
        zero_or_nan = self.node("Add", self._zero_or_nan(left), self._zero_or_nan(right))
        return self.node("Add", self.node("Cast", holds, to=TensorProto.DOUBLE), zero_or_nan)

    def _choose(self, key: str, keys: tuple[float, ...], values: tuple[float, ...]) -> str:
        """Find each row's key by bisection, and give NaN if it is none of them."""
        steps = len(keys).bit_length()
        table = np.full((2**steps, 2), np.nan)
        table[: len(keys)] = np.reshape(sorted(zip(keys, values, strict=True)), (-1, 2))
        sorted_keys, sorted_values = self.constant(table[:, 0]), self.constant(table[:, 1])
        position = self.constant(0, np.int64)
        for step in reversed(range(steps)):
            further = self.node("Add", position, self.constant(2**step, np.int64))
            is_within = self.node("LessOrEqual", self.node("Gather", sorted_keys, further), key)
            position = self.node("Where", is_within, further, position)
        is_found = self.node("Equal", self.node("Gather", sorted_keys, position), key)
        chosen = self.node("Gather", sorted_values, position)
        return self.node("Where", is_found, chosen, self.constant(np.nan))

    def _chain(self, operator: str, operands: Iterable[Expression]) -> str:
        return reduce(partial(self.node, operator), map(self.translate, operands))

    def _bounded(self, value: str, comparison: str, bound: float) -> str:
        """Cut a value off at a bound. Unlike Clip, Min and Max, it keeps NaN in every runtime."""
        constant = self.constant(bound)
        return self.node("Where", self.node(comparison, value, constant), constant, value)

    def _look_up(self, feature: int, values: dict[str, float], otherwise: float) -> str:
        """Give each spelling its value. LabelEncoder has no doubles, so it finds a position."""
        values = {"": np.nan} | values  # It needs at least one key.
        position = self.node(
            "LabelEncoder",
            self.inputs[feature],
            domain=_ML,
            keys_strings=list(values),
            values_int64s=list(range(len(values))),
            default_int64=len(values),
        )
        return self.node("Gather", self.constant([*values.values(), otherwise]), position)
