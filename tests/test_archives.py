import contextlib
import csv
import os
import random
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    PROGRAM,
    eventually,
    free_port,
    json_lines,
    listening,
    refusal,
    require,
    running,
    shared,
    streamer,
)

from streamer.batch import stretches
from streamer.batch.inputs import recording_times
from streamer.batch.merging import TrackJoiner
from streamer.batch.stretches import Recording, Scorer
from streamer.cli import footage
from streamer.faces import DETECTOR_VARIABLE
from streamer.jobs.runtime import Runtime
from streamer.search.store import CODE_LENGTH, WINDOW_RECORD, open_store
from streamer.tasks.model import Model
from streamer.userfiles import file_stamp
from streamer.video.files import VideoFile
from streamer.video.folders import is_still
from streamer.video.frames import Frame
from streamer.video.hops import View


@pytest.fixture(scope="module")
def archive(tmp_path_factory, snow):
    """One recording that is cut into stretches, and some short ones."""
    folder = tmp_path_factory.mktemp("archive") / "recordings"
    folder.mkdir()
    footage.write_clip(
        folder / "a-20260501-100000.mp4", [("rain", 20), ("snow", 10), ("traffic", 10.5)], seed=5
    )
    assert (folder / "a-20260501-100000.mp4").stat().st_size > stretches._SMALL_FILE
    for name in "bcdefg":
        (folder / f"{name}.mp4").write_bytes(snow.read_bytes())
    return folder


@pytest.fixture(scope="module")
def long(archive):
    return archive / "a-20260501-100000.mp4"


def rows(text):
    return [event | {"run": None} for event in json_lines(text)]


@pytest.fixture(scope="module")
def undisturbed(archive, model_file):
    return rows(streamer("score", archive, "-m", model_file, "-j", 1).stdout)


def test_stretches_and_workers_leave_no_mark(archive, long, model, model_file, undisturbed):
    assert undisturbed[:40] == [event.to_dict() | {"run": None} for event in model.score(long)]
    assert rows(streamer("score", archive, "-m", model_file, "-j", 3).stdout) == undisturbed


def in_stretches(models, path):
    scorer, joiner = Scorer([each.assigned() for each in models], Runtime.of_user()), TrackJoiner()
    outcomes = list(map(scorer, scorer.plan(Recording(path, str(path), file_stamp(path)))))
    for outcome in outcomes:
        joiner.join(outcome)
    return len(outcomes), [
        event.to_dict() | {"run": "", "seq": 0} for each in outcomes for event in each.events
    ]


@pytest.fixture
def short_stretches(monkeypatch):
    for name, value in ("_FIRST", 1), ("_LONGEST", 2), ("_SMALL_FILE", 0):
        monkeypatch.setattr(stretches, name, value)


@pytest.mark.parametrize(
    "kind", ["vfr.mkv", "stream.ts", "old.avi", "joined.ts", "holed.mp4", "cut.mkv", "raw.h264"]
)
def test_awkward_files_give_the_same_rows_in_stretches(
    model, long, ffmpeg, tmp_path, short_stretches, kind
):
    thinning = ["-vf", "select='not(between(t,3,6))*gt(mod(n*n,7),0)'", "-fps_mode", "vfr"]
    path = ffmpeg(
        "-i", long, "-t", 9.5, *(thinning if "vfr" in kind else ["-c", "copy"]), tmp_path / kind
    )
    data = path.read_bytes()
    half = len(data) // 2
    changed = {
        "joined": data * 2,
        "holed": data[:half] + bytes(8000) + data[half + 8000 :],
        "cut": data[:half],
    }
    path.write_bytes(changed.get(path.stem, data))
    count, found = in_stretches([model], path)
    expected = [event.to_dict() | {"run": "", "seq": 0} for event in model.score(path)]
    assert sorted(found, key=str) == sorted(expected, key=str)
    assert (count == 1) == (path.stem in {"joined", "raw"})


def test_a_track_keeps_its_number_across_stretches(tmp_path, short_stretches, monkeypatch):
    monkeypatch.setenv(DETECTOR_VARIABLE, str(shared("yunet")))
    footage.write_frames(path := tmp_path / "face.mp4", footage.portrait_frames(9))
    count, found = in_stretches([Model.load("pose")], path)
    assert count > 3 and [event["track"] for event in found] == [1] * 8


def test_tracks_that_come_and_go_are_numbered_as_in_one_pass(monkeypatch):
    monkeypatch.setenv(DETECTOR_VARIABLE, str(shared("yunet")))
    path, pose = shared("face-videos") / "david.mpg", Model.load("pose")
    count, found = in_stretches([pose], path)
    assert count > 1 and [event["track"] for event in found] == [e.track for e in pose.score(path)]
    assert {event["track"] for event in found} == {1, 2, 3}


