"""The anomaly task, on a drawn street whose near lane runs right and whose far lane runs left."""

import json
import logging
import shutil
from pathlib import Path

import cv2
import msgspec
import numpy as np
import pytest
from support import eventually, json_lines, refusal, shared, streamer, windows
from watching import Watch

from streamer import Model, train
from streamer.analysis.analyzer import Analyzer
from streamer.analysis.pushing import FrameStream
from streamer.cli import footage
from streamer.datasets.items import Item
from streamer.jobs.job import Job
from streamer.jobs.runtime import Runtime
from streamer.tasks.anomaly import learner, memory, sampling
from streamer.tasks.anomaly.recipe import AnomalyRecipe
from streamer.video.files import VideoFile
from streamer.video.hops import View

STORED = Path(__file__).parent / "stored"
RATE = 10
PATCH = np.s_[40:88, 200:264]
"""4% of the picture."""


def frames_of(path):
    with VideoFile(path) as video:
        view = View(footage.WIDTH, footage.HEIGHT, "picture", RATE)
        return np.array([frame.pixels(view)[..., ::-1] for frame in video.frames()][::2])


def written(path, frames):
    footage.write_frames(path, (frame for frame in frames for _ in range(2)))
    return path


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("street") / "ordinary.mp4"
    footage.write_clip(path, [("traffic", 130)], seed=3)
    return path


@pytest.fixture(scope="module")
def street(recording):
    return frames_of(recording)


@pytest.fixture(scope="module")
def trained_file(recording):
    listing = recording.with_name("first.csv")
    listing.write_text("path,start,end\nordinary.mp4,0,120\n")
    streamer("train", listing, "--task", "anomaly", "-o", path := listing.with_suffix(".model"))
    return path


@pytest.fixture(scope="module")
def trained(trained_file):
    return Model.load(trained_file)


@pytest.fixture
def unseen(street):
    return street[-60:].copy()


def with_object(frames):
    frames = frames.copy()
    blobs = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)
    frames[:, *PATCH] = cv2.resize(blobs, (64, 48), interpolation=cv2.INTER_CUBIC)
    return frames


def noisy(frames, deviation):
    noise = np.random.default_rng(0).normal(0, deviation, (*frames.shape[:3], 1))
    return (frames + noise).clip(0, 255).astype(np.uint8)


def reasons(found):
    return [window.reason or None for window in found]


def holds(box, x, y):
    left, top, width, height = box
    return left <= x <= left + width and top <= y <= top + height and width * height < 0.25


def test_an_object_is_flagged_while_it_is_there_with_its_place(trained, unseen):
    unseen[20:50] = with_object(unseen[20:50])
    found = list(trained.score(unseen, RATE))
    assert [w.start for w in found if w.label == "anomaly"] == [2, 2.5, 3, 3.5]
    for window in found:
        assert (window.level > 1) == (window.label == "anomaly") == bool(window.box)
        assert window.label == max(window.scores, key=window.scores.get)
    window = found[5]
    assert window.reason == "appearance" and holds(window.box, 232 / 320, 64 / 240)
    heat = np.array(window.heat.levels)
    assert heat[4, 17] == heat.max() == pytest.approx(window.level, abs=0.01) and heat[4, 3] < 0.5


def test_wrong_way_speeding_and_movement_in_a_quiet_place_have_their_reasons(trained, street):
    wrong_way, speeding, flying = (street[-30:].copy() for _ in range(3))
    wrong_way[:, 198:] = wrong_way[::-1, 198:]
    speeding[:, 198:] = street[-60::2, 198:]
    flying[:, :40] = street[-30:, 195:235]
    for frames, expected, y in (
        (wrong_way, {"direction"}, 0.9),
        (speeding, {"speed", "agitation"}, 0.9),
        (flying, {"movement", "speed", "shape"}, 0.1),
    ):
        for window in trained.score(frames, RATE):
            assert window.reason in expected and window.box[1] <= y <= window.box[1] + window.box[3]


