import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC

from streamer.learn import ridge
from streamer.learn.calibration import calibrate
from streamer.learn.codes import Block
from streamer.learn.duals import Inverse
from streamer.learn.folds import grouped_folds
from streamer.learn.machine_fitting import fit_machine
from streamer.learn.machines import SvmSpec
from streamer.learn.novelty import Novelty
from streamer.learn.report import Report, Verdict
from streamer.learn.ridge import Examples, fit_ridge


def blobs(counts, length=200, strength=0.25, seed=0):
    labels = np.repeat(np.arange(len(counts)), counts)
    centres = np.random.default_rng(99).normal(size=(len(counts), length))
    codes = strength * centres[labels] + np.random.default_rng(seed).normal(
        size=(len(labels), length)
    )
    return (codes / length**0.5).astype(np.float32), labels


def fitted(codes, labels, blocks=None):
    each = np.arange(len(labels))
    blocks = blocks or [Block("all", codes.shape[1], 1)]
    return fit_ridge(lambda index: codes[index], Examples(labels, each, each), blocks)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), min_size=1), st.integers(2, 5))
def test_a_group_is_never_parted(pairs, n_folds):
    labels, groups = np.array(pairs).T
    folds = grouped_folds(labels, groups, n_folds)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)


def test_every_class_is_spread_over_the_folds():
    labels = np.repeat([0, 1, 2], [100, 5, 10])
    folds = grouped_folds(labels, np.arange(115), 5)
    assert all(np.bincount(labels[folds == fold]).tolist() == [20, 1, 2] for fold in range(5))


def test_closed_form_held_out_outputs_equal_refitting():
    codes, labels = blobs([15, 15])
    targets = np.eye(2)[labels]
    folds = np.arange(30) % 3
    kernel = codes.astype(float) @ codes.T
    errors = Inverse.of(kernel + 0.1 * np.eye(30)).held_out_errors(targets, folds)
    peer = KernelRidge(alpha=0.1).fit(codes[folds > 0], targets[folds > 0])
    assert_allclose((targets - errors)[folds == 0], peer.predict(codes[folds == 0]), atol=1e-4)


def test_fitting_in_shards_agrees_with_fitting_at_once(monkeypatch):
    (codes, labels), (new, _) = blobs([100] * 3, 3000, 0.1), blobs([100] * 3, 3000, 0.1, seed=1)
    at_once = fitted(codes, labels).probabilities(new)
    monkeypatch.setattr(ridge, "SHARD", 100)
    in_shards = fitted(codes, labels).probabilities(new)
    assert (at_once.argmax(axis=1) == in_shards.argmax(axis=1)).mean() > 0.98
    assert np.abs(at_once - in_shards).mean() < 0.04


def test_scores_are_calibrated_on_new_examples():
    (codes, labels) = blobs([80] * 3, strength=0.15)
    (new, truth) = blobs([700] * 3, strength=0.15, seed=1)
    scores = fitted(codes, labels).probabilities(new)
    accuracy = (scores.argmax(axis=1) == truth).mean()
    assert 0.5 < accuracy < 0.9
    assert scores.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


def test_a_rare_class_is_still_found():
    (codes, labels), (new, truth) = blobs([200, 8]), blobs([200, 200], seed=1)
    right = fitted(codes, labels).probabilities(new).argmax(axis=1) == truth
    assert min(right[:200].mean(), right[200:].mean()) > 0.7


def test_a_channel_of_noise_is_turned_down():
    codes, labels = blobs([60, 60])
    both = np.hstack([codes, blobs([120], seed=5)[0]])
    settings = fitted(both, labels, [Block("signal", 200, 1), Block("noise", 200, 1)]).settings
    assert settings["weight of signal"] > 2 * settings["weight of noise"]


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_an_svm_is_scikit_learns_on_channels_scaled_by_weight_and_spread(kernel):
    codes, labels = blobs([40, 40])
    codes[:, :50] = 7 * codes[:, :50] + 1
    blocks, each = [Block("a", 50, 1), Block("b", 150, 3)], np.arange(60)
    machine = fit_machine(
        SvmSpec(kernel=kernel), codes.__getitem__, Examples(labels[:60], each, each), blocks
    )
    parts = zip(np.hsplit(codes, [50]), (0.25, 0.75), strict=True)
    scaled = np.hstack([x * np.sqrt(share / (2 * x[:60].var(axis=0).sum())) for x, share in parts])
    peer = SVC(C=100, kernel=kernel, gamma=1).fit(scaled[:60], labels[:60])
    odds = np.diff(np.log(machine.probabilities(codes)))[:, 0]
    assert np.corrcoef(odds, peer.decision_function(scaled))[0, 1] > 0.99999


def test_an_svm_ignores_a_channel_that_never_varies():
    codes, labels = blobs([30, 30], length=4000, strength=1)
    codes[:, :2000] = 5 * codes[0, :2000]
    blocks, each = [Block("still", 2000, 1), Block("moving", 2000, 1)], np.arange(30)
    machine = fit_machine(
        SvmSpec(), codes[::2].__getitem__, Examples(labels[::2], each, each), blocks
    )
    assert (machine.probabilities(codes[1::2])[each, labels[1::2]] > 0.9).all()


def test_calibration_recovers_a_known_temperature():
    rng = np.random.default_rng(0)
    outputs = rng.normal(size=(4000, 3)) / 4
    labels = rng.multinomial(1, softmax(7 * outputs, axis=1)).argmax(axis=1)
    assert calibrate(outputs, labels, np.ones(4000), np.zeros(3))[0].sharpness == pytest.approx(
        7, rel=0.08
    )


def test_novelty_keeps_new_examples_and_rare_kinds_but_not_strangers():
    rng = np.random.default_rng(0)
    profiles = rng.normal(size=(2000, 20)).astype(np.float32)
    profiles[:3] += 30
    novelty = Novelty.fit(profiles, np.arange(2000))
    new = rng.normal(size=(500, 20))
    assert (novelty.strangeness(new) < 1).mean() > 0.97
    assert (novelty.strangeness(new + 30) < 1).mean() > 0.5
    assert (novelty.strangeness(new - 4) > 1).all()


def test_report_counts_by_hand():
    def verdict(label, tops, known):
        return Verdict(label, label + str(tops), ["a", "b"], np.eye(2)[tops], np.array(known))

    report = Report.of(
        [
            verdict("a", [0, 0, 1], [True] * 3),
            verdict("a", [0], [False]),
            verdict("b", [0], [True]),
            verdict("b", [1], [True]),
            verdict("unknown", [1], [True]),
            verdict("unknown", [0], [False]),
        ]
    )
    assert (report.accuracy, report.named_right, report.false_accepts) == (0.75, 0.5, 0.5)
    assert report.window_accuracy == 3 / 6  # the window that was `unknown` is wrong
    assert report.per_class == {"a": 1, "b": 0.5}
    assert report.confusion["b"] == {"a": 1, "b": 1, "unknown": 0}
    assert report.interval[0] < 0.75 < report.interval[1]
