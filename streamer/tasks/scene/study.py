"""The fits of one training, which share their codes as far as is honest.

Coding the windows and multiplying the codes together is most of a fit, and depends only on the
codebooks. Several fits share them by learning the codebooks from just those items that all of them
learn from, so none has seen anything of the items that it is tested on.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from streamer.analysis.channels import Codebook
from streamer.analysis.describing import DescribedItems
from streamer.jobs.job import Job
from streamer.learn.report import Verdict
from streamer.tasks.scene.coded import CodedLessons
from streamer.tasks.scene.fitting import fit_to_codes
from streamer.tasks.scene.judging import judge_described
from streamer.tasks.scene.labeller import SceneLabeller
from streamer.tasks.task import Study

_LEAST_GROUPS, _LEAST_SHARE, _NEARLY_ALL = 20, 0.25, 0.9
"""Shared codebooks come from this many groups and this share of the items, or from nearly all.

A few groups show too little of the variety, however many items they hold.
"""


class _Pool:
    """Some fits, and their coded lessons from when the first begins until the last has ended."""

    def __init__(self, trains: list[list[int]]) -> None:
        self.trains = trains
        self._items = sorted(set().union(*trains))
        self._donors = sorted(set(self._items).intersection(*trains))
        self._coded: CodedLessons | None = None
        self._unfinished, self._lock = len(trains), threading.Lock()

    def has_enough_donors(self, groups: list[str]) -> bool:
        share = len(self._donors) / len(self._items)
        are_varied = len({groups[item] for item in self._donors}) >= _LEAST_GROUPS
        return share >= (_LEAST_SHARE if are_varied else _NEARLY_ALL)

    @contextmanager
    def coded(
        self, data: DescribedItems, codebooks: list[Codebook] | None
    ) -> Iterator[CodedLessons]:
        with self._lock:
            self._coded = self._coded or CodedLessons(data, self._items, self._donors, codebooks)
        yield self._coded
        with self._lock:
            self._unfinished -= 1
            if not self._unfinished:
                self.close()

    def close(self) -> None:
        if self._coded:
            self._coded.close()
        self._coded = None


def _pools(trains: list[list[int]], groups: list[str]) -> list[_Pool]:
    """Deal the fits into as few pools as will do, given each item's group."""
    for count in range(1, len(trains)):
        pools = list(map(_Pool, _dealt(trains, count)))
        if all(pool.has_enough_donors(groups) for pool in pools):
            return pools
    return [_Pool([train]) for train in trains]


def _dealt(trains: list[list[int]], count: int) -> list[list[list[int]]]:
    """Put each fit where it leaves many donors, and costs few of them.

    Successive folds thus go to different pools, which are then coded side by side.
    """
    hands: list[list[list[int]]] = [[] for _ in range(count)]
    donors = [set[int]().union(*trains)] * count
    for train in trains:
        left = [each.intersection(train) for each in donors]
        merits = [
            (len(after) ** 2 / max(len(before), 1), -len(hand))
            for before, after, hand in zip(donors, left, hands, strict=True)
        ]
        best = merits.index(max(merits))
        hands[best].append(train)
        donors[best] = left[best]
    return list(filter(None, hands))


class SceneStudy(Study[SceneLabeller]):
    def __init__(self, data: DescribedItems, job: Job, codebooks: list[Codebook] | None) -> None:
        super().__init__(data.items, job)
        self._data, self._codebooks = data, codebooks
        self._pools: list[_Pool] = []
        self._expected: dict[tuple[int, ...], _Pool] = {}

    def expect(self, trains: list[list[int]]) -> None:
        self._pools += (pools := _pools(trains, [item.group for item in self.items]))
        self._expected = {tuple(train): pool for pool in pools for train in pool.trains}

    def fit(self, chosen: list[int]) -> SceneLabeller:
        pool = self._expected.pop(tuple(chosen), None) or _Pool([chosen])
        with pool.coded(self._data, self._codebooks) as coded:
            return fit_to_codes(self._data, coded, chosen)

    def judge(self, labeller: SceneLabeller, numbers: list[int]) -> list[Verdict]:
        return judge_described(self._data, labeller, numbers)

    def close(self) -> None:
        for pool in self._pools:
            pool.close()
        self._data.close()
