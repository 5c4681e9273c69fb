"""Binnings, which map one sensed number to the index of a named bin."""

import itertools
import math
from collections.abc import Sequence
from typing import override

import numpy as np

from abm_swim.engine.attribute import param
from abm_swim.engine.lanes import count_edges_below
from abm_swim.engine.part import Part
from abm_swim.errors import InputError
from abm_swim.support.limits import require_number


class Binning(Part):
    """Sorts a number into one of the bins in `names`."""

    hooks = ("start", "index")
    names: list[str]
    count: float  # whole numbers are floats here, as AVX2 cannot convert between the two

    def __init__(
        self, default: Sequence[str], names: Sequence[str] | None, **values: object
    ) -> None:
        names = list(default if names is None else names)
        if len(set(names)) != len(names) or len(names) != len(default):
            raise InputError(f"{len(default)} bins need as many different names, but got {names}.")
        super().__init__(names=names, count=len(names), **values)

    def start(self) -> None:
        """Reset any state at the start of an episode."""

    def index(self, value: float) -> float:
        """Return the index of the bin that contains `value`."""
        raise NotImplementedError("A binning needs `def index(self, value):`.")


class Unbinned(Binning):
    """The single bin of a quantity that is passed on as a number."""

    def __init__(self) -> None:
        super().__init__(["any"], None)

    @override
    def index(self, value: float) -> float:
        return 0.0


class Bins(Binning):
    """Bins between rising `edges`, with one below the first and one above the last.

    A value on an edge falls in the lower bin.
    """

    edges: tuple[float, ...]

    def __init__(self, edges: Sequence[float], names: Sequence[str] | None = None) -> None:
        self.edges = tuple(edges) if np.ndim(edges) else edges  # type: ignore[assignment]
        if not self.edges or any(a >= b for a, b in itertools.pairwise(self.edges)):
            raise InputError(f"Bin edges are {edges}, but must be one or more rising numbers.")
        digits = next(d for d in range(3, 18) if len({f"{e:.{d}g}" for e in edges}) == len(edges))
        labels = [f"{edge:.{digits}g}" for edge in self.edges]
        between = [f"{low} to {high}" for low, high in itertools.pairwise(labels)]
        super().__init__([f"≤ {labels[0]}", *between, f"> {labels[-1]}"], names)

    @override
    def index(self, value: float) -> float:
        return count_edges_below(self.edges, value)


class Sectors(Binning):
    """`count` equal sectors of an angle in radians. The first is centred on 0."""

    def __init__(self, count: int, names: Sequence[str] | None = None) -> None:
        require_number("The number of sectors", count, integer=True, ge=1, le=360)
        super().__init__([f"{360 * i / count:.4g}°" for i in range(count)], names)

    @override
    def index(self, value: float) -> float:
        sector = np.floor(value * self.count * (1 / math.tau) + 0.5)
        return sector - self.count * np.floor((sector + 0.5) / self.count)


class Levels(Binning):
    """A bin for each whole number from `low` to `high`. Any other value is an error."""

    low: float

    def __init__(self, low: int, high: int, names: Sequence[str] | None = None) -> None:
        if not 0 <= high - low < 100_000:
            raise InputError(f"Levels run from {low} to {high}, but must rise, by under 100,000.")
        super().__init__([str(level) for level in range(low, high + 1)], names, low=low)

    @override
    def index(self, value: float) -> float:
        return np.floor(value - self.low + 0.5)


class Change(Binning):
    """Bins the change since the last reading; by default, into "falling" and "rising"."""

    bins: Binning
    _last: float = math.nan

    def __init__(self, bins: Binning | Sequence[float] | None = None) -> None:
        bins = Bins([0], ["falling", "rising"]) if bins is None else as_binning(bins)
        super().__init__(bins.names, None, bins=bins)

    @override
    def start(self) -> None:
        self._last = math.nan
        self.bins.start()

    @override
    def index(self, value: float) -> float:
        change = 0.0 if math.isnan(self._last) else value - self._last
        self._last = value
        return self.bins.index(change)


class Memory(Binning):
    """The present bin, together with those of the last `readings` readings."""

    bins: Binning
    _code: float = -1.0
    _newest: float = param(gt=0)

    def __init__(self, bins: Binning | Sequence[float], readings: int = 1) -> None:
        bins = as_binning(bins)
        if not (readings in range(1, 17) and 1 < bins.count ** (readings + 1) <= 100_000):
            raise InputError(
                f"A memory of {readings} readings of {bins.count:g} bins is out of range: "
                "it needs 1 reading or more, and from 2 to 100,000 combinations."
            )
        histories = itertools.product(bins.names, repeat=readings + 1)
        names = [" after ".join(history) for history in histories]
        super().__init__(names, None, bins=bins, _newest=bins.count**readings)

    def _count_readings(self) -> int:
        return round(math.log(self._newest, self.bins.count))

    @override
    def start(self) -> None:
        self._code = -1.0
        self.bins.start()

    @override
    def index(self, value: float) -> float:
        index, base = self.bins.index(value), self.bins.count
        if self._code < 0:  # no history yet: fill it with this reading
            self._code = index * (self.count - 1) / (base - 1)
        self._code = index * self._newest + np.floor(self._code / base)
        return self._code if 0 <= index < base else -1.0


def as_binning(bins: Binning | Sequence[float]) -> Binning:
    """Return a binning unchanged, or a sequence as the edges of `Bins`."""
    return bins if isinstance(bins, Binning) else Bins(bins)
