"""The DeepKSPD head as ONNX operators: feature map → kernel matrix → root or logarithm → vector."""

import numpy as np

from streamer.arrays import Floats
from streamer.deep.graph import Graph
from streamer.deep.ladder import fit_ladder
from streamer.deep.spec import RIDGE, NetworkSpec


def fixed_reduction(channels: int, features: int) -> Floats:
    """Orthonormal rows that mix channels down. They owe nothing to data, so no fold can leak."""
    if channels <= features:
        return np.eye(channels, dtype=np.float32)
    mixing = np.random.default_rng(0).normal(size=(channels, features))
    return np.linalg.qr(mixing).Q.T.astype(np.float32)


def add_head(graph: Graph, feature_map: str, d: int, spec: NetworkSpec, output: str) -> str:
    """Add nodes that turn a map (batch, d, positions) into svec f(K + εI), a row for each frame."""
    identity = np.eye(d)
    if spec.matrix == "kernel":
        rows = graph.Div(
            feature_map, graph.Sqrt(graph.Add(_squared_lengths(graph, feature_map), 1e-12))
        )
        lengths = _squared_lengths(graph, rows)  # 1, or 0 for a dead channel
        sums = graph.Add(lengths, graph.Transpose(lengths, perm=[0, 2, 1]))
        squared = graph.Relu(graph.Add(sums, graph.Mul(_gram(graph, rows), -2.0)))
        matrix = graph.Exp(graph.Mul(squared, -spec.theta * (1 - identity)))
        trace = d
    else:
        centred = graph.Sub(feature_map, _mean_over_positions(graph, feature_map))
        total = graph.ReduceSum(_squared_lengths(graph, centred), [1])
        matrix = graph.Div(_gram(graph, centred), graph.Add(total, 1e-12))
        trace = 1

    ladder = fit_ladder(RIDGE, trace + RIDGE, spec.alpha if spec.function == "root" else None)
    rung = graph.Mul(graph.Add(matrix, RIDGE * identity), 1 / ladder.scale)
    terms = [graph.Mul(rung, ladder.weights[0])]
    twice = graph.constant(2 * identity)
    for weight in ladder.weights[1:]:
        rung = graph.MatMul(rung, graph.Sub(twice, rung))
        terms.append(graph.Mul(rung, weight))
    function = graph.Flatten(graph.Sum(*terms, ladder.offset * identity))

    i, j = np.triu_indices(d)
    both_halves = graph.Add(
        graph.Gather(function, i * d + j, axis=1), graph.Gather(function, j * d + i, axis=1)
    )
    return graph.Mul(both_halves, np.where(i == j, 0.5, 0.5**0.5), output=output)  # type: ignore[no-any-return]


def _gram(graph: Graph, rows: str) -> str:
    return graph.MatMul(rows, graph.Transpose(rows, perm=[0, 2, 1]))  # type: ignore[no-any-return]


def _squared_lengths(graph: Graph, rows: str) -> str:
    return graph.ReduceSum(graph.Mul(rows, rows), [2])  # type: ignore[no-any-return]


def _mean_over_positions(graph: Graph, rows: str) -> str:
    return graph.GlobalAveragePool(rows)  # type: ignore[no-any-return]
