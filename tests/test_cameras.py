"""Ordinary cameras, with their ordinary faults, read as the capture process reads them."""

import contextlib
import itertools
import os
import shutil
import subprocess
import sys
import threading
import time
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from loopback_cameras import (
    behind_tls,
    http_camera,
    jpeg,
    motion_jpeg,
    self_signed,
    udp_only_camera,
)
from support import PATIENCE, ROOT, RtspServer, need

from streamer.cli import footage
from streamer.live.config import read_config
from streamer.processes import Vitals
from streamer.video import cameras, connections, pace
from streamer.video.addresses import Address
from streamer.video.cameras import live_frames
from streamer.video.frames import Frame
from streamer.video.freezes import FreezeDetector
from streamer.video.hops import Break, Notice, View
from streamer.video.live_timeline import LiveTimeline

ONLINE = Notice("online")


def read(address, seconds=1.0, outages=1):
    """The frames and the notices, until there is so much footage or it has gone offline so often."""
    frames, notices = [], []
    address = Address(address) if isinstance(address, str) else address
    with contextlib.closing(live_frames(address, Vitals())) as items:
        for item in items:
            if not isinstance(item, Break):
                (frames if isinstance(item, Frame) else notices).append(item)
            is_enough = frames and frames[-1].time >= seconds
            if is_enough or sum(each.state == "offline" for each in notices) == outages:
                break
    return frames, notices


def configured(folder, url, settings=""):
    (path := folder / "cameras.toml").write_text(
        f'[[cameras]]\nname = "a"\nurl = "{url}"\n{settings}'
    )
    return read_config(path).cameras[0].address


def lively(path):
    return motion_jpeg(map(jpeg, itertools.count()))


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
def test_a_self_signed_camera_is_refused_by_name_until_it_is_trusted(tmp_path, rain, scheme):
    tls = self_signed(tmp_path)
    self_signed(tmp_path / "other")
    with contextlib.ExitStack() as stack:
        if scheme == "https":
            url = stack.enter_context(http_camera(lively, tls))
        else:
            (server := stack.enter_context(RtspServer(tmp_path))).publish("cam", rain)
            url = f"rtsps://127.0.0.1:{stack.enter_context(behind_tls(server.port, tls))}/cam"
        for settings in "", 'certificate = "other/camera.pem"':
            frames, (notice,) = read(configured(tmp_path, url, settings))
            assert not frames and "its certificate is not trusted (self" in notice.detail
        for settings in 'certificate = "camera.pem"', "verify = false":
            assert read(configured(tmp_path, url, settings), outages=3)[1][-1] == ONLINE


@pytest.fixture
def segments(tmp_path, ffmpeg):
    """Four HLS segments of 6 s, in which no two frames are alike."""
    source = "-f", "lavfi", "-i", "testsrc2=size=160x120:rate=10:duration=24"
    ffmpeg(*source, "-g", 20, "-hls_time", 6, "-hls_list_size", 0, tmp_path / "s.m3u8")
    return [(tmp_path / f"s{number}.ts").read_bytes() for number in range(4)]


def hls(segments, count):
    def answer(path):
        if path.endswith(".ts"):
            return "video/mp2t", segments[int(path[1:-3])]
        listed = (f"#EXTINF:6.0,\n{number}.ts\n" for number in range(len(segments))[: count()])
        head = "#EXTM3U\n#EXT-X-VERSION:3\n#EXT-X-TARGETDURATION:6\n#EXT-X-MEDIA-SEQUENCE:0\n"
        return "application/vnd.apple.mpegurl", (head + "".join(listed)).encode()

    return answer


def are_distinct(frames):
    return len({frame.pixels(View(80, 60, "grey", 1)).tobytes() for frame in frames}) == len(frames)


@pytest.mark.parametrize("settings", ["", 'certificate = "camera.pem"'], ids=["http", "https"])
def test_hls_is_played_once_at_its_own_pace(segments, tmp_path, settings):
    began, tls = time.monotonic(), settings and self_signed(tmp_path)
    with http_camera(hls(segments, lambda: 2 + int((time.monotonic() - began) / 6)), tls) as url:
        address = configured(tmp_path, f"{url}/live.m3u8", settings)
        frames, notices = read(address, seconds=13)
    assert notices == [ONLINE] and are_distinct(frames)
    assert frames[-1].time < time.monotonic() - began


def test_a_trusted_playlist_cannot_name_a_local_file(segments, tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "_OPEN_TIMEOUT", 2.0)
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6.0,\nfile://{tmp_path}/s0.ts\n".encode()
    with http_camera(lambda path: ("audio/mpegurl", playlist), self_signed(tmp_path)) as url:
        frames, (notice,) = read(configured(tmp_path, f"{url}/live.m3u8", "verify = false"))
    assert not frames and notice.state == "offline"


