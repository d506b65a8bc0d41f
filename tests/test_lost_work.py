"""No command spoils earlier work, and none records as done what it did not do."""

import os
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from support import PROGRAM, json_lines, refusal, running, shared, streamer

from streamer import Model, StreamerError
from streamer.batch import stretches
from streamer.batch.inputs import recording_times
from streamer.batch.scoring import ScoreOptions, score_files
from streamer.cli import footage
from streamer.faces import DETECTOR_VARIABLE
from streamer.jobs.job import Resources
from streamer.jobs.progress import Progress
from streamer.search.store import open_store

STORED = Path(__file__).parent / "stored" / "1"


@pytest.fixture
def home(tmp_path, snow, model_file, monkeypatch):
    (tmp_path / "share").mkdir()
    shutil.copy(snow, tmp_path / "share" / "clip.mp4")
    shutil.copy(model_file, tmp_path / "my.model")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def score(model, *paths, sinks=(), **options):
    """In this process. Gives the number of faults."""
    options = {k: Path(v) if isinstance(v, str) else v for k, v in options.items()}
    models, progress = [model.assigned()] if model else [], Progress()
    score_files(
        list(map(Path, paths)), models, ScoreOptions(**options), Resources(1), progress, sinks
    )
    return progress.faults


def rows(path):
    return [event | {"run": None} for event in json_lines(Path(path).read_text())]


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def indexed(folder, path):
    with open_store(Path(folder)) as store:
        return store.windows_of(Path(path))


@pytest.fixture
def scored(monkeypatch):
    """The names of the files whose stretches were scored, with a hook that runs before each."""

    class Calls(list):
        def before(self):
            pass

    calls, call = Calls(), stretches.Scorer.__call__

    def counted(scorer, stretch):
        calls.append(stretch.recording.path.name)
        calls.before()
        return call(scorer, stretch)

    monkeypatch.setattr(stretches.Scorer, "__call__", counted)
    return calls


@pytest.mark.parametrize("given", ["share/clip.mp4", "share"])
def test_copies_may_go_beside_their_originals(home, given):
    command = "score", given, "-m", "my.model", "--annotate", "share", "-o", "out.jsonl", "-j", 1
    for extra in [], ["--overwrite"]:
        streamer(*command, *extra)
        assert [row["source"] for row in rows("out.jsonl")] == ["share/clip.mp4"] * 5
        assert names_in("share") == ["clip.mp4", "clip.mp4.mp4"]


@pytest.mark.parametrize(
    "arguments, code",
    [
        (["share", "--annotate", "copy.avi"], 2),
        (["share", "--index", "index", "--recipe", "no-such"], 2),
        (["share", "--index", "my.model"], 2),
        (["share", "--recorded", "%Y%m%d"], 2),
        (["share", "--device", "abacus"], 2),
        (["share", "out.jsonl"], 2),
        (["typo.mp4"], 1),
        (["empty"], 1),
    ],
    ids=str,
)
def test_a_run_that_scores_nothing_leaves_the_old_results(home, model, arguments, code):
    (home / "empty").mkdir()
    score(model, "share", output="out.jsonl")
    before = (home / "out.jsonl").read_bytes()
    refusal("score", *arguments, "-m", "my.model", "-o", "out.jsonl", "--overwrite", code=code)
    assert (home / "out.jsonl").read_bytes() == before and not (home / "index").exists()
    assert score(model, "share", output="out.jsonl") == 0
    assert (home / "out.jsonl").read_bytes() == before


