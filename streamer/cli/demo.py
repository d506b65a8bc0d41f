"""`demo`."""

import logging
import os
import tempfile
import threading
from pathlib import Path

log = logging.getLogger(__name__)

_CLIPS_PER_CLASS = 6
_SHOW = [("rain", 4.0), ("snow", 4.0), ("traffic", 4.0), ("test card", 4.0)]


def demo() -> None:
    """Show the whole thing working, with no download and no camera."""
    from streamer.batch.lesson import plan_lesson
    from streamer.batch.training import train
    from streamer.batch.workers import Workers
    from streamer.cli import footage
    from streamer.cli.display import Bars, print_report
    from streamer.events.subscriber import subscribe
    from streamer.events.types import Status
    from streamer.events.writers import table_line
    from streamer.live.config import CameraConfig, Config
    from streamer.live.station import Station, load_cameras

    with tempfile.TemporaryDirectory(prefix="streamer-demo-") as name:
        names = ", ".join(footage.CLASSES)
        clips, show = Path(name, "clips"), Path(name, "show.mp4")
        _say(f"1. Drawing synthetic footage: {_CLIPS_PER_CLASS} clips each of {names}.")
        footage.write_classes(clips, _CLIPS_PER_CLASS, seconds=3)
        footage.write_clip(show, _SHOW, seed=1000)

        _say("\n2. Training on it, as `streamer train` does.")
        model = train(clips, plan_lesson(), Workers(), Bars())
        assert model.held_out
        print_report(model.held_out, "Held-out accuracy")

        scenes = ", ".join(f"{seconds:g} s of {scene}" for scene, seconds in _SHOW)
        _say(f"\n3. Watching new footage as if it were a camera: {scenes} (never taught).")
        model.save(Path(name, "demo.model"))
        camera = CameraConfig("demo", str(show), models=str(Path(name, "demo.model")))
        config = Config(cameras=(camera,), publish="tcp://127.0.0.1:*")
        with (
            Station(config, load_cameras(config)) as station,
            subscribe(station.endpoint) as events,
        ):
            _say(f"   These labels reach a ZeroMQ subscriber from {station.endpoint}:")

            def listen() -> None:
                for event in events:
                    if event.kind == "window":
                        _say("   " + table_line(event).decode().rstrip())
                    if isinstance(event, Status) and event.state == "offline":
                        return

            listener = threading.Thread(target=listen, daemon=True)
            listener.start()
            while not station.done:
                station.step()
            listener.join(2)
        _show_faces(Path(name, "face.mp4"))
    _say("\nNext, with a subfolder of clips for each class: streamer train FOLDER -o my.model")


def _show_faces(clip: Path) -> None:
    from streamer.cli import footage
    from streamer.events.writers import table_line
    from streamer.faces.detection import CASCADE, VARIABLE
    from streamer.tasks.model import Model

    os.environ.setdefault(VARIABLE, CASCADE)  # the one detector that needs no download
    _say("\n4. The shipped `pose` model, on scikit-image's sample portrait sliding past:")
    footage.write_frames(clip, footage.portrait_frames(seconds=4))
    for event in Model.load("pose").score(clip):
        event.source = "portrait"
        _say("   " + table_line(event).decode().rstrip())


def _say(text: str) -> None:
    print(text, flush=True)