def test_a_crowd_that_hurries_is_flagged_after_little_training(recording, street, tmp_path):
    (listing := tmp_path / "brief.csv").write_text(f"path,start,end\n{recording},0,30\n")
    model = train(listing, task="anomaly", jobs=1)
    assert reasons(model.score(street[-30:], RATE)) == [None] * 4
    assert set(reasons(model.score(street[-90::3], RATE))) <= {"crowd", "agitation"}


def with_clock(frames):
    for number, frame in enumerate(frames):
        cv2.putText(frame, f"2027-01-04 12:00:{number // 10:02}", (150, 16), 0, 0.4, (255,) * 3)
    return frames


def infrared(frames):
    frames[25:] = noisy(255 * (frames[25:].mean(axis=3, keepdims=True) / 255) ** 0.6, 3)
    return frames


STEPS = np.arange(60)[:, None, None, None]
LIGHTS = {
    "same": lambda frames: frames,
    "dusk": lambda frames: noisy(frames * (0.7 - STEPS / 140), 1),
    "cloud": lambda f: noisy(f * (0.8 + 0.2 * np.sin(np.arange(320)[:, None] / 40 - STEPS / 9)), 0),
    "infrared": infrared,
    "noise": lambda frames: noisy(frames, 10),
    "clock": with_clock,
}
FAULTS = {
    "covered": lambda frames: noisy(np.full_like(frames, 30), 2),
    "turned": lambda frames: np.roll(frames, (25, 50), (1, 2)),
    "defocused": lambda frames: [cv2.GaussianBlur(frame, (0, 0), 3) for frame in frames],
    "frozen": lambda frames: frames[[0] * len(frames)],
}


@pytest.mark.parametrize("light", LIGHTS)
def test_a_change_of_light_is_ordinary_and_hides_no_event(trained, unseen, light):
    assert reasons(trained.score(LIGHTS[light](unseen.copy()), RATE)) == [None] * 10
    assert "appearance" in reasons(trained.score(LIGHTS[light](with_object(unseen)), RATE))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_the_camera_is_named(trained, unseen, fault):
    found = list(trained.score(FAULTS[fault](unseen), RATE))
    assert reasons(found) == [fault] * 10 and all(w.level > 1 and w.box for w in found)


def test_a_large_event_is_not_taken_for_a_fault_of_the_camera(trained, unseen):
    unseen[:, 30:150, :190] = (
        with_object(unseen)[:, *PATCH].repeat(3, 1).repeat(3, 2)[:, :120, :190]
    )
    for window in trained.score(unseen, RATE):
        assert window.reason == "appearance" and window.box[0] + window.box[2] < 0.8


def test_an_empty_street_is_not_a_frozen_camera(trained, street):
    empty = street[0].copy()
    empty[157:195] = empty[200:] = empty[-1, 0]
    assert reasons(trained.score(noisy(np.array([empty] * 30), 1.5), RATE)) == [None] * 4


def test_an_archive_shows_the_events_that_it_was_trained_on(street, tmp_path):
    archive = street[:1000].copy()
    for start in 200, 700:
        archive[start : start + 20] = with_object(archive[start : start + 20])
    path = written(tmp_path / "archive.mp4", archive)
    flagged = [w.start for w in train(path, task="anomaly", jobs=1).score(path) if w.reason]
    assert flagged == [20, 20.5, 70, 70.5]


def test_a_window_depends_only_on_its_own_footage(trained, unseen):
    whole, late = ([w.level for w in trained.score(f, RATE)] for f in (unseen, unseen[20:]))
    assert late == whole[4:] and len(set(late)) == 6


@pytest.mark.parametrize("count", [1, 2, 7, 18])
def test_the_shortest_footage_gets_a_window(trained, unseen, count):
    found = list(trained.score(unseen[:count], RATE))
    assert found[-1].end == count / RATE and not any(reasons(found))


