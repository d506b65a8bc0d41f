"""`demo`."""

import contextlib
import signal
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.cli.options import Web

if TYPE_CHECKING:
    from streamer.jobs.runtime import Runtime

_CLIPS_PER_CLASS = 6
_SHOW = [("rain", 4.0), ("snow", 4.0), ("traffic", 4.0), ("test card", 4.0)]
_ALERT = "snow"
_WEB_SCENES = {
    "High Street": [("traffic", 14.0), ("rain", 9.0), ("traffic", 7.0)],
    "Market Square": [("snow", 8.0), ("test card", 6.0), ("snow", 9.0), ("rain", 7.0)],
    "Bridge Road": [("rain", 11.0), ("traffic", 13.0), ("snow", 6.0)],
}
_WEB_ROUNDS = 20


def demo(web: Web = None) -> None:
    """Show the whole thing working, with no download and no camera."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory(prefix="streamer-demo-") as name,
        contextlib.suppress(KeyboardInterrupt),
    ):
        folder = Path(name)
        _train(folder)
        if web:
            _show_web_app(folder, web)
        else:
            history = Path(tempfile.mkdtemp(prefix="streamer-demo-history-"))  # it is to stay
            _show_labels(folder, history)
            _show_faces(folder / "face.mp4")
            _show_alerts(history)
    _say("\nNext, with a subfolder of clips for each class: streamer train FOLDER -o my.model")


def _train(folder: Path) -> None:
    from streamer.cli import footage
    from streamer.cli.display import Bars, print_report
    from streamer.training.commands import train

    _say(
        f"1. Drawing synthetic footage: {_CLIPS_PER_CLASS} clips each of {', '.join(footage.CLASSES)}."
    )
    footage.write_classes(folder / "clips", _CLIPS_PER_CLASS, seconds=3)
    _say("\n2. Training on it, as `streamer train` does.")
    model = train(folder / "clips", folder / "demo.model", jobs=1, progress=Bars())
    assert model.held_out
    print_report(model.held_out, "Held-out accuracy")


def _show_labels(folder: Path, history: Path) -> None:
    from streamer.alerts.rules import Rule
    from streamer.cli import footage
    from streamer.events.subscriber import subscribe
    from streamer.events.types import Status
    from streamer.events.writers import table_line
    from streamer.live.cameras import load_cameras
    from streamer.live.config import CameraConfig, Config
    from streamer.live.watcher import Watcher

    scenes = ", ".join(f"{seconds:g} s of {scene}" for scene, seconds in _SHOW)
    _say(f"\n3. Watching new footage as if it were a camera: {scenes} (never taught).")
    footage.write_clip(show := folder / "show.mp4", _SHOW, seed=1000)
    config = Config(
        cameras=(CameraConfig("demo", str(show)),),
        models=str(folder / "demo.model"),
        publish="tcp://127.0.0.1:*",
        history=str(history),
        alerts=(Rule(label=_ALERT),),
    )
    with (
        Watcher(config, load_cameras(config, _runtime())) as watcher,
        subscribe(watcher.endpoint) as events,
    ):
        _say(f"   These labels reach a ZeroMQ subscriber from {watcher.endpoint}:")

        def listen() -> None:
            for event in events:
                if event.kind == "window":
                    _say("   " + table_line(event).decode().rstrip())
                if isinstance(event, Status) and event.state == "offline":
                    return

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        while not watcher.done:
            watcher.step()
        listener.join(2)


def _show_faces(clip: Path) -> None:
    from streamer.analysis.analyzer import analyze_file
    from streamer.cli import footage
    from streamer.events.writers import table_line
    from streamer.tasks.model import Model

    _say("\n4. The shipped `pose` model, on scikit-image's sample portrait sliding past:")
    footage.write_frames(clip, footage.portrait_frames(seconds=4))
    for event in analyze_file([Model.load("pose").assigned()], clip, "portrait", _runtime()):
        _say("   " + table_line(event).decode().rstrip())


def _show_alerts(folder: Path) -> None:
    from streamer.history.queries import open_history

    _say(f"\n5. That camera also had `--alert {_ALERT} --history FOLDER`. Open what it saved:")
    with open_history(folder) as history:
        for alert in (each.event for each in history.alerts()):
            _say(f"   ALERT    {alert.rule}, from {alert.start:g} s to {alert.end:g} s")
            _say(f"   picture  {alert.picture}\n   clip     {alert.clip}")


def _show_web_app(folder: Path, address: str) -> None:
    from streamer.alerts.rules import Rule
    from streamer.cli import footage
    from streamer.cli.watch import run_watcher
    from streamer.labels import UNKNOWN
    from streamer.live.config import CameraConfig, Config

    _say(
        "\n3. Drawing new footage for four cameras, to play for ten minutes. Ctrl-C ends the show early."
    )
    cameras = []
    for seed, (name, scenes) in enumerate(_WEB_SCENES.items(), 1000):
        footage.write_clip(path := folder / f"{seed}.mp4", scenes, seed)
        cameras.append(CameraConfig(name, str(path), models=str(folder / "demo.model")))
    footage.write_frames(path := folder / "face.mp4", footage.portrait_frames(30))
    cameras.append(CameraConfig("Front door", str(path), models="pose"))
    for camera in cameras:
        footage.repeat(Path(str(camera.url)), _WEB_ROUNDS)
    config = Config(
        cameras=tuple(cameras),
        publish="tcp://127.0.0.1:*",
        web=address,
        training_folder=str(folder / "clips"),
        history=str(folder / "history"),
        state=str(folder / "state"),
        alerts=(
            Rule(label=_ALERT, cooldown=5),
            Rule(label=UNKNOWN, name="never seen before", model="demo"),
        ),
    )
    run_watcher(lambda: config, _runtime(), quiet=True)


def _runtime() -> "Runtime":
    """The demo downloads nothing, so it finds faces with the built-in detector unless told otherwise."""
    from streamer.faces.detection import CASCADE
    from streamer.jobs.runtime import Runtime

    return Runtime(detector=Runtime.of_user().detector or CASCADE)


def _say(text: str) -> None:
    print(text, flush=True)
