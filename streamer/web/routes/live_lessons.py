"""The routes through which a moment of a camera's last minute becomes a lesson."""

import secrets
import threading
from typing import Any, NamedTuple

import msgspec
from starlette.routing import Route

from streamer.errors import StreamerError
from streamer.history.evidence import cut_file
from streamer.live.cameras import Camera
from streamer.live.evidence import cut_camera
from streamer.tasks.model import Part
from streamer.teaching.course import Course
from streamer.teaching.lessons import Origin
from streamer.video.clips import Clip
from streamer.video.hops import View
from streamer.video.writing import JpegWriter
from streamer.web.api import NotFound, post
from streamer.web.camera_states import camera_states
from streamer.web.routes.models import teaching_of
from streamer.web.site import Site

_MOST_HELD = 8
_SHORTEST = 2.0


class _Choosing(msgspec.Struct):
    camera: str
    model: str | None = None
    zone: str | None = None
    time: float | None = None
    """A Unix time. With none, the latest moment that has been labelled is meant."""


class _Teaching(msgspec.Struct):
    moment: str
    label: str


class _Held(NamedTuple):
    course: Course
    clip: Clip
    start: float
    end: float
    origin: Origin


def teachable_parts(camera: Camera) -> list[Part]:
    return [part for part in camera.parts if part.model.labeller.is_teachable and part.model.path]


class _Moments:
    """A moment's footage is copied when it is chosen, so it cannot expire while a label is typed."""

    def __init__(self, site: Site) -> None:
        self._site, self._lock = site, threading.Lock()
        self._held: dict[str, _Held] = {}

    def choose(self, choice: _Choosing) -> dict[str, Any]:
        site = self._site
        if not (site.watcher and (record := site.service(camera_states).find(choice.camera))):
            raise NotFound(f"No camera is named {choice.camera}")
        camera, origin = record.watched.camera, record.origin
        named = [p for p in camera.parts if (p.model.name, p.zone) == (choice.model, choice.zone)]
        part = (named or teachable_parts(camera) or camera.parts)[0]
        course = site.service(teaching_of).course(part.model.id, camera.name)
        if course.refusal:
            raise StreamerError(course.refusal)
        length = max(part.model.labeller.recipe.window, _SHORTEST)
        end = record.watched.coverage.seen_until
        end = end if choice.time is None else min(choice.time - origin + length / 2, end)
        start, middle = max(end - length, 0), end - length / 2
        if end <= 0:
            raise StreamerError("Nothing had been labelled by then")
        if camera.address.path:
            clip = cut_file(camera.address.path, start, end, middle)
        else:
            clip = cut_camera(site.watcher.preview_endpoint(record.watched), start, end, middle)
        if not clip.start <= middle <= clip.end:
            raise StreamerError("There is no footage of that moment; only the last minute is kept")
        source = Origin(camera.name, origin + start, part.zone, part.crop)
        with self._lock:
            self._held[key := secrets.token_hex(8)] = _Held(course, clip, start, end, source)
            self._held = dict(list(self._held.items())[-_MOST_HELD:])
        return {
            "moment": key,
            "time": origin + middle,
            "model": course.name,
            "zone": part.zone,
            "classes": course.classes(),
            "picture": JpegWriter()(clip.picture(middle, View(640, 640, "picture", 1, part.crop))),
        }

    def teach(self, teaching: _Teaching) -> dict[str, Any]:
        if (held := self._held.get(teaching.moment)) is None:
            raise NotFound("That moment is no longer held; choose it again")
        lesson = held.course.add(held.clip, held.start, held.end, held.origin, teaching.label)
        return {"model": held.course.name, "id": lesson.id, "label": lesson.label}


def routes(site: Site) -> list[Route]:
    moments = _Moments(site)
    return [post("/moment", moments.choose), post("/teach", moments.teach)]