def test_a_playlist_that_stands_still_is_not_played_again(segments, monkeypatch):
    monkeypatch.setattr(connections, "_SEGMENT_SILENCE", 2.0)
    frames, breaks = [], []
    with (
        http_camera(hls(segments, lambda: 1 if len(breaks) < 2 else 2)) as url,
        contextlib.closing(live_frames(Address(f"{url}/live.m3u8"), Vitals())) as items,
    ):
        while len(frames) < 65:
            if not isinstance(item := next(items), Notice):
                (frames if isinstance(item, Frame) else breaks).append(item)
    assert are_distinct(frames)


@pytest.mark.parametrize("path", ["/snapshot.jpg", "/cgi-bin/snap?channel=1"])
def test_a_snapshot_url_is_one_camera(path):
    pictures = map(jpeg, itertools.count())
    with http_camera(lambda path: ("image/jpeg", next(pictures))) as url:
        frames, notices = read(url + path, seconds=2)
    assert notices == [ONLINE] and len(frames) > 2 and are_distinct(frames)


@pytest.mark.parametrize("path", ["/stream", "/video.mjpg"])
@pytest.mark.parametrize("opening", [b"", b"\r\n", b"\r\n--frame\r\n", b"--frame\r\n"])
def test_motion_jpeg_is_read_however_it_begins(opening, path):
    with http_camera(lambda _: motion_jpeg(map(jpeg, itertools.count()), opening)) as url:
        frames, notices = read(url + path)
    assert notices == [ONLINE] and frames[0].size == (160, 120) and are_distinct(frames)


def test_a_web_page_is_no_camera():
    with http_camera(lambda path: ("text/html", b"<html>Log in</html>")) as url:
        frames, (notice,) = read(url)
    assert not frames and notice.detail == "it sends nothing that can be read as video"


def test_a_camera_whose_pictures_turn_to_rubbish_goes_offline(monkeypatch):
    monkeypatch.setattr(cameras, "_LONGEST_WITHOUT_PICTURE", 2.0)
    pictures = itertools.chain(map(jpeg, range(5)), itertools.repeat(bytes(3000)))
    with http_camera(lambda path: motion_jpeg(pictures)) as url:
        frames, notices = read(url, seconds=PATIENCE)
    assert frames and notices[-1].detail == "none of the pictures that it sends can be decoded"


def test_a_camera_that_answers_tcp_with_udp(rain, ffmpeg):
    """FFmpeg receives RTP on every interface, so this is done where loopback is the only one."""
    alone = "unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"
    can_isolate = shutil.which("unshare") and subprocess.run([*alone, "true"]).returncode == 0
    need(can_isolate, "needs the unshare and ip programs, and leave to make a network namespace")
    check = f"import test_cameras; test_cameras.check_udp_camera({str(rain)!r})"
    paths = os.pathsep.join(map(str, [ROOT, ROOT / "tests"]))
    subprocess.run(
        [*alone, sys.executable, "-c", check], check=True, env=os.environ | {"PYTHONPATH": paths}
    )


def check_udp_camera(clip):
    with udp_only_camera(clip) as url:
        frames, notices = read(url)
    assert notices == [ONLINE] and frames[0].size == (320, 240)


@pytest.mark.parametrize("kind", ["mjpeg", "ts"])
def test_silence_is_called_a_timeout_after_one_wait(kind, segments, monkeypatch):
    released, waits = threading.Event(), []

    def answer(path):
        head = motion_jpeg(map(jpeg, range(5))) if kind == "mjpeg" else ("video/mp2t", segments[:1])
        return head[0], itertools.chain(head[1], (b"" for _ in [0] if released.wait(PATIENCE)))

    def clock():
        waits.append(time.monotonic())
        return waits[-1]

    monkeypatch.setattr(connections, "time", SimpleNamespace(monotonic=clock))
    with http_camera(answer) as url:
        frames, notices = read(url, seconds=PATIENCE)
        released.set()
    assert frames and notices[-1] == Notice("offline", "timed out: nothing came for 3 s")
    assert (np.diff(waits) >= connections.SILENCE).sum() == 1


def freezing(path):
    """For each frame of a file, whether it is taken to be frozen."""
    detector = FreezeDetector()
    with av.open(path) as container:
        return [detector.see(f, f.time) or detector.is_frozen for f in container.decode(video=0)]


