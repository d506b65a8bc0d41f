"""The routes of a history's alerts: listing them, showing why each fired, and judging them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
from starlette.routing import Route

from streamer.errors import StreamerError
from streamer.history import blocks, reviewing
from streamer.history.evidence import MARGIN, clip_facts
from streamer.history.queries import History, StoredAlert, open_history
from streamer.teaching.course import Course
from streamer.teaching.lessons import Origin
from streamer.userfiles import file_stamp
from streamer.web.api import NotFound, get, post
from streamer.web.routes import events_media
from streamer.web.routes.models import teaching_of
from streamer.web.site import Site

_SHOWN_FIELDS = (
    "id",
    "rule",
    "label",
    "score",
    "task",
    "model",
    "zone",
    "reason",
    "threshold",
    "crop",
)
_LONGEST_TRACE = 60


class _Listing(reviewing.Selection):
    limit: Annotated[int, msgspec.Meta(ge=1, le=500)] = 60


class _Batch(msgspec.Struct):
    batch: Annotated[int, msgspec.Meta(ge=2, le=1 << 62)]


class _One(msgspec.Struct):
    id: str


class _Marking(_One):
    reviewed: bool | None = None
    kept: bool | None = None


class _Judging(_One):
    is_right: bool | None
    """None takes the verdict back, with its lesson."""
    label: str | None = None
    """What it really was. With none, the model's classes may settle that."""


class _Alerts:
    def __init__(self, site: Site, folder: Path) -> None:
        self._site, self._folder = site, folder

    @contextmanager
    def _opened(self, alert_id: str) -> Iterator[tuple[History, StoredAlert]]:
        with open_history(self._folder) as history:
            if not (found := history.alerts_where("WHERE id = ?", alert_id)):
                raise NotFound("The history does not hold that alert, or no longer does")
            yield history, found[0]

    def newest(self, listing: _Listing) -> list[dict[str, Any]]:
        with open_history(self._folder) as history:
            return [_card(history, a) for a in reviewing.newest(history, listing, listing.limit)]

    def review_all(self, selection: reviewing.Selection) -> dict[str, int]:
        with open_history(self._folder) as history:
            return dict(
                zip(("count", "batch"), reviewing.review_all(history, selection), strict=True)
            )

    def unreview(self, asked: _Batch) -> None:
        with open_history(self._folder) as history:
            reviewing.unreview(history, asked.batch)

    def details(self, asked: _One) -> dict[str, Any]:
        with self._opened(asked.id) as (history, alert):
            origin, clip = alert.start - alert.event.start, None
            first, last = (
                alert.start - MARGIN,
                min(alert.end + MARGIN, alert.start + _LONGEST_TRACE),
            )
            if alert.event.clip:
                with suppress(StreamerError):
                    start, seconds, is_plain = clip_facts(Path(alert.event.clip))
                    first, last = origin + start, origin + start + seconds
                    clip = {"start": first, "seconds": seconds, "is_plain": is_plain}
            windows = list(_trace(history, alert, first, last))
            return _card(history, alert) | {
                "clip": clip,
                "window": history.folder.window_of(asked.id),
                "trace": {"start": first, "end": last, "windows": windows},
            }

    def mark(self, asked: _Marking) -> dict[str, Any]:
        with self._opened(asked.id) as (history, _):
            if asked.reviewed is not None:
                history.mark(asked.id, "reviewed", asked.reviewed)
            if asked.kept is not None:
                history.mark(asked.id, "kept", asked.kept)
            return _card(history, history.alert(asked.id))

    def _course(self, alert: StoredAlert) -> Course:
        """Raises StreamerError with the reason why a verdict on this alert can teach nothing."""
        if not (model := alert.event.model):
            raise StreamerError("This alert is about the camera, so no model learns from it.")
        try:
            course = self._site.service(teaching_of).course(model, alert.camera)
        except StreamerError as error:
            raise StreamerError(f"{error}. Give it to `review` with --model to teach it.") from None
        if course.refusal:
            raise StreamerError(course.refusal)
        return course

    def lesson(self, asked: _One) -> dict[str, Any]:
        """What has been taught from an alert, and what could be."""
        with self._opened(asked.id) as (_, alert):
            try:
                course = self._course(alert)
            except StreamerError as error:
                return {"refusal": str(error)}
        own = [{"label": each.label} for each in course.lessons() if each.origin.alert == asked.id]
        return {
            "model": course.name,
            "classes": course.classes(),
            "taught": own[0] if own else None,
        }

    def judge(self, asked: _Judging) -> dict[str, Any]:
        """The verdict is kept even where it cannot become a lesson, and the answer then says why."""
        with self._opened(asked.id) as (history, alert):
            outcome: dict[str, Any] = {"taught": None}
            try:
                outcome["model"] = (course := self._course(alert)).name
                if asked.label is None:
                    course.withdraw(asked.id)
                if asked.is_right is not None:
                    outcome["taught"] = {"label": _teach(course, alert, asked)}
            except StreamerError as error:
                if asked.label is not None:
                    raise
                outcome["refusal"] = str(error)
            reviewing.record_verdict(history, asked.id, asked.is_right, bool(outcome["taught"]))
            return outcome | {"alert": _card(history, history.alert(asked.id))}


