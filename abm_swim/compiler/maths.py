"""Elementary functions that vectorise. Compiled code gets these in place of the C library's.

A call into the C library keeps a loop scalar; a polynomial and a few selects do not. Each is
within a few ulp of NumPy. `sin` and `cos` hold that, as an absolute error, up to `MAX_ANGLE`.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import typing
from numba.core.base import BaseContext
from numba.extending import intrinsic

from abm_swim.engine import lanes, stream
from abm_swim.support.usercode import is_framework_module

type Intrinsic = tuple[typing.Signature, Callable[..., ir.Value]]

MAX_ANGLE = 1e14
ROUNDING_BIAS = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
HALF_PI, HALF_PI_LOW = math.pi / 2, math.cos(math.pi / 2)
LN2, LN2_LOW = math.log(2), 2.3190468138462996e-17
SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
ONE_BITS, ROUNDING_BIAS_BITS = 1023 << 52, int(np.float64(ROUNDING_BIAS).view(np.int64))


def _economise_series(
    term: Callable[[int], float], low: float, high: float, count: int
) -> tuple[float, ...]:
    """Reduce a Taylor series to `count` terms by Chebyshev economisation on [low, high]."""
    series = np.polynomial.Polynomial([term(k) for k in range(30)])
    tail = series - series.truncate(count)
    folded = tail.convert(kind=np.polynomial.Chebyshev, domain=[low, high]).truncate(count)
    return tuple((series.truncate(count) + folded.convert(kind=np.polynomial.Polynomial)).coef)


SIN = _economise_series(lambda k: -((-1) ** k) / math.factorial(2 * k + 3), 0, 0.62, 6)
COS = _economise_series(lambda k: -((-1) ** k) / math.factorial(2 * k + 2), 0, 0.617, 6)
EXP = _economise_series(lambda k: 1 / math.factorial(k + 2), -0.35, 0.35, 11)
LOG = _economise_series(lambda k: 2 / (2 * k + 3), 0, 0.0295, 7)
ATAN = _economise_series(lambda k: -((-1) ** k) / (2 * k + 3), 0, 0.172, 11)


@intrinsic
def _fma(context: typing.Context, a: types.Type, b: types.Type, c: types.Type) -> Intrinsic:
    """Compute a·b + c with one rounding."""
    float64 = types.float64
    return float64(float64, float64, float64), lambda c, builder, s, args: builder.fma(*args)


@intrinsic
def _sqrt(context: typing.Context, x: types.Type) -> Intrinsic:
    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: typing.Signature,
        args: Sequence[ir.Value],
    ) -> ir.Value:
        return builder.call(builder.module.declare_intrinsic("llvm.sqrt", [args[0].type]), args)

    return types.float64(types.float64), emit


@intrinsic
def _to_bits(context: typing.Context, x: types.Type) -> Intrinsic:
    return types.int64(types.float64), lambda c, b, s, args: b.bitcast(args[0], ir.IntType(64))


@intrinsic
def _from_bits(context: typing.Context, bits: types.Type) -> Intrinsic:
    return types.float64(types.int64), lambda c, b, s, args: b.bitcast(args[0], ir.DoubleType())


@intrinsic
def select(
    context: typing.Context, condition: types.Type, if_true: types.Type, if_false: types.Type
) -> Intrinsic:
    """Compute `if_true if condition else if_false` without a branch."""
    float64 = types.float64
    return float64(types.boolean, float64, float64), lambda c, builder, s, args: builder.select(
        *args
    )


@intrinsic
def _evaluate_polynomial(
    context: typing.Context, x: types.Type, coefficients: types.UniTuple
) -> Intrinsic:
    """Compute c[0] + c[1] x + ..., by Horner's rule."""

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: typing.Signature,
        args: Sequence[ir.Value],
    ) -> ir.Value:
        terms = [builder.extract_value(args[1], i) for i in range(len(coefficients))]
        return functools.reduce(lambda total, c: builder.fma(total, args[0], c), terms[::-1])

    return types.float64(types.float64, coefficients), emit


@intrinsic
def _count_below(context: typing.Context, edges: types.UniTuple, value: types.Type) -> Intrinsic:
    """Count with unrolled comparisons, because a loop over a tuple prevents vectorisation."""

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: typing.Signature,
        args: Sequence[ir.Value],
    ) -> ir.Value:
        count = ir.DoubleType()(0)
        for i in range(len(edges)):
            above = builder.fcmp_ordered(">", args[1], builder.extract_value(args[0], i))
            count = builder.select(above, ir.DoubleType()(i + 1), count)
        return count

    return types.float64(edges, types.float64), emit


def _compute_sin_cos(x: float) -> tuple[float, float]:
    shifted = _fma(x, 1 / HALF_PI, ROUNDING_BIAS)
    quarter_turns, quadrant = shifted - ROUNDING_BIAS, _to_bits(shifted)
    r = _fma(quarter_turns, -HALF_PI_LOW, _fma(quarter_turns, -HALF_PI, x))
    z = r * r
    s, c = _fma(r * z, _evaluate_polynomial(z, SIN), r), _fma(z, _evaluate_polynomial(z, COS), 1.0)
    is_odd, sign = quadrant & 1 == 1, quadrant >> 1 << 63
    return _from_bits(_to_bits(select(is_odd, c, s)) ^ sign), _from_bits(
        _to_bits(select(is_odd, -s, c)) ^ sign
    )


def sqrt(x: float) -> float:
    """Return the square root, or NaN for a negative `x`."""
    return _sqrt(x)


def sin(x: float) -> float:
    """Return the sine."""
    return _compute_sin_cos(x)[0]


def cos(x: float) -> float:
    """Return the cosine."""
    return _compute_sin_cos(x)[1]


