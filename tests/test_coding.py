import naive
import numpy as np
import pytest
from naive import METRICS, SUBSPACE_METRICS, random_points
from numpy.testing import assert_allclose

from streamer.coding import RVLAD
from streamer.coding.kmeans import kmeans
from streamer.geometry import distances, metric_named


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("higher_order", [False, True])
def test_vlad_matches_the_formulas(metric, higher_order):
    training = random_points(metric, 60)
    sets = [random_points(metric, n, seed=n) for n in (1, 25)]
    coder = RVLAD(metric=metric, n_atoms=3, higher_order=higher_order, random_state=0).fit(
        [training]
    )
    expected = [
        naive.vlad(each, coder.atoms_, metric, training if higher_order else None) for each in sets
    ]
    assert_allclose(coder.transform(sets), expected, atol=1e-6)


@pytest.mark.parametrize("metric", METRICS)
def test_kmeans_finds_separate_clusters(metric):
    geometry = metric_named(metric)
    centres = random_points(metric, 2, seed=3)
    noise = random_points(metric, 40, seed=4)
    points = centres.repeat(20, axis=0) + 0.01 * noise
    points = np.linalg.qr(points).Q if metric in SUBSPACE_METRICS else points
    atoms = kmeans(geometry, geometry.space(points), 2, np.random.default_rng(0))
    gap = distances(centres[:1], centres[1:], metric)
    assert (distances(centres, atoms.array, metric).min(axis=1) < gap / 10).all()


@pytest.mark.parametrize("metric", METRICS)
def test_identical_points_give_finite_codes(metric):
    same = random_points(metric, 1).repeat(10, axis=0)
    codes = RVLAD(metric=metric, n_atoms=4, higher_order=True).fit_transform([same])
    assert_allclose(codes, 0)
