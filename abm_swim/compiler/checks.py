"""Python's arithmetic rules, for the operations where machine arithmetic has other rules.

They apply to users' functions only. The tables are keyed by the operation and its operand types.
The functions here are compiled too, and use `&` and `|` so that they have no branches.
"""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from abm_swim.compiler.maths import MAX_ANGLE, atan2, log, select

INT, INT_PAIR, FLOAT, FLOAT_PAIR = (int,), (int, int), (float,), (float, float)
MIN_INT, INT_LIMIT = -(2**63), 2.0**63
# Slightly below the limit, because a product of floats is rounded.
PRODUCT_LIMIT = INT_LIMIT * (1 - 2.0**-46)

type Operation = tuple[object, tuple[type, ...]]


class Check(NamedTuple):
    """Raise `error` if `has_failed(*operands, result)` is true."""

    has_failed: Callable[..., bool]
    error: Exception


CHECKS: dict[Operation, list[Check]] = {}


def _register_check[F: Callable[..., bool]](
    error: Exception, operand_types: tuple[type, ...], *operations: object
) -> Callable[[F], F]:
    def register(has_failed: F) -> F:
        for operation in operations:
            CHECKS.setdefault((operation, operand_types), []).append(Check(has_failed, error))
        return has_failed

    return register


DIVISION_BY_ZERO = ZeroDivisionError("division by zero")
INT_OVERFLOW = OverflowError("the integer result does not fit in 64 bits; use a float operand")
INEXACT_POWER = OverflowError("the integer power exceeds 2**53; use a float base, as in 2.0 ** n")
FLOAT_OVERFLOW = OverflowError("the result is too large for a float")
DOMAIN_ERROR = ValueError("math domain error: the argument is outside the function's domain")
ANGLE_ERROR = ValueError(f"the angle exceeds {MAX_ANGLE:g} in magnitude; reduce it with % math.tau")

DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, divmod)
POWERS = (operator.pow, pow)
ROUNDINGS = (int, round, math.floor, math.ceil, math.trunc)


@_register_check(DIVISION_BY_ZERO, INT_PAIR, *DIVISIONS)
@_register_check(DIVISION_BY_ZERO, FLOAT_PAIR, *DIVISIONS)
def is_divisor_zero(a: float, b: float, result: object) -> bool:
    """Return whether `a / b` raises ZeroDivisionError."""
    return b == 0


@_register_check(INT_OVERFLOW, INT_PAIR, operator.add)
def _has_sum_overflowed(a: int, b: int, result: int) -> bool:
    return (a ^ result) & (b ^ result) < 0


@_register_check(INT_OVERFLOW, INT_PAIR, operator.sub)
def _has_difference_overflowed(a: int, b: int, result: int) -> bool:
    return (a ^ b) & (a ^ result) < 0


@_register_check(INT_OVERFLOW, INT_PAIR, operator.mul)
def _has_product_overflowed(a: int, b: int, result: int) -> bool:
    return abs(float(a) * float(b)) >= PRODUCT_LIMIT


@_register_check(INT_OVERFLOW, INT_PAIR, operator.floordiv, divmod)
def _has_quotient_overflowed(a: int, b: int, result: object) -> bool:
    return (a == MIN_INT) & (b == -1)


@_register_check(INT_OVERFLOW, INT, operator.neg, abs)
def _has_negation_overflowed(a: int, result: int) -> bool:
    return a == MIN_INT


@_register_check(INT_OVERFLOW, INT_PAIR, *POWERS)
def _has_int_power_overflowed(a: int, b: int, result: int) -> bool:
    return abs(float(a)) ** float(b) >= PRODUCT_LIMIT


def exceeds_signed_range(bits: np.uint64) -> bool:
    """Return whether `bits` changes its value when it is converted to a signed integer."""
    return bool(np.int64(bits) < 0)


def is_power_inexact(a: float, b: float) -> bool:
    """Return whether the power of two integers is too large for a float to hold exactly."""
    return (b > 0) & (abs(a) ** b > 2.0**53)


@_register_check(ValueError("negative shift count"), INT_PAIR, operator.lshift, operator.rshift)
def _is_shift_negative(a: int, count: int, result: int) -> bool:
    return count < 0


@_register_check(INT_OVERFLOW, INT_PAIR, operator.lshift)
def _has_shift_overflowed(a: int, count: int, result: int) -> bool:
    return (result >> (count & 63) != a) | ((count > 63) & (a != 0))


@_register_check(ValueError("cannot convert float NaN to integer"), FLOAT, *ROUNDINGS)
def _is_nan(x: float, result: int) -> bool:
    return x != x


@_register_check(OverflowError("the float is too large for a 64-bit integer"), FLOAT, *ROUNDINGS)
def _exceeds_int_range(x: float, result: int) -> bool:
    return abs(x) >= INT_LIMIT


@_register_check(ZeroDivisionError("zero to a negative power"), FLOAT_PAIR, *POWERS)
@_register_check(DOMAIN_ERROR, FLOAT_PAIR, math.pow)
def _is_negative_power_of_zero(a: float, b: float, result: float) -> bool:
    return (a == 0) & (b < 0) & (b > -math.inf)


