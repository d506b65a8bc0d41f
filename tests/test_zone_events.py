"""Zones in the config, and in everything that is made from events."""

import csv
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from test_events import window

from streamer import StreamerError
from streamer.events.segments import Smoother
from streamer.events.writers import CsvFormat, table_line
from streamer.live.config import ZoneConfig, read_config
from streamer.live.coverage import Coverage
from streamer.processes import Vitals
from streamer.web.camera_states import CameraStates
from streamer.web.metrics import Metrics

CAMERA = '[[cameras]]\nname = "road"\nurl = 0\nmodels = "road.model"\n'
ZONE = '[[cameras.zones]]\nname = "left lane"\ncrop = [0.1, 0.4, 0.3, 0.6]\n'
UNUSUAL = replace(window(0, "anomaly"), zone="door", level=2.5, reason="speed", score=0.9)


def test_zones_and_the_state_folder_are_read(tmp_path):
    second = ZONE.replace("left", "right")
    text = f'state = "kept"\n{CAMERA}{ZONE}models = ["lane.model", "pose"]\n{second}'
    (path := tmp_path / "cameras.toml").write_text(text)
    (camera,) = (config := read_config(path)).cameras
    models = str(tmp_path / "lane.model"), "pose"
    assert camera.zones[0] == ZoneConfig("left lane", (0.1, 0.4, 0.3, 0.6), models)
    assert config.models_of(camera, camera.zones[1]) == (str(tmp_path / "road.model"),)
    assert config.state == str(tmp_path / "kept")


@pytest.mark.parametrize(
    "text, message",
    [
        (ZONE + ZONE.replace("left ", "left\u00a0"), "two zones are named left lane"),
        (ZONE.replace("0.3", "1"), r"fractions.*zones\[0\]"),
        (ZONE.replace("0.4", "nan"), "fractions"),
        (ZONE.replace("left lane", " "), "needs a name"),
        (ZONE.partition("crop")[0], "missing key `crop`"),
        (f'{ZONE}model = "a"', "did you mean `models`"),
        ('certificate = "cameras.toml"', "camera road: .*not a certificate"),
    ],
)
def test_a_bad_zone_or_certificate_is_explained(tmp_path, text, message):
    (path := tmp_path / "cameras.toml").write_text(CAMERA + text)
    with pytest.raises(StreamerError, match=message):
        read_config(path)


def test_each_zone_has_its_own_segments_and_their_scores():
    smoother, found = Smoother(), []
    for start, score in enumerate([0.5, 0.6, 0.7, 1.0]):
        found += smoother.follow(replace(window(start, "a"), zone="left", score=score))
        found += smoother.follow(replace(window(start, "unknown"), zone="right", score=None))
    assert [(s.zone, s.label, s.end, s.score) for s in (*found, *smoother.close("gate"))] == [
        ("left", "a", None, 0.6),
        ("right", "unknown", None, None),
        ("left", "a", 5, 0.7),
        ("right", "unknown", 5, None),
    ]


def test_a_segments_score_leaves_out_an_earlier_stray_window():
    smoother, found = Smoother(), []
    for start, (label, score) in enumerate(
        zip("aaabaabbb", [1] * 3 + [0.1] + [0.8] * 5, strict=True)
    ):
        found += smoother.follow(replace(window(start, label), score=score))
    assert [(each.label, each.score) for each in found] == [("a", 1), ("a", 0.92), ("b", 0.8)]


def test_extra_columns_follow_the_scores():
    plain, wide = CsvFormat(["anomaly"]), CsvFormat(["anomaly"], ["zone", "level", "reason"])
    assert plain.header == (
        b"source,start,end,time,label,score,kind,task,model,track,box,state,detail,run,seq,"
        b"scores.anomaly\r\n"
    )
    assert wide.header == plain.header.replace(b"\r", b",zone,level,reason\r")
    rows = list(csv.reader(wide(each).decode() for each in (UNUSUAL, window(0, "anomaly"))))
    assert [row[-4:] for row in rows] == [["1", "door", "2.5", "speed"], ["1", "", "", ""]]


def test_the_table_shows_the_zone_level_and_reason():
    words = " ".join(table_line(UNUSUAL).decode().split())
    assert words == "gate [door] 00:00.0–00:02.0 scene anomaly 90% level 2.50 (speed)"


def test_metrics_are_per_zone():
    camera, capture = SimpleNamespace(name="gate"), SimpleNamespace(vitals=Vitals())
    watched = SimpleNamespace(camera=camera, capture=capture, coverage=Coverage("gate"))
    states = CameraStates(SimpleNamespace(cameras=[watched], find=lambda name: watched))
    for event in window(0), UNUSUAL, replace(UNUSUAL, zone="yard", level=0.0):
        states.send(event)
    (counted,) = (each for each in Metrics(states).collect() if each.name == "streamer_windows")
    assert [sample.labels for sample in counted.samples] == [
        {"camera": "gate", "task": "scene", "label": "a"},
        {"camera": "gate", "task": "scene", "label": "anomaly", "zone": "door"},
        {"camera": "gate", "task": "scene", "label": "anomaly", "zone": "yard"},
    ]
