"""A table of action values with names, and the files of tables and networks."""

import abc
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, override

import numpy as np
from numpy.typing import ArrayLike

from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.sensors.settings import SensorSettings
from abm_swim.support.files import check_format, write_atomically
from abm_swim.support.limits import require_number

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 200_000_000


class StoredPolicy(abc.ABC):
    """The base class of `Policy` and `Network`: a policy as plain data, which is saved as JSON.

    Attributes:
        values: All numbers that define the policy.
        sensor_settings: The settings of the sensor that it was trained with.
    """

    file_format: ClassVar[str]
    file_version: ClassVar[int]
    values: np.ndarray
    sensor_settings: SensorSettings

    @abc.abstractmethod
    def _get_content(self) -> dict[str, Any]:
        """Return the entries of the file, except its format."""

    @classmethod
    @abc.abstractmethod
    def _from_content(cls, content: Mapping[str, Any]) -> Self:
        """Create a policy from the entries of a file."""

    def to_json(self) -> str:
        """Return the text of a policy file."""
        header = {"format": self.file_format, "format_version": self.file_version}
        return json.dumps(header | self._get_content())

    @classmethod
    def from_json(cls, text: str | bytes, source: str = "The policy") -> Any:
        """Read the text of a policy file.

        Args:
            text: The content of the file.
            source: The name of the file, for errors.

        Returns:
            A `Policy` or a `Network`, whichever the file holds.

        Raises:
            InputError: The text is damaged, or has another format or a newer version.
        """
        from abm_swim.learners.network import Network  # which imports this module

        try:
            content = json.loads(text)
            kind: type[StoredPolicy] = cls if issubclass(cls, Policy) else Policy
            if content.get("format") == Network.file_format:
                kind = Network
            check_format(source, content, kind.file_format, kind.file_version)
            return kind._from_content(content)
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{source} is damaged, or is not a policy file ({type(error).__name__}: {error}). "
                "Use a file written by Policy.save."
            ) from None

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the policy as JSON."""
        with write_atomically(path, overwrite) as temporary:
            temporary.write_text(self.to_json())

    @classmethod
    def load(cls, path: str | Path) -> Any:
        """Return the `Policy` or the `Network` in a file that `save` wrote."""
        if not Path(path).is_file() or Path(path).stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is not a file of up to {MAX_BYTES // 10**6} MB.")
        return cls.from_json(Path(path).read_bytes(), str(path))


class Policy(StoredPolicy):
    """The value of each action in each state. `policy["weak", "up"]` is the best action there.

    Args:
        states: For each sensed quantity, the names of its bins.
        actions: The names of the actions.
        values: A row for each state, with the last quantity changing fastest.
        sensor_settings: The sensor's interval, timeout, bin edges and other parameters. They are
            applied to the sensor of every swimmer that is given this policy.
        epsilon: The probability of a random action during evaluation, if it is known.
    """

    file_format, file_version = "abm_swim policy", 2

    def __init__(
        self,
        states: Mapping[str, Sequence[str]],
        actions: Sequence[str],
        values: ArrayLike,
        sensor_settings: SensorSettings | None = None,
        epsilon: float | None = None,
    ) -> None:
        if epsilon is not None:
            require_number("A policy's epsilon", epsilon, ge=0, le=1)
        self.sensor_settings, self.epsilon = dict(sensor_settings or {}), epsilon
        self.states = {str(name): [str(b) for b in bins] for name, bins in states.items()}
        self.actions = [str(action) for action in actions]
        self.values = np.array(values, dtype=float)
        shape = (math.prod(map(len, self.states.values())), len(self.actions))
        if self.values.shape != shape or not np.isfinite(self.values).all():
            raise InputError(f"A policy needs {shape[0]} × {shape[1]} finite values.")

    @property
    def state_names(self) -> list[str]:
        """A name for each row, such as "weak, up"."""
        return [", ".join(names) or "any" for names in itertools.product(*self.states.values())]

    @property
    def table(self) -> pd.DataFrame:
        """The values, with a row for each state and a column for each action."""
        import pandas as pd

        states = self.states or {"state": ["any"]}
        index = pd.MultiIndex.from_product(list(states.values()), names=list(states))
        return pd.DataFrame(self.values, index, self.actions)

    def __getitem__(self, state: str | tuple[str, ...]) -> str:
        name = state if isinstance(state, str) else ", ".join(state) or "any"
        if name not in (names := self.state_names):
            raise make_unknown_name_error("state", name, names[:50])
        return self.actions[self.values[names.index(name)].argmax()]

    def __repr__(self) -> str:
        table = self.table
        return repr(table.round(3).assign(best=table.idxmax(axis=1)))

    def values_for(self, states: Mapping[str, Sequence[str]], actions: Sequence[str]) -> np.ndarray:
        """Return the values in the order of `actions`; raise `InputError` if the names differ."""
        if list(self.states.items()) != list(states.items()) or set(self.actions) != set(actions):
            raise InputError(
                f"The policy has states {self.states} and actions {self.actions}, but the swimmer "
                f"has {dict(states)} and {list(actions)}. Use the sensor that it was learnt with."
            )
        return self.values[:, [self.actions.index(action) for action in actions]]

    @override
    def _get_content(self) -> dict[str, Any]:
        content = {"states": self.states, "actions": self.actions, "values": self.values.tolist()}
        return content | {"sensor_settings": self.sensor_settings, "epsilon": self.epsilon}

    @classmethod
    @override
    def _from_content(cls, content: Mapping[str, Any]) -> Self:
        settings = content.get("sensor_settings"), content.get("epsilon")  # since version 2
        return cls(content["states"], content["actions"], content["values"], *settings)
