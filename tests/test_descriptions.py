"""Classifiers from descriptions, on made-up vectors."""

import numpy as np
import pytest

from streamer.coding.vlad import unit
from streamer.learn.descriptions import adapted, beyond_ordinary, confirmed, corrected, described
from streamer.learn.linear import LinearClassifier

AXES = np.eye(64, dtype=np.float32)
TEXTS = unit(AXES[0] + 0.3 * AXES[1:3])
"""Two descriptions that have much in common, as real ones do."""
CAMERA = AXES[9] + 0.12 * AXES[0] + 0.12 * AXES[1]
"""A view that always favours the first description."""


def windows(*shown, seed=0):
    """For each pair of a count and a direction, so many noisy windows that show it."""
    rows = np.concatenate([np.tile(CAMERA + each, (count, 1)) for count, each in shown])
    return unit(rows + np.random.default_rng(seed).normal(0, 0.006, rows.shape).astype(np.float32))


def labels(classifier, rows):
    return classifier.probabilities(rows).argmax(axis=1).tolist()


def test_what_matches_no_description_gets_the_last_output():
    rows = unit(np.stack([CAMERA, CAMERA + 0.3 * AXES[2], AXES[9]]))
    assert labels(described(TEXTS), rows) == [0, 1, 2]


@pytest.mark.parametrize("usual, other", [(100, 100), (160, 40), (195, 5)])
def test_unlabelled_footage_takes_the_cameras_bias_away(usual, other):
    rows, truth = windows((usual, 0), (other, 0.1 * AXES[2])), [0] * usual + [1] * other
    assert labels(described(TEXTS), rows) == [0] * 200
    assert labels(adapted(TEXTS, rows), rows) == truth
    assert labels(adapted(TEXTS, rows), AXES[9:10]) == [2]


def test_footage_of_one_thing_is_not_cut_in_two():
    for texts in TEXTS, TEXTS[:1]:
        assert adapted(texts, windows((200, 0))) is None
        assert adapted(texts, np.tile(unit(CAMERA), (20, 1))) is None


def test_a_single_description_learns_where_the_footage_parts():
    rows = windows((50, 0), (20, 0.1 * AXES[0]))
    assert labels(adapted(TEXTS[:1], rows), rows) == [1] * 50 + [0] * 20


@pytest.mark.parametrize("usual", [0 * TEXTS[1], TEXTS[1]], ids=["undescribed", "described"])
def test_ordinary_footage_is_background_and_an_event_stands_out(usual):
    classifier = beyond_ordinary(np.stack([usual, TEXTS[0]]), windows((200, 0)), 0)
    later = windows((300, 0), (5, 0.2 * AXES[1]), seed=1)
    assert labels(classifier, later) == [0] * 300 + [1] * 5


def test_a_correction_mends_its_own_kind_and_no_other():
    lesson, later = (
        windows((3, 0.4 * AXES[20])),
        windows((5, 0.4 * AXES[20]), (5, 0.2 * AXES[0] + 0.2 * AXES[1]), seed=1),
    )
    prior = described(TEXTS)
    assert labels(prior, later) == [0] * 10
    mended = corrected(prior, lesson, np.ones(3, int), np.full(3, 1 / 3))
    assert labels(mended, later) == [1] * 5 + [0] * 5


def test_clips_keep_right_descriptions_centre_biased_ones_and_silence_useless_ones():
    whole, truth, weights = described(TEXTS), np.repeat([0, 1], 10), np.ones(20)
    prior = LinearClassifier(whole.weights[:2], whole.bias[:2], {})
    right, biased, useless = (
        windows((10, 0), (10, each)) for each in (0.3 * AXES[2], 0.1 * AXES[2], 0)
    )
    assert confirmed(prior, right, truth, weights) is prior
    assert labels(confirmed(prior, biased, truth, weights), biased) == truth.tolist()
    assert confirmed(prior, useless, truth, weights).probabilities(useless).max() < 0.8
