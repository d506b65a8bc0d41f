"""The library's estimators, as scikit-learn's tools use them."""

import numpy as np
import pytest
from naive import random_points
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_validate
from sklearn.svm import SVC

from streamer.coding import RSC, RVLAD
from streamer.geometry import distances
from streamer.learn import DiscriminativeSteinKernel, KernelSVM, NearestNeighbours


def labelled(n_classes, seed=0):
    labels = np.arange(90) % n_classes
    points = random_points("airm", 90, seed=seed) * 2.0 ** labels[:, None, None]
    return points, np.array(["c", "a", "b"])[labels]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("classifier", [KernelSVM(), NearestNeighbours("stein", 14)])
def test_scores_rank_well_and_agree_with_the_labels(classifier, n_classes):
    X, y = labelled(n_classes)
    scoring = {"auc": "roc_auc" if n_classes == 2 else "roc_auc_ovr", "loss": "neg_log_loss"}
    found = cross_validate(classifier, X, y, scoring=scoring, error_score="raise")
    assert found["test_auc"].mean() > 0.85
    assert -found["test_loss"].mean() < 0.8 * np.log(n_classes)

    fitted, new = clone(classifier).fit(X, y), labelled(n_classes, seed=1)[0]
    probabilities, decisions = fitted.predict_proba(new), fitted.decision_function(new)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert decisions.shape == ((90,) if n_classes == 2 else (90, 3))
    decided = (decisions > 0).astype(int) if n_classes == 2 else decisions.argmax(axis=1)
    for best in probabilities.argmax(axis=1), decided:
        assert (fitted.classes_[best] == fitted.predict(new)).all()


def test_the_decisions_of_two_classes_are_those_of_scikit_learn():
    X, y = labelled(2)
    gram = np.exp(-0.2 * distances(X, X, "logeuclid") ** 2)
    expected = SVC(C=100, kernel="precomputed").fit(gram, y).decision_function(gram)
    assert_allclose(KernelSVM(gamma=0.2).fit(X, y).decision_function(X), expected, atol=5e-3)


def test_probabilities_are_calibrated_again_after_each_fit():
    X, y = labelled(2)
    machine = KernelSVM().fit(X, y)
    assert machine.predict_proba(X).max(axis=1).mean() > 0.8
    machine.fit(X, np.random.default_rng(0).permutation(y))
    assert machine.predict_proba(X).max(axis=1).mean() < 0.8


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_estimator_refuses_a_singular_covariance(dtype):
    X, y = labelled(2)
    for factor in np.random.default_rng(0).normal(size=(20, 5, 4)).astype(dtype):
        X = X.astype(dtype)
        X[7] = factor @ factor.T
        for estimator in KernelSVM(), NearestNeighbours("stein"), DiscriminativeSteinKernel():
            with pytest.raises(ValueError, match=r"X\[7\] .*singular"):
                estimator.fit(X, y)
        for coder in RVLAD(n_atoms=2), RSC(n_atoms=2):
            with pytest.raises(ValueError, match=r"sets\[1\]\[2\] .*singular"):
                coder.fit([X[:5], X[5:10]])
