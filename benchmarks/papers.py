"""The papers' tables, on the data at hand. Each uses a set's `split`, else its first fold as the test."""

import warnings

import cv2
import msgspec
import numpy as np
from sklearn.svm import SVC

from benchmarks.harness import DATA, evaluate, header, index, listing, percent, row
from streamer.analysis.descriptions import Share, describe
from streamer.coding import RCC, RLLC, RSC, RVLAD, RBoW
from streamer.datasets.items import Item
from streamer.descriptors.cubes import CubeStream
from streamer.descriptors.joints import joint_sample
from streamer.descriptors.lbp_top import LbpTop
from streamer.descriptors.papers import PlainCovariance
from streamer.geometry.spd_matrices import SPDMatrices
from streamer.geometry.symmetric import svec
from streamer.jobs.runtime import Runtime
from streamer.learn import (
    SICERP,
    CovRP,
    DiscriminativeSteinKernel,
    InverseCovRP,
    KernelSVM,
    KerRPPOL,
    KerRPRBF,
    NearestNeighbours,
)
from streamer.learn.stein import CRITERIA
from streamer.tasks.recipes import load_recipe
from streamer.video.skeletons import read_skeleton

CODERS = {
    "R-BoW": RBoW,
    "R-SC": RSC,
    "R-LLC": RLLC,
    "R-CC": RCC,
    "R-VLAD": RVLAD,
    "HO-R-VLAD": lambda **settings: RVLAD(higher_order=True, **settings),
}
warnings.filterwarnings("ignore", "The number of unique classes")  # lfw-sets has one set a class
SUBSETS = [2, 3, 5, 6, 10, 13, 18, 20], [1, 4, 7, 8, 9, 11, 12, 14], [6, 14, 15, 16, 17, 18, 19, 20]


def split(rows):
    """Labels, and which rows are tests."""
    tests = [each.get("split") == "test" or each.get("fold") == "0" for each in rows]
    return np.array([each["label"] for each in rows]), np.array(tests)


def picked(things, mask):
    return [thing for thing, wanted in zip(things, mask, strict=True) if wanted]


def covariances(planes, **settings):
    descriptor = PlainCovariance(**settings)
    stream = CubeStream(descriptor, 1, 1)
    stream.remember(np.ascontiguousarray(planes[None]), np.zeros(1))
    return stream.advance()


