"""Fitting a scene labeller to some of the described items."""

from collections.abc import Callable

import numpy as np

from streamer.analysis.channels import Codebook
from streamer.analysis.coder import thumbnail_of
from streamer.analysis.describing import DescribedItems
from streamer.arrays import Floats, Integers
from streamer.datasets.examples import examples_of
from streamer.descriptors.layouts import layouts
from streamer.jobs.scratch import ScratchFile, Stored
from streamer.learn.classifiers import fit_classifier
from streamer.learn.instances import RegionClassifier
from streamer.learn.linear import LinearClassifier
from streamer.learn.machines import KernelMachine, RidgeSpec
from streamer.learn.novelty import Novelty
from streamer.learn.places import Places
from streamer.learn.ridge import SHARD, Block, fit_and_test_ridge, fit_ridge
from streamer.tasks.scene.labeller import SceneLabeller
from streamer.tasks.scene.region_fitting import fit_regions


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
    lessons = data.lessons(chosen)
    windows = [(each.item, each.hops) for each in lessons]
    counts = [len(data.windows[item]) + len(data.copies[item]) for item in chosen]
    classes, examples = examples_of([data.items[item] for item in chosen], counts)
    some_codes, some_profile = coder.encode(next(data.summaries(coder, windows[:1])))
    profiles = np.empty((len(windows), len(some_profile)), np.float32)
    thumbnails: list[Floats | None] = [None] * len(windows)

    def encode(indices: Integers) -> Floats:
        codes = np.empty((len(indices), sum(map(len, some_codes))), np.float32)
        for row, hops in enumerate(data.summaries(coder, (windows[i] for i in indices))):
            parts, profiles[indices[row]] = coder.encode(hops)
            thumbnails[indices[row]] = thumbnail_of(hops)
            np.concatenate(parts, out=codes[row])
        return codes

    blocks = [Block(s.name, len(code), s.weight) for s, code in zip(specs, some_codes, strict=True)]
    classifier: LinearClassifier | KernelMachine
    regions: list[RegionClassifier] = []
    with ScratchFile() as scratch:
        if given is None and isinstance(data.recipe.classifier, RidgeSpec):
            # Past one shard, each shard's codes are asked for again in every sweep.
            codes_of = _kept_in(scratch, encode) if len(windows) > SHARD else encode
            classifier, held_out = fit_and_test_ridge(codes_of, examples, blocks)
            if data.recipe.moving:
                regions, trust = fit_regions(data, lessons, examples, held_out)
                same = np.eye(classifier.n_outputs, dtype=np.float32)
                adding = LinearClassifier(same, np.zeros(len(same)), {})
                classifier = classifier.scaled(trust).followed_by(adding)
        elif given is None:
            classifier = fit_classifier(data.recipe.classifier, encode, examples, blocks)
        elif len(blocks) > 1:
            rest = fit_ridge(lambda some: encode(some)[:, blocks[0].length :], examples, blocks[1:])
            classifier = given.followed_by(rest)
        else:
            classifier = given
            for first in range(0, len(windows), SHARD):
                encode(np.arange(len(windows))[first : first + SHARD])  # for the profiles
    taught = (examples.labels < len(classes)) & [not each.is_copy for each in lessons]
    novelty = Novelty.fit(profiles[taught], examples.groups[taught], len(chosen))
    pictures = [each for n in np.flatnonzero(taught) if (each := thumbnails[n]) is not None]
    places = Places.fit(layouts(np.stack(pictures))) if pictures else None
    return SceneLabeller(
        data.recipe, classes, coder.codebooks, classifier, novelty, data.network, regions, places
    )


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
