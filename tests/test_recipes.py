from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ROOT, json_lines, refusal, streamer

from streamer import InputError, Model, train
from streamer.datasets.items import load_items
from streamer.jobs.job import Job
from streamer.tasks.action import task as actions
from streamer.tasks.recipes import load_recipe
from streamer.userfiles import shipped
from streamer.video.skeletons import read_skeleton

CHANNEL = """
[[channels]]
name = "motion"
size = [48, 36]
rate = 10
descriptor = {{ kind = "covariance", features = "motion", cell = 12, depth = 5 }}
metric = "{metric}"
coder = {{ {coder} }}
"""


def stored(data, recipe, path):
    train(data, path, recipe=recipe, jobs=1)
    return Model.load(path)


def tops(model, path):
    return {max(event.scores, key=event.scores.get) for event in model.score(path)}


@pytest.mark.parametrize(
    "path",
    [path for path in sorted((ROOT / "configs").glob("*.toml")) if "example" not in path.name],
    ids=lambda path: path.stem,
)
def test_every_named_recipe_loads(path):
    assert load_recipe(path.stem) == load_recipe(str(path))


@pytest.mark.parametrize(
    "metric, coder, classifier",
    [
        ("stein", 'kind = "bow"', 'kind = "svm", kernel = "linear"'),
        ("airm", 'kind = "llc", pooling = "max"', 'kind = "nearest"'),
        ("jeffrey", 'kind = "cc"', 'kind = "svm"'),
        ("logeuclid", 'kind = "sc"', 'kind = "ridge"'),
        ("stein", 'kind = "matrix"', 'kind = "svm", kernel = "stein", adjustment = "power"'),
    ],
)
def test_any_coder_and_classifier_trains_saves_and_scores(
    clips, snow, tmp_path, metric, coder, classifier
):
    regions = "" if "matrix" in coder else "regions = [2, 1]"
    text = f"classifier = {{ {classifier} }}" + CHANNEL.format(metric=metric, coder=coder) + regions
    (recipe := tmp_path / "mine.toml").write_text(text)
    assert tops(stored(clips, recipe, tmp_path / "m.model"), snow) == {"snow"}


@pytest.mark.parametrize(
    "recipe", ["texture", "paper-heads", "paper-stein", "paper-dynamic-texture", "paper-video-face"]
)
def test_the_named_recipes_learn(clips, tmp_path, recipe):
    (data := tmp_path / "two.csv").write_text(
        "path,label\n" + "".join(f"{p},{p.parent.name}\n" for p in clips.glob("[st]*/[01].mp4"))
    )
    assert tops(stored(data, recipe, tmp_path / "m.model"), clips / "traffic" / "0.mp4") == {
        "traffic"
    }


def gesture(name, seed, frames=40):
    """Four joints at rest, one of which waves, rises or falls."""
    rng = np.random.default_rng(seed)
    time = np.linspace(0, 1, frames)
    joints = np.arange(12.0).reshape(4, 3) + rng.normal(0, 0.02, (frames, 4, 3))
    joints[:, 0, int(name != "wave")] += {
        "wave": np.sin(time * frames / 3),
        "rise": time,
        "fall": -time,
    }[name]
    return joints


@pytest.fixture(scope="module")
def gestures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gestures")
    for name in "wave", "rise", "fall":
        (folder / name).mkdir()
        for seed in range(3):
            np.save(folder / name / f"{seed}.npy", gesture(name, seed))
        np.savetxt(folder / name / "3.csv", gesture(name, 3).reshape(40, -1), delimiter=",")
    return folder


def test_actions_are_trained_evaluated_and_scored_in_windows(gestures, snow, tmp_path):
    model = tmp_path / "gestures.model"
    assert (
        "Held-out accuracy: 100.0%"
        in streamer("train", gestures, "--task", "action", "-o", model).stdout
    )
    assert (
        json_lines(streamer("evaluate", gestures, "-m", model, "--json").stdout)[0]["items"] == 12
    )
    np.save(long := tmp_path / "long.npy", gesture("wave", 9, frames=100))
    events = json_lines(streamer("score", tmp_path, "-m", model).stdout)
    assert [(e["task"], e["label"], e["start"], e["end"]) for e in events] == [
        ("action", "wave", start, end) for start, end in ((0, 5), (1, 6), (2, 6.667))
    ]
    np.save(long, np.ones((9, 5, 3)))
    assert "has 5 joints" in refusal("score", long, "-m", model, code=1)
    assert "not video" in refusal("watch", snow, "-m", model, "--publish", "tcp://127.0.0.1:*")


def test_a_fold_learns_the_same_from_shared_products_as_from_its_own_codes(gestures, monkeypatch):
    recipe, fold = load_recipe("action"), [0, 2, 3, 5, 6, 7, 9, 11]
    items = load_items(gestures, actions.ActionLabeller.suffixes)
    with closing(actions.ActionStudy(recipe, Job(), None).read(items)) as data:
        sharing = data.fit(fold)
        monkeypatch.setattr(actions, "MOST_EXEMPLARS", 0)
        verdicts = (data.judge(each, range(12)) for each in (sharing, data.fit(fold)))
        assert_allclose(*([each.scores for each in run] for run in verdicts), atol=1e-3)


@pytest.mark.parametrize("kind", ["inverse-cov", "sice", "rbf", "pol"])
def test_every_representation_can_be_named(gestures, tmp_path, kind):
    (recipe := tmp_path / "mine.toml").write_text(
        (ROOT / "configs" / "action.toml").read_text().replace('"cov"', f'"{kind}"')
    )
    assert tops(stored(gestures, recipe, tmp_path / "m.model"), gestures / "rise" / "0.npy") == {
        "rise"
    }


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,3\n0,0,0\n3.5,4,5\n",
        "\ufeffMy take\r\n\r\nFrame;X;Y;Z;\r\n1;1,5;2;3;\r\n2;;;;\r\n3;3,5;4;5;\r\n",
        "time\tx\ty\tz\n00:10\t1.5\t2\t3\n00:12\t3.5\t4\t5\n",
        "0,1,2\n1.5,2,3\nn/a,1,1\n3.5,4,5\n",
        "t,x,y,z,note\n0E-01,1.5,2,3,fine\n2,3.5,4,5,\n",
        ",x,y,z\n0,1.5,2,3\n1,nan,nan,nan\n2,3.5,4,5\n",
    ],
)
def test_a_skeleton_reads_the_same_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "take.csv").write_text(text, newline="")
    assert_allclose(read_skeleton(path, rate=1)[:, 0], [[1.5, 2, 3], [2.5, 3, 4], [3.5, 4, 5]])


@pytest.mark.parametrize(
    "text, message",
    [
        ("1,2,3,4\n", "x, y and z"),
        ("1,2,3\n1,x,3\n", "line 2: 'x' is not a number"),
        ("0,0,0\n", "no frame"),
        ("hello", "no row"),
        ("z,y,x\n1,2,3", "in turn"),
    ],
)
def test_a_bad_skeleton_is_refused_with_the_cause(tmp_path, text, message):
    (path := tmp_path / "take.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_skeleton(path, rate=1)


def test_a_recipe_reads_the_same_in_capitals(tmp_path):
    text = (shipped("configs") / "fast.toml").read_text()
    for word in "logeuclid", "lbp-top", "vlad", "metric":
        text = text.replace(word, word.upper())
    (path := tmp_path / "loud.toml").write_text(text)
    assert load_recipe(str(path)) == load_recipe("fast")
