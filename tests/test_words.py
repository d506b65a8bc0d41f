"""Search by words and models from descriptions, as users make them, with a tiny random network."""

import json
import shutil
from datetime import datetime

import cv2
import numpy as np
import pytest
from support import ROOT, json_lines, refusal, require, streamer, windows
from words import tiny_checkpoint, tiny_words_recipe

from streamer import Model, StreamerError, train
from streamer.batch.scoring import ScoreOptions, score_files
from streamer.deep.network import Runner
from streamer.jobs.job import Job, Resources
from streamer.jobs.progress import Unheard
from streamer.search.queries import Index
from streamer.search.sheets import write_sheet
from streamer.search.store import Match, Narrowing, open_store
from streamer.tasks.scene.task import SceneTask
from streamer.tasks.task import Options
from streamer.training.validation import fit_model
from streamer.video.changes import ChangeDetector

require("sentencepiece")

WORDS = {"rain": "a street in rain", "snow": ["a street in snow", "snow"]}
NOON = datetime(2027, 1, 2, 12).timestamp()


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return tiny_words_recipe(tmp_path_factory.mktemp("words"))


@pytest.fixture(scope="module")
def archive(recipe, clips, snow):
    """Two cameras' recordings, and their index."""
    folder = recipe.parent / "archive"
    for source, name in (
        (snow, "a/20270102-12"),
        (snow, "ab/20270102-13"),
        (clips / "rain/0.mp4", "ab/20270102-14"),
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / f"{name}.mp4")
    options = ScoreOptions(index=recipe.parent / "index", recipe=str(recipe), recorded="%Y%m%d-%H")
    score_files([folder], [], options, Resources(1), Unheard())
    return folder, options.index


@pytest.fixture(scope="module")
def described(recipe):
    arguments = "--words", "Snow=a street in snow", "--words", "snow=snow", "rain=a street in rain"
    done = streamer(
        "train", *arguments, "--recipe", recipe, "-o", path := recipe.parent / "w.model"
    )
    assert "No accuracy has been measured" in done.stdout
    return path


def test_words_find_the_window_with_the_greatest_cosine(archive, described):
    from streamer.deep.texts import TextReader

    (folder, index), model = archive, Model.load(described)
    (text,) = TextReader(model.labeller.network.spec.backbone).vectors(["a street"])
    best = {
        path: max(each.code @ text for each in model.score(path, codes=True))
        for path in folder.rglob("*.mp4")
    }
    matches = Index(index).search_words("a street")
    assert {each.path: each.similarity for each in matches} == pytest.approx(best, abs=0.01)
    assert matches == sorted(matches, reverse=True)


def test_an_index_is_the_same_with_any_number_of_jobs(archive, recipe, tmp_path):
    folder, index = archive
    options = ScoreOptions(index=tmp_path, recipe=str(recipe))
    score_files([folder], [], options, Resources(3), Unheard())
    with open_store(index) as one, open_store(tmp_path) as three:
        assert len(one.files()) == 3
        for path in one.files():
            assert one.windows_of(path).tobytes() == three.windows_of(path).tobytes()


def test_the_same_index_finds_examples_from_inside_and_outside_it(archive, snow):
    folder, index = archive
    inside = Index(index).search_like(folder / "a/20270102-12.mp4")
    outside = Index(index).search_like(snow)
    assert [each.path.stem for each in inside] == ["20270102-13", "20270102-14"]
    assert outside[0].similarity == pytest.approx(inside[0].similarity) and len(outside) == 3


def test_results_are_narrowed_by_source_and_time(archive):
    folder, index = archive[0], Index(archive[1])

    def found(*sources, **times):
        within = Narrowing(tuple(folder / each for each in sources), **times)
        return sorted((m.path.stem[-2:], m.start) for m in index.search_words("snow", 9, within))

    assert [hour for hour, _ in found("a")] == ["12"]
    assert [hour for hour, _ in found("a", "ab/20270102-14.mp4")] == ["12", "14"]
    assert found(since=NOON + 3605.2, until=NOON + 7200.5) == [("13", 4), ("14", 0)]
    assert found(start=5.2) == [("12", 4), ("13", 4)]
    assert found("a", until=NOON) == found("a", since=NOON + 6) == []


def test_the_command_lists_matches_and_writes_their_sheet(archive, tmp_path):
    (folder, index), sheet = archive, tmp_path / "sheet.jpg"
    options = "--source", folder / "ab", "--since", "2027-01-02T12:30", "--sheet", sheet
    rows = json_lines(streamer("search", index, "--words", "<b>雪</b>", *options).stdout)
    assert sorted(row["source"][-6:] for row in rows) == ["13.mp4", "14.mp4"]
    picture = cv2.imread(sheet)
    assert all(half[20:150, 30:250].std() > 10 for half in np.array_split(picture, 2, axis=1))
    assert "nothing of it" in refusal("search", index, "--words", "a", "--source", tmp_path)
    assert "--until 5: write" in refusal("search", index, "--words", "a", "--until", "5")
    assert "either" in refusal("search", index)


def test_an_index_takes_only_its_own_network(archive, recipe, tmp_path, snow):
    index, other = archive[1], tiny_checkpoint(tmp_path / "other", seed=1)
    copy = shutil.copytree(recipe.parent / "tiny-siglip", tmp_path / "copy")
    assert Index(index, str(copy)).search_words("snow") == Index(index).search_words("snow")
    with pytest.raises(StreamerError, match="not the network that described"):
        Index(index, str(other)).search_words("snow")
    with open_store(tmp_path, create=True), pytest.raises(StreamerError, match="--recipe words"):
        Index(tmp_path).search_words("snow")
    with pytest.raises(StreamerError, match="another recipe"):
        score_files([snow], [], ScoreOptions(index=index, recipe="fast"), Resources(1), Unheard())


