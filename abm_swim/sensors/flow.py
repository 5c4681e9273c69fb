"""Sensors for swimmers in a 2D flow."""

import math
from typing import Any, override

import numpy as np

from abm_swim.engine.vec import Vec
from abm_swim.errors import InputError
from abm_swim.sensors.bins import Bins, Sectors
from abm_swim.sensors.sensor import Sensor


class VorticityHeadingSensor(Sensor):
    """The 12 states of Colabrese et al. (2017), in 2D: three of vorticity × four headings."""

    interval = 0.5
    patience = 20.0
    bins = {
        "vorticity": Bins([-1 / 3, 1 / 3], ["clockwise", "weak", "anticlockwise"]),
        "heading": Sectors(4, ["right", "up", "left", "down"]),
    }

    @override
    def read(self, swimmer: Any) -> tuple[float, float]:
        return swimmer.vorticity.z, swimmer.heading_angle


class GradientSensor(Sensor):
    """The stretching ∂u_x/∂x and the vorticity, in `levels` bins each, × `headings` sectors.

    By default it reads, and the swimmer decides, every 0.5.

    Args:
        levels: The number of bins of the stretching and of the vorticity.
        headings: The number of sectors of the heading.
        rate: The bins divide evenly the range of Taylor-Green vortices with this peak vorticity.
        **values: Those of `Sensor`, such as `interval`.

    Raises:
        InputError: If `levels` is not an integer from 2 to 100, or `rate` is not positive.
    """

    interval = 0.5

    def __init__(
        self, levels: int = 7, headings: int = 12, rate: float = 1.0, **values: Any
    ) -> None:
        if not (isinstance(levels, int) and 2 <= levels <= 100 and 0 < rate < math.inf):
            raise InputError(
                f"levels is {levels!r} and rate is {rate!r}, but levels must be a whole number "
                "from 2 to 100, and rate finite and > 0."
            )
        edges = (2 * np.arange(1, levels) - levels) * rate / levels
        bins = {"stretching": edges / 2, "vorticity": edges, "heading": Sectors(headings)}
        super().__init__(bins, **values)

    @override
    def read(self, swimmer: Any) -> tuple[float, float, float]:
        flow = swimmer.model.fields.flow
        x_derivative = flow.derivative(swimmer.location, swimmer.time, Vec(1.0, 0.0, 0.0))
        return x_derivative.x, swimmer.vorticity.z, swimmer.heading_angle


class PoseSensor(Sensor):
    """Full information: the position in a periodic 2D box, on `cells` × `cells`, and the heading.

    A position is read as an angle, with 360° for the whole box.

    Args:
        cells: The number of bins along each axis.
        headings: The number of sectors of the heading.
        **values: Those of `Sensor`, such as `interval`.
    """

    interval = 0.5

    def __init__(self, cells: int = 48, headings: int = 32, **values: Any) -> None:
        bins = {"x": Sectors(cells), "y": Sectors(cells), "heading": Sectors(headings)}
        super().__init__(bins, **values)

    @override
    def read(self, swimmer: Any) -> tuple[float, float, float]:
        domain = swimmer.model.domain
        scaled_position = (swimmer.position - domain.low) * math.tau
        return (
            scaled_position.x / domain.size.x,
            scaled_position.y / domain.size.y,
            swimmer.heading_angle,
        )
