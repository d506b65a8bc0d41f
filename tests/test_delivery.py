"""Webhooks, and alerts that outlive kills, full disks and dead receivers."""

import logging
import math
import random
import resource
import time
from base64 import b64encode
from contextlib import closing

import psutil
import pytest
from loopback_cameras import self_signed
from msgspec.structs import replace
from receivers import receiving
from support import eventually
from watching import PASSWORD, Watch

from streamer.alerts.alerter import Alerter
from streamer.alerts.rules import Rule
from streamer.errors import StreamerError
from streamer.events.types import Alert, Window
from streamer.history.queries import open_history
from streamer.history.retention import HistorySettings
from streamer.jobs.runtime import Runtime
from streamer.live.cameras import load_cameras
from streamer.live.config import CameraConfig, Config, read_config
from streamer.live.watcher import Watcher
from streamer.sinks.history import HistorySink
from streamer.sinks.webhooks import Webhooks
from streamer.video.files import video_length

BEGINS = Alert(source="cam\r\nX: 1", id="a1", rule="r", label="x", start=1, end=None, time=None)
ENDS = replace(BEGINS, end=5)


@pytest.fixture
def webhooks(caplog):
    caplog.set_level(logging.INFO, "streamer")
    with closing(Webhooks()) as webhooks:
        yield webhooks
    assert "s3cr3t" not in str([each.getMessage() for each in caplog.get_records("call")])


def test_a_webhook_is_retried_from_memory_and_follows_no_redirect(webhooks, caplog):
    with receiving() as receiver, receiving() as elsewhere:
        url = receiver.url.replace("//", "//me:s3cr3t@") + "/s3cr3t é?key=s3cr3t"
        webhooks.route([Rule(label="x", name="r", webhook=url)])
        receiver.status, receiver.location = 307, elsewhere.url
        for event in BEGINS, replace(BEGINS, rule="another"), ENDS:
            webhooks.send(event)
        eventually(lambda: "redirect" in caplog.text)
        receiver.status = None
        eventually(lambda: "cannot be reached" in caplog.text)
        receiver.status = 200
        eventually(lambda: len(receiver.taken) == 2)
    assert receiver.taken == [BEGINS.to_dict(), ENDS.to_dict()] and not elsewhere.requests
    path, headers = receiver.requests[-1]
    assert (path, headers["Idempotency-Key"]) == ("/s3cr3t%20%C3%A9?key=s3cr3t", "a1-ends")
    assert headers["Authorization"] == f"Basic {b64encode(b'me:s3cr3t').decode()}"


def test_a_refused_event_holds_up_no_other_and_certificates_are_checked(webhooks, caplog, tmp_path):
    with receiving() as receiver, receiving(self_signed(tmp_path)) as untrusted:
        urls = {"r": receiver.url, "tls": f"{untrusted.url}/s3cr3t"}
        webhooks.route([Rule(label=name, webhook=url) for name, url in urls.items()])
        receiver.status = 422
        webhooks.send(replace(BEGINS, rule="tls"))
        webhooks.send(BEGINS)
        eventually(lambda: "refused a1 with 422" in caplog.text and "not trusted" in caplog.text)
        receiver.status = 200
        webhooks.send(ENDS)
        assert eventually(lambda: receiver.taken) == [ENDS.to_dict()] and not untrusted.requests


