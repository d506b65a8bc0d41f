"""A numba number type that holds sixteen floats and computes on them all at once.

A kernel written as textbook scalar code on `Lanes` factorises sixteen matrices, or filters
sixteen pixels, per pass. LLVM maps the type to whatever vector registers the processor has, so
speed does not hang on the auto-vectoriser. Plain numbers mix with lanes and take their precision.
Everything here can be called from kernels only.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

from streamer.arrays import Floats
from streamer.compiled.jit import inlined

LANES = 16
_CACHE_LINE = 64

Lanes: TypeAlias = Any
"""This stands for sixteen floats. In an annotation, it also stands for an array of them."""

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba_intrinsic
_INDEX = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


register_model(_LanesType)(_LanesModel)
_MASK = _LanesType(types.boolean)


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: _LanesType) -> Any:
    if isinstance(given, _LanesType):
        return value
    blank = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(
        blank, context.cast(builder, value, given, lanes.dtype), _INDEX(0)
    )
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INDEX, LANES), None))


def _float_lanes(operands: Any) -> _LanesType | None:
    found = {each for each in operands if isinstance(each, _LanesType) and each != _MASK}
    return found.pop() if len(found) == 1 else None


def _spread_all(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    lanes = _float_lanes(signature.args)
    assert lanes is not None
    pairs = zip(values, signature.args, strict=True)
    return [_spread(context, builder, value, given, lanes) for value, given in pairs]


def _define_operator(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    def typer(left: Any, right: Any) -> Any:
        lanes = _float_lanes((left, right))
        return lanes and (result or lanes)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_spread_all(context, builder, signature, values))

    type_callable(function)(lambda context: typer)
    for operands in (_LanesType,) * 2, (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(function, *operands)(lower)


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    for _function in getattr(operator, _name), getattr(operator, f"i{_name}"):
        _define_operator(_function, getattr(ir.IRBuilder, _instruction))
_define_operator(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), _MASK)
_define_operator(operator.ge, lambda builder, a, b: builder.fcmp_ordered(">=", a, b), _MASK)


def _call_llvm(builder: Any, name: str, result: Any, values: Any) -> Any:
    declaration = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(result, [value.type for value in values]),
        f"llvm.{name}.v{LANES}{values[-1].type.element.intrinsic_name}",
    )
    return builder.call(declaration, values)


def _elementwise(name: str) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call_llvm(builder, name, values[0].type, values)

    return intrinsic(lambda context, lanes: (lanes(lanes), lower))


sqrt = _elementwise("sqrt")
absolute = _elementwise("fabs")
log = _elementwise("log")


@intrinsic
def where(context: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Return `chosen` in the lanes where a comparison held, and `otherwise` in the rest."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*_spread_all(context, builder, signature, values))

    lanes = _float_lanes((chosen, otherwise))
    return lanes and (lanes(mask, chosen, otherwise), lower)


@intrinsic
def any_lane(context: Any, mask: Any) -> Any:
    """Tell whether a comparison held in at least one lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call_llvm(builder, "vector.reduce.or", ir.IntType(1), values)

    return types.boolean(mask), lower


