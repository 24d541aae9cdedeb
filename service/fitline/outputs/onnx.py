"""A model as an ONNX graph in double precision."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from fitline import __version__
from fitline.errors import missing_extra
from fitline.model.model import Model
from fitline.outputs.formula import Formula, formula

try:
    from onnx import NodeProto, TensorProto, helper, numpy_helper
except ImportError:
    raise missing_extra("onnx", "Export to ONNX") from None

# Those of ONNX 1.8, from 2020, so that old runtimes load the file too.
_IR_VERSION, _OPSET, _ML_OPSET = 7, 13, 2
_ML = "ai.onnx.ml"


class _Graph:
    """Hands out names that no input has."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        taken = set(inputs)
        self._names = (name for number in count() if (name := f"t{number}") not in taken)

    def constant(self, values: Any, dtype: type = np.float64) -> str:
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), next(self._names)))
        return self.constants[-1].name

    def __call__(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = next(self._names)
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output


def to_onnx(model: Model) -> bytes:
    parts, categories = formula(model), model.design.levels
    numbers = [at for at in range(len(model.names)) if at not in categories]
    names = [name or " " for name in model.names] if categories else ["X"]  # "" means no input.
    graph = _Graph(names)
    addends = [_lookup(graph, names[at], values) for at, values in parts.lookups.items()]
    if not categories:
        addends.append(_polynomial(graph, "X", model, numbers, parts))
    elif numbers:
        second_axis = graph.constant([1], np.int64)
        x = graph("Concat", *(graph("Unsqueeze", names[at], second_axis) for at in numbers), axis=1)
        addends.append(_polynomial(graph, x, model, numbers, parts))
    else:
        addends.append(graph.constant(parts.constant))
    total = addends[0]
    for addend in addends[1:]:
        total = graph("Add", total, addend)
    graph("Add", total, graph("Sub", total, total))  # Overflow gives NaN, not infinity.
    output = "prediction"
    while output in names:
        output += "_"
    graph.nodes[-1].output[0] = output

    shape: list[str | int] = ["rows"] if categories else ["rows", len(numbers)]
    inputs = [
        helper.make_tensor_value_info(
            name, TensorProto.STRING if at in categories else TensorProto.DOUBLE, shape
        )
        for at, name in enumerate(names)
    ]
    outputs = [helper.make_tensor_value_info(output, TensorProto.DOUBLE, ["rows"])]
    opsets = {"": _OPSET, _ML: _ML_OPSET} if categories else {"": _OPSET}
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


def _polynomial(graph: _Graph, x: str, model: Model, numbers: list[int], parts: Formula) -> str:
    """The constant and the products, for `x` of shape [rows, numbers]."""
    if model.fills:
        fills = graph.constant([model.fills[at][0] for at in numbers])
        x = graph("Where", graph("Equal", x, x), x, fills)
    # A last column of ones stands in for the factors that a short product lacks.
    x = graph("Pad", x, graph.constant([0, 0, 0, 1], np.int64), graph.constant(1))
    x = graph("Sub", x, graph.constant([*model.design.centre[numbers], 0]))
    x = graph("Div", x, graph.constant([*model.design.scale[numbers], 1]))
    order = max(len(product.factors) for product in parts.products)
    positions = np.full((order, 1 + len(parts.products)), len(numbers))
    for term, product in enumerate(parts.products, 1):
        positions[: len(product.factors), term] = np.searchsorted(numbers, product.factors)
    terms, *others = (graph("Gather", x, graph.constant(at, np.int64), axis=1) for at in positions)
    for factor in others:
        terms = graph("Mul", terms, factor)
    weights = [[parts.constant], *([product.weight] for product in parts.products)]
    column = graph("MatMul", terms, graph.constant(weights))
    return graph("Squeeze", column, graph.constant([1], np.int64))


def _lookup(graph: _Graph, column: str, values: dict[str, float]) -> str:
    """LabelEncoder has no doubles, so it gives a position among them."""
    values = {"": np.nan} | values
    position = graph(
        "LabelEncoder",
        column,
        domain=_ML,
        keys_strings=list(values),
        values_int64s=list(range(len(values))),
        default_int64=len(values),
    )
    return graph("Gather", graph.constant([*values.values(), np.nan]), position)
