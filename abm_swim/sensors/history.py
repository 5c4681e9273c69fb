"""The latest readings of a sensor, and the inputs of a network that are computed from them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final, Literal, NamedTuple, override

from abm_swim.engine.generated import define_function, function_factory
from abm_swim.engine.part import Part
from abm_swim.sensors.bins import Binning, Change, Memory, Sectors

MAX_HISTORY_LENGTH = 64
type Window = tuple[float, ...]


class NoHistory(Part):
    """The history of a sensor that needs none. It has no columns."""

    def start(self) -> None:
        """Discard the readings of the previous episode."""

    def record(self, values: tuple[float, ...]) -> None:
        """Add a reading."""


class History(NoHistory):
    """The latest reading and the `length` before it. An episode's first one fills the window."""

    window: tuple[float, ...]  # each reading's values in turn, latest reading first
    is_empty: bool = True
    _shift: Final[Callable[[Window, Window, bool], Window]]  # type: ignore[misc]

    def __init__(self, quantity_count: int, length: int) -> None:
        window = (0.0,) * (quantity_count * (length + 1))
        super().__init__(window=window, _shift=_make_window_shift(quantity_count, length))

    @override
    def start(self) -> None:
        self.is_empty = True

    @override
    def record(self, values: tuple[float, ...]) -> None:
        self.window, self.is_empty = self._shift(self.window, values, self.is_empty), False


@function_factory
def _make_window_shift(quantity_count: int, length: int) -> Callable[..., Window]:
    latest = "".join(f"1.0 * values[{index}], " for index in range(quantity_count))
    earlier = "".join(f"window[{index}], " for index in range(quantity_count * length))
    return define_function(
        "def shift_window(window, values, is_empty):\n"
        f"    return ({latest * (length + 1)}) if is_empty else ({latest}{earlier})",
        {},
    )


class Input(NamedTuple):
    """One input of a network.

    Attributes:
        quantity: The name of the sensed quantity; for the function "is_state", of the state.
        lag: The number of readings before the latest.
        order: The order of the difference between consecutive readings; 0 is the value itself.
        function: Applied last. "is_state" is 1 in the sensor's state of that index, else 0.
    """

    quantity: str
    lag: int = 0
    order: int = 0
    function: Literal["", "cos", "sin", "is_state"] = ""

    def __str__(self) -> str:
        if self.function == "is_state":
            return f"state {self.quantity}"
        name = f"{'Δ' * self.order}{self.quantity}{f'[−{self.lag}]' * bool(self.lag)}"
        return f"{self.function}({name})" if self.function else name


def list_inputs(binnings: dict[str, Binning], history_length: int) -> list[Input]:
    """Return the inputs that hold what the bins and the history hold, without any rounding.

    Args:
        binnings: The binning of each quantity.
        history_length: The number of earlier readings.

    Returns:
        The distinct inputs. Earlier values enter as differences, as the values themselves are
        often too similar for a network to learn from.
    """
    inputs = []
    for quantity, binning in binnings.items():
        for latest in _iter_binning_inputs(binning, Input(quantity)):
            inputs.append(latest)
            if latest.order or latest.function:
                lags = range(latest.lag + 1, latest.lag + 1 + history_length)
                inputs += [latest._replace(lag=lag) for lag in lags]
            else:
                lags = range(latest.lag, latest.lag + history_length)
                inputs += [latest._replace(lag=lag, order=1) for lag in lags]
    return list(dict.fromkeys(inputs))


def _iter_binning_inputs(binning: Binning, value: Input) -> Iterator[Input]:
    if isinstance(binning, Change):
        yield from _iter_binning_inputs(binning.bins, value._replace(order=value.order + 1))
    elif isinstance(binning, Memory):
        for lag in range(value.lag, value.lag + binning._count_readings() + 1):
            yield from _iter_binning_inputs(binning.bins, value._replace(lag=lag))
    elif isinstance(binning, Sectors):
        if binning.count > 1:
            yield from (value._replace(function="cos"), value._replace(function="sin"))
    else:
        yield value


@function_factory
def make_input_reader(
    inputs: tuple[Input, ...], quantities: Sequence[str]
) -> Callable[[Window, float], Window]:
    """Generate a compilable function from a `History.window` and the state to `inputs`."""

    def format_difference(index: int, order: int) -> str:
        if order == 0:
            return f"window[{index}]"
        earlier = format_difference(index + len(quantities), order - 1)
        return f"({format_difference(index, order - 1)} - {earlier})"

    def format_input(value: Input) -> str:
        if value.function == "is_state":
            return f"1.0 * (state == {int(value.quantity)})"
        index = value.lag * len(quantities) + quantities.index(value.quantity)
        function = {"": "", "cos": "math.cos", "sin": "math.sin"}[value.function]
        return f"{function}({format_difference(index, value.order)})"

    expressions = "".join(f"{format_input(value)}, " for value in inputs)
    scope: dict[str, Any] = {"math": math}
    return define_function(f"def read_inputs(window, state):\n    return ({expressions})", scope)
