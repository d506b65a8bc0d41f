"""Annotated copies are drawn on in YUV, and must look as if they had been drawn on in colour."""

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

from streamer.batch.annotating import annotate
from streamer.batch.overlays import Overlay
from streamer.video.files import VideoFile
from streamer.video.frames import Frame
from streamer.video.hops import View

COLOURS = st.tuples(*[st.integers(0, 255)] * 3)


@given(COLOURS, COLOURS, st.floats(0, 1), st.integers(0, 16), st.integers(0, 12))
def test_an_overlay_does_what_drawing_on_the_picture_does(ground, paint, share, left, top):
    def draw(picture):
        part = picture[2 * top : 2 * top + 8, 2 * left : 2 * left + 6]
        part[:] = np.rint(part * (1 - share) + np.multiply(paint, share))

    picture = np.full((24, 32, 3), ground, np.uint8)
    frame = av.VideoFrame.from_ndarray(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420), "yuv420p")
    Overlay(32, 24, draw).lay_on(frame)
    draw(picture)
    expected = cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420)
    assert np.abs(frame.to_ndarray().astype(int) - expected).max() <= 3


def first_picture(path):
    with VideoFile(path) as video:
        frame = next(each for each in video.frames() if isinstance(each, Frame))
        return frame.pixels(View(1280, 1280, "picture", 1))


def assert_alike(before, after):
    assert after.shape[:2] == tuple(side + side % 2 for side in before.shape[:2])
    small = [cv2.resize(each, (8, 6), interpolation=cv2.INTER_AREA) for each in (before, after)]
    assert cv2.absdiff(*small).mean() < 3


@pytest.mark.parametrize(
    "options",
    [
        "-vf scale=out_color_matrix=bt709 -colorspace bt709 -pix_fmt yuv420p",
        "-pix_fmt yuvj422p -c:v mjpeg",
        "-pix_fmt yuv420p10le",
        "-pix_fmt rgb24 -c:v png -s 161x121",
        "-pix_fmt pal8 -c:v png",
        "-pix_fmt gray -c:v ffv1",
        "-pix_fmt yuv420p -vf setsar=2 -s 1400x200",
    ],
)
def test_a_copy_keeps_the_colours_and_the_shape(ffmpeg, tmp_path, options):
    source = "-f", "lavfi", "-i", "smptebars=160x120", "-frames:v", 3
    path = ffmpeg(*source, *options.split(), tmp_path / "bars.mkv")
    annotate(path, [], [], copy := tmp_path / "copy.mp4")
    assert_alike(first_picture(path), first_picture(copy))


@pytest.mark.parametrize("name", ["sample_portrait", "sample_rotate_and_reflect"])
def test_a_copy_is_upright(name):
    with VideoFile(shared("codec-samples") / f"{name}.mp4") as video:
        frame = next(video.frames())
        copy = frame.copy((320, 320)).to_ndarray(format="bgr24")
        assert_alike(frame.pixels(View(320, 320, "picture", 1)), copy)
