"""A tiny SigLIP with random weights, saved as `transformers` would save it."""

import io
import json
from functools import cache

import numpy as np
from support import ROOT, require

WIDTH, HEADS, SIDE, TOKENS = 32, 2, 64, 16


def tiny_checkpoint(folder, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    rng, tensors = np.random.default_rng(seed), {}

    def add(name, *shape):
        tensors[name] = rng.normal(0, np.prod(shape[1:] or 100) ** -0.5, shape).astype(np.float32)

    def linear(name, rows=WIDTH, *columns):
        add(f"{name}.weight", rows, *columns or [WIDTH])
        add(f"{name}.bias", rows)

    def norm(name):
        add(f"{name}.weight", WIDTH)
        add(f"{name}.bias", WIDTH)
        tensors[f"{name}.weight"] += 1

    def perceptron(name):
        linear(f"{name}.fc1", 2 * WIDTH)
        linear(f"{name}.fc2", WIDTH, 2 * WIDTH)

    config = {"model_type": "siglip"}
    for tower, layers, places in ("vision", 3, (SIDE // 8) ** 2), ("text", 1, TOKENS):
        config[f"{tower}_config"] = {
            "hidden_size": WIDTH,
            "intermediate_size": 2 * WIDTH,
            "num_attention_heads": HEADS,
            "num_hidden_layers": layers,
        }
        add(f"{tower}_model.embeddings.position_embedding.weight", places, WIDTH)
        for layer in (f"{tower}_model.encoder.layers.{n}" for n in range(layers)):
            for part in "q", "k", "v", "out":
                linear(f"{layer}.self_attn.{part}_proj")
            norm(f"{layer}.layer_norm1")
            norm(f"{layer}.layer_norm2")
            perceptron(f"{layer}.mlp")
    linear("vision_model.embeddings.patch_embedding", WIDTH, 3, 8, 8)
    norm("vision_model.post_layernorm")
    add("vision_model.head.probe", 1, 1, WIDTH)
    add("vision_model.head.attention.in_proj_weight", 3 * WIDTH, WIDTH)
    add("vision_model.head.attention.in_proj_bias", 3 * WIDTH)
    linear("vision_model.head.attention.out_proj")
    norm("vision_model.head.layernorm")
    perceptron("vision_model.head.mlp")
    add("text_model.embeddings.token_embedding.weight", 300, WIDTH)
    norm("text_model.final_layer_norm")
    linear("text_model.head")
    # As in the real network, all texts are much alike, and each matches any picture a little.
    tensors["text_model.head.weight"] *= 0.2
    tensors["text_model.head.bias"][0] += 5
    tensors["vision_model.head.mlp.fc2.bias"][0] += 2
    add("logit_scale", 1)
    add("logit_bias", 1)
    config["vision_config"] |= {"image_size": SIDE, "patch_size": 8}
    config["text_config"] |= {"vocab_size": 300, "max_position_embeddings": TOKENS}
    require("safetensors.numpy").save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.model").write_bytes(_tokenizer())
    return folder


@cache
def _tokenizer():
    require("sentencepiece").SentencePieceTrainer.train(
        sentence_iterator=iter(["a street in rain, in snow, or on a clear day"]),
        model_writer=(file := io.BytesIO()),
        model_type="char",
        byte_fallback=True,
        vocab_size=300,
        pad_id=3,
        minloglevel=2,
    )
    return file.getvalue()


def tiny_words_recipe(folder):
    """The recipe `words` with the tiny network, as a file."""
    require("onnx")
    require("onnxruntime")
    text = (ROOT / "configs" / "words.toml").read_text()
    checkpoint = tiny_checkpoint(folder / "tiny-siglip")
    path = folder / "tiny-words.toml"
    path.write_text(text.replace("google/siglip2-base-patch16-224", str(checkpoint)))
    return path
