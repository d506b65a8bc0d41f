import csv
import json
import shutil
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import json_lines, refusal, streamer

from streamer import Model, StreamerError
from streamer.analysis.context import Context
from streamer.analysis.points import HopParts, point_windows
from streamer.cli import footage
from streamer.jobs.runtime import Runtime
from streamer.video.files import VideoFile
from streamer.video.hops import Hop
from streamer.video.sampling import cut_into_hops


def spans(events):
    return [(event.start, event.end) for event in events]


def test_windows_slide_and_the_tail_gets_one(model, snow):
    events = list(model.score(snow))
    assert spans(events) == [(0, 2), (1, 3), (2, 4), (3, 5), (4, 5.4)]
    assert [(event.label, event.seq) for event in events] == [("snow", seq) for seq in range(5)]
    assert sum(events[0].scores.values()) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("seconds", [0.1, 0.5, 0.8, 1, 1.5, 2])
def test_a_clip_no_longer_than_a_window_gets_one_label(model, tmp_path, seconds):
    footage.write_clip(path := tmp_path / "short.mp4", [("rain", seconds)], seed=7)
    (event,) = model.score(path)
    assert (event.start, event.end) == (0, seconds)
    assert event.label == "rain" or (seconds == 0.1 and event.label == "unknown")


@pytest.mark.parametrize("label", ["rain", "snow"])
@pytest.mark.parametrize("seconds", [0.05, 0.2, 0.3])
def test_a_clip_too_brief_to_show_motion_gets_no_wrong_name(model, tmp_path, label, seconds):
    footage.write_clip(path := tmp_path / "short.mp4", [(label, seconds)], seed=7)
    (event,) = model.score(path)
    assert event.label == label or (seconds < 0.2 and event.label == "unknown")


def test_sliding_codes_equal_codes_from_scratch(model, snow):
    recipe, coder = model.labeller.recipe, model.labeller.coder
    sliding = coder.windows(Context(Runtime()))
    raw = point_windows(recipe, None, lambda points: points, Context(Runtime()))
    with VideoFile(snow) as video:
        hops = [
            hop
            for hop in cut_into_hops(video.frames(), {1.0: recipe.views})
            if isinstance(hop, Hop)
        ]
    pairs = [pair for hop in hops for pair in zip(sliding.push(hop), raw.push(hop), strict=True)]
    assert len(pairs) == 4
    for slid, kept in pairs:
        by_channel = zip(*(part.channels for part in kept.parts), strict=True)
        pooled = HopParts(list(map(np.concatenate, by_channel)), None, None)
        scratch = coder.encode([coder.summarise(pooled)])[0]
        for ours, expected in zip(coder.encode(slid.parts)[0], scratch, strict=True):
            assert_allclose(ours, expected, atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        ["-s", "640x480"],
        ["-s", "224x168"],
        ["-r", "30"],
        ["-r", "50"],
        ["-r", "15"],
        ["-vf", "select='gt(mod(n*n,7),0)'", "-fps_mode", "vfr"],
        ["-c:v", "mjpeg", "-q:v", "5"],
    ],
    ids=" ".join,
)
def test_reencoded_footage_keeps_its_labels(model, ffmpeg, tmp_path, options):
    for scene in footage.CLASSES:
        footage.write_clip(original := tmp_path / "original.mp4", [(scene, 3)], seed=200)
        copy = ffmpeg("-i", original, "-preset", "veryfast", *options, tmp_path / "copy.mkv")
        assert {event.label for event in model.score(copy)} == {scene}


@pytest.mark.parametrize(
    "picture", ["color=black", "smptebars", "color=gray,noise=alls=100:allf=t"]
)
def test_black_frozen_and_noisy_video_is_unknown_with_finite_scores(
    model, ffmpeg, tmp_path, picture
):
    for event in model.score(ffmpeg("-f", "lavfi", "-i", picture, "-t", 2, tmp_path / "odd.mp4")):
        assert (event.label, event.score) == ("unknown", None)
        assert sum(event.scores.values()) == pytest.approx(1, abs=1e-3)


