"""The routes through which a camera's zones are drawn."""

import threading
from typing import Any

import msgspec
from starlette.routing import Route

from streamer.errors import StreamerError
from streamer.live.cameras import Camera
from streamer.live.drawn_zones import Drawing, read_drawings, write_drawings
from streamer.web.api import NotFound, get, post
from streamer.web.site import Site

_SMALLEST, _LONGEST_NAME = 0.02, 60


class _Named(msgspec.Struct):
    camera: str


class _Saving(_Named):
    drawing: Drawing


class _Zones:
    def __init__(self, site: Site) -> None:
        assert site.watcher and site.reload and site.zones_file
        self._watcher, self._reload, self._file = site.watcher, site.reload, site.zones_file
        self._saving = threading.Lock()

    def _camera(self, name: str) -> Camera:
        if (watched := self._watcher.find(name)) is None:
            raise NotFound(f"No camera is named {name}")
        return watched.camera

    def describe(self, named: _Named) -> dict[str, Any]:
        camera = self._camera(named.camera)
        drawing = read_drawings(self._file).get(camera.name, Drawing())
        drawn = {(zone.name, zone.crop) for zone in drawing.zones}
        zones = [
            {
                "name": name,
                "crop": crop,
                "models": [part.model.name for part in camera.parts if part.zone == name],
                "is_drawn": (name, crop) in drawn,
            }
            for name, crop in dict.fromkeys((p.zone, p.crop) for p in camera.parts if p.zone)
        ]
        models = {model.name for each in self._watcher.cameras for model in each.camera.models}
        return {
            "zones": zones,
            "models": sorted(models),
            "usual": list(dict.fromkeys(model.name for model in camera.models)),
            "keeps_whole": drawing.keeps_whole,
            "has_whole": not drawing.keeps_whole or any(not part.zone for part in camera.parts),
        }

    def save(self, saving: _Saving) -> dict[str, Any]:
        """The zones run when this returns. If the cameras refuse them, the old ones are put back."""
        with self._saving:
            _check(saving.drawing, self.describe(saving))
            before = read_drawings(self._file)
            after = before | {saving.camera: saving.drawing}
            try:
                write_drawings(
                    self._file, {k: each for k, each in after.items() if each != Drawing()}
                )
            except StreamerError as error:
                advice = "set `state` in the config to a folder that watch may write to"
                raise StreamerError(f"{error}; {advice}") from None
            try:
                self._reload().result()
            except BaseException:
                write_drawings(self._file, before)
                raise
        return self.describe(saving)


def _check(drawing: Drawing, now: dict[str, Any]) -> None:
    names = {zone["name"] for zone in now["zones"] if not zone["is_drawn"]}
    for zone in drawing.zones:
        if zone.name in names:
            raise StreamerError(f"Two zones are named {zone.name}")
        if len(zone.name) > _LONGEST_NAME or not zone.name.isprintable():
            raise StreamerError(
                f"A zone's name is plain text of at most {_LONGEST_NAME} characters"
            )
        if min(zone.crop[2:]) < _SMALLEST:
            raise StreamerError(f"The zone {zone.name} is too small to be labelled")
        if isinstance(zone.models, str) or not zone.models or set(zone.models) - set(now["models"]):
            raise StreamerError(f"Give the zone {zone.name} some of {', '.join(now['models'])}")
        names.add(zone.name)


def routes(site: Site) -> list[Route]:
    zones = _Zones(site)
    return [get("/zones", zones.describe), post("/zones", zones.save)]
