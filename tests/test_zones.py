"""Crops and zones: the same part of the picture in training, scoring and watching."""

import csv
import os

import av
import numpy as np
import pytest
from support import json_lines, refusal, streamer, windows

from streamer import Model, train
from streamer.cli import footage
from streamer.faces import DETECTOR_VARIABLE
from streamer.video.files import VideoFile
from streamer.video.hops import View

LEFT, RIGHT = "0,0,0.5,1", "0.5,0,0.5,1"


def pictures(path):
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def side_by_side(path, left, right):
    footage.write_frames(path, map(np.hstack, zip(left, right, strict=False)))
    return path


@pytest.fixture(scope="module")
def wide(clips, snow, tmp_path_factory):
    """Traffic on the left and snow on the right."""
    path = tmp_path_factory.mktemp("wide") / "wide.mp4"
    return side_by_side(path, pictures(clips / "traffic" / "0.mp4"), pictures(snow))


@pytest.fixture
def config(tmp_path, wide, model_file):
    (path := tmp_path / "cameras.toml").write_text(f"""
        publish = "tcp://127.0.0.1:*"
        models = "{model_file}"
        [[cameras]]
        name = "street"
        url = "{wide}"
        zones = [{{ name = "road", crop = [{LEFT}] }}, {{ name = "square", crop = [{RIGHT}] }}]
    """)
    return path


def labels(done):
    return {(e.get("zone"), e["label"]) for e in windows(json_lines(done.stdout))}


def test_a_file_watched_equals_the_file_scored_with_zones(config, wide):
    scored = streamer("score", wide, "--config", config, "--camera", "street")
    assert labels(scored) == {("road", "traffic"), ("square", "snow")}
    watched = json_lines(streamer("watch", "--config", config).stdout)
    assert windows(watched) == [
        e | {"source": "street"} for e in windows(json_lines(scored.stdout))
    ]
    ended = [(e["zone"], e["label"]) for e in watched if e["kind"] == "segment" and e["end"]]
    assert ended == [("road", "traffic"), ("square", "snow")]


def test_a_csv_gains_a_column_for_zones_and_the_copy_shows_them(config, wide, tmp_path):
    out, copy = tmp_path / "out.csv", tmp_path / "copy.mp4"
    config.write_text(config.read_text().replace(str(wide), "rtsp://me:${NOT_SET}@127.0.0.1/cam"))
    streamer("score", wide, "--config", config, "-o", out, "--segments", "--annotate", copy)
    rows = csv.DictReader(out.read_text().splitlines())
    assert [(row["zone"], row["label"]) for row in rows] == [
        ("road", "traffic"),
        ("square", "snow"),
    ]
    change = np.abs(pictures(copy)[20].astype(int) - pictures(wide)[20])
    assert min(change[5:18, 5:60].mean(), change[5:18, 325:380].mean()) > 15 > change[30:].mean()
    assert "must be one of street" in refusal("score", wide, "--config", config, "--camera", "x")


def test_a_model_remembers_its_crop_unless_told_another(clips, wide, tmp_path):
    rain = pictures(clips / "rain" / "3.mp4")
    for clip in clips.glob("[st]*/[012].mp4"):
        (folder := tmp_path / "clips" / clip.parent.name).mkdir(parents=True, exist_ok=True)
        side_by_side(folder / clip.name, rain, pictures(clip))
    path = tmp_path / "right.model"
    streamer("train", tmp_path / "clips", "--crop", RIGHT, "-o", path, "-j", 1)
    model = Model.load(path)
    assert model.crop == (0.5, 0, 0.5, 1)
    assert {event.label for event in model.score(pictures(wide), rate=20)} == {"snow"}
    watch = "watch", "--publish", "tcp://127.0.0.1:*"
    for command in ["score"], watch:
        assert labels(streamer(*command, wide, "-m", path)) == {(None, "snow")}
        assert labels(streamer(*command, wide, "-m", path, "--crop", LEFT)) == {(None, "traffic")}
    (table := tmp_path / "test.csv").write_text(
        f'path,label,crop\n{wide},traffic,"{LEFT}"\n{wide},snow,\n'
    )
    (figures,) = json_lines(streamer("evaluate", table, "-m", path, "--json", "-j", 1).stdout)
    assert (figures["items"], figures["named_right"]) == (2, 1)
    rows = "".join(f'{p},{p.parent.name},"{RIGHT}"\n' for p in sorted(tmp_path.glob("clips/*/*")))
    table.write_text(f"path,label,crop\n{rows}")
    assert train(table, jobs=1).fingerprint == model.fingerprint
    assert "fractions" in refusal("score", wide, "-m", path, "--crop", "320,0,320,240")


def test_boxes_under_a_crop_are_fractions_of_the_whole_frame(snow, tmp_path):
    face = list(footage.portrait_frames(2))
    footage.write_frames(alone := tmp_path / "alone.mp4", face)
    both = side_by_side(tmp_path / "both.mp4", pictures(snow), face)
    cascade = {"env": os.environ | {DETECTOR_VARIABLE: "cascade"}}
    (found,) = windows(json_lines(streamer("score", alone, "-m", "pose", **cascade).stdout))
    x, y, width, height = found["box"]
    for command in ["score"], ["watch", "--publish", "tcp://127.0.0.1:*"]:
        done = streamer(*command, both, "-m", "pose", "--crop", RIGHT, **cascade)
        (event,) = windows(json_lines(done.stdout))
        assert event["box"] == pytest.approx([0.5 + x / 2, y, width / 2, height], abs=0.03)


def test_a_zone_is_cut_before_the_picture_is_shrunk(tmp_path):
    stripes = np.zeros((720, 1280, 3), np.uint8)
    stripes[:, ::4] = stripes[:, 1::4] = 255
    footage.write_frames(path := tmp_path / "stripes.mp4", [stripes])
    with VideoFile(path) as video:
        frame, view = next(video.frames()), View(64, 36, "grey", 1)
        assert (
            frame.pixels(view).std()
            < 10
            < 80
            < frame.pixels(view.of_part((0.5, 0.5, 0.05, 0.05))).std()
        )
        for crop in (0.999, 0.999, 0.001, 0.001), (0, 0, 1e-6, 1), (0.334, 0, 0.667, 1):
            assert frame.pixels(view.of_part(crop)).shape == (1, 36, 64)


def test_doctor_warns_of_a_picture_that_its_model_does_not_know(config, wide, snow, tmp_path):
    footage.write_clip(card := tmp_path / "card.mp4", [("test card", 4)], seed=0)
    half = side_by_side(tmp_path / "half.mp4", pictures(card), pictures(snow))
    config.write_text(config.read_text().replace(str(wide), str(half)))
    (warning,) = [
        line for line in streamer("doctor", config).stdout.splitlines() if "warn" in line[:4]
    ]
    assert warning.startswith("warn  street: zone road is unknown to street@")
