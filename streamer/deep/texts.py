"""Turning descriptions into vectors that can be compared with those of pictures."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from streamer.arrays import Floats
from streamer.deep.devices import open_session, words_fault
from streamer.errors import StreamerError
from streamer.processes import usable_cores

if fault := words_fault():
    raise StreamerError(fault)

from sentencepiece import SentencePieceProcessor

from streamer.deep.checkpoints import Checkpoint
from streamer.deep.graph import FedGraph
from streamer.deep.siglip import text_tower

MOST_CHARACTERS = 100_000
_MOST_THREADS = 4


class TextReader:
    """The text half of a checkpoint. It runs on the CPU, since it has only a few texts to read.

    `origin` is the digest of the checkpoint that saw the pictures, if any has.
    """

    def __init__(self, backbone: str, origin: str = "") -> None:
        checkpoint, graph = Checkpoint(backbone), FedGraph("texts")
        if origin and origin != checkpoint.digest:
            raise StreamerError(f"{backbone}: not the network that described the pictures")
        with checkpoint.checked():
            self._tokenizer = SentencePieceProcessor(model_proto=checkpoint.tokenizer.read_bytes())
            self._table = checkpoint.table("text_model.embeddings.token_embedding.weight")
            if self._table.get_shape()[0] < len(self._tokenizer):
                raise ValueError("the tokenizer is another model's")
            model = text_tower(checkpoint, graph)
        self._length = model.graph.input[0].type.tensor_type.shape.dim[1].dim_value
        threads = min(usable_cores(), _MOST_THREADS)
        self._session = open_session(model.SerializeToString(), "cpu", threads)
        self._matrices = graph.feeds

    def tokens(self, text: str) -> list[int]:
        """The network learned from lower case, cut or padded to a fixed number of tokens."""
        lower = "".join(map(str.lower, text))  # letter by letter, as its own tokenizer has it
        found = [
            *self._tokenizer.encode(lower)[: self._length - 1],
            self._tokenizer.eos_id(),
        ]
        return found + [self._tokenizer.pad_id()] * (self._length - len(found))

    def vectors(self, texts: Sequence[str]) -> Floats:
        """Give a unit vector for each text."""
        vectors = []
        for text in map(clean_description, texts):
            rows = [self._table[token : token + 1] for token in self.tokens(text)]
            feeds = {"tokens": np.concatenate(rows, dtype=np.float32)[None], **self._matrices}
            vectors += self._session.run(None, feeds)
        return np.concatenate(vectors)


def clean_description(text: str) -> str:
    """Make the ways of typing one text equal, and refuse what is no text."""
    if len(text) > MOST_CHARACTERS:
        raise StreamerError(f"A description is past the limit of {MOST_CHARACTERS:,} characters")
    if any(unicodedata.category(each) == "Cs" for each in text):
        raise StreamerError(f"The description {text[:80]!a} is not UTF-8 text")
    if not (cleaned := " ".join(unicodedata.normalize("NFC", text).split())):
        raise StreamerError("The description is empty; say what can be seen, such as: a red car")
    return cleaned
