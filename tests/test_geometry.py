import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive import METRICS, SPD_METRICS, SUBSPACE_METRICS, random_points
from numpy.testing import assert_allclose
from pymanopt.manifolds import Grassmann
from pyriemann.geometry.distance import distance as peer_distance
from pyriemann.geometry.mean import gmean as peer_mean
from scipy.spatial.distance import cdist

from streamer.geometry import distances, mean, metric_named, symmetric

seeds = st.integers(0, 2**16)
PEER_NAMES = {
    "airm": "riemann",
    "stein": "logdet",
    "jeffrey": "kullback_sym",
    "logeuclid": "logeuclid",
}


@pytest.mark.parametrize("metric", METRICS)
@given(n=st.integers(1, 35), k=st.integers(1, 4), d=st.integers(3, 9), seed=seeds)
def test_distances_match_the_formulas(metric, n, k, d, seed):
    X, Y = random_points(metric, n, d, seed=seed), random_points(metric, k, d, seed=seed + 1)
    expected = [[naive.distance(y, x, metric) for y in Y] for x in X]
    assert_allclose(distances(X, Y, metric), expected, rtol=1e-8)


@pytest.mark.parametrize("metric", SPD_METRICS)
@pytest.mark.parametrize("d", [1, 2, 13, 70, 105])
def test_distances_and_means_match_pyriemann(metric, d):
    X = random_points(metric, 20, d)
    expected = peer_distance(X[1:], X[0], PEER_NAMES[metric]).ravel()
    expected = np.sqrt(expected) if metric == "jeffrey" else expected
    assert_allclose(distances(X[1:], X[:1], metric)[:, 0], expected, rtol=1e-8)
    strict = {"tol": 1e-12, "maxiter": 1000} if metric in {"airm", "stein"} else {}
    assert_allclose(mean(X, metric), peer_mean(X, metric=PEER_NAMES[metric], **strict), atol=1e-8)


def test_grassmann_distances_and_logarithms_match_pymanopt():
    X = random_points("grassmann", 8, 20, 4)
    manifold = Grassmann(20, 4)
    metric = metric_named("grassmann")
    assert_allclose(
        distances(X[1:], X[:1], "grassmann")[:, 0],
        [manifold.dist(X[0], x) for x in X[1:]],
        rtol=1e-8,
    )
    logs = metric.differences(metric.space(X[1:]), metric.space(X[:1]), np.zeros(7, int))
    assert_allclose(logs.reshape(7, 4, 20).mT, [manifold.log(X[0], x) for x in X[1:]], atol=1e-8)


@pytest.mark.parametrize("metric", METRICS)
@given(seed=seeds)
def test_distance_is_symmetric_and_zero_only_on_the_diagonal(metric, seed):
    X = random_points(metric, 6, seed=seed)
    table = distances(X, X, metric)
    assert_allclose(table, table.T, atol=1e-9)
    assert_allclose(np.diag(table), 0, atol=1e-12)
    assert (table + np.eye(6) > 1e-3).all()


@pytest.mark.parametrize("metric", ["airm", "stein", "jeffrey"])
@given(seed=seeds)
def test_distance_is_invariant_under_congruence_and_inversion(metric, seed):
    X = random_points(metric, 5, seed=seed)
    A = np.random.default_rng(seed).normal(size=(5, 5)) + 5 * np.eye(5)
    for moved in A @ X @ A.T, np.linalg.inv(X):
        assert_allclose(distances(moved, moved, metric), distances(X, X, metric), atol=1e-8)


@pytest.mark.parametrize("metric", SUBSPACE_METRICS)
@given(seed=seeds)
def test_distance_ignores_the_choice_of_basis(metric, seed):
    X = random_points(metric, 4, 7, 3, seed)
    turns = np.linalg.qr(np.random.default_rng(seed).normal(size=(4, 3, 3))).Q
    assert_allclose(distances(X @ turns, X, metric), distances(X, X, metric), atol=1e-7)


@pytest.mark.parametrize("metric", METRICS)
@given(seed=seeds)
def test_no_nearby_point_is_more_central_than_the_mean(metric, seed):
    X = random_points(metric, 9, seed=seed)
    centre = mean(X, metric)
    nearby = np.array([mean(np.array([centre] * 30 + [x]), metric) for x in X[:3]])
    costs = np.square(distances(X, [centre, *nearby], metric)).sum(axis=0)
    assert costs.argmin() == 0


