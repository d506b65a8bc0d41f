import json
import shutil

import pytest
from support import ROOT, refusal, shared, streamer

from streamer import Model, StreamerError, train
from streamer.cli import footage
from streamer.datasets.items import Item, load_items
from streamer.datasets.reading import sampled_footage
from streamer.datasets.splits import held_out_splits
from streamer.tasks.recipes import load_recipe
from streamer.video.hops import Hop, Notice, View

FAST = (ROOT / "configs" / "fast.toml").read_text()


def trained(data, recipe="fast"):
    return train(data, recipe=recipe, jobs=1)


def listing(path, rows, header="path,label"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def test_train_prints_accuracy_per_class_whatever_the_number_of_workers(
    clips, model_file, tmp_path
):
    done = streamer("train", clips, "-o", tmp_path / "again.model", "--jobs", 2)
    assert ["snow", "4", "100.0%"] in [line.split() for line in done.stdout.splitlines()]
    assert "Held-out accuracy: 100.0%" in done.stdout
    assert (tmp_path / "again.model").read_bytes() == model_file.read_bytes()


def test_evaluate_a_model_counts_an_untaught_class_as_unknown(clips, model_file, snow, tmp_path):
    footage.write_clip(card := tmp_path / "card.mp4", [("test card", 2)], seed=0)
    data = listing(tmp_path / "test.csv", [(snow, "Snow"), (snow, "rain"), (card, "television")])
    figures = json.loads(
        streamer("evaluate", data, "--model", model_file, "--json", "-j", 1).stdout
    )
    assert (figures["accuracy"], figures["named_right"], figures["false_accepts"]) == (0.5, 0.5, 0)
    assert figures["per_class"] == {"rain": 0, "snow": 1}
    assert figures["confusion"]["rain"]["snow"] == 1


def test_two_clips_a_class_are_enough(clips, snow, tmp_path):
    model = trained(
        listing(tmp_path / "few.csv", [(p, p.parent.name) for p in clips.glob("*/[01].mp4")])
    )
    assert model.held_out.items == 6
    assert {event.label for event in model.score(snow)} == {"snow"}


def test_nothing_fitted_sees_the_test_split(clips, tmp_path):
    rows = [
        (p, p.parent.name, "test" if p.stem == "3" else "train") for p in sorted(clips.glob("*/*"))
    ]
    with_tests = trained(listing(tmp_path / "all.csv", rows, "path,label,split"))
    without = trained(
        listing(tmp_path / "train.csv", [row[:2] for row in rows if row[2] == "train"])
    )
    assert with_tests.held_out.items == 3
    assert with_tests.fingerprint == without.fingerprint


def test_stretches_of_long_recordings_can_be_items(tmp_path, snow):
    rows = []
    for seed in range(3):
        footage.write_clip(tmp_path / f"{seed}.mp4", [("rain", 2.5), ("snow", 3)], seed)
        rows += [(f"{seed}.mp4", "rain", "", 2.5), (f"{seed}.mp4", "snow", "0:02.5", "")]
    model = trained(listing(tmp_path / "marks.csv", rows, "path,label,start,end"))
    assert model.held_out.window_accuracy == 1
    assert {event.label for event in model.score(snow)} == {"snow"}


def test_footage_taught_as_unknown_is_called_unknown(clips, snow, tmp_path):
    rows = [(p, p.parent.name.replace("snow", "Unknown")) for p in clips.glob("*/*")]
    model = trained(listing(tmp_path / "some.csv", rows))
    assert model.classes == ["rain", "traffic"]
    assert {event.label for event in model.score(snow)} == {"unknown"}


@pytest.mark.parametrize("metric", ["stein", "jeffrey", "airm"])
def test_a_recipe_file_with_cubes_that_span_hops(clips, snow, tmp_path, metric):
    text = FAST.replace('"logeuclid"\nwhiten = true', f'"{metric}"').replace(
        "depth = 5", "depth = 5, layers = 3"
    )
    (recipe := tmp_path / "mine.toml").write_text(text)
    model = trained(
        listing(tmp_path / "few.csv", [(p, p.parent.name) for p in clips.glob("*/[01].mp4")]),
        recipe,
    )
    footage.write_clip(short := tmp_path / "short.mp4", [("snow", 1)], seed=100)
    assert [
        max(e.scores, key=e.scores.get) for clip in (snow, short) for e in model.score(clip)
    ] == ["snow"] * 6


def test_codebooks_can_be_borrowed(clips, model, model_file, tmp_path):
    data = listing(tmp_path / "two.csv", [(p, p.parent.name) for p in clips.glob("[rs]*/[01].mp4")])
    streamer("train", data, "-o", tmp_path / "two.model", "--codebook", model_file, "-j", 1)
    borrower = Model.load(tmp_path / "two.model")
    assert borrower.classes == ["rain", "snow"]
    assert (borrower.labeller.codebooks[0].atoms == model.labeller.codebooks[0].atoms).all()


def test_training_survives_unreadable_clips_and_names_them(clips, tmp_path):
    data = shutil.copytree(clips, tmp_path / "clips", ignore=shutil.ignore_patterns("[23].mp4"))
    (data / "rain" / "bad.mp4").write_text("no")
    done = streamer("train", data, "-o", tmp_path / "m.model", "-j", 1, code=1)
    assert "bad.mp4: not a video" in done.stderr
    assert Model.load(tmp_path / "m.model").classes == ["rain", "snow", "traffic"]


def test_bad_training_input_gets_one_line(clips, snow, tmp_path):
    one = listing(tmp_path / "one.csv", [(p, "rain") for p in clips.glob("rain/*")])
    out = tmp_path / "m.model"
    assert refusal("train", one, "-o", out).startswith(f"{one}: only one class")
    assert "no such file" in refusal("train", tmp_path / "gone", "-o", out)
    assert "no clips found" in refusal("train", clips / "rain", "-o", out)
    assert "will not be replaced" in refusal("train", clips, "-o", snow)
    assert not out.exists()


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("atoms = 8", "atmos = 8", "unknown key `atmos`.*did you mean `atoms`"),
        ("depth = 5", "depth = 5, layers = 5", "25 frames does not fit the window"),
        ("hop = 1.0", "hop = 0.3", "whole number of hops"),
        ('"projection"', '"stein"', "does not suit"),
        ("cell = 5", "cell = 50", "no room for a cube"),
        ("rate = 2", "rate = ", "not valid TOML"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, old, new, message):
    (path := tmp_path / "bad.toml").write_text(FAST.replace(old, new))
    with pytest.raises(StreamerError, match=f"bad.toml: .*{message}"):
        load_recipe(str(path))


def test_splits_hold_out_whole_groups_and_test_everything_once(tmp_path):
    items = [Item(tmp_path / str(n), "ab"[n % 2], f"camera {n // 4}") for n in range(40)]
    splits = held_out_splits(items)
    assert sorted(number for split in splits for number in split.test) == list(range(40))
    for taught, test in splits:
        assert not {items[n].group for n in taught} & {items[n].group for n in test}


def test_real_traffic_keeps_its_labels_and_other_footage_is_unknown(ffmpeg, tmp_path):
    items = load_items(shared("ucsd-traffic"))
    model = trained(
        listing(tmp_path / "some.csv", [(i.path, i.label) for i in items if i.fold == "1"])
    )
    assert model.held_out.named_right > 0.85
    for name in "asl-thanks.mkv", "bottle-detection.mp4":
        assert {event.label for event in model.score(shared("camera-videos") / name)} == {"unknown"}
    kept = []
    for item in [item for item in items if item.fold == "2"][::6]:
        labels = [event.label for event in model.score(item.path)][:4]
        for options in ["-s", "640x480"], ["-s", "240x180"], ["-r", "25"], ["-r", "8"]:
            copy = ffmpeg("-i", item.path, *options, "-preset", "veryfast", tmp_path / "copy.mp4")
            kept += [a == event.label for a, event in zip(labels, model.score(copy), strict=False)]
    assert sum(kept) / len(kept) > 0.9


def test_a_long_recording_is_sampled_from_end_to_end_and_a_cut_is_reported(tmp_path, ffmpeg):
    ramp = "color=black:32x32:5:duration=200,geq=lum=20+T:cb=128:cr=128"
    whole = ffmpeg("-f", "lavfi", "-i", ramp, "-g", 10, tmp_path / "whole.mkv")
    (cut := tmp_path / "cut.mkv").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    view = View(8, 8, "grey", 1)

    def sampled(path):
        return list(sampled_footage(Item(path, "", "", start=10), {1.0: {view}}, 5, 3))

    seconds = [hop.slab(view).frames.mean() - 20 for hop in sampled(whole) if isinstance(hop, Hop)]
    assert seconds == pytest.approx(
        [start + n for start in range(10, 200, 46) for n in range(3)], abs=1.5
    )
    assert [type(each) for each in sampled(cut)].count(Notice) == 1
    pause = "-vf", "select='not(between(t,90,120))'", "-fps_mode", "vfr", "-g", 10
    paused = [type(each) for each in sampled(ffmpeg("-i", whole, *pause, tmp_path / "paused.mkv"))]
    assert (paused.count(Hop), paused.count(Notice)) == (12, 0)
