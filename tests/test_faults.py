"""Each fault strikes one camera, or one process, of a real `watch` on real RTSP servers."""

import contextlib
import itertools
import re
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from urllib.request import urlopen

import psutil
import pytest
from loopback_cameras import http_camera, jpeg, motion_jpeg
from support import (
    PATIENCE,
    PROGRAM,
    RtspServer,
    eventually,
    examples,
    free_port,
    json_lines,
    refusal,
    require,
    running,
    shared,
    streamer,
)
from watching import PASSWORD, Watch

from streamer import StreamerError, subscribe
from streamer.live.config import read_config
from streamer.video.files import VideoFile
from streamer.video.hops import View


def test_a_camera_that_is_absent_killed_and_frozen(tmp_path, model_file, rain, steady):
    server = RtspServer(tmp_path)
    with (
        Watch(
            tmp_path, model_file, {"steady": steady, "shaky": server.url("cam")}
        ).started() as watch,
        contextlib.closing(server),
    ):
        watch.expect("shaky", 0, state="offline", detail="refused")
        watch.expect("steady", label="rain")
        server.start().publish("cam", rain)
        watch.expect("shaky", kind="window", label="rain")
        mark = len(watch.events)
        server.close()
        watch.expect("shaky", mark, state="offline")
        server.start().publish("cam", rain)
        watch.expect("shaky", kind="window", label="rain")
        server.process.send_signal(signal.SIGSTOP)
        watch.expect("shaky", state="offline")
        server.process.send_signal(signal.SIGCONT)
        watch.expect("shaky", kind="window", label="rain")
        watch.assert_accounted_for("shaky")
        watch.assert_undisturbed("steady")


def test_a_wrong_password_a_bad_config_and_a_reload(tmp_path, model_file, rain, steady):
    with RtspServer(tmp_path, PASSWORD) as server:
        server.publish("cam", rain)
        wrong, right = (
            server.url("cam").replace("//", f"//viewer:{text}@")
            for text in ("s3cr3t", "${PASSWORD}")
        )
        with Watch(tmp_path, model_file, {"steady": steady, "locked": wrong}).started() as watch:
            watch.expect("locked", 0, state="offline", detail="password")
            before = watch.expect("steady", kind="window")
            watch.config.write_text("[[camras]]")
            watch.process.send_signal(signal.SIGHUP)
            eventually(lambda: "did you mean `cameras`" in str(watch.log))
            watch.model = tmp_path / "renamed.model"
            watch.model.write_bytes(model_file.read_bytes())
            watch.configure({"steady": steady, "locked": right})
            watch.process.send_signal(signal.SIGHUP)
            watch.expect("locked", label="rain")
            assert watch.expect("steady", kind="window", model="renamed@")["run"] == before["run"]
            assert "s3cr3t" not in str(
                [child.cmdline() for child in psutil.Process(watch.process.pid).children(True)]
            )
            watch.assert_undisturbed("steady")


def test_a_password_on_the_command_line_leaves_the_process_list(model_file):
    url = f"rtsp://viewer:s3cr3t@127.0.0.1:{free_port()}/cam"
    with running(
        [*PROGRAM, "watch", url, "-m", model_file, "--publish", "tcp://127.0.0.1:*"],
        stdout=subprocess.PIPE,
    ) as process:
        assert b"s3cr3t" not in process.stdout.readline()
        assert "s3cr3t" not in str(psutil.Process(process.pid).cmdline())


