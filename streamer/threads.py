"""How many threads BLAS may use."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """Limit BLAS to one thread, since more only spin on small products. This costs very little."""
    return _pools().limit(limits=1)  # type: ignore[no-any-return]
