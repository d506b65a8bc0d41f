"""What default rules catch and how often they are wrong, and what a plain folder's figure is worth."""

import json

import numpy as np

from benchmarks.harness import (
    CACHE,
    DATA,
    STREAMER,
    evaluate,
    header,
    index,
    listing,
    percent,
    row,
    run,
)
from benchmarks.simulated_day import budgeted, day_of_scores

FIGHT_SETS = "cctv-fights", "street-fights"


def plain_folders():
    """Percent right with each set's own groups and folds, and with nothing but paths and labels."""
    header("Data", "Own groups", "Views found by streamer", "On seen views")
    for name in "street-fights", "cctv-fights", "ucf101-9":
        rows = [{"path": each["path"], "label": each["label"]} for each in index(name)]
        given, found = evaluate(DATA / name), evaluate(listing(f"plain-{name}", rows))
        figures = given["accuracy"], found["accuracy"], found["accuracy_on_seen_views"]
        row(name, *map(percent, figures))


def _cells(figures):
    calm = sum(each["calm_recordings"] for each in figures)
    alerted = sum(each["calm_recordings_alerted"] for each in figures)
    caught, events = (sum(each[key] for each in figures) for key in ("caught", "events"))
    return (
        f"{caught} of {events} ({percent(caught / events)}%)",
        f"{alerted} of {calm} ({percent(alerted / calm)}%)",
        sum(each["false_alarms"] for each in figures),
        f"{60 * sum(each['hours'] for each in figures):.1f}",
    )


def default_rules():
    """`evaluate --alert` on each set's own folds, with the threshold chosen inside each fold."""
    header("Data", "Events caught", "Calm recordings with an alert", "False alarms", "Calm minutes")
    falls = evaluate(DATA / "ur-fall" / "events.csv", "--untrimmed", "--alert", "fall")
    row("ur-fall, untrimmed", *_cells([falls["alerts"]["fall"]]))
    for name in FIGHT_SETS:
        row(name, *_cells([evaluate(DATA / name, "--alert", "fight")["alerts"]["fight"]]))


def background():
    """Each fold again, after `--background` with every other calm clip of its own cameras."""
    header("Data", "Events caught", "Calm recordings with an alert", "False alarms", "Calm minutes")
    for name in FIGHT_SETS:
        rows, figures = index(name), []
        for fold in sorted({each["fold"] for each in rows}):
            held = [each for each in rows if each["fold"] == fold]
            calm = sorted((e for e in held if e["label"] != "fight"), key=lambda e: e["group"])
            (folder := CACHE / f"background-{name}-{fold}").mkdir(exist_ok=True)
            for each in calm[::2]:
                if not (link := folder / each["path"].name).exists():
                    link.symlink_to(each["path"])
            taught = listing("taught", [each for each in rows if each["fold"] != fold])
            tested = listing("tested", [each for each in held if each not in calm[::2]])
            model = CACHE / "background.model"
            run(*STREAMER, "train", taught, "--background", folder, "-o", model)
            done = run(*STREAMER, "evaluate", tested, "-m", model, "--alert", "fight", "--json")
            figures.append(json.loads(done.output)["alerts"]["fight"])
        row(name, *_cells(figures))


def budgets():
    """Twenty simulated days with drift, bursts and three strong events each, from a cold start."""
    header("`per_day`", "False alerts in a day: least", "Median", "Most", "Strong events caught")
    days = [day_of_scores(seed) for seed in range(1000, 1020)]
    for per_day in 1, 3, 10, 30, 100:
        false, caught = np.transpose([budgeted(*day, per_day) for day in days])
        row(per_day, false.min(), f"{np.median(false):g}", false.max(), f"{caught.sum()} of 60")


PARTS = [plain_folders, default_rules, background, budgets]
