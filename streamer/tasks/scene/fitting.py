"""Fitting a scene labeller to some of the described items."""

from collections.abc import Callable

import numpy as np

from streamer.analysis.channels import Codebook
from streamer.analysis.describing import DescribedItems
from streamer.arrays import Floats, Integers
from streamer.datasets.examples import examples_of
from streamer.jobs.scratch import ScratchFile, Stored
from streamer.learn.classifiers import fit_classifier
from streamer.learn.linear import LinearClassifier
from streamer.learn.machines import RidgeSpec
from streamer.learn.novelty import Novelty
from streamer.learn.ridge import SHARD, Block, fit_ridge
from streamer.tasks.scene.labeller import SceneLabeller


def fit_labeller(
    data: DescribedItems,
    chosen: list[int],
    codebooks: list[Codebook] | None = None,
    given: LinearClassifier | None = None,
) -> SceneLabeller:
    """Learn from the `chosen` items alone.

    Any `codebooks` are used as they are. A `given` classifier is used for the first channel, and
    only the other channels get a new one.
    """
    specs = data.recipe.channels
    coder = data.fit_coder(chosen, codebooks)
    windows = [(item, window) for item in chosen for window in data.windows[item]]
    classes, examples = examples_of(
        [data.items[item] for item in chosen], [len(data.windows[item]) for item in chosen]
    )
    some_codes, some_profile = coder.encode(next(data.summaries(coder, windows[:1])))
    profiles = np.empty((len(windows), len(some_profile)), np.float32)

    def encode(indices: Integers) -> Floats:
        codes = np.empty((len(indices), sum(map(len, some_codes))), np.float32)
        for row, hops in enumerate(data.summaries(coder, (windows[i] for i in indices))):
            parts, profiles[indices[row]] = coder.encode(hops)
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
    return SceneLabeller(data.recipe, classes, coder.codebooks, classifier, novelty, data.network)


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
