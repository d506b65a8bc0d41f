"""Lessons, classes and the user's own clips, with no camera, no web and no training."""

import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from streamer import Model
from streamer.datasets.items import load_items
from streamer.errors import StreamerError
from streamer.teaching import material
from streamer.teaching.entries import Edit
from streamer.teaching.footage import thumbnail
from streamer.teaching.lessons import Lesson, Origin, occasions, standing_parts
from streamer.teaching.service import Teaching, Use
from streamer.video.files import video_length

NOON = 1.8e9


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def teaching(tmp_path, clips, model_file):
    shutil.copytree(clips, tmp_path / "clips")
    model = Model.load(shutil.copy2(model_file, tmp_path))
    return Teaching(tmp_path / "home", lambda: [Use(model, "gate")], tmp_path / "clips")


@pytest.fixture
def street(teaching):
    return teaching.course("street")


def test_a_lesson_keeps_its_own_footage_and_the_spelling_of_its_class(street, snow, tmp_path):
    lesson = street.add(
        gone := shutil.copy(snow, tmp_path / "x.mp4"), 3, 5, Origin("gate", NOON), " SNOW"
    )
    gone.unlink()
    item = lesson.item(street.folder)
    assert (lesson.label, item.end - item.start) == ("snow", 2)
    assert video_length(item.path) >= item.end
    assert street.lessons() == [lesson] and street.counts()["snow"] == 5


def test_a_moment_taught_again_a_little_off_has_one_label(street, snow):
    first = street.add(snow, 1, 3, Origin("gate", NOON), "rain")
    second = street.add(snow, 1.6, 3.6, Origin("gate", NOON + 0.6), "snow")
    elsewhere = street.add(snow, 1, 3, Origin("gate", NOON, "left", (0, 0, 0.5, 1)), "rain")
    assert street.lessons() == [second, elsewhere]
    street.remove([second.id])
    assert street.lessons() == [first, elsewhere]


def lesson_at(number, start, seconds):
    return Lesson(str(number), f"class {number % 2}", "", 0, seconds, Origin("gate", start), 0)


def test_a_brief_lesson_is_cut_out_of_a_long_one():
    parts = standing_parts([lesson_at(0, 0, 60), lesson_at(1, 20, 2)])
    assert parts == {"0": [(0, 20), (22, 60)], "1": [(20, 22)]}


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(1, 40)), min_size=1, max_size=12))
def test_the_newest_lesson_stands_whole_and_no_two_share_a_moment(spans):
    lessons = [lesson_at(number, *span) for number, span in enumerate(spans)]
    parts = standing_parts(lessons)
    assert parts[lessons[-1].id] == [lessons[-1].span]
    standing = [(lessons[int(key)], span) for key, spans in parts.items() for span in spans]
    names = occasions(lessons)
    for one, (a, b) in standing:
        for other, (c, d) in standing:
            if one is not other and (shared := min(b, d) - max(a, c)) > 0:
                assert shared <= min(one.seconds, other.seconds) / 4
                assert names[one.id] == names[other.id]


def test_a_lesson_goes_only_to_its_own_model(tmp_path, clips, model_file, snow):
    for name in "north", "south":
        (tmp_path / name).mkdir()
    north, south = (Model.load(shutil.copy(model_file, tmp_path / n)) for n in ("north", "south"))
    teaching = Teaching(tmp_path, lambda: [Use(north, "north"), Use(south, "south")], clips)
    teaching.course(south.id, "south").add(snow, 0, 2, Origin("south", NOON), "hail")
    first, second = teaching.courses()
    assert (first.name, second.name, second.path) == ("street", "street (2)", south.path)
    assert "hail" in second.classes() and "hail" not in first.classes()
    assert material.count_changes(first, first.book()) == 0


def test_two_models_share_a_training_folder_without_each_other_s_classes(teaching, tmp_path):
    street = teaching.course("street").model
    names = [f"door {number}" for number in range(len(street.classes))]
    Model(replace(street.labeller, classes=names)).save(tmp_path / "door.model")
    for name, old in zip(names, street.classes, strict=True):
        shutil.copytree(tmp_path / "clips" / old, tmp_path / "clips" / name)
    uses = [Use(street), Use(Model.load(tmp_path / "door.model"))]
    both = Teaching(tmp_path, lambda: uses, tmp_path / "clips")
    assert [course.classes() for course in both.courses()] == [street.classes, names]
    (own := tmp_path / "clips" / "door").mkdir()
    for name in names:
        shutil.move(tmp_path / "clips" / name, own)
    assert [course.classes() for course in both.courses()] == [street.classes, names]
    assert both.course("door").own_clips().folder == own


