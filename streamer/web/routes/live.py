"""The routes of the Live page: each camera's state, with a picture and the boxes that fit it."""

import asyncio
import time
from typing import Any, Literal

import msgspec
from msgspec import UNSET
from starlette.routing import Route

from streamer.events.types import Window
from streamer.live.previews import Moments
from streamer.web.api import post
from streamer.web.camera_states import CameraRecord, camera_states
from streamer.web.pictures import Pictures
from streamer.web.routes import live_lessons, live_zones
from streamer.web.site import Site

_STRIP_SECONDS = 60
_SHOWN_FIELDS = "task", "label", "score", "track", "zone", "level", "reason"
_WHOLE = 0, 0, 1, 1


class _Looking(msgspec.Struct):
    cameras: list[str] = []
    """Those in view. Of the others, only the name and the health are wanted."""
    side: Literal[320, 480, 640, 960, 1280] = 480
    is_enlarged: bool = False
    is_whole: bool = False
    """Whether pictures are to show the whole frame, whatever the camera's crop."""


def routes(site: Site) -> list[Route]:
    if not site.watcher:
        return []
    states, pictures = site.service(camera_states), Pictures(site.watcher)

    async def describe(record: CameraRecord, looking: _Looking) -> dict[str, Any]:
        crop = None if looking.is_whole else record.watched.camera.crop
        moment, jpeg = None, b""
        windows = list(record.current())  # before the picture, since more may come meanwhile
        if record.health() not in {"offline", "stalled"}:
            is_lively = any(each.track or (each.level or 0) > 1 for each in windows)
            is_calm = not (looking.is_enlarged or is_lively or record.open_alerts)
            calm = [each.label for each in windows] if is_calm else None
            reply = await pictures.labelled(record.watched, looking.side, crop, calm)
            moment, jpeg = reply.time if reply.picture else None, reply.picture
        return _details(record, windows, moment) | {"picture": jpeg, "view": crop or _WHOLE}

    async def state(looking: _Looking) -> dict[str, Any]:
        records, wanted = states.records(), set(looking.cameras)
        shown = {name: r for r in records if (name := r.watched.camera.name) in wanted}
        details = await asyncio.gather(*(describe(record, looking) for record in shown.values()))
        found = dict(zip(shown, details, strict=True))
        cameras = [found.get(record.watched.camera.name) or _summary(record) for record in records]
        return {"now": time.time(), "cameras": cameras}

    return [post("/state", state), *live_zones.routes(site), *live_lessons.routes(site)]


def _summary(record: CameraRecord) -> dict[str, Any]:
    alerts = [{"id": each.id, "rule": each.rule} for each in list(record.open_alerts.values())]
    return {"name": record.watched.camera.name, "health": record.health(), "alerts": alerts}


def _details(record: CameraRecord, windows: list[Window], moment: float | None) -> dict[str, Any]:
    summary, origin, camera = _summary(record), record.origin, record.watched.camera
    since = time.time() - origin - _STRIP_SECONDS
    windows = windows if summary["health"] == "online" else []
    rows: dict[tuple[str, str | None], dict[str, Any]] = {
        (part.model.name, part.zone): {} for part in camera.parts
    }
    for (model, zone), label, runs in record.runs(since):
        if (row := rows.get((model.rpartition("@")[0], zone))) is not None:
            row.setdefault(label, []).extend(runs)
    reach = Moments.of(camera.needs).lead / 2
    return summary | {
        "detail": record.detail,
        "origin": origin,
        "labelled": record.watched.coverage.seen_until,
        "moment": moment,
        "rate": record.frame_rate(),
        "delay": record.delay,
        "dropped": record.dropped,
        "windows": [_shown(each, _fits(each, moment, reach)) for each in windows],
        "rows": [
            {"model": name, "zone": zone, "runs": runs} for (name, zone), runs in rows.items()
        ],
        "outages": record.outages(since),
        "zones": {part.zone: part.crop for part in camera.parts if part.zone},
        "can_teach": bool(live_lessons.teachable_parts(camera)),
    }


def _fits(window: Window, moment: float | None, reach: float) -> bool:
    """Whether a window's box and heat map are true of the picture at this moment."""
    if moment is None:
        return False
    if window.box_time is UNSET:
        return window.start <= moment <= window.end
    return abs(window.box_time - moment) < reach + 1e-3


def _shown(window: Window, fits: bool) -> dict[str, Any]:
    names = *_SHOWN_FIELDS, *(("box", "heat") if fits else ())
    return {name: value for name in names if (value := getattr(window, name)) is not UNSET}
