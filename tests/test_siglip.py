"""The image-text network against `transformers`: a tiny random one, and the published one."""

import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data
from support import need, require
from words import SIDE, tiny_checkpoint

from streamer import StreamerError
from streamer.tasks.recipes import load_recipe

require("onnx")
require("onnxruntime")
require("sentencepiece")

import cv2

from streamer.deep.building import build_network
from streamer.deep.checkpoints import NAME, Checkpoint
from streamer.deep.devices import open_session
from streamer.deep.graph import Graph, batch_of
from streamer.deep.texts import MOST_CHARACTERS, TextReader
from streamer.deep.transformer import OPSET, merge_tokens

SPEC = load_recipe("words").network
TEXTS = [
    "A red car, parked.",
    "一辆红色的汽车",
    "سيارة حمراء",
    "ЧЕЛОВЕК на лестнице",
    "ΟΔΟΣ İstanbul",
    "एक आदमी सड़क पर",
    "Straße 12½ 🚗\U0010fffd",
    "a very long text " * 40,
]


def photos(side):
    pictures = data.astronaut(), data.chelsea(), data.coffee(), np.zeros((8, 8, 3), np.uint8)
    small = [cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA) for each in pictures]
    return np.stack(small).transpose(0, 3, 1, 2)


def seen(backbone, precision, frames):
    runner = build_network(replace(SPEC, backbone=backbone, precision=precision)).runner()
    return runner(frames)["mean"]


def reference(folder, frames, tokens):
    torch, transformers = require("torch"), require("transformers")
    torch.set_num_threads(1)
    with torch.inference_mode():
        pixels = torch.tensor(frames / 127.5 - 1, dtype=torch.float32)
        found = transformers.SiglipModel.from_pretrained(folder)(torch.tensor(tokens), pixels)
    return found.image_embeds.numpy(), found.text_embeds.numpy()


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(tiny_checkpoint(tmp_path_factory.mktemp("siglip")))


@pytest.fixture(scope="module")
def published():
    require("torch")  # only those who can compare it need download it
    try:
        return TextReader(NAME)
    except StreamerError as error:
        need(False, str(error))


def test_a_tiny_network_matches_transformers(tiny):
    reader, frames = TextReader(tiny), photos(SIDE)
    pictures, texts = reference(tiny, frames, list(map(reader.tokens, TEXTS)))
    assert_allclose(seen(tiny, "float32", frames), pictures, atol=1e-5)
    assert_allclose(reader.vectors(TEXTS), texts, atol=1e-5)
    assert np.vecdot(seen(tiny, "int8", frames), pictures).min() > 0.99


def test_the_published_network_matches_transformers(published):
    folder, frames = Checkpoint(NAME).tokenizer.parent, photos(224)[:2]
    pictures, texts = reference(folder, frames, [published.tokens(TEXTS[0])])
    assert np.vecdot(seen(NAME, "float32", frames), pictures).min() > 0.9999
    assert np.vecdot(published.vectors(TEXTS[:1]), texts) > 0.9999
    in_bytes = seen(NAME, "int8", frames)
    assert np.vecdot(in_bytes, pictures).min() > 0.97
    matches = in_bytes @ published.vectors(["an astronaut", "ein Kätzchen"]).T
    assert matches.argmax(axis=1).tolist() == [0, 1] and matches.max(axis=1).min() > 0.07


def test_tokens_are_exactly_those_of_transformers(published):
    from streamer.deep.checkpoints import REVISION

    theirs = require("transformers").Siglip2Tokenizer.from_pretrained(NAME, revision=REVISION)
    expected = theirs(TEXTS, padding="max_length", max_length=64, truncation=True).input_ids
    assert list(map(published.tokens, TEXTS)) == expected


def test_int8_owes_nothing_to_the_rest_of_the_batch(tiny):
    runner, frames = build_network(replace(SPEC, backbone=tiny)).runner(), photos(SIDE)
    alone = np.concatenate([runner(frame[None])["mean"] for frame in frames])
    assert_array_equal(runner(frames)["mean"], alone)
    assert_array_equal(runner(frames[::-1])["mean"][::-1], alone)


@pytest.mark.parametrize("count", [9, 10])
def test_merging_joins_twins_and_keeps_the_sum(count):
    graph = Graph("test")
    outputs = [batch_of(each, None, None) for each in merge_tokens(graph, "in", None, count, 2)]
    model = graph.model([batch_of("in", count, 5)], outputs, OPSET).SerializeToString()
    tokens = np.random.default_rng(0).normal(size=(2, count, 5)).astype(np.float32)
    tokens[0, [0, 8]], tokens[1, [2, 4]] = tokens[0, 3], tokens[1, [1, 7]]
    merged, sizes = open_session(model, "cpu", 1).run(None, {"in": tokens})
    for before, after, size in zip(tokens, merged, sizes, strict=True):
        again = after.repeat(size[:, 0].astype(int), axis=0)
        assert len(after) == count - 2
        assert_allclose(np.sort(again, axis=0), np.sort(before, axis=0), atol=1e-6)


def test_the_ways_of_typing_a_text_are_equal_and_what_is_no_text_is_refused(tiny):
    reader = TextReader(tiny)
    first, *others = reader.vectors(["a café", " A  CAFÉ\n", "a\u00a0cafe\u0301"])
    assert_array_equal(others, [first, first])
    for text, cause in (" ", "empty"), ("\udcff", "UTF-8"), ("a" * (MOST_CHARACTERS + 1), "limit"):
        with pytest.raises(StreamerError, match=cause):
            reader.vectors([text])


@pytest.mark.parametrize("name", ["config.json", "tokenizer.model", "model.safetensors"])
def test_a_damaged_folder_is_named(tmp_path, name):
    file = tiny_checkpoint(tmp_path) / name
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(StreamerError, match="not a whole SigLIP 2 model"):
        TextReader(str(tmp_path))
    file.unlink()
    with pytest.raises(StreamerError, match=f"has no {name}"):
        TextReader(str(tmp_path))
