"""Scene models from descriptions, with unlabelled footage or with none."""

import logging
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from streamer.analysis.channels import Codebook
from streamer.analysis.describing import DescribedItems
from streamer.analysis.recipe import WORDS, ChannelRecipe
from streamer.arrays import Floats
from streamer.coding.vlad import unit
from streamer.datasets.excerpts import spread_excerpts
from streamer.datasets.items import Item, load_items
from streamer.deep.network import SceneNetwork
from streamer.errors import StreamerError
from streamer.jobs.job import Job
from streamer.labels import BACKGROUND, UNKNOWN, label_key
from streamer.learn.descriptions import adapted, beyond_ordinary, described
from streamer.learn.novelty import Novelty
from streamer.tasks.scene.labeller import SceneLabeller, Words
from streamer.tasks.task import Options
from streamer.userfiles import file_errors
from streamer.video.folders import MEDIA_SUFFIXES, media_files, subfolders

log = logging.getLogger(__name__)

_LEAST_WINDOWS = 8
_UNLABELLED = "unlabelled footage"


def class_vectors(texts: dict[str, list[str]], network: SceneNetwork) -> Floats:
    """Give the mean vector of each class's descriptions, or zeros for a class that has none."""
    from streamer.deep.texts import TextReader  # needs an extra

    reader = TextReader(network.spec.backbone, network.origin)
    nothing = np.zeros(network.lengths["mean"], np.float32)
    means = [reader.vectors(each).mean(axis=0) if each else nothing for each in texts.values()]
    return unit(np.stack(means))


def unlabelled_items(data: Path, options: Options) -> list[Item] | None:
    """List the footage at a path, or give None if it has labels that name a described class."""
    names = {label_key(name) for name in [*options.words, BACKGROUND]}
    with file_errors(data):
        data.stat()
        table = data / "index.csv" if data.is_dir() else data
        if table.is_file() and table.suffix.lower() not in MEDIA_SUFFIXES:
            items = load_items(table, unlabelled=_UNLABELLED)
            labels = {item.label for item in items} - {_UNLABELLED}
        else:
            items = [
                Item(path, "", "") for path in (media_files(data) if data.is_dir() else [data])
            ]
            labels = {each.name for each in subfolders(data)} if data.is_dir() else set()
    if not names.isdisjoint(map(label_key, labels)):
        return None
    if labels:
        log.info("%s: names none of the described classes, so it is taken as unlabelled", data)
    return items


def from_words(
    recipe: ChannelRecipe,
    network: SceneNetwork,
    items: list[Item] | None,
    options: Options,
    job: Job,
) -> SceneLabeller:
    """Make a labeller that has seen no label. `items` are unlabelled footage of its camera."""
    if items is not None and options.background:
        raise StreamerError("Give --words unlabelled footage or --background, and not both")
    if options.codebook or options.untrimmed:
        raise StreamerError("--codebook and --untrimmed need labelled clips")
    recipe = replace(recipe.only_coding(), network=network.spec, channels=(WORDS,))
    texts = dict(sorted((({BACKGROUND: []} if options.background else {}) | options.words).items()))
    vectors, classifier = class_vectors(texts, network), None
    if path := options.background:
        files = media_files(path) if path.is_dir() else [path]
        windows = _windows([Item(each, "", "") for each in files], recipe, network, options, job)
        classifier = beyond_ordinary(vectors, windows, list(texts).index(BACKGROUND))
    elif items is not None:
        windows = _windows(items, recipe, network, options, job)
        if not (classifier := adapted(vectors, windows)):
            log.warning(
                "The footage shows only one of the described things, so it cannot adapt the model. "
                "If it is ordinary footage, give it with --background."
            )
    classifier = classifier or described(vectors)
    classifier.bias[-1] /= recipe.tolerance
    if items is not None:
        found = Counter(classifier.probabilities(windows).argmax(axis=1).tolist())
        shares = (
            f"{name} {found[n] / len(windows):.0%}" for n, name in enumerate([*texts, UNKNOWN])
        )
        log.info("It labels the footage: %s", ", ".join(shares))
        if unseen := [name for number, name in enumerate(texts) if not found[number]]:
            log.warning("If it does show %s, label a few clips of each class", " or ".join(unseen))
    length = network.lengths["mean"]
    codebook = Codebook(np.zeros((1, length), np.float32), None, None, 1.0)
    words = Words(texts, classifier)
    return SceneLabeller(
        recipe, list(texts), [codebook], classifier, no_novelty(length), network, words=words
    )


def no_novelty(length: int) -> Novelty:
    """Descriptions hold in any place, so no profile of this length is strange."""
    return Novelty(np.zeros(length, np.float32), np.zeros((1, length), np.float32), 1e9)


def _windows(
    items: list[Item], recipe: ChannelRecipe, network: SceneNetwork, options: Options, job: Job
) -> Floats:
    """Give the vectors of some hundreds of windows from all over the items."""
    items = [item._replace(crop=item.crop or options.crop) for item in items]
    excerpts = spread_excerpts(items, recipe.window + recipe.hop, job.progress.fault)
    with closing(DescribedItems.read(excerpts, recipe, network, job, job.cache)) as data:
        places = [(item, hops) for item, each in enumerate(data.windows) for hops in each]
        if len(places) < _LEAST_WINDOWS:
            raise StreamerError("Too little of the footage can be read; give half a minute or more")
        coder = data.fit_coder(list(range(len(data.items))))
        return np.stack([coder.encode(hops)[0][0] for hops in data.summaries(coder, places)])
