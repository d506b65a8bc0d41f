"""The interface behind which each task keeps its way of learning. See docs/adding-a-task.md."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from streamer.analysis.labeller import Labeller
from streamer.analysis.recipe import Recipe
from streamer.datasets.items import Item, load_items
from streamer.datasets.splits import Split, held_out_splits
from streamer.jobs.job import Job
from streamer.labels import BACKGROUND, UNKNOWN, label_key
from streamer.learn.report import Verdict
from streamer.tasks.judging import judge_item, judge_items
from streamer.video.hops import Crop

R = TypeVar("R", bound=Recipe)
L = TypeVar("L", bound=Labeller)


@dataclass(frozen=True)
class Options:
    """The options of `train` and `evaluate` that say how a model is to be learned."""

    task: str | None = None
    recipe: str | None = None
    codebook: Path | None = None
    backbone: str | None = None
    finetune: bool = False
    epochs: int | None = None
    checkpoint: Path | None = None
    """Where fine-tuning keeps its progress."""
    cropped: bool | None = None
    crop: Crop | None = None
    untrimmed: bool = False
    background: Path | None = None
    tolerance: float | None = None
    words: dict[str, list[str]] = field(default_factory=dict)
    """The descriptions of some classes."""


class Study(ABC, Generic[L]):
    """Items that have been read once, from any of which a labeller can then be learned.

    Items go by their numbers in `items`, which leaves out those that could not be read. Several
    threads may call `fit` and `judge` at once.
    """

    def __init__(self, items: list[Item], job: Job) -> None:
        self.items, self.job = items, job

    def expect(self, trains: list[list[int]]) -> None:
        """Hear which lists of items are about to be fitted, in case their fits can share work."""
        return

    @abstractmethod
    def fit(self, chosen: list[int]) -> L:
        """Learn from the chosen items, and from no others."""

    def judge(self, labeller: L, numbers: list[int]) -> list[Verdict]:
        """Say what the labeller makes of each of these items. By default they are read again."""
        judged = (judge_item(labeller, self.job.runtime, self.items[n]) for n in numbers)
        return [verdict for verdict, _ in judged if verdict]

    def splits(self, least_classes: int) -> list[Split]:
        """Choose the items to hold out from each fit that measures the recipe."""
        return held_out_splits(self.items, least_classes)

    def close(self) -> None:
        """Release any scratch files."""
        return


class Task(ABC, Generic[R, L]):
    """A subclass is a task, and an instance is one way of learning it.

    `lender` is an earlier labeller of the task, whose costly parts may be used again. It comes
    from `--codebook`, or is the model that is being retrained.
    """

    recipe_type: ClassVar[type[Recipe]]
    labeller_type: ClassVar[type[Labeller]]
    least_classes = 2
    takes: ClassVar[frozenset[str]] = frozenset({"crop"})
    """The options that it has a use for, of those that `training/planning.py` lists."""
    can_learn_places: ClassVar[bool] = False
    """Whether it could tell classes by their surroundings, so that whole views must be held out."""

    def __init__(self, recipe: R, options: Options, lender: L | None = None) -> None:
        self.recipe, self.options, self.lender = recipe, options, lender

    @classmethod
    def default_recipe(cls, options: Options) -> str | None:
        """Name a shipped recipe, or give None to use the defaults of `recipe_type`."""
        return None

    @classmethod
    def untrained(cls) -> L | None:
        """Give the labeller that `--model TASK` means, if the task can work with no training."""
        return None

    @property
    def name(self) -> str:
        return str(self.labeller_type.__struct_config__.tag)

    @property
    def has_network(self) -> bool:
        return False

    def without_labels(self, data: Path | None, job: Job) -> L | None:
        """Give a labeller, if the options describe its classes and any `data` has no labels."""
        return None

    def items(self, data: Path) -> list[Item]:
        """List what the user has given to learn from, or to test on."""
        return load_items(data, self.labeller_type.suffixes, self.options.untrimmed)

    def examples(self, items: list[Item]) -> list[Item]:
        """Give the stretches to learn from. A brief event in untrimmed footage is widened.

        Live windows will show such an event with what came before and after it, so the windows
        that teach it must too. Each of them still holds most of the event.
        """
        if not (self.options.untrimmed and any(item.label == BACKGROUND for item in items)):
            return items
        least = self.recipe.window + self.recipe.hop
        return [item if item.label == BACKGROUND else _widened(item, least) for item in items]

    @abstractmethod
    def study(self, items: list[Item], job: Job) -> Study[L]:
        """Read the items on the job's workers, reporting to its progress those that are unreadable."""

    def test(self, labeller: L, items: list[Item], job: Job) -> list[Verdict]:
        """Say what a finished labeller makes of the items, whose labels `truth` has translated."""
        return judge_items(partial(judge_item, labeller, job.runtime), items, job)

    def truth(self, labeller: L, label: str) -> str:
        """Give the right answer for an item with this label. For an untaught class it is `unknown`."""
        taught = (name for name in labeller.classes if label_key(name) == label_key(label))
        return next(taught, UNKNOWN)


def _widened(item: Item, seconds: float) -> Item:
    if item.end - item.start >= seconds:
        return item
    start = max((item.start + item.end - seconds) / 2, 0)
    return item._replace(start=start, end=start + seconds)
