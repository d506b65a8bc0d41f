"""Overload, models with hops of different lengths, and the causes that are given for a loss."""

import contextlib
import signal
import time
from itertools import pairwise
from types import SimpleNamespace

import pytest
from support import eventually, json_lines, streamer, windows
from watching import OVERLOADED, Watch

from streamer.live.coverage import Coverage
from streamer.processes import Vitals
from streamer.video.addresses import Address
from streamer.video.cameras import live_frames
from streamer.video.frames import Frame
from streamer.video.hops import Break, Notice

QUICK = """window = 1.0
hop = 0.5
[[channels]]
name = "motion"
size = [80, 60]
rate = 10
descriptor = { kind = "covariance", features = "motion", cell = 5, cube = 3, depth = 5 }
metric = "logeuclid"
coder = { kind = "vlad", atoms = 8 }
"""


def causes(coverage, *starts):
    gaps = (gap for start in starts for gap in coverage.enter([], (start, start + 2)))
    return [gap.detail for gap in gaps]


def test_a_loss_is_blamed_only_on_a_trouble_seen_at_that_time():
    coverage = Coverage("gate")
    assert causes(coverage, 0, 5) == ["the cause is not known"]
    coverage.note_overload()
    assert causes(coverage, 6, 10) == [OVERLOADED]
    coverage.expect_gap("the picture size changed")
    assert causes(coverage, *range(11, 20), 30) == ["the cause is not known"]


@pytest.mark.parametrize(
    "cause, is_busy, passes",
    [(OVERLOADED, True, True), (OVERLOADED, False, False), ("the cause is not known", True, False)],
)
def test_only_overload_on_a_busy_machine_counts_as_undisturbed(tmp_path, cause, is_busy, passes):
    watch, coverage = Watch(tmp_path, "any.model", {}), Coverage("gate")
    watch.load = SimpleNamespace(was_busy=lambda start, end: is_busy)
    watch.events.append(coverage.status("dropped", cause, end=2).to_dict())
    with contextlib.nullcontext() if passes else pytest.raises(AssertionError):
        watch.assert_undisturbed("gate")


def test_an_encoder_that_is_held_up_drops_footage_and_says_why(tmp_path, model_file, steady):
    with Watch(tmp_path, model_file, {"cam": steady}).started() as watch:
        watch.expect("cam", kind="window")
        mark, encoder = len(watch.events), watch.child("encoder")
        encoder.send_signal(signal.SIGSTOP)
        time.sleep(2.8)  # too long for a hop to wait, and too short to count as hung
        encoder.send_signal(signal.SIGCONT)
        gap = watch.expect("cam", mark, state="dropped")
        assert gap["detail"] == OVERLOADED
        assert watch.expect("cam", watch.events.index(gap), kind="window")["start"] == gap["end"]
        watch.assert_accounted_for("cam")


def test_a_reader_that_falls_behind_sheds_footage_and_stays_online(steady):
    vitals, times, notices, breaks = Vitals(), [], [], 0
    with contextlib.closing(live_frames(Address(steady), vitals)) as items:
        while breaks < 2:
            item = next(items)
            if isinstance(item, Frame):
                times.append(item.time)
                time.sleep(0.12)  # frames come every 0.05 s
            breaks += isinstance(item, Break) and bool(times)
            notices += [item] * (isinstance(item, Notice) and bool(times))
    assert vitals.behind and not notices
    assert max(b - a for a, b in pairwise(times)) > 0.5


@pytest.fixture(scope="module")
def quick_model(clips, tmp_path_factory):
    (recipe := tmp_path_factory.mktemp("quick") / "quick.toml").write_text(QUICK)
    streamer("train", clips, "--recipe", recipe, "-o", recipe.with_suffix(".model"), "-j", 1)
    return recipe.with_suffix(".model")


def test_models_with_different_hops_watch_a_file_as_each_scores_it(model_file, quick_model, snow):
    both = "-m", model_file, "-m", quick_model
    watched = json_lines(streamer("watch", snow, *both, "--publish", "tcp://127.0.0.1:*").stdout)
    assert not [event for event in watched if event.get("state") == "dropped"]
    for model in model_file, quick_model:
        scored = windows(json_lines(streamer("score", snow, "-m", model, "-j", 1).stdout))
        ours = [each for each in windows(watched) if each["model"] == scored[0]["model"]]
        assert [each | {"seq": 0} for each in ours] == [each | {"seq": 0} for each in scored]


def test_models_with_different_hops_share_a_camera(tmp_path, model_file, quick_model, steady):
    with Watch(tmp_path, f'{model_file}", "{quick_model}', {"cam": steady}).started() as watch:
        for name, length in ("street@", 2), ("quick@", 1):
            watch.expect("cam", 0, kind="segment", model=name, label="rain")
            eventually(
                lambda name=name, length=length: any(
                    name in each["model"] and each["end"] - each["start"] == length
                    for each in watch.of("cam", "window")[8:]
                )
            )
        watch.assert_undisturbed("cam", side_by_side=["street@", "quick@"])
