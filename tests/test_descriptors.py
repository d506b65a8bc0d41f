import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage.feature import local_binary_pattern

from streamer.descriptors.covariance import CubeCovariance
from streamer.descriptors.cubes import CubeStream
from streamer.descriptors.lbp_top import LbpTop

sizes = st.tuples(st.integers(12, 24), st.integers(12, 40))
seeds = st.integers(0, 2**16)
DESCRIPTORS = [
    CubeCovariance(features="motion", cell=4, cube=2, depth=2, layers=3),
    CubeCovariance(features="appearance", cell=5),
    LbpTop(cell=6, cube=2, depth=1, layers=6, every=2, radius=2),
]


def video(frames, height, width, seed=0):
    noise = np.random.default_rng(seed).uniform(0, 255, (frames, 3, height, width))
    return ndimage.gaussian_filter(noise, (0.5, 0, 0.7, 0.7)).astype(np.uint8)


def pushed(stream, frames, times):
    stream.remember(frames, times)
    return stream.advance()


@pytest.mark.parametrize("features", ["appearance", "motion"])
@given(size=sizes, cell=st.integers(3, 6), seed=seeds)
def test_covariances_from_cell_sums_equal_those_from_pixels(features, size, cell, seed):
    frames = video(5, *size, seed)
    times = np.array([0, 0.08, 0.2, 0.28, 0.4])
    stream = CubeStream(
        CubeCovariance(features=features, cell=cell, cube=2, depth=2, layers=2, every=2), 10, 4
    )
    stream.remember(frames[:1], times[:1])
    if features == "motion":
        planes = [
            naive.motion_features(*frames[t - 1 : t + 1], times[t] - times[t - 1])
            for t in range(1, 5)
        ]
    else:
        planes = [naive.appearance_features(frame) for frame in frames[1:]]
    planes = np.stack(planes, axis=1)
    expected = [
        naive.gaussian_embedding(
            planes[..., y : y + 2 * cell, x : x + 2 * cell].reshape(len(planes), -1), 0.05
        )
        for y in range(0, size[0] - 2 * cell + 1, cell)
        for x in range(0, size[1] - 2 * cell + 1, cell)
    ]
    assert_allclose(pushed(stream, frames[1:], times[1:]), expected, rtol=1e-3, atol=1e-3)


@given(size=sizes, radius=st.integers(1, 2), seed=seeds)
def test_lbp_top_histograms_equal_the_literal_ones(size, radius, seed):
    frames, tolerance = video(2 * radius + 1, *size, seed), 1.237  # no neighbour lands on it
    descriptor = LbpTop(cell=6, radius=radius, tolerance=tolerance)
    (sums,) = descriptor.cell_sums(frames, np.arange(len(frames)) / 10, 10)
    bins = naive.lbp_top_bins(frames[:, 0], radius, radius, tolerance)
    expected = np.zeros_like(sums)
    for row, column in np.ndindex(sums.shape[:2]):
        cell = bins[:, 6 * row : 6 * row + 6, 6 * column : 6 * column + 6]
        expected[row, column] = np.concatenate([np.bincount(p.ravel(), minlength=59) for p in cell])
    assert np.abs(sums - expected).sum() <= 4  # float32 may tip a comparison or two


def test_spatial_histogram_has_the_counts_of_scikit_image():
    frames = np.random.default_rng(0).integers(0, 256, (3, 3, 60, 60), np.uint8)
    sums = LbpTop(cell=20, tolerance=0).cell_sums(frames, np.arange(3) / 10, 10)
    codes = local_binary_pattern(frames[1, 0], 8, 1, "nri_uniform")[20:40, 20:40]
    assert sorted(sums[0, 1, 1, :59]) == sorted(
        np.bincount(codes.astype(int).ravel(), minlength=59)
    )


def test_a_subspace_spans_its_histograms():
    cubes = np.random.default_rng(0).poisson(3, (4, 5, 177)).astype(np.float32)
    bases = LbpTop(cell=10, layers=5).points(cubes)
    assert_allclose(bases.mT @ bases, np.broadcast_to(np.eye(5), (4, 5, 5)), atol=1e-5)
    assert_allclose(bases @ bases.mT @ np.sqrt(cubes).mT, np.sqrt(cubes).mT, atol=1e-4)


@pytest.mark.parametrize("descriptor", DESCRIPTORS)
def test_cubes_do_not_depend_on_how_the_footage_is_cut_into_hops(descriptor):
    frames, times = video(24, 18, 30), np.arange(24) / 10

    def points(hop):
        stream = CubeStream(descriptor, 10, hop)
        stream.remember(frames[:8], times[:8])  # the same context for both, so nothing is mirrored
        parts = [pushed(stream, frames[t : t + hop], times[t : t + hop]) for t in range(8, 24, hop)]
        return np.concatenate([part for part in parts if part is not None])

    assert_allclose(points(2), points(16), atol=1e-5)


@pytest.mark.parametrize("descriptor", DESCRIPTORS)
@pytest.mark.parametrize("frame", [np.zeros((1, 3, 18, 30), np.uint8), video(1, 18, 30)])
def test_black_and_frozen_video_give_valid_points(descriptor, frame):
    stream = CubeStream(descriptor, 10, 2)
    stream.remember(frame, np.zeros(1))
    assert descriptor.space(stream.tail()).fault() is None


def test_motion_is_per_second_not_per_frame():
    x = np.arange(48)

    def flow(step):
        rows = [128 + 60 * np.sin((x - 4 * step * t) / 3) for t in range(2)]
        frames = np.broadcast_to(np.array(rows, np.uint8)[:, None, None], (2, 3, 16, 48))
        sums = CubeCovariance(features="motion", cell=16).cell_sums(frames, np.array([0, step]), 10)
        return DESCRIPTORS[0].points(sums[0, 0, 1:2, None])[0, -1, 1]

    assert flow(0.08) == pytest.approx(flow(0.12), rel=0.05)
    assert flow(0.1) == pytest.approx(0.4**0.5, rel=0.1)
