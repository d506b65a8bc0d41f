"""Running many fits of one study side by side."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar

from streamer.analysis.labeller import Labeller
from streamer.datasets.splits import Split
from streamer.learn.report import Verdict
from streamer.processes import usable_cores
from streamer.tasks.task import Study
from streamer.threads import one_blas_thread

T = TypeVar("T")

_MOST_AT_ONCE = 3
"""Each fit may hold a gigabyte."""


def fit_each(
    study: Study[Any], splits: Sequence[Split], use: Callable[[Labeller, Split], T]
) -> list[T]:
    """Give what `use` makes of each split's labeller. Splits that learn from the same items share one.

    Whole fits run side by side. BLAS threads within one would gain less, and on a busy machine
    they wait for each other.
    """
    sharing: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
    for place, split in enumerate(splits):
        sharing[tuple(split.train)].append(place)

    def learn(places: list[int]) -> dict[int, T]:
        labeller = study.fit(splits[places[0]].train)
        return {place: use(labeller, splits[place]) for place in places}

    study.expect(list(map(list, sharing)))
    results: dict[int, T] = {}
    with (
        one_blas_thread(),
        study.job.progress.stage("Learning and testing", len(sharing)) as advance,
        ThreadPool(min(study.job.workers.count, usable_cores(), _MOST_AT_ONCE)) as threads,
    ):
        for found in threads.imap(learn, sharing.values()):
            results |= found
            advance(1)
    return [results[place] for place in range(len(splits))]


def pooled(folds: Sequence[list[Verdict]]) -> list[Verdict]:
    """Put the verdicts of several fits together, marking which fit gave each."""
    return [verdict._replace(model=fold) for fold, each in enumerate(folds) for verdict in each]