def test_evaluate_gives_the_auc_of_the_levels_that_score_gives(trained_file, unseen, tmp_path):
    unseen[20:50] = with_object(unseen[20:50])
    clip = written(tmp_path / "clip.mp4", unseen)
    (marks := tmp_path / "events.csv").write_text("path,label,start,end\nclip.mp4,bag,3.3,5.5\n")
    report = json.loads(
        streamer("evaluate", marks, "--model", trained_file, "--untrimmed", "--json").stdout
    )
    found = windows(json_lines(streamer("score", clip, "--model", trained_file).stdout))
    times = np.arange(0.05, 6, 0.1)
    levels = np.array(
        [np.mean([w["level"] for w in found if w["start"] < t < w["end"]]) for t in times]
    )
    is_event = (times > 3.3) & (times < 5.5)
    signs = np.sign(levels[is_event, None] - levels[~is_event])
    assert report["auc"] == pytest.approx((signs.mean() + 1) / 2, abs=0.002)
    assert 0.5 < report["auc"] < 1 and set(report["per_class"]) == {"anomaly", "normal"}


def test_marked_anomalies_are_not_learned(street, tmp_path):
    for name, frames in ("normal", street[:200]), ("left bag", with_object(street[:300])):
        (tmp_path / name).mkdir()
        written(tmp_path / name / "clip.mp4", frames)
    model = train(tmp_path, task="anomaly", jobs=1)
    assert set(reasons(model.score(tmp_path / "left bag" / "clip.mp4"))) == {"appearance"}


def test_tolerance_scales_the_level(recording, trained, unseen, tmp_path):
    (recipe := tmp_path / "lax.toml").write_text('task = "anomaly"\ntolerance = 2')
    lax = train(recording.with_name("first.csv"), recipe=recipe, jobs=1)
    first, second = (next(each.score(with_object(unseen), RATE)) for each in (trained, lax))
    assert second.level == pytest.approx(first.level / 2, abs=1e-3)


@pytest.mark.parametrize(("most", "files"), [(4, 1), (12, 1), (3, 7)])
def test_long_footage_is_sampled_within_a_bound(recording, monkeypatch, most, files):
    monkeypatch.setattr(sampling, "MOST_BLOCKS", most)
    items = [
        Item(recording, "normal", "", 18 * n, 130 - 18 * (files - n - 1)) for n in range(files)
    ]
    blocks = sampling.read_blocks(AnomalyRecipe(), items, Job())
    assert sum(map(len, blocks.values())) == most


def test_bad_input_is_refused_in_one_line(snow, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "list.csv").write_text("when,where\n1,2\n")
    (tmp_path / "odd.toml").write_text('task = "anomaly"\nsize = [200, 128]')
    footage.write_clip(tmp_path / "brief.mp4", [("rain", 3)], seed=0)
    for arguments, message in (
        (["brief.mp4"], "Too little ordinary footage"),
        (["empty"], "empty: no videos found"),
        (["missing.mp4"], "missing.mp4: "),
        (["list.csv"], "a column `path`"),
        ([snow, "--recipe", "odd.toml"], "multiple of 16"),
    ):
        assert message in refusal("train", *arguments, "--task", "anomaly", "-o", "m", cwd=tmp_path)


def test_an_unreadable_file_is_reported_and_the_rest_is_learned(street, tmp_path):
    written(tmp_path / "good.mp4", street[:150])
    (tmp_path / "bad.mp4").write_text("nothing")
    done = streamer("train", tmp_path, "--task", "anomaly", "-o", tmp_path / "m.model", code=1)
    assert (
        "bad.mp4: not a video" in done.stderr and Model.load(tmp_path / "m.model").task == "anomaly"
    )


def watched(frames, state=None):
    """What `--model anomaly` makes of one run of a camera."""
    analyzer = Analyzer([Model.load("anomaly").assigned()], "gate", Runtime(), state)
    stream = FrameStream(analyzer, 1 / RATE)
    found = [each for n, frame in enumerate(frames) for each in stream.push(frame, n / RATE)]
    return reasons(found + stream.flush())


@pytest.fixture
def state(street, tmp_path):
    assert watched(street[:400], tmp_path) == ["learning"] * 60 + [None] * 18
    (path,) = tmp_path.glob("*/anomaly.state")
    return path


