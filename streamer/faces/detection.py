"""Face detectors: YuNet, or scikit-image's frontal cascade, which needs no download."""

import hashlib
import math
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.downloads import fetch
from streamer.errors import StreamerError
from streamer.faces import DETECTOR_VARIABLE
from streamer.userfiles import file_errors

CASCADE = "cascade"

_REPOSITORY, _FILE = "opencv/face_detection_yunet", "face_detection_yunet_2023mar.onnx"
_SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"
_LEAST_CONFIDENCE = 0.7
_LANDMARKS_IN_CASCADE_BOX = np.array(
    [(0.3, 0.38), (0.7, 0.38), (0.5, 0.6), (0.34, 0.77), (0.66, 0.77)]
)


class Face(NamedTuple):
    box: Floats
    """x, y, width and height, in pixels."""
    landmarks: Floats
    """(x, y) of the eyes, the tip of the nose and the corners of the mouth, left of picture first."""

    @property
    def centre(self) -> Floats:
        return self.box[:2] + self.box[2:] / 2

    @property
    def size(self) -> float:
        return math.sqrt(self.box[2] * self.box[3])


Detector: TypeAlias = Callable[[Pixels], list[Face]]


def detector(choice: str) -> Detector:
    """Open a YuNet file, the one in a folder, or `cascade`. With no choice, YuNet is downloaded."""
    return _detector(choice, threading.get_ident())


@cache
def _detector(choice: str, thread: int) -> Detector:
    """One for each thread, since OpenCV's networks cannot be shared."""
    cv2.setNumThreads(1)  # cores are filled with files and cameras
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    if choice.lower() == CASCADE:
        return _cascade()
    if choice:
        path = Path(choice).expanduser()
        return _yunet(path / _FILE if path.is_dir() else path)
    advice = f"set {DETECTOR_VARIABLE} to a copy of it, or to `{CASCADE}` for a weaker one that is built in"
    path = fetch(_REPOSITORY, _FILE, advice)
    if hashlib.sha256(path.read_bytes()).hexdigest() != _SHA256:
        raise StreamerError(
            f"{path}: not the published detector (its SHA-256 differs); delete it, or {advice}"
        )
    return _yunet(path)


def _yunet(path: Path) -> Detector:
    with file_errors(path):
        weights = np.frombuffer(path.read_bytes(), np.uint8)

    @cache  # a network for each size of picture, since changing it rebuilds the network
    def sized(width: int, height: int) -> cv2.FaceDetectorYN:
        if sized.cache_info().currsize > 8:
            sized.cache_clear()
        return cv2.FaceDetectorYN.create(
            "onnx", weights, weights[:0], (width, height), _LEAST_CONFIDENCE
        )

    def detect(picture: Pixels) -> list[Face]:
        _, rows = sized(*picture.shape[1::-1]).detect(picture)
        found = (
            []
            if rows is None
            else [row for row in rows if np.isfinite(row).all() and min(row[2:4]) > 1]
        )
        return [Face(row[:4], row[4:14].reshape(5, 2)) for row in found]

    try:
        detect(np.zeros((32, 32, 3), np.uint8))
    except cv2.error:
        raise StreamerError(f"{path}: not a YuNet face detector") from None
    return detect


def _cascade() -> Detector:
    from skimage import data, feature

    cascade = feature.Cascade(data.lbp_frontal_face_cascade_filename())

    def detect(picture: Pixels) -> list[Face]:
        grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        largest = min(picture.shape[:2])
        if largest < 48:
            return []
        found = cascade.detect_multi_scale(grey, 1.15, 1.5, (48, 48), (largest, largest))
        boxes = [
            np.array([each["c"], each["r"], each["width"], each["height"]], np.float32)
            for each in found
        ]
        return [Face(box, box[:2] + box[2:] * _LANDMARKS_IN_CASCADE_BOX) for box in boxes]

    return detect
