"""The file that tells `watch` about its cameras."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import msgspec
from msgspec.structs import force_setattr, replace

from streamer.alerts.rules import Rule
from streamer.errors import StreamerError
from streamer.events.types import DEFAULT_ENDPOINT
from streamer.history.retention import HistorySettings
from streamer.sinks.mqtt import MqttConfig, parse_broker
from streamer.sinks.webhooks import parse_webhook
from streamer.userfiles import read_toml
from streamer.video.addresses import Address
from streamer.video.certificates import check_certificate_file
from streamer.video.crops import check_crop
from streamer.video.hops import Crop

MOST_CAMERAS, MOST_ZONES, MOST_RULES = 1000, 64, 1000

_Text = Annotated[str, msgspec.Meta(min_length=1, max_length=4096)]


def _check_names(things: str, names: list[str]) -> None:
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"two {things} are named {twice}")


class ZoneConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A named part of a camera's picture. Its crop is a fraction of the whole upright picture."""

    name: _Text
    crop: Crop
    models: tuple[_Text, ...] | _Text = ()

    def __post_init__(self) -> None:
        check_crop(self.crop)
        force_setattr(self, "name", " ".join(self.name.split()))  # names that look alike are alike
        if not self.name:
            raise ValueError("a zone needs a name")


class CameraConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: _Text
    url: _Text | int
    crop: Crop | None = None
    models: tuple[_Text, ...] | _Text = ()
    zones: Annotated[tuple[ZoneConfig, ...], msgspec.Meta(max_length=MOST_ZONES)] = ()
    certificate: _Text | None = None
    """A PEM file to trust for this camera, in place of the system's authorities."""
    verify: bool = True
    """False accepts whatever certificate this camera shows."""

    def __post_init__(self) -> None:
        if self.crop:
            check_crop(self.crop)
        _check_names("zones", [zone.name for zone in self.zones])
        if self.certificate and not self.verify:
            raise ValueError("give `certificate` or `verify = false`, not both")

    @property
    def address(self) -> Address:
        return Address(str(self.url), self.certificate, self.verify)


class Config(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    cameras: Annotated[
        tuple[CameraConfig, ...], msgspec.Meta(min_length=1, max_length=MOST_CAMERAS)
    ]
    models: tuple[_Text, ...] | _Text = ()
    """The models of the cameras that name none."""
    publish: _Text = DEFAULT_ENDPOINT
    keys: _Text | None = None
    insecure: bool = False
    journal: _Text | None = None
    journal_megabytes: Annotated[int, msgspec.Meta(ge=1)] = 1024
    history: _Text | None = None
    history_megabytes: Annotated[int, msgspec.Meta(ge=4, le=1 << 40)] | None = None
    history_days: Annotated[float, msgspec.Meta(gt=0, le=1e6)] | None = None
    web: _Text | None = None
    training_folder: _Text | None = None
    state: _Text | None = None
    """The folder in which `watch` keeps what it learns, from one run to the next."""
    mqtt: MqttConfig | None = None
    alerts: Annotated[tuple[Rule, ...], msgspec.Meta(max_length=MOST_RULES)] = ()

    def __post_init__(self) -> None:
        _check_names("cameras", [camera.name for camera in self.cameras])
        _check_names("alerts", [rule.title for rule in self.alerts])

    @property
    def history_settings(self) -> HistorySettings | None:
        limits = self.history_megabytes, self.history_days
        return HistorySettings(Path(self.history), *limits) if self.history else None

    def models_of(self, camera: CameraConfig, zone: ZoneConfig | None = None) -> tuple[str, ...]:
        """A zone that names no models takes its camera's, and such a camera takes the file's."""
        return _listed((zone.models if zone else ()) or camera.models or self.models)


def _listed(names: tuple[str, ...] | str) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


def config_of(sources: list[str]) -> Config:
    """The config of the sources on a command line, each of which is named by its address."""
    if not sources:
        raise StreamerError("Name a source, or a file of cameras with --config")
    cameras = []
    for number, source in enumerate(sources, 1):
        with _naming(f"Source {number}"):
            cameras.append(CameraConfig(Address(source).name, source))
    try:
        return Config(cameras=tuple(cameras))
    except ValueError as error:
        raise StreamerError(
            f"Without credentials and query, {error}; name them in a --config file"
        ) from None


def read_config(path: Path, with_addresses: bool = True) -> Config:
    """Read and check a config. Variables are filled in, and paths are taken relative to the file.

    Without `with_addresses` the URLs stay as they were written, so their passwords need not be set.
    """
    config = read_toml(path, Config)

    def beside(name: str) -> str:
        # Path.expanduser would raise an error for a name such as `~old`.
        return str(path.parent / os.path.expanduser(name.replace("\\", "/")))  # noqa: PTH111

    def models(names: tuple[str, ...] | str) -> tuple[str, ...]:
        # A bare word that is no file here may be the name of a shipped model.
        return tuple(
            n if n.isalpha() and not Path(beside(n)).is_file() else beside(n)
            for n in _listed(names)
        )

    def source(camera: CameraConfig) -> str:
        written = str(camera.url).strip()
        text = _with_variables(written)
        if (file := Address(text, folder=path.parent).path) is None:
            return text
        if text != written and not os.path.exists(beside(str(file))):  # noqa: PTH110
            raise StreamerError(
                "its url, with the variables filled in, is neither a URL nor a file"
            )
        return beside(str(file))

    def resolved(camera: CameraConfig) -> CameraConfig:
        with _naming(f"{path}: camera {camera.name}"):
            certificate = camera.certificate and beside(camera.certificate)
            if certificate:
                check_certificate_file(certificate)
            return replace(
                camera,
                url=source(camera) if with_addresses else camera.url,
                models=models(camera.models),
                zones=tuple(replace(zone, models=models(zone.models)) for zone in camera.zones),
                certificate=certificate,
            )

    def with_webhook(rule: Rule) -> Rule:
        if not (rule.webhook and with_addresses):
            return rule
        with _naming(f"{path}: alert {rule.title}"):
            parse_webhook(url := _with_variables(rule.webhook))
        return replace(rule, webhook=url)

    with _naming(f"{path}: mqtt"):
        if (mqtt := config.mqtt) and with_addresses:
            mqtt = replace(mqtt, url=_with_variables(mqtt.url))
            parse_broker(mqtt.url)
    return replace(
        config,
        cameras=tuple(map(resolved, config.cameras)),
        models=models(config.models),
        training_folder=config.training_folder and beside(config.training_folder),
        state=config.state and beside(config.state),
        mqtt=mqtt,
        keys=config.keys and beside(config.keys),
        journal=config.journal and beside(config.journal),
        history=config.history and beside(config.history),
        alerts=tuple(map(with_webhook, config.alerts)),
    )


@contextmanager
def _naming(place: str) -> Iterator[None]:
    """Say where in the config a refusal belongs."""
    try:
        yield
    except StreamerError as error:
        raise StreamerError(f"{place}: {error}") from None


def _with_variables(url: str) -> str:
    """`${NAME}` is percent-encoded where it stands for a user, a password or a query's value."""

    def value(variable: re.Match[str]) -> str:
        if (text := os.environ.get(variable[1])) is None:
            raise StreamerError(f"the environment variable {variable[1]} is not set")
        is_secret = "@" in url[variable.end() :] or url[: variable.start()].endswith("=")
        return quote(text, safe="") if is_secret else text

    return re.sub(r"\$\{(\w+)\}", value, url)
