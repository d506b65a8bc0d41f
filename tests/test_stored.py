"""What earlier releases stored must open whole, and give the same answers. Never remake these files."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support import ROOT, json_lines, refusal, require, streamer

from streamer import Model, train
from streamer.batch.scoring import ScoreOptions, score_files
from streamer.descriptors.covariance import CubeCovariance
from streamer.jobs.job import Resources
from streamer.jobs.progress import Progress
from streamer.search.queries import Index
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
    if Index(index := shutil.copytree(folder, tmp_path / "index")).takes_words:
        require("onnxruntime")
    best, *_ = json_lines(streamer("search", index, "--like", STORED / "street.mp4").stdout)
    assert best["source"] == "/recordings/street.mp4" and best["similarity"] > 0.8


def test_a_stored_gallery_can_still_be_edited(tmp_path):
    gallery = shutil.copy(STORED / "1" / "gallery.model", tmp_path)
    streamer("faces", "remove", gallery, "left")
    assert Model.load(gallery).classes == ["right"]


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/results")), ids=lambda p: p.parent.name)
def test_stored_results_are_carried_on_and_still_guarded(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    shutil.copy(STORED / "1" / "cubes.model", tmp_path)
    (tmp_path / "recordings").mkdir()
    results = tmp_path / "labels.csv"
    before = results.read_bytes()
    command = "score", "recordings", "-m", "cubes.model", "-o", "labels.csv", "-j", 1
    for name in "a.mp4", "b.mp4":
        os.utime(shutil.copy(STORED / "street.mp4", tmp_path / "recordings" / name), (1e9, 1e9))
    for _ in range(2):
        streamer(*command, cwd=tmp_path)
        after = results.read_bytes()
        assert after.startswith(before)
        assert after.count(b"b.mp4") == after.count(b"a.mp4") == before.count(b"a.mp4") > 0
    results.write_bytes(after.replace(b"source", b"SOURCE"))
    assert "edited" in refusal(*command, cwd=tmp_path)


def test_a_new_version_of_a_descriptor_leaves_stored_things_as_they_were(
    clips, tmp_path, monkeypatch
):
    first = CubeCovariance.points

    def points(self, cubes):
        return first(self, cubes) * (1 if self.version == 1 else 50)

    recipe, index = tmp_path / "new.toml", tmp_path / "index"
    text = (ROOT / "configs" / "fast.toml").read_text()
    recipe.write_text(text.replace('kind = "covariance",', 'kind = "covariance", version = 2,'))
    with monkeypatch.context() as release:
        release.setattr(CubeCovariance, "newest", 2)
        release.setattr(CubeCovariance, "points", points)
        test_a_stored_model_gives_its_scores(STORED / "1" / "cubes.model")
        old_index = shutil.copytree(STORED / "1" / "index", tmp_path / "old")
        assert Index(old_index).search_like(STORED / "street.mp4")[0].similarity > 0.8
        train(clips, tmp_path / "new.model", recipe=recipe, jobs=1)
        labels = {e.label for e in Model.load(tmp_path / "new.model").score(clips / "rain/0.mp4")}
        assert labels == {"rain"}
        options = ScoreOptions(index=index, recipe=str(recipe))
        score_files([clips / "rain"], [], options, Resources(jobs=1), Progress())
    street = STORED / "street.mp4"
    assert "newer streamer" in refusal("score", street, "-m", tmp_path / "new.model")
    assert "newer streamer" in refusal("score", street, "--index", index)
    assert "newer streamer" in refusal("search", index, "--like", street)
