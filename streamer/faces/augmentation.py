"""Copies of a crop as other cameras, in other rooms, might have taken it."""

import cv2
import numpy as np

from streamer.arrays import Mask, Pixels


def degraded(crop: Pixels, rng: np.random.Generator) -> Pixels:
    """Return a copy that is moved, relit, and at random made grey, dim, small, noisy and compressed."""
    side = len(crop)
    warp = cv2.getRotationMatrix2D((side / 2, side / 2), rng.normal(0, 4), rng.uniform(0.92, 1.1))
    warp[:, 2] = warp[:, 2] + rng.normal(0, 0.025 * side, 2)
    picture = cv2.warpAffine(
        crop, warp, (side, side), borderMode=cv2.BORDER_REPLICATE
    ) / np.float32(255)
    if rng.random() < 0.3:
        picture = picture.mean(axis=2, keepdims=True).repeat(3, axis=2)
    else:
        picture *= rng.uniform(0.85, 1.15, 3).astype(np.float32)
    across, down = rng.normal(0, 0.25, (2, 1)) * np.linspace(-1, 1, side)
    light = np.exp(across + down[:, None] + rng.uniform(-1.2, 0.5)).astype(np.float32)
    picture = picture ** np.float32(rng.uniform(0.6, 1.4)) * light[..., None]
    small = round(side * min(rng.uniform(0.3, 1.4), 1))
    picture = cv2.resize(picture, (small, small), interpolation=cv2.INTER_AREA) * 255
    picture += rng.uniform(0, 2) * rng.standard_normal(picture.shape, np.float32)
    _, jpeg = cv2.imencode(
        ".jpg",
        picture.clip(0, 255).astype(np.uint8),
        [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 100))],
    )
    decoded = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
    assert decoded is not None
    return cv2.resize(decoded, (side, side))  # type: ignore[return-value]


def in_another_room(crop: Pixels, rng: np.random.Generator) -> Pixels:
    """Return a copy in which the head is rolled, and any plain wall behind it is cluttered."""
    side = len(crop)
    warp = cv2.getRotationMatrix2D((side / 2, side / 2), rng.normal(0, 10), 1)
    rolled = np.asarray(
        cv2.warpAffine(crop, warp, (side, side), borderMode=cv2.BORDER_REPLICATE), np.uint8
    )
    cells = int(rng.integers(2, 12))
    blotches = rng.standard_normal((cells, cells, 1)) + 0.3 * rng.standard_normal((cells, cells, 3))
    blotches = rng.uniform(0, 255) + rng.uniform(10, 70) * blotches
    clutter = cv2.resize(blotches, (side, side), interpolation=cv2.INTER_CUBIC).clip(0, 255)
    wall = cv2.GaussianBlur(_wall(rolled).astype(np.float32), (0, 0), 0.7)[..., None]
    return (rolled * (1 - wall) + clutter * wall).astype(np.uint8)  # type: ignore[no-any-return]


def _wall(crop: Pixels) -> Mask:
    """Find the regions that reach in from the sides, in the colour of their brighter pixels."""
    side = len(crop)
    lab = cv2.cvtColor(crop, cv2.COLOR_BGR2Lab).astype(np.float32)
    edges = lab[:, [0, -1]].reshape(-1, 3)
    colour = np.median(edges[edges[:, 0] >= np.quantile(edges[:, 0], 0.6)], axis=0)
    alike = (np.abs(lab - colour) < (35, 5, 6)).all(axis=2).astype(np.uint8)
    cv2.circle(alike, (side // 2, side // 2), side // 4, 0, cv2.FILLED)  # the face is never wall
    _, regions = cv2.connectedComponents(alike)
    return np.isin(regions, regions[:, [0, -1]]) & (regions > 0)  # type: ignore[no-any-return]
