"""The sink that keeps the cameras' events in a history."""

import logging
import math
import shutil
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from streamer.errors import NewerError, StreamerError
from streamer.events.types import Alert, Event, Status
from streamer.history.folder import HistoryFolder
from streamer.history.pending import PendingAlerts
from streamer.history.retention import HistorySettings, Retention
from streamer.history.schema import LOG_BYTES, Entry, connect
from streamer.history.writing import HistoryWriter

log = logging.getLogger(__name__)

_WRITING, _DROPPING, _LONGEST_CLOSE = 2.0, 60.0, 5.0
"""Seconds between writes, seconds between looks at the limits, and the longest wait at the end."""
_MOST_WAITING = 100_000


class Leftovers(NamedTuple):
    """What an earlier run did not finish."""

    undelivered: list[Alert]
    endings: list[Alert]
    """The ending events of the alerts that it left open, which have yet to be published."""


class HistorySink:
    """It writes in a thread of its own, so that no disk can delay a label.

    `origin_of` gives the Unix time at which a camera's media time began, and `has_webhook` tells
    whether a rule's alerts are to be kept until they are `delivered`.
    """

    def __init__(
        self,
        settings: HistorySettings,
        origin_of: Callable[[str], float],
        has_webhook: Callable[[str], bool],
    ) -> None:
        self.folder, self._settings = HistoryFolder(settings.path), settings
        self._origin_of, self._has_webhook = origin_of, has_webhook
        self.fault: str | None = None
        """Why events are not being kept, while that lasts."""
        self.leftovers: deque[Leftovers] = deque()
        """It gets one item, at once or as soon as the disk has room."""
        self.folder.make()
        self._pending, self._lock = PendingAlerts(self.folder.pending), threading.Lock()
        self._waiting: deque[Entry] = deque(maxlen=_MOST_WAITING)
        self._alerts: list[Entry] = []
        self._delivered: list[Alert] = []
        self._has_recovered = self._is_closing = False
        self._wake = threading.Event()
        try:
            with connect(self.folder) as database:
                self._recover(database)
        except StreamerError as error:
            # Cameras are still to be watched on a full disk, but any other fault needs mending.
            is_full = shutil.disk_usage(self.folder.path).free < LOG_BYTES
            if isinstance(error, NewerError) or not is_full:
                self._pending.close()
                raise
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def send(self, event: Event) -> None:
        if isinstance(event, Status) and event.state == "heartbeat":
            return
        origin = self._origin_of(event.source)
        if not isinstance(event, Alert):
            self._waiting.append(Entry(origin, event))
            return
        entry = Entry(origin, event, self._has_webhook(event.rule))
        with self._lock:
            self._pending.add(entry)
            self._alerts.append(entry)
        self._wake.set()

    def delivered(self, alert: Alert) -> None:
        """Note, from any thread, that an event need not be sent to its webhook again."""
        self._delivered.append(alert)
        self._wake.set()

    def close(self) -> None:
        self._is_closing = True
        self._wake.set()
        self._thread.join(_LONGEST_CLOSE)

    def _recover(self, database: sqlite3.Connection) -> None:
        if self._has_recovered:
            return
        writer = HistoryWriter(self.folder, database)
        with database:
            endings = writer.close_interrupted(self._pending.found, self._has_webhook)
            closed = {alert.id for alert in endings}
            owed = [e for e in writer.undelivered() if e.end is None or e.id not in closed]
        self.leftovers.append(Leftovers(owed, endings))
        self._has_recovered = True

    def _serve(self) -> None:
        is_last_try = False
        while not is_last_try:
            is_last_try = self._is_closing
            try:
                if not self._pending.is_in_place:
                    self._begin_anew()
                with connect(self.folder) as database:
                    self._recover(database)
                    if self._write_while_there(database):
                        break
            except (StreamerError, OSError) as error:
                self.fault = str(error).rpartition(": ")[2]
                self._pause()
        self._pending.close()

    def _begin_anew(self) -> None:
        self.folder.make()
        fresh = PendingAlerts(self.folder.pending)
        log.warning("%s: the history was removed, so it begins anew", self.folder.path)
        with self._lock:
            self._pending.close()
            self._pending = fresh

    def _pause(self) -> None:
        if not self._is_closing:
            self._wake.wait(_WRITING)
            self._wake.clear()

    def _write_while_there(self, database: sqlite3.Connection) -> bool:
        """Tell whether it has ended by being closed, and not because its folder was removed."""
        writer = HistoryWriter(self.folder, database)
        retention = Retention(self.folder, database, self._settings)
        retention.sweep()
        last_drop, did_fit = -math.inf, True
        while self._pending.is_in_place:
            is_last = self._is_closing
            has_new_clip = any(entry.event.end is not None for entry in self._alerts[:])
            self._write(database, writer, is_last)
            if has_new_clip or time.monotonic() > last_drop + _DROPPING:
                last_drop, fits = time.monotonic(), retention.enforce()
                if did_fit and not fits:
                    cause = "its kept alerts fill it, so nothing else stays"
                    log.warning("%s: %s; raise `history_megabytes`", self.folder.path, cause)
                did_fit = fits
            if is_last:
                return True
            self._pause()
        return False

    def _write(self, database: sqlite3.Connection, writer: HistoryWriter, is_last: bool) -> None:
        """Whatever cannot be written waits in memory for the next try."""
        delivered, alerts = self._delivered[:], self._alerts[:]  # a delivery follows its alert
        others = [self._waiting.popleft() for _ in range(len(self._waiting))]
        try:
            with database:
                writer.add_live([*others, *alerts])
                for alert in delivered:
                    writer.note_delivered(alert)
                if is_last:
                    writer.pack_fresh()
        except (sqlite3.Error, OSError):
            room = _MOST_WAITING - len(self._waiting)
            self._waiting.extendleft(others[::-1][:room])
            raise
        self.fault = None
        del self._delivered[: len(delivered)]
        with self._lock:
            del self._alerts[: len(alerts)]
            if not self._alerts:
                self._pending.clear()
