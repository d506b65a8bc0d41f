"""A picture that has not changed costs no detection, and gives the same events."""

import numpy as np
import pytest
from skimage.data import astronaut
from support import shared

from streamer import Model
from streamer.analysis import tracks
from streamer.batch.merging import TrackJoiner
from streamer.batch.stretches import Outcome
from streamer.events.types import Window
from streamer.faces import DETECTOR_VARIABLE, detection

PORTRAIT = astronaut()[:240, 70:390]
ROOM = astronaut()[272:, 70:390]


@pytest.fixture
def scored(monkeypatch):
    """Give the pose windows of frames with and without the saving, and the detections it made."""
    monkeypatch.setenv(DETECTOR_VARIABLE, str(shared("yunet")))
    calls, model = [], Model.load("pose")

    def counting(choice):
        detect = detection.detector(choice)
        return lambda picture: calls.append(1) or detect(picture)

    def windows(frames):
        return [event.to_dict() | {"run": "", "time": ""} for event in model.score(frames, rate=4)]

    def both(frames):
        monkeypatch.setattr(tracks, "detector", counting)
        spared, count = windows(frames), len(calls)
        monkeypatch.setattr(tracks.SparingDetector, "__call__", lambda self, p: self._detect(p))
        return spared, windows(frames), count

    return both


def test_each_still_picture_is_searched_once(scored):
    turned = PORTRAIT[:, ::-1]
    spared, full, count = scored([ROOM] * 9 + [PORTRAIT] * 14 + [turned] * 11 + [ROOM] * 10)
    assert spared == full and len(full) > 5
    assert count == 4


def test_a_face_that_moves_by_a_pixel_is_found_again(scored):
    spared, full, count = scored([np.roll(PORTRAIT, n % 2, axis=1) for n in range(12)])
    assert spared == full and count == 12


def test_noise_is_no_change(scored):
    rng = np.random.default_rng(0)
    noisy = [each + rng.normal(0, 3, ROOM.shape) for each in [ROOM] * 12 + [PORTRAIT] * 16]
    spared, full, count = scored([each.clip(0, 255).astype(np.uint8) for each in noisy])
    assert count == 2 and len(full) == 4
    for ours, theirs in zip(spared, full, strict=True):
        assert all(ours[key] == theirs[key] for key in ("start", "track", "label"))
        assert ours["box"] == pytest.approx(theirs["box"], abs=0.01)


def test_tracks_are_joined_across_stretches_though_noise_has_moved_their_boxes():
    def seen(end, track, left):
        common = {"source": "", "task": "pose", "model": "", "label": "a", "scores": {}, "score": 1}
        box = left, 0.2, 0.1, 0.1
        return Window(**common, time=None, start=end - 2, end=end, track=track, box=box)

    joiner = TrackJoiner()
    joiner.join(Outcome([seen(8, 1, 0.5), seen(8, 2, 0.53)]))
    before = [seen(8, 1, 0.529), seen(8, 2, 0.502), seen(8, 3, 0.7)]
    joiner.join(later := Outcome([seen(9, track, 0) for track in (1, 2, 3)], before))
    assert [each.track for each in later.events] == [2, 1, 3]
