"""SIMD vectors that Numba kernels hold in registers.

Numba vectorizes simple loops by itself, but does not keep a tile of accumulators in registers across a loop, which
is where the hottest kernels gain their speed. A vector is 64 bytes of one NumPy type. These are LLVM's portable
vectors, so they compile for any processor. Offsets count elements of a C-contiguous array and are not checked.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

from ..._jit import compile_kernel, register_helper

VECTOR_BYTES = 64  # one AVX-512 register, and one cache line
INT16_LANES = VECTOR_BYTES // 2
FLOAT_LANES = VECTOR_BYTES // 4
HAS_AVX512 = "+avx512bw" in get_host_cpu_features()  # Otherwise a vector takes two or four registers.


class _VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.is_float = isinstance(dtype, types.Float)
        self.lane_count = 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(name=f"Vector({dtype})")

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(ir.FloatType() if self.is_float else ir.IntType(self.dtype.bitwidth), self.lane_count)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        super().__init__(manager, vector_type, vector_type.llvm)


def _wrap_emitter(emit_ir: Callable[..., Any]) -> Callable[..., Any]:
    """Return a Numba code generator that calls `emit_ir` with only the builder and the arguments."""
    return lambda _context, builder, _signature, args: emit_ir(builder, *args)


def _emit_pointer(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _VectorType(array_type.dtype).llvm.as_pointer())


def _emit_shuffle(builder: Any, left: Any, right: Any, indices: Any) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), list(indices)))


def _emit_less(builder: Any, vector_type: _VectorType, left: Any, right: Any) -> Any:
    if vector_type.is_float:
        return builder.fcmp_ordered("<", left, right, flags=("fast",))
    return (builder.icmp_signed if vector_type.dtype.signed else builder.icmp_unsigned)("<", left, right)


@intrinsic
def load_vector(_typing: Any, array: Any, offset: Any) -> Any:
    """Return the vector at `offset` of `array`."""

    def generate_code(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_emit_pointer(context, builder, array, args[0], args[1]), align=1)

    return _VectorType(array.dtype)(array, types.intp), generate_code


@intrinsic
def store_vector(_typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write `vector` at `offset` of an `array` of its type."""

    def generate_code(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[2], _emit_pointer(context, builder, array, args[0], args[1]), align=1)

    return types.void(array, types.intp, vector), generate_code


@intrinsic
def fill_vector(_typing: Any, value: Any) -> Any:
    """Broadcast `value` to every lane of a vector. Any float becomes float32."""
    vector_type = _VectorType(types.float32 if isinstance(value, types.Float) else value)

    def emit_ir(builder: Any, scalar: Any) -> Any:
        first = builder.insert_element(ir.Constant(vector_type.llvm, None), scalar, ir.IntType(32)(0))
        return _emit_shuffle(builder, first, first, [0] * vector_type.lane_count)

    return vector_type(vector_type.dtype), _wrap_emitter(emit_ir)


@intrinsic
def sum_lanes(_typing: Any, vector: Any) -> Any:
    """Return the sum of a float vector's lanes."""

    def emit_ir(builder: Any, value: Any) -> Any:
        signature = ir.FunctionType(ir.FloatType(), [ir.FloatType(), vector.llvm])
        name = f"llvm.vector.reduce.fadd.v{FLOAT_LANES}f32"
        reduction = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.call(reduction, [ir.FloatType()(0), value], fastmath=("fast",))

    return types.float32(vector), _wrap_emitter(emit_ir)


@intrinsic
def select_less(_typing: Any, left: Any, right: Any, if_less: Any, otherwise: Any) -> Any:
    """Return ``np.where(left < right, if_less, otherwise)``."""

    def emit_ir(builder: Any, a: Any, b: Any, x: Any, y: Any) -> Any:
        return builder.select(_emit_less(builder, left, a, b), x, y)

    return if_less(left, right, if_less, otherwise), _wrap_emitter(emit_ir)


@intrinsic
def compare_less(_typing: Any, left: Any, right: Any) -> Any:
    """Return ``left < right`` as a bit mask, with the first lane in its lowest bit."""

    def emit_ir(builder: Any, a: Any, b: Any) -> Any:
        mask = builder.bitcast(_emit_less(builder, left, a, b), ir.IntType(left.lane_count))
        return builder.zext(mask, ir.IntType(64))

    return types.int64(left, right), _wrap_emitter(emit_ir)


@intrinsic
def count_trailing_zeros(_typing: Any, bits: Any) -> Any:
    """Return the index of the lowest bit that is set in `bits`."""
    return types.int64(types.int64), _wrap_emitter(lambda builder, value: builder.cttz(value, ir.IntType(1)(1)))


@intrinsic
def _unpack_interleaved(_typing: Any, left: Any, right: Any) -> Any:
    """Return the lanes of `left` and `right` in alternation, as two vectors."""
    indices = np.arange(2 * left.lane_count).reshape(2, -1).T.reshape(2, -1).tolist()

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = [_emit_shuffle(builder, args[0], args[1], half) for half in indices]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(left, 2)(left, right), generate_code


@intrinsic
def multiply_pairs(_typing: Any, left: Any, right: Any) -> Any:
    """Read each int32 lane as a pair of int16 values, and return the inner product of the pairs in each lane.

    This is one instruction on most processors (x86's pmaddwd), and does twice the work of one on floats.
    """
    narrow, wide = (ir.VectorType(ir.IntType(bits), INT16_LANES) for bits in (16, 32))

    def emit_ir(builder: Any, a: Any, b: Any) -> Any:
        products = builder.mul(*(builder.sext(builder.bitcast(vector, narrow), wide) for vector in (a, b)))
        return builder.add(*(_emit_shuffle(builder, products, products, range(i, INT16_LANES, 2)) for i in (0, 1)))

    return left(left, right), _wrap_emitter(emit_ir)


