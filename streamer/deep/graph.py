"""A small builder of ONNX graphs, so that networks read as formulas."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

OPSET = 17
_IR_VERSION = 9


class Graph:
    """`graph.MatMul(a, b)` adds that operator and gives its output's name.

    An input is the name of a value, or a number or array, which becomes a constant.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: str | ArrayLike, output: str = "", **attributes: Any) -> str:
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            output = output or f"{self._prefix}/{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, names, [output], output, **attributes))
            return output

        return add

    def constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        name = f"{self._prefix}/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def model(
        self,
        inputs: list[onnx.ValueInfoProto],
        outputs: list[onnx.ValueInfoProto],
        opset: int = OPSET,
    ) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, self._prefix, inputs, outputs, self.constants)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=_IR_VERSION
        )


class FedGraph(Graph):
    """A graph whose matrices are inputs. It opens at once, since they are never copied into it."""

    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        self.feeds: dict[str, Any] = {}

    def constant(self, value: ArrayLike) -> str:
        if np.ndim(value) != 2:
            return super().constant(value)
        self.feeds[name := f"{self._prefix}/matrix{len(self.feeds)}"] = np.asarray(
            value, np.float32
        )
        return name

    def model(
        self,
        inputs: list[onnx.ValueInfoProto],
        outputs: list[onnx.ValueInfoProto],
        opset: int = OPSET,
    ) -> onnx.ModelProto:
        fed = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, matrix.shape)
            for name, matrix in self.feeds.items()
        ]
        return super().model([*inputs, *fed], outputs, opset)


def batch_of(
    name: str, *shape: int | None, kind: int = onnx.TensorProto.FLOAT
) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["batch", *shape])