def test_a_folder_that_drops_out_and_comes_back_loses_nothing(home, model, scored, monkeypatch):
    for name, value in ("_FIRST", 1), ("_LONGEST", 2), ("_SMALL_FILE", 0):
        monkeypatch.setattr(stretches, name, value)
    shutil.copy("share/clip.mp4", "share/later.mp4")
    score(model, "share", output="whole.jsonl", index="whole")
    count = len(scored)
    scored.clear()
    moves = {3: (home / "share", "away"), 4: (home / "away", "share")}
    scored.before = lambda: len(scored) in moves and Path.rename(*moves.pop(len(scored)))
    assert score(model, "share", output="out.jsonl", index="index") == 1
    assert {row["source"] for row in rows("out.jsonl")} == {"share/later.mp4"}
    assert indexed("index", "share/clip.mp4") is None
    scored.clear()
    assert score(model, "share", output="out.jsonl", index="index") == 0
    assert scored == ["clip.mp4"] * (count // 2 - 2)  # its first two stretches were kept
    assert sorted(rows("out.jsonl"), key=str) == sorted(rows("whole.jsonl"), key=str)
    assert np.array_equal(indexed("index", "share/clip.mp4"), indexed("whole", "share/clip.mp4"))


def test_a_file_that_is_cut_while_it_is_read_is_not_taken_for_damaged(home, model, scored, ffmpeg):
    path = ffmpeg("-i", "share/clip.mp4", "-c", "copy", home / "clip.mkv")
    whole = path.read_bytes()
    scored.before = lambda: path.write_bytes(whole[: len(whole) // 2])
    assert (score(model, path, output="out.jsonl"), rows("out.jsonl")) == (1, [])
    scored.before = lambda: None
    path.write_bytes(whole)
    assert (score(model, path, output="out.jsonl"), len(rows("out.jsonl"))) == (0, 5)


def test_a_rerun_makes_again_the_index_and_the_copies_that_were_deleted(home, model):
    options = {"output": "out.jsonl", "index": "index", "annotate": "copies"}
    score(model, "share", **options)
    before = (home / "out.jsonl").read_bytes()
    for folder in "index", "copies":
        shutil.rmtree(folder)
        assert score(model, "share", **options) == 0
        assert len(indexed("index", "share/clip.mp4")) == 5
        assert names_in("copies") == ["clip.mp4.mp4"]
        assert (home / "out.jsonl").read_bytes() == before
    (home / "index" / "coder.zip").unlink()
    with pytest.raises(StreamerError, match="has lost its coder"):
        score(model, "share", **options)


def test_two_first_runs_into_one_index_share_one_coder(home, clips):
    with ExitStack() as stack:
        runs = [
            stack.enter_context(running([*PROGRAM, "score", clips / name, "--index", "i", "-j", 1]))
            for name in ("rain", "traffic")
        ]
        assert [process.wait() for process in runs] == [0, 0]
    for name in "rain", "traffic":
        score(None, twin := shutil.copy(clips / name / "0.mp4", f"{name}.mp4"), index="i")
        assert np.array_equal(indexed("i", twin), indexed("i", clips / name / "0.mp4"))


def test_a_file_with_no_rows_is_done_too_and_gets_its_copy(home, scored, monkeypatch):
    monkeypatch.setenv(DETECTOR_VARIABLE, "cascade")
    footage.write_clip(home / "share" / "clip.mp4", [("test card", 1)], seed=0)
    for _ in range(2):
        assert score(Model.load("pose"), "share", output="out.jsonl", annotate="copies") == 0
    assert (scored, rows("out.jsonl"), names_in("copies")) == (["clip.mp4"], [], ["clip.mp4.mp4"])


def test_an_edit_anywhere_in_the_results_is_noticed(home, model):
    score(model, "share", output="out.jsonl")
    (results := home / "out.jsonl").write_text(results.read_text().replace("snow", "rain", 1))
    with pytest.raises(StreamerError, match="has been edited"):
        score(model, "share", output="out.jsonl")


def test_other_sinks_get_what_the_results_get(home, model):
    class Gathering(list):
        send = list.append

    score(model, "share", output="out.jsonl", sinks=[sink := Gathering()])
    assert [event.to_dict() | {"run": None} for event in sink] == rows("out.jsonl") != []


@pytest.mark.parametrize(
    "pattern, name, expected",
    [
        ("%d-%b-%Y_%I%M%p%z", "cam_01-May-2026_0100PMZ.mp4", 1777640400),
        ("%Y/%m/%d/%H%z", "2026/05/01/13Z.mp4", 1777640400),
        ("%Y%m%d-%H%M%S", "clip.mp4", "clip.mp4: its path holds no time"),
        ("%Y%m%d-%H%M%S", "20261301-000000.mp4", "holds no time"),
        ("%H%M%S", "130000.mp4", "needs a year and a day"),
    ],
)
def test_every_path_must_hold_its_recording_time(pattern, name, expected):
    path = Path("/", name)
    if isinstance(expected, str):
        with pytest.raises(StreamerError, match=expected):
            recording_times(pattern, [path])
    else:
        assert recording_times(pattern, [path]) == {path: expected}


def test_train_replaces_only_a_model_of_its_own_task(home, clips):
    with zipfile.ZipFile("addon.zip", "w") as foreign:
        foreign.writestr("manifest.json", '{"name": "an add-on", "version": 1}')
    shutil.copy(STORED / "gallery.model", home)
    for name, cause in ("addon.zip", "not a streamer model"), ("gallery.model", "a face model"):
        before = (home / name).read_bytes()
        line = refusal("train", clips, "-o", name)
        assert cause in line and "will not be replaced" in line
        assert (home / name).read_bytes() == before


@pytest.mark.parametrize(
    "command, cause",
    [
        ("train -o new.model --codebook my.model --task pose --cropped", "a scene model"),
        ("train -o new.model --codebook my.model --cropped", "--cropped does not apply"),
        ("train -o new.model --codebook my.model --recipe accurate", "another recipe"),
        ("train -o new.model --codebook pose", "--codebook does not apply"),
        ("train -o new.model --epochs 9", "--epochs is for --finetune"),
        ("train -o new.model --task action --crop 0,0,1,1", "--crop does not apply"),
        ("evaluate -m my.model --task pose", "a scene model"),
        ("evaluate -m my.model --cropped", "--cropped does not apply"),
    ],
)
def test_no_option_is_overruled_in_silence(home, clips, command, cause):
    assert cause in refusal(*command.split(), clips)


def test_a_borrowed_codebook_leaves_the_rest_of_the_recipe_to_its_file(home, clips):
    fast = (Path(PROGRAM[1]).parent / "configs" / "fast.toml").read_text()
    (home / "longer.toml").write_text(fast.replace("window = 2.0", "window = 3.0"))
    streamer("train", clips, "-o", "new.model", "--codebook", "my.model", "--recipe", "longer.toml")
    assert next(Model.load("new.model").score("share/clip.mp4")).end == 3


def test_a_killed_edit_leaves_no_copy_of_a_person_who_is_then_removed(tmp_path):
    first, second = sorted(shared("lfw-sets/enrol").iterdir())[:2]
    gallery = tmp_path / "staff.model"
    streamer("faces", "add", gallery, "Ada Secret", first, "--cropped")
    killed = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); import streamer.cli as c; c.main()"
    arguments = ["faces", "add", gallery, "Bo", second, "--cropped"]
    done = subprocess.run([sys.executable, "-c", killed, *arguments], cwd=Path(PROGRAM[1]).parent)
    assert done.returncode == -signal.SIGKILL and len(list(tmp_path.iterdir())) == 2
    streamer("faces", "remove", gallery, "Ada Secret")
    assert list(tmp_path.iterdir()) == [gallery] and b"Secret" not in gallery.read_bytes()
    assert "not UTF-8" in refusal("faces", "add", gallery, os.fsdecode(b"Ren\xe9"), first)
