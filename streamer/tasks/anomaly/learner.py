"""Learning what is ordinary for a camera while watching it."""

import logging
from collections import deque
from pathlib import Path

from streamer.descriptors.backgrounds import Backgrounds
from streamer.descriptors.snapshots import Snapshot
from streamer.errors import NewerError, StreamerError
from streamer.tasks.anomaly.measures import BLOCK_SECONDS, Amounts, greatest, typical
from streamer.tasks.anomaly.memory import Memory
from streamer.tasks.anomaly.ordinary import COVERED, DEFOCUSED, FROZEN, Judgement, Ordinary, measure
from streamer.tasks.anomaly.recipe import AnomalyRecipe, Observation

log = logging.getLogger(__name__)

WARM_UP = 30.0
"""Nothing is judged until this many seconds have been learned."""
PATIENCE = 900.0
"""An anomaly that lasts for this many seconds is taken for a change in the scene."""

_CALM = 10.0
"""An anomaly is over when no window has been flagged for this many seconds."""
_RECENT_BLOCKS = 5


class Learner:
    """Judges each window by the footage before it, and then learns from it.

    A block stays open for as long as an anomaly lasts. Nothing is learned meanwhile, and the whole
    anomaly then counts as one occasion, which is too few to make it ordinary.
    """

    def __init__(self, recipe: AnomalyRecipe, path: Path | None) -> None:
        self._recipe, self._path = recipe, path
        self._memory = self._recall()
        self._backgrounds: Backgrounds | None = None
        self._limits: Amounts | None = None
        self._chosen: Backgrounds | None = None
        """The backgrounds, less that of the last few blocks."""
        self._peaks: Amounts | None = None
        self._snapshots = deque[Snapshot](maxlen=round(BLOCK_SECONDS / recipe.hop))
        self._unfitted = self._unsaved = 0
        self._has_warned = False
        self._calm, self._lasted = _CALM, 0.0
        if self._memory:
            self._fit(self._memory)
        if path and self._limits is None:
            log.warning(
                "Learning what is ordinary, and flagging nothing for about %g s. It is kept in %s",
                WARM_UP,
                path,
            )

    def judge(self, seen: Observation) -> Judgement | None:
        """Give None while too little has been learned."""
        if self._backgrounds is None:
            self._backgrounds = Backgrounds(*(each[None] for each in typical(seen.snapshots)))
        amounts, comparison = measure(seen, self._backgrounds)
        found = None
        if self._limits is not None:
            found = Ordinary(self._backgrounds, self._limits).judge(amounts, comparison)
        if (reason := found.reason if found else None) not in {COVERED, DEFOCUSED}:
            self._learn(seen.snapshots[-1], amounts, reason)
        return found

    def save(self) -> None:
        if not (self._path and self._memory and self._unsaved):
            return
        try:
            self._memory.save(self._path)
        except StreamerError as error:
            if not self._has_warned:
                log.warning("%s; what is learned now may be lost at a restart", error)
            self._has_warned = True
        self._unsaved = 0

    def _recall(self) -> Memory | None:
        try:
            memory = Memory.load(self._path) if self._path and self._path.exists() else None
        except (StreamerError, OSError) as error:
            log.warning("%s; learning afresh", error)
            if isinstance(error, NewerError):
                self._path = None  # the newer release will want it back
            return None
        return memory if memory and memory.recipe == self._recipe else None

    def _learn(self, snapshot: Snapshot, amounts: Amounts, reason: str | None) -> None:
        self._calm = 0.0 if reason else self._calm + self._recipe.hop
        if reason == FROZEN:  # this is no change in the scene, however long it lasts
            self._lasted = 0.0
        self._lasted = self._lasted + self._recipe.hop if self._calm < _CALM else 0.0
        self._peaks = greatest([self._peaks or amounts, amounts])
        self._snapshots.append(snapshot)
        if len(self._snapshots) == self._snapshots.maxlen and not 0 < self._lasted < PATIENCE:
            block = Memory.of_block(
                self._recipe, BLOCK_SECONDS, *typical(self._snapshots), self._peaks
            )
            self._peaks = None
            self._snapshots.clear()
            self._remember(self._memory.followed_by(block) if self._memory else block)

    def _remember(self, memory: Memory) -> None:
        self._memory = memory
        self._unfitted += 1
        self._unsaved += 1
        # A fit costs more as the memory grows, and each block changes it less.
        if self._unfitted >= len(memory.times) // 6:
            self._fit(memory)
            self.save()
        else:
            self._follow(memory)

    def _fit(self, memory: Memory) -> None:
        self._unfitted = 0
        self._chosen = Backgrounds.choose(memory.looks, memory.colours)
        if memory.seconds >= WARM_UP:
            fitted, _ = Ordinary.fit(
                self._chosen, memory.peaks, memory.seconds, self._recipe.tolerance
            )
            self._limits = fitted.limits
        self._follow(memory)

    def _follow(self, memory: Memory) -> None:
        """The latest footage is always a background, so that slow change is never far from one."""
        assert self._chosen
        recent = slice(-_RECENT_BLOCKS, None)
        self._backgrounds = self._chosen.with_median_of(
            memory.looks[recent], memory.colours[recent]
        )
