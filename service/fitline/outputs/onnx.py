"""A model as an ONNX graph in double precision."""

from collections.abc import Iterable
from functools import reduce
from itertools import count
from typing import Any

import numpy as np

from fitline import __version__
from fitline.design.expression import (
    Clip,
    Constant,
    Expression,
    IsMissing,
    Lookup,
    Number,
    Sum,
    Times,
)
from fitline.errors import missing_extra
from fitline.model.model import Model
from fitline.outputs.spellings import values_by_spelling

try:
    from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
except ImportError:
    raise missing_extra("onnx", "Export to ONNX") from None

# Those of ONNX 1.8, from 2020, so that old runtimes load the file too.
_IR_VERSION, _OPSET, _ML_OPSET = 7, 13, 2
_ML = "ai.onnx.ml"


def to_onnx(model: Model) -> bytes:
    inputs = _inputs(model)
    graph = _Graph(model, [each.name for each in inputs])
    total = graph.translate(model.expression())
    graph.node("Add", total, graph.node("Sub", total, total))  # Overflow gives NaN, not infinity.
    output = "prediction"
    while output in graph.inputs:
        output += "_"
    graph.nodes[-1].output[0] = output

    outputs = [helper.make_tensor_value_info(output, TensorProto.DOUBLE, ["rows"])]
    opsets = {"": _OPSET, _ML: _ML_OPSET} if model.design.categories else {"": _OPSET}
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "fitline", inputs, outputs, graph.constants),
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        producer_name="fitline",
        producer_version=__version__,
    )
    features = {f"feature_{at}": name for at, name in enumerate(model.names)}
    helper.set_model_props(exported, {"target": model.schema.target.name} | features)
    return bytes(exported.SerializeToString())


def _inputs(model: Model) -> list[ValueInfoProto]:
    """One matrix or, if there is text, one vector for each feature."""
    categories = model.design.categories
    if not categories:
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
        """An expression that comes again is computed once."""
        if expression not in self._translated:
            self._translated[expression] = self._translate(expression)
        return self._translated[expression]

    def _translate(self, expression: Expression) -> str:
        match expression:
            case Constant(value):
                return self.constant(value)
            case Number(feature, None):
                return self._feature(feature)
            case Number(feature, fill):
                number = self.translate(Number(feature, None))
                return self.node(
                    "Where", self.node("Equal", number, number), number, self.constant(fill)
                )
            case Lookup(feature):
                case = self._model.schema.features[feature].level_case
                return self._look_up(
                    feature, {"": np.nan} | values_by_spelling(expression, case), np.nan
                )
            case IsMissing(feature) if feature in self._model.design.categories:
                return self._look_up(feature, {"": 1}, 0)
            case IsMissing(feature):
                number = self.translate(Number(feature, None))
                is_missing = self.node("Not", self.node("Equal", number, number))
                return self.node("Cast", is_missing, to=TensorProto.DOUBLE)
            case Sum(addends):
                return self._chain("Add", addends)
            case Times(factors):
                return self._chain("Mul", factors)
            case Clip(inner, low, high):
                return self._bounded(
                    self._bounded(self.translate(inner), "Less", low), "Greater", high
                )

    def _feature(self, feature: int) -> str:
        if self._model.design.categories:
            return self.inputs[feature]
        return self.node("Gather", "X", self.constant(feature, np.int64), axis=1)

    def _chain(self, operator: str, operands: Iterable[Expression]) -> str:
        return reduce(
            lambda left, right: self.node(operator, left, right), map(self.translate, operands)
        )

    def _bounded(self, value: str, comparison: str, bound: float) -> str:
        """Unlike Clip, Min and Max, this leaves NaN as it is in every runtime."""
        constant = self.constant(bound)
        return self.node("Where", self.node(comparison, value, constant), constant, value)

    def _look_up(self, feature: int, values: dict[str, float], otherwise: float) -> str:
        """LabelEncoder has no doubles, so it gives a position among them."""
        position = self.node(
            "LabelEncoder",
            self.inputs[feature],
            domain=_ML,
            keys_strings=list(values),
            values_int64s=list(range(len(values))),
            default_int64=len(values),
        )
        return self.node("Gather", self.constant([*values.values(), otherwise]), position)
