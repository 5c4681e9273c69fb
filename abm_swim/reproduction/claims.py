"""Comparing a published number with a measured one."""

import math
from dataclasses import dataclass
from typing import override

import numpy as np
from numpy.typing import ArrayLike

from abm_swim.analysis.estimates import Estimate, mean
from abm_swim.errors import InputError

LIMIT = 3.0  # standard errors


@dataclass(frozen=True)
class Value:
    """A published mean. Ours agrees within two combined standard errors, and differs past three."""

    value: float
    error: float = 0.0

    @classmethod
    def percent(cls, successes: int, trials: int) -> Value:
        """Return a success rate with its binomial error, which Laplace's rule keeps above zero."""
        probability = (successes + 1) / (trials + 2)
        error = math.sqrt(probability * (1 - probability) / trials)
        return cls(100 * successes / trials, 100 * error)

    def judge(self, claim: Claim) -> str:
        """Return the verdict on `claim`: "agrees", "differs" or "inconclusive"."""
        deviation = abs(claim.ours.value - self.value)
        combined_error = math.hypot(claim.ours.error, self.error)
        if deviation > LIMIT * combined_error:
            return "differs"
        is_imprecise = claim.ours.error > abs(self.value) / 2 > 0  # it would agree with any value
        return "inconclusive" if is_imprecise or deviation > 2 * combined_error else "agrees"

    def __str__(self) -> str:
        return f"{self.value:g}" + f" ± {float(f'{self.error:.2g}'):g}" * bool(self.error)


class Above(Value):
    """A published statement that a quantity exceeds `value`, tested at three standard errors."""

    @override
    def judge(self, claim: Claim) -> str:
        excess, margin = claim.ours.value - self.value, LIMIT * claim.ours.error
        return "agrees" if excess > margin else "differs" if excess < -margin else "inconclusive"

    def __str__(self) -> str:
        return f"> {self.value:g}"


class Example(Value):
    """A number from one published run. It agrees if it lies in the middle 95% of our runs."""

    @override
    def judge(self, claim: Claim) -> str:
        low, high = np.percentile(claim.runs, [2.5, 97.5])
        return "agrees" if low <= self.value <= high else "differs"

    def __str__(self) -> str:
        return f"{self.value:,g} (one run)"


class Claim:
    """One row of the comparison.

    Args:
        quantity: The name and unit of the measure.
        ours: A value from each independent run, or an `Estimate`.
        protocol: The conditions of the measurement.
        paper: The published value, if there is one.
        control: The same measure of the control, in the same form as `ours`.
        n: The number of runs, if `ours` is an `Estimate`.

    Raises:
        InputError: `paper` is an `Example`, and `ours` is an `Estimate`.
    """

    def __init__(
        self,
        quantity: str,
        ours: Estimate | ArrayLike,
        protocol: str,
        paper: Value | None = None,
        *,
        control: Estimate | ArrayLike | None = None,
        n: int = 0,
    ) -> None:
        if isinstance(paper, Example) and isinstance(ours, Estimate):
            raise InputError(f"{quantity}: an Example needs the value of each run, not their mean.")
        self.runs = np.zeros(0) if isinstance(ours, Estimate) else np.ravel(ours)
        self.quantity, self.protocol, self.paper = quantity, protocol, paper
        self.ours, self.n = _to_estimate(ours), n or len(self.runs)
        self.control = None if control is None else _to_estimate(control)

    @property
    def verdict(self) -> str:
        """One of agrees, differs, inconclusive and undefined; empty without a published value."""
        if self.paper is None:
            return ""
        if math.isnan(self.ours.value):
            return "undefined"
        return "inconclusive" if math.isnan(self.ours.error) else self.paper.judge(self)


def _to_estimate(values: Estimate | ArrayLike) -> Estimate:
    return values if isinstance(values, Estimate) else mean(values)


def difference(first: Estimate | ArrayLike, second: Estimate | ArrayLike) -> Estimate:
    """Subtract the means of two independent samples.

    Args:
        first: A sample, or its `Estimate`.
        second: The sample or `Estimate` to subtract.

    Returns:
        The difference, with the two standard errors added in quadrature.
    """
    first, second = _to_estimate(first), _to_estimate(second)
    return Estimate(first.value - second.value, math.hypot(first.error, second.error))
