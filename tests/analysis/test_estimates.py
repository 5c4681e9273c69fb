import math

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import abm_swim as sw
from abm_swim.analysis.estimates import compute_mean_and_error


def test_mean_and_its_error():
    assert sw.mean([1, 2, 3]) == pytest.approx((2, 1 / math.sqrt(3)))
    texts = [str(sw.mean(values)) for values in ([1, 2, 3], [], [4], [1, math.nan])]
    assert texts == ["2.00 ± 0.58", "undefined", "4", "undefined"]


@pytest.mark.filterwarnings("error")
def test_array_form_equals_scipy_and_omits_nan():
    values = np.random.default_rng(0).normal(size=(9, 4))
    values[2:5, 1] = values[:, 3] = np.nan
    mean, error = compute_mean_and_error(values, axis=0)
    np.testing.assert_allclose(mean[:3], np.nanmean(values[:, :3], axis=0))
    np.testing.assert_allclose(error[:3], stats.sem(values[:, :3], nan_policy="omit"))
    assert np.isnan([mean[3], error[3]]).all()


def test_error_of_correlated_swimmers_is_that_of_their_replicas():
    rng = np.random.default_rng(0)
    replica_means, replicas = rng.normal(size=8), np.tile(np.arange(8), 500)
    coords = {"replica": ("swimmer", replicas), "group": ("swimmer", ["flock"] * 4000)}
    values = xr.DataArray(replica_means[replicas], coords, "swimmer")
    expected = pytest.approx((replica_means.mean(), stats.sem(replica_means)))
    assert sw.mean(values, "flock") == expected
    assert sw.mean(values.expand_dims(time=3, axis=1)) == expected
    single = sw.mean(values[replicas == 0])
    assert single.value == pytest.approx(replica_means[0]) and math.isnan(single.error)


def test_unknown_group_raises_input_error():
    with pytest.raises(sw.InputError, match="Did you mean 'flock'"):
        sw.mean(xr.DataArray([1], {"group": ("swimmer", ["flock"])}, "swimmer"), "flok")
    with pytest.raises(sw.InputError, match="`group` coordinate"):
        sw.mean([1, 2], "flock")
    with pytest.raises(sw.InputError, match="a value for each swimmer"):
        sw.mean(xr.DataArray([1], {"group": ["flock"]}), "flock")


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (3.2147e-10, 4.1e-12, "3.215e-10 ± 4.1e-12"),
        (-2.513e-5, 3e-7, "-2.513e-05 ± 3e-07"),
        (0, 3e-9, "0 ± 3e-09"),
        (1 + 2e-16, 1e-17, "1 ± 1e-17"),
        (6.12e23, 3e21, "6.12e+23 ± 3e+21"),
        (0.0012346, 2.1e-5, "0.001235 ± 0.000021"),
    ],
)
def test_text_keeps_the_significant_digits_at_any_scale(value, error, expected):
    assert str(sw.Estimate(value, error)) == expected
