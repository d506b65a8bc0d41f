"""The channels of `fast` assembled from OpenCV, scikit-image and pyRiemann, with a model's numbers.

It is given every advantage that those libraries allow: each hop is described once, and logarithms
and products are batched. Run as `python -m benchmarks.peer_recipe VIDEO MODEL`.
"""

import json
import sys
import zipfile

import cv2
import numpy as np
from pyriemann.geometry.base import logm
from pyriemann.geometry.tangentspace import upper
from skimage.feature import local_binary_pattern


def root(values, noise=1.0):
    return values / np.sqrt(np.abs(values) + noise)


def sobel(plane, dx, dy):
    return cv2.Sobel(plane, cv2.CV_32F, dx, dy, ksize=1, scale=0.5 if dx + dy == 1 else 1)


def appearance(frame):
    y, u, v = cv2.split(frame.astype(np.float32))
    dx, dy = sobel(y, 1, 0), sobel(y, 0, 1)
    edges = dx, dy, dx + dy, dx - dy, sobel(y, 2, 0), sobel(y, 0, 2)
    return [y / 32, u / 8 - 16, v / 8 - 16, root(dx), root(dy), *(abs(root(e)) for e in edges)]


def even(grey):
    detail = grey.astype(np.float32)
    detail -= cv2.GaussianBlur(detail, (0, 0), 4)
    return 24 * detail / (np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 4)) + 4)


def motion(earlier, later):
    middle, dt = (earlier + later) / 2, later - earlier
    dx, dy = sobel(middle, 1, 0), sobel(middle, 0, 1)
    products = dx * dx + 2, dy * dy + 2, dx * dy, dx * dt, dy * dt
    xx, yy, xy, xt, yt = (cv2.GaussianBlur(each, (5, 5), 0) for each in products)
    u, v = np.array([xy * yt - yy * xt, xy * xt - xx * yt]) / (xx * yy - xy * xy)
    bends = [sobel(each, *order) for each in (u, v) for order in ((1, 0), (0, 1))]
    moving = u, v, abs(u), abs(v), *bends, np.linalg.norm(bends, axis=0)
    return [
        abs(root(dt)) / 3,
        *(root(m, 0.02) for m in moving),
        abs(root(dx)) / 3,
        abs(root(dy)) / 3,
    ]


def corners(shape, side, stride):
    return [
        (y, x)
        for y in range(0, shape[-2] - side + 1, stride)
        for x in range(0, shape[-1] - side + 1, stride)
    ]


def covariance_points(layers, side, stride):
    matrices, regions = [], []
    for layer in layers:
        planes = np.stack(layer, axis=1)
        for y, x in corners(planes.shape, side, stride):
            samples = planes[..., y : y + side, x : x + side].reshape(len(planes), -1)
            mean = np.append(samples.mean(axis=1), 1)
            matrix = np.outer(mean, mean) + 0.05 * np.eye(len(mean))
            matrix[:-1, :-1] += np.cov(samples, bias=True)
            matrices.append(matrix)
            regions.append(3 * (y + side // 2) // planes.shape[-2])
    return upper(logm(np.array(matrices))), np.array(regions)


def subspace_points(volume):
    def planes(axis):
        slices = np.moveaxis(volume, axis, 0)
        codes = [local_binary_pattern(each, 8, 1, "nri_uniform") for each in slices]
        return np.moveaxis(np.array(codes), 0, axis)[1:-1]

    codes = np.array([planes(axis).astype(int) + 59 * axis for axis in range(3)])
    places = corners(volume.shape, 10, 10)
    histograms = [
        [
            np.bincount(codes[:, t : t + 2, y : y + 10, x : x + 10].ravel(), minlength=177)
            for t in range(0, 10, 2)
        ]
        for y, x in places
    ]
    return np.linalg.qr(np.sqrt(histograms).mT).Q, np.array([y // 20 for y, _ in places])


def vlad_sums(points, regions, book):
    atoms = book["atoms"]
    if points.ndim == 2:
        points = points @ book["projection"]
        nearest = (np.square(atoms).sum(axis=1) - 2 * points @ atoms.T).argmin(axis=1)
        differences = points - atoms[nearest]
    else:
        overlaps = atoms.mT @ points[:, None]
        squared = 10 - 2 * np.square(overlaps).sum(axis=(2, 3))
        nearest = squared.argmin(axis=1)
        overlap = overlaps[np.arange(len(points)), nearest]
        differences = ((points - atoms[nearest] @ overlap) @ overlap.mT).reshape(len(points), -1)
        differences *= (np.sqrt(squared.min(axis=1)) / np.linalg.norm(differences, axis=1))[:, None]
    sums = np.zeros((3, len(atoms), 4, differences.shape[1]))
    for power in range(4) if "reference" in book else [1]:
        np.add.at(sums[:, :, power], (regions, nearest), np.prod([differences] * power, axis=0))
    return sums


def code(sums, book):
    parts = []
    for region in *sums, sums.sum(axis=0):
        counts, first, second, third = region.swapaxes(0, 1)
        parts.append(first)
        if "reference" in book:
            spread = second / np.maximum(counts, 1)
            skew = third / np.maximum(counts, 1) / np.maximum(spread, 1e-12) ** 1.5
            parts.extend(([spread, skew] - book["reference"]) * (counts > 0))
    parts = [np.sign(part) * np.sqrt(np.abs(part)) for part in parts]
    return np.concatenate([part.ravel() / np.linalg.norm(part) for part in parts])


def hops(path):
    capture = cv2.VideoCapture(path)
    small = []
    large = []
    number = 0
    step = capture.get(cv2.CAP_PROP_FPS) / 10
    while capture.grab():
        if number // step != (number - 1) // step:
            frame = cv2.resize(capture.retrieve()[1], (160, 120), interpolation=cv2.INTER_AREA)
            frame = cv2.cvtColor(frame, cv2.COLOR_BGR2YUV)
            large.append(frame)
            small.append(cv2.resize(frame[..., 0], (80, 60), interpolation=cv2.INTER_AREA))
            if len(small) == 12:
                yield np.array(small), large[-10::5]
                small, large = small[-2:], []
        number += 1


def main(video, model):
    cv2.setNumThreads(1)
    with zipfile.ZipFile(model) as archive:
        labeller = json.loads(archive.read("manifest.json"))["labeller"]
        books = [
            {
                key: np.load(archive.open(book[key]))
                for key in ("atoms", "projection", "reference")
                if book[key]
            }
            for book in labeller["codebooks"]
        ]
        weights = np.load(archive.open(labeller["classifier"]["weights"]))
    before = None
    for small, large in hops(video):
        greys = [even(grey) for grey in small[1:]]
        moving = list(map(motion, greys, greys[1:]))
        described = (
            covariance_points([moving[:5], moving[5:]], 15, 5),
            covariance_points([[appearance(frame)] for frame in large], 20, 10),
            subspace_points(small),
        )
        sums = [vlad_sums(*points, book) for points, book in zip(described, books, strict=True)]
        if before:
            window = np.concatenate(
                [code(a + b, book) for a, b, book in zip(before, sums, books, strict=True)]
            )
            print((weights @ window.astype(np.float32)).argmax())
        before = sums


if __name__ == "__main__":
    main(*sys.argv[1:])
