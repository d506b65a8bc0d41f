"""Yaw and pitch: how they are taught, stored and reported."""

import csv
import json

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ROOT, shared, streamer
from test_stored import crops

from streamer import Model, train
from streamer.datasets.items import load_items
from streamer.faces import DETECTOR_VARIABLE
from streamer.tasks.pose.angles import PoseGrid
from streamer.tasks.pose.labeller import Estimate, Head, pooled


def drawn_head(yaw, pitch):
    picture = cv2.circle(np.full((64, 64, 3), 200, np.uint8), (32, 32), 26, (90, 110, 160), -1)
    return cv2.circle(picture, (32 - yaw // 3, 32 - pitch // 2), 7, (30, 30, 30), -1)


def table(folder, header="path,label,yaw,pitch", last=None):
    rows = []
    for yaw, label in (-60, "left"), (0, "front"), (60, "right"):
        for pitch in -30, 0, 30:
            cv2.imwrite(folder / f"{yaw}_{pitch}.png", drawn_head(yaw, pitch))
            rows.append(f"{yaw}_{pitch}.png,{label},{yaw},{pitch}")
    (path := folder / "heads.csv").write_text("\n".join([header, *rows[:-1], last or rows[-1]]))
    return path


def reading_after_training(data, yaw, pitch):
    train(data, model := data.with_suffix(".model"), task="pose", cropped=True, jobs=1)
    labeller = Model.load(model).labeller
    return labeller.readings([[Head(drawn_head(yaw, pitch))]])[0], labeller.extra_fields


def test_angles_are_learned_from_their_columns(tmp_path):
    reading, columns = reading_after_training(table(tmp_path), -57, 28)
    assert (reading.yaw, reading.pitch) == pytest.approx((-60, 30), abs=5)
    assert columns == ("yaw", "pitch")


@pytest.mark.parametrize(
    "changes",
    [{"header": "path,label,a,b"}, {"last": "60_30.png,right,,30"}],
    ids=["none", "one lacking"],
)
def test_without_angles_for_every_item_a_model_gives_none(tmp_path, caplog, changes):
    reading, columns = reading_after_training(table(tmp_path, **changes), 0, 0)
    assert (reading.yaw, reading.pitch, columns) == (None, None, ())
    assert ("60_30.png lacks a yaw" in caplog.text) == ("last" in changes)


def test_columns_that_hold_more_than_degrees_are_not_angles(tmp_path):
    load_items(table(tmp_path, "path,label,Pan (deg),tilt"), angles=(angles := {}))
    assert angles[tmp_path / "60_-30.png", 0] == (60, -30)
    load_items(table(tmp_path, last="60_30.png,right,far,30"), angles=(angles := {}))
    assert angles == {}


def test_any_angles_survive_being_turned_into_likenesses():
    angles = np.random.default_rng(0).uniform(-45, 45, (1000, 2))
    grid = PoseGrid.covering(angles)
    assert len(grid.poses) == 128
    assert np.abs(grid.angles(grid.likenesses(angles)) - angles).mean() < 2


@pytest.mark.parametrize(
    "yaws, turn, expected",
    [((0, 10, -80, 0), 0.6, -80), ((0, 10, -80, 0), 0.1, -17.5), ((45, 60, 45, 50), 0.6, 50)],
    ids=["a brief profile", "one that the landmarks deny", "a steady turn"],
)
def test_a_profile_decides_its_window(yaws, turn, expected):
    estimates = [Estimate(np.array([yaw]), np.array([yaw, 0]), turn) for yaw in yaws]
    reading = pooled(estimates)
    assert reading.yaw == reading.scores[0] == expected


def test_a_stored_model_gives_its_angles():
    folder = ROOT / "tests/stored/2"
    (reading,) = Model.load(folder / "angles.model").labeller.readings([[Head(crops()[3])]])
    expected = json.loads((folder / "expected.json").read_text())["angles"]["angles"]
    assert_allclose((reading.yaw, reading.pitch), expected, atol=1)


def photo(pan, tilt):
    (path,) = shared("pointing04").glob(f"p03/*s1*tilt{tilt:+03}_pan{pan:+03}.jpg")
    return path


def test_a_table_of_results_ends_with_angles_that_grow_to_the_right_and_upwards(
    monkeypatch, tmp_path
):
    monkeypatch.setenv(DETECTOR_VARIABLE, str(shared("yunet")))
    streamer(
        "score", photo(45, -30), "-m", "pose", "-o", results := tmp_path / "poses.csv", "-j", 1
    )
    header, row = csv.reader(results.read_text().splitlines())
    assert header[-3:] == ["scores.right", "yaw", "pitch"] and row[4] == "front-right"
    assert list(map(float, row[-2:])) == pytest.approx([45, -30], abs=15)


def test_half_a_second_in_profile_is_not_front(monkeypatch):
    monkeypatch.setenv(DETECTOR_VARIABLE, str(shared("yunet")))
    pans = 0, 0, 0, -45, -90, -90, -45, 0
    frames = [cv2.imread(photo(pan, 0))[..., ::-1] for pan in pans]
    (window,) = Model.load("pose").score(frames, rate=4)
    assert window.label == "left" and window.yaw < -60
