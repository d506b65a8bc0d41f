"""The regions that move: their kernels, their classifier, and the small events that they find."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from numpy.testing import assert_allclose
from scipy import ndimage, optimize, special

from streamer import Model, train
from streamer.cli import footage
from streamer.descriptors.cell_flow import cell_products, halved
from streamer.descriptors.region_features import region_rows
from streamer.descriptors.region_sums import Means, cell_flows, cell_means, fastest_regions
from streamer.descriptors.regions import (
    BOX,
    MOTION,
    MovingRegions,
    box_around,
    lasting_motion,
    with_looks,
)
from streamer.learn.instances import fit_region_classifier, pooled
from streamer.learn.ridge import Examples
from streamer.learn.soft_maximum import Sets
from streamer.learn.stacking import trusts

sizes = st.tuples(st.integers(24, 45), st.integers(24, 90))
seeds = st.integers(0, 2**16)
TIMES = np.arange(11) / 10


def texture(seed, height, width, sigmas=(1.5, 6)):
    noise = np.random.default_rng(seed).standard_normal((height, width))
    summed = sum(sigma * ndimage.gaussian_filter(noise, sigma) for sigma in sigmas)
    return (128 + 40 * summed / summed.std()).clip(0, 255).astype(np.uint8)


def scene(pan=(0, 0)):
    """A patch that sways in front of a wall, which the camera pans across."""
    wall, patch, frames = texture(0, 500, 700), texture(1, 24, 24), []
    for n in range(len(TIMES)):
        left, top = 190 + pan[0] * n, 160 + pan[1] * n
        frames.append(frame := wall[top : top + 180, left : left + 320].copy())
        frame[120:, 40 + abs(n % 4 - 2) :][:24, :24] = patch
    return np.stack(frames)


def random_products(seed, size, count=7):
    frames = np.stack([texture(seed + n // 2, *size) for n in range(count)])
    return cell_products(frames, np.zeros(count, np.float32), 1, np.zeros((count - 1, 2)))


@given(size=sizes, seed=seeds)
def test_halving_is_the_rounded_mean(size, seed):
    frames = np.random.default_rng(seed).integers(0, 256, (2, *size), np.uint8)
    height, width = size[0] // 2, size[1] // 2
    means = frames[:, : 2 * height, : 2 * width].reshape(2, height, 2, width, 2).mean(axis=(2, 4))
    assert (halved(frames) == np.floor(means + 0.5)).all()


@given(size=sizes, seed=seeds)
def test_cell_products_equal_those_from_pixels(size, seed):
    frames = np.stack([texture(seed + n, *size) for n in range(2)])
    levels, camera = np.float32([120, 130]), np.zeros((1, 2))
    (found,) = cell_products(frames, levels, 0.5, camera)
    kernel = np.outer([1, 2, 1], [1, 2, 1])[None] / 16
    blurred = ndimage.convolve(frames.astype(float), kernel, mode="nearest")
    before, after = (blurred - levels[:, None, None]) * 0.5
    middle = (before + after) / 2
    y, x = (ndimage.correlate1d(middle, [-0.5, 0, 0.5], axis, mode="nearest") for axis in (0, 1))
    t = after - before + camera[0, 0] * x + camera[0, 1] * y
    rows, columns = size[0] // 4, size[1] // 4
    planes = np.stack([x * x, y * y, x * y, x * t, y * t, t * t, before])
    cells = planes[:, : 4 * rows, : 4 * columns].reshape(7, rows, 4, columns, 4).mean(axis=(2, 4))
    assert_allclose(found[..., :columns], cells, rtol=1e-3, atol=0.02)
    assert not found[..., columns:].any()


@given(size=sizes, seed=seeds)
def test_flows_solve_the_damped_equations(size, seed):
    cells, tenths = random_products(seed, size, 3), np.float32([1, 2])
    flows = cell_flows(cells, tenths, 1.0, 3.0)[..., 1:-1, 1:-1]
    xx, yy, xy, xt, yt, _, _ = cells.astype(float).transpose(1, 0, 2, 3)
    ridge = 1 + 0.05 * (xx + yy)
    systems = np.stack([xx + ridge, xy, xy, yy + ridge], -1).reshape(*xx.shape, 2, 2)
    u, v = np.moveaxis(np.linalg.solve(systems, -np.stack([xt, yt], -1)[..., None])[..., 0], -1, 0)
    explained = -(u * xt + v * yt)
    share = explained / (explained + 3) / tenths[:, None, None]
    expected = np.stack([u, v, np.hypot(u, v)], 1) * share[:, None]
    assert_allclose(flows[:, :3], expected, rtol=1e-2, atol=1e-3)


@given(size=sizes, seed=seeds)
def test_a_regions_means_equal_those_from_its_cells(size, seed):
    cells = random_products(seed, size)
    flows = cell_flows(cells, np.ones(len(cells), np.float32), 1.0, 0.1)
    corners, sums, courses = fastest_regions(cell_means(cells, flows), flows, size[1] // 4, 5, 0.0)
    (uy, ux), (vy, vx) = (np.gradient(flows[:, plane], axis=(1, 2)) for plane in (0, 1))
    ux, uy, vx, vy, u, v, speed, rest = (
        each[:, 1:-1, 1:-1] for each in (ux, uy, vx, vy, *flows.swapaxes(0, 1))
    )
    xx, yy, xy, _, _, tt, grey = cells.swapaxes(0, 1)
    edge = np.sqrt(xx + yy)

    def lagged(values, lag):
        return values[abs(np.arange(len(values)) - lag)]

    planes = Means(
        speed, abs(u), abs(v), *(abs(each - lagged(each, 1)) for each in (u, v, speed)),
        abs(u - lagged(u, 3)) + abs(v - lagged(v, 3)),
        *map(abs, (ux, uy, vx, vy, ux + vy, uy - vx)), speed * edge,
        *(each * lagged(each, lag) for lag in (0, 1, 2, 4) for each in (u, v)),
        speed * lagged(speed, 1), speed * lagged(speed, 4), speed > 0.15, np.sqrt(abs(tt)), rest,
        speed * (xx - yy) / (xx + yy + 1), speed * grey, edge, xx, yy, xy, grey, grey**2,
        np.hypot(u.mean(0), v.mean(0))[None], speed.mean(0)[None] ** 2,
    )  # fmt: skip
    for (y, x), found, course in zip(corners, sums, courses, strict=True):
        square = np.s_[..., y : y + 6, x : x + 6]
        assert_allclose(found, [each[square].mean() for each in planes], rtol=1e-3, atol=1e-3)
        assert_allclose(course, np.stack([u, v, speed])[square].mean(axis=(2, 3)), atol=1e-4)
    assert (np.diff(sums[:, 0]) <= 1e-6).all()
    apart = np.abs(corners[:, None] - corners).max(axis=2)
    assert (apart[np.triu_indices(len(corners), 1)] > 2).all()


@given(size=sizes, seed=seeds)
def test_a_regions_features_equal_their_formulas(size, seed):
    cells = random_products(seed, size)
    flows = cell_flows(cells, np.ones(len(cells), np.float32), 1.0, 0.1)
    corners, sums, courses = fastest_regions(cell_means(cells, flows), flows, size[1] // 4, 5, 0.0)
    rows = region_rows(corners, sums, courses, 2, 0.01, 0.02)
    assert_allclose(rows[:, :48], naive.region_features(Means(*sums.T), courses), atol=1e-4)
    assert_allclose(rows[:, 48:], [[2, x / 100, y / 50, 0.06, 0.12] for y, x in corners], atol=1e-6)


def fastest(frames):
    regions = MovingRegions().regions(frames, TIMES)
    smallest = regions[regions[:, -2] < 0.1]
    return smallest[smallest[:, 0].argmax()]


def test_a_region_is_described_alike_anywhere_and_in_any_light():
    here, there = fastest(scene()), fastest(np.roll(scene(), (-104, 224), (1, 2)))
    assert len(here) == MOTION.stop + 4
    assert_allclose(here[BOX] * (320, 180, 320, 180), (40, 120, 24, 24), atol=0.01)
    assert_allclose(there[BOX] * (320, 180, 320, 180), (264, 16, 24, 24), atol=0.01)
    assert np.abs(here - there)[MOTION].max() < 0.1
    assert np.abs(here - fastest(scene() // 3 + 16)).mean() < 0.05


@pytest.mark.parametrize("pan", [(3, 0), (-9, 2), (14, -7)])
def test_a_pan_leaves_the_wall_still(pan):
    regions = MovingRegions().regions(scene(pan=pan), TIMES)
    corners = regions[:, BOX][:, :2] * (320, 180)
    on_wall = (np.abs(corners - (40, 120)) > regions[:, -2:] * (320, 180) + 24).any(axis=1)
    assert np.exp(regions[on_wall, 0]).max(initial=0) < 0.05
    assert np.exp(regions[~on_wall, 0]).max() > 0.3


@pytest.mark.parametrize("level", [0, 255])
def test_a_flat_picture_gives_one_finite_region_of_each_size(level):
    regions = MovingRegions(size=(128, 131)).regions(
        np.full((3, 131, 128), level, np.uint8), TIMES[:3]
    )
    assert len(regions) == 3 and np.isfinite(regions).all()


def rows_at(*boxes):
    return np.hstack([np.zeros((len(boxes), MOTION.stop)), boxes])


def test_a_region_gets_the_look_of_the_cube_at_its_centre():
    cubes = np.stack(np.indices((3, 7)), axis=-1)
    looks = with_looks(rows_at((0, 0, 0.1, 0.1), (0.65, 0.4, 0.2, 0.2)), cubes)
    assert looks[:, MOTION.stop : BOX.start].tolist() == [[0, 0], [1, 5]]


def test_lasting_motion_averages_a_region_with_the_nearest_of_its_size():
    first = rows_at((0.1, 0.1, 0.1, 0.1), (0.8, 0.8, 0.1, 0.1), (0, 0, 0.5, 0.5))
    second = rows_at((0.7, 0.8, 0.1, 0.1), (0.5, 0.5, 0.5, 0.5), (0.2, 0.1, 0.1, 0.1))
    first[:, 0], second[:, 0] = [2, 4, 6], [20, 40, 60]
    first[2, MOTION.stop - 1] = second[1, MOTION.stop - 1] = 1
    assert lasting_motion([first, second])[:, 0].tolist() == [31, 12, 23, 12, 23, 31]
    assert (lasting_motion([first]) == first[:, MOTION]).all()
    assert lasting_motion([first, first, second])[:, 0].tolist() == [
        2,
        4,
        6,
        31,
        12,
        23,
        12,
        23,
        31,
    ]


def test_a_box_lies_where_the_shares_gather():
    regions = rows_at(*((x / 10, 0, 0.06, 0.1) for x in range(10)), (0.05, 0.05, 0.06, 0.1))
    shares = np.array([0.4, *[0.2 / 9] * 9, 0.4])
    box, inside = box_around(regions, shares)
    assert box == pytest.approx((0, 0, 0.11, 0.15))
    assert np.flatnonzero(inside).tolist() == [0, 1, 10]


@given(seed=seeds, counts=st.lists(st.integers(1, 9), min_size=1, max_size=5))
def test_a_sets_logit_is_the_log_of_its_weighted_mean_odds(seed, counts):
    rng, starts = np.random.default_rng(seed), np.cumsum([0, *counts[:-1]])
    scores, log_speeds = rng.normal(0, 4, (sum(counts), 3)), rng.normal(size=sum(counts))
    logits, shares = pooled(scores, log_speeds, starts)
    for rows, found in zip(np.split(np.arange(sum(counts)), starts[1:]), logits, strict=True):
        odds = np.average(np.exp(scores[rows]), 0, np.sqrt(np.exp(log_speeds[rows])))
        assert_allclose(found, np.log(odds), atol=1e-9)
        assert_allclose(shares[rows].sum(axis=0), 1)


@given(seed=seeds, counts=st.lists(st.integers(1, 40), min_size=2, max_size=5))
def test_the_loss_of_sets_and_its_slopes_equal_their_formulas(seed, counts):
    rng, counts = np.random.default_rng(seed), np.array(counts)
    vectors, log_speeds = rng.normal(size=(counts.sum(), 5)), rng.normal(size=counts.sum())
    labels, importance = rng.integers(3, size=len(counts)), rng.random(len(counts))
    importance[0] = 0

    def naive_loss(flat):
        logits = np.tile(flat[:3], (len(counts), 1))
        scores = vectors @ flat[3:].reshape(2, 5).T
        logits[:, [0, 2]] += pooled(scores, log_speeds, counts.cumsum() - counts)[0]
        return -importance @ special.log_softmax(logits, axis=1)[np.arange(len(counts)), labels]

    sets, flat = Sets.of([vectors], 0.5 * log_speeds, counts, 5), rng.normal(size=13)
    loss, slopes = sets.loss(flat, np.array([0, 2]), labels, importance)
    assert loss == pytest.approx(naive_loss(flat), abs=1e-3)
    assert_allclose(slopes, optimize.approx_fprime(flat, naive_loss, 1e-6), atol=2e-3)
    assert_allclose(
        sets.scores(flat[3:].reshape(2, 5)), vectors @ flat[3:].reshape(2, 5).T, atol=1e-4
    )


@pytest.mark.parametrize("event", [0, 1])
def test_one_region_in_thirty_decides_its_set_and_is_found(event):
    rng, labels, each = np.random.default_rng(0), np.arange(80) % 2, np.arange(40)
    sets = rng.normal(size=(80, 30, 6)).astype(np.float32)
    sets[labels == event, 7, 2:4] += 4
    taught = Examples(labels[:40], each, each)
    classifier, held_out = fit_region_classifier(sets[:40].reshape(-1, 6), np.full(40, 30), taught)
    logits, shares, _ = map(np.array, zip(*map(classifier.judge, sets[40:]), strict=True))
    assert np.mean(logits.argmax(axis=1) == labels[40:]) >= 0.95
    assert np.mean(shares[labels[40:] == event, :, event].argmax(axis=1) == 7) >= 0.95
    assert not shares[..., 1 - event].any() and np.isfinite(held_out).all()


@pytest.mark.parametrize("event", [0, 1])
def test_an_event_is_told_by_what_moves_and_not_by_the_noise_that_it_hides(event):
    rng, labels, each = np.random.default_rng(0), np.arange(40) % 2, np.arange(40)
    sets = rng.normal(size=(40, 30, 6)).astype(np.float32)
    sets[..., 0] = -3.5
    sets[labels == event, 7, :3] = rng.normal((-1, 2, 2), 1.5, (20, 3))
    sets[labels != event, 7, 4:] = 5
    taught = Examples(labels, each, each)
    classifier, _ = fit_region_classifier(sets.reshape(-1, 6), np.full(40, 30), taught)
    assert classifier.weights[:, event].any()


@pytest.mark.parametrize("telling", range(3))
def test_the_classifier_that_is_right_when_held_out_gets_the_trust(telling):
    rng, labels, each = np.random.default_rng(0), np.arange(2000) % 2, np.arange(2000)
    logits = rng.normal(size=(3, 2000, 2))
    logits[telling] += 2 * np.eye(2)[labels]
    factors, _ = trusts(logits, Examples(labels, each, each))
    assert factors[telling] > 1 and np.delete(factors, telling).max() < 0.3


def write_street(path, seed, corner=None):
    """Traffic, and perhaps snow that falls in 4% of the picture."""
    rng = np.random.default_rng(seed)
    street = footage._street(np.random.default_rng(0))
    traffic, snow = footage.CLASSES["traffic"](rng), footage.CLASSES["snow"](rng)

    def frames():
        for number in range(2 * footage.RATE):
            traffic(picture := street.copy(), number / footage.RATE)
            if corner:
                snow(snowy := picture.copy(), number / footage.RATE)
                part = np.s_[corner[1] : corner[1] + 48, corner[0] : corner[0] + 64]
                picture[part] = snowy[part]
            yield picture

    path.parent.mkdir(exist_ok=True)
    footage.write_frames(path, frames())
    return path


def test_a_small_event_is_found_with_its_box_in_a_corner_where_it_was_not_taught(tmp_path):
    (clips := tmp_path / "clips").mkdir()
    for number in range(6):
        write_street(clips / "leak" / f"{number}.mp4", number, (16, 60))
        write_street(clips / "quiet" / f"{number}.mp4", 10 + number)
    model = train(clips, jobs=1)
    for seed, (left, top) in enumerate([(16, 60), (240, 70)], 20):
        (event,) = model.score(write_street(tmp_path / "leak.mp4", seed, (left, top)))
        x, y, width, height = event.box
        assert event.label == "leak" and width * height < 0.25
        assert 0 < 320 * (x + width / 2) - left < 64 and 0 < 240 * (y + height / 2) - top < 48
        (event,) = model.score(write_street(tmp_path / "quiet.mp4", 10 + seed))
        assert event.label == "quiet" and not event.box


def test_a_model_with_no_use_for_regions_does_not_look_for_them(model, clips):
    regions = [replace(each, trust=0.0) for each in model.labeller.regions]
    blind = replace(model.labeller, regions=regions)
    assert blind.recipe.views - blind.views == {blind.recipe.moving_view}
    assert {each.label for each in Model(blind).score(clips / "rain" / "0.mp4")} == {"rain"}
