"""Every command on small and large inputs, as a whole process, beside the least that it could cost."""

import sys
import tempfile
from functools import cache, partial
from pathlib import Path

from benchmarks import inputs
from benchmarks.harness import (
    BARE_DECODE,
    CACHE,
    DATA,
    ROOT,
    SCENE_SETS,
    STREAMER,
    header,
    model,
    row,
    run,
)

BARE_DETECT = """
import av, cv2, os, sys
cv2.setNumThreads(1)
folder = os.environ["STREAMER_FACE_DETECTOR"]
detector = cv2.FaceDetectorYN.create(f"{folder}/face_detection_yunet_2023mar.onnx", "", (640, 480))
due = 0
for frame in av.open(sys.argv[1]).decode(video=0):
    if frame.time >= due:
        due += 0.25
        detector.detect(frame.to_ndarray(format="bgr24"))
"""
PROGRAM = (
    "import sys, streamer\nfor event in streamer.Model.load(sys.argv[1]).score(sys.argv[2]): pass"
)
PUSHING = """
import av, sys, streamer
with streamer.Model.load(sys.argv[1]).stream() as stream:
    for frame in av.open(sys.argv[2]).decode(video=0):
        stream.push(frame.to_ndarray(format="rgb24"), frame.time)
"""


@cache
def floor(*paths, program=BARE_DECODE):
    return run(sys.executable, "-c", program, *paths).cpu


def begin(subject, least=None):
    header(subject, "Clock", "CPU", "MB", *([f"{least}, CPU", "Ratio"] if least else []))


def timed(title, *arguments, least=None, program=STREAMER):
    cost = run(*program, *arguments)
    beside = [f"{least:.2f}", f"{cost.cpu / least:.1f}×"] if least else []
    row(title, f"{cost.wall:.1f}", f"{cost.cpu:.1f}", f"{cost.megabytes:.0f}", *beside)


def footage():
    """Seconds for `score` with a `fast` model."""
    begin("Footage", "Decoding")
    trained = model("ucsd-traffic")
    for size, lengths in ("176x144", (2, 360, 3600)), ("3840x2160", (2, 12, 120)):
        for seconds in lengths:
            video = inputs.bottles(size, seconds)
            timed(f"{size}, {seconds} s", "score", video, "-m", trained, least=floor(video))
    video = inputs.bottles("640x360", 360)
    title, least = "640x360, 360 s", floor(video)
    timed(title, "score", video, "-m", trained, least=least)
    python = sys.executable, "-c", PROGRAM
    timed("…from Python", trained, video, least=least, program=python)
    timed("…with `accurate`", "score", video, "-m", model("cctv-fights", "accurate"), least=least)
    with tempfile.TemporaryDirectory() as folder:
        for name, options in (
            ("--index", ["--index", f"{folder}/index"]),
            ("--annotate", ["--annotate", f"{folder}/copy.mp4"]),
            ("--every 60s", ["--every", "60s"]),
        ):
            timed(f"…with `{name}`", "score", video, "-m", trained, *options, least=least)


def teaching():
    """Seconds for `train`, which fits six times, and for `evaluate --model`."""
    begin("Data", "Decoding")
    with tempfile.TemporaryDirectory() as folder:
        trained = Path(folder, "trained.model")
        for n_classes, each in (2, 5), (2, 50), (2, 500), (20, 5), (200, 5):
            data, paths = inputs.clips(n_classes, each)
            timed(
                f"{n_classes} classes of {each} clips",
                "train",
                data,
                "-o",
                trained,
                least=floor(*paths),
            )
        timed("…`evaluate --model`", "evaluate", data, "-m", trained, least=floor(*paths))
        video = inputs.bottles("640x360", 360)
        timed("…`score` on 640x360, 360 s", "score", video, "-m", trained, least=floor(video))
        for seconds in 360, 3600:
            data, paths = inputs.recordings(seconds)
            timed(
                f"Four recordings of {seconds} s", "train", data, "-o", trained, least=floor(*paths)
            )


def galleries():
    """Seconds for galleries, up to the largest that can still take a person."""
    begin("Gallery")
    newcomer = DATA / "face-videos" / "Video_14.wmv"
    for n_people, each in (2, 10), (20, 10), (200, 10), (50, 20), (499, 20):
        gallery, options = CACHE / f"gallery-{n_people}.model", ("--task", "face", "--cropped")
        title = f"{n_people} people of {each} photos: `train`"
        timed(title, "train", inputs.portraits(n_people, each), "-o", gallery, *options)
        timed("…`faces add`", "faces", "add", gallery, "new", newcomer)
        timed("…`faces remove`", "faces", "remove", gallery, "0")
    timed("…`faces list`", "faces", "list", gallery)


def _gallery():
    if not (gallery := CACHE / "gallery-200.model").exists():
        run(*STREAMER, "train", inputs.portraits(200), "-o", gallery, "--task", "face", "--cropped")
    return gallery


def crowds():
    """Seconds for `score` with `pose` and a gallery of 200, on 640×480 video."""
    begin("Faces", "Decoding and detecting")
    gallery = _gallery()
    for across, down, seconds in (1, 1, 2), (1, 1, 120), (5, 4, 2), (5, 4, 120):
        video = inputs.crowd(across, down, seconds)
        least = floor(video, program=BARE_DETECT)
        timed(
            f"{across * down}, {seconds} s",
            "score",
            video,
            "-m",
            "pose",
            "-m",
            gallery,
            least=least,
        )


