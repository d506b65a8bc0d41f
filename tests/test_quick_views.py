"""Quick views: halving in place of FFmpeg's scaler, and decoding without the loop filter."""

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy import ndimage

from streamer.video.files import VideoFile
from streamer.video.frames import Frame, Renderer
from streamer.video.hops import View

GREY, YUV = View(80, 60, "grey", 10, quick=True), View(160, 120, "yuv", 2, quick=True)


def smooth(width, height, seed=0):
    noise = np.random.default_rng(seed).standard_normal((6, 8, 3))
    colours = ndimage.zoom(noise, (height / 6, width / 8, 1), order=1)
    return av.VideoFrame.from_ndarray((128 + 35 * colours).clip(0, 255).astype(np.uint8), "rgb24")


def frame_of(picture):
    return Frame(picture, Renderer(picture), 0, 1)


@given(
    width=st.integers(90, 700),
    height=st.integers(70, 500),
    layout=st.sampled_from(
        ["yuv420p", "yuvj420p", "yuv444p", "yuv420p10le", "nv12", "rgb24", "gray"]
    ),
    crop=st.sampled_from([None, (0.25, 0.1, 0.7, 0.8)]),
    view=st.sampled_from([GREY, YUV]),
)
def test_a_quick_view_is_close_to_the_exact_one(width, height, layout, crop, view):
    frame, view = frame_of(smooth(width, height).reformat(format=layout)), view.of_part(crop)
    quick, exact = frame.pixels(view), frame.pixels(replace(view, quick=False))
    assert quick.shape == exact.shape
    assert np.abs(quick.astype(int) - exact).mean() < 1.5


def test_every_pixel_counts_towards_a_quick_view():
    planes = np.random.default_rng(0).integers(16, 236, (3, 480, 640), np.uint8)
    found = frame_of(av.VideoFrame.from_ndarray(planes, "yuv444p")).pixels(GREY)
    assert np.abs(found[0] - planes[0].reshape(60, 8, 80, 8).mean(axis=(1, 3))).max() < 1.5


def test_a_quick_view_is_the_same_whatever_views_were_made_before():
    picture = smooth(701, 333).reformat(format="yuv420p")
    shared = frame_of(picture)
    for other in YUV, replace(GREY, width=200), GREY.of_part((0, 0, 0.5, 1)):
        shared.pixels(other)
    assert (shared.pixels(GREY) == frame_of(picture).pixels(GREY)).all()


@pytest.mark.parametrize(
    ("views", "is_spared"),
    [
        ({GREY}, True),
        ({GREY, YUV}, False),
        ({GREY.of_part((0, 0, 0.5, 0.5))}, False),
        ({replace(GREY, quick=False)}, False),
    ],
)
def test_the_loop_filter_is_left_out_only_where_all_views_hide_the_blocks(views, is_spared, clips):
    def first_picture(needs):
        with VideoFile(clips / "rain" / "0.mp4") as video:
            return next(video.frames(needs=needs)).pixels(View(320, 240, "grey", 1))

    assert (first_picture({1: views}) != first_picture(None)).any() == is_spared