@pytest.mark.parametrize("metric", METRICS)
def test_nearest_agrees_with_the_table_of_distances(metric):
    geometry = metric_named(metric)
    X = random_points(metric, 100)
    Y = random_points(metric, 12, seed=1)
    index, squared = geometry.nearest(geometry.space(X), geometry.space(Y))
    table = distances(X, Y, metric)
    assert (index == table.argmin(axis=1)).all()
    assert_allclose(squared, table.min(axis=1) ** 2, rtol=1e-8)


@pytest.mark.parametrize(
    "metric, factor", [("airm", 1), ("stein", 8**-0.5), ("jeffrey", 2**-0.5), ("logeuclid", 1)]
)
def test_nearly_equal_matrices_keep_their_digits(metric, factor):
    X, step = random_points(metric, 20, 13), 2.0**-24
    expected = factor * 13**0.5 * np.log1p(step)
    assert_allclose(np.diag(distances(X * (1 + step), X, metric)), expected, rtol=1e-6)


@pytest.mark.parametrize("offset", [0, 1, 1e7])
def test_vectors_keep_their_digits_wherever_they_lie(offset):
    X = np.random.default_rng(0).normal(offset, size=(600, 300))  # more than one span
    Y = X[::4] + np.logspace(-8, 0, 150)[:, None]
    assert_allclose(distances(X, Y, "euclid"), cdist(X, Y), rtol=1e-9)


@pytest.mark.parametrize("metric, factor", [("grassmann", 1), ("projection", 2**0.5)])
def test_tiny_angles_keep_their_digits(metric, factor):
    turned = np.eye(5, 2)
    turned[:, 0] = np.cos(1e-9), 0, np.sin(1e-9), 0, 0
    assert_allclose(distances([turned], [np.eye(5, 2)], metric), factor * 1e-9, rtol=1e-6)


@pytest.mark.parametrize("metric", SPD_METRICS)
@pytest.mark.parametrize("n, d", [(16, 13), (3, 40)])
def test_condition_number_1e8(metric, n, d):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(d, d))).Q
    spectrum = np.logspace(0, -8, d)
    spectra = np.array([rng.permutation(spectrum) for _ in range(n)])
    X = (axes * spectra[:, None]) @ axes.T
    x = np.log(spectra[1:] / spectra[0])
    terms = {"stein": np.log(np.cosh(x / 2)), "jeffrey": np.cosh(x) - 1}.get(metric, x**2)
    assert_allclose(distances(X[1:], X[:1], metric)[:, 0], terms.sum(axis=1) ** 0.5, rtol=1e-7)