@_register_check(ValueError("a negative number has no real fractional power"), FLOAT_PAIR, *POWERS)
@_register_check(DOMAIN_ERROR, FLOAT_PAIR, math.pow)
def _is_power_complex(a: float, b: float, result: float) -> bool:
    return (a < 0) & (a > -math.inf) & (np.floor(b) < b)


@_register_check(FLOAT_OVERFLOW, FLOAT_PAIR, *POWERS, math.pow, math.ldexp)
def _has_float_power_overflowed(a: float, b: float, result: float) -> bool:
    return (abs(result) == math.inf) & (abs(a) < math.inf) & (abs(b) < math.inf)


@_register_check(DOMAIN_ERROR, FLOAT, math.sqrt)
def _is_negative(x: float, result: float) -> bool:
    return x < 0


@_register_check(DOMAIN_ERROR, FLOAT, math.log, math.log2, math.log10)
def _is_not_positive(x: float, result: float) -> bool:
    return x <= 0


@_register_check(DOMAIN_ERROR, FLOAT_PAIR, math.log)
def _is_logarithm_undefined(x: float, base: float, result: float) -> bool:
    return (x <= 0) | (base <= 0) | (base == 1)


@_register_check(DOMAIN_ERROR, FLOAT_PAIR, math.fmod, math.remainder)
def _is_remainder_undefined(a: float, b: float, result: float) -> bool:
    return (result != result) & (a == a) & (b == b)


@_register_check(
    DOMAIN_ERROR, FLOAT, math.asin, math.acos, math.acosh, math.atanh, math.log1p, math.gamma
)
def _has_produced_nan(x: float, result: float) -> bool:
    return (result != result) & (x == x)


@_register_check(DOMAIN_ERROR, FLOAT, math.atanh, math.log1p, math.gamma, math.lgamma)
@_register_check(FLOAT_OVERFLOW, FLOAT, math.exp, math.exp2, math.expm1, math.sinh, math.cosh)
def _has_produced_infinity(x: float, result: float) -> bool:
    return (abs(result) == math.inf) & (abs(x) < math.inf)


@_register_check(ANGLE_ERROR, FLOAT, math.sin, math.cos, math.tan)
def _is_angle_too_large(x: float, result: float) -> bool:
    return abs(x) > MAX_ANGLE


@_register_check(ANGLE_ERROR, FLOAT, np.sin, np.cos, np.tan)
def _is_finite_angle_too_large(x: float, result: float) -> bool:
    return (abs(x) > MAX_ANGLE) & (abs(x) < math.inf)


def _compute_power(base: float, exponent: float) -> float:
    """Multiply for small integer exponents, so that a class's constant exponent needs no call."""
    if not ((abs(exponent) < 8) & (np.floor(exponent) == exponent)):
        return base**exponent
    bits, square = int(abs(exponent)), base * base
    power = select(bits & 1, base, 1.0) * select(bits & 2, square, 1.0)
    power *= select(bits & 4, square * square, 1.0)
    return select(exponent < 0, 1 / power, power)


def _compute_scaled_atan2(y: float, x: float) -> float:
    """Scale the point into the range where the sums in `atan2` are finite and accurate."""
    total, are_infinite = abs(x) + abs(y), (abs(x) == math.inf) & (abs(y) == math.inf)
    scale = select(total > 1e300, 0.25, select(total < 1e-300, 2.0**100, 1.0))
    return atan2(
        select(are_infinite, math.copysign(1.0, y), y * scale),
        select(are_infinite, math.copysign(1.0, x), x * scale),
    )


def _truncate(x: float) -> int:
    return int(select(abs(x) < INT_LIMIT, x, 0.0))


# LLVM leaves the first seven undefined for some operands, and execution continues after a check.
REPLACEMENTS: dict[Operation, Callable[..., float]] = {
    (operator.lshift, INT_PAIR): lambda a, count: a << (count & 63),
    (operator.rshift, INT_PAIR): lambda a, count: a >> (min(count, 63) & 63),
    (int, FLOAT): _truncate,
    (math.trunc, FLOAT): _truncate,
    (math.floor, FLOAT): lambda x: _truncate(np.floor(x)),
    (math.ceil, FLOAT): lambda x: _truncate(np.ceil(x)),
    (round, FLOAT): lambda x: _truncate(np.rint(x)),
    (pow, FLOAT_PAIR): _compute_power,  # numba's raises other exceptions than Python
    (math.atan2, FLOAT_PAIR): _compute_scaled_atan2,
    (np.arctan2, FLOAT_PAIR): _compute_scaled_atan2,
    (math.log, FLOAT_PAIR): lambda x, base: log(x) / log(base),
    # Python returns the first argument if either is NaN.
    (max, FLOAT_PAIR): lambda a, b: select(b > a, b, a),
    (min, FLOAT_PAIR): lambda a, b: select(b < a, b, a),
}
