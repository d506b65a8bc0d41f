"""Small and large inputs for the sweep."""

import shutil

import cv2
import numpy as np

from benchmarks.harness import CACHE, DATA, SCENE_SETS, ffmpeg, index, listing, looped

BOTTLES = DATA / "camera-videos" / "bottle-detection.mp4"


def bottles(size, seconds):
    """At 30 fps, with a key frame every 2 s and no B-frames, as a camera sends it."""
    encoding = "-an", "-c:v", "libx264", "-preset", "veryfast", "-g", 60, "-bf", 0
    scaling = "-t", 12, "-vf", f"scale={size},fps=30"
    return looped(
        ffmpeg("-i", BOTTLES, *scaling, *encoding, CACHE / f"bottles-{size}.mp4"), seconds
    )


def crowd(across, down, seconds):
    """One face, repeated in a grid, in a frame of 640×480."""
    count = across * down
    grid = f"tile={across}x{down}:overlap={count - 1},trim=duration=9"
    filters = f"crop=400:375:70:40,scale=128:120,{grid},pad=640:480"
    source = DATA / "face-videos" / "default.wmv"
    return looped(
        ffmpeg("-i", source, "-vf", filters, "-an", CACHE / f"crowd-{count}.mp4"), seconds
    )


def clips(n_classes, each):
    """A listing of short clips. The labels are arbitrary: only the cost matters."""
    paths = [clip["path"] for name in SCENE_SETS for clip in index(name)]
    chosen = np.random.default_rng(0).choice(paths, n_classes * each, replace=False)
    rows = [{"path": path, "label": number % n_classes} for number, path in enumerate(chosen)]
    return listing(f"clips-{n_classes}-{each}", rows), list(chosen)


def copies(data_sets, count):
    """A folder per class, with so many files in all. When the data runs out, it comes again."""
    rows = [each for name in data_sets for each in index(name)]
    folder = CACHE / f"copies-{data_sets[0]}-{count}"
    for number, each in enumerate(np.resize(np.random.default_rng(0).permutation(rows), count)):
        if not (copy := folder / each["label"] / f"{number}{each['path'].suffix}").exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(each["path"], copy)
    return folder


def recordings(seconds):
    """A listing of two classes, with two long recordings of each."""
    paths = [bottles(size, seconds) for size in ("176x144", "192x144", "208x144", "224x144")]
    rows = [{"path": path, "label": number % 2} for number, path in enumerate(paths)]
    return listing(f"recordings-{seconds}", rows), paths


def portraits(n_people, each=10):
    """A folder of face crops per person. When the photos run out, they come again, shifted."""
    folder = CACHE / f"portraits-{n_people}-{each}"
    paths = sorted((DATA / "lfw-sets").glob("*/**/*.[jp][pn]g"))
    for number in range(n_people * each):
        if not (copy := folder / str(number // each) / f"{number}.png").exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shift, place = divmod(number, len(paths))
            cv2.imwrite(copy, np.roll(cv2.imread(paths[place]), shift, axis=1))
    return folder


def skeletons(n_classes, each):
    rng, sequences = np.random.default_rng(0), index("msr-action3d")
    (folder := CACHE / f"skeletons-{n_classes}-{each}").mkdir(exist_ok=True)
    for number in range(n_classes * each):
        joints = np.load(sequences[number % len(sequences)]["path"])
        (path := folder / str(number % n_classes) / f"{number}.npy").parent.mkdir(exist_ok=True)
        np.save(path, joints * rng.normal(1, 0.01, joints.shape))
    return folder


def long_skeleton(seconds):
    """A CSV at 15 frames a second."""
    if not (path := CACHE / f"skeleton-{seconds}.csv").exists():
        joints = np.concatenate([np.load(each["path"]) for each in index("msr-action3d")])
        np.savetxt(path, np.resize(joints, (15 * seconds, 60)), "%.5g", ",")
    return path
