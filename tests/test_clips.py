"""Each alert's clip and picture, from files and from real RTSP."""

import itertools
import json
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from loopback_cameras import http_camera
from support import RtspServer, eventually, need, require
from watching import Watch

from streamer.cli import footage
from streamer.events.types import Alert, Window
from streamer.history.evidence import ClipPlan, clip_facts, save_evidence
from streamer.history.folder import HistoryFolder
from streamer.processes import Vitals
from streamer.video.addresses import Address
from streamer.video.cameras import live_frames
from streamer.video.clips import remux
from streamer.video.files import VideoFile
from streamer.video.frames import Frame
from streamer.video.hops import Notice, View
from streamer.video.recent import Recent

WHOLE = View(1280, 1280, "picture", 1)


def frames_of(path):
    with VideoFile(Path(path)) as video:
        items = list(video.frames())
    assert all(isinstance(item, Frame) for item in items), "it is damaged"
    return items


def probed(clip):
    """The codec's name, once ffprobe has decoded every frame without complaint."""
    command = "ffprobe -v error -count_frames -show_streams -of json".split()
    done = subprocess.run([*command, clip], capture_output=True, text=True, check=True)
    assert not done.stderr
    return json.loads(done.stdout)["streams"][0]["codec_name"]


def window(start, score=0.9, **fields):
    fields = {"task": "scene", "model": "m", "time": None, "label": "x", "scores": {}} | fields
    return Window(source="cam", start=start, end=start + 2, score=score, **fields)


def plan_of(start, end, cause=None, **fields):
    alert = Alert(source="cam", id="a1", rule="x", label="x", start=start, end=end, time=None)
    return ClipPlan.of(alert, window(start if cause is None else cause, **fields))


@pytest.fixture
def folder(tmp_path):
    (folder := HistoryFolder(tmp_path / "history")).make()
    return folder


@pytest.fixture(scope="module")
def counting(tmp_path_factory, ffmpeg):
    """30 s in which every frame differs, with B-frames and a key frame every 2 s."""
    path = tmp_path_factory.mktemp("clips") / "counting.mp4"
    source = "-f", "lavfi", "-i", "testsrc=s=96x64:r=10:d=30"
    return ffmpeg(*source, "-pix_fmt", "yuv420p", "-g", 20, "-sc_threshold", 0, path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-c copy"),
        ("a.ts", "-c copy"),
        ("a.mkv", "-c copy"),
        ("turned.mov", "-c copy -metadata:s:v rotate=90"),
        ("a.avi", "-c:v mpeg4 -g 20"),
        ("a.webm", "-c:v libvpx -g 20 -deadline realtime"),
        ("a.wmv", "-c:v wmv2 -g 20"),
        ("open.mp4", "-c:v libx265 -x265-params keyint=20:log-level=none"),
    ],
)
def test_a_files_clip_is_its_own_frames_around_the_alert(name, options, counting, ffmpeg, folder):
    source = ffmpeg("-i", counting, *options.split(), folder.path.parent / name)
    save_evidence(folder, plan := plan_of(14, 17), source)
    alert = folder.with_evidence(plan.alert)
    assert probed(alert.clip) == probed(source)
    start, copied = clip_facts(Path(alert.clip)).start, frames_of(alert.clip)
    assert 6.9 <= start <= 9 and 21.9 <= start + copied[-1].time <= 22.6
    original = {round(frame.time, 2): frame for frame in frames_of(source)}
    for frame in copied:
        same = original[round(start + frame.time, 2)]
        assert np.array_equal(frame.pixels(WHOLE), same.pixels(WHOLE))
    picture = cv2.imread(alert.picture).astype(int)
    nearest = min(original, key=lambda t: np.abs(original[t].pixels(WHOLE) - picture).mean())
    assert nearest == pytest.approx(15, abs=0.11)


def test_a_clip_is_found_in_recordings_that_were_joined(counting, ffmpeg, folder, tmp_path):
    part = ffmpeg("-i", counting, "-c", "copy", tmp_path / "part.ts").read_bytes()
    (joined := tmp_path / "joined.ts").write_bytes(2 * part)
    save_evidence(folder, plan := plan_of(44, 46), joined)
    clip = Path(folder.with_evidence(plan.alert).clip)
    assert clip_facts(clip).start == pytest.approx(38, abs=0.11)
    assert np.array_equal(frames_of(clip)[0].pixels(WHOLE), frames_of(counting)[80].pixels(WHOLE))


def test_the_picture_shows_the_strongest_window_with_its_box(counting, folder):
    plan = plan_of(10, None, box=(0, 0, 0.2, 0.2))
    plan.follow(window(12, 0.99, box=(0.5, 0.5, 0.5, 0.5)))
    plan.follow(window(13, 0.95, box=(0, 0, 0.2, 0.2)))
    plan.follow(window(14, 1.0, label="other"))
    assert plan.moment == 13
    save_evidence(folder, plan, counting)
    blue, green, red = cv2.imread(folder.with_evidence(plan.alert).picture)[32:34, 50:94].T
    assert red.mean() > 200 and max(blue.mean(), green.mean()) < 90


def test_a_person_is_shown_in_the_frame_where_their_box_was_found():
    here, there = (0.1, 0.1, 0.2, 0.2), (0.5, 0.1, 0.2, 0.2)
    plan = plan_of(10, None, track=1, box=here, box_time=11.75)
    assert plan.shown.box == here and plan.moment == pytest.approx(11.75, abs=0.01)
    plan.follow(window(11, 0.99, track=1, box=there, box_time=12.25))  # they left early in it
    assert plan.shown.box == there and plan.moment == pytest.approx(12.25, abs=0.01)


