"""What every numba kernel is built from: the decorators and the SIMD number type."""

from streamer.compiled.jit import inlined, kernel

__all__ = ["inlined", "kernel"]