def _teach(course: Course, alert: StoredAlert, asked: _Judging) -> str | None:
    if not alert.event.clip:
        raise StreamerError("This alert has no clip to learn from.")
    event, clip = alert.event, Path(alert.event.clip)
    start, seconds, _ = clip_facts(clip)
    first = max(event.start - start, 0)
    last = seconds if event.end is None else min(event.end - start, seconds)
    time = alert.start - event.start + start + first
    origin = Origin(alert.camera, time, event.zone or None, event.crop or None, event.id)
    verdict: dict[str, Any] = {"said": event.label, "is_right": asked.is_right}
    return course.add(clip, first, last, origin, asked.label, **verdict).label


def _card(history: History, alert: StoredAlert) -> dict[str, Any]:
    event = alert.event.to_dict()
    return {name: event.get(name) for name in _SHOWN_FIELDS} | {
        "camera": alert.camera,
        "start": alert.start,
        "end": None if math.isinf(alert.end) else alert.end,
        "reviewed": alert.reviewed,
        "kept": alert.kept,
        "is_right": reviewing.verdict_on(history, alert.event.id),
        "picture": (alert.event.picture and file_stamp(Path(alert.event.picture))) or None,
        "has_clip": bool(alert.event.clip),
    }


def _trace(history: History, alert: StoredAlert, first: float, last: float) -> Iterator[Any]:
    """What the alert's model said through its clip. Each window has the time around its middle."""
    for series in history.series(alert.camera, first - MARGIN, last):
        if (series.model, series.zone) != (alert.event.model, alert.event.zone or None):
            continue
        for window, own in zip(series.windows, blocks.own_starts(series.windows), strict=True):
            if window["end"] <= first:
                continue
            early = (own - window["start"]) / 2
            has_box = not (
                window["track"] or math.isnan(window["box"][0])
            )  # a face's fits one frame
            yield {
                "start": float(own - early),
                "end": float(window["end"] - early),
                "label": series.names[window["label"]][0],
                "strength": float(window["score" if math.isnan(window["level"]) else "level"]),
                "box": window["box"].tolist() if has_box else None,
            }


def routes(site: Site) -> list[Route]:
    if not site.history:
        return []
    alerts = _Alerts(site, site.history)
    return [
        get("/alerts", alerts.newest),
        post("/review", alerts.review_all),
        post("/unreview", alerts.unreview),
        get("/alerts/{id}", alerts.details),
        get("/alerts/{id}/lesson", alerts.lesson),
        post("/alerts/{id}/mark", alerts.mark),
        post("/alerts/{id}/verdict", alerts.judge),
        *events_media.routes(site, site.history),
    ]