@intrinsic
def total(context: Any, lanes: Any) -> Any:
    """Return the sum of the sixteen lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = values[0].type.element
        return _call_llvm(builder, "vector.reduce.fadd", element, [element(0), values[0]])

    return lanes.dtype(lanes), lower


@intrinsic
def splat(context: Any, number: Any, like: Any) -> Any:
    """Put `number` in every lane, with the precision of `like`.

    `like` may be lanes, an array of lanes or an array of floats.
    """
    lanes = like.dtype if isinstance(like.dtype, _LanesType) else _LanesType(like.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], number, lanes)

    return lanes(number, like), lower


@intrinsic
def split_exponent(context: Any, lanes: Any) -> Any:
    """Split a positive normal x into (m, e), with x = m·2ᵉ and 1 ≤ m < 2.

    Multiplying only the m keeps a long product finite.
    """
    bits = lanes.dtype.bitwidth
    fraction_bits, bias = {32: (23, 127), 64: (52, 1023)}[bits]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = values[0].type
        integers = ir.VectorType(ir.IntType(bits), LANES)

        def constant(number: int) -> Any:
            return ir.Constant(integers, [number] * LANES)

        raw = builder.bitcast(values[0], integers)
        fraction = builder.and_(raw, constant((1 << fraction_bits) - 1))
        mantissa = builder.bitcast(builder.or_(fraction, constant(bias << fraction_bits)), floats)
        exponent = builder.sub(builder.lshr(raw, constant(fraction_bits)), constant(bias))
        narrow = builder.trunc(exponent, ir.VectorType(_INDEX, LANES))
        parts = mantissa, builder.sitofp(narrow, floats)
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(lanes, 2)(lanes), lower


@intrinsic
def as_lanes(context: Any, array: Any) -> Any:
    """View a contiguous array of shape (..., LANES) as an array (...) of lanes."""
    view_type = types.Array(_LanesType(array.dtype), array.ndim - 1, "C", aligned=False)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        view = context.make_array(view_type)(context, builder)
        strides = cgutils.unpack_tuple(builder, source.strides)
        context.populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:-1],
            strides=strides[:-1],
            itemsize=strides[-2],
            meminfo=source.meminfo,
        )
        context.nrt.incref(builder, view_type, view._getvalue())
        return view._getvalue()

    return view_type(array), lower


def _address(context: Any, builder: Any, given_types: Any, values: Any) -> Any:
    array_type, index_type = given_types[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    index = [
        context.cast(builder, value, given, types.intp)
        for value, given in zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    ]
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, context.get_value_type(_LanesType(array_type.dtype)).as_pointer())


@intrinsic
def load(context: Any, array: Any, index: Any) -> Any:
    """Read sixteen neighbours along the last axis, starting at `index`. Bytes become float32."""
    is_bytes = array.dtype == types.uint8

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(_address(context, builder, signature.args, values), align=1)
        return builder.uitofp(value, ir.VectorType(ir.FloatType(), LANES)) if is_bytes else value

    return _LanesType(types.float32 if is_bytes else array.dtype)(array, index), lower


@intrinsic
def store(context: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write sixteen neighbours along the last axis. An integer array gets them truncated."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[2]
        if isinstance(array.dtype, types.Integer):
            value = builder.fptosi(value, ir.VectorType(_INDEX, LANES))
            value = builder.trunc(value, context.get_value_type(_LanesType(array.dtype)))
        builder.store(value, _address(context, builder, signature.args, values), align=1)
        return context.get_dummy_value()

    return types.none(array, index, lanes), lower


@intrinsic
def transpose(context: Any, source: Any, corner: Any, target: Any, target_corner: Any) -> Any:
    """Copy the square of 16×16 numbers at a corner of one matrix to another, with rows as columns."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def rows(first: int) -> list[Any]:
            array_type, array = signature.args[first], values[first]
            start = _address(context, builder, signature.args[first:], values[first:])
            strides = context.make_array(array_type)(context, builder, array).strides
            step = cgutils.unpack_tuple(builder, strides)[-2]
            offsets = (builder.mul(step, step.type(row)) for row in range(LANES))
            return [cgutils.pointer_add(builder, start, offset) for offset in offsets]

        square, half = [builder.load(row, align=1) for row in rows(0)], LANES // 2
        orders = [
            ir.Constant(ir.VectorType(_INDEX, LANES), [n + k // 2 + k % 2 * LANES for k in range(LANES)])
            for n in (0, half)
        ]  # fmt: skip
        for _ in range(LANES.bit_length() - 1):  # four perfect shuffles make a transposition
            pairs = zip(square[:half], square[half:], strict=True)
            square = [builder.shuffle_vector(*pair, order) for pair in pairs for order in orders]
        for value, row in zip(square, rows(2), strict=True):
            builder.store(value, row, align=1)
        return context.get_dummy_value()

    return types.none(source, corner, target, target_corner), lower


@inlined
def aligned(shape: tuple[int, ...], dtype: Any) -> Floats:
    """Make an empty array that starts on a cache line. Lanes that straddle two cost twice as much."""
    size = 1
    for length in shape:
        size *= length
    room = np.empty(size + _CACHE_LINE, dtype)
    start = -np.intp(room.ctypes.data) % _CACHE_LINE // room.itemsize
    return room[start : start + size].reshape(shape)


@register_jitable  # type: ignore[untyped-decorator]
def whole_lanes(length: int) -> int:
    """Round up to a multiple of sixteen. Python may call this too."""
    return -(-length // LANES) * LANES
