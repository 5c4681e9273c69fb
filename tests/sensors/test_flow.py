import math

import numpy as np
import pytest

import abm_swim as sw


def take_first_reading(sensor, position, angle, box=(0, math.tau)):
    """Return the names of the bins of the first reading, and its values."""
    model = sw.SwimModel(sw.Periodic(box, box), {"flow": sw.TaylorGreen()}, rng=1, compile=False)
    heading = (math.cos(angle), math.sin(angle))
    swimmer = sw.GyrotacticSwimmer(model, position=position, heading=heading, sensor=sensor)
    model.advance(0)
    indices = np.unravel_index(swimmer.state, [len(bins) for bins in sensor.states.values()])
    bins = [names[i] for names, i in zip(sensor.states.values(), indices, strict=True)]
    return bins, swimmer.sensor.readings


@pytest.mark.parametrize(
    ("position", "angle", "expected"),
    [
        ((0.1, 0.1), 0.7, ["anticlockwise", "right"]),
        ((3.1, 0.1), 0.8, ["clockwise", "up"]),
        ((1.6, 0.1), -1.5, ["weak", "down"]),
    ],
)
def test_the_papers_sensor_names_vorticity_and_heading(position, angle, expected):
    assert take_first_reading(sw.VorticityHeadingSensor(), position, angle)[0] == expected


def test_the_gradient_sensor_reads_the_flows_derivatives():
    bins, readings = take_first_reading(sw.GradientSensor(), (1.0, 2.0), 0.5)
    exact = [0.5 * math.sin(1) * math.sin(2), math.cos(1) * math.cos(2), 0.5]
    assert list(readings.values()) == pytest.approx(exact, abs=1e-8)
    assert bins == ["> 0.357", "-0.429 to -0.143", "30°"]


def test_the_pose_sensor_measures_from_the_corner_of_the_box():
    sensor, box = sw.PoseSensor(cells=4, headings=4), (-math.pi, math.pi)
    assert take_first_reading(sensor, (0.1, 3.0), -1.5, box)[0] == ["180°", "0°", "270°"]