def actions():
    """Seconds for the action task."""
    begin("Skeletons")
    with tempfile.TemporaryDirectory() as folder:
        trained = Path(folder, "trained.model")
        for n_classes in 2, 20, 200:
            data = inputs.skeletons(n_classes, 5)
            timed(
                f"`train`, {n_classes} classes of 5",
                "train",
                data,
                "--task",
                "action",
                "-o",
                trained,
            )
        for seconds in 2, 360, 3600:
            timed(
                f"…`score`, a CSV of {seconds} s",
                "score",
                inputs.long_skeleton(seconds),
                "-m",
                trained,
            )


def recipes():
    """Seconds for each other scene recipe: `train` on 20 clips, and `score` on 60 s of 640×360."""
    begin("Recipe")
    data = inputs.clips(2, 10)[0]
    video = inputs.bottles("640x360", 60)
    papers = sorted(path.stem for path in (ROOT / "configs").glob("paper-*.toml"))
    names = [
        "accurate",
        "deepkspd",
        "texture",
        *(name for name in papers if "skeleton" not in name),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            trained = Path(folder, f"{name}.model")
            timed(f"`{name}`: `train`", "train", data, "--recipe", name, "-o", trained)
            timed("…`score`", "score", video, "-m", trained)


def finding():
    """Seconds for the commands that find events, on 640×360 footage of three lengths."""
    begin("Job", "Decoding")
    scene, python = model("ucsd-traffic"), (sys.executable, "-c")
    for seconds in 2, 120, 1200:
        video = inputs.bottles("640x360", seconds)
        with tempfile.TemporaryDirectory() as name:
            ordinary, index, history = (
                Path(name, each) for each in ("a.model", "index", "history")
            )
            job = partial(timed, least=floor(video))
            usual = inputs.bottles("640x360", max(seconds, 12))
            learning = "train", usual, "--task", "anomaly", "-o", ordinary
            timed(f"{seconds} s: `train --task anomaly`", *learning, least=floor(usual))
            job("…`score` with it", "score", video, "-m", ordinary)
            job("…from Python", ordinary, video, program=(*python, PROGRAM))
            alerts = "--alert", "heavy", "--history", history
            job("…`score` with an alert and a history", "score", video, "-m", scene, *alerts)
            job("…`--crop`", "score", video, "-m", scene, "--crop", "0.2,0.2,0.5,0.5")
            job("…`push` from Python", scene, video, program=(*python, PUSHING))
            job("…`--recipe words`", "score", video, "--index", index, "--recipe", "words")
            job("…`search --words`", "search", index, "--words", "a hand and a bottle")


def watching():
    """Seconds for `watch` on a file, which it plays at its own pace."""
    begin("Footage", "Floor")
    scene, options = model("ucsd-traffic"), ("-q", "--publish", "tcp://127.0.0.1:*")
    for size, seconds in ("176x144", 2), ("176x144", 30), ("3840x2160", 2), ("3840x2160", 30):
        video = inputs.bottles(size, seconds)
        timed(f"{size}, {seconds} s", "watch", video, "-m", scene, *options, least=floor(video))
    least = floor(video := inputs.crowd(5, 4, 30), program=BARE_DETECT)
    timed("20 faces, 30 s", "watch", video, "-m", "pose", "-m", _gallery(), *options, least=least)


def growth():
    """CPU seconds and megabytes for some number of files, and for ten times as many."""
    stills, scene = partial(inputs.copies, ["eth80"]), model("ucf101-9")
    header("Job", "Files", "CPU", "MB", "Grows by")
    with tempfile.TemporaryDirectory() as folder:

        def tenfold(title, data, count, command, *options):
            costs = [
                run(*STREAMER, command, data(n), *options, cwd=folder) for n in (count, 10 * count)
            ]
            row(
                title,
                f"{count:,} → {10 * count:,}",
                " → ".join(f"{cost.cpu:.1f}" for cost in costs),
                " → ".join(f"{cost.megabytes:.0f}" for cost in costs),
                f"{costs[1].cpu / costs[0].cpu:.1f}×",
            )

        train = "train", "-o", "a.model"
        tenfold("`train`, scenes", partial(inputs.copies, SCENE_SETS), 600, *train)
        for name in "texture", "paper-stein", "paper-heads":
            tenfold(f"`train`, `{name}`", stills, 300, *train, "--recipe", name)
        heads = partial(inputs.copies, ["pointing04-heads"])
        tenfold("`train`, poses", heads, 300, *train, "--task", "pose", "--cropped")
        tenfold(
            "`train`, actions",
            lambda n: inputs.skeletons(20, n // 20),
            500,
            *train,
            "--task",
            "action",
        )
        tenfold("`score`, stills", stills, 1000, "score", "-m", scene, "-o", "a.csv", "--overwrite")
        tenfold("`evaluate --report`", stills, 1000, "evaluate", "-m", scene, "--report", "a.html")


PARTS = [footage, teaching, galleries, crowds, actions, recipes, finding, watching, growth]
