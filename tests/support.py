"""Running streamer, ffmpeg and an RTSP server as a user would."""

import contextlib
import importlib.util
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PROGRAM = [sys.executable, str(ROOT / "run.py")]
PATIENCE = 120
"""Seconds. It only keeps a broken test from hanging; speed is measured in benchmarks/."""


def need(present, reason):
    """Skip for a user who lacks something, but never in CI."""
    if not present:
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason, allow_module_level=True)


def require(module):
    """Import a module from one of the extras. A broken installation is an error, not a skip."""
    package = module.partition(".")[0]  # asking after a submodule would import its package
    need(importlib.util.find_spec(package), f"needs {module}, from one of the extras")
    return importlib.import_module(module)


def shared(name):
    path = Path(os.environ.get("STREAMER_DATA", ROOT.parent / "shared" / "data")) / name
    need(path.exists(), f"needs the public data set {name}; set STREAMER_DATA to its parent")
    return path


def streamer(*arguments, code=0, **options):
    command = [*PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=4 * PATIENCE, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stderr
    return done


def refusal(*arguments, code=2, **options):
    """The one line that a refused command prints."""
    done = streamer(*arguments, code=code, **options)
    (line,) = done.stderr.splitlines()
    assert not done.stdout
    return line


def examples(page, language):
    """The code blocks of a page of the manual."""
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def windows(events):
    """Without what differs from run to run."""
    return [{**event, "run": None, "time": None} for event in events if event["kind"] == "window"]


@contextlib.contextmanager
def running(command, **options):
    process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def ffmpeg_installed():
    return shutil.which("ffmpeg") is not None


def ffmpeg(*arguments):
    """Returns its last argument, the file made."""
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, arguments)], check=True)
    return arguments[-1]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class RtspServer:
    """mediamtx on loopback, with clips published to it in a loop."""

    def __init__(self, folder, password=None):
        need(
            shutil.which("mediamtx") and ffmpeg_installed(),
            "needs the mediamtx and ffmpeg programs",
        )
        self.port = free_port()
        self._config = folder / f"mediamtx-{id(self)}.yml"
        self._processes = contextlib.ExitStack()
        unused = "api", "metrics", "pprof", "playback", "rtmp", "hls", "webrtc", "srt"
        config = dict.fromkeys(unused, False) | {
            "rtspTransports": ["tcp"],
            "rtspAddress": f"127.0.0.1:{self.port}",
            "paths": {"all_others": None},
            "logLevel": "error",
        }
        if password:
            config["authInternalUsers"] = [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "viewer", "pass": password, "permissions": [{"action": "read"}]},
            ]
        self._config.write_text(json.dumps(config))

    def start(self):
        self.process = self._processes.enter_context(running(["mediamtx", self._config]))
        eventually(lambda: listening(self.port), "mediamtx")
        return self

    def url(self, name):
        return f"rtsp://127.0.0.1:{self.port}/{name}"

    def publish(self, name, clip):
        command = ["ffmpeg", "-v", "quiet", "-re", "-stream_loop", "-1", "-i", clip, "-c", "copy"]
        command += ["-f", "rtsp", "-rtsp_transport", "tcp", self.url(name)]
        return self._processes.enter_context(running(command))

    def close(self):
        self._processes.close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.close()