def test_a_restart_keeps_what_was_learned_and_a_long_event_is_not_learned_away(street, state):
    frames = [*street[400:450], *with_object(street[450:1100]), *street[1100:]]
    found = watched(frames, state.parent.parent)
    assert found[:8] == [None] * 8 and found[10:138] == ["appearance"] * 128
    assert not any(found[140:])
    assert watched(with_object(street[:20]), state.parent.parent) == ["appearance"] * 2


@pytest.mark.parametrize(
    ("change", "last"),
    [
        (with_object, None),
        (FAULTS["turned"], None),
        (FAULTS["covered"], "covered"),
        (FAULTS["frozen"], "frozen"),
    ],
)
def test_a_lasting_change_is_accepted_unless_it_blinds_the_camera(
    street, state, monkeypatch, change, last
):
    monkeypatch.setattr(learner, "PATIENCE", 10)
    found = watched(change(street[:700]), state.parent.parent)
    assert all(found[:20]) and found[-20:] == [last] * 20


def test_slow_change_is_followed(street, state, trained):
    shares = np.linspace(0, 1, len(street))
    changed = with_object(street)
    frames = [
        cv2.addWeighted(a, 1 - s, b, s, 0) for a, b, s in zip(street, changed, shares, strict=True)
    ]
    assert not any(watched(frames, state.parent.parent))
    assert all(reasons(trained.score(frames[-20:], RATE)))


def test_a_damaged_state_is_replaced_and_a_newer_one_is_left_alone(street, state, caplog):
    caplog.set_level(logging.WARNING)
    msgspec.structs.replace(memory.Memory.load(state), version=99).save(state)
    newer = state.read_bytes()
    assert set(watched(street[:70], state.parent.parent)) == {"learning"}
    assert state.read_bytes() == newer and "newer streamer" in caplog.text
    state.write_bytes(newer[:5000])
    assert set(watched(street[:70], state.parent.parent)) == {"learning"}
    assert memory.Memory.load(state).seconds == 5 and "damaged" in caplog.text


def test_watching_goes_on_when_the_state_cannot_be_written(street, tmp_path, caplog):
    (tmp_path / "file").touch()
    assert watched(street[:350], tmp_path / "file")[-1] is None
    assert caplog.text.count("lost at a restart") == 1


def test_the_memory_is_bounded_and_keeps_both_old_and_recent_blocks(monkeypatch):
    monkeypatch.setattr(memory, "MOST_BLOCKS", 30)
    parts = np.zeros(1), np.zeros(1)
    kept = memory.Memory.of_block(AnomalyRecipe(), 5, *parts, {"number": np.array(1)})
    for number in range(2, 2001):
        block = memory.Memory.of_block(AnomalyRecipe(), 5, *parts, {"number": np.array(number)})
        kept = kept.followed_by(block)
    assert kept.peaks["number"].tolist() == (kept.times / 5).tolist() and len(kept.looks) == 30
    ages = kept.seconds - kept.times
    assert (ages < 300).sum() >= 6 and (ages > 3000).sum() >= 6


def test_a_stored_state_still_knows_its_camera(tmp_path):
    with VideoFile(STORED / "street.mp4") as video:
        frames = [frame.pixels(View(160, 120, "picture", 1))[..., ::-1] for frame in video.frames()]
    state = shutil.copytree(STORED / "anomaly-1" / "state", tmp_path / "state")
    assert set(watched(frames[::2], state)) == {None}
    assert set(watched(FAULTS["turned"](np.array(frames[::2])), state)) == {"turned"}


def test_watch_needs_no_set_up(steady, tmp_path):
    with Watch(tmp_path, "anomaly", {"gate": steady}, 'state = "kept"').started() as watch:
        watch.expect("gate", kind="window", task="anomaly", reason="learning")
        eventually(lambda: any(tmp_path.glob("kept/*/anomaly.state")), "the state file")
    assert "Learning what is ordinary" in "".join(watch.log)


def test_bicycles_and_carts_stand_out_on_a_walkway(tmp_path):
    data = shared("ucsd-ped2")
    streamer("train", data / "train", "--task", "anomaly", "-o", model := tmp_path / "m.model")
    done = streamer("evaluate", data / "events.csv", "--model", model, "--untrimmed", "--json")
    assert json.loads(done.stdout)["auc"] >= 0.97
