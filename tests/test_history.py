"""The history: what it stores, what it drops, and filling it from recordings."""

import csv
import math
import os
import shutil
import stat
import time
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from support import ROOT, json_lines, refusal, streamer

from streamer.alerts.binding import bind_rules
from streamer.alerts.rules import Rule
from streamer.batch.scoring import ScoreOptions, score_files
from streamer.cli import footage
from streamer.errors import NewerError, StreamerError
from streamer.events.segments import Smoother
from streamer.events.types import Alert, Status, Window, timestamp
from streamer.history.folder import HistoryFolder
from streamer.history.queries import open_history
from streamer.history.recordings import RecordingHistory
from streamer.history.retention import HistorySettings, Retention
from streamer.history.schema import Entry, connect
from streamer.history.writing import HistoryWriter
from streamer.jobs.job import Resources
from streamer.jobs.progress import Progress
from streamer.tasks.model import Part
from streamer.video.files import video_length

CAMERA = "../a'; DROP TABLE alerts; --/é"
ORIGIN = 1_800_000_000.25


def window(start, label="calm", score=0.75, **fields):
    fields = {"task": "scene", "model": "m@1", "run": "r", "time": None, "scores": {}} | fields
    return Window(source=CAMERA, start=start, end=start + 2, label=label, score=score, **fields)


def alert(name, start=0, end=4):
    return Alert(source=CAMERA, id=name, rule="r", label="x", start=start, end=end, time=None)


@pytest.fixture
def folder(tmp_path):
    return HistoryFolder(tmp_path / "history")


def store(folder, events, pack=False):
    with connect(folder, create=True) as database, database:
        writer = HistoryWriter(folder, database)
        writer.add_live(Entry(ORIGIN, event) for event in events)
        if pack:
            writer.pack_fresh()


def everything(path, camera=CAMERA):
    with open_history(path) as history:
        return history.timeline(camera, -math.inf, math.inf)


