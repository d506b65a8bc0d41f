"""A SigLIP checkpoint, in a folder or on the hub, as `transformers` saves it."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from safetensors import SafetensorError, safe_open

from streamer.arrays import Floats
from streamer.downloads import fetch
from streamer.errors import StreamerError
from streamer.userfiles import read_text

NAME = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
FILES = "config.json", "tokenizer.model", "model.safetensors"


class Tower(msgspec.Struct):
    """A file leaves out the keys that have these values."""

    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    image_size: int = 224


class _Config(msgspec.Struct):
    vision_config: Tower
    text_config: Tower


class Checkpoint:
    """Tensors are read when they are asked for, and so neither tower loads the other's."""

    def __init__(self, backbone: str) -> None:
        self.name = backbone if backbone == NAME else str(Path(backbone).expanduser().absolute())
        """What finds it again from any folder."""
        config, self.tokenizer, weights = _files(self.name)
        with self.checked():
            found = msgspec.json.decode(read_text(config), type=_Config)
            self._file: Any = safe_open(weights, "numpy")
            self.digest = hashlib.sha256(self.of("text_model")("head.bias").data).hexdigest()
        self.pictures, self.texts = found.vision_config, found.text_config

    def of(self, tower: str) -> Callable[[str], Floats]:
        return lambda name: self._file.get_tensor(f"{tower}.{name}")

    def table(self, name: str) -> Any:
        """Give a tensor whose rows are read only as they are indexed."""
        return self._file.get_slice(name)

    @contextmanager
    def checked(self) -> Iterator[None]:
        try:
            yield
        except (SafetensorError, OSError, RuntimeError, TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0][:120]
            raise StreamerError(f"{self.name}: not a whole SigLIP 2 model ({cause})") from None


def _files(backbone: str) -> list[Path]:
    if backbone == NAME:
        advice = f"get {', '.join(FILES)} on another machine, and name their folder with --backbone"
        return [fetch(NAME, name, advice, REVISION) for name in FILES]
    folder = Path(backbone)
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        advice = f"name a folder with those files of {NAME} with --backbone"
        raise StreamerError(f"{backbone}: has no {', '.join(missing)}; {advice}")
    return [folder / name for name in FILES]
