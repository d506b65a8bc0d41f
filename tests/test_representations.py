import msgspec
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive import random_points
from numpy.testing import assert_allclose
from scipy.linalg import logm
from scipy.spatial.distance import cdist
from sklearn.covariance import graphical_lasso

from streamer.descriptors.papers import PlainCovariance
from streamer.descriptors.representations import AnyRepresentation
from streamer.geometry.symmetric import svec
from streamer.learn import (
    SICERP,
    CovRP,
    DiscriminativeSteinKernel,
    InverseCovRP,
    KernelSVM,
    KerRPPOL,
    KerRPRBF,
    NearestNeighbours,
    stein,
    stein_kernel,
)

SAMPLE = np.random.default_rng(0).normal(size=(6, 20)) * np.arange(1, 7)[:, None]


def unit_diagonal(matrix):
    return matrix / matrix.diagonal().mean()


def test_representations_match_their_formulas():
    ridge = 0.1 * np.eye(6)
    gaps = cdist(SAMPLE, SAMPLE)
    correlations = np.corrcoef(SAMPLE)
    expected = {
        CovRP: unit_diagonal(np.cov(SAMPLE)) + ridge,
        InverseCovRP: np.linalg.inv(unit_diagonal(np.cov(SAMPLE)) + ridge),
        KerRPRBF: np.exp(-(gaps**2) / (2 * gaps.mean() ** 2)) + ridge,
        KerRPPOL: unit_diagonal(correlations * (1 + correlations) ** 2) + ridge,
    }
    for kind, matrix in expected.items():
        assert_allclose(kind().fit_transform([SAMPLE])[0], matrix, atol=1e-7)


@given(d=st.integers(1, 30), n=st.integers(2, 40), penalty=st.sampled_from([0.02, 0.1, 2]))
def test_sice_meets_its_optimality_conditions_even_for_singular_covariances(d, n, penalty):
    sample = np.random.default_rng(d * n).normal(size=(d, n)).cumsum(axis=0)
    (precision,) = SICERP(penalty, tolerance=1e-9).fit_transform([sample])
    excess = np.linalg.inv(precision) - unit_diagonal(np.atleast_2d(np.cov(sample)))
    used = np.abs(precision) > 1e-7
    assert_allclose(excess[used], penalty * np.sign(precision[used]), atol=1e-5)
    assert (np.abs(excess) <= penalty + 1e-5).all()


def test_sice_is_scikit_learns_graphical_lasso_on_a_ridged_covariance():
    _, expected = graphical_lasso(
        unit_diagonal(np.cov(SAMPLE)) + 0.1 * np.eye(6), 0.1, tol=1e-10, enet_tol=1e-10
    )
    assert_allclose(SICERP().fit_transform([SAMPLE])[0], expected, atol=1e-6)


@pytest.mark.parametrize("kind", [CovRP, InverseCovRP, SICERP, KerRPRBF, KerRPPOL])
def test_constant_samples_work_and_bad_ones_are_named(kind):
    assert np.linalg.eigvalsh(kind().fit_transform([np.ones((4, 9), np.float32)])).min() > 0
    with pytest.raises(ValueError, match=r"X\[1\] holds NaN"):
        kind().fit([SAMPLE, SAMPLE * np.nan])
    with pytest.raises(ValueError, match=r"X\[1\] has 5 features"):
        kind().fit([SAMPLE, SAMPLE[1:]])


def test_cross_validation_finds_the_ridge_that_the_data_needs():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    faint = [rng.normal(size=(3, 50)) * np.array([[1], [1], [0.02 + 0.03 * y]]) for y in labels]
    noisy = [rng.normal(size=(12, 8)) * np.r_[1 + 1.5 * y, np.ones(11)][:, None] for y in labels]
    assert CovRP("cv").fit(faint, labels).ridge_ <= 0.01
    assert CovRP("cv").fit(noisy, labels).ridge_ >= 1


