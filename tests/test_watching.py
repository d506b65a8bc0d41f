import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import cv2
import numpy as np
import zmq
from support import (
    PATIENCE,
    PROGRAM,
    RtspServer,
    eventually,
    free_port,
    json_lines,
    refusal,
    running,
    streamer,
    windows,
)
from watching import Watch

from streamer import subscribe
from streamer.events.types import Status
from streamer.history.queries import open_history
from streamer.jobs.runtime import Runtime
from streamer.live.cameras import load_cameras
from streamer.live.config import CameraConfig, Config, read_config
from streamer.live.watcher import Watcher
from streamer.processes import Vitals
from streamer.sinks.publisher import Publisher
from streamer.video.addresses import Address
from streamer.video.cameras import live_frames
from streamer.video.files import video_length
from streamer.video.hops import Break, Notice, View


def test_a_file_watched_equals_the_file_scored(model_file, snow):
    watched = streamer("watch", snow, "--model", model_file, "--publish", "tcp://127.0.0.1:*")
    scored = streamer("score", snow, "--model", model_file)
    assert len(expected := windows(json_lines(scored.stdout))) == 5
    assert windows(json_lines(watched.stdout)) == expected


def test_a_sink_gets_every_event_and_is_then_closed(model_file, rain):
    class Collector(list):
        def send(self, event):
            self.append(event.kind)

        def close(self):
            self.append("closed")

    cameras = (CameraConfig("file", str(rain)),)
    config = Config(cameras=cameras, models=str(model_file), publish="tcp://127.0.0.1:*")
    with Watcher(config, load_cameras(config, Runtime()), [sink := Collector()]) as watcher:
        while not watcher.done:
            watcher.step()
    assert sink.count("window") == sink.count("segment") == 2
    assert sink[-2:] == ["status", "closed"]


def test_an_alert_that_begins_as_watch_stops_has_its_clip(model_file, steady, tmp_path):
    watch = Watch(
        tmp_path, model_file, {"cam": steady}, 'history = "h"\n[[alerts]]\nlabel = "rain"'
    )
    config = read_config(watch.config)
    with Watcher(config, load_cameras(config, Runtime())) as watcher:
        while not watcher.find("cam").coverage.online:
            watcher.step()
        eventually(lambda: watcher.find("cam").capture.vitals.reached > 5)  # no window is read yet
    with open_history(tmp_path / "h") as history:
        (alert,) = (each.event for each in history.alerts())
    assert video_length(tmp_path / alert.clip) > 4


def test_a_camera_is_labelled_for_every_kind_of_subscriber(model_file, clips, tmp_path):
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    with RtspServer(tmp_path) as server, zmq.Context() as context, context.socket(zmq.SUB) as plain:
        server.publish("cam", clips / "rain" / "0.mp4")
        url = server.url("cam")
        plain.subscribe(f"rtsp%3A%2F%2F127.0.0.1%3A{server.port}%2Fcam/window/")
        plain.connect(endpoint)
        with (
            running(
                [*PROGRAM, "watch", url, "--model", model_file, "--publish", endpoint, "-q"]
            ) as watch,
            running(
                [*PROGRAM, "subscribe", endpoint, "--task", "scene"], stdout=subprocess.PIPE
            ) as printer,
            subscribe(endpoint, source=url, timeout=PATIENCE) as events,
        ):
            labelled = (event for event in events if event.kind == "window")
            first, second = next(labelled), next(labelled)
            assert (first.label, second.seq, second.start) == (
                "rain",
                first.seq + 1,
                first.start + 1,
            )
            assert plain.poll(1000 * PATIENCE) and b'"label":"rain"' in plain.recv_multipart()[1]
            assert any(b'"label":"rain"' in line for line in printer.stdout)
            watch.send_signal(signal.SIGINT)
            assert watch.wait(PATIENCE) == 0


def test_a_port_in_use_and_a_missing_file_get_one_line(model_file, snow):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        endpoint = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        line = refusal("watch", snow, "--model", model_file, "--publish", endpoint)
    assert line == f"{endpoint}: cannot publish there: the port is in use"
    assert refusal("watch", "gone.mp4", "--model", model_file, code=1) == "gone.mp4: no such file"


def test_a_source_does_not_match_a_longer_name():
    with (
        Publisher("tcp://127.0.0.1:*") as publisher,
        subscribe(publisher.endpoint, source="cam1", timeout=0.05) as events,
    ):
        received = []
        for seq in range(20 * PATIENCE):
            for source in "cam10", "cam1/x", "cam1":
                publisher.send(Status(source=source, seq=seq, state="online"))
            with suppress(TimeoutError):
                received.append(next(events).source)
            if len(received) == 3:
                break
    assert received == ["cam1"] * 3


def test_a_webcam_is_read_and_reopened(monkeypatch):
    class Device:
        def __init__(self, number):
            self.shots = iter([(True, np.full((48, 64, 3), (255, 0, 0), np.uint8))] * 2)

        def read(self):
            time.sleep(0.01)
            return next(self.shots, (False, None))

        def isOpened(self):
            return True

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Device)
    items = live_frames(Address("0"), Vitals())
    online, first, second, gap, offline, _, third = (next(items) for _ in range(7))
    assert (online, gap, offline.state) == (Notice("online"), Break(), "offline")
    assert first.time == 0 < second.time < third.time
    assert first.pixels(View(8, 8, "rgb", 1))[:, 0, 0].tolist() == [0, 0, 255]


def test_light_processes_stay_light():
    for module, heavy in [
        ("cli.app", "numpy"),
        ("events.subscriber", "numpy"),
        ("live.capture", "numba"),
        ("live.encoder", "sklearn"),
    ]:
        check = f"import sys, streamer.{module}; sys.exit({heavy!r} in sys.modules)"
        assert subprocess.run([sys.executable, "-c", check]).returncode == 0, (module, heavy)


def test_a_temporary_folder_too_deep_for_sockets_is_named(model_file, snow, tmp_path):
    (deep := tmp_path / ("x" * 100)).mkdir()
    arguments = "watch", snow, "-m", model_file, "--publish", "tcp://127.0.0.1:*"
    assert "set TMPDIR" in refusal(*arguments, env=os.environ | {"TMPDIR": str(deep)})
