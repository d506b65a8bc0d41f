"""Fitting a scene labeller to some of the described items."""

from contextlib import closing

import numpy as np

from streamer.analysis.describing import DescribedItems
from streamer.datasets.examples import examples_of
from streamer.learn.classifiers import fit_classifier
from streamer.learn.instances import RegionClassifier
from streamer.learn.linear import LinearClassifier
from streamer.learn.machines import KernelMachine, RidgeSpec
from streamer.learn.novelty import Novelty
from streamer.learn.places import Places
from streamer.learn.ridge import fit_and_test_ridge, fit_ridge
from streamer.tasks.scene.coded import CodedLessons
from streamer.tasks.scene.labeller import SceneLabeller
from streamer.tasks.scene.region_fitting import MOST_CLASSES, fit_regions

_SHOWS_MOTION = 0.29
"""Seconds. With less, the regions would judge a single step, or none."""
_LEAST_SAY = 0.01
"""The whole picture keeps this much, since it must decide where the regions cannot."""


def fit_labeller(
    data: DescribedItems, chosen: list[int], given: LinearClassifier | None = None
) -> SceneLabeller:
    """Learn from the `chosen` items alone.

    A `given` classifier is used for the first channel, and only the other channels get a new one.
    """
    with closing(CodedLessons(data, chosen, chosen)) as coded:
        return fit_to_codes(data, coded, chosen, given)


def fit_to_codes(
    data: DescribedItems,
    coded: CodedLessons,
    chosen: list[int],
    given: LinearClassifier | None = None,
) -> SceneLabeller:
    """Do the same with lessons that are coded already, among which are those of the chosen items."""
    own = [coded.rows_of[item] for item in chosen]
    rows, lessons = np.concatenate(own), data.lessons(chosen)
    classes, examples = examples_of([data.items[item] for item in chosen], list(map(len, own)))
    blocks, spec = coded.blocks, data.recipe.classifier
    classifier: LinearClassifier | KernelMachine
    regions, is_by_place = list[RegionClassifier](), False
    if given is None and isinstance(spec, RidgeSpec):
        classifier, held_out = fit_and_test_ridge(coded.centred[rows], examples)
        if data.recipe.moving and len(classes) <= MOST_CLASSES:
            regions, (factors, is_by_place) = fit_regions(data, lessons, examples, held_out)
            same = np.eye(classifier.n_outputs, dtype=np.float32)
            adding = LinearClassifier(same, np.zeros(len(same)), {})
            classifier = classifier.scaled(max(factors.item(0), _LEAST_SAY)).followed_by(adding)
    elif given is None:
        classifier = fit_classifier(spec, lambda some: coded.codes(rows[some]), examples, blocks)
    elif len(blocks) > 1:
        first = blocks[0].length
        rest = fit_ridge(lambda some: coded.codes(rows[some])[:, first:], examples, blocks[1:])
        classifier = given.followed_by(rest)
    else:
        classifier = given
    taught = (examples.labels < len(classes)) & [not each.is_copy for each in lessons]
    novelty = Novelty.fit(coded.profiles[rows[taught]], examples.groups[taught], len(chosen))
    places = None if coded.layouts is None else Places.fit(coded.layouts[rows[taught]])
    codebooks = coded.coder.codebooks
    return SceneLabeller(
        data.recipe,
        classes,
        codebooks,
        classifier,
        novelty,
        data.network,
        regions,
        places,
        is_by_place=is_by_place,
        least_seconds=min(_SHOWS_MOTION, *(each for item in chosen for each in data.seconds[item])),
    )
