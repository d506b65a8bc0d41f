"""Saving the clips of live alerts, which must wait for the footage that follows them."""

import copy
import logging
import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from streamer.errors import InputError
from streamer.events.types import Alert, Event, Window
from streamer.history.evidence import ClipPlan, Cutter, save_evidence
from streamer.history.folder import HistoryFolder
from streamer.live.previews import fetch_runs
from streamer.live.supervisor import Supervisor
from streamer.video.clips import Clip, remux

log = logging.getLogger(__name__)

_REORDERING = 0.3
"""Seconds after which all the packets of a moment have come."""
_LONGEST_FINISH = 5.0


@dataclass
class _Case:
    plan: ClipPlan
    saving: Future[None]
    is_final: bool = False
    """Whether the clip being saved is the whole one."""


class EvidenceKeeper:
    """Saves a first clip and picture as an alert begins, and the whole ones when they can be had.

    The first ones are what remains if `watch` is killed. All is done in other threads.
    """

    def __init__(
        self, folder: HistoryFolder, supervisor: Supervisor, release: Callable[[Alert], None]
    ) -> None:
        self._folder, self._supervisor, self._release = folder, supervisor, release
        self._cases: dict[str, _Case] = {}
        self._threads = ThreadPoolExecutor(2)

    def follow(self, window: Window) -> None:
        for case in self._cases.values():
            if case.plan.alert.source == window.source:
                case.plan.follow(window)

    def take(self, alert: Alert, cause: Event | None) -> None:
        """Release an alert's beginning at once, and its end when its clip has been saved."""
        if alert.end is None:
            self._release(alert)
            plan = ClipPlan.of(alert, cause)
            self._cases[alert.id] = _Case(plan, self._save(plan, is_last=False))
        else:
            self._cases[alert.id].plan.alert = alert

    def step(self, is_hurried: bool = False) -> None:
        for case in list(self._cases.values()):
            alert = case.plan.alert
            if not case.saving.done():
                continue
            if not case.is_final:
                if is_hurried or self._reached(case.plan) >= case.plan.end + _REORDERING:
                    case.saving, case.is_final = self._save(case.plan, is_last=True), True
            elif alert.end is not None:
                del self._cases[alert.id]
                self._release(self._folder.with_evidence(alert))

    def _reached(self, plan: ClipPlan) -> float:
        """How far the camera's footage goes. No clip waits out an outage, which may last for days."""
        watched = self._supervisor.cameras.get(plan.alert.source)
        if watched is None or watched.coverage.closed:
            return math.inf
        return float(watched.capture.vitals.reached)

    def _save(self, plan: ClipPlan, is_last: bool) -> Future[None]:
        name = plan.alert.source
        watched = self._supervisor.cameras.get(name)
        endpoint = self._supervisor.preview_endpoint(name) if watched else None
        source: Path | Cutter = partial(cut_camera, endpoint)
        source = (watched and watched.camera.address.path) or source
        saving = self._threads.submit(save_evidence, self._folder, copy.copy(plan), source, is_last)
        saving.add_done_callback(_report_fault)
        return saving

    def close(self) -> None:
        """Save what there is of every clip, and release every ending."""
        for _ in "first", "whole":
            wait([case.saving for case in self._cases.values()], _LONGEST_FINISH / 2)
            self.step(is_hurried=True)
        self._threads.shutdown(wait=False, cancel_futures=True)
        for case in self._cases.values():
            self._release(self._folder.with_evidence(case.plan.alert))


def _report_fault(saving: Future[None]) -> None:
    if not saving.cancelled() and (error := saving.exception()):
        log.error("A clip could not be saved: %r", error)


def cut_camera(endpoint: str | None, start: float, end: float, moment: float) -> Clip:
    if endpoint is None:
        raise InputError("the camera is no longer watched")
    return remux(fetch_runs(endpoint, start, end), moment)
