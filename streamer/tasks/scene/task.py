"""How a scene model is learned."""

from functools import partial
from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from streamer.analysis.describing import DescribedItems
from streamer.analysis.networks import network_of
from streamer.analysis.recipe import ChannelRecipe
from streamer.datasets.items import Item
from streamer.deep.network import SceneNetwork
from streamer.errors import StreamerError
from streamer.jobs.job import Job
from streamer.learn.report import Verdict
from streamer.tasks.judging import judge_items
from streamer.tasks.scene.judging import judge_footage
from streamer.tasks.scene.labeller import SceneLabeller
from streamer.tasks.scene.study import SceneStudy
from streamer.tasks.scene.tuning import tuned_study
from streamer.tasks.scene.word_study import WordStudy, with_matches
from streamer.tasks.scene.words import from_words, unlabelled_items
from streamer.tasks.task import Options, Study, Task


class SceneTask(Task[ChannelRecipe, SceneLabeller]):
    recipe_type, labeller_type = ChannelRecipe, SceneLabeller
    takes = frozenset(
        {"codebook", "backbone", "finetune", "crop", "background", "tolerance", "words"}
    )
    can_learn_places = True

    def __init__(
        self, recipe: ChannelRecipe, options: Options, lender: SceneLabeller | None = None
    ) -> None:
        if (options.backbone or options.finetune) and not recipe.network:
            raise StreamerError("--backbone and --finetune need a recipe with a network")
        if options.finetune:
            import_module("streamer.deep.pretrained")  # says so if the extra is missing
        if options.finetune and recipe.sees_words:
            raise StreamerError(
                "--finetune is not for the words network, whose texts would not follow"
            )
        recipe = recipe.with_backbone(options.backbone)
        if options.words and not recipe.sees_words:
            raise StreamerError("--words needs the recipe words, or another with its network")
        self._words = lender.words if lender and not options.codebook else None
        if is_described := bool(options.words or self._words):
            self.least_classes = 1
        if recipe.sees_words:
            recipe = with_matches(recipe, is_described)
        if lender:
            lent = (
                with_matches(lender.recipe, is_described)
                if recipe.sees_words and lender.recipe.sees_words
                else lender.recipe
            )
            if not recipe.describes_like(lent):
                cause = f"its codebooks were made for another recipe than {options.recipe}"
                raise StreamerError(f"{options.codebook}: {cause}")
            recipe = replace(recipe, network=lender.recipe.network)
        if options.tolerance:
            recipe = replace(recipe, tolerance=float(options.tolerance))
        super().__init__(recipe, options, lender)

    @classmethod
    def default_recipe(cls, options: Options) -> str:
        if options.words:
            return "words"
        return "accurate" if options.backbone or options.finetune else "fast"

    @property
    def has_network(self) -> bool:
        return self.recipe.network is not None

    def _network(self) -> SceneNetwork | None:
        return self.lender.network if self.lender else network_of(self.recipe.network)

    def without_labels(self, data: Path | None, job: Job) -> SceneLabeller | None:
        if not self.options.words:
            return None
        items = None if data is None else unlabelled_items(data, self.options)
        if data is not None and items is None:
            return None
        network = self._network()
        assert network
        return from_words(self.recipe, network, items, self.options, job)

    def study(self, items: list[Item], job: Job) -> Study[SceneLabeller]:
        if self.options.finetune:
            return tuned_study(items, self.recipe, self.options, job)
        codebooks = self.lender.codebooks if self.lender and self.options.codebook else None
        data = DescribedItems.read(items, self.recipe, self._network(), job, job.cache)
        if self.recipe.sees_words and data.items:
            return WordStudy(data, job, codebooks, self._words, self.options.words)
        return SceneStudy(data, job, codebooks)

    def test(self, labeller: SceneLabeller, items: list[Item], job: Job) -> list[Verdict]:
        return judge_items(partial(judge_footage, labeller, job.runtime), items, job)