def test_every_samples_the_same_windows_and_gives_them_times(
    long, model_file, undisturbed, ffmpeg, tmp_path
):
    options = "-m", model_file, "--every", "15s", "--recorded", "%Y%m%d-%H%M%S"
    found = json_lines(streamer("score", long, *options, env=os.environ | {"TZ": "UTC"}).stdout)
    assert [(e["start"], e["scores"]) for e in found] == [
        (t, undisturbed[t]["scores"]) for t in (0, 15, 30)
    ]
    assert found[1]["time"] == "2026-05-01T10:00:17.000Z"
    unseekable = ffmpeg("-i", long, "-c", "copy", tmp_path / "raw-20260501-100000.h264")
    assert [e["start"] for e in json_lines(streamer("score", unseekable, *options).stdout)] == [
        0,
        15,
        30,
    ]
    assert recording_times("2026-05-01 10:00+02:00", [long]) == {long: 1777622400}


def test_segments_as_csv(long, model_file, tmp_path):
    streamer("score", long, "-m", model_file, "--segments", "-o", tmp_path / "out.csv")
    found = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["label"] for row in found] == ["rain", "snow", "traffic"]
    assert [float(row["end"]) for row in found] == pytest.approx([20, 30, 40.5], abs=1)


def test_runs_killed_at_random_moments_end_with_the_same_rows(
    archive, model_file, undisturbed, tmp_path
):
    out, rng = tmp_path / "out.jsonl", random.Random(0)
    command = [*PROGRAM, "score", archive, "-m", model_file, "-o", out]
    for size in sorted(rng.sample(range(20_000), 4)):
        with running(command) as process:
            eventually(
                lambda size=size: (
                    process.poll() is not None or (out.exists() and out.stat().st_size > size)
                )
            )
        with out.open("ab") as file:
            file.write(b'{"kind":"torn' * (process.returncode != 0 and out.stat().st_size < 15_000))
    streamer(*command[2:])
    assert rows(out.read_text()) == undisturbed


def test_a_rerun_adds_new_files_and_notices_changes(model_file, snow, tmp_path):
    (folder := tmp_path / "in").mkdir()
    command = ["score", folder, "-m", model_file, "-o", tmp_path / "out.csv"]
    out = tmp_path / "out.csv"
    for name in "b.mp4", "a.mp4":
        (folder / name).write_bytes(snow.read_bytes())
        streamer(*command)
    (folder / "b.mp4").unlink()
    streamer(*command)
    before = out.read_text()
    assert [line.split(",")[0][-5:] for line in before.splitlines()[1:]] == ["b.mp4"] * 5 + [
        "a.mp4"
    ] * 5
    (other := tmp_path / "other.model").write_bytes(model_file.read_bytes())
    assert "other models" in refusal("score", folder, "-m", other, "-o", out)
    os.utime(folder / "a.mp4", (1, 1))
    assert "a.mp4 has changed" in streamer(*command, code=2).stderr
    assert out.read_text() == before
    out.write_text(before.replace("snow", "rain"))
    assert "edited" in refusal(*command)
    streamer(*command, "--overwrite")
    assert len(out.read_text().splitlines()) == 6


