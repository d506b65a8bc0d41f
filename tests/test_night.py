"""A taught place is named in any light, and footage that is unknown says why."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage
from support import refusal

from streamer import Model, train
from streamer.analysis.degrading import Degradation
from streamer.cli import footage
from streamer.descriptors.layouts import layouts, thumbnail
from streamer.video.files import VideoFile
from streamer.video.hops import Hop, Slab, View

NOISE = np.random.default_rng(0).standard_normal((41, 240, 320, 1), np.float32)
LIGHTS = {
    "a quarter": lambda frames: frames / 4,
    "grey, half and noisy": lambda frames: frames.mean(axis=3, keepdims=True) / 2 + 8 * NOISE,
    "noisy": lambda frames: frames + 25 * NOISE,
    "orange": lambda frames: frames * np.float32([0.9, 0.55, 0.2]),
    "gamma": lambda frames: 255 * (frames / 255) ** 2,
}


def frames_of(path):
    with VideoFile(path) as video:
        frames = [frame.pixels(View(320, 240, "rgb", 1)) for frame in video.frames()]
    return np.float32(frames[: len(NOISE)]).transpose(0, 2, 3, 1)


def first_window(model, frames):
    pictures = np.broadcast_to(frames.clip(0, 255).astype(np.uint8), (len(NOISE), 240, 320, 3))
    return next(model.score(map(np.ascontiguousarray, pictures), rate=footage.RATE))


def elsewhere():
    return np.float32(next(footage.portrait_frames(1)))


@given(height=st.integers(8, 70), width=st.integers(8, 90), seed=st.integers(0, 2**16))
def test_a_thumbnail_is_the_mean_over_time_and_area(height, width, seed):
    frames = np.random.default_rng(seed).integers(0, 256, (3, 2, height, width), np.uint8)
    fine = frames[:, 0].mean(axis=0).repeat(30, axis=0).repeat(40, axis=1)
    assert_allclose(thumbnail(frames), fine.reshape(30, height, 40, width).mean((1, 3)), atol=0.01)


@given(gain=st.floats(0.1, 3), offset=st.floats(0, 100), seed=st.integers(0, 2**16))
def test_a_layout_knows_the_place_and_not_the_light(gain, offset, seed):
    noise = np.random.default_rng(seed).uniform(0, 255, (2, 30, 40))
    pictures = ndimage.gaussian_filter(noise, (0, 1, 1)).astype(np.float32)
    here, there = layouts(pictures)
    assert_allclose(layouts(pictures * gain + offset), [here, there], atol=1e-3)
    assert here @ here == pytest.approx(1, abs=1e-4) and abs(here @ there) < 0.3
    assert not layouts(np.full((1, 30, 40), offset, np.float32)).any()


def test_a_degraded_copy_has_the_light_and_noise_asked_for_in_every_view():
    views = View(320, 240, "rgb", 2), View(160, 120, "yuv", 2)
    slabs = [Slab(v, np.full((2, 3, v.height, v.width), 176, np.uint8), np.zeros(2)) for v in views]
    copy = Degradation(0.5, 0, 12).applied(Hop(1, 0, 0, 1, True, slabs), np.random.default_rng(0))
    rgb, yuv = (copy.slab(view).frames for view in views)
    assert (rgb.mean(), rgb.std()) == pytest.approx((88, 12), abs=0.3)
    assert (yuv[:, 0].mean(), yuv[:, 0].std()) == pytest.approx((96, 6), abs=0.3)
    assert (yuv[:, 1:] == 128).all() and (yuv[0] != yuv[1]).any()


@pytest.mark.parametrize("scene", footage.CLASSES)
def test_a_taught_place_is_named_in_other_light(model, clips, scene):
    frames = frames_of(clips / scene / "0.mp4")
    named = {name: first_window(model, change(frames)).label for name, change in LIGHTS.items()}
    assert named == dict.fromkeys(LIGHTS, scene)


def test_an_unknown_window_says_why(model):
    footages = {
        "another place": elsewhere(),
        "too dark": elsewhere() / 10,
        "no picture": 128 + 3 * NOISE,
    }
    for reason, frames in footages.items():
        window = first_window(model, frames)
        assert (window.label, window.reason) == ("unknown", reason) and not window.box


def test_tolerance_loosens_unknown_and_is_kept_in_the_model(clips, tmp_path):
    train(clips, tmp_path / "loose.model", tolerance=10, jobs=1)
    window = first_window(Model.load(tmp_path / "loose.model"), elsewhere())
    assert window.label in footage.CLASSES and not window.reason
    command = "train", clips, "-o", tmp_path / "other.model", "--tolerance"
    assert "from 0.1 to 100" in refusal(*command, 0)
    assert "does not apply" in refusal(*command, 2, "--task", "anomaly")
