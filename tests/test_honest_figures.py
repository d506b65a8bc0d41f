"""Whole views are held out, and a figure says what it covers."""

import json

import cv2
import numpy as np
import pytest
from msgspec.structs import replace
from support import shared, streamer

from streamer import Model, train
from streamer.cli import footage
from streamer.datasets import views
from streamer.datasets.items import Item, load_items
from streamer.jobs.job import Job
from streamer.learn.report import Report, Verdict
from streamer.training.scope import Scope


def place(seed):
    """A still background with its own colours and layout."""
    rng = np.random.default_rng(seed)
    patches = rng.uniform(0, 100, (9, 12, 3)) + rng.uniform(20, 155, 3)
    return cv2.resize(patches.astype(np.uint8), (160, 120), interpolation=cv2.INTER_NEAREST)


def write(path, picture, seed, frames=20):
    """With a square passing through, which is different in each clip and tells nothing."""
    (x, y), pictures = np.random.default_rng(seed).integers(70, size=2), []
    for step in range(frames):
        pictures.append(picture.copy())
        pictures[-1][y : y + 16, x + step : x + step + 16] = 255
    path.parent.mkdir(parents=True, exist_ok=True)
    footage.write_frames(path, pictures)
    return Item(path, path.parent.name, str(path))


def items_at(folder, places, light=lambda label: 1):
    """Three clips for each label and place."""
    return [
        write(
            folder / label / f"{seed}-{n}.mp4", (place(seed) * light(label)).astype(np.uint8), n, 4
        )
        for label, seeds in places.items()
        for seed in seeds
        for n in range(3)
    ]


def test_classes_that_differ_only_by_place_do_not_look_learned(tmp_path):
    for seed in range(16):
        for n in range(3):
            write(tmp_path / "ab"[seed % 2] / f"{seed}-{n}.mp4", place(seed), 3 * seed + n)
    done = streamer("evaluate", tmp_path, "--json", "-j", 1)
    figures = json.loads(done.stdout)
    assert figures["covers"] == "on views it has not seen"
    assert figures["accuracy"] < 0.7 < 0.8 < figures["accuracy_on_seen_views"]
    assert "Never seen in the same place as another class: a, b" in figures["advice"][0]


def test_a_model_that_learned_only_places_does_not_believe_the_picture_elsewhere(tmp_path):
    items = items_at(tmp_path / "clips", {"a": range(0, 12, 2), "b": range(1, 12, 2)})
    model = train(tmp_path / "clips", jobs=1)
    assert model.labeller.is_by_place
    assert all(next(iter(model.score(item.path))).label == item.label for item in items[::3])
    elsewhere = [write(tmp_path / f"{seed}.mp4", place(seed), 0, 4).path for seed in range(50, 54)]
    for path in elsewhere:
        (event,) = model.score(path, codes=True)
        regions = [replace(each, trust=0.0) for each in model.labeller.regions]
        (unaided,) = Model(replace(model.labeller, regions=regions)).score(path)
        assert unaided.scores == pytest.approx({"a": 0.5, "b": 0.5}, abs=1e-3)
        scores = model.labeller.classifier.probabilities(event.code)
        assert scores == pytest.approx(list(event.scores.values()), abs=1e-3)


def test_one_camera_gives_a_figure_for_that_view_only(tmp_path):
    items_at(tmp_path, {"a": [0], "b": [0]})
    report = train(tmp_path, jobs=1).held_out
    assert (report.covers, report.accuracy_on_seen_views, report.items) == (
        "on this view only",
        None,
        6,
    )
    assert "one view" in report.advice[0] and "in good light" in report.advice[1]


def test_a_class_of_one_place_or_one_light_is_named_and_can_still_be_tested(tmp_path):
    items = items_at(tmp_path, {"fall": [0], "walk": [0, 1, 2]})
    scope = Scope.of(items, Job())
    assert scope.grouped(items) == items
    assert scope.advice(items)[0].startswith("Seen in only one place: fall.")
    items += items_at(tmp_path / "night", {"walk": [3]}, light=lambda label: 0.2)
    assert Scope.of(items, Job()).advice(items)[1].startswith("Seen in only one light: fall.")


def test_the_users_groups_stand_and_views_are_found_through_light_and_black_bars(
    tmp_path, monkeypatch
):
    def boxed(picture):
        return np.pad(picture, ((40, 40), (0, 0), (0, 0)))

    changes = [lambda picture: picture, lambda picture: picture // 2 + 20, boxed]
    items = [
        write(tmp_path / "ab"[n % 2] / f"{seed}-{n}.mp4", change(place(seed)), n, 4)
        for seed in range(4)
        for n, change in enumerate(changes)
    ]
    scope = Scope.of(items, Job())
    groups = np.unique([item.group for item in scope.grouped(items)], return_inverse=True)[1]
    assert len(set(groups)) == 4 and (groups.reshape(4, 3) == groups[::3, None]).all()
    mine = [item._replace(group="monday") for item in items]
    assert scope.grouped(mine) == mine
    monkeypatch.setattr(views, "_MOST_COMPARED", 12)
    numbers = views.number_views([views.look_of(item) for item in items[::3]] * 9)
    assert (numbers.reshape(9, 4) == numbers[:4]).all() and len(set(numbers)) == 4


def test_a_window_that_is_unknown_is_not_a_right_live_label():
    scores = np.array([[0.9, 0.1]] * 4)
    report = Report.of([Verdict("a", "", ["a", "b"], scores, np.array([1, 0, 0, 0], bool))])
    assert (report.accuracy, report.named_right, report.window_accuracy) == (1, 0, 0.25)


@pytest.mark.parametrize("name, least, most", [("ucsd-traffic", 1, 1), ("street-fights", 10, 30)])
def test_real_cameras_are_told_apart(name, least, most):
    items = [item for item in load_items(shared(name)) if item.fold == "0"]
    assert least <= len(set(views.number_views(list(map(views.look_of, items))))) <= most
