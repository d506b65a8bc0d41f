"""Synthetic street scenes, drawn for the demo and for tests."""

import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import av
import cv2
import numpy as np

from streamer.arrays import Pixels

WIDTH, HEIGHT, RATE = 320, 240, 20
_KERB = 150

Painter: TypeAlias = Callable[[Pixels, float], None]
"""Draws a scene's moving parts at a time in seconds."""


def _street(rng: np.random.Generator) -> Pixels:
    light = rng.uniform(0.8, 1.1)
    sky = np.linspace((70, 110, 170), (190, 200, 215), HEIGHT)[:, None].repeat(WIDTH, axis=1)
    picture = (sky * light).astype(np.uint8)
    left = -int(rng.integers(20))
    while left < WIDTH:
        right = left + int(rng.integers(36, 64))
        top = int(rng.integers(30, 100))
        picture[top:_KERB, max(left, 0) : right] = (
            rng.uniform(60, 110) + rng.uniform(-12, 12, 3)
        ) * light
        for y in range(top + 8, _KERB - 10, 14):
            for x in range(max(left, 0) + 6, right - 8, 12):
                picture[y : y + 7, x : x + 6] = (
                    (235, 205, 130) if rng.random() < 0.3 else (40, 48, 62)
                )
        left = right + 3
    picture[_KERB:], picture[_KERB : _KERB + 6] = int(62 * light), int(130 * light)
    for x in range(0, WIDTH, 40):
        picture[196:199, x : x + 22] = 200
    return picture


def _rain(rng: np.random.Generator) -> Painter:
    drops, slant = rng.uniform(0, (WIDTH, HEIGHT), (140, 2)), rng.uniform(-0.2, 0.2)
    speeds = rng.uniform(250, 400, (len(drops), 1))

    def paint(picture: Pixels, time: float) -> None:
        for x, y in ((drops + time * speeds * (slant, 1)) % (WIDTH, HEIGHT)).astype(int).tolist():
            cv2.line(
                picture, (x, y), (x + round(16 * slant), y + 16), (200, 215, 235), 1, cv2.LINE_AA
            )

    return paint


def _snow(rng: np.random.Generator) -> Painter:
    flakes = rng.uniform(0, (WIDTH, HEIGHT), (120, 2))
    sizes = rng.integers(2, 4, 120).tolist()
    speeds = rng.uniform((-8, 20), (8, 40), flakes.shape)

    def paint(picture: Pixels, time: float) -> None:
        sixteenths = ((flakes + time * speeds) % (WIDTH, HEIGHT) * 16).astype(int).tolist()
        for centre, size in zip(sixteenths, sizes, strict=True):
            cv2.circle(picture, centre, 16 * size, (250, 250, 255), -1, cv2.LINE_AA, shift=4)

    return paint


def _traffic(rng: np.random.Generator) -> Painter:
    lanes = [(166, -rng.uniform(50, 80)), (208, rng.uniform(50, 80))]
    cars = [
        (y, speed, place + rng.uniform(0, 30), rng.integers(60, 250, 3).tolist())
        for y, speed in lanes
        for place in range(0, 400, 100)
    ]

    def paint(picture: Pixels, time: float) -> None:
        for y, speed, place, colour in cars:
            x = round((place + speed * time) % 400) - 60
            cv2.rectangle(picture, (x, y + 4), (x + 54, y + 18), colour, -1)
            cv2.rectangle(picture, (x + 11, y - 6), (x + 42, y + 4), colour, -1)
            cv2.rectangle(picture, (x + 15, y - 3), (x + 38, y + 4), (170, 205, 225), -1)
            for wheel in x + 12, x + 42:
                cv2.circle(picture, (wheel, y + 19), 6, (15, 15, 15), -1, cv2.LINE_AA)

    return paint


def _test_card(rng: np.random.Generator) -> Painter:
    bars = (np.arange(7, -1, -1)[:, None] >> np.array([1, 2, 0]) & 1) * 220

    def paint(picture: Pixels, time: float) -> None:
        picture[:] = bars.repeat(WIDTH // 8, axis=0)

    return paint


CLASSES = {"rain": _rain, "snow": _snow, "traffic": _traffic}
_SCENES = CLASSES | {"test card": _test_card}


def write_frames(path: Path, frames: Iterable[Pixels]) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "g": str(RATE)})
        codec = stream.codec_context
        codec.thread_count = 1
        for number, frame in enumerate(frames):
            if number == 0:
                codec.height, codec.width, _ = frame.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def repeat(path: Path, times: int) -> None:
    """Play a clip over and over, by copying its packets."""
    once = io.BytesIO(path.read_bytes())
    with av.open(once, "r") as source, av.open(path, "w") as copy:
        original = source.streams.video[0]
        stream = copy.add_stream_from_template(original)
        for turn in range(times):
            source.seek(0)
            for packet in source.demux(original):
                if packet.pts is not None and packet.dts is not None:
                    shift = turn * (original.duration or 0)
                    packet.pts = packet.pts + shift
                    packet.dts = packet.dts + shift
                    packet.stream = stream
                    copy.mux(packet)


def write_clip(path: Path, scenes: list[tuple[str, float]], seed: int) -> None:
    """One street, with each of the named scenes in turn for so many seconds."""
    rng = np.random.default_rng(seed)
    street = _street(rng)

    def frames() -> Iterator[Pixels]:
        for scene, seconds in scenes:
            paint = _SCENES[scene](rng)
            for number in range(round(seconds * RATE)):
                paint(picture := street.copy(), number / RATE)
                yield picture

    write_frames(path, frames())


def portrait_frames(seconds: float) -> Iterator[Pixels]:
    """A slow pan over NASA's public-domain portrait of Eileen Collins."""
    from skimage.data import astronaut

    portrait = astronaut()
    for left in (70 - 50 * np.cos(np.arange(round(seconds * RATE)) / RATE * np.pi / 5)).astype(int):
        yield portrait[:HEIGHT, left : left + WIDTH].copy()


def write_classes(folder: Path, clips_each: int, seconds: float) -> None:
    """A training folder: a subfolder of clips for each class."""
    for offset, scene in enumerate(CLASSES):
        (folder / scene).mkdir(parents=True)
        for number in range(clips_each):
            seed = number * len(CLASSES) + offset
            write_clip(folder / scene / f"{number}.mp4", [(scene, seconds)], seed)
