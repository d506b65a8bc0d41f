"""The zones that were drawn in the web app. They have a file of their own, so the config stays as it is."""

import logging
from pathlib import Path, PurePath
from typing import Annotated

import msgspec
from msgspec.structs import replace

from streamer.errors import NewerError, StreamerError
from streamer.live.config import MOST_ZONES, CameraConfig, Config, ZoneConfig
from streamer.userfiles import file_errors, read_text, replacing, user_state_folder

log = logging.getLogger(__name__)

VERSION = 1


class Drawing(msgspec.Struct, frozen=True):
    """One camera's drawn zones. Their `models` are the names of models, and not paths."""

    zones: Annotated[tuple[ZoneConfig, ...], msgspec.Meta(max_length=MOST_ZONES)] = ()
    keeps_whole: bool = True
    """Whether the whole picture is still labelled, if the config has it labelled."""


class _Versioned(msgspec.Struct):
    version: int = VERSION


class _File(_Versioned):
    cameras: dict[str, Drawing] = {}


def zones_file(config: Config, config_file: Path | None) -> Path:
    """It lies beside the config, unless that names a `state` folder or there is no config."""
    name = f"{config_file.stem}.zones.json" if config_file else "zones.json"
    if config.state:
        return Path(config.state, name).absolute()
    return (config_file.parent if config_file else user_state_folder()).absolute() / name


def read_drawings(path: Path) -> dict[str, Drawing]:
    if not path.exists():
        return {}
    try:
        if msgspec.json.decode(text := read_text(path), type=_Versioned).version > VERSION:
            raise NewerError(f"{path}: made by a newer streamer; upgrade")
        return msgspec.json.decode(text, type=_File).cameras
    except msgspec.DecodeError as error:
        raise StreamerError(f"{path}: {error}; mend it, or delete it and draw again") from None


def write_drawings(path: Path, drawings: dict[str, Drawing]) -> None:
    with file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(msgspec.json.format(msgspec.json.encode(_File(cameras=drawings))) + b"\n")


def with_drawn_zones(config: Config, config_file: Path | None) -> Config:
    drawings = read_drawings(path := zones_file(config, config_file))
    cameras = tuple(_redrawn(config, each, drawings.get(each.name)) for each in config.cameras)
    if cameras != config.cameras:
        log.info("Using the zones that were drawn in the web app, from %s", path)
    return replace(config, cameras=cameras)


def _redrawn(config: Config, camera: CameraConfig, drawing: Drawing | None) -> CameraConfig:
    """A zone of the config wins over a drawn one of the same name."""
    if drawing is None or drawing == Drawing():
        return camera
    written = {z.name: replace(z, models=config.models_of(camera, z)) for z in camera.zones}
    usual = config.models_of(camera, camera.zones[0] if camera.zones else None)
    files = _model_files(config, config.cameras) | _model_files(config, (camera,))
    drawn = {
        zone.name: replace(zone, models=tuple(files[n] for n in zone.models if n in files) or usual)
        for zone in drawing.zones
        if zone.name not in written
    }
    if not (zones := (*written.values(), *drawn.values())):
        return camera
    is_whole_labelled = drawing.keeps_whole and (camera.models or not camera.zones)
    return replace(
        camera, zones=zones, models=config.models_of(camera) if is_whole_labelled else ()
    )


def _model_files(config: Config, cameras: tuple[CameraConfig, ...]) -> dict[str, str]:
    places = ((camera, zone) for camera in cameras for zone in (None, *camera.zones))
    return {PurePath(name).stem: name for place in places for name in config.models_of(*place)}
