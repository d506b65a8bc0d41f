"""Learning from labelled clips with an image-text network, helped by what the classes are called.

A few clips differ in many ways that have nothing to do with their classes. The directions of the
classes' descriptions, or else of their names, say which ways matter. They form one more channel,
whose weight is tuned like any other's, so names that mean nothing cost little.
"""

import re
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from streamer.analysis.channels import Codebook
from streamer.analysis.coder import WindowCoder
from streamer.analysis.describing import DescribedItems
from streamer.analysis.recipe import WORDS, ChannelRecipe
from streamer.arrays import Floats
from streamer.coding.coders import MeanSpec
from streamer.datasets.examples import class_numbers, examples_of
from streamer.errors import StreamerError
from streamer.jobs.job import Job
from streamer.labels import UNKNOWN, label_key
from streamer.learn.descriptions import corrected, described
from streamer.learn.linear import LinearClassifier
from streamer.learn.report import Verdict
from streamer.tasks.scene.judging import judge_described
from streamer.tasks.scene.labeller import SceneLabeller, Words
from streamer.tasks.scene.study import SceneStudy
from streamer.tasks.scene.words import class_vectors, no_novelty
from streamer.tasks.task import Study

_MATCHES = "matches"
_MAGNIFIED = 1000
"""Matches differ in the second decimal, and a channel that varies so little would be passed over."""
_PRIOR = 6.0
"""The spread of the descriptions' own logits, beside one clip of each class."""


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
        projection = _MAGNIFIED * (directions - directions.mean(axis=0)).T
        self._matches = Codebook(np.zeros((1, len(directions)), np.float32), None, projection, 1e9)

    def fit(self, chosen: list[int]) -> SceneLabeller:
        data, words = self._data, self._words
        codebooks = self._codebooks or data.fit_coder(chosen).codebooks
        codebooks = [*codebooks[: len(data.recipe.channels) - 1], self._matches]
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

    def _vectors(self, coder: WindowCoder, chosen: list[int]) -> Floats:
        return np.stack([codes[0] for codes, _ in self._encoded(coder, chosen)])

    def _corrected(self, words: Words, coder: WindowCoder, chosen: list[int]) -> SceneLabeller:
        """Some classes have no clips, so the descriptions decide, and the clips only correct them."""
        items = [self.items[number] for number in chosen]
        numbers = class_numbers([*words.texts, *(item.label for item in items)])
        rows = [[*words.texts, name].index(name) for name in numbers]  # new ones match nothing
        prior = LinearClassifier(words.classifier.weights[rows], words.classifier.bias[rows], {})
        _, examples = examples_of(items, [len(self._data.windows[number]) for number in chosen])
        labels = np.array([numbers[item.label] for item in items])[examples.items]
        some_codes, profile = next(self._encoded(coder, chosen))
        length = prior.weights.shape[1]
        best = corrected(prior, self._vectors(coder, chosen), labels, examples.item_weights)
        weights = np.pad(best.weights, ((0, 0), (0, sum(map(len, some_codes)) - length)))
        classifier, classes = LinearClassifier(weights, best.bias, {}), list(numbers)[:-1]
        novelty = no_novelty(len(profile))
        return SceneLabeller(
            coder.recipe, classes, coder.codebooks, classifier, novelty, coder.network, words=words
        )

    def _with_prior(
        self, words: Words, labeller: SceneLabeller, taught: LinearClassifier, chosen: list[int]
    ) -> LinearClassifier:
        """Add the descriptions' own opinion, which fades as the clips grow in number."""
        own, length = words.classifier.weights[:-1], words.classifier.weights.shape[1]
        rows = [labeller.classes.index(name) for name in words.texts]
        vectors = self._vectors(labeller.coder, chosen)
        contrasts = own - own.mean(axis=0)
        if not (spread := (vectors @ contrasts.T).std(axis=0).mean()):
            return taught
        clips_each = len(chosen) / len(labeller.classes)
        contrasts *= _PRIOR / clips_each / spread
        weights, bias = taught.weights.copy(), taught.bias.copy()
        weights[rows, :length] += contrasts
        bias[rows] -= contrasts @ vectors.mean(axis=0)
        return LinearClassifier(weights, bias, taught.settings)

    def judge(self, labeller: SceneLabeller, numbers: list[int]) -> list[Verdict]:
        return judge_described(self._data, labeller, numbers)

    def close(self) -> None:
        self._data.close()


def _spelled_out(name: str) -> str:
    """`BabyCrawling` and `baby_crawling` both say `baby crawling`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w)[_-](?=\w)", " ", name)