@pytest.mark.parametrize(
    ("url", "cause"),
    [("${HOOK}", "http://"), ("${UNSET}", "UNSET is not set"), ("http://h:s3cr3t/", "not of the")],
)
def test_a_bad_webhook_is_refused_without_being_shown(url, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK", "ftp://127.0.0.1/s3cr3t")
    (config := tmp_path / "cameras.toml").write_text(
        f'[[cameras]]\nname = "a"\nurl = "0"\n[[alerts]]\nlabel = "x"\nwebhook = "{url}"'
    )
    with pytest.raises(StreamerError, match=f"alert x: .*{cause}") as refusal:
        read_config(config)
    assert "s3cr3t" not in str(refusal.value)


def test_one_watch_has_a_history_and_begins_anew_if_it_is_removed(tmp_path):
    settings = HistorySettings(tmp_path / "history")
    with closing(HistorySink(settings, lambda _: 0, lambda _: False)) as sink:
        with pytest.raises(StreamerError, match="another watch"):
            HistorySink(settings, lambda _: 0, lambda _: False)
        settings.path.rename(tmp_path / "old")
        eventually(sink.folder.pending.exists)
        sink.send(ENDS)
    with open_history(settings.path) as history:
        assert history.alert("a1").event == ENDS


def test_a_budget_starts_from_the_last_days_windows(tmp_path, model, model_file, rain, monkeypatch):
    settings, now = HistorySettings(tmp_path / "history"), time.time()
    fields = {"source": "cam", "task": "scene", "model": model.id, "time": None, "scores": {}}
    with closing(HistorySink(settings, lambda _: now - 2 * 86400, lambda _: False)) as sink:
        for start, label, score in (0, "snow", 0.5), (1e5, "snow", 0.625), (1.1e5, "rain", 0.75):
            sink.send(Window(start=start, end=start + 2, label=label, score=score, **fields))
    remembered = []
    monkeypatch.setattr(Alerter, "remember", lambda _, runs: remembered.extend(runs))
    config = Config(
        cameras=(CameraConfig("cam", str(rain)),),
        models=str(model_file),
        publish=f"ipc://{tmp_path}/events",
        history=str(settings.path),
        alerts=(Rule(label="snow", per_day=5),),
    )
    with Watcher(config, load_cameras(config, Runtime())):
        (run,) = remembered
    assert [(w.model, round(w.start), w.label, w.score) for w in run] == [
        (model.id, 0, "snow", 0.625),
        (model.id, 10_000, "rain", 0.75),
    ]


def test_alerts_outlive_kills_a_full_disk_and_a_dead_receiver(tmp_path, model_file, steady):
    rules = "".join(
        f'[[alerts]]\nname = "{seconds}"\nlabel = "rain"\nlasting = {seconds}\nwebhook = "${{HOOK}}"\n'
        for seconds in (0, 4)
    )
    watch = Watch(tmp_path, model_file, {"cam": steady}, f'history = "history"\n{rules}')
    with receiving() as receiver:
        hook, receiver.status = f"{receiver.url}/s3cr3t", None
        with watch.started(HOOK=hook):
            first = watch.expect("cam", 0, kind="alert", rule="0")
            eventually((tmp_path / "history" / "alerts" / f"{first['id']}.mp4").exists)
            # This fails the database's writes as a full disk does, but not those to space in hand.
            limit = 4096, resource.RLIM_INFINITY
            psutil.Process(watch.process.pid).rlimit(resource.RLIMIT_FSIZE, limit)
            watch.expect("cam", 0, kind="alert", rule="4")
            watch.expect("cam", 0, kind="status", detail="the history")
            watch.expect("cam", kind="window")
            time.sleep(random.random())
        assert not receiver.taken and receiver.requests
        receiver.status, seen = 200, len(watch.events)
        with watch.started(HOOK=hook):
            watch.expect("cam", seen, kind="alert", end=None)
            eventually(lambda: len(receiver.events()) >= 5)
            watch.process.terminate()
            assert watch.process.wait() == 0
    published = {(each["id"], each["end"] is None) for each in watch.of("cam", "alert")}
    with open_history(tmp_path / "history") as history:
        stored = history.alerts()
        outages = history.timeline("cam", 0, math.inf).outages
    both = {(each.event.id, begins) for each in stored for begins in (True, False)}
    assert published <= both == receiver.events() and len(stored) >= 3
    assert all(each.start < each.end < time.time() for each in stored)
    assert {"watch was interrupted", "watch has stopped"} <= {each.cause for each in outages}
    clips = {each.event.id: each.event.clip for each in stored if each.event.clip}
    assert first["id"] in clips and all(
        video_length(tmp_path / clip) > 1 for clip in clips.values()
    )
    files = (path for path in (tmp_path / "history").rglob("*") if path.is_file())
    assert not any(PASSWORD[:6].encode() in path.read_bytes() for path in files)
