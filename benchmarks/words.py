"""Labels and search from descriptions, what the network costs, and what unchanged pictures save."""

import random
import tempfile
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from msgspec.structs import replace

from benchmarks.harness import (
    CACHE,
    DATA,
    STREAMER,
    best_time,
    ffmpeg,
    header,
    index,
    listing,
    percent,
    row,
    run,
)
from benchmarks.phrases import PHRASES, VISITS
from streamer import train
from streamer.batch.scoring import ScoreOptions, score_files
from streamer.datasets.items import Item
from streamer.datasets.reading import item_footage
from streamer.datasets.splits import Split, held_out_splits
from streamer.deep.checkpoints import NAME, Checkpoint
from streamer.deep.network import Runner
from streamer.jobs.job import Resources, open_job
from streamer.jobs.progress import Unheard
from streamer.learn.report import Report
from streamer.search.queries import Index
from streamer.search.store import Narrowing, open_store
from streamer.tasks.task import Options
from streamer.training.commands import evaluate
from streamer.training.fitting import fit_each, pooled
from streamer.training.planning import descriptions, plan_training
from streamer.video.changes import ChangeDetector
from streamer.video.hops import Hop, View

CAMERAS = DATA / "camera-videos"


def labels():
    """Percent of clips, from words alone. The footage that adapts a model is also its test."""
    header("Data", "Footage", "Accuracy", "Counting `unknown` as wrong")
    for name, adapts in ("ucf101-9", False), ("ucsd-traffic", False), ("ucsd-traffic", True):
        paths = listing("unlabelled", [{"path": each["path"]} for each in index(name)])
        made = train(paths if adapts else None, words=PHRASES[name])
        report = evaluate(DATA / name, made, Options(), [], Resources(), Unheard()).report
        figures = map(percent, (report.accuracy, report.named_right))
        row(name, "unlabelled" if adapts else "none", *figures)


def strangers():
    """Percent of windows that the ucf101-9 model of words alone calls `unknown`."""
    made = train(words=PHRASES["ucf101-9"])
    header("Footage", "Unknown")
    for path in sorted(CAMERAS.glob("*.mp4")):
        row(path.stem, percent(np.mean([each.label == "unknown" for each in made.score(path)])))


def clips():
    """Percent of clips, on each set's own folds, after learning from 5 clips a class, thrice."""
    header("Data", "Classes named by numbers", "By their names", "With descriptions")
    for name in "ucf101-9", "ucsd-traffic", "cctv-fights":
        numbers = {label: str(number) for number, label in enumerate(PHRASES[name])}
        numbered = listing(name, [each | {"label": numbers[each["label"]]} for each in index(name)])
        words = descriptions(PHRASES[name].items())
        tries = (numbered, {}), (DATA / name, {}), (DATA / name, words)
        row(name, *(percent(_few_shot(*each).accuracy) for each in tries))


def _few_shot(data, words, draws=3):
    task = plan_training(Options(recipe="words", words=words))
    with (
        open_job(Resources(), True, Unheard()) as job,
        closing(task.study(task.items(data), job)) as study,
    ):
        rng, splits = random.Random(0), []
        for rest, test in held_out_splits(study.items) * draws:
            by_class = defaultdict(list)
            for number in rng.sample(rest, len(rest)):
                by_class[study.items[number].label].append(number)
            splits.append(Split(sorted(n for each in by_class.values() for n in each[:5]), test))
        found = fit_each(study, splits, lambda made, split: study.judge(made, split.test))
    return Report.of(pooled(found))


def _indexed(data):
    options = ScoreOptions(index=CACHE / f"{data.name}-words", recipe="words")
    score_files([data], [], options, Resources(), Unheard())
    return Index(options.index)


def precision():
    """Percent of matches in ucf101-9 that are of the right class. An example's group is left out."""
    found = _indexed(DATA / "ucf101-9")
    rows = {each["path"].resolve(): each for each in index("ucf101-9")}
    by_words = [
        rows[match.path]["label"] == label
        for label, text in PHRASES["ucf101-9"].items()
        for match in found.search_words(text, 10)
    ]
    by_example = []
    for path, clip in rows.items():
        others = (rows[match.path] for match in found.search_like(path, count=20))
        five = [each for each in others if each["group"] != clip["group"]][:5]
        by_example += [each["label"] == clip["label"] for each in five]
    header("By words, of the first 10", "By example, of the first 5")
    row(percent(np.mean(by_words)), percent(np.mean(by_example)))


def visits():
    """A visit is found if one of its windows matches better than every window of the empty scene."""
    header("Footage", "Words", "Visits", "Found", "The worst visit", "The best empty window")
    for name, (text, spans) in VISITS.items():
        found, within = _indexed(CAMERAS), partial(Narrowing, (CAMERAS / name,))
        # A window lasts 2 s, so one that overlaps what is left of a gap may not reach a visit.
        gaps = [(a + 2, b - 2) for a, b in _gaps(spans) if b - a > 4]
        during, between = (
            [
                match.similarity
                for start, end in each
                for match in found.search_words(text, 1, within(start=start, end=end))
            ]
            for each in (spans, gaps)
        )
        seen = sum(each > max(between) for each in during)
        row(Path(name).stem, text, len(spans), seen, f"{min(during):.3f}", f"{max(between):.3f}")