def test_packets_from_before_a_key_frame_or_across_a_jump_spoil_no_clip(counting, ffmpeg, tmp_path):
    def sent(name, offset):
        options = "-t", 4, "-c", "copy", "-output_ts_offset", offset
        return ffmpeg("-i", counting, *options, tmp_path / name).read_bytes()

    first, later = sent("a.ts", 0), sent("b.ts", 5000)
    joined_late = first[: 3 * 188] + first[len(first) // 188 // 3 * 188 :]
    answers = itertools.chain([first + later, joined_late], itertools.repeat(b""))
    recent, vitals, outages = Recent(), Vitals(), 0
    with (
        http_camera(lambda _: ("video/mp2t", iter([next(answers)]))) as url,
        closing(live_frames(Address(url), vitals, recent=recent)) as items,
    ):
        while outages < 2:
            if isinstance(item := next(items), Frame):
                vitals.epoch = time.monotonic() - item.end  # as if it came at its own pace
            elif isinstance(item, Notice) and item.state == "offline":
                outages, vitals.epoch = outages + 1, vitals.epoch - 1  # each lasts a second
    runs = recent.runs(-1e6, 1e6)
    assert len(runs) >= 5 and all(0 <= run.end - run.start < 2 for run in runs)
    (clip := tmp_path / "clip.mp4").write_bytes(remux(runs, 1).content)
    assert probed(clip) == "h264" and len(frames_of(clip)) == sum(len(r.packets) for r in runs)


def test_a_long_alert_has_a_bounded_clip_that_holds_what_raised_it():
    assert (plan_of(100, 4000).start, plan_of(100, 4000).end) == (95, 140)
    late = plan_of(100, 4000, cause=400)
    assert late.start < 400 < 402 < late.end == late.start + 45


def test_footage_that_does_not_play_leaves_no_clip(counting, folder, tmp_path, caplog):
    content = bytearray(counting.read_bytes())
    first, last = content.index(b"mdat") + 4, content.rindex(b"moov") - 4
    content[first:last] = bytes(last - first)
    (broken := tmp_path / "broken.mp4").write_bytes(content)
    save_evidence(folder, plan_of(14, 17), broken)
    assert not list(folder.evidence.iterdir()) and "has no clip" in caplog.text


CODINGS = {
    "h264": "-c:v libx264 -g 25",
    "h264-sparse": "-c:v libx264 -g 250 -sc_threshold 0",
    "hevc": "-c:v libx265 -preset ultrafast -crf 20 -x265-params keyint=25:log-level=none",
    "mjpeg": "-c:v mjpeg -huffman default -pix_fmt yuvj420p -q:v 3 -force_duplicated_matrix 1",
}


@pytest.fixture(scope="module")
def live_alerts(tmp_path_factory, model_file, ffmpeg):
    """Each camera's first whole alert that began late enough to have all of its lead."""
    folder = tmp_path_factory.mktemp("live")
    footage.write_clip(show := folder / "show.mp4", [("rain", 6), ("snow", 4)], seed=7)
    files = {
        name: ffmpeg("-i", show, "-r", 25, *options.split(), folder / f"{name}.mkv")
        for name, options in CODINGS.items()
    }
    settings = 'history = "history"\n[[alerts]]\nlabel = "snow"\nabove = 0.5\ncooldown = 0'
    with RtspServer(folder) as server:
        for name, file in files.items():
            server.publish(name, file)
        cameras = {name: server.url(name) for name in files}
        with Watch(folder, model_file, cameras, settings).started() as watch:

            def whole(name):
                endings = (e for e in watch.of(name, "alert") if e["end"] and e["start"] >= 5)
                return next(endings, None)

            endings = {name: eventually(lambda n=name: whole(n), name) for name in files}
    return endings, watch


@pytest.mark.parametrize("name", CODINGS)
def test_a_cameras_clip_plays_and_holds_the_event(name, live_alerts, model):
    endings, watch = live_alerts
    alert = endings[name]
    first, last = (event for event in watch.of(name, "alert") if event["id"] == alert["id"])
    assert "clip" not in first and last == alert
    before = watch.events[: watch.events.index(first)]
    assert [e for e in before if e["kind"] == "window"][-1]["label"] == "snow"

    assert probed(alert["clip"]) == name.partition("-")[0]
    start = clip_facts(Path(alert["clip"])).start
    with av.open(alert["clip"]) as video:
        end = start + max(frame.time for frame in video.decode(video=0))
    assert start <= max(alert["start"] - 5, 0.5) and end >= alert["end"] + 4.8
    assert start >= alert["start"] - 15.1
    middle = (alert["start"] + alert["end"]) / 2 - start
    labels = {e.label for e in model.score(alert["clip"]) if abs(e.start + 1 - middle) <= 0.5}
    assert labels == {"snow"}
    assert cv2.imread(alert["picture"]).shape == frames_of(alert["clip"])[0].pixels(WHOLE).shape


def test_a_cameras_h264_plays_in_chromium(live_alerts):
    need(shutil.which("chromium"), "needs the chromium browser")
    play = """async video => {
        video.muted = true
        video.playbackRate = 16
        video.currentTime = 0
        await video.play()
        await new Promise(done => video.onended = video.onerror = done)
        return [video.error, video.videoWidth > 0, video.currentTime > 10]
    }"""
    with require("playwright.sync_api").sync_playwright() as playwright:
        options = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)
        for name in "h264", "h264-sparse":
            (page := browser.new_page()).goto(Path(live_alerts[0][name]["clip"]).as_uri())
            assert page.locator("video").evaluate(play) == [None, True, True]
