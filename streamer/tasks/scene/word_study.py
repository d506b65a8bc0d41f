"""Learning from labelled clips with an image-text network, helped by what the classes are called.

A few clips differ in many ways that have nothing to do with their classes. The directions of the
classes' descriptions, or else of their names, say which ways matter. They form one more channel,
whose weight is tuned like any other's, so names that mean nothing cost little.
"""

import math
import re
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from streamer.analysis.channels import Codebook
from streamer.analysis.coder import WindowCoder
from streamer.analysis.describing import DescribedItems
from streamer.analysis.recipe import WORDS, ChannelRecipe
from streamer.arrays import Floats, Integers
from streamer.coding.coders import MeanSpec
from streamer.datasets.examples import class_numbers
from streamer.errors import StreamerError
from streamer.jobs.job import Job
from streamer.labels import UNKNOWN, label_key
from streamer.learn.descriptions import confirmed, corrected, described
from streamer.learn.linear import LinearClassifier
from streamer.learn.report import Verdict
from streamer.tasks.scene.judging import judge_described
from streamer.tasks.scene.labeller import SceneLabeller, Words
from streamer.tasks.scene.study import SceneStudy
from streamer.tasks.scene.words import class_vectors, no_novelty
from streamer.tasks.task import Study

_MATCHES = "matches"
_CLIPS_WORTH = 5
"""Descriptions have as much say as this many clips of each class."""


def with_matches(recipe: ChannelRecipe, is_described: bool) -> ChannelRecipe:
    """Add the channel of a window's matches with the classes, as the last."""
    first, *others = (each for each in recipe.channels if each.name != _MATCHES)
    if replace(first, name=WORDS.name, weight=WORDS.weight) != WORDS:
        raise StreamerError("With the words network, the first channel must be that of `words`")
    weight = first.weight * (4 if is_described else 1)
    matches = replace(WORDS, name=_MATCHES, coder=MeanSpec(normalise="none"), weight=weight)
    return replace(recipe, channels=(first, *others, matches))