def test_the_command_and_python_make_the_same_model(described, recipe):
    model = Model.load(described)
    made = train(words={"rain": WORDS["rain"], "Snow": WORDS["snow"]}, recipe=recipe)
    assert model.classes == ["Snow", "rain"] and model.held_out is None
    assert made.fingerprint == model.fingerprint


def test_what_matches_no_description_is_unknown(recipe, snow):
    strict = train(words=WORDS, recipe=recipe, tolerance=0.1)
    found = {(each.label, each.reason) for each in strict.score(snow)}
    assert found == {("unknown", "matches no description")}


def test_ordinary_footage_becomes_the_background(recipe, clips, tmp_path):
    for name in "rain", "snow":
        shutil.copytree(clips / name, tmp_path / f"camera-{name}")
    model = train(words={"fire": "flames"}, recipe=recipe, background=tmp_path, jobs=1)
    assert model.classes == ["background", "fire"]
    assert {each.label for each in model.score(clips / "rain/1.mp4")} == {"background"}
    assert train(tmp_path, words=WORDS, recipe=recipe, jobs=1).held_out is None, "no labels there"


def test_clips_join_the_words_and_are_measured(recipe, clips):
    model = train(clips, words=WORDS, recipe=recipe, jobs=1)
    assert model.classes == sorted(each.name for each in clips.iterdir())
    assert model.held_out.items == 12 and set(model.labeller.descriptions) == set(WORDS)
    for name in model.classes:  # to this network the words mean nothing, so the clips must win
        assert {each.label for each in model.score(clips / name / "0.mp4")} == {name}


def test_lessons_of_one_class_correct_a_model_and_leave_it_the_others(described, clips, tmp_path):
    old, clip = Model.load(described).labeller, clips / "rain/0.mp4"
    (tmp_path / "background").mkdir()
    shutil.copy(clip, tmp_path / "background")
    new = fit_model(tmp_path, SceneTask(old.recipe, Options(), old), Job())
    assert new.classes == ["Snow", "background", "rain"]
    assert {each.label for each in new.score(clip)} == {"background"}
    assert np.array_equal(new.labeller.words.classifier.weights, old.words.classifier.weights)


@pytest.mark.parametrize(
    "options, cause",
    [
        ({}, "Name the clips"),
        ({"words": {"Unknown": "a"}}, "use another name"),
        ({"words": {"fire": " "}}, "describe fire"),
        ({"words": {"": "a"}}, "blank"),
        ({"words": WORDS, "recipe": "fast"}, "needs the recipe words"),
        ({"words": WORDS, "task": "pose"}, "does not apply"),
        ({"words": WORDS, "backbone": "nowhere"}, "has no config.json"),
        ({"words": WORDS, "data": "nowhere"}, "no such file"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(StreamerError, match=cause):
        train(**options)


def test_a_description_without_quotes_or_a_name_is_explained(tmp_path):
    output = "-o", tmp_path / "m"
    assert "in quotes" in refusal("train", "--words", "car=a", "red", "car", *output)
    assert "name the class" in refusal("train", "--words", "a red car", *output)


def test_a_still_picture_costs_one_pass_and_gives_the_same_events(described, monkeypatch):
    rng = np.random.default_rng(0)
    first, second = (
        cv2.resize(rng.integers(40, 200, (6, 8, 3), np.uint8), (160, 120)) for _ in "ab"
    )
    frames = [
        each + rng.integers(0, 4, each.shape, np.uint8) for each in [first] * 9 + [second] * 9
    ]
    model, seen, run = Model.load(described), [], Runner.__call__
    monkeypatch.setattr(Runner, "__call__", lambda *both: seen.extend(both[1]) or run(*both))
    spared = list(model.score(frames, rate=1))
    assert len(seen) == 2
    monkeypatch.setattr(ChangeDetector, "has_changed", lambda *_: True)
    full = list(model.score(frames, rate=1))
    assert len(seen) == 2 + 18
    assert [(e.start, e.label) for e in spared] == [(e.start, e.label) for e in full]


def test_watch_gives_the_windows_of_score_beside_another_model(described, model_file, snow):
    models = "-m", described, "-m", model_file
    watched = streamer("watch", snow, *models, "--publish", "tcp://127.0.0.1:*").stdout
    scored = streamer("score", snow, *models, "-j", 1).stdout
    live, stored = (
        sorted((e["model"], e["start"], e["label"], e["scores"]) for e in windows(json_lines(each)))
        for each in (watched, scored)
    )
    assert live == stored and len(live) == 10


def test_a_stored_index_still_takes_words(recipe, tmp_path):
    stored = ROOT / "tests" / "stored" / "words-1"
    folder = shutil.copytree(stored / "index", tmp_path / "index")
    (best,) = Index(folder, str(recipe.parent / "tiny-siglip")).search_words("snow")
    expected = json.loads((stored / "expected.json").read_text())["snow"]
    assert best.similarity == pytest.approx(expected, abs=1e-3)


def test_a_sheet_shows_stills_and_says_what_is_gone(tmp_path, caplog):
    cv2.imwrite(still := tmp_path / "red.png", np.full((50, 80, 3), (0, 0, 255), np.uint8))
    matches = [Match(0.1, path, 0, 0.04, None) for path in (still, tmp_path / "gone.mp4")]
    sheet = tmp_path / "sheet.png"
    assert write_sheet(sheet, matches[:1])
    assert cv2.imread(sheet)[30, 40].tolist() == pytest.approx([0, 0, 255], abs=3)
    assert not write_sheet(sheet, matches) and "gone.mp4" in caplog.text
