"""What a trained model must be able to do, whatever its task."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

import msgspec

from streamer.analysis.context import Context
from streamer.analysis.finding import Finding
from streamer.analysis.recipe import Recipe
from streamer.datasets.items import Item
from streamer.deep.network import Network
from streamer.jobs.runtime import Runtime
from streamer.video.folders import MEDIA_SUFFIXES
from streamer.video.hops import Hop, View

if TYPE_CHECKING:
    from streamer.analysis.coder import WindowCoder

TUNED_CHANNEL = "deepkspd"
"""The name that fine-tuning gives to the channel of its network."""


class Labeller(msgspec.Struct, frozen=True, dict=True, tag_field="task"):
    """Everything that training learned. The fields of a subclass are what the model file stores.

    A subclass's `tag` is the name of its task. It has a `recipe` and a list of `classes`, and it
    may have a `network`, each as a field or as a property.
    """

    suffixes: ClassVar[frozenset[str]] = MEDIA_SUFFIXES
    """The kinds of file that it reads."""
    extra_fields: ClassVar[tuple[str, ...]] = ()
    """Which of a finding's measurements and `reason` a CSV of its results has columns for."""
    strict_threshold: ClassVar[float] = 0.95
    """The score or level that an alert needs where training has learned no threshold."""
    is_teachable: ClassVar[bool] = False
    """Whether a labelled clip of its part of the picture is an example for it."""
    ordinary_class: ClassVar[str | None] = None
    """For a task that learns what is ordinary, the one class that it learns from."""

    if TYPE_CHECKING:

        @property
        def recipe(self) -> Recipe: ...

        @property
        def classes(self) -> list[str]: ...

    @property
    def network(self) -> Network | None:
        return None

    @property
    def coder(self) -> "WindowCoder | None":
        """Its fitted channels, if it has any, which an index can borrow."""
        return None

    @property
    def descriptions(self) -> Mapping[str, list[str]]:
        """The words for each class that it was made from. Such a class needs no clips."""
        return {}

    def accepting(self, lessons: Sequence[Item]) -> Self:
        """Honour lessons that fitting passes over as rare, such as a single false alarm."""
        return self

    @property
    def is_tuned(self) -> bool:
        """Whether its network learned from the user's clips, which can then never test it."""
        return bool(self.coder and self.coder.recipe.channels[0].name == TUNED_CHANNEL)

    @property
    def task(self) -> str:
        return str(self.__struct_config__.tag)


class Stream(Protocol):
    """Labels the hops of one source. It is given only hops of its recipe's length."""

    @property
    def latest(self) -> tuple[float, float, float | None] | None:
        """The start, end and arrival of the last window, whether or not anything was found in it."""

    def push(self, hop: Hop) -> Iterable[Finding]:
        """Take the next hop, and give the findings of any window that it completes."""

    def flush(self) -> Iterable[Finding]:
        """Label what is left, because the next hop, if there is one, does not follow on."""


class VideoLabeller(Labeller, frozen=True):
    """Labels video hop by hop, so that it serves files, cameras and a caller's frames alike."""

    @abstractmethod
    def stream(self, context: Context) -> Stream: ...

    @property
    def views(self) -> set[View]:
        """Those of its recipe's views that it looks at."""
        return self.recipe.views

    @property
    def history(self) -> float:
        """How many seconds before a window's end can affect its finding.

        A long file is scored in stretches, each read from this much earlier. If it is infinite,
        the file is read in one piece.
        """
        return 2 * self.recipe.window

    def warm_up(self, runtime: Runtime) -> None:
        """Load or compile every kernel now, so that a camera's first window is not late."""


class FileLabeller(Labeller, frozen=True):
    """Labels files that hold no video, such as skeleton sequences."""

    @abstractmethod
    def findings(self, path: Path) -> Iterator[Finding]:
        """Raise InputError if the file cannot be read."""