def test_plain_covariance_is_the_sample_covariance():
    frame = np.random.default_rng(0).integers(256, size=(1, 1, 20, 20), dtype=np.uint8)
    grey = frame[0, 0].astype(float)
    descriptor = PlainCovariance(features="intensity", cell=20)
    slopes = [
        naive._filtered(grey, taps, axis) for taps in ([-1, 0, 1], [1, -2, 1]) for axis in (1, 0)
    ]
    expected = np.cov(np.array([grey, *np.abs(slopes)]).reshape(5, -1))
    assert_allclose(
        descriptor.points(descriptor.cell_sums(frame, np.zeros(1), 1)[0])[0], expected, atol=0.1
    )


def test_the_stein_kernel_is_positive_definite_and_warns_where_it_may_not_be():
    X = random_points("stein", 40)
    assert np.linalg.eigvalsh(stein_kernel(X, X, 0.5)).min() > 0
    assert stein_kernel(X[:1], X[1:2], 2) == pytest.approx(
        np.exp(-2 * naive.distance(*X[:2], "stein") ** 2)
    )
    with pytest.warns(UserWarning, match="positive definite"):
        stein_kernel(X, X, 0.7)


@pytest.mark.parametrize("adjustment", ["power", "coefficient"])
@pytest.mark.parametrize("criterion", stein.CRITERIA)
def test_dsk_gradients_match_finite_differences(adjustment, criterion):
    spectra = stein.Spectra(random_points("stein", 18, 4), adjustment)
    labels = np.arange(18) % 3
    alpha, step = np.array([1.2, 0.9, 1.1, 0.7]), 1e-3

    def loss(alpha):
        return spectra.loss(alpha, labels, 1.5, stein.CRITERIA[criterion])

    expected = [
        (loss(alpha + step * axis)[0] - loss(alpha - step * axis)[0]) / (2 * step)
        for axis in np.eye(4)
    ]
    assert_allclose(loss(alpha)[1], expected, rtol=2e-3, atol=2e-4 * np.abs(expected).max())


@pytest.mark.parametrize("criterion", stein.CRITERIA)
def test_dsk_learns_to_ignore_a_noisy_eigenvalue(criterion):
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    gap = 0.15 if criterion == "neighbours" else 0.7  # at 0.7 the neighbours are right already
    telling = 3 + gap * (labels + rng.normal(0, 1 / 7, 60))
    spectra = np.exp(np.column_stack([telling, rng.normal(-3, 1.5, 60)]))
    kernel = DiscriminativeSteinKernel(criterion=criterion).fit(
        spectra[:, :, None] * np.eye(2), labels
    )
    assert kernel.alpha_[0] > 1.5 * kernel.alpha_[1]


@pytest.mark.parametrize("classifier", [NearestNeighbours("stein", 3), KernelSVM("airm")], ids=str)
def test_classifiers_on_a_metric(classifier):
    names = np.array(["a", "b", "c"])[np.arange(60) % 3]
    X = random_points("stein", 60) * 6.0 ** (np.arange(60) % 3)[:, None, None]
    assert classifier.fit(X[:30], names[:30]).score(X[30:], names[30:]) > 0.9


@pytest.mark.parametrize("kind", ["cov", "inverse-cov", "sice", "rbf", "pol"])
@pytest.mark.parametrize("shape, spread", [((6, 20), 1), ((20, 6), 1), ((9, 3), 0)])
def test_logarithms_at_many_ridges_equal_those_of_each_matrix(kind, shape, spread):
    representation = msgspec.convert({"kind": kind}, AnyRepresentation)
    sample = np.random.default_rng(0).normal(1, spread, shape)
    expected = svec(
        np.array([logm(representation.matrices(sample[None], ridge)[0]) for ridge in (1e-3, 1)])
    )
    assert_allclose(representation.logarithms(sample, (1e-3, 1)), expected, atol=2e-5)