@pytest.mark.parametrize("dtype, tolerance", [(np.float32, 2e-5), (np.float64, 1e-12)])
@given(d=st.integers(1, 20), scale=st.sampled_from([1e-25, 1, 1e25]), seed=seeds)
def test_kernels_on_split_repeated_and_scaled_spectra(dtype, tolerance, d, scale, seed):
    X = random_points("airm", 19, d, seed=seed)
    X[0], X[1], X[2] = np.eye(d), np.diag(np.arange(d) % 3 + 1), np.eye(d) + 1
    X[3, : d // 2, d // 2 :] = X[3, d // 2 :, : d // 2] = 0
    X = (X * scale).astype(dtype)
    logs = [naive.matrix_function(np.log, x.astype(float)) for x in X]
    assert_allclose(symmetric.logarithms(X), logs, rtol=tolerance, atol=5 * tolerance)
    singly = [symmetric.logarithms(x[None])[0] for x in X]  # from 12×12 on, not in lanes
    assert_allclose(singly, logs, rtol=tolerance, atol=5 * tolerance)
    assert_allclose(
        symmetric.inverses(X) @ X, np.broadcast_to(np.eye(d), X.shape), atol=5 * tolerance
    )
    assert_allclose(
        symmetric.log_determinants(X), np.trace(logs, 0, 1, 2), rtol=tolerance, atol=10 * tolerance
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(n=st.sampled_from([1, 16]), rank=st.integers(1, 29), seed=seeds)
def test_eigenvalues_lost_in_rounding_leave_the_others_logarithms_alone(dtype, n, rank, seed):
    axes = np.linalg.qr(np.random.default_rng(seed).normal(size=(n, 30, rank))).Q
    logs = symmetric.logarithms((3 * axes @ axes.mT).astype(dtype))
    assert_allclose(logs @ axes, np.log(3) * axes, atol=500 * np.finfo(dtype).eps)


def test_perpendicular_subspaces_still_have_a_difference():
    metric = metric_named("projection")
    atom, point = metric.space(np.eye(4)[None, :, :2]), metric.space(np.eye(4)[None, :, 1:3])
    assert_allclose(np.linalg.norm(metric.differences(point, atom, np.zeros(1, int))), 2**0.5)


@pytest.mark.parametrize(
    "X, metric, message",
    [
        ([np.eye(3), np.full((3, 3), np.nan)], "stein", r"X\[1\] holds NaN"),
        ([np.eye(3), np.diag([1, -1, -1])], "airm", r"X\[1\] is not positive definite"),
        ([np.triu(np.ones((3, 3)))], "jeffrey", r"X\[0\] is not symmetric"),
        ([np.ones((3, 3)) / 3**0.5], "projection", r"X\[0\] is not an orthonormal basis"),
        ([np.eye(4)], "stein", "different shapes"),
        (np.eye(3), "stein", r"X must have shape \(n, d, d\)"),
        ([np.eye(3)], "riemannian", "metric must be one of"),
    ],
)
def test_bad_points_are_named(X, metric, message):
    with pytest.raises(ValueError, match=message):
        distances(X, [np.eye(3)], metric)


@pytest.mark.parametrize("metric", METRICS)
def test_float32_strided_and_read_only_arrays_work(metric):
    X = random_points(metric, 40)
    awkward = X.astype(np.float32)[::2]
    awkward.flags.writeable = False
    assert_allclose(
        distances(awkward, X[1::2], metric), distances(X[::2], X[1::2], metric), rtol=1e-4
    )


@pytest.mark.parametrize("metric", ["airm", "stein"])
@pytest.mark.parametrize("n, d, spread", [(3, 4, 8), (20, 13, 5), (3, 30, 5), (3, 110, 2)])
def test_means_converge_for_points_far_apart(metric, n, d, spread):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(n, d, d))).Q
    X = (axes * np.exp(rng.uniform(-spread, spread, (n, 1, d)))) @ axes.mT
    whitener = np.linalg.inv(np.linalg.cholesky(mean(X, metric)))
    values, vectors = np.linalg.eigh(whitener @ X @ whitener.T)
    slopes = np.log(values) if metric == "airm" else (values - 1) / (values + 1)
    assert np.abs(((vectors * slopes[:, None]) @ vectors.mT).mean(axis=0)).max() < 1e-7


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("d, count", [(2, 200), (8, 200), (40, 20), (120, 5)])
def test_every_singular_covariance_is_refused_in_any_units(d, count, dtype):
    rng = np.random.default_rng(0)
    for number in range(count):
        factor = rng.normal(size=(d, d - 1)) * 10 ** rng.uniform(-3, 3, (d, 1)) ** (number % 2)
        singular = factor.astype(dtype) @ factor.astype(dtype).T
        with pytest.raises(ValueError, match=r"X\[0\] .*singular"):
            distances(singular[None], [np.eye(d)], "jeffrey")


def test_the_covariance_of_a_constant_feature_is_refused():
    samples = np.random.default_rng(0).normal(size=(4, 30))
    samples[2] = 0.1
    with pytest.raises(ValueError, match="singular"):
        mean([np.eye(4), np.cov(samples)], "stein")


@pytest.mark.parametrize("d", [8, 40])
def test_an_ill_conditioned_matrix_of_full_rank_is_kept(d):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(d, d))).Q
    spectrum, units = np.logspace(0, -11, d), np.diag(np.logspace(-5, 5, d))
    X, Y = units @ (turn * spectrum) @ turn.T @ units, units @ units
    assert_allclose(distances([X], [Y], "airm"), np.linalg.norm(np.log(spectrum)), rtol=1e-5)
