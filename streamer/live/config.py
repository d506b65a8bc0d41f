"""The file that tells `watch` about its cameras."""

import os
import re
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import msgspec

from streamer.errors import StreamerError
from streamer.events.types import DEFAULT_ENDPOINT
from streamer.sinks.mqtt import MqttConfig
from streamer.userfiles import read_toml
from streamer.video.addresses import Address
from streamer.video.hops import Crop

MOST_CAMERAS = 1000

_Text = Annotated[str, msgspec.Meta(min_length=1, max_length=4096)]


class CameraConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: _Text
    url: _Text | int
    crop: Crop | None = None
    models: tuple[_Text, ...] | _Text = ()

    def __post_init__(self) -> None:
        x, y, width, height = self.crop or (0, 0, 1, 1)
        if not (
            min(x, y) >= 0 and min(width, height) >= 0.01 and max(x + width, y + height) <= 1.001
        ):
            raise ValueError("crop is [x, y, width, height], as fractions of the picture")

    @property
    def address(self) -> Address:
        return Address(str(self.url))


class Config(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    cameras: Annotated[
        tuple[CameraConfig, ...], msgspec.Meta(min_length=1, max_length=MOST_CAMERAS)
    ]
    models: tuple[_Text, ...] | _Text = ()
    """For the cameras that name none."""
    publish: _Text = DEFAULT_ENDPOINT
    keys: _Text | None = None
    insecure: bool = False
    journal: _Text | None = None
    journal_megabytes: Annotated[int, msgspec.Meta(ge=1)] = 1024
    web: _Text | None = None
    training_folder: _Text | None = None
    mqtt: MqttConfig | None = None

    def __post_init__(self) -> None:
        names = [camera.name for camera in self.cameras]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two cameras are named {twice}")

    def models_of(self, camera: CameraConfig) -> tuple[str, ...]:
        return _listed(camera.models or self.models)


def _listed(names: tuple[str, ...] | str) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


def config_of(sources: list[str]) -> Config:
    """For cameras that are named by their addresses."""
    if not sources:
        raise StreamerError("Name a source, or a file of cameras with --config")
    try:
        return Config(
            cameras=tuple(CameraConfig(Address(source).name, source) for source in sources)
        )
    except ValueError as error:
        raise StreamerError(
            f"Without credentials and query, {error}; name them in a --config file"
        ) from None


def read_config(path: Path) -> Config:
    """With variables filled in, and paths made relative to the file."""
    config = read_toml(path, Config)

    def beside(name: str) -> str:
        return str(path.parent / Path(name.replace("\\", "/")).expanduser())

    def models(names: tuple[str, ...] | str) -> tuple[str, ...]:
        # A bare word that is no file here may be the name of a shipped model.
        return tuple(
            n if n.isalpha() and not Path(beside(n)).is_file() else beside(n)
            for n in _listed(names)
        )

    def resolved(camera: CameraConfig) -> CameraConfig:
        address = Address(_with_variables(str(camera.url).strip(), f"{path}: camera {camera.name}"))
        url = beside(str(address.path)) if address.path else address.text
        return CameraConfig(camera.name, url, camera.crop, models(camera.models))

    return msgspec.structs.replace(
        config,
        cameras=tuple(map(resolved, config.cameras)),
        models=models(config.models),
        training_folder=config.training_folder and beside(config.training_folder),
        mqtt=config.mqtt
        and msgspec.structs.replace(
            config.mqtt, url=_with_variables(config.mqtt.url, f"{path}: mqtt")
        ),
        keys=config.keys and beside(config.keys),
        journal=config.journal and beside(config.journal),
    )


def _with_variables(url: str, where: str) -> str:
    """`${NAME}` is percent-encoded where it stands for a user, a password or a query's value."""

    def value(variable: re.Match[str]) -> str:
        if (text := os.environ.get(variable[1])) is None:
            raise StreamerError(f"{where}: the environment variable {variable[1]} is not set")
        is_secret = "@" in url[variable.end() :] or url[: variable.start()].endswith("=")
        return quote(text, safe="") if is_secret else text

    return re.sub(r"\$\{(\w+)\}", value, url)
