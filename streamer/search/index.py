"""Making an index's coder from the archive itself, and opening an index to add to it."""

import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from streamer.analysis.channels import Codebook
from streamer.analysis.coder import WindowCoder
from streamer.analysis.describing import DescribedItems
from streamer.analysis.networks import network_of
from streamer.analysis.recipe import WORDS, ChannelRecipe
from streamer.container import load_container, save_container
from streamer.datasets.excerpts import spread_excerpts
from streamer.datasets.items import Item
from streamer.deep.network import SceneNetwork
from streamer.errors import InputError, StreamerError
from streamer.jobs.job import Job
from streamer.jobs.progress import Unheard
from streamer.search.coder import IndexCoder
from streamer.search.store import CODER_FILE, STORE_FILE, IndexStore, open_store
from streamer.tasks.recipes import load_recipe
from streamer.userfiles import editing, file_errors

_FORMAT, _VERSION = "streamer index", 3
"""Earlier versions are the same, but for keys that have defaults. They cannot be for words."""
_DEFAULT_RECIPE = "fast"
_MOST_WINDOWS = 1000


class _CoderFile(msgspec.Struct, kw_only=True):
    format: str = _FORMAT
    version: int = _VERSION
    indexer: IndexCoder


def load_coder(folder: Path) -> IndexCoder:
    return load_container(folder / CODER_FILE, _CoderFile, _FORMAT, _VERSION).indexer


class IndexPlan:
    """An index that has been checked against the options, but not yet made or touched.

    A new index borrows the codebooks of the first of the `lenders`, unless a recipe is named.
    """

    def __init__(
        self,
        folder: Path,
        recipe: str | None,
        lenders: Sequence[WindowCoder],
        backbone: str | None = None,
    ) -> None:
        self._folder, self._named = folder, recipe
        self._lender = lenders[0] if lenders and not recipe else None
        chosen = self._lender.recipe if self._lender else load_recipe(recipe or _DEFAULT_RECIPE)
        if not isinstance(chosen, ChannelRecipe):
            raise StreamerError(f"{recipe}: an index needs a recipe with scene channels")
        if backbone and not (recipe and chosen.network):
            raise StreamerError("--backbone needs a --recipe with a network")
        self._recipe = chosen.with_backbone(backbone).only_coding()
        if chosen.sees_words:
            self._recipe = msgspec.structs.replace(self._recipe, channels=(WORDS,))
        existing = self._existing()
        used = existing.recipe if existing else chosen
        self.has_network, self.takes_words = used.network is not None, used.sees_words

    def _existing(self) -> IndexCoder | None:
        if not (self._folder / CODER_FILE).exists():
            if (self._folder / STORE_FILE).exists():
                advice = "put it back, or delete the folder to index afresh"
                raise StreamerError(f"{self._folder}: has lost its {CODER_FILE}; {advice}")
            return None
        coder = load_coder(self._folder)
        if self._named and not self._recipe.describes_like(coder.recipe):
            raise StreamerError(f"{self._folder}: was made with another recipe than {self._named}")
        return coder

    @contextmanager
    def opened(self, files: list[Path], job: Job) -> Iterator[tuple[IndexCoder, IndexStore]]:
        """Open the index, first learning its coder from `files` if it is new."""
        with file_errors(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            # Codes of two coders cannot be compared, so a second run waits for the first one's.
            with editing(path := self._folder / CODER_FILE):
                if (coder := self._existing()) is None:
                    coder = self._fit(files, replace(job, progress=Unheard()))
                    save_container(path, _CoderFile(indexer=coder))
                store = stack.enter_context(open_store(self._folder, True, coder.vocabulary))
            yield coder, store

    def _fit(self, files: list[Path], job: Job) -> IndexCoder:
        lender, recipe = self._lender, self._recipe
        network: SceneNetwork | None = lender.network if lender else network_of(recipe.network)
        if network and recipe.sees_words:
            return IndexCoder.for_words(recipe, network)
        codebooks: list[Codebook] | None = lender.codebooks if lender else None
        items = [Item(path, "", "") for path in files]
        excerpts = spread_excerpts(items, recipe.window + recipe.hop, job.progress.fault)
        with closing(DescribedItems.read(excerpts, recipe, network, job)) as data:
            if not data.items:
                raise InputError(
                    f"{self._folder}: none of the files can be read, so no index was made"
                )
            coder = data.fit_coder(list(range(len(data.items))), codebooks)
            windows = [(item, window) for item, each in enumerate(data.windows) for window in each]
            some = sorted(random.Random(0).sample(windows, min(len(windows), _MOST_WINDOWS)))
            codes = [coder.encode(hops)[0] for hops in data.summaries(coder, some)]
        return IndexCoder.fit(coder, codes)
