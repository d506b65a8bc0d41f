"""Rebuild the shipped files from Pointing'04: python models/rebuild.py FOLDER [pose] [cohort]

FOLDER holds the pictures and an index.csv with the columns path, label, group, fold, pan and tilt.
"""

import csv
import sys
from functools import partial
from pathlib import Path

import numpy as np

from streamer import train
from streamer.cli.display import Bars, print_report
from streamer.container import save_container
from streamer.datasets.items import Item
from streamer.descriptors.face_patterns import face_patterns
from streamer.faces.augmentation import degraded
from streamer.faces.signatures import Patterns
from streamer.jobs.runtime import Runtime
from streamer.tasks.face.labeller import CohortFile, FaceRecipe, face_crop
from streamer.tasks.face_crops import Cropper

HERE = Path(__file__).parent
TEMPLATES_EACH = 30


def pose(folder):
    model = train(folder / "index.csv", HERE / "pose.model", task="pose", progress=Bars())
    print_report(model.held_out, "Held-out accuracy")


def cohort(folder):
    """Near-frontal faces, two in three of them degraded, so that no camera looks like a person."""
    cut = partial(face_crop, Patterns(np.zeros(0), np.zeros(0)))
    cutter = Cropper(FaceRecipe(), cut, False, True, Runtime.of_user())
    with (folder / "index.csv").open() as file:
        rows = [
            r for r in csv.DictReader(file) if max(abs(int(r["pan"])), abs(int(r["tilt"]))) <= 30
        ]
    rng, people = np.random.default_rng(0), []
    for person in sorted({row["group"] for row in rows}):
        found = (
            cutter.item_crops(Item(folder / r["path"], "", ""))
            for r in rows
            if r["group"] == person
        )
        crops = rng.permutation([each.windows[0][0] for each in found if each.windows])
        copies = [
            degraded(crop, rng) if n % 3 else crop for n, crop in enumerate(crops[:TEMPLATES_EACH])
        ]
        people.append(np.stack([face_patterns(copy) for copy in copies]))
    save_container(HERE / "faces.cohort", CohortFile(patterns=Patterns.fit(people)))


if __name__ == "__main__":
    for name in sys.argv[2:] or ["pose", "cohort"]:
        {"pose": pose, "cohort": cohort}[name](Path(sys.argv[1]))
