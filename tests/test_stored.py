"""What earlier releases stored must open whole, and give the same answers. Never remake these files."""

import json
import shutil
from pathlib import Path

import pytest
from support import json_lines, require, streamer

from streamer import Model
from streamer.tasks.pose.labeller import Head
from streamer.video.files import VideoFile
from streamer.video.hops import View

STORED = Path(__file__).parent / "stored"


def crops():
    """Pieces of the synthetic street, which stand in for faces."""
    with VideoFile(STORED / "street.mp4") as video:
        pictures = [frame.pixels(View(160, 160, "picture", 1)) for frame in video.frames()][::10]
    return [picture[20:84, 8 * n : 8 * n + 64].copy() for n, picture in enumerate(pictures)]


def scores_of(model):
    labeller = model.labeller
    if model.task == "face":
        return labeller.judge([list(map(labeller.signature.template, crops()[2:5]))])[0][0].tolist()
    if model.task == "pose":
        return labeller.judge([list(map(Head, crops()[2:5]))])[0][0].tolist()
    events = model.score(STORED / ("moves.csv" if model.task == "action" else "street.mp4"))
    return [score for event in events for score in event.scores.values()]


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/*.model")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_a_stored_model_gives_its_scores(path):
    model = Model.load(path)
    if model.labeller.network:
        require("onnxruntime")
    expected = json.loads((path.parent / "expected.json").read_text())[path.stem]
    assert (model.id, model.classes) == (expected["id"], expected["classes"])
    assert scores_of(model) == pytest.approx(expected["scores"], abs=0.02)


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/index")), ids=lambda p: p.parent.name)
def test_a_stored_index_finds_its_footage(folder, tmp_path):
    index = shutil.copytree(folder, tmp_path / "index")
    best, *_ = json_lines(streamer("search", index, "--like", STORED / "street.mp4").stdout)
    assert best["source"] == "/recordings/street.mp4" and best["similarity"] > 0.8


def test_a_stored_gallery_can_still_be_edited(tmp_path):
    gallery = shutil.copy(STORED / "1" / "gallery.model", tmp_path)
    streamer("faces", "remove", gallery, "left")
    assert Model.load(gallery).classes == ["right"]