def test_json_lines_follow_the_contract(model_file, snow):
    event = json_lines(streamer("score", snow, "--model", model_file).stdout)[1]
    assert event.pop("model").startswith("street@") and len(event.pop("run")) == 6
    assert event.pop("score") == event.pop("scores")["snow"]
    assert event == {
        "schema": 1, "kind": "window", "source": str(snow), "seq": 1, "task": "scene",
        "start": 1, "end": 3, "time": None, "label": "snow",
    }  # fmt: skip


def test_time_is_the_recording_time_plus_the_end(model, snow, ffmpeg, tmp_path):
    dated = ffmpeg(
        "-i",
        snow,
        "-c",
        "copy",
        "-metadata",
        "creation_time=2026-05-01T10:00:00Z",
        tmp_path / "d.mp4",
    )
    assert next(model.score(dated)).time == "2026-05-01T10:00:02.000Z"


def test_a_folder_is_scored_past_its_bad_files(model_file, snow, tmp_path):
    (folder := tmp_path / "=clips").mkdir()
    (folder / "été 12:30 %d.MP4").write_bytes(snow.read_bytes())
    for name in "broken.mp4", "notes.txt", "._fork.mp4":
        (folder / name).write_text("not a video")
    done = streamer("score", "=clips", "--model", model_file, "-o", "out.csv", code=1, cwd=tmp_path)
    assert [line for line in done.stderr.splitlines() if "%" not in line] == [
        "=clips/broken.mp4: not a video, or damaged beyond reading"
    ]
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["source"], row["label"]) for row in rows] == [
        ("'=clips/été 12:30 %d.MP4", "snow")
    ] * 5


def test_existing_results_are_not_overwritten(model_file, snow, tmp_path):
    (results := tmp_path / "labels.jsonl").write_text("precious")
    assert "already exists" in refusal("score", snow, "--model", model_file, "-o", results)
    assert results.read_text() == "precious"


def test_bad_videos_get_one_line(model_file, tmp_path, ffmpeg):
    (text := tmp_path / "notes.txt").write_text("words\n" * 500)
    sound = ffmpeg("-f", "lavfi", "-i", "sine=d=1", tmp_path / "sound.mp4")
    for path, cause in (
        (tmp_path / "gone.mp4", "no such file"),
        (text, "not a video"),
        (sound, "has no video stream"),
    ):
        assert refusal("score", path, "--model", model_file, code=1) == f"{path}: {cause}"


def rewritten(model_file, path, change):
    with zipfile.ZipFile(model_file) as old, zipfile.ZipFile(path, "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        change(manifest)
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "manifest.json" else old.read(name))
    return path


def test_bad_models_are_named_with_the_cause(model_file, snow, tmp_path):
    data = model_file.read_bytes()
    (cut := tmp_path / "cut").write_bytes(data[: len(data) // 2])
    (flipped := tmp_path / "flipped").write_bytes(data[:50_000] + b"????" + data[50_004:])
    np.savez(foreign := tmp_path / "foreign.npz", weights=np.zeros(3))
    causes = {
        tmp_path / "gone": "no such file",
        tmp_path: "is a directory",
        cut: "cut short",
        flipped: "damaged",
        foreign: "not a streamer model",
        snow: "not a streamer model",
        rewritten(model_file, tmp_path / "newer", lambda m: m.update(version=99)): "newer streamer",
        rewritten(
            model_file, tmp_path / "edited", lambda m: m["labeller"]["codebooks"].pop()
        ): "damaged",
        rewritten(
            model_file, tmp_path / "short", lambda m: m["labeller"]["classes"].extend("xy")
        ): "damaged",
    }
    for path, cause in causes.items():
        with pytest.raises(StreamerError, match=f"{path}: .*{cause}"):
            Model.load(path)
    assert refusal("score", snow, "--model", cut).startswith(f"{cut}: ")


def test_saving_again_gives_the_same_bytes(model_file, tmp_path):
    Model.load(model_file).save(tmp_path / "copy.model")
    assert (tmp_path / "copy.model").read_bytes() == model_file.read_bytes()


def test_models_that_share_channels_give_what_each_gives_alone(model, model_file, snow, tmp_path):
    shutil.copy(model_file, twin := tmp_path / "twin.model")
    events = json_lines(streamer("score", snow, "-m", model_file, "-m", twin).stdout)
    alone = [event.scores for event in model.score(snow)]
    for name in model.name, "twin":
        assert [each["scores"] for each in events if each["model"].startswith(name)] == alone