def test_a_repeated_picture_is_frozen_but_a_still_scene_and_a_loop_are_not(tmp_path, rain):
    rng = np.random.default_rng(0)
    scene = next(footage.portrait_frames(1))[:96, :128].clip(4, 250)
    count = 16 * footage.RATE
    noisy = (scene + rng.integers(0, 3, scene.shape, np.uint8) for _ in range(count))
    footage.write_frames(still := tmp_path / "still.mp4", noisy)
    footage.write_frames(frozen := tmp_path / "frozen.mp4", [scene] * count + [255 - scene] * 30)
    footage.write_clip(loop := tmp_path / "loop.mp4", [("snow", 1)], seed=0)
    footage.repeat(loop, 16)
    assert not any(freezing(still)) and not any(freezing(loop))
    states = freezing(frozen)
    assert not any(states[: 10 * footage.RATE]) and states[count - 1] and not states[-1]


@pytest.mark.parametrize("noise, is_frozen_again", [(0, False), (2, True)])
def test_a_scene_that_proves_to_have_no_noise_is_frozen_only_once(noise, is_frozen_again):
    rng, detector = np.random.default_rng(0), FreezeDetector()
    scene = rng.integers(0, 250, (96, 128), np.uint8)
    moved = scene + rng.integers(0, noise + 1, scene.shape, np.uint8)
    moved[:20, :20] = 0
    states = []
    for second, pixels in enumerate([scene] * 15 + [moved] * 15):
        (picture := av.VideoFrame.from_ndarray(pixels, "gray")).key_frame = True
        detector.see(picture, second)
        states.append(detector.is_frozen)
    assert (states[14], states[15], states[-1]) == (True, False, is_frozen_again)


class Simulation:
    """A machine's clocks, and a camera whose packets take time to arrive and to read."""

    def __init__(self, monkeypatch, slowdown=1):
        self.now = self.cpu = 0.0
        self._slowdown = slowdown
        clocks = SimpleNamespace(monotonic=lambda: self.now, thread_time=lambda: self.cpu)
        monkeypatch.setattr(pace, "time", clocks)

    def work(self, seconds):
        self.now, self.cpu = self.now + seconds * self._slowdown, self.cpu + seconds

    def packets(self, interval):
        for number in range(1500):
            self.now = max(self.now, number * interval)
            self.work(0.002)
            yield SimpleNamespace(pts=number, dts=number, time_base=Fraction(1, 25))


def test_a_slow_camera_is_not_taken_for_a_slow_reader(monkeypatch):
    machine, reader = Simulation(monkeypatch), pace.Pace()
    read = [machine.work(0.02) for _ in reader.until_behind(reader.timed(machine.packets(0.042)))]
    assert len(read) == 1500 and reader.lag == 0


@pytest.mark.parametrize("slowdown", [4.2, 12])
def test_a_reader_that_is_short_of_processor_time_knows_its_lag(monkeypatch, slowdown):
    machine, reader = Simulation(monkeypatch, slowdown), pace.Pace()
    read = [machine.work(0.008) for _ in reader.until_behind(reader.timed(machine.packets(0.04)))]
    assert machine.now - 0.04 * len(read) == pytest.approx(0.75, abs=0.1)


def placed(arrivals):
    """The clock and the media time of each frame kept. A stamp of None is a lost connection."""
    now, picture, times = 0, av.VideoFrame(16, 16), []
    timeline = LiveTimeline(lambda: now)
    for now, stamp in arrivals:
        if stamp is None:
            timeline.interrupt()
        else:
            items = timeline.place(picture, stamp, 1, 0.04)
            times += [(now, item.time) for item in items if isinstance(item, Frame)]
    return np.array(times).T


def test_a_backlog_does_not_push_time_ahead_or_hide_the_next_outage():
    def steady(start, end):
        return [(moment, moment) for moment in np.arange(start, end, 0.04)]

    backlog = [(13.0, stamp) for stamp in np.arange(5, 13, 0.04)]
    first = [*steady(0, 5), (8, None), *backlog, *steady(13, 20)]
    clock, media = placed([*first, (20, None), *steady(22.7, 25)])
    assert (np.diff(media) > 0).all() and (media - clock).max() < 1.6
    assert np.abs(media - clock)[clock > 15].max() < 0.05
    assert np.diff(media[clock > 15]).max() == pytest.approx(2.74, abs=0.05)


def test_a_camera_whose_clock_runs_fast_is_held_to_ours():
    clock, media = placed((number * 0.038, number * 0.04) for number in range(5000))
    assert len(media) == 5000 and (media - clock).max() < 1 and np.diff(media).max() < 0.041
