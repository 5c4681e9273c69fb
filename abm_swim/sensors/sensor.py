"""A sensor reads numbers at intervals. Its bins, if it has any, convert them to one state."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Final, override

from abm_swim.engine.attribute import param
from abm_swim.engine.lanes import as_tuple, make_attribute_reader
from abm_swim.engine.part import Part
from abm_swim.errors import InputError
from abm_swim.sensors.bins import Binning, Unbinned, as_binning
from abm_swim.sensors.history import MAX_HISTORY_LENGTH, History, Input, NoHistory, list_inputs
from abm_swim.support.limits import require_number

MAX_STATES = 1_000_000


class NoChannel(Part):
    """The end of the linked list of channels."""

    def start(self) -> None:
        """Reset the binnings at the start of an episode."""

    def compute_state(self, values: tuple[float, ...], state: float) -> float:
        """Bin `values`, and append their indices to the mixed-radix number `state`."""
        if len(values) != 0:
            raise InputError("A sensor's read() returned more numbers than it has bins for.")
        return state


class Channel(NoChannel):
    """One sensed quantity, with its latest value, and the linked list of the remaining ones."""

    bins: Binning
    rest: NoChannel
    value: float = 0.0

    @override
    def start(self) -> None:
        self.bins.start()
        self.rest.start()

    @override
    def compute_state(self, values: tuple[float, ...], state: float) -> float:
        if len(values) == 0:
            raise InputError("A sensor's read() returned fewer numbers than it has bins for.")
        self.value = value = values[0]
        index = self.bins.index(value) if abs(value) < math.inf else -1.0
        is_valid = 0 <= index < self.bins.count
        return self.rest.compute_state(
            values[1:], state * self.bins.count + index if is_valid else math.nan
        )


class Sensor(Part):
    """What a swimmer senses: named quantities, each with bin edges, a `Binning` or no bins.

    `Sensor({"vorticity.z": [-0.3, 0.3], "heading_angle": Sectors(4)}, interval=0.5)` reads those
    attributes of the swimmer. A subclass can set `bins` and override `read` instead. A
    `NeuralPolicy` and the Gymnasium environments need no bins: give a list of names, such as
    `Sensor(["heading.x", "heading.y"])`, or None as the bins of a quantity.

    Attributes:
        interval: Time between readings; 0 reads at every step of the model.
        patience: The decision timeout. The swimmer decides when its state changes, or after this
            long without a change. With 0 it decides at every reading.
        history_length: The number of earlier readings that a network or an environment also
            gets. At the start of an episode they equal the first reading.
    """

    hooks = ("start", "read")
    _fixed = ("bins",)
    interval: float = param(0.0, ge=0)
    patience: float = param(0.0, ge=0)
    history_length: Final[int] = 0
    bins: Mapping[str, Binning | Sequence[float] | None] | Sequence[str] = {}
    _channels: NoChannel
    _history: NoHistory
    _unbinned_quantities: list[str]
    _read: Final[Callable[[Any], tuple[float, ...]] | None]  # type: ignore[misc]

    def __init__(
        self, bins: Mapping[str, Any] | Sequence[str] | None = None, **values: object
    ) -> None:
        super().__init__(**values)
        length = self.history_length
        require_number("history_length", length, integer=True, ge=0, le=MAX_HISTORY_LENGTH)
        definitions = self.bins if bins is None else bins
        if isinstance(definitions, list | tuple) and all(isinstance(n, str) for n in definitions):
            definitions = dict.fromkeys(definitions)
        if not isinstance(definitions, Mapping):
            raise InputError(
                f"A sensor's bins are {definitions!r}, but must be like {{'name': [0.5]}}, or a "
                "list of names for quantities without bins."
            )
        self._unbinned_quantities = [name for name, bins in definitions.items() if bins is None]
        self.bins = binnings = {
            name: Unbinned() if bins is None else as_binning(copy.deepcopy(bins))
            for name, bins in definitions.items()
        }
        if (count := math.prod(b.count for b in binnings.values())) > MAX_STATES:
            raise InputError(f"A sensor has {count:,.0f} states; the limit is {MAX_STATES:,}.")
        self._channels = NoChannel()
        for binning in reversed(binnings.values()):
            self._channels = Channel(bins=binning, rest=self._channels)
        self._history = History(len(binnings), length) if length and binnings else NoHistory()
        self.bins = {name: binning.names for name, binning in binnings.items()}  # type: ignore[misc]
        self._read = (
            make_attribute_reader(tuple(binnings)) if type(self).read is Sensor.read else None
        )  # type: ignore[misc]

    def start(self) -> None:
        """Reset any state at the start of an episode."""

    def read(self, swimmer: Any) -> Any:
        """Return the numbers that `swimmer` senses now, in the order of `bins`."""
        return self._read(swimmer)  # type: ignore[misc]

    def _iter_channels(self) -> Iterator[tuple[str, Channel]]:
        channel = self._channels
        for name in self.bins:
            assert isinstance(channel, Channel)
            yield name, channel
            channel = channel.rest

    def _list_inputs(self) -> list[Input]:
        """Return the inputs of a new network."""
        binnings = {name: channel.bins for name, channel in self._iter_channels()}
        return list_inputs(binnings, self.history_length)

    def _keep_readings(self, length: int) -> None:
        """Make `_history` hold the latest reading and at least `length` earlier ones."""
        self._history = History(len(self.bins), max(length, self.history_length))

    def _begin(self) -> None:
        self._channels.start()
        self._history.start()
        self.start()

    def _observe(self, swimmer: Any) -> float:
        """Return the index of the state, or NaN if a reading fits no bin."""
        values = as_tuple(self.read(swimmer))
        state = self._channels.compute_state(values, 0.0)
        self._history.record(values)
        return state

    @property
    def states(self) -> dict[str, list[str]]:
        """The names of the bins of each quantity. The last quantity counts fastest."""
        return dict(self.bins)  # type: ignore[arg-type]

    @property
    def readings(self) -> dict[str, float]:
        """The numbers of the latest reading."""
        return {name: channel.value for name, channel in self._iter_channels()}