def test_a_playlist_opens_no_network_address_and_odd_names_work(model_file, snow, tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.mp4")).write_bytes(snow.read_bytes())
    (tmp_path / "http:clip.mp4").write_bytes(snow.read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as bait:
        url = f"http://127.0.0.1:{bait.getsockname()[1]}/a.ts"
        for name in "list.m3u8", "list.mp4":
            (tmp_path / name).write_text(
                f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{url}\n#EXT-X-ENDLIST\n"
            )
        done = streamer(
            "score", ".", "list.m3u8", "-m", model_file, "-o", "out.jsonl", code=1, cwd=tmp_path
        )
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()
    assert done.stderr.count("not a video") == 2
    assert {e["source"] for e in json_lines((tmp_path / "out.jsonl").read_text())} == {
        "caf\\xe9.mp4",
        "http:clip.mp4",
    }


def test_a_frame_past_the_limit_is_refused(model_file, tmp_path):
    (path := tmp_path / "huge.y4m").write_bytes(
        b"YUV4MPEG2 W16000 H16000 F25:1 Cmono\nFRAME\n" + bytes(1000)
    )
    assert "past the limit" in refusal("score", path, "-m", model_file, code=1)


def test_every_codec_sample_scores_without_alarm(model_file, ffmpeg):
    files = [
        path
        for path in sorted(shared("codec-samples").glob("*.*"))
        if "audio_only" not in path.name
    ]
    events = json_lines(streamer("score", *files, "-m", model_file).stdout)
    for path in files:
        if is_still(path):  # ffprobe has no times to give for a photo
            assert [e["kind"] for e in events if e["source"] == str(path)] == ["window"]
            continue
        probe = [
            "ffprobe",
            "-v",
            "error",
            "-select_streams",
            "v:0",
            "-show_entries",
            "frame=best_effort_timestamp_time",
            "-of",
            "csv=p=0",
            path,
        ]
        times = [
            float(line.split(",")[0])
            for line in subprocess.check_output(probe, text=True).split()
            if line[0].isdigit()
        ]
        end = [event for event in events if event["source"] == str(path)][-1]["end"]
        assert end == pytest.approx(times[-1] - times[0], abs=0.06 + 2 * np.diff(times).max()), (
            path.name
        )


def test_annotate_writes_a_playable_copy_with_the_label_on_it(model_file, snow, tmp_path):
    streamer("score", snow, "-m", model_file, "--annotate", copy := tmp_path / "copy.mp4")
    with VideoFile(snow) as before, VideoFile(copy) as after:
        pairs = list(zip(before.frames(), after.frames(), strict=True))
    assert all(isinstance(b, Frame) and a.time == pytest.approx(b.time) for a, b in pairs)
    change = np.abs(
        np.subtract(*(frame.pixels(View(32, 24, "grey", 1))[0] for frame in pairs[50]), dtype=int)
    )
    assert change[1, 1:5].mean() > 15 > 3 > change[4:].mean()
    assert "already exists" in refusal("score", snow, "-m", model_file, "--annotate", copy)
    refusal("score", copy, "-m", model_file, "--annotate", copy, "--overwrite")


def test_search_needs_no_labels_and_no_archive(archive, long, clips, tmp_path):
    (moved := tmp_path / "long.mp4").write_bytes(long.read_bytes())
    index = tmp_path / "index"
    assert not streamer("score", moved, clips / "snow", clips / "rain", "--index", index).stdout
    streamer("score", clips / "traffic", "--index", index)
    moved.unlink()
    found = json_lines(
        streamer(
            "search", index, "--like", moved, "--start", "0:21", "--end", 29, "--top", 4
        ).stdout
    )
    assert [event["source"].split("/")[-2] for event in found if event["source"] != str(moved)][
        :2
    ] == ["snow"] * 2
    assert not any(event["source"] == str(moved) and 21 <= event["start"] <= 27 for event in found)
    best, *_ = json_lines(
        streamer("search", index, "--like", long, "--start", 33, "--end", 37).stdout
    )
    assert best["source"] == str(moved) and 33 <= best["start"] <= 35 and best["similarity"] > 0.8
    assert "not an index" in refusal("search", tmp_path, "--like", long)


def test_a_cluster_gives_the_same_rows_and_model_though_a_worker_dies(
    archive, clips, model_file, undisturbed, tmp_path
):
    require("distributed")
    port, out = free_port(), tmp_path / "out.jsonl"
    address = f"tcp://127.0.0.1:{port}"
    dask = [sys.executable, "-m", "dask"]
    quiet = {"stderr": subprocess.DEVNULL}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with contextlib.ExitStack() as stack:
        stack.enter_context(running([*dask, "scheduler", "--port", port, *local], **quiet))
        eventually(lambda: listening(port))
        worker = [*dask, "worker", address, "--nthreads", 1, "--no-nanny", *local]
        doomed, _ = (stack.enter_context(running(worker, cwd=tmp_path, **quiet)) for _ in range(2))
        streamer(
            "train",
            clips.name,
            "-o",
            tmp_path / "m.model",
            "--scheduler",
            address,
            cwd=clips.parent,
        )
        assert Model.load(tmp_path / "m.model").fingerprint == Model.load(model_file).fingerprint
        with running(
            [*PROGRAM, "score", archive, "-m", model_file, "-o", out, "--scheduler", address]
        ) as process:
            eventually(lambda: out.exists() and out.stat().st_size)
            doomed.kill()
            assert process.wait() == 0
        assert rows(out.read_text()) == undisturbed
        assert (
            json_lines(
                streamer(
                    "evaluate", clips, "-m", model_file, "--json", "--scheduler", address
                ).stdout
            )[0]["accuracy"]
            == 1
        )


@given(
    st.lists(st.integers(1, 3000), min_size=1, max_size=6), st.integers(1, 40), st.integers(0, 99)
)
def test_search_equals_picking_the_best_moment_again_and_again(lengths, count, seed):
    rng, found = np.random.default_rng(seed), []
    with tempfile.TemporaryDirectory() as name, open_store(Path(name), create=True) as store:
        for file, length in enumerate(lengths):
            records = np.zeros(length, WINDOW_RECORD)
            records["start"], records["end"] = np.arange(length), np.arange(length) + 2
            records["code"] = rng.integers(-127, 127, (length, CODE_LENGTH))
            records["length"] = np.linalg.norm(records["code"], axis=1)
            store.put(Path(f"/{file}"), "", None, records.tobytes())
            if file == 0:
                example = records[:1]
            cosines = records["code"] @ (example["code"][0] / example["length"]) / records["length"]
            found += [(cosine, f"/{file}", start) for start, cosine in enumerate(cosines)]
        matches = store.search(example, count, (Path("/0"), 0, 2))
    expected = []
    for _, path, start in sorted(found, reverse=True):
        is_near = any(path == other and abs(start - taken) < 10 for other, taken in expected)
        if len(expected) < count and not is_near and not (path == "/0" and start < 2):
            expected.append((path, start))
    assert [(str(match.path), match.start) for match in matches] == expected
