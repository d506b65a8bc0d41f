"""How a model is to be learned: the options of `train`, checked and made ready."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from streamer.analysis.channels import Codebook
from streamer.analysis.recipe import Recipe
from streamer.deep.devices import use_device
from streamer.deep.network import Network
from streamer.errors import StreamerError
from streamer.faces.signatures import Signature
from streamer.tasks.face.labeller import FaceLabeller, FaceRecipe, signature_of
from streamer.tasks.model import Model
from streamer.tasks.pose.labeller import PoseRecipe
from streamer.tasks.recipes import AnyRecipe, load_recipe
from streamer.tasks.scene.labeller import SceneLabeller


class Tuning(NamedTuple):
    epochs: int
    checkpoint: Path


class Lesson(NamedTuple):
    recipe: AnyRecipe
    network: Network | None = None
    codebooks: list[Codebook] | None = None
    tuning: Tuning | None = None
    signature: Signature | None = None
    cropped: bool = False

    @property
    def least_classes(self) -> int:
        return 1 if isinstance(self.recipe, FaceRecipe) else 2


def plan_lesson(
    recipe: str | None = None,
    task: str | None = None,
    codebook: Path | None = None,
    backbone: str | None = None,
    tuning: Tuning | None = None,
    cropped: bool = False,
    device: str | None = None,
) -> Lesson:
    if codebook:
        if backbone or tuning:
            raise StreamerError(f"{codebook}: its codebooks fit only its own network")
        return _borrowed(codebook, recipe, cropped, device)
    wants_network = task in {None, "scene"} and (backbone or tuning)
    chosen = load_recipe(recipe or ("accurate" if wants_network else None), task)
    if isinstance(chosen, FaceRecipe) and not tuning:
        return Lesson(
            chosen, signature=signature_of(Path(backbone) if backbone else None), cropped=cropped
        )
    if cropped and not isinstance(chosen, PoseRecipe):
        raise StreamerError("--cropped is for --task face and --task pose")
    if not (isinstance(chosen, Recipe) and chosen.network):
        if backbone or tuning:
            raise StreamerError("--backbone and --finetune need a recipe with a network")
        use_device(device, is_needed=False)
        return Lesson(chosen, cropped=cropped)
    if tuning:
        import_module("streamer.deep.pretrained")  # says so if the extra is missing
    use_device(device, is_needed=True)
    chosen = replace(
        chosen, network=replace(chosen.network, backbone=backbone or chosen.network.backbone)
    )
    return Lesson(chosen, tuning=tuning) if tuning else frozen_lesson(chosen)


def frozen_lesson(recipe: Recipe) -> Lesson:
    """With the recipe's network, if it has one, built."""
    if recipe.network is None:
        return Lesson(recipe)
    from streamer.deep.building import build_network

    network = build_network(recipe.network)
    return Lesson(replace(recipe, network=network.spec), network)


def _borrowed(path: Path, recipe: str | None, cropped: bool, device: str | None) -> Lesson:
    lender = Model.load(path).labeller
    if isinstance(lender, FaceLabeller):
        return Lesson(lender.recipe, signature=lender.signature, cropped=cropped)
    if not isinstance(lender, SceneLabeller):
        raise StreamerError(f"{path}: this kind of model has no codebook worth borrowing")
    if recipe and getattr(load_recipe(recipe), "channels", None) != lender.recipe.channels:
        raise StreamerError(f"{path}: its codebooks were made for another recipe than {recipe}")
    use_device(device, bool(lender.network))
    return Lesson(lender.recipe, lender.network, lender.codebooks)
