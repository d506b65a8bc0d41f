"""Alerts through the commands: in `score` and `watch`, measured by `evaluate`, and quietened by training."""

import contextlib
import csv
import json
import shutil

import pytest
from scipy import stats
from support import RtspServer, json_lines, refusal, shared, streamer
from test_alert_rules import window
from watching import Watch

from streamer import train
from streamer.alerts.counting import Marked, alert_curve, count_alerts
from streamer.cli import footage
from streamer.jobs.job import Job
from streamer.jobs.progress import Progress
from streamer.training.background import Background


@pytest.fixture(scope="module")
def shower(tmp_path_factory):
    path = tmp_path_factory.mktemp("alerts") / "shower.mp4"
    footage.write_clip(path, [("traffic", 3), ("rain", 2), ("traffic", 3)], seed=300)
    return path


def alerts(done):
    changing = dict.fromkeys(["id", "run", "time", "source"])
    return [event | changing for event in json_lines(done.stdout) if event["kind"] == "alert"]


def test_a_brief_event_is_one_alert_in_a_file_and_on_a_camera(model_file, shower, tmp_path):
    done = streamer("score", shower, "-m", model_file, "--alert", "Rain")
    assert "Alert Rain: " in done.stderr and "minutes of other footage" in done.stderr
    begun, ended = alerts(done)
    assert (begun["end"], begun["label"], begun["start"]) == (None, "rain", ended["start"])
    assert 2 <= ended["start"] <= 3 and 5 <= ended["end"] <= 6 and ended["score"] >= begun["score"]
    assert len({event["id"] for event in json_lines(done.stdout) if "id" in event}) == 1
    (config := tmp_path / "cameras.toml").write_text(f"""
        publish = "tcp://127.0.0.1:*"
        cameras = [{{ name = "street", url = "{shower}", models = "{model_file}" }}]
        alerts = [{{ label = "Rain" }}, {{ label = "snow" }}, {{ label = "offline", lasting = 0 }}]
    """)
    assert alerts(streamer("watch", "--config", config)) == [begun, ended]
    streamer("score", shower, "--config", config, "--segments", "-o", out := tmp_path / "out.csv")
    rows = [row for row in csv.DictReader(out.read_text().splitlines()) if row["kind"] == "alert"]
    assert [(row["rule"], row["end"]) for row in rows] == [
        ("Rain", ""),
        ("Rain", str(ended["end"])),
    ]
    assert "no model has the label hail" in refusal(
        "score", shower, "-m", model_file, "--alert", "hail"
    )


def test_a_camera_that_stays_away_alerts_until_it_is_back(model_file, rain, tmp_path):
    server, rule = RtspServer(tmp_path), 'alerts = [{ label = "offline", lasting = 1 }]'
    with (
        Watch(tmp_path, model_file, {"gate": server.url("cam")}, rule).started() as watch,
        contextlib.closing(server),
    ):
        begun = watch.expect("gate", 0, kind="alert", reason="refused")
        server.start().publish("cam", rain)
        ended = watch.expect("gate", watch.events.index(begun) + 1, kind="alert")
    assert (begun["end"], begun["id"]) == (None, ended["id"]) and ended["end"] >= ended["start"] + 1


def test_counting_by_hand():
    strong = {10: 0.99, 11: 0.99, 100: 0.95, 200: 0.8, 296: 0.97, 400: 0.99}
    windows = [window(second, strong.get(second, 0)) for second in range(500)]
    events = [(10.5, 12), (200, 202), (300, 302)]
    piece = Marked(windows, events, [(0, 10.5), (12, 200), (202, 300)], threshold=0.9)
    found = count_alerts("fight", [piece, Marked([], [], [(0, 63.5)], 0.9)])
    # The alert at 296 ends before its event begins, and that at 400 is in footage that nobody marked.
    assert (found.events, found.caught, found.false_alarms, found.delay) == (3, 1, 2, 1.5)
    assert (found.hours, found.false_alarms_per_hour) == pytest.approx((0.1, 20))
    assert found.interval == pytest.approx(stats.chi2.ppf([0.025, 0.975], [4, 6]) / 2 / 0.1)
    assert (found.calm_recordings, found.calm_recordings_alerted) == (1, 0)
    curve = [(each.caught, each.false_alarms) for each in alert_curve("fight", [piece])]
    assert curve == sorted(curve) and (curve[0], curve[-1]) == ((0, 0), (2, 2))


def test_five_calm_minutes_do_not_vouch_for_a_day():
    brief, long = (count_alerts("x", [Marked([], [], [(0, seconds)], 0)]) for seconds in (300, 4e5))
    assert "88 more hours" in brief.sentences()[-1] and "vouch" not in str(long.sentences())


def test_real_falls_are_caught_by_thresholds_chosen_inside_each_fold(tmp_path):
    data, report = shared("ur-fall") / "events.csv", tmp_path / "report.html"
    done = streamer(
        "evaluate", data, "--untrimmed", "--alert", "fall", "--json", "--report", report
    )
    figures = json.loads(done.stdout)
    fall = figures["alerts"]["fall"]
    assert fall["events"] == 30 and fall["caught"] >= 27 and fall["false_alarms"] <= 3
    assert fall["hours"] == pytest.approx(0.1, abs=0.01) and fall["interval"][1] > 30
    assert "fall" in figures["advice"][0] and "<polyline" in report.read_text()


def test_evaluate_tries_a_finished_models_own_threshold(model, model_file, shower, tmp_path):
    (table := tmp_path / "marks.csv").write_text(f"path,label,start,end\n{shower},rain,3,5")
    command = "evaluate", table, "-m", model_file, "--untrimmed", "-j", 1, "--alert"
    rain = json.loads(streamer(*command, "rain", "--json").stdout)["alerts"]["rain"]
    assert (rain["caught"], rain["false_alarms"], rain["hours"] * 3600) == pytest.approx((1, 0, 6))
    assert rain["threshold"] == model.thresholds["rain"].above
    assert "not one of rain, snow, traffic" in refusal(*command, "hail")


def test_the_windows_that_a_model_gets_most_wrong_are_mined(model, shower):
    ordinary = Background.at(shower, None, model.labeller.recipe, [], Job())
    mined = ordinary.mistakes(model.labeller, Job())
    assert {item.label for item in mined} == {"background"} and ordinary.seconds == 8
    assert [(item.start, item.end) for item in mined].count((3, 5)) == 1  # the rain
    assert len(mined) == 2  # and one window for all the traffic, which lies within ten seconds


def test_background_footage_becomes_a_class_and_counts_towards_the_threshold(
    clips, tmp_path, monkeypatch
):
    shutil.copytree(clips / "rain", tmp_path / "clips" / "rain")
    (folder := tmp_path / "hours").mkdir()
    for seed in range(2):
        footage.write_clip(folder / f"{seed}.mp4", [("traffic", 12)], seed + 50)
    (folder / "broken.mp4").write_text("no")
    monkeypatch.setattr(Background, "mistakes", lambda self, *_: [self._item(0, 1.5, 2)])
    model = train(tmp_path / "clips", background=folder, jobs=1, progress=(progress := Progress()))
    assert (model.classes, progress.faults) == (["background", "rain"], 1)
    assert model.held_out.items == 4 + 8 + 1  # the clips, the excerpts and what was mined
    assert {event.label for event in model.score(folder / "0.mp4")} == {"background"}
    assert model.thresholds["rain"].calm_seconds == 24
    assert "no readable video" in refusal("train", clips, "--background", clips, "-o", folder / "m")
