"""A config's cameras, with their models loaded and checked."""

from dataclasses import dataclass
from typing import Self

from streamer.analysis.analyzer import Analyzer, needs_of
from streamer.deep.devices import use_device
from streamer.errors import StreamerError
from streamer.events.types import Event, Window
from streamer.live.config import Config
from streamer.tasks.model import Model
from streamer.video.addresses import Address
from streamer.video.files import VideoFile
from streamer.video.hops import Crop


@dataclass(frozen=True)
class Camera:
    name: str
    address: Address
    models: tuple[Model, ...]
    crop: Crop | None = None

    def captures_like(self, other: Self) -> bool:
        return (self.address, self.crop, needs_of(self.models)) == (
            other.address,
            other.crop,
            needs_of(other.models),
        )

    def place_in_frame(self, event: Event) -> Event:
        """Boxes are found within the crop, and announced within the whole picture."""
        if self.crop and isinstance(event, Window) and event.box:
            (left, top, across, down), (x, y, width, height) = self.crop, event.box
            box = left + x * across, top + y * down, width * across, height * down
            event.box = tuple(round(each, 4) for each in box)  # type: ignore[assignment]
        return event


def load_cameras(config: Config, device: str | None = None) -> list[Camera]:
    """Everything that can be refused is refused here, before any running camera is touched."""
    names = dict.fromkeys(name for camera in config.cameras for name in config.models_of(camera))
    models = {name: Model.load(name) for name in names}
    use_device(device, any(model.video_labeller.network for model in models.values()))
    cameras = []
    for camera in config.cameras:
        if not (chosen := {models[name].id: models[name] for name in config.models_of(camera)}):
            raise StreamerError(
                f"{camera.name}: has no model; name one with --model, or `models` in a config"
            )
        if camera.address.path:
            with VideoFile(camera.address.path):
                pass
        cameras.append(Camera(camera.name, camera.address, tuple(chosen.values()), camera.crop))
    return cameras


def prepare(cameras: list[Camera]) -> None:
    """Compiled here, with a word to the user, the kernels only have to load in the encoders."""
    Analyzer(list({model for camera in cameras for model in camera.models}), "").warm_up()
