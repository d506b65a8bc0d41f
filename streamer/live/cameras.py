"""A config's cameras, with their models loaded and given their zones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from streamer.alerts.binding import Binding, bind_rules
from streamer.analysis.assignments import needs_of
from streamer.errors import StreamerError
from streamer.jobs.runtime import Runtime
from streamer.live.config import CameraConfig, Config
from streamer.tasks.model import Model, Part
from streamer.userfiles import user_state_folder
from streamer.video.addresses import Address
from streamer.video.files import VideoFile
from streamer.video.hops import Crop, Needs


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
    bindings: list[Binding]

    @property
    def models(self) -> list[Model]:
        return list(dict.fromkeys(part.model for part in self.parts))

    @cached_property
    def needs(self) -> Needs:
        return needs_of(part.assignment for part in self.parts)

    @property
    def has_network(self) -> bool:
        return any(model.labeller.network for model in self.models)

    def captures_like(self, other: Self) -> bool:
        """Whether the capture process that serves one can carry on for the other."""
        return (self.address, self.needs) == (other.address, other.needs)


def load_cameras(config: Config, runtime: Runtime) -> list[Camera]:
    """Everything that can be refused is refused here, before any running camera is touched."""
    load = cache(Model.load)
    parts = {camera.name: _parts(config, camera, load) for camera in config.cameras}
    labellers = [part.assignment.video_labeller for each in parts.values() for part in each]
    runtime = runtime.settled(any(labeller.network for labeller in labellers))
    for camera in config.cameras:
        if camera.address.path:
            with VideoFile(camera.address.path):
                pass
    state = Path(config.state) if config.state else user_state_folder()
    bound = bind_rules(config.alerts, parts)
    return [
        Camera(
            each.name, each.address, parts[each.name], each.crop, runtime, state, bound[each.name]
        )
        for each in config.cameras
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


def setup_of_camera(config: Config, name: str | None) -> tuple[Sequence[Part], list[Binding]]:
    """Give a camera's models and rules, for use on its recordings. A lone camera needs no name."""
    load, names = cache(Model.load), [camera.name for camera in config.cameras]
    if (name := name or (names[0] if len(names) == 1 else "")) not in names:
        raise StreamerError(f"--camera must be one of {', '.join(names)}")
    parts = {camera.name: _parts(config, camera, load) for camera in config.cameras}
    return parts[name], bind_rules(config.alerts, parts)[name]


def prepare(cameras: list[Camera]) -> None:
    """Compile the kernels here, with a word to the user, so that the encoders need only load them."""
    runtimes = {model: camera.runtime for camera in cameras for model in camera.models}
    for model, runtime in runtimes.items():
        model.assigned().video_labeller.warm_up(runtime)
