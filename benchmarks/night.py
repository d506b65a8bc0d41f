"""A model taught by day, on the same place in other light and through worse cameras."""

import numpy as np

from benchmarks.accuracy import described
from benchmarks.harness import CACHE, DATA, header, index, percent, row, run
from streamer.datasets.items import Item
from streamer.datasets.splits import held_out_splits
from streamer.jobs.runtime import Runtime
from streamer.tasks.scene.fitting import fit_labeller
from streamer.tasks.scene.judging import judge_footage


def _dimmed(share):
    return f"lutyuv=y=16+(val-16)*{share}:u=128+(val-128)*{share}:v=128+(val-128)*{share}"


DEGRADATIONS = {
    "as recorded": "null",
    "a quarter of the light": _dimmed(0.25),
    "grey, half the light, noise": f"hue=s=0,{_dimmed(0.5)},noise=alls=25:allf=t",
    "heavy noise": "noise=alls=60:allf=t",
    "gamma 0.5": "eq=gamma=0.5",
    "overexposed": "lutyuv=y='min(val*1.7,235)'",
    "fog": "eq=contrast=0.35:brightness=0.2:saturation=0.4",
    "orange street lights": "colorchannelmixer=rr=0.8:gg=0.5:bb=0.15,vignette",
    "out of focus": "gblur=sigma=2.5",
    "a third of the size": "scale=106:80",
}
"""FFmpeg's filters. Training imitates only the first three after the original."""


def degraded(items):
    """For each degradation, a copy of each item, encoded as a camera would."""
    copies = {name: [] for name in DEGRADATIONS}
    (folder := CACHE / "degraded").mkdir(exist_ok=True)
    for item in items:
        outputs = []
        for number, (name, filters) in enumerate(DEGRADATIONS.items()):
            path = folder / f"{item.path.stem}-{number}.mp4"
            copies[name].append(item._replace(path=path))
            if not path.exists():
                encoding = "-pix_fmt", "yuv420p", "-preset", "ultrafast", "-threads", 1
                outputs += "-vf", filters, *encoding, path
        if outputs:
            run("ffmpeg", "-v", "error", "-nostdin", "-i", item.path, *outputs)
    return copies


def judged(labeller, items):
    """The share of the items' windows that are named right, and the share that are unknown."""
    found = [judge_footage(labeller, Runtime(), item)[0] for item in items]
    right = [np.take(v.classes, v.scores.argmax(axis=1)) == v.label for v in found]
    known = np.concatenate([verdict.known for verdict in found])
    return np.mean(np.concatenate(right) & known), np.mean(~known)


def light():
    """Percent of the windows of ucsd-traffic's first fold, for a model of the other folds."""
    data = described("ucsd-traffic")
    train, test = held_out_splits(data.items)[0]
    labeller = fit_labeller(data, train)
    header("Footage", "Named right", "Unknown")
    for name, items in degraded([data.items[number] for number in test]).items():
        row(name, *map(percent, judged(labeller, items)))
    others = sorted((DATA / "camera-videos").glob("*.m*"))
    for name in "street-fights", "cctv-fights", "ucf101-9":
        others += [each["path"] for each in index(name)[::10]]
    items = [Item(path, "", "", 0, 10) for path in others]
    row(f"{len(items)} clips of other places", "–", percent(judged(labeller, items)[1]))


PARTS = [light]
