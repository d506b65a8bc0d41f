"""Fitting whichever classifier a recipe names."""

from collections.abc import Callable

from streamer.arrays import Floats, Integers
from streamer.learn.codes import Block
from streamer.learn.linear import LinearClassifier
from streamer.learn.machine_fitting import Products, fit_machine
from streamer.learn.machines import ClassifierSpec, KernelMachine, RidgeSpec
from streamer.learn.ridge import Examples, fit_ridge


def fit_classifier(
    spec: ClassifierSpec,
    encode: Callable[[Integers], Floats],
    examples: Examples,
    blocks: list[Block],
    products: Products | None = None,
) -> LinearClassifier | KernelMachine:
    if isinstance(spec, RidgeSpec):
        return fit_ridge(encode, examples, blocks)
    return fit_machine(spec, encode, examples, blocks, products)
