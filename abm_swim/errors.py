"""The errors that users are meant to read."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the value, the cause and the fix."""


class SimulationError(RuntimeError):
    """A run cannot continue. The message names the swimmer and the time."""


class PythonModeWarning(UserWarning):
    """A swimmer could not be compiled, so it runs in plain Python."""


def make_unknown_name_error(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """Return the error for a `name` that is not in `choices`, suggesting the closest one."""
    choices = list(choices)
    matches = difflib.get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {matches[0]!r}?" if matches else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")
