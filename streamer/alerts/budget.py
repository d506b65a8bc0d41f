"""Keeping a camera to so many alerts a day, by comparing each episode with its recent ones."""

import math
from bisect import bisect_left, insort
from collections import deque

_DAY = 86400.0
_COMMON, _RARE = 50, 5
_SAME_EPISODE = 30.0
"""Windows with the label belong to one episode until this many seconds have passed since its first."""


class Budget:
    """Sets a threshold that the last day's episodes would have passed `per_day` times.

    Scores drift, so that alone can miss the budget widely. The threshold is therefore also eased
    while alerts have been fewer than the budget, and raised while they have been more. An event
    that is far stronger than the ordinary episodes alerts whatever has been spent.
    Time is counted in seconds of footage.
    """

    def __init__(self, per_day: float, first_threshold: float) -> None:
        self._per_day, self._first_threshold = per_day, first_threshold
        self._now = self._credit = 0.0
        self._most_credit = per_day / 4 + 1
        self._episodes: deque[tuple[float, float]] = deque()
        self._peaks: list[float] = []
        """The peaks of the finished `_episodes`, in rising order."""
        self._current: tuple[float, float] | None = None

    def advance(self, seconds: float) -> None:
        self._now += seconds
        self._credit = min(self._credit + seconds * self._per_day / _DAY, self._most_credit)
        if self._current and self._now > self._current[0] + _SAME_EPISODE:
            self._episodes.append(self._current)
            insort(self._peaks, self._current[1])
            self._current = None
        while self._episodes and self._episodes[0][0] < self._now - _DAY:
            del self._peaks[bisect_left(self._peaks, self._episodes.popleft()[1])]

    def note(self, evidence: float) -> None:
        """Take in a window that has the rule's label."""
        began, peak = self._current or (self._now, evidence)
        self._current = began, max(peak, evidence)

    def spend(self) -> None:
        self._credit = max(self._credit - 1, -self._most_credit)

    def allows(self, evidence: float) -> bool:
        return evidence > self.threshold or self._is_extraordinary(evidence)

    @property
    def threshold(self) -> float:
        expected = self._per_day * min(self._now / _DAY, 1)
        rank = expected * max(math.exp2(8 * self._credit / self._most_credit), 0.125)
        if rank < 1 and self._credit < 0 and len(self._peaks) >= _COMMON:
            return math.inf  # rising scores break one record after another
        if rank < 1:  # too little has been seen for even one alert to be due
            return max([self._first_threshold, *self._peaks[-1:]])
        return self._peaks[-int(rank)] if rank <= len(self._peaks) else 0

    def _is_extraordinary(self, evidence: float) -> bool:
        """Whether ordinary episodes would reach this only once in many times the footage seen.

        The step from the 50th strongest episode to the 5th makes one ten times rarer, and two more
        such steps a thousand times. The four strongest have no say, since they may be real events.
        """
        if len(self._peaks) < _COMMON:
            return False
        common, rare = _unbounded(self._peaks[-_COMMON]), _unbounded(self._peaks[-_RARE])
        return _unbounded(evidence) > rare + 2 * (rare - common)


def _unbounded(evidence: float) -> float:
    """Give the logarithm of a level, which is above 1, or of a score's odds."""
    return math.log(evidence if evidence > 1 else (evidence + 1e-5) / (1 - evidence + 1e-5))
