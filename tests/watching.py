"""A real `watch` under test, with everything that it prints."""

import contextlib
import json
import os
import subprocess
import threading
from itertools import pairwise

import psutil
from support import PROGRAM, eventually, json_lines, running

PASSWORD = "s3cr3t#@!"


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
        with running([*PROGRAM, "watch", "--config", self.config], **options) as self.process:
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
        children = psutil.Process(self.process.pid).children()
        return next(
            c
            for c in children
            if c.status() != "zombie" and " ".join(c.cmdline()).startswith(f"streamer {title}")
        )

    def of(self, source, kind):
        return [
            event for event in self.events if (event["source"], event["kind"]) == (source, kind)
        ]

    def assert_accounted_for(self, source):
        """Every second is in a window or in a reported gap, and time never goes back."""
        windows = self.of(source, "window")
        assert all(a["start"] < b["start"] for a, b in pairwise(windows))
        gaps = [
            event
            for event in self.of(source, "status")
            if event["state"] == "dropped" and event["end"]
        ]
        reached = 0
        for event in sorted(windows + gaps, key=lambda event: event["start"]):
            assert event["start"] <= reached + 0.06, (source, event)
            reached = max(reached, event["end"])

    def assert_undisturbed(self, source):
        """Only a test machine that is itself overloaded may have cost it footage."""
        self.assert_accounted_for(source)
        details = {
            (event["state"], event["detail"])
            for event in self.of(source, "status")
            if event["state"] != "heartbeat"
        }
        assert details <= {("online", ""), ("dropped", "the machine could not keep up")}