@intrinsic
def pack_pairs(_typing: Any, left: Any, right: Any) -> Any:
    """Round two float vectors to int16, and pack one value of each into every int32 lane, for `multiply_pairs`."""
    pair_type = _VectorType(types.int32)

    def emit_ir(builder: Any, a: Any, b: Any) -> Any:
        # After adding this constant, a float32 has no fraction bits, and its low bits hold the rounded value.
        rounding_constant = ir.Constant(left.llvm, [1.5 * 2**23] * FLOAT_LANES)
        low, high = (builder.bitcast(builder.fadd(vector, rounding_constant), pair_type.llvm) for vector in (a, b))
        mask, shift = (ir.Constant(pair_type.llvm, [value] * FLOAT_LANES) for value in (0xFFFF, 16))
        return builder.or_(builder.and_(low, mask), builder.shl(high, shift))

    return pair_type(left, right), _wrap_emitter(emit_ir)


@intrinsic
def to_floats(_typing: Any, vector: Any) -> Any:
    """Convert an int32 vector to float32."""
    float_type = _VectorType(types.float32)
    return float_type(vector), _wrap_emitter(lambda builder, value: builder.sitofp(value, float_type.llvm))


def _register_operator(operation: Any, float_instruction: str | None, integer_instruction: str | None) -> None:
    @intrinsic
    def apply_operator(_typing: Any, left: Any, right: Any) -> Any:
        name, options = (float_instruction, {"flags": ("fast",)}) if left.is_float else (integer_instruction, {})
        return left(left, right), _wrap_emitter(lambda builder, a, b: getattr(builder, str(name))(a, b, **options))

    @overload(operation)
    def select_overload(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202 - must match the lambda
        if isinstance(left, _VectorType) and left == right:
            return lambda left, right: apply_operator(left, right)


_register_operator(operator.add, "fadd", "add")
_register_operator(operator.iadd, "fadd", "add")
_register_operator(operator.sub, "fsub", "sub")
_register_operator(operator.mul, "fmul", "mul")
_register_operator(operator.truediv, "fdiv", None)
_register_operator(operator.lshift, None, "shl")
_register_operator(operator.rshift, None, "lshr")


def pad_length(length: int) -> int:
    """Round `length` up to a multiple of the two vectors that `compute_dot` reads at a time."""
    return -(-length // (2 * FLOAT_LANES)) * 2 * FLOAT_LANES


@register_helper
def allocate_aligned(n_rows: int, n_columns: int) -> np.ndarray:
    """Return an uninitialized float32 matrix that starts on a cache line, since a load across two costs double.

    Allocate large ones from Python, where NumPy asks the operating system for huge pages.
    """
    memory = np.empty(n_rows * n_columns + FLOAT_LANES, np.float32)
    start = -np.int64(memory.ctypes.data) % VECTOR_BYTES // 4
    return memory[start : start + n_rows * n_columns].reshape(n_rows, n_columns)


@register_helper
def allocate_zeros(n_rows: int, n_columns: int) -> np.ndarray:
    """Return a matrix of `allocate_aligned`, filled with zeros."""
    zeros = allocate_aligned(n_rows, n_columns)
    zeros.fill(0)
    return zeros


@register_helper
def _mix_rows(source: np.ndarray, offset: int, stride: int, out: np.ndarray, out_offset: int, out_stride: int) -> None:
    """Apply a perfect shuffle: interleave each row of a tile's upper half with the same row of its lower half."""
    half = VECTOR_BYTES // source.itemsize // 2
    for row in range(half):
        upper, lower = load_vector(source, offset + row * stride), load_vector(source, offset + (row + half) * stride)
        first, second = _unpack_interleaved(upper, lower)
        store_vector(out, out_offset + 2 * row * out_stride, first)
        store_vector(out, out_offset + (2 * row + 1) * out_stride, second)


@register_helper
def copy_transposed(
    source: np.ndarray, offset: int, stride: int, out: np.ndarray, out_offset: int, out_stride: int, scratch: Any
) -> None:
    """Transpose a square tile of bytes or of 32-bit values, one vector wide. `scratch` must hold two tiles.

    Each perfect shuffle moves one bit of an element's row index to its column index, and one bit back.
    """
    side = VECTOR_BYTES // source.itemsize
    _mix_rows(source, offset, stride, scratch, 0, side)
    for _ in range(2 if side == VECTOR_BYTES else 1):
        _mix_rows(scratch, 0, side, scratch, side * side, side)
        _mix_rows(scratch, side * side, side, scratch, 0, side)
    _mix_rows(scratch, 0, side, out, out_offset, out_stride)


@compile_kernel
def compute_dot(left: np.ndarray, left_offset: int, right: np.ndarray, right_offset: int, length: int) -> np.float32:
    """Return the inner product of two slices of floats, whose `length` is a result of `pad_length`."""
    even = odd = fill_vector(0.0)
    for i in range(0, length, 2 * FLOAT_LANES):
        even += load_vector(left, left_offset + i) * load_vector(right, right_offset + i)
        odd += load_vector(left, left_offset + i + FLOAT_LANES) * load_vector(right, right_offset + i + FLOAT_LANES)
    return sum_lanes(even + odd)


@compile_kernel
def add_scaled(out: np.ndarray, out_offset: int, scale: float, source: np.ndarray, offset: int, length: int) -> None:
    """Add `scale` times a slice of `source` to a slice of `out`, in whole vectors."""
    factor = fill_vector(scale)
    for i in range(0, length, FLOAT_LANES):
        store_vector(out, out_offset + i, load_vector(out, out_offset + i) + factor * load_vector(source, offset + i))
