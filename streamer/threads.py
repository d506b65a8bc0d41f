"""How many threads BLAS may use."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """For small products, on which more threads only spin. Cheap enough for every hop."""
    return _pools().limit(limits=1)  # type: ignore[no-any-return]