def coder_table(title, sets, rows, metrics, classifier):
    labels, tests = split(rows)
    training, rng = picked(sets, ~tests), np.random.default_rng(0)
    sample = [
        each[rng.permutation(len(each))[: max(1500 // len(training), 1)]] for each in training
    ]
    header(title, *(f"`{metric}`" for metric in metrics))
    for name, kind in CODERS.items():
        cells = []
        for metric in metrics:
            flatten = svec if metric == "euclid" else np.asarray
            codes = (
                kind(metric=metric, random_state=0)
                .fit(list(map(flatten, sample)))
                .transform(list(map(flatten, sets)))
            )
            if isinstance(classifier, SVC):
                codes = codes @ codes[~tests].T
            cells.append(
                percent(
                    classifier.fit(codes[~tests], labels[~tests]).score(codes[tests], labels[tests])
                )
            )
        row(name, *cells)
    print()


def heads():
    """Region covariances of pointing04-heads, 16 atoms, by nearest neighbour."""
    rows = index("pointing04-heads")
    pictures = (
        cv2.resize(cv2.imread(each["path"]), (50, 50), interpolation=cv2.INTER_AREA)
        for each in rows
    )
    sets = [
        covariances(each.transpose(2, 0, 1)[::-1], features="head", cell=8, cube=2)
        for each in pictures
    ]
    coder_table(
        "pointing04-heads",
        sets,
        rows,
        ["airm", "stein", "jeffrey", "logeuclid", "euclid"],
        NearestNeighbours(),
    )


def subspaces():
    """177×6 LBP-TOP subspaces (40 a clip) and block-LBP subspaces of faces, 16 atoms, by linear SVM."""
    metrics = ["grassmann", "projection", "grassmann-log"]
    svm = SVC(C=100, kernel="precomputed")
    recipe = load_recipe("paper-dynamic-texture")
    rng = np.random.default_rng(0)
    for name, rate in ("ucsd-traffic", 10), ("ucf101-9", 25):
        channel = msgspec.structs.replace(recipe.channels[0], rate=rate)
        timed = msgspec.structs.replace(recipe, channels=(channel,))
        sets = []
        for each in (rows := index(name)):
            found = describe(timed, None, Runtime(), Share.among(10), Item(each["path"], "", ""))
            numbers = [hop[0] for hop in found.notes.hops if hop[0] is not None]
            points = np.concatenate([found.arrays[number] for number in numbers]).mT
            sets.append(points[rng.permutation(len(points))[:40]])
        coder_table(name, sets, rows, metrics, svm)
    rows = [each for each in index("lfw-sets") if each["label"] != "unknown"]
    lbp = LbpTop(cell=16, tolerance=0)
    sets = []
    for each in rows:
        faces = [cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in sorted(each["path"].iterdir())]
        still = [np.broadcast_to(face, (3, 1, 64, 64)) for face in faces]
        histograms = np.array(
            [lbp.cell_sums(face, np.arange(3.0), 1)[..., :59].ravel() for face in still]
        )
        sets.append(np.linalg.qr(np.lib.stride_tricks.sliding_window_view(histograms, 3, axis=0)).Q)
    coder_table("lfw-sets (rank 3)", sets, rows, metrics, svm)


def stills():
    """One 5×5 covariance a picture, by 5 nearest neighbours; then the `texture` recipe."""
    objects = index("eth80")
    eth = np.concatenate(
        [
            covariances(cv2.imread(r["path"], 0)[None], features="intensity", cell=128)
            for r in objects
        ]
    )
    textures = sorted((DATA / "brodatz-9").glob("*.png"))
    shrunk = (
        cv2.resize(cv2.imread(path, 0), (256, 256), interpolation=cv2.INTER_AREA)
        for path in textures
    )
    brodatz = np.concatenate(
        [covariances(each[None], features="intensity", cell=32) for each in shrunk]
    )
    rng, kinds = np.random.default_rng(0), split(objects)[0]
    protocols = {
        "eth80, by object": (
            eth,
            kinds,
            [np.array([r["fold"] == fold for r in objects]) for fold in "01"],
        ),
        "eth80, random halves": (eth, kinds, [rng.random(len(eth)) < 0.5]),
        "brodatz-9, random halves": (
            brodatz,
            np.arange(len(brodatz)) // 64,
            rng.random((2, len(brodatz))) < 0.5,
        ),
    }
    header("Kernel", *protocols)
    for variant in (
        None,
        *(("power", criterion) for criterion in CRITERIA),
        ("coefficient", "neighbours"),
        ("coefficient", "alignment"),
    ):
        cells = []
        for points, labels, splits in protocols.values():
            scores = []
            for tests in splits:
                some = np.random.default_rng(0).permutation(np.flatnonzero(~tests))[:400]
                adjusted = points
                if variant:
                    adjusted = (
                        DiscriminativeSteinKernel(*variant)
                        .fit(points[some], labels[some])
                        .transform(points)
                    )
                voter = NearestNeighbours("stein", 5).fit(adjusted[~tests], labels[~tests])
                scores.append(voter.score(adjusted[tests], labels[tests]))
            cells.append(percent(np.mean(scores)))
        row(f"DSK: {', '.join(variant)}" if variant else "Stein", *cells)
    first_fold = listing(
        "eth80-first",
        [
            {
                "path": r["path"],
                "label": r["label"],
                "group": r["group"],
                "split": "test" if r["fold"] == "0" else "train",
            }
            for r in objects
        ],
    )
    row(
        "`--recipe texture` (first fold)",
        percent(evaluate(first_fold, "--recipe", "texture")["accuracy"]),
        "–",
        "–",
    )


def actions():
    """msr-action3d across subjects: all 20 classes, and in brackets the mean of the three subsets."""
    rows = index("msr-action3d")
    (labels, tests) = split(rows)
    subjects = np.array([each["group"] for each in rows])
    numbers = np.array([int(each["path"].name[1:3]) for each in rows])
    sequences = [read_skeleton(r["path"], 15) for r in rows]
    features = {
        "The paper's steps": (("steps",), 0),
        "Position, velocity and time": (("position", "velocity", "time"), 1),
    }
    header("Representation", *features)
    for kind in (
        CovRP("cv"),
        InverseCovRP("cv"),
        SICERP(0.3, tolerance=0.01),
        KerRPPOL("cv"),
        KerRPRBF("cv"),
    ):
        cells = []
        for settings in features.values():
            samples = [joint_sample(each, *settings) for each in sequences]
            points = kind.fit(picked(samples, ~tests), labels[~tests], subjects[~tests]).transform(
                samples
            )
            logs = SPDMatrices(points).vectors
            scores = [
                KernelSVM("euclid")
                .fit(logs[part & ~tests], labels[part & ~tests])
                .score(logs[part & tests], labels[part & tests])
                for part in (numbers > 0, *(np.isin(numbers, subset) for subset in SUBSETS))
            ]
            cells.append(f"{percent(scores[0])} ({percent(np.mean(scores[1:]))})")
        row(type(kind).__name__, *cells)
    row(
        "`--task action`",
        "–",
        percent(evaluate(DATA / "msr-action3d", "--task", "action")["accuracy"]),
    )


PARTS = [heads, subspaces, stills, actions]
