"""How a scene model is learned."""

from functools import partial
from importlib import import_module

from msgspec.structs import replace

from streamer.analysis.describing import DescribedItems
from streamer.analysis.networks import network_of
from streamer.analysis.recipe import ChannelRecipe
from streamer.datasets.items import Item
from streamer.errors import StreamerError
from streamer.jobs.job import Job
from streamer.learn.report import Verdict
from streamer.tasks.judging import judge_items
from streamer.tasks.scene.judging import judge_footage
from streamer.tasks.scene.labeller import SceneLabeller
from streamer.tasks.scene.study import SceneStudy
from streamer.tasks.scene.tuning import tuned_study
from streamer.tasks.task import Options, Study, Task


class SceneTask(Task[ChannelRecipe, SceneLabeller]):
    recipe_type, labeller_type = ChannelRecipe, SceneLabeller
    takes = frozenset({"codebook", "backbone", "finetune", "crop", "background", "tolerance"})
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
        if lender:
            if not recipe.describes_like(lender.recipe):
                cause = f"its codebooks were made for another recipe than {options.recipe}"
                raise StreamerError(f"{options.codebook}: {cause}")
            recipe = replace(recipe, network=lender.recipe.network)
        if options.tolerance:
            recipe = replace(recipe, tolerance=float(options.tolerance))
        super().__init__(recipe, options, lender)

    @classmethod
    def default_recipe(cls, options: Options) -> str:
        return "accurate" if options.backbone or options.finetune else "fast"

    @property
    def has_network(self) -> bool:
        return self.recipe.network is not None

    def study(self, items: list[Item], job: Job) -> Study[SceneLabeller]:
        if self.options.finetune:
            return tuned_study(items, self.recipe, self.options, job)
        network = self.lender.network if self.lender else network_of(self.recipe.network)
        codebooks = self.lender.codebooks if self.lender and self.options.codebook else None
        data = DescribedItems.read(items, self.recipe, network, job, job.cache)
        return SceneStudy(data, job, codebooks)

    def test(self, labeller: SceneLabeller, items: list[Item], job: Job) -> list[Verdict]:
        return judge_items(partial(judge_footage, labeller, job.runtime), items, job)