def test_wrong_means_what_it_can_and_otherwise_waits(teaching, street, snow):
    origin = Origin("gate", NOON, alert="a1")
    waiting = street.add(snow, 0, 2, origin, said="rain", is_right=False)
    assert waiting.label is None and material.count_changes(street, street.book()) == 0
    right = street.add(snow, 0, 2, origin, said="rain", is_right=True)
    assert street.book().lessons == [right] and right.label == "rain"
    street.withdraw("a1")
    assert not list(street.folder.glob("clips/*"))

    bar = teaching.create("bar")
    bar.edit(Edit(classes={"fight": True, "calm": True}))
    assert bar.meaning("fight", False) == "calm"
    bar.edit(Edit(classes={"background": True}))
    assert bar.meaning("fight", False) == "background"
    odd = teaching.create("odd", "anomaly")
    assert odd.meaning("anomaly", False) == "normal"
    with pytest.raises(StreamerError, match="only normal and anomaly"):
        odd.add(snow, 0, 2, origin, "bicycle")


@pytest.mark.parametrize(("name", "words"), [("anomaly", "by itself"), ("pose", "no lessons")])
def test_a_model_that_cannot_learn_says_so(tmp_path, snow, name, words):
    model = Model.load(name)
    course = Teaching(tmp_path, lambda: [Use(model)]).course(model.id)
    with pytest.raises(StreamerError, match=words):
        course.add(snow, 0, 2, Origin("gate", NOON), said=model.classes[1])
    assert course.classes() and not course.lessons()


def test_a_mistyped_class_goes_and_every_edit_can_be_undone(street, snow, tmp_path):
    untouched, before = contents(tmp_path / "clips"), street.counts()
    typo = street.add(snow, 0, 2, Origin("gate", NOON), "snwo")
    taught = street.counts()
    undo = street.rename_class("snwo", "Snow")
    assert street.counts() == before | {"snow": 5}
    street.edit(undo)
    assert street.counts() == taught
    street.remove([typo.id])
    assert street.counts() == before

    own = [each.id for each in street.entries() if each.label == "rain"]
    undoing = [street.relabel(own[:1], "snow"), street.remove_class("rain")]
    assert "rain" not in street.counts() and street.counts()["snow"] == 5
    street.discard(*own, typo.id)
    assert contents(tmp_path / "clips") == untouched
    for undo in reversed(undoing):
        street.edit(undo)
    assert street.counts() == before and not street.book().corrections


def test_a_class_with_no_clips_left_is_not_forgotten_in_passing(teaching, street):
    street.remove([each.id for each in street.entries() if each.label == "rain"])
    with pytest.raises(StreamerError, match="no clip of rain, which the model would forget"):
        teaching.train(street)


@pytest.mark.parametrize("name", ["../up", ".hidden", "", "a@b", "x" * 61, "a\0b"])
def test_a_new_model_s_name_cannot_lead_elsewhere(teaching, name):
    with pytest.raises(StreamerError):
        teaching.create(name)


@pytest.mark.parametrize("span", [(2, 2), (0, 601), (50, 52), (0, float("nan"))])
def test_a_stretch_that_is_no_lesson_is_refused(street, snow, span):
    with pytest.raises(StreamerError):
        street.add(snow, *span, Origin("gate", NOON), "snow")
    assert not street.lessons()


def test_the_first_model_of_all_begins_with_the_training_folder(tmp_path, clips, model):
    teaching = Teaching(tmp_path, training_folder=clips)
    assert [teaching.create(name).classes() for name in "ab"] == [model.classes, []]


def test_a_photo_is_a_lesson_too(street, tmp_path):
    cv2.imwrite(photo := tmp_path / "photo.png", np.full((48, 64, 3), 99, np.uint8))
    item = street.add(photo, 0, 4, Origin(str(photo), 0), "snow").item(street.folder)
    assert item.path.read_bytes() == photo.read_bytes()
    assert thumbnail(item.path, item.start, item.end, None).startswith(b"\xff\xd8")


def test_lessons_beside_the_clips_are_no_class(tmp_path, street, snow):
    before = load_items(tmp_path / "clips")
    street.add(snow, 0, 2, Origin("gate", NOON), "snow")
    shutil.move(street.folder, tmp_path / "clips")
    assert load_items(tmp_path / "clips") == before


def test_a_damaged_or_newer_book_is_never_written_over(street, snow):
    street.folder.mkdir()
    for text, words in ('{"version": 1, "les', "damaged"), (json.dumps({"version": 9}), "newer"):
        (book := street.folder / "lessons.json").write_text(text)
        with pytest.raises(StreamerError, match=words):
            street.add(snow, 0, 2, Origin("gate", NOON), "snow")
        assert book.read_text() == text
