import subprocess
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

from streamer.errors import InputError
from streamer.video.files import VideoFile
from streamer.video.frames import Frame
from streamer.video.hops import Break, Hop, Notice, View
from streamer.video.sampling import cut_into_hops
from streamer.video.timeline import frame_rate

VIEW = View(32, 24, "yuv", 10)


def read(path, kind, **span):
    with VideoFile(path) as video:
        return [item for item in video.frames(**span) if isinstance(item, kind)]


class Clock:
    """Stands in for a frame whose brightness is its time."""

    lock = nullcontext()

    def render(self, time, view, halvings):
        return np.full((3, view.height, view.width), round(20 * time), np.uint8)


@given(steps=st.lists(st.floats(0.01, 0.6), min_size=1, max_size=20), start=st.floats(0, 0.99))
def test_hops_tile_the_footage_at_any_frame_rate(steps, start):
    times = start + np.cumsum([0, *steps])
    frames = [
        Frame(time, Clock(), time, time + step) for time, step in zip(times, steps, strict=False)
    ]
    *hops, last = cut_into_hops(frames, {1.0: {VIEW}})
    assert isinstance(last, Break)
    assert [hop.index for hop in hops] == list(range(hops[0].index, hops[-1].index + 1))
    assert hops[0].start == pytest.approx(start, abs=0.05)
    assert hops[-1].end == pytest.approx(times[-1], abs=0.05)
    for hop in hops:
        slab = hop.slab(VIEW)
        if hop.whole:
            assert np.abs(slab.times - hop.index - np.arange(10) / 10).max() < 0.052
        shown = np.minimum(slab.times, frames[-1].time)
        assert np.abs(slab.frames[:, 0, 0, 0] / 20 - shown).max() < 0.051


def test_time_comes_from_timestamps(ffmpeg, snow, tmp_path):
    thinning = "select='lt(t,2)+gte(t,2)*not(mod(n,5))'"
    path = ffmpeg("-i", snow, "-vf", thinning, "-fps_mode", "vfr", tmp_path / "vfr.mp4")
    times = [frame.time for frame in read(path, Frame)]
    assert times == pytest.approx([*np.arange(0, 2, 0.05), *np.arange(2, 5.4, 0.25)])


@pytest.mark.parametrize("name", ["late.ts", "raw.h264", "reordered.avi", "plain.mkv", "flash.flv"])
def test_time_starts_at_zero_and_keeps_the_rate(ffmpeg, snow, tmp_path, name):
    path = ffmpeg("-i", snow, "-c:v", "libx264", "-preset", "veryfast", tmp_path / name)
    assert [frame.time for frame in read(path, Frame)] == pytest.approx(np.arange(108) / 20)
    assert not read(path, Notice)


@pytest.mark.parametrize("name", ["indexed.mp4", "stream.ts", "raw.h264", "old.avi", "plain.mkv"])
def test_an_excerpt_has_the_frames_and_times_of_the_whole(ffmpeg, snow, tmp_path, name):
    path = ffmpeg("-i", snow, "-c", "copy", tmp_path / name)
    whole = read(path, Frame)[50:80]
    part = read(path, Frame | Notice, start=2.5, end=4)
    assert [frame.time for frame in part] == [frame.time for frame in whole]
    assert all((a.pixels(VIEW) == b.pixels(VIEW)).all() for a, b in zip(part, whole, strict=True))


@pytest.mark.parametrize(
    "name, options",
    [
        ("raw.mjpeg", []),
        ("served.mjpg", ["-f", "mpjpeg"]),
        ("raw.hevc", ["-x265-params", "log-level=0:vui-timing-info=0"]),
    ],
)
def test_a_raw_stream_with_no_rate_is_refused_with_a_remedy(ffmpeg, snow, tmp_path, name, options):
    raw = ffmpeg("-i", snow, "-frames:v", 10, *options, tmp_path / name)
    with pytest.raises(InputError, match=r"does not say its frame rate.*ffmpeg -r 15 -i"):
        VideoFile(raw)
    timed = ffmpeg("-r", 15, "-i", raw, tmp_path / "timed.mp4")
    assert [frame.time for frame in read(timed, Frame)] == pytest.approx(np.arange(10) / 15, 1e-4)


@pytest.mark.parametrize("name, count", [("raw.hevc", 10), ("raw.m2v", 10), ("one.mjpeg", 1)])
def test_a_raw_stream_that_has_a_rate_or_needs_none_is_read(ffmpeg, snow, tmp_path, name, count):
    raw = ffmpeg("-i", snow, "-r", 25, "-frames:v", count, tmp_path / name)
    assert [frame.time for frame in read(raw, Frame)] == pytest.approx(np.arange(count) / 25)


