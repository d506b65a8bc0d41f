"""Fits share codes and products, and none of them learns from the clips that it is tested on."""

from contextlib import closing
from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from streamer.analysis.describing import DescribedItems, _covering
from streamer.container import fingerprint
from streamer.datasets.items import load_items
from streamer.jobs.job import Job
from streamer.learn import codes
from streamer.learn.codes import Block, Codes
from streamer.tasks.recipes import load_recipe
from streamer.tasks.scene import coded, study
from streamer.tasks.scene.fitting import fit_labeller
from streamer.tasks.scene.study import SceneStudy

FILES = list(map(str, range(200)))
FOLDS = [[n for n in range(12) if n % 4 != fold] for fold in range(4)]


def described(items):
    job = Job()
    return DescribedItems.read(items, load_recipe("fast"), None, job, job.cache)


def test_a_fit_that_shares_its_codes_is_blind_to_its_test_clips(clips, snow, monkeypatch):
    monkeypatch.setattr(study, "_LEAST_GROUPS", 2)
    trains = [list(range(12)), *FOLDS]
    assert len(study._pools(trains, FILES)) == 2

    def fits(items):
        with closing(SceneStudy(described(items), Job(), None)) as own:
            own.expect(trains)
            return [fingerprint(own.fit(train)) for train in (FOLDS[0], FOLDS[2])]

    items = load_items(clips)
    tested = [i if n in FOLDS[0] else i._replace(path=snow, label="x") for n, i in enumerate(items)]
    blind, changed = fits([item._replace(end=3) for item in tested])
    assert (blind, changed) != (usual := tuple(fits([item._replace(end=3) for item in items])))
    assert blind == usual[0]


@given(st.lists(st.sets(st.integers(0, 99), max_size=30), min_size=1, max_size=8))
def test_codebooks_come_only_from_items_that_every_fit_of_the_pool_learns_from(tests):
    trains = [sorted(set(range(100)) - test) for test in tests]
    pools = study._pools(trains, FILES)
    assert sorted(chain.from_iterable(pool.trains for pool in pools)) == sorted(trains)
    for pool in pools:
        assert len(pool._donors) >= 20
        assert all(set(pool._donors) <= set(train) for train in pool.trains)


@pytest.mark.parametrize("n_folds", [3, 4, 5])
def test_two_pools_serve_the_final_fit_the_folds_and_the_same_folds_without_the_lessons(n_folds):
    folds = [[n for n in range(200) if n % n_folds != fold] for fold in range(n_folds)]
    earlier = [[n for n in train if n < 193] for train in folds]
    first, second = study._pools([list(range(200)), *folds, *earlier], FILES)
    assert folds[0] in second.trains and len(first._donors) > 90


def test_with_few_groups_a_fold_shares_only_with_nearly_the_same_items():
    folds = [[n for n in range(200) if n % 5 != fold] for fold in range(5)]
    earlier = [[n for n in train if n < 193] for train in folds]
    pools = study._pools([list(range(200)), *folds, *earlier], [str(n % 20) for n in range(200)])
    assert sorted(len(pool.trains) for pool in pools) == [1, 2, 2, 2, 2, 2]


def test_products_made_for_each_fit_give_the_same_model(clips, monkeypatch):
    with closing(described(load_items(clips))) as data:
        shared = fit_labeller(data, FOLDS[0])
        monkeypatch.setattr(coded, "_MOST_MULTIPLIED", 0)
        assert fingerprint(fit_labeller(data, FOLDS[0])) == fingerprint(shared)


@pytest.mark.parametrize("is_known", [False, True])
@given(seed=st.integers(0, 99), width=st.integers(1, 30))
def test_products_in_strips_equal_those_of_the_whole_table(is_known, seed, width):
    rng = np.random.default_rng(seed)
    table, rows = rng.normal(3, 1, (9, 25)).astype("f"), rng.permutation(9)[:6]
    blocks, scales = [Block("a", 7, 1), Block("b", 18, 1)], np.array([2, 0.5])
    centred = (table - table[:4].mean(axis=0))[rows]
    weights, amounts = rng.normal(size=(3, 25)).astype("f"), rng.normal(size=(6, 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(codes, "_STRIP_BYTES", 4 * 9 * width)
        patch.setattr(codes, "_NARROWEST_PRODUCT", 1)
        whole = Codes.encoded_by(table.__getitem__, blocks, 9, np.arange(4))
        part = (whole.with_grams() if is_known else whole)[rows]
        assert_allclose(part.outputs(weights), centred @ weights.T, atol=1e-4)
        part.add_to(added := weights.copy(), amounts, scales)
        inverse = part.grams().inverse(scales, np.full(6, 0.1)).times(np.eye(6))
    scaled = centred * scales.repeat([7, 18])
    assert_allclose(added, weights + amounts.T @ scaled, atol=1e-4)
    assert_allclose(inverse, np.linalg.inv(scaled @ centred.T + 1 + 0.1 * np.eye(6)), atol=1e-4)


@given(st.integers(1, 4), st.sets(st.integers(0, 20), min_size=1))
def test_the_windows_that_are_spared_leave_no_footage_out(length, starts):
    windows = [list(range(start, start + length)) for start in sorted(starts)]
    kept = _covering(windows)
    assert set(chain(*kept)) == set(chain(*windows))
    assert not any(set(a) & set(c) for a, c in zip(kept[:-3], kept[2:-1], strict=True))
