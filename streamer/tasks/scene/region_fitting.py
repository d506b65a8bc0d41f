"""Fitting the classifiers of moving regions, and weighing them against that of the whole picture."""

import msgspec
import numpy as np

from streamer.analysis.describing import DescribedItems, Window
from streamer.arrays import Floats, Integers
from streamer.descriptors.regions import BOX, lasting_motion
from streamer.learn.instances import RegionClassifier, fit_region_classifier, pooled
from streamer.learn.ridge import Examples
from streamer.learn.stacking import Trust, trusts

MOST_CLASSES = 30
"""The cost grows with the classes, and with more there would be too few hops for each."""
_MOST_HOPS, _MOST_SCORES = 1500, 15_000
"""The second bounds the hops times the classes."""


def fit_regions(
    data: DescribedItems, windows: list[Window], examples: Examples, whole: Floats
) -> tuple[list[RegionClassifier], Trust]:
    """Give the classifiers, and how far they and the whole picture are to be trusted.

    `whole` holds those logits for each window as they were when it was held out, or else NaN. One
    classifier reads only how a region keeps moving, which carries over to other places. The other
    reads how it moves and looks in one hop, which finds an event from fewer clips.
    """
    numbers, owners = _chosen_hops(windows, examples)
    regions = {key: data.regions(*key) for key in owners}
    by_window = [[(windows[n].item, hop) for hop in windows[n].hops] for n in numbers]
    lasting = np.concatenate([lasting_motion([regions[key] for key in keys]) for keys in by_window])
    sizes = np.array([sum(len(regions[key]) for key in keys) for keys in by_window])
    starts = sizes.cumsum() - sizes
    # Motion is alike in any light, and noise may drown the very event that a copy is labelled with.
    is_real = np.array([not windows[n].is_copy for n in numbers])
    of_motion, scores = fit_region_classifier(lasting, sizes, examples[numbers], is_real)
    motion_logits, _ = pooled(scores, lasting[:, 0], starts)

    rows, counts = (
        np.concatenate(list(regions.values())),
        np.array(list(map(len, regions.values()))),
    )
    of_hops = examples[np.array(list(owners.values()))]
    of_looks, scores = fit_region_classifier(rows[:, : BOX.start], counts, of_hops)
    rows_of = dict(zip(owners, np.split(np.arange(len(rows)), counts.cumsum()[:-1]), strict=True))
    order = np.concatenate([rows_of[key] for keys in by_window for key in keys])
    look_logits, _ = pooled(scores[order], rows[order, 0], starts)

    classifiers = msgspec.structs.replace(of_motion, is_lasting=True), of_looks
    logits = np.stack([whole[numbers], motion_logits, look_logits])
    tested = is_real & np.isfinite(logits).all(axis=(0, 2))
    trust = trusts(logits[:, tested], examples[numbers[tested]])
    pairs = zip(classifiers, trust.factors[1:].tolist(), strict=True)
    return [msgspec.structs.replace(each, trust=factor) for each, factor in pairs], trust


def _chosen_hops(
    windows: list[Window], examples: Examples
) -> tuple[Integers, dict[tuple[int, int], int]]:
    """Take windows from the classes in turn, and within a class from its items in turn.

    The results are their numbers, and for each of their hops, by item and hop, one such number.
    """
    shuffled = np.random.default_rng(0).permutation(len(windows))
    by_item = shuffled[np.argsort(_turns(examples.items[shuffled]), kind="stable")]
    in_turn = by_item[np.argsort(_turns(examples.labels[by_item]), kind="stable")]
    numbers, owners = list[int](), dict[tuple[int, int], int]()
    most = min(_MOST_HOPS, _MOST_SCORES // (n_classes := examples.labels.max() + 1))
    for number in in_turn.tolist():
        if len(owners) >= most and len(numbers) >= n_classes:
            break
        numbers.append(number)
        owners |= {(windows[number].item, hop): number for hop in windows[number].hops}
    return np.array(numbers), owners


def _turns(values: Integers) -> Integers:
    """Count, for each value, the equal ones before it."""
    order = np.argsort(values, kind="stable")
    turns = np.empty_like(order)
    turns[order] = np.arange(len(order)) - np.searchsorted(values[order], values[order])
    return turns