def test_windows_come_back_alike_from_blocks_and_from_the_newest(folder):
    windows = [window(n, "ab"[n // 700 % 2], round(n / 3000, 4)) for n in range(2000)]
    face = window(5, "unknown", None, zone="z", track=3, box=(0, 0.5, 0.25, 1), reason="dark")
    store(folder, [*windows[:1500], face], pack=True)
    store(folder, windows[1500:])
    whole, zoned = sorted(everything(folder.path).series, key=lambda series: series.zone or "")
    assert (whole.windows["start"] - ORIGIN).tolist() == [each.start for each in windows]
    assert [whole.names[n][0] for n in whole.windows["label"]] == [each.label for each in windows]
    assert whole.windows["score"] == pytest.approx([each.score for each in windows])
    (row,) = zoned.windows
    assert (zoned.zone, zoned.names, row["track"]) == ("z", [("unknown", "dark")], 3)
    assert row["box"].tolist() == [0, 0.5, 0.25, 1] and np.isnan(row["score"])
    with open_history(folder.path) as history:
        assert history.cameras() == [CAMERA]
        (part,) = history.series(CAMERA, ORIGIN + 1490, ORIGIN + 1510)
        assert (part.windows["start"] - ORIGIN).tolist() == list(range(1489, 1510))
        assert history.series("another", 0, math.inf) == []
        (run,) = history.runs(CAMERA, 0, {"B"})
    assert [each.start for each in run if each.label == "b"] == list(range(700, 1400))
    assert run[-1].end == 2001 and len(run) < 705


def test_segments_and_outages_are_stored_once(folder):
    smoother, windows = Smoother(), [window(n, "ab"[n // 10]) for n in range(20)]
    events = [each for event in windows for each in smoother.follow(event)]
    for state, detail, start, end, told in (
        ("dropped", "overload", 3, 5, 6),
        ("offline", "timed out", 21, None, 24),
        ("offline", "refused", 21, None, 26),
        ("online", "", None, None, 40),
        ("dropped", "offline: refused", 21, 40, 41),
    ):
        when = timestamp(ORIGIN + told)
        events += [
            Status(source=CAMERA, state=state, detail=detail, start=start, end=end, time=when)
        ]
    store(folder, events)
    found = everything(folder.path)
    assert [(s.label, s.start - ORIGIN, s.end - ORIGIN) for s in found.segments] == [
        ("a", 0, 10.5),
        ("b", 10.5, math.inf),
    ]
    outages = [(each.start - ORIGIN, each.end - ORIGIN, each.cause) for each in found.outages]
    assert outages == [(3, 5, "overload"), (21, 40, "timed out")]


def test_the_oldest_go_first_and_marked_alerts_stay(folder, monkeypatch):
    folder.make()
    now = time.time()
    for day in range(10):
        monkeypatch.setattr(time, "time", lambda day=day: now + 86400 * day)
        folder.write(f"a{day}", ".mp4", bytes(1 << 20))
        store(folder, [window(day), alert(f"a{day}", day, day + 1)], pack=True)
    store(folder, [alert("open", -1, None)])
    with open_history(folder.path) as history:
        history.mark("a0", "kept")
        history.mark("a1", "taught")
        history.mark("a2", "reviewed")

    def remaining(**limits):
        with connect(folder) as database:
            fits = Retention(folder, database, HistorySettings(folder.path, **limits)).enforce()
        found = everything(folder.path)
        names = [each.event.id for each in found.alerts[1:]]
        assert found.alerts[0].event.id == "open"
        assert sorted(path.stem for path in folder.evidence.iterdir()) == names
        days = [start - ORIGIN for series in found.series for start in series.windows["start"]]
        return "".join(name[1] for name in names), days, fits

    assert remaining() == ("0123456789", list(range(10)), True)
    assert remaining(days=5.5) == ("01456789", [4, 5, 6, 7, 8, 9], True)
    assert remaining(megabytes=7) == ("01789", [7, 8, 9], True)
    assert sum(path.stat().st_size for path in folder.path.rglob("*")) < 7 << 20
    monkeypatch.setattr(time, "time", lambda: now + 86400 * 13)
    assert remaining() == ("0189", [8, 9], True)  # the limits are remembered
    assert remaining(megabytes=2) == ("01", [], False)


def test_a_folder_of_other_things_and_a_newer_history_are_refused(folder, tmp_path):
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o755)
    with pytest.raises(StreamerError, match="holds other files"):
        HistoryFolder(tmp_path).make()
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755
    assert "not a history" in refusal("history", "list", tmp_path)
    with connect(folder, create=True) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(NewerError):
        everything(folder.path)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    footage.write_clip(folder / "a.mp4", [("rain", 3), ("snow", 4), ("rain", 5)], seed=3)
    shutil.copy(folder / "a.mp4", folder / "b.mp4")
    return folder


def test_score_fills_a_private_history_and_calls_no_webhook(recordings, model_file, tmp_path):
    (config := tmp_path / "cameras.toml").write_text(
        f'history = "history"\nmodels = "{model_file}"\n[[cameras]]\nname = "gate"\nurl = "0"\n'
        '[[alerts]]\nlabel = "snow"\nwebhook = "${NOT_SET}"\n'
    )
    options = "--config", config, "--recorded", "2020-01-02T03:00Z", "-j", 1, "--segments"
    streamer("score", recordings / "a.mp4", *options, "-o", tmp_path / "out.csv", umask=0)
    with (tmp_path / "out.csv").open() as file:
        first, last = (row for row in csv.DictReader(file) if row["kind"] == "alert")
    assert not first["clip"] and video_length(Path(last["clip"])) == pytest.approx(12, abs=0.1)
    history = tmp_path / "history"
    assert not any(path.stat().st_mode & 0o077 for path in [history, *history.rglob("*")])
    found = everything(history, "gate")
    assert [each.label for each in found.segments] == ["rain", "snow", "rain"]
    assert timestamp(found.series[0].windows["start"][0]) == "2020-01-02T03:00:00.000Z"

    streamer("history", "keep", history, first["id"])
    (listed,) = json_lines(streamer("history", "list", history, "--camera", "gate").stdout)
    assert [listed[key] for key in ("id", "picture", "kept")] == [last["id"], last["picture"], True]
    assert "no alert has the id" in refusal("history", "keep", history, "nothing")


def test_scoring_again_or_resuming_repeats_nothing(recordings, model, tmp_path, monkeypatch):
    inputs = shutil.copytree(recordings, tmp_path / "inputs")
    settings, part = HistorySettings(inputs / "history"), Part(model, None, None)

    def score(rule, **options):
        rules = bind_rules([rule], {"": [part]})[""]
        options = ScoreOptions(alerts=rules, history=settings, camera="gate", **options)
        score_files([inputs], [part.assignment], options, Resources(1), Progress())
        found = everything(settings.path, "gate")
        ids = {each.event.id for each in found.alerts}
        assert {path.stem for path in settings.path.glob("alerts/*")} == ids
        return sum(len(each.windows) for each in found.series), len(found.segments), ids

    def stop_after(history, source, finish=RecordingHistory.finish):
        finish(history, source)
        raise KeyboardInterrupt

    snow, output = Rule(label="snow"), tmp_path / "out.jsonl"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RecordingHistory, "finish", stop_after)
        score(snow, output=output)
    windows, segments, ids = first = score(snow, output=output)
    rows = json_lines(output.read_text())
    assert windows == sum(row["kind"] == "window" for row in rows) and segments == 6
    assert ids == {row["id"] for row in rows if row["kind"] == "alert"} and len(ids) == 2
    with open_history(settings.path) as history:
        history.mark(min(ids), "kept")
    os.utime(inputs / "a.mp4", (1e9, 1e9))
    assert score(snow) == first
    assert score(replace(snow, lasting=60)) == (windows, segments, {min(ids)})


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests" / "stored").glob("*/history")), ids=lambda p: p.parent.name
)
def test_a_stored_history_still_opens(stored, tmp_path):
    found = everything(path := shutil.copytree(stored, tmp_path / "history"), "street")
    ((series,), (segment,), (outage,), (kept,)) = found
    assert [series.names[n][0] for n in series.windows["label"]] == ["rain"] * 5
    assert series.windows["score"] == pytest.approx([0.5, 0.6, 0.7, 0.8, 0.9])
    assert (segment.label, outage.cause, kept.kept) == ("rain", "timed out", True)
    assert timestamp(kept.start) == "2027-01-15T08:00:00.000Z"
    assert Path(kept.event.clip).parent.parent == path and video_length(Path(kept.event.clip)) > 1
