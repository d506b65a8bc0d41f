"""The numbers behind the anomaly task, against plain versions and laws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from streamer.descriptors import snapshots
from streamer.descriptors.backgrounds import Backgrounds
from streamer.descriptors.contrast import evened
from streamer.descriptors.flow import flow_between, inside, pyramid
from streamer.descriptors.grids import box_means, dilated, middle
from streamer.descriptors.snapshots import DIRECTIONS, MOVING, RIGHT, Snapshot, snapshot
from streamer.learn.envelopes import Pooling, fit_envelope
from streamer.tasks.anomaly.measures import lasting_motion

seeds = st.integers(0, 10_000)


def texture(seed, shape=(128, 192)):
    """Detail at every scale, as in a photograph, with a deviation of 24."""
    rng = np.random.default_rng(seed)
    layers = (
        s * ndimage.gaussian_filter(rng.normal(size=shape), s, mode="wrap") for s in (1, 3, 8)
    )
    picture = sum(layers)
    return (24 * picture / picture.std()).astype(np.float32)


def moved(picture, right, down):
    return ndimage.shift(picture, (down, right), mode="grid-wrap")


def levels_of(picture):
    return pyramid(np.pad(picture, 2, "reflect")[None])


def described(frames, rate=10):
    pixels = np.clip(np.add(frames, 128.5), 0, 255).astype(np.uint8)
    yuv = np.full((3, 32, 48), 128, np.uint8)
    yuv[0] = pixels[0, ::4, ::4]
    return snapshot(pixels, np.arange(len(frames)) / rate, yuv)


@given(seeds, st.integers(1, 5), st.integers(1, 5), st.integers(1, 3))
def test_grid_operations_equal_numpy_and_scipy(seed, rows, columns, step):
    maps = np.random.default_rng(seed).normal(size=(2, 3, 5 + seed % 4, 9))
    boxes = sliding_window_view(maps, (rows, columns), (2, 3))[:, :, ::step, ::step]
    assert box_means(maps, rows, columns, step) == pytest.approx(boxes.mean((4, 5)), abs=1e-5)
    size = 1, 1, 2 * rows - 1, 2 * columns + 1
    expected = ndimage.maximum_filter(maps, size, mode="nearest")
    assert dilated(maps, rows - 1, columns) == pytest.approx(expected, abs=1e-6)
    assert middle(maps, axis=2) == pytest.approx(np.median(maps, axis=2), abs=1e-6)


@pytest.mark.parametrize("shape", [(128, 192), (144, 176)])
def test_a_pyramid_is_smoothed_and_halved(shape):
    picture = texture(0, shape)
    for level in levels_of(picture):
        assert inside(level)[0] == pytest.approx(picture, abs=1e-3)
        patches = sliding_window_view(np.pad(picture, 1, "reflect"), (4, 4))[::2, ::2]
        picture = (patches * np.outer([1, 3, 3, 1], [1, 3, 3, 1])).sum((2, 3)) / 64


@given(seeds, st.floats(-7, 7), st.floats(-7, 7), st.sampled_from([(128, 192), (144, 176)]))
def test_flow_finds_a_shift(seed, right, down, shape):
    picture = texture(seed, shape)
    flow = inside(flow_between(levels_of(picture), levels_of(moved(picture, right, down))))
    assert np.median(np.hypot(flow[0] - right, flow[1] - down)) < 0.2


@given(seeds, st.sampled_from([(128, 192), (144, 176)]), st.floats(1, 20))
def test_evening_equals_a_plain_version(seed, shape, faint):
    frame = np.clip(texture(seed, shape) + 128, 0, 255).astype(np.uint8)

    def enlarged(small):
        return ndimage.zoom(
            np.pad(small, 1, "reflect"), (1, 4), order=1, mode="nearest", grid_mode=True
        )[:, 4:-4]

    def wide_means(picture):
        small = picture.reshape(shape[0] // 4, 4, -1, 4).mean((1, 3))
        taps = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256
        return enlarged(ndimage.convolve(small, taps, mode="mirror"))

    def tall(bands):
        return ndimage.zoom(bands, (4, 1), order=1, mode="nearest", grid_mode=True)[4:-4]

    detail = frame - tall(wide_means(frame))
    expected = detail * tall(24 / (np.sqrt(wide_means(detail**2)) + faint))
    assert np.abs(evened(frame, faint)[0] - np.pad(expected, 2, "reflect")).max() < 1e-2


@given(seeds, st.integers(1, 5))
def test_lasting_motion_is_what_neighbouring_hops_share(seed, count):
    hops = np.random.default_rng(seed).random((count, 2, 9, 21), np.float32) ** 20
    padded = np.concatenate([hops, np.zeros((max(3 - count, 0), 2, 9, 21))])
    reach = ndimage.maximum_filter(padded, (1, 1, 5, 5))
    shared = np.minimum(padded[1:-1], reach[:-2]) + np.minimum(padded[1:-1], reach[2:])
    found = lasting_motion([{"speed": hop} for hop in hops])["speed"]
    assert found == pytest.approx(shared.mean(axis=0) / 2, abs=1e-6)


def test_a_lasting_patch_of_colour_is_found_and_a_loss_of_colour_is_not():
    usual = np.random.default_rng(0).normal(0, 10, (2, 32, 48)).astype(np.float32)
    look, patched = texture(0, (64, 96)), usual.copy()
    patched[0, 8:16, 8:16] += 40

    def recoloured(*colours):
        seen = [Snapshot(look, colour, 1, 1) for colour in colours]
        return Backgrounds(look[None], usual[None]).compare(seen).recoloured

    lasting = recoloured(patched, patched, patched)
    assert lasting[4:8, 4:8].min() > 0.9 and (lasting > 0.05).sum() == 16
    assert recoloured(patched, usual, patched).max() < 0.1
    assert recoloured(usual / 2, 0 * usual, 0 * usual).max() == 0


def test_patch_motion_equals_its_formulas():
    rng = np.random.default_rng(0)
    earlier, later = rng.normal(0, 8, (2, 1, 20, 36)).astype(np.float32)
    velocity, previous = rng.normal(0, 2, (2, 2, 20, 36)).astype(np.float32)
    snapshots._patch_motion(
        earlier, later, velocity, previous, 6.0, found := np.empty((13, 4, 8), np.float32)
    )
    down, across = np.abs(np.gradient(later[0]))
    change = np.maximum(np.abs(later - earlier)[0] - 0.1 * (across + down), 0)
    speed, angle = np.hypot(*velocity), np.arctan2(velocity[1], velocity[0])
    directions = [speed * np.maximum(2 * np.cos(angle - n * np.pi / 4) - 1, 0) for n in range(8)]
    amounts = [np.ones_like(speed), *velocity, np.hypot(*velocity - previous), down, *directions]
    expected = inside(np.multiply(amounts, change**4 / (change**4 + 6**4)))
    assert found == pytest.approx(expected.reshape(13, 4, 4, 8, 4).mean((2, 4)), abs=1e-4)


@pytest.mark.parametrize("direction", range(8))
def test_motion_has_its_direction_and_its_speed_per_second(direction):
    right, down = 2 * np.cos(direction * np.pi / 4), 2 * np.sin(direction * np.pi / 4)
    frames = np.array([moved(texture(0), n * right, n * down) for n in range(5)])
    frames[:, :48] = frames[0, :48]  # noise is estimated where the picture is still
    for rate in 10, 5:
        _, motion = described(frames, rate)
        speeds = motion[DIRECTIONS].mean((1, 2)) / motion[MOVING].mean()
        assert speeds.argmax() == direction and speeds.max() == pytest.approx(rate / 5, rel=0.15)


def test_dimming_changes_neither_look_nor_motion():
    frames = np.array([moved(texture(0), n, 0) for n in range(5)])
    frames[:, :64] = frames[0, :64]
    (bright, fast), (dim, slow) = described(frames), described(0.4 * (frames + 116) - 116)
    assert np.abs(bright.look - dim.look).mean() < 0.05 * np.abs(bright.look).mean()
    assert slow[RIGHT].mean() == pytest.approx(fast[RIGHT].mean(), rel=0.05)


@pytest.mark.parametrize("disturbance", ["noise", "cut"])
def test_noise_and_a_single_jump_are_not_motion(disturbance):
    frames = np.array([texture(0)] * 5)
    if disturbance == "noise":
        frames += np.random.default_rng(0).normal(0, 6, frames.shape)
    else:
        frames[2:] = texture(1)
    assert described(frames)[1][MOVING].mean() < 0.02


def test_blur_and_change_are_measured_despite_noise():
    noise = np.random.default_rng(0).normal(0, 2, (5, 128, 192))
    sharp, _ = described(texture(0) + 0 * noise)
    noisy, _ = described(texture(0) + noise)
    soft, _ = described(ndimage.gaussian_filter(texture(0), 2) + noise)
    assert noisy.blur == pytest.approx(sharp.blur, rel=0.1) and soft.blur > 1.5 * sharp.blur
    assert sharp.change == 0 and noisy.change == pytest.approx(4 / np.sqrt(np.pi), rel=0.2)


def looking_like(looks):
    colour = np.zeros((2, looks[0].shape[0] // 2, looks[0].shape[1] // 2), np.float32)
    return [Snapshot(look, colour, 1, 1) for look in looks]


@given(seeds)
def test_cells_are_compared_as_the_formulas_say(seed):
    rng = np.random.default_rng(seed)
    usual = rng.normal(0, 10, (2, 8, 20)).astype(np.float32)
    looks = (rng.uniform(0.2, 3) * usual[0] + rng.normal(0, 9, (3, 8, 20))).astype(np.float32)
    found = Backgrounds(usual, np.zeros((2, 2, 4, 10))).compare(looking_like(looks))

    def difference(one, other, background):
        gain = np.clip(((one + other) / 2 * background).sum() / (background**2).sum(), 0.5, 2)
        left = ((one - gain * background) * (other - gain * background)).mean()
        return max(left, 0) / (((one**2 + other**2) / 2 + (gain * background) ** 2).mean() + 40)

    for row, column in np.ndindex(2, 5):
        cell = np.s_[:, 4 * row : 4 * row + 4, 4 * column : 4 * column + 4]
        each = min(difference(look, look, b) for look in looks[cell] for b in usual[cell])
        ends = min(difference(looks[cell][0], looks[cell][-1], b) for b in usual[cell])
        assert found.differing[row, column] == pytest.approx(each, abs=1e-4)
        assert found.lasting[row, column] == pytest.approx(min(each, ends), abs=1e-4)


def test_each_common_look_becomes_a_background_and_a_rare_one_does_not():
    day, night, event = (texture(seed, (64, 96)) for seed in range(3))
    looks = np.array([day] * 60 + [event] * 3 + [night] * 37)
    backgrounds = Backgrounds.choose(looks, np.zeros((100, 2, 32, 48)))
    differences = [backgrounds.compare(looking_like([x] * 3)).lasting for x in (day, night, event)]
    assert differences[0].max() < 0.01 > differences[1].max() and differences[2].mean() > 0.3


@given(seeds)
def test_an_envelope_covers_ordinary_footage_and_not_the_events_in_it(seed):
    rng = np.random.default_rng(seed)
    usual = np.linspace(1, 4, 12)
    peaks, unseen = usual * rng.uniform(0.5, 1, (2, 200, 1, 6, 12))
    events = rng.choice(200, 6, replace=False)
    peaks[events, 0, 2, 1] = 6
    envelope = fit_envelope(peaks, 1000, Pooling(0.1))
    assert (unseen < envelope.limits).all() and (envelope.limits < 1.7 * usual).all()
    assert set(np.flatnonzero(envelope.held_out > 1)) == set(events)


def test_one_long_event_is_one_occasion_and_a_recurring_one_is_ordinary():
    long, recurring = np.ones((2, 100, 1, 4, 4))
    long[40:52], recurring[::9] = 5 + np.sin(np.linspace(0.1, 3, 12))[:, None, None, None], 5
    assert fit_envelope(long, 500, Pooling(0.1)).limits.max() < 2
    assert fit_envelope(recurring, 500, Pooling(0.1)).limits.min() > 5