def test_a_change_of_size_and_a_jump_in_time(tmp_path, model_file, rain, steady, ffmpeg):
    # One connection carries all three parts, as when a camera's settings or clock are changed.
    parts = [
        [],
        ["-s", "480x360", "-output_ts_offset", 3],
        ["-s", "480x360", "-output_ts_offset", 5000],
    ]
    encoded = [
        ffmpeg("-i", rain, "-c:v", "libx264", "-bf", 0, *each, tmp_path / f"{n}.ts")
        for n, each in enumerate(parts)
    ]
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            with listener.accept()[0] as connection, contextlib.suppress(OSError):
                for data in (path.read_bytes() for path in encoded):
                    for start in range(0, len(data), step := len(data) // 30):
                        connection.sendall(data[start : start + step])
                        time.sleep(0.1)

        threading.Thread(target=serve, daemon=True).start()
        cameras = {"odd": f"tcp://127.0.0.1:{listener.getsockname()[1]}", "steady": steady}
        with Watch(tmp_path, model_file, cameras).started() as watch:
            watch.expect("odd", 0, detail="the picture size changed")
            jump = watch.expect("odd", 0, detail="the timestamps jumped")
            assert watch.expect("odd", watch.events.index(jump), label="rain")["end"] < 60
            watch.assert_accounted_for("odd")
            watch.assert_undisturbed("steady")


@pytest.mark.parametrize("role", ["capture shaky", "encoder", "inference"])
def test_a_child_that_is_killed_or_stopped_is_replaced(tmp_path, model_file, clips, steady, role):
    watch = Watch(tmp_path, model_file, {"shaky": steady, "steady": steady})
    if role == "inference":
        require("onnxruntime")
        from test_deep import tiny_classifier

        options = "--backbone", tiny_classifier(tmp_path / "mine.onnx"), "-j", 1
        streamer("train", clips, "-o", tmp_path / "deep.model", *options)
        watch.config.write_text(
            watch.config.read_text().replace('"shaky"', '"shaky"\nmodels = "deep.model"')
        )
    with watch.started():
        watch.expect("shaky", label="rain")
        for number, cause in (signal.SIGKILL, "died of signal 9"), (signal.SIGSTOP, "hung"):
            mark = len(watch.events)
            encoders = [
                c
                for c in psutil.Process(watch.process.pid).children()
                if "encoder" in str(c.cmdline())
            ]
            for child in encoders if role == "encoder" else [watch.child(role)]:
                child.send_signal(number)
            status = watch.expect("shaky", mark, kind="status", detail=cause)
            watch.expect("shaky", watch.events.index(status), kind="window", label="rain")
        watch.assert_accounted_for("shaky")
        if role != "encoder":
            watch.assert_undisturbed("steady")


@pytest.mark.skipif(sys.platform != "linux", reason="captures are forked only on Linux")
def test_a_fault_of_the_fork_server_costs_no_camera_anything(tmp_path, model_file, steady):
    with Watch(tmp_path, model_file, {"shaky": steady, "steady": steady}).started() as watch:
        watch.expect("steady", label="rain")
        assert watch.child("forks").num_threads() == 1  # or else a fork could inherit a held lock
        for number in signal.SIGKILL, signal.SIGSTOP:
            mark, capture = len(watch.events), watch.child("capture shaky")
            watch.child("forks").send_signal(number)
            capture.kill()
            status = watch.expect("shaky", mark, state="offline", detail="died of signal 9")
            watch.expect("shaky", watch.events.index(status), kind="window", label="rain")
            assert not capture.is_running()  # it is no zombie either
        watch.assert_accounted_for("shaky")
        watch.assert_undisturbed("steady")


def is_gone(child):
    with contextlib.suppress(psutil.NoSuchProcess):
        return child.status() == "zombie"
    return True


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
def test_no_child_outlives_the_parent(tmp_path, model_file, steady, number):
    with Watch(tmp_path, model_file, {"cam": steady, "stuck": steady}).started() as watch:
        watch.expect("cam", kind="segment", label="rain")
        watch.expect("stuck", kind="window")
        watch.child("capture stuck").suspend()
        children = psutil.Process(watch.process.pid).children(recursive=True)
        watch.process.send_signal(number)
        assert watch.process.wait() == (0 if number == signal.SIGTERM else -number)
        eventually(lambda: all(map(is_gone, children)))
        if number == signal.SIGTERM:
            watch.expect("cam", 0, state="offline", detail="watch has stopped")
            assert watch.of("cam", "segment")[-1]["end"] == watch.of("cam", "window")[-1]["end"]


def test_a_full_journal_disk_and_a_late_joiner(tmp_path, model_file, steady):
    with Watch(tmp_path, model_file, {"cam": steady}, 'journal = "journal"').started() as watch:
        watch.expect("cam", kind="segment")
        with running(
            [*PROGRAM, "subscribe", watch.endpoint], stdout=subprocess.PIPE, text=True
        ) as late:
            greeting = next(
                e for line in late.stdout for e in json_lines(line) if e["kind"] == "status"
            )
        assert (greeting["detail"], greeting["current"][0]["label"]) == ("online", "rain")

        # A limit on the size of files fails writes as a full disk does, and needs no mount.
        (file,) = (tmp_path / "journal").iterdir()
        parent = psutil.Process(watch.process.pid)
        parent.rlimit(resource.RLIMIT_FSIZE, (file.stat().st_size + 50, resource.RLIM_INFINITY))
        watch.expect("cam", kind="status", detail="the journal")
        last = watch.expect("cam", kind="window")
        parent.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        with running(
            [*PROGRAM, "subscribe", watch.endpoint, "--since", "1h"],
            stdout=subprocess.PIPE,
            text=True,
        ) as replay:
            windows = (
                e["seq"]
                for line in replay.stdout
                for e in json_lines(line)
                if e["kind"] == "window"
            )
            assert [next(windows) for _ in range(last["seq"] + 3)] == list(range(last["seq"] + 3))
        assert json_lines(file.read_text())[:5] == watch.events[:5]


def test_a_log_on_a_full_disk_stops_nothing_and_printing_resumes(tmp_path, model_file, steady):
    watch = Watch(tmp_path, model_file, {"cam": steady})
    command = [*PROGRAM, "watch", "--config", watch.config]
    with (
        (printed := tmp_path / "events.jsonl").open("w") as output,
        (tmp_path / "log").open("w") as log,
        running(command, stdout=output, stderr=log) as watch.process,
        subscribe(watch.endpoint, timeout=PATIENCE) as events,
    ):
        next(event for event in events if event.kind == "window")
        parent = psutil.Process(watch.process.pid)
        parent.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        watch.child("capture").kill()  # which is logged, and then a process must be started
        next(event for event in events if getattr(event, "state", "") == "offline")
        next(event for event in events if getattr(event, "state", "") == "online")
        last = next(event for event in events if event.kind == "window")
        parent.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        eventually(lambda: last.time in printed.read_text())
        watch.process.terminate()
        assert watch.process.wait() == 0
    numbers = [e["seq"] for e in json_lines(printed.read_text()) if e["kind"] == "window"]
    assert numbers == list(range(len(numbers)))


def test_a_frozen_camera_is_unhealthy_and_keeps_its_labels(tmp_path, model_file):
    seeds = itertools.repeat(0)
    pictures = (jpeg(next(seeds)) for _ in itertools.count())
    with (
        http_camera(lambda path: motion_jpeg(pictures)) as url,
        Watch(
            tmp_path, model_file, {"cam": url}, f'web = ":{(port := free_port())}"'
        ).started() as watch,
    ):

        def metrics():
            return urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()

        watch.expect("cam", 0, state="damaged", detail="the picture is frozen")
        watch.expect("cam", state="heartbeat", detail="frozen")
        watch.expect("cam", kind="window")
        assert 'streamer_camera_frozen{camera="cam"} 1' in metrics()
        mark, seeds = len(watch.events), itertools.count(1)
        watch.expect("cam", mark, state="online")
        assert 'streamer_camera_frozen{camera="cam"} 0' in metrics()
        watch.assert_accounted_for("cam")


def test_the_service_keeps_its_journal_where_it_may_write():
    (unit,) = examples("docs/live.md", "ini")
    writable = re.search("^StateDirectory=(.*)", unit, re.MULTILINE)[1]
    assert re.search(r"--journal (\S+)", unit)[1].startswith(f"/var/lib/{writable}/")


def test_doctor_checks_each_camera(tmp_path, model_file, steady):
    watch = Watch(
        tmp_path,
        model_file,
        {"good": steady, "bad": f"rtsp://me:s3cr3t@127.0.0.1:{free_port()}/cam"},
    )
    eventually(
        lambda: (
            subprocess.run(
                ["ffmpeg", "-v", "quiet", "-i", steady, "-frames", "1", "-f", "null", "-"]
            ).returncode
            == 0
        )
    )
    done = streamer("doctor", "--config", watch.config, code=1)
    assert "ok    good: 320×240, 20 frames a second" in done.stdout
    assert (
        "FAIL  bad: connection refused" in done.stdout and "s3cr3t" not in done.stdout + done.stderr
    )


@pytest.mark.parametrize(
    "text, message",
    [
        ('[[cameras]]\nname = "a"\nulr = "0"', "unknown key `ulr`.*did you mean `url`"),
        (
            '[[cameras]]\nname = "a"\nurl = "rtsp://me:${NOT_SET}@cam"',
            "camera a: .*NOT_SET is not set",
        ),
        ('[[cameras]]\nname = "a"\nurl = 0\ncrop = [100, 50, 640, 360]', "fractions"),
        ('[[cameras]]\nname = "a"\nurl = 0\n' * 2, "two cameras are named a"),
    ],
)
def test_a_bad_config_is_explained(tmp_path, text, message):
    (path := tmp_path / "cameras.toml").write_text(text)
    with pytest.raises(StreamerError, match=message):
        read_config(path)
    assert refusal("watch", "--config", path).startswith(str(path))


def test_a_crop_is_of_the_upright_picture():
    for name in "sample.mp4", "sample_rotate_and_reflect.mp4", "h265_with_metadata_track.mp4":
        with (
            VideoFile(path := shared("codec-samples") / name) as whole,
            VideoFile(path) as part,
        ):
            expected = (
                next(whole.frames()).pixels(View(40, 40, "grey", 1))[:, 10:20, 20:].astype(int)
            )
            assert (
                abs(
                    next(part.frames()).pixels(View(20, 10, "grey", 1, (0.5, 0.25, 0.5, 0.25)))
                    - expected
                ).mean()
                < 2
            )
