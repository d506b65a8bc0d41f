"""A config's cameras, with their models loaded and given their zones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from streamer.analysis.assignments import Assignment, needs_of
from streamer.errors import StreamerError
from streamer.jobs.runtime import Runtime
from streamer.live.config import CameraConfig, Config, read_config
from streamer.tasks.model import Model
from streamer.userfiles import user_state_folder
from streamer.video.addresses import Address
from streamer.video.files import VideoFile
from streamer.video.hops import Crop, Needs


class Part(NamedTuple):
    """A model, and the part of a camera's picture that the config gives it."""

    model: Model
    zone: str | None
    crop: Crop | None

    @property
    def assignment(self) -> Assignment:
        return self.model.assigned(self.zone, self.crop)


@dataclass(frozen=True)
class Camera:
    name: str
    address: Address
    parts: tuple[Part, ...]
    crop: Crop | None
    """The part of the picture that the dashboard shows."""
    runtime: Runtime
    state: Path
    """Where models that learn as they watch keep what they have learned."""

    @property
    def models(self) -> list[Model]:
        return list(dict.fromkeys(part.model for part in self.parts))

    @property
    def needs(self) -> Needs:
        return needs_of(part.assignment for part in self.parts)

    @property
    def has_network(self) -> bool:
        return any(model.labeller.network for model in self.models)

    @property
    def teachable(self) -> list[Model]:
        """The models for which a clip saved from the dashboard is an example."""
        return [
            part.model for part in self.parts if part.model.labeller.is_teachable and not part.zone
        ]

    def captures_like(self, other: Self) -> bool:
        """Whether the capture process that serves one can carry on for the other."""
        return (self.address, self.crop, self.needs) == (other.address, other.crop, other.needs)


def load_cameras(config: Config, runtime: Runtime) -> list[Camera]:
    """Everything that can be refused is refused here, before any running camera is touched."""
    load = cache(Model.load)
    parts = [_parts(config, camera, load) for camera in config.cameras]
    labellers = [part.assignment.video_labeller for each in parts for part in each]
    runtime = runtime.settled(any(labeller.network for labeller in labellers))
    for camera in config.cameras:
        if camera.address.path:
            with VideoFile(camera.address.path):
                pass
    state = Path(config.state) if config.state else user_state_folder()
    return [
        Camera(camera.name, camera.address, each, camera.crop, runtime, state)
        for camera, each in zip(config.cameras, parts, strict=True)
    ]


def _parts(config: Config, camera: CameraConfig, load: Callable[[str], Model]) -> tuple[Part, ...]:
    """A camera with zones has its whole picture labelled only by models that it names itself."""
    places = [(zone.name, zone.crop, config.models_of(camera, zone)) for zone in camera.zones]
    whole = [(None, camera.crop, config.models_of(camera))] * bool(camera.models or not places)
    parts: list[Part] = []
    for zone, crop, names in *whole, *places:
        if not (models := {load(name).id: load(name) for name in names}):
            place = f"{camera.name}, zone {zone}" if zone else camera.name
            advice = "name one with --model, or `models` in a config"
            raise StreamerError(f"{place}: has no model; {advice}")
        parts += [Part(model, zone, crop) for model in models.values()]
    return tuple(parts)


def assignments_of_camera(path: Path, name: str | None) -> list[Assignment]:
    """Give what a config's camera runs, for use on its recordings. A lone camera needs no name."""
    config = read_config(path, with_addresses=False)
    cameras = {camera.name: camera for camera in config.cameras}
    if (camera := cameras.get(name or (len(cameras) == 1 and min(cameras)) or "")) is None:
        raise StreamerError(f"{path}: --camera must be one of {', '.join(cameras)}")
    return [part.assignment for part in _parts(config, camera, cache(Model.load))]


def prepare(cameras: list[Camera]) -> None:
    """Compile the kernels here, with a word to the user, so that the encoders need only load them."""
    runtimes = {model: camera.runtime for camera in cameras for model in camera.models}
    for model, runtime in runtimes.items():
        model.assigned().video_labeller.warm_up(runtime)
