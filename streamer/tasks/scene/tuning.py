"""`train --finetune`: a model whose network is learned end to end from the user's clips."""

import hashlib
import logging
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from streamer.analysis.describing import DescribedItems
from streamer.analysis.labeller import TUNED_CHANNEL
from streamer.analysis.networks import network_view
from streamer.analysis.recipe import ChannelRecipe, ChannelSpec
from streamer.arrays import Integers, Pixels
from streamer.coding.coders import MeanSpec
from streamer.datasets.examples import class_numbers
from streamer.datasets.items import Item
from streamer.datasets.reading import Reservoir, sampled_footage
from streamer.datasets.splits import Split, held_out_splits
from streamer.deep.devices import choose_device
from streamer.deep.network import SceneNetwork
from streamer.deep.spec import NetworkSpec
from streamer.descriptors.sequences import DeepFeatures
from streamer.errors import InputError, StreamerError
from streamer.jobs.job import Job
from streamer.jobs.scratch import ScratchFile
from streamer.learn.calibration import calibrate
from streamer.learn.linear import LinearClassifier
from streamer.learn.report import Verdict
from streamer.tasks.scene.fitting import fit_labeller
from streamer.tasks.scene.judging import judge_described
from streamer.tasks.scene.labeller import SceneLabeller
from streamer.tasks.task import Options, Study
from streamer.video.hops import Hop

log = logging.getLogger(__name__)

_SOFTEST = 10
"""The most that tempering may divide the logits by."""
_EPOCHS = 4
_FRAME_BUDGET = 1500
_LEAST_PER_ITEM, _MOST_PER_ITEM = 2, 50


class _TunedStudy(Study[SceneLabeller]):
    """Its network has already learned from all the items but the tests, so it has only one split."""

    def __init__(self, data: DescribedItems, job: Job, tuned: LinearClassifier) -> None:
        super().__init__(data.items, job)
        self._data, self._tuned = data, tuned
        self._tests = [number for number, item in enumerate(data.items) if item.is_test]

    def splits(self, least_classes: int) -> list[Split]:
        return super().splits(least_classes) if self._tests else []

    def fit(self, chosen: list[int]) -> SceneLabeller:
        """Add the tuned logits to those of the cube channels, and temper them on the tests.

        The network has seen the training items, so no classifier can be fitted to their deep features.
        """
        labeller = fit_labeller(self._data, chosen, given=self._tuned)
        return _tempered(labeller, self.judge(labeller, self._tests)) if self._tests else labeller

    def judge(self, labeller: SceneLabeller, numbers: list[int]) -> list[Verdict]:
        return judge_described(self._data, labeller, numbers)

    def close(self) -> None:
        self._data.close()


def tuned_study(
    items: list[Item], recipe: ChannelRecipe, options: Options, job: Job
) -> Study[SceneLabeller]:
    """Tuning costs too much to repeat for every fold, so only the first is held out, and stays out."""
    assert recipe.network and options.checkpoint
    held = {items[n] for split in held_out_splits(items)[:1] for n in split.test}
    items = [
        item._replace(is_test=item in held) for item in items if item in held or not item.is_test
    ]
    taught = [item for item in items if not item.is_test]
    epochs = _EPOCHS if options.epochs is None else options.epochs
    network, tuned = _tune_network(taught, recipe.network, epochs, options.checkpoint, job)
    data = DescribedItems.read(items, _tuned_recipe(recipe, network), network, job)
    return _TunedStudy(data, job, tuned)


def _tune_network(
    items: list[Item],
    spec: NetworkSpec,
    epochs: int,
    checkpoint: Path,
    job: Job,
) -> tuple[SceneNetwork, LinearClassifier]:
    from streamer.deep.finetuning import FineTuner

    quota = min(max(_FRAME_BUDGET // len(items), _LEAST_PER_ITEM), _MOST_PER_ITEM)
    digest = hashlib.sha256(msgspec.json.encode([spec, epochs]))
    with ScratchFile() as scratch:
        stored, names = [], []
        for item, frames in job.each("Reading frames", partial(_some_frames, spec, quota), items):
            for frame in frames:
                digest.update(item.label.encode() + frame.tobytes())
                stored.append(scratch.write(frame))
                names.append(item.label)

        def read(indices: Integers) -> Pixels:
            return np.stack([scratch.read(stored[index]) for index in indices])

        numbers = class_numbers(names)
        if len(numbers) < 3:
            raise StreamerError("Clips of fewer than two classes can be read")
        tuner = FineTuner(
            spec,
            read,
            np.array([numbers[name] for name in names]),
            choose_device(job.runtime.device),
        )
        with job.progress.stage("Fine-tuning", tuner.steps(epochs)) as advance:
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


def _tuned_recipe(recipe: ChannelRecipe, network: SceneNetwork) -> ChannelRecipe:
    """The recipe's cube channels, after the one channel that the tuned classifier reads."""
    tuned = ChannelSpec(
        name=TUNED_CHANNEL,
        descriptor=DeepFeatures(),
        metric="euclid",
        coder=MeanSpec(normalise="none"),
    )
    cubes = (each for each in recipe.channels if not isinstance(each.descriptor, DeepFeatures))
    return msgspec.structs.replace(
        recipe, network=network.spec, channels=(tuned, *cubes), moving=None
    )


def _tempered(labeller: SceneLabeller, verdicts: list[Verdict]) -> SceneLabeller:
    """Scale the logits so that the scores are calibrated on these verdicts."""
    if not (tested := [each for each in verdicts if each.label in labeller.classes]):
        return labeller
    assert isinstance(labeller.classifier, LinearClassifier)
    outputs = np.log([np.maximum(each.scores.mean(axis=0), 1e-30) for each in tested]) / _SOFTEST
    labels = np.array([labeller.classes.index(each.label) for each in tested])
    found, _ = calibrate(outputs, labels, np.ones(len(labels)), np.zeros(outputs.shape[1]))
    classifier = labeller.classifier.scaled(found.sharpness / _SOFTEST)
    return msgspec.structs.replace(labeller, classifier=classifier)
