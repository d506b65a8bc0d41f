"""Held-out accuracy of the `fast` recipe on the public scene sets."""

import json
import random
from collections import Counter
from functools import cache

import numpy as np

from benchmarks.harness import (
    DATA,
    MEASURED_SETS,
    SCENE_SETS,
    STREAMER,
    header,
    index,
    model,
    percent,
    row,
    run,
)
from streamer.analysis.describing import DescribedItems
from streamer.analysis.networks import network_of
from streamer.datasets.items import load_items
from streamer.datasets.splits import Split, held_out_splits
from streamer.jobs.job import Resources, open_job
from streamer.learn.report import Report
from streamer.tasks.recipes import load_recipe
from streamer.tasks.scene.study import SceneStudy
from streamer.training.fitting import fit_each


@cache
def described(data, recipe="fast"):
    return describe_all(load_items(DATA / data), load_recipe(recipe))


def describe_all(items, recipe):
    with open_job(Resources(), has_network=bool(recipe.network)) as job:
        return DescribedItems.read(items, recipe, network_of(recipe.network), job)


def verdicts(data, splits):
    """What `evaluate` computes, on any splits."""
    with open_job(Resources()) as job:
        study = SceneStudy(data, job, None)
        found = fit_each(study, list(splits), lambda model, split: study.judge(model, split.test))
    return [verdict for fold in found for verdict in fold]


def few_shot(data, shots=5):
    """Each fold is tested after learning from a few clips a class, drawn from the other folds."""
    for seed, (train, test) in enumerate(held_out_splits(data.items)):
        counts, chosen = Counter(), []
        for number in random.Random(seed).sample(train, len(train)):
            counts[data.items[number].label] += 1
            chosen += [number] if counts[data.items[number].label] <= shots else []
        yield Split(sorted(chosen), test)


def scenes():
    """Percent of clips, on each set's own folds."""
    header(
        "Data",
        "Accuracy",
        "95% interval",
        "Named right",
        "Windows",
        "First fold",
        "5 clips a class (named right)",
    )
    for name in SCENE_SETS[0], "ucsd-traffic/by-hour.csv", *MEASURED_SETS[1:]:
        data = described(name)
        splits = held_out_splits(data.items)
        found = verdicts(data, splits)
        full, few = Report.of(found), Report.of(verdicts(data, few_shot(data)))
        first = Report.of(found[: len(splits[0].test)]).accuracy if name in MEASURED_SETS else None
        figures = map(percent, (full.named_right, full.window_accuracy, first))
        interval = "–".join(map(percent, full.interval))
        row(
            name,
            percent(full.accuracy),
            interval,
            *figures,
            f"{percent(few.accuracy)} ({percent(few.named_right)})",
        )


def unknown():
    """Percent called `unknown`."""
    header("Model", "Footage", "Unknown")
    for path in sorted((DATA / "camera-videos").glob("*.m*")):
        lines = run(*STREAMER, "score", path, "-m", model("ucsd-traffic")).output.splitlines()
        labels = [json.loads(line)["label"] for line in lines]
        row(
            "ucsd-traffic",
            f"{path.stem}, {len(labels)} windows",
            percent(labels.count("unknown") / len(labels)),
        )
    for name in SCENE_SETS[:2]:
        data, splits = described(name), []
        for label in sorted({each["label"] for each in index(name)}):
            others = [
                n for n, item in enumerate(data.items) if item.label != label and item.fold in "01"
            ]
            splits.append(
                Split(others, [n for n, item in enumerate(data.items) if item.label == label])
            )
        called = np.mean([verdict.named == "unknown" for verdict in verdicts(data, splits)])
        row(
            f"{name}, two folds, less one class",
            "the clips of that class, each in turn",
            percent(called),
        )


PARTS = [scenes, unknown]
