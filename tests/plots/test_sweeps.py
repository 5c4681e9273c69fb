import json

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from matplotlib.figure import Figure

import abm_swim as sw
from abm_swim.plots.sweeps import draw_overview


def make_sweep(speeds=(4.0, 1.0, 2.0), noises=(0.5, 0.1)):
    """Two replicates that lie 0.1 above and below speed × noise, and a control of −noise."""
    data = xr.Dataset(coords={"speed": list(speeds), "noise": list(noises), "replicate": [0, 1]})
    data["score"] = data["speed"] * data["noise"] + 0.2 * (data["replicate"] - 0.5)
    data["control_score"] = 0 * data["score"] - data["noise"]
    data["seed"] = data["score_error"] = 0 * data["score"]
    return data.assign_attrs(scenario="test", groups=json.dumps(["learners", "control"]))


@pytest.mark.parametrize(("hue", "x_name"), [("noise", "speed"), ("speed", "noise")])
def test_each_value_of_a_numeric_parameter_gets_a_line_with_error_bars(hue, x_name):
    data = make_sweep()
    ax = sw.plots.sweep(data, ax=Figure().add_subplot(), hue=hue)
    x, hue_values = np.sort(data[x_name]), np.sort(data[hue])
    assert ax.get_xlabel() == x_name
    for value, (points, _, (bars,)) in zip(hue_values, ax.containers[::2], strict=True):
        np.testing.assert_allclose(points.get_xydata(), np.transpose([x, x * value]))
        np.testing.assert_allclose([np.ptp(bar[:, 1]) for bar in bars.get_segments()], 0.2)
    labels = [text.get_text() for text in ax.get_legend().texts]
    assert labels == [*(f"{value:g}" for value in hue_values), "control_score"]


def test_control_heat_map_has_the_colour_scale_of_the_measure():
    figure = sw.plots.sweep(make_sweep()).figure
    pyplot.close(figure)
    for axes in (figure.axes, draw_overview(make_sweep()).axes):
        measure, control = (ax.images[0] for ax in axes if ax.images)
        np.testing.assert_allclose(measure.get_array(), [[0.1, 0.2, 0.4], [0.5, 1, 2]])
        np.testing.assert_allclose(control.get_array(), [[-0.1] * 3, [-0.5] * 3])
        assert measure.get_clim() == control.get_clim() == pytest.approx((-0.5, 2))


def test_overview_draws_failed_runs_and_many_values(tmp_path):
    data = make_sweep(noises=np.linspace(0, 1, 20))
    data["score"] = data["control_score"] = data["score"] * np.nan
    figure = draw_overview(data)
    figure.savefig(tmp_path / "sweep.png", dpi=20)
    labels = [text.get_text() for text in figure.axes[0].get_legend().texts]
    assert (len(labels), labels[0], labels[-2]) == (9, "0", "1")


def test_unknown_hue_raises_input_error():
    with pytest.raises(sw.InputError, match="Did you mean 'noise'"):
        sw.plots.sweep(make_sweep(), hue="nois")
