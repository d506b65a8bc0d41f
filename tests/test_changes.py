"""A picture that has not changed costs no pass of a network, and every change is seen."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from streamer.analysis.networks import Passes
from streamer.video.changes import ChangeDetector
from streamer.video.hops import Slab, View


def yard(seed, light=1.0, size=(320, 256)):
    coarse = np.random.default_rng(seed).uniform(60, 190, (12, 15, 3)).astype(np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC) * light


def filmed(picture, noise, rng):
    """Noise that the colours share, which averaging them would not remove."""
    return (
        np.rint(picture + rng.normal(0, noise, (*picture.shape[:2], 1))).clip(0, 255).astype("u1")
    )


def with_person(picture, left, contrast):
    """Four pixels wide and ten high, at any fraction of a pixel."""
    cover = (2.5 - np.abs(np.arange(picture.shape[1]) - left - 2)).clip(0, 1)
    picture = picture.copy()
    picture[101:111] -= contrast * cover[:, None]
    return picture


@pytest.mark.parametrize("light, noise", [(1, 0), (1, 3), (1, 12), (0.25, 4)])
def test_sensor_noise_is_no_change(light, noise):
    changes, rng, picture = ChangeDetector(), np.random.default_rng(0), yard(0, light)
    seen = [changes.has_changed(filmed(picture, noise, rng)) for _ in range(30)]
    assert seen == [True] + [False] * 29


@given(st.integers(0, 99), st.sampled_from([(1, 0, 25), (1, 3, 25), (1, 8, 40), (0.25, 2, 12)]))
def test_a_small_person_is_seen_at_once_and_the_slowest_walk_adds_up(seed, conditions):
    light, noise, contrast = conditions
    changes, rng, picture = ChangeDetector(), np.random.default_rng(seed), yard(seed, light)
    changes.has_changed(filmed(picture, noise, rng))
    places = (np.arange(0, 10, 0.5) + rng.uniform(0, 300)).tolist()
    frames = (filmed(with_person(picture, left, contrast), noise, rng) for left in places)
    seen = [left for left, frame in zip(places, frames, strict=True) if changes.has_changed(frame)]
    assert seen[0] == places[0]
    assert np.diff([*seen, places[-1]]).max() <= 4, "they never get farther than their own width"
    assert changes.has_changed(filmed(picture, noise, rng)), "their leaving is seen"


def test_a_change_of_everything_is_not_taken_for_noise():
    rng, first = np.random.default_rng(0), yard(0)
    others = (
        yard(1),
        np.roll(first, 5, axis=1),
        first * 0.9,
        first[..., ::-1],
        first[:99],
        first[..., 0],
    )
    for other in others:
        changes = ChangeDetector()
        changes.has_changed(filmed(first, 2, rng))
        assert changes.has_changed(other.clip(0, 255).astype("u1"))


def test_a_trembling_camera_and_its_exposure_are_no_change():
    picture, changes = yard(0), ChangeDetector()
    picture[80:160, 100:200] = 240
    changes.has_changed(picture.astype("u1"))
    moved = cv2.warpAffine(
        picture, np.array([[1, 0, 0.5], [0, 1, 0.3]]), (320, 256), borderMode=cv2.BORDER_REPLICATE
    )
    assert not changes.has_changed((moved * 1.02).astype("u1"))


@pytest.mark.parametrize("side", [1, 2, 5])
def test_a_tiny_picture_is_compared_too(side):
    changes = ChangeDetector()
    pictures = (np.full((side, side, 3), level, "u1") for level in (0, 0, 200))
    assert list(map(changes.has_changed, pictures)) == [True, False, True]


@pytest.mark.parametrize(
    "thrifty, expected", [(False, [0, 0, 2, 3, 4, 5, 5]), (True, [0, 0, 2, 2, 4, 5, 5])]
)
def test_frames_that_are_spared_repeat_the_last_outputs(thrifty, expected):
    empty, passes, found = yard(0), Passes(thrifty), []
    walk = [with_person(empty, left, 50) for left in (20, 40, 60)]
    frames = np.array([empty, empty, *walk, yard(1), yard(1)], "u1").transpose(0, 3, 1, 2)
    for numbers in np.split(np.arange(7), [1, 2, 6]):
        chosen = passes.choose(Slab(View(320, 256, "rgb", 1), frames[numbers], numbers))
        found += passes.spread(chosen, {"number": numbers[chosen]})["number"].tolist()
    assert found == expected


def test_it_loads_no_kernel():
    code = "import sys, streamer.video.changes; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
