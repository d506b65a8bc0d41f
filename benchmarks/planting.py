"""Events, changes of light and camera faults, made in real footage. Clips are RGB at 10 fps."""

import io
from functools import cache

import av
import cv2
import numpy as np

from benchmarks.harness import index

RATE = 10
EVENT = slice(10, 40)
"""The three seconds of a planted clip that hold its event. The clip lasts for 4.5 s."""


def read(path, start=0, end=None):
    """The frames on show at each tenth of a second, at most 480 pixels wide."""
    with av.open(path) as container:
        frames = []
        for frame in container.decode(video=0):
            if frame.time >= len(frames) / RATE - 0.02:
                width = min(frame.width, 480)
                height = frame.height * width // frame.width // 2 * 2
                frames.append(frame.to_ndarray(width=width, height=height, format="rgb24"))
    return np.array(frames[round(start * RATE) : end and round(end * RATE)])


def write(file, frames, **options):
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast"} | options)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.thread_count = 1
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return file


def _encoded(frames, **options):
    file = write(io.BytesIO(), frames, **options)
    file.seek(0)
    return read(file)


@cache
def _strange_clips():
    """Three seconds each of fights and of sports."""
    paths = [each["path"] for each in index("cctv-fights") if each["label"] == "fight"][5::8]
    paths += [each["path"] for each in index("street-fights") if each["label"] == "fight"][4::7]
    paths += [each["path"] for each in index("ucf101-9")][207::15]
    return [_bounced(read(path, end=3), 30)[:, ::2, ::2].copy() for path in paths]


def _bounced(frames, count):
    return frames[np.pad(np.arange(len(frames)), (0, count), "reflect")[:count]]


def paste(frames, number, rng, is_still=False):
    """Paste a clip over 4% of the picture, anywhere, and give its box."""
    _, height, width, _ = frames.shape
    size = width // 5, height // 5
    x, y = rng.integers(width - size[0]), rng.integers(height - size[1])
    clip = _strange_clips()[7 * number % len(_strange_clips())]
    is_grey = np.ptp(frames[0].astype(int), axis=2).mean() < 2
    for step, frame in enumerate(frames):
        patch = cv2.resize(clip[0 if is_still else step], size, interpolation=cv2.INTER_AREA)
        frame[y : y + size[1], x : x + size[0]] = patch.mean(2, keepdims=True) if is_grey else patch
    return x / width, y / height, 0.2, 0.2


def _replay(frames, replayed):
    """Show other frames in the busiest 8% of the picture."""
    _, height, width, _ = frames.shape
    w, h = round(0.28 * width), round(0.28 * height)
    busy = (np.abs(np.diff(replayed[..., 1].astype(np.int16), axis=0)) > 15).mean(axis=0)
    busy = cv2.blur(busy, (w, h))[h // 2 : -h // 2, w // 2 : -w // 2]
    y, x = np.unravel_index(busy.argmax(), busy.shape)
    frames[:, y : y + h, x : x + w] = replayed[:, y : y + h, x : x + w]
    return x / width, y / height, 0.28, 0.28


def planted(clip, kind, number, rng):
    """A stretch of the clip with an event in it, and the event's box if it has one."""
    start = rng.integers(len(clip) - 44)
    frames = clip[start : start + 45].copy()
    if kind == "reversed":
        return frames, _replay(frames[EVENT], frames[EVENT][::-1].copy())
    if kind == "doubled":
        return frames, _replay(frames[EVENT], _bounced(clip[start:], 70)[10::2])
    if kind == "scattering":
        frames[EVENT] = _bounced(clip[start:], 100)[10::3]
        return frames, None
    return frames, paste(frames[EVENT], number, rng, is_still=kind == "still")


def _pixels(values):
    return (values + 0.5).clip(0, 255).astype(np.uint8)


def _noisy(values, deviation, rng):
    return _pixels(values + deviation * rng.standard_normal((*values.shape[:2], 1), np.float32))


def dusk(clip, rng):
    """The light falls from 60% to 20%, and turns blue."""
    for frame, light in zip(clip, np.linspace(0.6, 0.2, len(clip)), strict=True):
        yield _noisy(frame * np.float32([0.9 * light, light, 1.15 * light]), 1.5, rng)


def cloud(clip, rng):
    """Soft shadows take 45% of the light as they cross, and the exposure jumps by 20%."""
    y, x = np.mgrid[: clip.shape[1], : clip.shape[2]].astype(np.float32) / clip.shape[2]
    phase = rng.uniform(0, 7)
    for step, frame in enumerate(clip):
        shade = 1 - 0.45 / (1 + np.exp(-4 * np.sin(4.3 * x + 2.1 * y + phase - step / 15)))
        yield _pixels(frame * (shade * (1.2 if step // 23 % 2 else 1))[..., None])


def infrared(clip, rng):
    """After 1.3 s the picture turns grey and noisy, with another gamma and dark corners."""
    y, x = np.ogrid[-0.5 : 0.5 : clip.shape[1] * 1j, -0.5 : 0.5 : clip.shape[2] * 1j]
    lamp = (255 * (1.05 - x * x - y * y)).astype(np.float32)
    yield from clip[:13]
    for frame in clip[13:]:
        grey = (frame @ np.float32([0.5, 0.4, 0.1]) / 255) ** 0.55 * lamp
        yield _noisy(grey[..., None], 3, rng).repeat(3, axis=2)


def noise(clip, rng):
    return (_noisy(frame, 10, rng) for frame in clip)


def clock(clip, rng):
    """A clock that the model has never seen."""
    width = clip.shape[2]
    for step, frame in enumerate(map(np.copy, clip)):
        text = f"2027-01-04 12:{step // 600:02}:{step // 10 % 60:02}"
        for grey, thickness in (0, 3), (255, 1):
            place = width // 2, width // 19
            cv2.putText(frame, text, place, 0, width / 850, (grey,) * 3, thickness, cv2.LINE_AA)
        yield frame


def key_frames(clip, rng):
    return _encoded(clip, crf="33", g="10")


def covered(clip, rng):
    return (_noisy(20 + 0.1 * cv2.blur(frame, (41, 41)), 2, rng) for frame in clip)


def turned(clip, rng):
    _, height, width, _ = clip.shape
    shift = np.float32([[1, 0, width / 8], [0, 1, height / 16]])
    return (cv2.warpAffine(f, shift, (width, height), borderMode=cv2.BORDER_REFLECT) for f in clip)


def defocused(clip, rng):
    return (cv2.GaussianBlur(frame, (0, 0), clip.shape[2] / 100) for frame in clip)


def frozen(clip, rng):
    return _encoded([clip[0]] * len(clip), g="20")


def emptied(clip, rng):
    """Not a fault: nothing moves, but the sensor's noise goes on."""
    background = np.median(clip[::3], axis=0)
    return _encoded([_noisy(background, 3, rng) for _ in clip], crf="20")


LIGHTS = dusk, cloud, infrared, noise, clock, key_frames
FAULTS = covered, turned, defocused, frozen
