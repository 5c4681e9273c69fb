"""The random number generator of one swimmer."""

import math
from collections.abc import Callable

import numpy as np

from abm_swim.engine.part import Part
from abm_swim.engine.vec import Vec

ALL_BITS = 2**64 - 1
TOP_40_BITS, TOP_23_BITS = 2**64 - 2**24, 2**64 - 2**41
SQRT_HALF, LN2 = math.sqrt(0.5), math.log(2)


def _fit_even_polynomial(
    function: Callable[[np.ndarray], np.ndarray], limit: float, term_count: int
) -> tuple[float, ...]:
    """Approximate an even `function` on [−limit, limit] by a polynomial in x²."""
    fit = np.polynomial.Chebyshev.interpolate(
        lambda z: function(z**0.5), term_count - 1, [0, limit**2]
    )
    return tuple(fit.convert(kind=np.polynomial.Polynomial).coef.tolist())


LOG = _fit_even_polynomial(lambda s: 2 * np.arctanh(s) / s, 0.1716, 4)
COS = _fit_even_polynomial(lambda t: np.cos(np.pi * t), 0.5, 5)
SIN = _fit_even_polynomial(lambda t: np.sin(np.pi * t) / t, 0.5, 5)


def split_float(x: float) -> tuple[float, float]:
    """Return m in [1/2, 1) and e with x = m · 2^e, for a positive x."""
    return math.frexp(x)


def convert_bits_to_fraction(bits: int) -> float:
    """Return the top 52 of 64 `bits` as a number in [0, 1)."""
    return (bits >> 12) * 2.0**-52


class Stream(Part):
    """Doty-Humphrey's SFC64 generator, which has no multiplication and so vectorises on any CPU.

    It is `self.rng` in a swimmer, and draws the same numbers in Python and compiled.
    """

    _a: np.uint64 = np.uint64(0)
    _b: np.uint64 = np.uint64(0)
    _c: np.uint64 = np.uint64(0)
    _count: np.uint64 = np.uint64(1)

    def bits(self) -> int:
        """Draw 64 random bits."""
        b, c, count = self._b, self._c, self._count
        result = (self._a + b + count) & ALL_BITS
        self._count = (count - ALL_BITS) & ALL_BITS  # adds one, and stays unsigned in numba
        self._a = b ^ (b >> 11)
        self._b = (c + (c << 3)) & ALL_BITS
        self._c = (((c << 24) | (c >> 40)) + result) & ALL_BITS
        return result  # type: ignore[return-value]

    def random(self) -> float:
        """Draw a uniform number in [0, 1)."""
        return convert_bits_to_fraction(self.bits())

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """Draw a uniform number in [low, high)."""
        return low + (high - low) * self.random()

    def integers(self, count: int) -> int:
        """Draw one of 0, 1, ..., count − 1."""
        return int(self.random() * count)

    def exponential(self, scale: float = 1.0) -> float:
        """Draw an exponential number with mean `scale`."""
        return -scale * math.log(1.0 - self.random())

    def normal_pair(self, variance: float = 1.0) -> tuple[float, float]:
        """Draw two independent normal numbers by the Box-Muller transform.

        Noise takes a third of a step's time, so the logarithm, sine and cosine are short
        polynomials, as accurate (1e-7) as the 23 bits that choose the angle.

        Args:
            variance: The variance of each number.

        Returns:
            Two numbers of mean 0, within 7.4 standard deviations.
        """
        bits = self.bits()
        mantissa, exponent = split_float(1.0 - convert_bits_to_fraction(bits & TOP_40_BITS))
        s = (mantissa - SQRT_HALF) / (mantissa + SQRT_HALF)
        z = s * s
        log = (exponent - 0.5) * LN2 + s * (LOG[0] + z * (LOG[1] + z * (LOG[2] + z * LOG[3])))
        radius = math.sqrt(2.0 * variance * abs(log))
        radius = -radius if bits & 1 else radius
        t = convert_bits_to_fraction((bits << 40) & TOP_23_BITS) - (0.5 - 2.0**-24)  # in half turns
        z = t * t
        cos = COS[0] + z * (COS[1] + z * (COS[2] + z * (COS[3] + z * COS[4])))
        sin = t * (SIN[0] + z * (SIN[1] + z * (SIN[2] + z * (SIN[3] + z * SIN[4]))))
        return radius * cos, radius * sin

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        """Draw a normal number with mean `loc` and standard deviation `scale`."""
        return loc + scale * self.normal_pair()[0]

    def direction(self, dims: int) -> Vec:
        """Draw a unit vector, uniform on the circle (`dims` = 2) or on the sphere."""
        angle = math.tau * self.random()
        z = 2.0 * self.random() - 1.0 if dims == 3 else 0.0
        radius = math.sqrt(1.0 - z * z)
        return Vec(radius * math.cos(angle), radius * math.sin(angle), z)