def test_joined_recordings_break_and_time_goes_on(ffmpeg, snow, tmp_path):
    first = ffmpeg("-i", snow, "-t", 2.5, tmp_path / "a.ts")
    second = ffmpeg("-i", snow, "-t", 2.5, "-s", "160x96", tmp_path / "b.ts")
    (joined := tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    with VideoFile(joined) as video:
        items = [
            each
            for each in cut_into_hops(video.frames(), {1.0: {VIEW}})
            if not isinstance(each, Notice)
        ]
    assert [type(item) for item in items] == [Hop] * 3 + [Break] + [Hop] * 3 + [Break]
    assert items[2].end == items[4].start == pytest.approx(2.5, abs=0.06)


def test_damage_in_the_middle_is_reported_and_the_rest_is_read(snow, tmp_path):
    data = bytearray(snow.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 8000] = bytes(8000)
    (path := tmp_path / "holed.mp4").write_bytes(data)
    (notice,) = read(path, Notice)
    assert notice.state == "damaged" and 2 < notice.start <= notice.end < 4
    assert read(path, Frame)[-1].time == pytest.approx(5.35)


@pytest.mark.parametrize("name", ["cut.mkv", "cut.mp4", "cut.avi", "cut.webm"])
def test_a_cut_file_is_reported(ffmpeg, snow, tmp_path, name):
    path = ffmpeg("-i", snow, "-movflags", "faststart", "-cpu-used", 8, tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    notice = read(path, Notice)[-1]
    assert (
        notice.state == "damaged" and notice.start < 4 and notice.end == pytest.approx(5.4, abs=0.1)
    )


def test_sound_that_outlasts_the_picture_is_no_damage(ffmpeg, snow, tmp_path):
    for name in "long.mkv", "long.mp4", "long.ts", "long.flv", "long.wmv", "long.avi":
        assert not read(
            ffmpeg("-i", snow, "-f", "lavfi", "-i", "sine=d=9", tmp_path / name), Notice
        ), name


def test_full_and_limited_range_look_the_same(ffmpeg, snow, tmp_path):
    full = ffmpeg("-i", snow, "-frames", 1, "-q:v", 1, tmp_path / "full.jpg")
    rgb = ffmpeg("-i", snow, "-frames", 1, tmp_path / "rgb.png")
    expected = read(snow, Frame)[0].pixels(VIEW).astype(int)
    for path in full, rgb:
        assert np.abs(read(path, Frame)[0].pixels(VIEW) - expected).mean() < 1.5


def test_every_codec_sample_is_upright_and_raises_no_alarm(ffmpeg):
    view = View(48, 48, "rgb", 1)
    for path in sorted(shared("codec-samples").glob("*.*")):
        if "audio_only" in path.name:
            with pytest.raises(InputError, match="has no video stream"):
                VideoFile(path)
            continue
        if path.suffix == ".heic":  # the ffmpeg program gives one tile; see test_photos.py
            continue
        items = read(path, Frame | Notice | Break)
        assert all(isinstance(item, Frame) for item in items), path.name
        number = len(items) // 2
        scaling = f"select=eq(n\\,{number}),scale=48:48:flags=area"
        command = ["ffmpeg", "-v", "error", "-i", path, "-vf", scaling, "-frames:v", "1"]
        raw = subprocess.check_output([*command, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"])
        shown = np.frombuffer(raw, np.uint8).reshape(48, 48, 3).transpose(2, 0, 1)
        assert np.abs(items[number].pixels(view) - shown.astype(int)).mean() < 4, path.name


@pytest.mark.parametrize("rate", ["25", "30000/1001", "60", "vfr"])
def test_frames_that_are_not_decoded_would_not_have_been_sampled(ffmpeg, snow, tmp_path, rate):
    timing = (
        ["-vf", "fps=60,select='gt(mod(n*n,7),1)'", "-fps_mode", "vfr"]
        if rate == "vfr"
        else ["-r", rate]
    )
    path = ffmpeg(
        "-i", snow, *timing, "-x264-params", "b-adapt=0", "-preset", "veryfast", tmp_path / "b.mp4"
    )
    needs = {1.0: {VIEW, View(8, 8, "rgb", 4)}}
    whole, thin = read(path, Frame), read(path, Frame | Notice, needs=needs)
    assert len(thin) < 0.95 * len(whole)
    for a, b in zip(
        *(list(cut_into_hops(each, needs))[:-1] for each in (whole, thin)), strict=True
    ):
        assert (a.start, a.end, a.whole) == (b.start, b.end, b.whole)
        for view in needs[1.0]:
            assert (a.slab(view).frames == b.slab(view).frames).all()
            assert (a.slab(view).times == b.slab(view).times).all()


@pytest.mark.filterwarnings("error")
def test_a_name_is_no_pattern_and_tags_need_no_encoding(ffmpeg, snow, tmp_path):
    ffmpeg("-i", snow, "-frames:v", 3, tmp_path / "shot%d.jpg")
    (still := tmp_path / "shot%d.jpg").write_bytes((tmp_path / "shot1.jpg").read_bytes())
    assert len(read(still, Frame)) == 1
    tagged = ffmpeg("-i", snow, "-c", "copy", "-metadata", "title=caf\udce9", tmp_path / "a.mkv")
    assert len(read(tagged, Frame)) == len(read(snow, Frame))


@given(st.sampled_from([10, 15, 20, 25, 30, 50, 60, 120]), st.data(), st.floats(-0.9, 3))
def test_a_frame_rate_is_not_swayed_by_one_bad_step_or_by_rounded_stamps(rate, data, slip):
    times = np.arange(rate + 1.0)
    times[data.draw(st.integers(1, rate)) :] += slip
    assert round(frame_rate((times / rate).round(3))) == rate


def test_the_frame_rate_of_very_few_frames():
    assert (frame_rate([3.0]), frame_rate([3.0, 5.0])) == (0, 0.5)
