"""Fitting a scene labeller to some of the described items."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import numpy as np

from streamer.analysis.channels import Channel, Codebook
from streamer.arrays import Floats, Integers
from streamer.datasets.items import Item
from streamer.jobs.scratch import ScratchFile, Stored
from streamer.labels import UNKNOWN
from streamer.learn.classifiers import fit_classifier
from streamer.learn.linear import LinearClassifier
from streamer.learn.machines import RidgeSpec
from streamer.learn.novelty import Novelty
from streamer.learn.ridge import SHARD, Block, Examples, fit_ridge
from streamer.tasks.scene.describing import DescribedItems
from streamer.tasks.scene.labeller import Encoder, HopSummaries, SceneLabeller

_POINTS_PER_ATOM = 400
_MOST_SAMPLED_HOPS = 1000


def class_numbers(labels: Iterable[str]) -> dict[str, int]:
    """A classifier's outputs: the classes in order, and then `unknown`."""
    return {
        label: number for number, label in enumerate([*sorted(set(labels) - {UNKNOWN}), UNKNOWN])
    }


def examples_of(items: list[Item], window_counts: list[int]) -> tuple[list[str], Examples]:
    """The classes, and an example for each window."""
    numbers = class_numbers(item.label for item in items)
    owners = np.repeat(np.arange(len(items)), window_counts)
    labels = np.array([numbers[item.label] for item in items])
    groups = np.unique([item.group for item in items], return_inverse=True)[1]
    return list(numbers)[:-1], Examples(labels[owners], owners, groups[owners])


def fit_encoder(
    data: DescribedItems, chosen: list[int], codebooks: list[Codebook] | None
) -> Encoder:
    specs, rng = data.recipe.channels, np.random.default_rng(0)
    if codebooks:
        return Encoder(list(map(Channel, specs, codebooks)))
    return Encoder(
        [Channel.fit(spec, _sample(data, chosen, n, rng), rng) for n, spec in enumerate(specs)]
    )


def fit_labeller(
    data: DescribedItems,
    chosen: list[int],
    codebooks: list[Codebook] | None = None,
    given: LinearClassifier | None = None,
) -> SceneLabeller:
    """Everything is learned from the `chosen` items alone.

    Nothing is learned of any `codebooks`, nor for the first channel if its classifier is `given`.
    """
    specs = data.recipe.channels
    encoder = fit_encoder(data, chosen, codebooks)
    windows = [(item, window) for item in chosen for window in data.windows[item]]
    classes, examples = examples_of(
        [data.items[item] for item in chosen], [len(data.windows[item]) for item in chosen]
    )
    some_codes, some_profile = encoder.encode(next(summaries(data, encoder, windows[:1])))
    profiles = np.empty((len(windows), len(some_profile)), np.float32)

    def encode(indices: Integers) -> Floats:
        codes = np.empty((len(indices), sum(map(len, some_codes))), np.float32)
        for row, hops in enumerate(summaries(data, encoder, (windows[i] for i in indices))):
            parts, profiles[indices[row]] = encoder.encode(hops)
            np.concatenate(parts, out=codes[row])
        return codes

    blocks = [Block(s.name, len(code), s.weight) for s, code in zip(specs, some_codes, strict=True)]
    with ScratchFile() as scratch:
        if given is None:
            # Past one shard, each shard's codes are asked for again in every sweep.
            is_swept = len(windows) > SHARD and isinstance(data.recipe.classifier, RidgeSpec)
            codes_of = _kept_in(scratch, encode) if is_swept else encode
            classifier = fit_classifier(data.recipe.classifier, codes_of, examples, blocks)
        elif len(blocks) > 1:
            rest = fit_ridge(lambda some: encode(some)[:, blocks[0].length :], examples, blocks[1:])
            classifier = given.followed_by(rest)
        else:
            classifier = given
            for first in range(0, len(windows), SHARD):
                encode(np.arange(len(windows))[first : first + SHARD])  # for the profiles
    taught = examples.labels < len(classes)
    novelty = Novelty.fit(profiles[taught], examples.groups[taught])
    codebooks = [each.codebook for each in encoder.channels]
    return SceneLabeller(data.recipe, classes, codebooks, classifier, novelty, data.network)


def _kept_in(
    scratch: ScratchFile, encode: Callable[[Integers], Floats]
) -> Callable[[Integers], Floats]:
    kept: dict[bytes, Stored] = {}

    def codes_of(indices: Integers) -> Floats:
        if (key := indices.tobytes()) in kept:
            return scratch.read(kept[key])
        kept[key] = scratch.write(codes := encode(indices))
        return codes

    return codes_of


def summaries(
    data: DescribedItems, encoder: Encoder, windows: Iterable[tuple[int, list[int]]]
) -> Iterator[list[HopSummaries]]:
    @lru_cache(data.recipe.hops_per_window + 1)  # neighbouring windows share their hops
    def summarise(item: int, hop: int) -> HopSummaries:
        return encoder.summarise(data.hop(item, hop))

    return ([summarise(item, hop) for hop in hops] for item, hops in windows)


def _sample(
    data: DescribedItems, chosen: list[int], channel: int, rng: np.random.Generator
) -> Floats:
    """Points to learn a codebook from, equally many from each item."""
    wanted = _POINTS_PER_ATOM * max(data.recipe.channels[channel].coder.atoms, 8)
    items = rng.permutation(chosen)[:_MOST_SAMPLED_HOPS]
    hops_each = max(_MOST_SAMPLED_HOPS // 4 // len(items), 1)
    parts = []
    for item in items:
        found = (data.points(item, hop, channel) for hop in rng.permutation(data.hop_count(item)))
        hops = [
            points
            for points, _ in zip(
                (p for p in found if p is not None), range(hops_each), strict=False
            )
        ]
        pool = np.concatenate(hops)
        parts.append(pool[rng.permutation(len(pool))[: math.ceil(wanted / len(items))]])
    return np.concatenate(parts)
