"""The routes of the Events page: what the history holds, and each camera's timeline."""

import time
from contextlib import suppress
from typing import Annotated, Any

import msgspec
import numpy as np
from starlette.routing import Route

from streamer.alerts.rules import OFFLINE, TAMPERED
from streamer.errors import StreamerError
from streamer.history import charts, reviewing
from streamer.history.queries import open_history
from streamer.web.api import get
from streamer.web.camera_states import CameraRecord, camera_states
from streamer.web.routes import events_alerts
from streamer.web.site import Site

_Time = Annotated[float, msgspec.Meta(ge=-1e11, le=1e11)]
_LONGEST_SPAN = 366 * 86400


class _Span(msgspec.Struct):
    camera: str
    start: _Time
    end: _Time
    columns: Annotated[int, msgspec.Meta(ge=1, le=4000)] = 600

    def __post_init__(self) -> None:
        if not 1 <= self.end - self.start <= _LONGEST_SPAN:
            raise ValueError("a timeline lasts from a second to a year")


def routes(site: Site) -> list[Route]:
    if not (site.watcher or site.history):
        return []
    states = site.watcher and site.service(camera_states)

    def overview() -> dict[str, Any]:
        cameras = [each.camera.name for each in site.watcher.cameras] if site.watcher else []
        counts, latest = [], None
        if site.history:
            with open_history(site.history) as history:
                cameras += history.cameras()
                counts = [each._asdict() for each in reviewing.counts(history)]
                latest = None if site.watcher else charts.last_seen(history)
        return {
            "now": time.time(),
            "latest": latest,
            "has_history": bool(site.history),
            "cameras": list(dict.fromkeys(cameras)),
            "counts": counts,
        }

    def timeline(span: _Span) -> dict[str, Any]:
        chart, latest = charts.Chart(span.start, span.end, span.columns), None
        if site.history:
            with open_history(site.history) as history:
                charts.fill_chart(chart, history, span.camera)
                latest = charts.last_seen(history, span.camera)
        elif states and (record := states.find(span.camera)):
            _fill_from_memory(chart, record)
        marks = {"alerts": chart.alerts, "outages": chart.outages}
        found = {name: [mark._asdict() for mark in each] for name, each in marks.items()}
        return found | {"now": time.time(), "latest": latest, "rows": chart.rows()}

    return [get("/overview", overview), get("/timeline", timeline), *events_alerts.routes(site)]


def _fill_from_memory(chart: charts.Chart, record: CameraRecord) -> None:
    origin = record.origin
    for place, label, runs in record.runs(chart.start - origin):
        chart.add(*place, label, np.c_[origin + np.array(runs), np.ones(len(runs))])
    for start, end, cause in record.outages(chart.start - origin):
        if origin + start < chart.end:
            chart.outages.append(charts.Mark(origin + start, origin + end, 1, cause))


def known_labels(site: Site) -> dict[str, list[str]]:
    """These get their colours first, so that the colours depend on no order of arrival."""
    cameras = [each.camera for each in site.watcher.cameras] if site.watcher else []
    models = {model for camera in cameras for model in camera.models}
    labels = {label for model in models for label in model.classes}
    alarming = {each.label for camera in cameras for each in camera.bindings if each.thresholds}
    if site.history and not site.watcher:
        with suppress(StreamerError), open_history(site.history) as history:
            alarming = {each.label for each in reviewing.counts(history)} - {OFFLINE, TAMPERED}
            labels = charts.recent_labels(history)
    return {"labels": sorted(labels), "alarming": sorted(alarming)}
