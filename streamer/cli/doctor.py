"""`doctor`."""

import platform
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli.options import ConfigFile
from streamer.errors import StreamerError

if TYPE_CHECKING:
    from streamer.live.config import CameraConfig, Config

_CAMERA_PATIENCE = 20.0


def doctor(
    file: Annotated[
        str | None, typer.Argument(metavar="[CONFIG]", help="The same as --config.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Check the install, and a config with each of its models and cameras."""
    from pathlib import Path

    from streamer.live.config import read_config

    failed = not all(
        [
            _report("libraries", _libraries),
            _report("kernels", _kernels),
            _report("deep features", _deep),
        ]
    )
    if path := config or (Path(file) if file else None):
        settings = read_config(path)
        failed |= not _report(str(path), partial(_config, settings))
        with ThreadPoolExecutor(16) as pool:
            probes = [(camera.name, pool.submit(_camera, camera)) for camera in settings.cameras]
            working = [_report(name, probe.result) for name, probe in probes]
        raise typer.Exit(2 if failed else int(not all(working)))
    raise typer.Exit(2 * failed)


def _report(subject: str, check: Callable[[], str]) -> bool:
    from streamer.events.writers import printable

    try:
        passed, text = True, check()
    except (StreamerError, ImportError) as error:
        passed, text = False, str(error)
    print(printable(f"{'ok  ' if passed else 'FAIL'}  {subject}: {text}"), flush=True)
    return passed


def _installed(*names: str) -> Iterator[str]:
    for name in names:
        try:
            yield f"{name} {metadata.version(name)}"
        except metadata.PackageNotFoundError:
            continue


def _libraries() -> str:
    if clashing := list(_installed("opencv-python", "opencv-contrib-python")):
        raise StreamerError(
            f"{clashing[0]} can hang beside PyAV; uninstall it, then reinstall opencv-python-headless"
        )
    return ", ".join(
        [
            f"Python {platform.python_version()}",
            *_installed("streamer", "av", "numba", "numpy", "pyzmq"),
        ]
    )


def _kernels() -> str:
    from streamer.compiled.jit import cache_folder
    from streamer.geometry import distances, lane_factors

    if abs(distances([[[4.0]]], [[[1.0]]], "jeffrey").item() ** 2 - 1.125) > 1e-9:
        raise StreamerError("they give wrong answers on this machine")
    if not (folder := cache_folder(lane_factors.inverses)):
        raise StreamerError(
            "no folder is writable, so they compile on every run; set NUMBA_CACHE_DIR"
        )
    return f"cached in {folder}"


def _deep() -> str:
    from streamer.deep.devices import INSTALL_HINT, choose_device

    runtimes = list(_installed("onnxruntime", "onnxruntime-gpu"))
    if len(runtimes) > 1:
        raise StreamerError(
            f"{' and '.join(runtimes)} overwrite each other; uninstall both, then install one"
        )
    if not runtimes:
        return f"not installed, which only the `accurate` recipe needs; {INSTALL_HINT}"
    return f"{runtimes[0]}, on {choose_device('cuda' if 'gpu' in runtimes[0] else 'cpu')}"


def _config(config: "Config") -> str:
    from streamer.events.endpoints import check_exposure
    from streamer.live.cameras import load_cameras, prepare

    check_exposure(config.publish, config.keys, config.insecure)
    prepare(cameras := load_cameras(config))
    models = sorted({model.id for camera in cameras for model in camera.models})
    return f"{len(cameras)} cameras; models {', '.join(models)}"


def _camera(camera: "CameraConfig") -> str:
    from streamer.processes import Vitals
    from streamer.video.cameras import live_frames
    from streamer.video.frames import Frame
    from streamer.video.hops import Notice
    from streamer.video.timeline import frame_rate

    frames = list[float]()
    deadline = time.monotonic() + _CAMERA_PATIENCE
    for item in live_frames(camera.address, Vitals()):
        if isinstance(item, Notice) and item.state != "online" and len(frames) < 2:
            raise StreamerError(item.detail)
        if isinstance(item, Frame):
            frames.append(item.time)
            width, height = item.size
        if frames and (frames[-1] >= frames[0] + 1 or time.monotonic() > deadline):
            break
    return f"{width}×{height}, {frame_rate(frames):.0f} frames a second"