def frames():
    """Milliseconds for a frame on one core, and the least cosine with PyTorch's float32."""
    import torch
    from transformers import SiglipVisionModel

    from streamer.deep.building import build_network
    from streamer.tasks.recipes import load_recipe

    torch.set_num_threads(1)
    view, spec = View(224, 224, "rgb", 1), load_recipe("words").network
    hops = (
        next(
            e for e in item_footage(Item(clip["path"], "", ""), {1.0: {view}}) if isinstance(e, Hop)
        )
        for clip in index("ucf101-9")[::25]
    )
    pixels = np.concatenate([hop.slab(view).frames for hop in hops])

    def eager(kind):
        tower = SiglipVisionModel.from_pretrained(Checkpoint(NAME).tokenizer.parent, dtype=kind)

        @torch.inference_mode()
        def vectors(some):
            found = tower(torch.tensor(some / 127.5 - 1, dtype=kind)).pooler_output.float()
            return torch.nn.functional.normalize(found).numpy()

        return vectors

    def ours(precision):
        runner = build_network(replace(spec, precision=precision)).runner()
        return lambda some: runner(some)["mean"]

    ways = {
        "PyTorch, float32": eager(torch.float32),
        "PyTorch, bfloat16": eager(torch.bfloat16),
        "streamer, float32": ours("float32"),
        "streamer, int8": ours("int8"),
    }
    reference = ways["PyTorch, float32"](pixels)
    header("Network", "One frame", "Each of four", "Least cosine")
    for name, vectors in ways.items():
        times = (1000 * best_time(partial(vectors, pixels[:n]), 1) / n for n in (1, 4))
        least = np.vecdot(vectors(pixels), reference).min()
        row(name, *(f"{each:.0f}" for each in times), f"{least:.4f}")


def indexing():
    """Milliseconds of CPU for a second of camera-videos, for the whole command."""
    from streamer.video.files import video_length

    seconds = sum(map(video_length, CAMERAS.glob("*.m[pk]*")))
    header("`--jobs`", "CPU", "Peak MB")
    for jobs in 1, 2:
        with tempfile.TemporaryDirectory() as name:
            cost = run(
                *STREAMER, "score", CAMERAS, "--index", name, "--recipe", "words", "-j", jobs
            )
        row(jobs, f"{1000 * cost.cpu / seconds:.1f}", f"{cost.megabytes:.0f}")


def searching(sizes=((280, 3600), (250_000, 4))):
    """Seconds for a query by words, once the text network is loaded, and for the whole command."""
    header("Windows", "Files", "The query", "The command")
    for files, length in sizes:
        with tempfile.TemporaryDirectory() as name:
            clip = CAMERAS / "asl-thanks.mkv"
            run(*STREAMER, "score", clip, "--index", name, "--recipe", "words", "-j", 1)
            with open_store(Path(name)) as store:
                records, rng = np.zeros(length, store.record), np.random.default_rng(0)
                records["start"], records["end"] = np.arange(length), np.arange(length) + 2
                for number in range(files):
                    records["code"] = rng.integers(-127, 127, records["code"].shape, np.int8)
                    records["length"] = 2000
                    store.put(Path(name, str(number)), "", None, records.tobytes())
            query = best_time(partial(Index(name).search_words, "a red car"))
            command = best_time(partial(run, *STREAMER, "search", name, "--words", "a red car"))
        row(f"{files * length:,}", f"{files:,}", f"{query:.2f}", f"{command:.2f}")


def saving():
    """Frames that the network sees, and windows that differ, when unchanged pictures are spared."""
    header("Footage", "Recipe", "Frames", "Seen", "Other labels", "Largest change of a score")
    for name, (text, spans) in VISITS.items():
        path = CAMERAS / name
        marks = [{"path": path, "label": "visit", "start": a, "end": b} for a, b in spans[:2]]
        noise = "-vf", "noise=alls=12:allf=t", "-an", "-preset", "veryfast", "-g", 20
        still = ffmpeg("-i", path, "-frames:v", 1, CACHE / f"{path.stem}.png")
        still = ffmpeg(
            "-loop", 1, "-r", 10, "-t", 30, "-i", still, *noise, still.with_suffix(".mp4")
        )
        marks += [marks[0] | {"label": "empty", "start": a, "end": b} for a, b in _gaps(spans)[:3]]
        models = {
            "accurate": train(listing("visits", marks), recipe="accurate"),
            "words": train(words={"visit": text}),
        }
        for footage, title in (path, path.stem), (still, "…its first frame, with noise"):
            for recipe, made in models.items():
                row(title, f"`{recipe}`", *_with_and_without(made, footage))


def _with_and_without(made, path):
    seen, spared = _counted(made, path)
    with mock.patch.object(ChangeDetector, "has_changed", return_value=True):
        count, full = _counted(made, path)
    pairs = list(zip(spared, full, strict=True))
    change = max(abs(a.scores["visit"] - b.scores["visit"]) for a, b in pairs)
    return (
        count,
        seen,
        f"{sum(a.label != b.label for a, b in pairs)} of {len(pairs)}",
        f"{change:.2f}",
    )


def _gaps(spans):
    return list(zip([0, *(end for _, end in spans)], [*(a for a, _ in spans), np.inf], strict=True))


def _counted(made, path):
    with mock.patch.object(Runner, "__call__", autospec=True, side_effect=Runner.__call__) as calls:
        windows = list(made.score(path))
    return sum(len(each.args[1]) for each in calls.call_args_list), windows


PARTS = [labels, strangers, clips, precision, visits, saving, frames, indexing, searching]
