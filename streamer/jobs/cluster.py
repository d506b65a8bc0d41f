"""Spreading a job over a Dask cluster."""

import logging
import operator
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from streamer.errors import StreamerError
from streamer.jobs.workers import Submit, Workers

log = logging.getLogger(__name__)


class _ClusterWorkers(Workers):
    def __init__(self, client: Any) -> None:
        self._client = client
        self.count = max(sum(client.nthreads().values()), 2)

    def _submitter(self, function: Callable[[Any], Any]) -> Submit:
        # As a task and not as scattered data, so that it is made again if its worker dies.
        submit = self._client.submit
        shared = submit(pickle.loads, pickle.dumps(function), pure=False)
        return lambda argument: submit(operator.call, shared, argument, pure=False).result


@contextmanager
def cluster_workers(scheduler: str) -> Iterator[Workers]:
    try:
        import dask
        import distributed
    except ImportError:
        raise StreamerError(
            '--scheduler needs an extra; in streamer\'s folder, run: pip install ".[cluster]"'
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"})
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise StreamerError(f"{scheduler}: no Dask scheduler answers there") from None
    with client:
        if not client.nthreads():
            log.info("%s has no workers yet; waiting for one", scheduler)
        try:
            yield _ClusterWorkers(client)
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise StreamerError(
                f"{scheduler}: the cluster lost the job ({type(error).__name__})"
            ) from None
