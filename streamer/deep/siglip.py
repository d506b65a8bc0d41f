"""SigLIP's two towers, which put pictures and texts into one space, built without PyTorch."""

import math
from typing import Any

import numpy as np
import onnx

from streamer.deep.checkpoints import Checkpoint
from streamer.deep.graph import Graph, batch_of
from streamer.deep.transformer import OPSET, Transformer, merge_tokens

_MERGED = {2: 0.08, 4: 0.11, 6: 0.19, 8: 0.31}
"""In int8, the share of the tokens that these layers merge away. Later layers miss them less."""


def picture_tower(checkpoint: Checkpoint, in_bytes: bool) -> onnx.ModelProto:
    """Build the graph that turns RGB frames of the checkpoint's size into unit vectors."""
    graph, tower, weights = Graph("pictures"), checkpoint.pictures, checkpoint.of("vision_model")
    layers = Transformer(graph, weights, tower.num_attention_heads, in_bytes)
    exact = Transformer(graph, weights, tower.num_attention_heads, in_bytes=False)

    kernel, bias = layers.parameters("embeddings.patch_embedding")
    side, patch = tower.image_size // kernel.shape[-1], kernel.shape[-1]
    pixels = graph.Reshape("frames", [0, 3, side, patch, side, patch])
    pixels = graph.Cast(graph.Transpose(pixels, perm=[0, 2, 4, 1, 3, 5]), to=onnx.TensorProto.FLOAT)
    patches = graph.Reshape(graph.Sub(graph.Mul(pixels, 2 / 255), 1.0), [0, side * side, -1])
    places = bias + weights("embeddings.position_embedding.weight")
    tokens, sizes, count = (
        exact.linear(patches, kernel.reshape(len(bias), -1), places),
        None,
        side**2,
    )

    for number in range(tower.num_hidden_layers):
        layer = f"encoder.layers.{number}"
        tokens = layers.attention(tokens, layer, sizes)
        if in_bytes and (fewer := round(count * _MERGED.get(number, 0))):
            tokens, sizes = merge_tokens(graph, tokens, sizes, count, fewer)
            count -= fewer
        tokens = layers.perceptron(tokens, f"{layer}.layer_norm2", f"{layer}.mlp")

    # The head has one query, which is constant. So the keys fold into a vector for each head, and
    # the tokens can be averaged before they are turned into values.
    shape = 3, tower.num_attention_heads, -1
    matrices = weights("head.attention.in_proj_weight").reshape(*shape, len(bias))
    offsets = weights("head.attention.in_proj_bias").reshape(*shape, 1)
    query = matrices[0] @ weights("head.probe").reshape(-1, 1) + offsets[0]
    probes = query.mT @ matrices[1] / math.sqrt(query.shape[1])
    tokens = graph.Unsqueeze(layers.norm(tokens, "post_layernorm"), [1])
    logits = graph.MatMul(probes[:, 0], graph.Transpose(tokens, perm=[0, 1, 3, 2]))
    means = graph.Transpose(graph.MatMul(layers.softmax(logits, sizes), tokens), perm=[0, 2, 1, 3])
    values = graph.Add(graph.MatMul(means, matrices[2].mT), offsets[2].mT)
    pooled = layers.linear(
        graph.Reshape(values, [0, 1, -1]), *layers.parameters("head.attention.out_proj")
    )
    vectors = _unit(graph, layers.perceptron(pooled, "head.layernorm", "head.mlp"))
    frames = batch_of("frames", 3, *[tower.image_size] * 2, kind=onnx.TensorProto.UINT8)
    return graph.model([frames], [batch_of(vectors, len(bias))], OPSET)


def text_tower(checkpoint: Checkpoint, graph: Graph) -> onnx.ModelProto:
    """Build the graph that turns the rows of the token table for each text into a unit vector."""
    tower, weights = checkpoint.texts, checkpoint.of("text_model")
    layers = Transformer(graph, weights, tower.num_attention_heads, in_bytes=False)
    tokens = graph.Add("tokens", places := weights("embeddings.position_embedding.weight"))
    for number in range(tower.num_hidden_layers):
        layer = f"encoder.layers.{number}"
        tokens = layers.attention(tokens, layer)
        tokens = layers.perceptron(tokens, f"{layer}.layer_norm2", f"{layer}.mlp")
    last = layers.norm(graph.Gather(tokens, np.array([-1]), axis=1), "final_layer_norm")
    vectors = _unit(graph, layers.linear(last, *layers.parameters("head")))
    return graph.model([batch_of("tokens", *places.shape)], [batch_of(vectors, None)], OPSET)


def _unit(graph: Graph, token: str) -> Any:
    rows = graph.Flatten(token)
    return graph.Div(rows, graph.ReduceL2(rows, [1]))
