"""The `doctor` command, which checks the install, a config, its models and its cameras."""

import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import metadata
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli.options import ConfigFile
from streamer.errors import StreamerError

if TYPE_CHECKING:
    from streamer.live.cameras import Camera
    from streamer.live.config import CameraConfig, Config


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
    if not (path := config or (Path(file) if file else None)):
        raise typer.Exit(2 * failed)
    settings, cameras = read_config(path), dict[str, "Camera"]()
    failed |= not _report(str(path), partial(_config, settings, cameras))
    with ThreadPoolExecutor(16) as pool:
        trials = [pool.submit(_camera, each, cameras.get(each.name)) for each in settings.cameras]
        working = [
            _report(camera.name, trial.result)
            for camera, trial in zip(settings.cameras, trials, strict=True)
        ]
    raise typer.Exit(2 if failed else int(not all(working)))


def _report(subject: str, check: Callable[[], str | list[str]]) -> bool:
    """A check gives what it found, or a list of that and some warnings, or raises its failure."""
    from streamer.events.writers import printable

    try:
        found = check()
        mark, (text, *warnings) = "ok  ", [found] if isinstance(found, str) else found
    except (StreamerError, ImportError) as error:
        mark, text, warnings = "FAIL", str(error), []
    for each, line in (mark, text), *(("warn", warning) for warning in warnings):
        print(printable(f"{each}  {subject}: {line}"), flush=True)
    return mark != "FAIL"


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
        return f"not installed, which only the recipes `accurate` and `words` need; {INSTALL_HINT}"
    return f"{runtimes[0]}, on {choose_device('cuda' if 'gpu' in runtimes[0] else 'cpu')}"


def _config(config: "Config", loaded: dict[str, "Camera"]) -> str:
    """Check the config, and add to `loaded` its cameras with their models."""
    from streamer.events.endpoints import check_exposure
    from streamer.jobs.runtime import Runtime
    from streamer.live.cameras import load_cameras, prepare

    check_exposure(config.publish, config.keys, config.insecure)
    prepare(cameras := load_cameras(config, Runtime.of_user()))
    loaded |= {camera.name: camera for camera in cameras}
    models = sorted({model.id for camera in cameras for model in camera.models})
    return f"{len(cameras)} cameras; models {', '.join(models)}"


def _camera(config: "CameraConfig", loaded: "Camera | None") -> list[str]:
    """A camera is tried even if its models could not be loaded."""
    from streamer.jobs.runtime import Runtime
    from streamer.live.trial import try_camera

    parts, runtime = (loaded.parts, loaded.runtime) if loaded else ((), Runtime())
    (width, height), rate, warnings = try_camera(config.address, parts, runtime)
    return [f"{width}×{height}, {rate:.0f} frames a second", *warnings]
