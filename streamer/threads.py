"""How many threads BLAS may use."""

from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController, threadpool_limits

from streamer.processes import usable_cores

_pools = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """For small products, on which more threads only spin. Cheap enough for every hop."""
    return _pools().limit(limits=1)  # type: ignore[no-any-return]


def all_blas_threads() -> AbstractContextManager[object]:
    """For a large fit that runs alone."""
    import_module("scipy.linalg")  # it has a BLAS of its own, which must be loaded to be found
    return threadpool_limits(usable_cores())  # type: ignore[no-any-return]
