import naive
import numpy as np
import pytest
from naive import METRICS, random_points
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from streamer.coding import RCC, RLLC, RSC, RVLAD, RBoW
from streamer.geometry import distances
from streamer.learn import NearestNeighbours

CODERS = [RBoW, RVLAD, RSC, RLLC, RCC]


def fitted(kind, metric, d=5, **settings):
    return kind(metric=metric, n_atoms=7, random_state=0, **settings).fit(
        [random_points(metric, 60, d)]
    )


def gram(point, atoms, metric):
    columns = np.array([naive.difference(point, atom, metric) for atom in atoms])
    return columns @ columns.T


@pytest.mark.parametrize(
    "metric, d", [*((metric, 5) for metric in METRICS), ("stein", 66), ("jeffrey", 66)]
)
def test_collaborative_and_local_weights_solve_their_systems(metric, d):
    points = random_points(metric, 6, d, seed=1)
    for coder, count, penalty in (
        (fitted(RCC, metric, d), 7, 0.01),
        (fitted(RLLC, metric, d), 5, 1e-4),
    ):
        for point, weights in zip(points, coder.weights(points), strict=True):
            near = np.argsort([naive.distance(point, atom, metric) for atom in coder.atoms_])[
                :count
            ]
            G = gram(point, coder.atoms_[near], metric)
            expected = np.zeros(7)
            expected[near] = np.linalg.solve(
                G + penalty * G.diagonal().mean() * np.eye(count), np.ones(count)
            )
            assert_allclose(weights, expected / expected.sum(), atol=1e-7)


@pytest.mark.parametrize("metric", METRICS)
def test_sparse_weights_meet_the_optimality_conditions(metric):
    coder = fitted(RSC, metric)
    points = random_points(metric, 10, seed=1)
    for point, y in zip(points, coder.weights(points), strict=True):
        G = gram(point, coder.atoms_, metric)
        pulls, used = 2 * G @ y / G.diagonal().mean(), y != 0
        multipliers = pulls[used] + 0.01 * np.sign(y[used])
        assert y.sum() == pytest.approx(1) and np.ptp(multipliers) < 1e-6
        assert (np.abs(pulls[~used] - multipliers.mean()) <= 0.01 + 1e-6).all()


@pytest.mark.parametrize("metric", METRICS)
def test_bag_of_words_counts_nearest_atoms(metric):
    coder = fitted(RBoW, metric)
    points = random_points(metric, 30, seed=1)
    counts = np.bincount(distances(points, coder.atoms_, metric).argmin(axis=1), minlength=7)
    assert_allclose(coder.transform([points])[0], naive.unit(counts))


@pytest.mark.parametrize("pooling", ["mean", "max"])
def test_pooling_is_the_same_for_tiny_and_huge_sets(pooling):
    coder = fitted(RLLC, "stein", 13, pooling=pooling)
    sets = [random_points("stein", n, 13, seed=n) for n in (1, 3, 2000, 2, 900, 5)]
    expected = [naive.unit(getattr(coder.weights(each), pooling)(axis=0)) for each in sets]
    assert_allclose(coder.transform(sets), expected, atol=1e-10)


@pytest.mark.parametrize("kind", [RSC, RLLC, RCC])
def test_a_point_that_is_every_atom_gets_the_first(kind):
    same = np.eye(3)[None].repeat(8, axis=0)
    assert kind(n_atoms=6).fit_transform([same]).tolist() == [[1, 0, 0, 0, 0, 0]]


@pytest.mark.parametrize("kind", CODERS)
def test_coders_work_in_pipelines(kind):
    labels = np.arange(24) % 2
    sets = [(1 + 2 * label) * random_points("stein", 12, seed=n) for n, label in enumerate(labels)]
    pipeline = make_pipeline(clone(kind(n_atoms=np.int64(6), random_state=0)), NearestNeighbours())
    assert cross_val_score(pipeline, sets, labels, cv=2).mean() > 0.9


@pytest.mark.parametrize("kind", CODERS)
def test_bad_sets_are_named(kind):
    good = random_points("stein", 9)
    with pytest.raises(NotFittedError):
        kind().transform([good])
    with pytest.raises(ValueError, match="n_atoms is 16, but there are only 9 points"):
        kind().fit([good])
    with pytest.raises(ValueError, match=r"sets\[1\]\[0\] is not positive definite"):
        fitted(kind, "stein").transform([good, -good])
    with pytest.raises(ValueError, match=r"sets\[0\] holds points of shape \(4, 4\), not \(5, 5\)"):
        fitted(kind, "stein").transform([good[:, :4, :4]])
