"""The parameters of a sensor that a saved policy carries."""

import logging
import operator
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from abm_swim.engine.layout import iter_column_attributes
from abm_swim.errors import InputError
from abm_swim.sensors.sensor import Sensor

if TYPE_CHECKING:
    from abm_swim.engine.store import Store

# A key is the name of an attribute, such as "interval", or has the form "vorticity: edges".
SensorSettings = dict[str, float | list[float]]
logger = logging.getLogger("abm_swim")


def _name_settings(paths: Iterable[str], quantities: Sequence[str]) -> dict[str, str]:
    """Return the public attributes among a sensor's `paths`, by their key in `SensorSettings`."""
    named = {}
    for path in paths:
        prefix, name = "", path
        if match := re.fullmatch(r"_channels((?:\.rest)*)\.bins\.(.*)", path):
            prefix, name = f"{quantities[match[1].count('.')]}: ", match[2]
        if not (re.search(r"(^|\.)_", name) or (match and name.endswith("count"))):
            named[prefix + name] = path
    return named


def read_sensor_settings(store: Store, row: int, quantities: Sequence[str]) -> SensorSettings:
    """Return the settings of the sensor of the swimmer in `row`, which senses `quantities`."""
    paths = [p for p in store.layout.columns if p.startswith("sensor.") and p not in store.tables]
    named = _name_settings((path.removeprefix("sensor.") for path in paths), quantities)
    values = {key: store.get(f"sensor.{path}", np.array([row]))[0] for key, path in named.items()}
    settings = {key: value.tolist() for key, value in values.items() if np.isfinite(value).all()}
    model: Any = store.look_up("model")
    return settings | {"interval": settings["interval"] or model.dt}  # 0 means every step


def match_sensor_settings(sensor: Sensor, settings: SensorSettings) -> dict[str, Any]:
    """Validate saved settings against a sensor.

    Args:
        sensor: An unbound sensor.
        settings: The settings in a policy.

    Returns:
        The value for each attribute path within `sensor`.

    Raises:
        InputError: The sensor has no such parameter, or a value is invalid for it.
    """
    owners = {path: (owner, name) for path, owner, name in iter_column_attributes(sensor)}
    paths, values = _name_settings(owners, list(sensor.states)), {}
    for key, value in settings.items():
        owner, name = owners.get(paths.get(key, ""), (None, ""))
        if owner is None or np.size(value) != np.size(getattr(owner, name)):
            raise InputError(
                f"The policy was learnt with the sensor setting {key!r} = {value!r}, which this "
                f"{type(sensor).__name__} lacks. Use the sensor that it was learnt with."
            )
        values[paths[key]] = owner._declared[name].validate_value(owner, value)
    return values


def apply_sensor_settings(sensor: Sensor, settings: SensorSettings) -> None:
    """Give an unbound sensor the settings of a policy."""
    previous_interval = sensor.interval
    for path, value in match_sensor_settings(sensor, settings).items():
        prefix, _, name = path.rpartition(".")
        setattr(operator.attrgetter(prefix)(sensor) if prefix else sensor, name, value)
    if previous_interval not in (0, sensor.interval):
        message = "The sensor reads every %g, as the policy requires, instead of every %g."
        logger.info(message, sensor.interval, previous_interval)