class WordStudy(Study[SceneLabeller]):
    """`words` are those of an earlier model, and `texts` are new descriptions."""

    def __init__(
        self,
        data: DescribedItems,
        job: Job,
        codebooks: list[Codebook] | None,
        words: Words | None,
        texts: dict[str, list[str]],
    ) -> None:
        super().__init__(data.items, job)
        assert data.network
        self._data, self._codebooks = data, codebooks
        labels = sorted({item.label for item in data.items} - {UNKNOWN})
        spelling = {label_key(label): label for label in labels}
        texts = texts or (words.texts if words else {})
        texts = {spelling.get(label_key(name), name): each for name, each in texts.items()}
        names = {label: [_spelled_out(label)] for label in labels}
        known = names | {name: each for name, each in texts.items() if each}
        vectors = dict(zip(known, class_vectors(known, data.network), strict=True))
        if words and list(words.texts.values()) == list(texts.values()):
            self._words: Words | None = Words(texts, words.classifier)
        else:
            rows = [vectors[name] for name in texts]
            self._words = Words(texts, described(np.stack(rows))) if texts else None
        directions = np.stack(list(vectors.values()))
        self._directions = (directions - directions.mean(axis=0)).T

    def _matches(self, chosen: list[int]) -> Codebook:
        """Matches are scaled to vary as much as the vectors do, so that the weights mean what they say."""
        data, directions = self._data, self._directions
        hops = ((item, hop) for item in chosen for hop in data.windows[item][0])
        vectors = np.concatenate([e for pair in hops if (e := data.points(*pair, 0)) is not None])
        ratio = vectors.var(axis=0).sum() / max((vectors @ directions).var(axis=0).sum(), 1e-12)
        # So wide a spread keeps the channel out of a window's profile.
        atoms, spread = np.zeros((1, directions.shape[1]), np.float32), 1e9
        return Codebook(atoms, None, directions * np.float32(math.sqrt(ratio)), spread)

    def fit(self, chosen: list[int]) -> SceneLabeller:
        data, words = self._data, self._words
        codebooks = self._codebooks or data.fit_coder(chosen).codebooks
        codebooks = [*codebooks[: len(data.recipe.channels) - 1], self._matches(chosen)]
        taught = {self.items[number].label for number in chosen} - {UNKNOWN}
        if words and (len(taught) < 2 or not taught.issuperset(words.texts)):
            return self._corrected(words, WindowCoder(data.recipe, codebooks, data.network), chosen)
        labeller = SceneStudy(data, self.job, codebooks).fit(chosen)
        if not (words and isinstance(labeller.classifier, LinearClassifier)):
            return labeller
        classifier = self._with_prior(words, labeller, labeller.classifier, chosen)
        return replace(labeller, classifier=classifier, words=words)

    def _encoded(
        self, coder: WindowCoder, chosen: list[int]
    ) -> Iterator[tuple[list[Floats], Floats]]:
        places = ((item, hops) for item in chosen for hops in self._data.windows[item])
        return map(coder.encode, self._data.summaries(coder, places))

    def _evidence(
        self, words: Words, outputs: list[str], coder: WindowCoder, chosen: list[int]
    ) -> tuple[LinearClassifier, Floats, Integers, Floats]:
        """Give the descriptions' classifier for these outputs, and the windows, labels and weights.

        An output with no description gets the logit of matching nothing.
        """
        rows = [[*words.texts, name].index(name) for name in outputs]
        prior = LinearClassifier(words.classifier.weights[rows], words.classifier.bias[rows], {})
        vectors = np.stack([codes[0] for codes, _ in self._encoded(coder, chosen)])
        counts = np.array([len(self._data.windows[number]) for number in chosen])
        labels = np.repeat([outputs.index(self.items[number].label) for number in chosen], counts)
        return prior, vectors, labels, np.repeat(1 / counts, counts)

    def _corrected(self, words: Words, coder: WindowCoder, chosen: list[int]) -> SceneLabeller:
        """Some classes have no clips, so the descriptions decide, and the clips only correct them."""
        outputs = list(class_numbers([*words.texts, *(self.items[n].label for n in chosen)]))
        best = corrected(*self._evidence(words, outputs, coder, chosen))
        codes, profile = next(self._encoded(coder, chosen))
        weights = np.pad(best.weights, ((0, 0), (0, sum(map(len, codes[1:])))))
        classifier, novelty = LinearClassifier(weights, best.bias, {}), no_novelty(len(profile))
        recipe, codebooks = coder.recipe.only_coding(), coder.codebooks
        return SceneLabeller(
            recipe, outputs[:-1], codebooks, classifier, novelty, coder.network, words=words
        )

    def _with_prior(
        self, words: Words, labeller: SceneLabeller, taught: LinearClassifier, chosen: list[int]
    ) -> LinearClassifier:
        """Average with the descriptions' own opinion, which fades as the clips grow in number."""
        outputs = [*labeller.classes, UNKNOWN][: taught.n_outputs]
        prior = confirmed(*self._evidence(words, outputs, labeller.coder, chosen))
        share = min(_CLIPS_WORTH / (_CLIPS_WORTH + len(chosen) / len(outputs)), 0.5)
        weights, bias = taught.weights * np.float32(1 - share), taught.bias * (1 - share)
        weights[:, : prior.weights.shape[1]] += share * prior.weights
        return LinearClassifier(weights, bias + share * prior.bias, taught.settings)

    def judge(self, labeller: SceneLabeller, numbers: list[int]) -> list[Verdict]:
        return judge_described(self._data, labeller, numbers)

    def close(self) -> None:
        self._data.close()


def _spelled_out(name: str) -> str:
    """`BabyCrawling` and `baby_crawling` both say `baby crawling`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w)[_-](?=\w)", " ", name)
