"""Training again with lessons: a fair comparison, and versions that come back."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import require
from words import tiny_words_recipe

from streamer import Model, train
from streamer.cli import footage
from streamer.datasets.items import Item, load_items
from streamer.datasets.splits import held_out_splits
from streamer.errors import StreamerError
from streamer.jobs.job import Job, Resources
from streamer.tasks.task import Options, Study, Task
from streamer.teaching import material, overview
from streamer.teaching.lessons import Origin
from streamer.teaching.service import Teaching, Use
from streamer.training.comparison import Answers, Comparison, Example
from streamer.training.retraining import retrain

STORED = Path(__file__).parent / "stored"


class Parrot:
    """A labeller that answers `seen` for a group that it was taught, and else knows the class."""

    ordinary_class, descriptions, recipe = None, (), SimpleNamespace(hop=1)

    def __init__(self, items, network=()):
        self.network, self.is_tuned = network, bool(network)
        self.groups = {item.group for item in [*items, *network]}
        self.classes = sorted({item.label for item in items})

    def accepting(self, lessons):
        return self

    def judge(self, item):
        own = (name for name in self.classes if name[0].lower() == item.label[0].lower())
        answer = "seen" if item.group in self.groups else next(own, item.label)
        return item.verdict([answer], [(np.ones(1), True)])


class Parroting(Task):
    labeller_type = Parrot

    def study(self, items, job):
        network = self.lender.network

        class Recital(Study):
            def fit(self, chosen):
                return Parrot([items[number] for number in chosen], network)

            def judge(self, labeller, numbers):
                return [labeller.judge(items[number]) for number in numbers]

        return Recital(items, job)

    def test(self, labeller, items, job):
        return list(map(labeller.judge, items))


def example(number, label, group, is_lesson):
    item = Item(Path(str(number)), label, f"{'occasion' if is_lesson else 'camera'} {group}")
    return Example(str(number), item, is_lesson)


def compared(now, before, is_tuned=False):
    given = [each.item for each in before if not each.item.is_test]
    old = Parrot(given, [each.item for each in before if is_tuned and not each.is_lesson])
    return retrain(Parroting(None, Options(), old), now, Model(old), before, Job())


OWN = [example(n, "ab"[n % 2], n // 2, False) for n in range(8)]


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 4), st.booleans()), max_size=10),
    st.booleans(),
)
def test_neither_model_is_tested_on_a_group_that_it_has_seen(lessons, is_tuned):
    taught = [example(100 + n, label, group, True) for n, (label, group, _) in enumerate(lessons)]
    earlier = [each for each, (*_, is_old) in zip(taught, lessons, strict=True) if is_old]
    relabelled = OWN[0]._replace(item=OWN[0].item._replace(label="b"))
    model, comparison = compared([relabelled, *OWN[1:-1], *taught], OWN + earlier, is_tuned)
    assert comparison.mistakes == []
    least = (0 if is_tuned else 7) + sum(label != "c" for label, *_ in lessons)
    assert comparison.earlier.tested + comparison.added.tested >= least
    assert model.held_out is None or model.held_out.accuracy == 1


def test_a_fine_tuned_model_is_tested_on_lessons_alone_and_waits_for_a_choice():
    lessons = [example(100 + n, "ab"[n % 2], n, True) for n in range(4)]
    model, comparison = compared(OWN + lessons, OWN, is_tuned=True)
    assert model.held_out.items == 4 and "network has seen" in comparison.objection


def test_a_model_whose_first_clips_are_missing_waits_for_a_choice():
    lessons = [example(100 + n, "ab"[n % 2], n, True) for n in range(4)]
    old = Parrot([each.item for each in OWN])
    _, comparison = retrain(Parroting(None, Options(), old), lessons, Model(old), [], Job())
    assert comparison.added.tested == 4 and "may have forgotten" in comparison.objection


def test_a_renamed_class_does_not_count_against_the_old_model():
    renamed = [
        each._replace(item=each.item._replace(label=each.item.label.upper() * 2)) for each in OWN
    ]
    task = Parroting(None, Options(), old := Parrot([each.item for each in OWN]))
    assert retrain(task, renamed, Model(old), OWN, Job()).comparison.earlier.old == len(OWN)


def answers(mended=0, broken=0, same=10, is_added=False, label="a"):
    pairs = [("x", label)] * mended + [(label, "x")] * broken + [(label, label)] * same
    return [Answers("", label, old, new, is_added) for old, new in pairs]


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (answers(), None),
        (answers(2, 1), None),
        (answers(0, 1) + answers(8, is_added=True), None),
        ([], "No clip"),
        (answers(1, 2), "It is worse: 11 of 13"),
        (answers(0, 1) + answers(2, is_added=True), "the earlier clips"),
        (answers(0, 6) + answers(30, is_added=True), "the earlier clips"),
        (answers(9) + answers(0, 2, 1, label="fall"), "worse at fall: 1 of 3"),
    ],
)
def test_which_models_count_as_worse(found, words):
    objection = Comparison.of(found, None).objection
    assert objection is None if words is None else words in objection


@pytest.fixture
def indexed(tmp_path, clips):
    """A folder whose index has stretches, groups and a test split, one row of which is false."""
    folder = shutil.copytree(clips, tmp_path / "clips", ignore=shutil.ignore_patterns("3.mp4"))
    rows = ["path,label,start,end,group,split"]
    for path in sorted(folder.glob("*/*")):
        name, label = f"{path.parent.name}/{path.name}", path.parent.name
        split = "test" if path.stem == "2" else "train"
        rows.append(
            f"{name},{'rain' if name == 'snow/2.mp4' else label},0,2,day {path.stem},{split}"
        )
    (folder / "index.csv").write_text("\n".join(rows))
    return folder


def test_clips_that_an_index_lacks_join_it_and_do_not_replace_it(indexed, snow):
    listed = load_items(indexed)
    for name in "rain/20270101T120000Z-gate.mp4", "hail/20270101T120100Z-gate.mp4":
        (indexed / name).parent.mkdir(exist_ok=True)
        shutil.copy(snow, indexed / name)
    items = load_items(indexed)
    assert items[: len(listed)] == listed
    assert [item.label for item in items[len(listed) :]] == ["hail", "rain"]
    assert held_out_splits(items)[0].test == held_out_splits(listed)[0].test
    folded = [item._replace(is_test=None, fold=item.group) for item in listed] + items[-2:]
    assert all(
        split.train[-2:] == [len(listed), len(listed) + 1] for split in held_out_splits(folded)
    )


def test_a_folder_of_mixed_clips_is_no_class(tmp_path, snow):
    (tmp_path / "videos").mkdir()
    for name in "abc":
        shutil.copy(snow, tmp_path / "videos" / f"{name}.mp4")
    (tmp_path / "index.csv").write_text("path,label\nvideos/a.mp4,rain\nvideos/b.mp4,snow")
    assert [item.label for item in load_items(tmp_path)] == ["rain", "snow"]


def test_one_lesson_leaves_the_index_in_force_and_a_failed_reload_is_told(
    indexed, model_file, snow, tmp_path
):
    index, path = (indexed / "index.csv").read_bytes(), shutil.copy(model_file, tmp_path)
    (indexed / "snow" / "broken.mp4").write_text("not a video")
    refusals, running = ["no rule may name hail"], Model.load(path)

    def reload():
        if refusals:
            raise StreamerError(refusals.pop())

    teaching = Teaching(tmp_path, lambda: [Use(running, "gate")], indexed, Resources(1), reload)
    course = teaching.course("street")
    course.add(snow, 1, 4, Origin("gate", 1.8e9), "snow")
    teaching.train(course)
    teaching.stop()
    teaching.wait()
    assert not teaching.failures and len(course.book().versions) == 1
    teaching.train(course)
    with pytest.raises(StreamerError, match="already under way"):
        teaching.train(course)
    teaching.wait()
    first, new = course.book().versions
    count = len(running.classes)
    assert new.accuracy == pytest.approx((count - 1) / count)
    assert (new.comparison.earlier.tested, new.comparison.earlier.new) == (count, count - 1)
    assert len(new.skipped) == 1 and "broken.mp4" in new.skipped[0]
    assert "no rule may name hail" in new.held_back
    assert Path(path).read_bytes() == model_file.read_bytes()
    assert (indexed / "index.csv").read_bytes() == index
    table = load_items(course.folder / "training.csv")
    assert len(table) == new.clips and sum(item.is_test for item in table) == count

    teaching.put_to_use(course, new.number)
    assert overview.summary(teaching, teaching.course("street"))["fresh"] == 0
    assert Model.load(path).fingerprint == new.fingerprint != first.fingerprint
    Path(path).write_text("damaged")
    teaching.put_to_use(course, first.number)
    assert Path(path).read_bytes() == model_file.read_bytes()


def test_a_folder_that_the_earlier_dashboard_taught_carries_on(tmp_path, clips, model_file, snow):
    folder, path = shutil.copytree(clips, tmp_path / "clips"), shutil.copy(model_file, tmp_path)
    dated = shutil.copy(STORED / "1" / "cubes.model", tmp_path / "street-20270101-120000.model")
    (folder / "hail").mkdir()
    for label in "hail", "snow":
        taught = shutil.copy(snow, folder / label / f"20270101T12000{len(label)}Z-gate.mp4")
        os.utime(taught, (later := Path(path).stat().st_mtime + 60, later))
    model = Model.load(path)
    teaching = Teaching(tmp_path, lambda: [Use(model)], folder)
    shown = overview.details(teaching, course := teaching.course("street"))
    assert (shown["fresh"], shown["lack"], shown["version"]) == (2, None, 2)
    assert course.counts()["hail"] == 1 and not course.folder.exists()
    teaching.put_to_use(course, 1)
    assert Path(path).read_bytes() == dated.read_bytes()


def test_an_anomaly_model_accepts_one_false_alarm_and_finds_the_rest(tmp_path):
    (folder := tmp_path / "clips").mkdir()
    footage.write_clip(folder / "calm.mp4", [("traffic", 14)], seed=1)
    for name in "rain", "test card":
        footage.write_clip(tmp_path / f"{name}.mp4", [(name, 3)], seed=1)
    train(folder, path := tmp_path / "gate.model", task="anomaly", jobs=1)
    old = Model.load(path)
    alone = Teaching(tmp_path, lambda: [Use(old)]).course("gate")
    assert "ordinary footage that this model learned from" in material.lack(alone, alone.book())

    teaching = Teaching(tmp_path, lambda: [Use(old)], folder, Resources(1))
    course = teaching.course("gate")
    course.add(tmp_path / "rain.mp4", 1, 2, Origin("gate", 1.8e9), said="anomaly")
    teaching.train(course)
    teaching.wait()
    assert "No clip of anomaly" in course.book().versions[1].held_back
    teaching.put_to_use(course, 2)

    def level(model, name):
        return max(window.level for window in model.score(tmp_path / f"{name}.mp4"))

    new = Model.load(path)
    assert level(new, "rain") < 1 < min(level(old, "rain"), level(new, "test card"))


def test_false_alarms_alone_correct_a_model_of_words_but_cannot_vouch_for_it(tmp_path, clips):
    require("sentencepiece")
    words = {"rain": "a street in rain", "snow": "a street in snow"}
    train(output=(path := tmp_path / "w.model"), words=words, recipe=tiny_words_recipe(tmp_path))
    old = Model.load(path)
    teaching = Teaching(tmp_path, lambda: [Use(old)], resources=Resources(1))
    course = teaching.course("w")
    assert "needs a lesson" in material.lack(course, course.book())
    for number, clip in enumerate(sorted(clips.glob("rain/[012].mp4"))):
        course.add(clip, 0, 3, Origin("gate", 1.8e9 + 1000 * number), said="snow")
    with pytest.raises(StreamerError, match="described in words"):
        course.remove_class("snow")
    teaching.train(course)
    teaching.wait()
    new = course.book().versions[1]
    assert new.classes == old.classes and "No clip of snow" in new.held_back
    assert new.comparison.added.new == new.comparison.added.tested == 3


def test_stored_lessons_open_whole(tmp_path):
    teaching = Teaching(shutil.copytree(STORED / "lessons-1", tmp_path / "home"))
    (course,) = teaching.courses()
    assert course.counts() == {"hail": 0, "rain": 2, "snow": 2}
    assert [each.label for each in course.lessons()] == ["rain", "rain", "snow", "snow", None]
    assert course.lessons()[0].origin == Origin("gate", 1.8e9, "left", (0, 0, 0.5, 1), "a1")
    first, second = course.book().versions
    assert (second.against, second.comparison.added.tested) == (first.number, 4)
    teaching.put_to_use(course, 2)
    shown = overview.details(teaching, teaching.course("gate"))
    assert (shown["version"], shown["fresh"], shown["removed"]) == (2, 0, 1)
