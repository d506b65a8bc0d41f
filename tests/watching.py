"""A real `watch` under test, with everything that it prints."""

import contextlib
import json
import os
import subprocess
import threading
import time
from datetime import datetime
from itertools import pairwise

import psutil
from support import PROGRAM, eventually, json_lines, running

PASSWORD = "s3cr3t#@!"

OVERLOADED = "the machine could not keep up"
# A capture process that starts late finds a backlog waiting for it.
_SIGNS_OF_LOAD = {("dropped", OVERLOADED), ("online", "a backlog was passed over")}


class LoadMeter:
    """Notes when the test machine itself is busy, without asking the program under test."""

    def __init__(self):
        self._busy_times, self._stopped = [], threading.Event()
        threading.Thread(target=self._measure, daemon=True).start()

    def _measure(self):
        psutil.cpu_percent()
        before = time.time()
        while not self._stopped.wait(0.5):
            if psutil.cpu_percent() > 80 or time.time() > before + 0.8:
                self._busy_times.append(time.time())
            before = time.time()

    def was_busy(self, start, end):
        return any(start <= moment <= end for moment in self._busy_times)

    def close(self):
        self._stopped.set()


class Watch:
    def __init__(self, folder, model, cameras, settings=""):
        self.config, self.model, self.settings = folder / "cameras.toml", model, settings
        self.endpoint, self.events, self.log = f"ipc://{folder}/events", [], []
        self.configure(cameras)

    def configure(self, cameras):
        tables = "".join(
            f'[[cameras]]\nname = {json.dumps(name)}\nurl = "{url}"\n'
            for name, url in cameras.items()
        )
        self.config.write_text(
            f'publish = "{self.endpoint}"\nmodels = ["{self.model}"]\n{self.settings}\n{tables}'
        )

    @contextlib.contextmanager
    def started(self, **environment):
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "env": os.environ | {"PASSWORD": PASSWORD} | environment,
        }
        with (
            contextlib.closing(LoadMeter()) as self.load,
            running([*PROGRAM, "watch", "--config", self.config], **options) as self.process,
        ):
            for pipe, add in (
                (self.process.stdout, lambda line: self.events.extend(json_lines(line))),
                (self.process.stderr, self.log.append),
            ):
                threading.Thread(
                    target=lambda pipe=pipe, add=add: list(map(add, pipe)), daemon=True
                ).start()
            yield self
        assert "s3cr3t" not in str([self.events, self.log]) and "Traceback" not in str(self.log)

    def expect(self, source, after=None, **fields):
        """Wait for the next such event, where a text need only be contained."""
        start = len(self.events) if after is None else after

        def fits(event):
            return event["source"] == source and all(
                str(value) in str(event.get(key)) for key, value in fields.items()
            )

        return eventually(
            lambda: next(filter(fits, self.events[start:]), None),
            f"{source} {fields} in {self.log}",
        )

    def child(self, title):
        children = psutil.Process(self.process.pid).children(recursive=True)
        return next(
            c
            for c in children
            if c.status() != "zombie" and " ".join(c.cmdline()).startswith(f"streamer {title}")
        )

    def of(self, source, kind):
        return [
            event for event in self.events if (event["source"], event["kind"]) == (source, kind)
        ]

    def assert_accounted_for(self, source, side_by_side=()):
        """Every second is in a window or in a reported gap, and time never goes back.

        `side_by_side` names the models, if several run at once.
        """
        windows = self.of(source, "window")
        for group in side_by_side or [""]:
            starts = [event["start"] for event in windows if event["model"].startswith(group)]
            assert all(a < b for a, b in pairwise(starts))
        gaps = [
            event
            for event in self.of(source, "status")
            if event["state"] == "dropped" and event["end"]
        ]
        reached = 0
        for event in sorted(windows + gaps, key=lambda event: event["start"]):
            assert event["start"] <= reached + 0.06, (source, event)
            reached = max(reached, event["end"])

    def assert_undisturbed(self, source, side_by_side=()):
        """It may have lost footage only to overload, and only while the test machine was busy."""
        self.assert_accounted_for(source, side_by_side)
        for event in self.of(source, "status"):
            if (event["state"], event["detail"]) in _SIGNS_OF_LOAD:
                told = datetime.fromisoformat(event["time"]).timestamp()
                began = (
                    told - ((event["end"] or 0) - (event["start"] or 0)) - 5
                )  # a window, and its delay
                assert self.load.was_busy(began, told), event
            elif event["state"] != "heartbeat":
                assert (event["state"], event["detail"]) == ("online", ""), event
