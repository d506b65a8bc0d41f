"""Compilation settings, the same for every kernel."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, runtime

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy", "nogil": True}


class _QuickCache(caching.FunctionCache):  # type: ignore[misc]
    """Loads a compiled kernel without starting the compiler.

    numba's own cache starts the whole compiler, and imports SciPy with it, which makes scoring a
    short clip a third more work. This class is private to numba, so pyproject.toml caps its version.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        runtime.rtsys.initialize(context)
        return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile on each run
        dispatcher._cache = _QuickCache(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile a function that only kernels call, as a part of each caller."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """Explains the pause when a kernel is not in the cache."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        if not self.announced:
            self.announced = True
            logging.getLogger(__name__).info(
                "Compiling kernels for this processor. This happens once and takes some seconds."
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


def cache_folder(function: Callable[..., Any]) -> str | None:
    """Return the folder in which a kernel is kept between runs, or None if there is none."""
    return function.stats.cache_path  # type: ignore[attr-defined, no-any-return]
