"""Training, and labelling a caller's own frames, from Python."""

import subprocess
import sys

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ROOT


def frames_of(path):
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def outline(events):
    return [(event.start, event.end, event.label, event.seq) for event in events]


def test_a_script_with_no_main_guard_trains_the_commands_model(clips, model_file, tmp_path):
    (script := tmp_path / "script.py").write_text(
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); import streamer\nprint('once')\n"
        f"streamer.train({str(clips)!r}, recipe='fast', jobs=2).save('mine.model')"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "once\n", "")
    assert (tmp_path / "mine.model").read_bytes() == model_file.read_bytes()


def test_frames_give_the_files_labels(model, snow):
    filed, pushed = list(model.score(snow)), list(model.score(iter(frames_of(snow)), rate=20))
    assert outline(pushed) == outline(filed) and len(filed) == 5
    for ours, theirs in zip(pushed, filed, strict=True):
        assert ours.scores == pytest.approx(theirs.scores, abs=0.02)


def test_frames_in_memory_may_be_read_only_or_strided(model, snow):
    frames = np.stack(frames_of(snow))
    expected = [event.scores for event in model.score(iter(frames), rate=20)]
    frames.flags.writeable = False
    for source in frames, list(frames[..., ::-1].copy()[..., ::-1]):
        assert [event.scores for event in model.score(source, rate=20)] == expected


def test_a_callers_loop_may_reuse_its_buffer_and_keep_its_own_clock(model, snow):
    frames = frames_of(snow)[::3]  # too few for the grid, so neighbours are blended
    buffer, events = np.empty((*frames[0].shape[:2], 4), np.uint8), []
    with model.stream("door") as stream:
        for number, frame in enumerate(frames):
            buffer[..., :3] = frame
            events += stream.push(buffer[..., :3], 1000 + 0.15 * number)
        assert [(event.source, event.end) for event in events] == [("door", t) for t in range(2, 6)]
        events += stream.flush()
    assert [e.scores for e in events] == [e.scores for e in model.score(frames, rate=1 / 0.15)]


def test_no_window_spans_a_pause_or_a_change_of_size(model, snow):
    frames = frames_of(snow)[:40]
    with model.stream() as stream:
        timed = [(frame, n / 20) for n, frame in enumerate(frames)]
        timed += [(frame, 10 + n / 20) for n, frame in enumerate(frames)]
        timed += [(frame[:101, :151], 12 + n / 20) for n, frame in enumerate(frames)]
        events = [event for pair in timed for event in stream.push(*pair)] + stream.flush()
    assert [(event.start, event.end) for event in events] == [(0, 2), (10, 12), (12, 14)]


@pytest.mark.parametrize(
    "frame, time, cause",
    [
        (np.zeros((8, 8, 3)), 1, "float64"),
        (np.zeros((3, 8, 8), np.uint8), 1, r"\(3, 8, 8\)"),
        (np.zeros((8, 8), np.uint8), 1, "must be RGB"),
        (None, 1, "must be RGB"),
        (np.zeros((8, 8, 3), np.uint8), 0.5, "never go back"),
        (np.zeros((8, 8, 3), np.uint8), float("nan"), "never go back"),
    ],
)
def test_a_bad_frame_is_refused_and_the_stream_goes_on(model, frame, time, cause):
    with model.stream() as stream:
        stream.push(np.zeros((8, 8, 3), np.uint8), 0.9)
        with pytest.raises(ValueError, match=cause):
            stream.push(frame, time)
        stream.push(np.zeros((8, 8, 3), np.uint8), 1)
        assert outline(stream.flush()) == [(0, 0.2, "unknown", 0)]


def test_frames_need_a_rate_and_a_file_takes_none(model, snow):
    for source, rate in ([], None), ([], 0), (snow, 25):
        with pytest.raises(ValueError, match="rate"):
            model.score(source, rate)
    assert list(model.score([], rate=25)) == []


def test_a_windows_code_is_what_it_was_judged_by(model, snow):
    events = list(model.score(snow, codes=True))
    scores = model.labeller.classifier.probabilities(np.stack([event.code for event in events]))
    assert_allclose(scores, [list(event.scores.values()) for event in events], atol=1e-4)
    plain = next(model.score(snow)).to_dict()
    assert events[0].to_dict() | {"run": ""} == plain | {"run": ""}
