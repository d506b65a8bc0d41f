"""`train --finetune`: a model whose network is learned end to end from the user's clips."""

import hashlib
import logging
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from streamer.analysis.recipe import ChannelSpec, Recipe, network_view
from streamer.arrays import Integers, Pixels
from streamer.coding.coders import MeanSpec
from streamer.datasets.items import Item
from streamer.datasets.reading import Reservoir, sampled_footage
from streamer.datasets.splits import held_out_splits
from streamer.deep.devices import choose_device
from streamer.deep.network import Network
from streamer.deep.spec import NetworkSpec
from streamer.descriptors.sequences import DeepFeatures
from streamer.errors import InputError, StreamerError
from streamer.jobs.progress import Progress
from streamer.jobs.scratch import ScratchFile
from streamer.jobs.workers import Workers
from streamer.learn.calibration import calibrate
from streamer.learn.linear import LinearClassifier
from streamer.learn.report import Verdict
from streamer.tasks.scene.describing import DescribedItems
from streamer.tasks.scene.fitting import class_numbers, fit_labeller
from streamer.tasks.scene.judging import judge_described
from streamer.tasks.scene.labeller import SceneLabeller
from streamer.training.plan import Lesson
from streamer.video.hops import Hop

log = logging.getLogger(__name__)

_SOFTEST = 10
"""The most that tempering may divide the logits by."""
_FRAME_BUDGET = 1500
_LEAST_PER_ITEM, _MOST_PER_ITEM = 2, 50


def fine_tune(
    items: list[Item], lesson: Lesson, workers: Workers, progress: Progress
) -> tuple[SceneLabeller, list[Verdict]]:
    """A run is too dear to repeat for every fold, so only the first is held out, and stays out."""
    assert lesson.tuning and isinstance(lesson.recipe, Recipe) and lesson.recipe.network
    held = {items[n] for split in held_out_splits(items)[:1] for n in split.test}
    items = [
        item._replace(is_test=item in held) for item in items if item in held or not item.is_test
    ]
    taught = [item for item in items if not item.is_test]
    network, tuned = _tune_network(taught, lesson.recipe.network, *lesson.tuning, workers, progress)
    with DescribedItems(
        items, _tuned_recipe(lesson.recipe, network), network, workers, progress
    ) as data:
        train, test = (
            [n for n, item in enumerate(data.items) if item.is_test == side]
            for side in (False, True)
        )
        return _tuned_labeller(data, train, test, tuned)


def _tune_network(
    items: list[Item],
    spec: NetworkSpec,
    epochs: int,
    checkpoint: Path,
    workers: Workers,
    progress: Progress,
) -> tuple[Network, LinearClassifier]:
    from streamer.deep.finetuning import FineTuner

    quota = min(max(_FRAME_BUDGET // len(items), _LEAST_PER_ITEM), _MOST_PER_ITEM)
    digest = hashlib.sha256(msgspec.json.encode([spec, epochs]))
    with ScratchFile() as scratch:
        stored, names = [], []
        with progress.stage("Reading frames", len(items)) as advance:
            for item, frames in zip(
                items, workers.map(partial(_some_frames, spec, quota), items), strict=True
            ):
                for frame in frames:
                    digest.update(item.label.encode() + frame.tobytes())
                    stored.append(scratch.write(frame))
                    names.append(item.label)
                advance(1)

        def read(indices: Integers) -> Pixels:
            return np.stack([scratch.read(stored[index]) for index in indices])

        numbers = class_numbers(names)
        if len(numbers) < 3:
            raise StreamerError("Clips of fewer than two classes can be read")
        tuner = FineTuner(spec, read, np.array([numbers[name] for name in names]), choose_device())
        with progress.stage("Fine-tuning", tuner.steps(epochs)) as advance:
            tuner.run(epochs, checkpoint, digest.hexdigest(), advance)
    network, classifier = tuner.export()
    log.info("Learned θ = %.3f, α = %.3f", network.spec.theta, network.spec.alpha)
    return network, classifier


def _some_frames(spec: NetworkSpec, quota: int, item: Item) -> list[Pixels]:
    view, drawn = network_view(spec), Reservoir[Pixels](quota)
    try:
        for footage in sampled_footage(item, {1 / view.rate: {view}}, quota, 1.0):
            if isinstance(footage, Hop):
                drawn.offer(footage.slab(view).frames[0])
    except InputError:
        return []  # named later, when the items are described
    return drawn.kept()


def _tuned_recipe(recipe: Recipe, network: Network) -> Recipe:
    """The recipe's cube channels, after the one channel that the tuned classifier reads."""
    tuned = ChannelSpec(
        name="deepkspd",
        descriptor=DeepFeatures(),
        metric="euclid",
        coder=MeanSpec(normalise="none"),
    )
    cubes = (each for each in recipe.channels if not isinstance(each.descriptor, DeepFeatures))
    return msgspec.structs.replace(recipe, network=network.spec, channels=(tuned, *cubes))


def _tuned_labeller(
    data: DescribedItems, train: list[int], test: list[int], tuned: LinearClassifier
) -> tuple[SceneLabeller, list[Verdict]]:
    """The tuned logits are added to the cube channels', and tempered on the held-out items.

    The network has seen the training items, so no classifier can be fitted to their deep features.
    """
    labeller = fit_labeller(data, train, given=tuned)
    if not test:
        return labeller, []
    verdicts = judge_described(data, labeller, test)
    assert isinstance(labeller.classifier, LinearClassifier)
    if tested := [each for each in verdicts if each.label in labeller.classes]:
        outputs = (
            np.log([np.maximum(each.scores.mean(axis=0), 1e-30) for each in tested]) / _SOFTEST
        )
        labels = np.array([labeller.classes.index(each.label) for each in tested])
        sharpness = calibrate(outputs, labels, np.ones(len(labels)), np.zeros(outputs.shape[1]))[
            0
        ].sharpness
        labeller = msgspec.structs.replace(
            labeller, classifier=labeller.classifier.scaled(sharpness / _SOFTEST)
        )
    return labeller, judge_described(data, labeller, test)
