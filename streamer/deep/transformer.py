"""The layers of a transformer as ONNX operators, in float32 or in int8."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streamer.arrays import Floats
from streamer.deep.graph import Graph

OPSET = 20
_NORM_EPSILON = 1e-6
_GELU_STEPS, _GELU_ZERO, _GELU_LEAST_PEAK = 239, 16, 2.6
"""GELU never goes below −0.17, so 16 of a byte's steps are enough for its negative values."""


class Transformer:
    """Adds layers to a graph. Values have the shape (batch, tokens, width).

    `weights` gives a tensor by its name in a checkpoint of `transformers`.
    """

    def __init__(
        self, graph: Graph, weights: Callable[[str], Floats], heads: int, in_bytes: bool
    ) -> None:
        self._graph, self._weights, self._heads, self._in_bytes = graph, weights, heads, in_bytes

    def parameters(self, name: str) -> tuple[Floats, Floats]:
        return self._weights(f"{name}.weight"), self._weights(f"{name}.bias")

    def norm(self, tokens: str, name: str) -> Any:
        return self._graph.LayerNormalization(tokens, *self.parameters(name), epsilon=_NORM_EPSILON)

    def linear(self, tokens: str, weight: Floats, bias: Floats, after_gelu: bool = False) -> Any:
        graph = self._graph
        if not self._in_bytes:
            return graph.Add(graph.MatMul(tokens, graph.Transpose(weight)), bias)
        # Each token has its own scale. So it owes nothing to the rest of its batch, and the few
        # tokens with huge values do not drown the others.
        peak = graph.ReduceMax(tokens, [-1])
        if after_gelu:
            peak, steps, zero = graph.Max(peak, _GELU_LEAST_PEAK), _GELU_STEPS, _GELU_ZERO
        else:
            peak = graph.Max(peak, graph.Neg(graph.ReduceMin(tokens, [-1])), 1e-6)
            steps, zero = 127, 128
        grid = 1 / steps, np.uint8(zero)
        rounded = graph.QuantizeLinear(graph.Mul(tokens, graph.Reciprocal(peak)), *grid)
        scales = np.abs(weight).max(axis=1).clip(1e-12) / 127
        columns = np.rint(weight / scales[:, None]).astype(np.int8).T
        # On a CPU these three become one product of integers. A GPU multiplies the same numbers.
        product = graph.MatMul(
            graph.DequantizeLinear(rounded, *grid),
            graph.DequantizeLinear(columns, scales, np.zeros(len(scales), np.int8), axis=1),
        )
        return graph.Add(graph.Mul(product, peak), bias)

    def softmax(self, logits: str, sizes: str | None) -> Any:
        """Logits are (batch, heads, queries, tokens). A merged token counts for all its `sizes`."""
        graph = self._graph
        if sizes:
            logits = graph.Add(logits, graph.Reshape(graph.Log(sizes), [0, 1, 1, -1]))
        return graph.Softmax(logits)

    def attention(self, tokens: str, layer: str, sizes: str | None = None) -> Any:
        graph = self._graph
        normed = self.norm(tokens, f"{layer}.layer_norm1")

        def by_head(kind: str, order: list[int]) -> Any:
            rows = self.linear(normed, *self.parameters(f"{layer}.self_attn.{kind}_proj"))
            return graph.Transpose(graph.Reshape(rows, [0, 0, self._heads, -1]), perm=order)

        weight, bias = self.parameters(f"{layer}.self_attn.out_proj")
        logits = graph.MatMul(by_head("q", [0, 2, 1, 3]), by_head("k", [0, 2, 3, 1]))
        shares = self.softmax(graph.Mul(logits, math.sqrt(self._heads / len(bias))), sizes)
        mixed = graph.Transpose(graph.MatMul(shares, by_head("v", [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return graph.Add(tokens, self.linear(graph.Reshape(mixed, [0, 0, -1]), weight, bias))

    def perceptron(self, tokens: str, norm: str, name: str) -> Any:
        hidden = self.linear(self.norm(tokens, norm), *self.parameters(f"{name}.fc1"))
        hidden = self._graph.Gelu(hidden, approximate="tanh")
        change = self.linear(hidden, *self.parameters(f"{name}.fc2"), after_gelu=True)
        return self._graph.Add(tokens, change)


def merge_tokens(
    graph: Graph, tokens: str, sizes: str | None, count: int, fewer: int
) -> tuple[str, str]:
    """Make `count` tokens `fewer`, and give them with the number of patches that each stands for.

    This is the token merging of Bolya et al. (2023), by distance: those even tokens that lie
    nearest to an odd one are averaged into it. Plain surfaces go first, and small things stay.
    """

    def halves(value: str) -> list[str]:
        return [graph.Slice(value, [first], [count], [1], [2]) for first in (0, 1)]

    def transposed(value: str) -> Any:
        return graph.Transpose(value, perm=[0, 2, 1])

    even, odd = halves(tokens)
    products = graph.MatMul(even, transposed(odd))
    lengths = graph.Add(
        graph.ReduceSumSquare(even, [2]), transposed(graph.ReduceSumSquare(odd, [2]))
    )
    distances = graph.Sub(lengths, graph.Add(products, products))
    graph.TopK(graph.ReduceMin(distances, [2]), [(count + 1) // 2], axis=1, largest=0)
    graph.nodes[-1].output.append(order := f"{graph.nodes[-1].name}/order")
    merged, kept = graph.Slice(order, [0], [fewer], [1]), graph.Slice(order, [fewer], [count], [1])
    partners = graph.GatherND(graph.ArgMin(distances, axis=2), merged, batch_dims=1)
    joins = transposed(graph.Where(graph.Equal(partners, np.arange(count // 2)), 1.0, 0.0))

    def summed(value: str) -> Any:
        even, odd = halves(value)
        odd = graph.Add(odd, graph.MatMul(joins, graph.GatherND(even, merged, batch_dims=1)))
        return graph.Concat(graph.GatherND(even, kept, batch_dims=1), odd, axis=1)

    sizes = sizes or graph.Expand(1.0, graph.Shape(graph.Slice(tokens, [0], [1], [2])))
    totals, sizes = summed(graph.Mul(tokens, sizes)), summed(sizes)
    return graph.Div(totals, sizes), sizes