def tan(x: float) -> float:
    """Return the tangent."""
    s, c = _compute_sin_cos(x)
    return s / c


def _split_exp(x: float) -> tuple[float, float]:
    """Return k and m with exp(x) = 2^k (1 + m)."""
    k = _fma(x, 1 / LN2, ROUNDING_BIAS) - ROUNDING_BIAS
    r = _fma(k, -LN2_LOW, _fma(k, -LN2, x))
    return k, _fma(r * r, _evaluate_polynomial(r, EXP), r)


def _compute_power_of_two(k: float) -> float:
    return _from_bits((_to_bits(k + ROUNDING_BIAS) << 52) + ONE_BITS)


def exp(x: float) -> float:
    """Return the exponential."""
    k, m = _split_exp(select(x > 710.0, 710.0, select(x < -746.0, -746.0, x)))
    half = np.floor(0.5 * k)  # in two factors, to overflow and underflow as the result does
    return (1.0 + m) * _compute_power_of_two(half) * _compute_power_of_two(k - half)


def tanh(x: float) -> float:
    """Return the hyperbolic tangent."""
    k, m = _split_exp(2.0 * select(abs(x) > 20.0, 20.0, abs(x)))
    scale = _compute_power_of_two(k)
    expm1 = _fma(scale, m, scale - 1.0)
    return math.copysign(expm1 / (expm1 + 2.0), x)


def log(x: float) -> float:
    """Return the natural logarithm."""
    is_tiny = x < 1e-300
    bits = _to_bits(select(is_tiny, x * 2.0**100, x)) + (ONE_BITS - SQRT_HALF_BITS)
    k = _from_bits((bits >> 52 & 4095) + ROUNDING_BIAS_BITS) - select(
        is_tiny, ROUNDING_BIAS + 1123, ROUNDING_BIAS + 1023
    )
    f = _from_bits((bits & (2**52 - 1)) + SQRT_HALF_BITS) - 1.0
    s = f / (2.0 + f)
    z = s * s
    result = _fma(k, LN2, f - s * (f - z * _evaluate_polynomial(z, LOG)))
    special = select(x == 0.0, -math.inf, select(x < 0.0, math.nan, x))
    return select((x > 0.0) & (x < math.inf), result, special)


def atan2(y: float, x: float) -> float:
    """Return the angle of the point (x, y). See `checks` for extreme arguments."""
    is_steep = abs(y) > abs(x)
    small, large = select(is_steep, abs(x), abs(y)), select(is_steep, abs(y), abs(x))
    is_shifted = small > 0.41421356237 * large  # past π/8, measure from π/4
    t = select(is_shifted, small - large, small) / select(
        is_shifted, small + large, select(large == 0, 1.0, large)
    )
    z = t * t
    angle = _fma(t * z, _evaluate_polynomial(z, ATAN), t) + select(is_shifted, math.pi / 4, 0.0)
    angle = select(is_steep, HALF_PI - angle, angle)
    return math.copysign(select(_to_bits(x) < 0, math.pi - angle, angle), y)


def atan(x: float) -> float:
    """Return the arctangent."""
    return atan2(x, 1.0)


def asin(x: float) -> float:
    """Return the arcsine."""
    return atan2(x, _sqrt((1.0 - x) * (1.0 + x)))


def acos(x: float) -> float:
    """Return the arccosine."""
    return atan2(_sqrt((1.0 - x) * (1.0 + x)), x)


def hypot3(x: float, y: float, z: float) -> float:
    """Return the Euclidean norm, scaled so that the squares neither overflow nor underflow."""
    total = abs(x) + abs(y) + abs(z)
    is_large, is_small = total > 1e150, total < 1e-150
    scale = select(is_large, 2.0**-600, select(is_small, 2.0**600, 1.0))
    inverse_scale = select(is_large, 2.0**600, select(is_small, 2.0**-600, 1.0))
    u, v, w = x * scale, y * scale, z * scale
    is_infinite = (abs(x) == math.inf) | (abs(y) == math.inf) | (abs(z) == math.inf)
    return select(is_infinite, math.inf, _sqrt(u * u + v * v + w * w) * inverse_scale)


def hypot(x: float, y: float) -> float:
    """Return the Euclidean norm."""
    return hypot3(x, y, 0.0)


def _convert_bits_to_fraction(bits: int) -> float:
    """Set the mantissa directly: only AVX-512 converts vectors of int64 to floats."""
    return _from_bits(np.int64(bits >> 12) | ONE_BITS) - 1.0


def _split_float(x: float) -> tuple[float, float]:
    exponent = _from_bits((_to_bits(x) >> 52 & 2047) | ROUNDING_BIAS_BITS) - (ROUNDING_BIAS + 1022)
    return _from_bits(_to_bits(x) & (2**52 - 1) | 1022 << 52), exponent


def is_intrinsic(value: object) -> bool:
    """Return whether `value` is one of the package's own `@intrinsic` functions."""
    return is_framework_module(getattr(getattr(value, "_defn", None), "__module__", None))


# Faster forms of the framework's own functions.
FRAMEWORK_REPLACEMENTS: dict[object, Callable[..., object]] = {
    stream.convert_bits_to_fraction: _convert_bits_to_fraction,
    stream.split_float: _split_float,
    lanes.count_edges_below: _count_below,
}
# By function and argument count. They apply to scalars; numba compiles the calls on arrays.
REPLACEMENTS: dict[tuple[object, int], Callable[..., float]] = {
    (getattr(module, function.__name__), function.__code__.co_argcount): function
    for function in (sqrt, sin, cos, tan, exp, tanh, log, atan2, atan, asin, acos, hypot)
    for module in (math, np)
} | {(math.hypot, 3): hypot3}
