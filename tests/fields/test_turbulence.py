"""Random flows and the 2D Navier-Stokes solver."""

import math

import numpy as np
import pytest
from scipy.integrate import simpson

import abm_swim as sw

X, Y = np.meshgrid(*[np.arange(32) * math.tau / 32] * 2)


def compute_spectrum(k):
    return k ** (-5 / 3)


@pytest.mark.parametrize(("dims", "resolution"), [(2, 32), (2, 21), (3, 16)])
def test_a_random_flow_is_incompressible_and_has_its_spectrum(dims, resolution):
    flow = sw.RandomFlow(compute_spectrum, 3.0, dims=dims, resolution=resolution, rng=1)
    modes = np.array([np.fft.fftn(flow.data[name], norm="forward") for name in "uvw"[:dims]])
    indices = np.meshgrid(*[np.fft.fftfreq(resolution, 1 / resolution)] * dims, indexing="ij")
    np.testing.assert_allclose((modes * indices[::-1]).sum(axis=0), 0, atol=1e-12)
    edges, unit = np.arange(0.5, (resolution + 1) // 2), math.tau / 3
    energies = (abs(modes) ** 2).sum(axis=0) / 2
    shells = np.histogram(np.linalg.norm(indices, axis=0), edges, weights=energies)[0]
    np.testing.assert_allclose(shells / unit, compute_spectrum(unit * (edges[:-1] + 0.5)))
    assert shells.sum() == pytest.approx(energies.sum())
    assert flow.domain.edges == ("periodic",) * dims
    assert flow.domain.size[:dims] == pytest.approx((3,) * dims)


def test_taylor_green_vortices_decay_at_the_viscous_rate():
    vorticity = np.cos(2 * X) * np.cos(2 * Y)
    data = sw.simulate_turbulence(
        4, 1, resolution=32, viscosity=0.05, drag=0, power=0, spin_up=0, initial_vorticity=vorticity
    )
    decay = np.exp(-0.05 * 8 * data["t"].values)[:, None, None]
    np.testing.assert_allclose(data["u"], -np.cos(2 * X) * np.sin(2 * Y) / 4 * decay, atol=1e-12)


def test_vorticity_is_advected_by_the_flow():
    options = {"viscosity": 0, "drag": 0, "power": 0, "spin_up": 0}
    vorticity = np.cos(X) + np.cos(2 * Y)  # u = −sin(2y)/2 and v = sin x
    data = sw.simulate_turbulence(1e-4, 1e-4, resolution=32, initial_vorticity=vorticity, **options)
    # ∂ω/∂t = 1.5 sin x sin 2y, so the stream function changes at a fifth of that rate.
    rate = data["v"].diff("t")[0] / 1e-4
    np.testing.assert_allclose(rate, -0.3 * np.cos(X) * np.sin(2 * Y), atol=1e-3)


def test_forced_turbulence_closes_its_energy_budget_and_reads_back(tmp_path):
    options = {"resolution": 48, "viscosity": 0.02, "power": 0.5, "spin_up": 5}
    data = sw.simulate_turbulence(5, 0.05, **options, rng=3)
    energy = ((data["u"] ** 2 + data["v"] ** 2) / 2).mean(("x", "y")).values
    k = np.fft.fftfreq(48, 1 / 48)
    curl = np.fft.ifft2(1j * (k * np.fft.fft2(data["v"]) - k[:, None] * np.fft.fft2(data["u"])))
    dissipation = 0.02 * (curl.real**2).mean(axis=(1, 2)) + 2 * 0.1 * energy
    np.testing.assert_allclose([data["energy"], data["dissipation"]], [energy, dissipation])
    assert energy[-1] - energy[0] + simpson(dissipation, dx=0.05) == pytest.approx(2.5, rel=3e-3)
    np.testing.assert_array_equal(
        sw.simulate_turbulence(0, 1, **options, rng=3)["u"][0], data["u"][0]
    )
    assert abs(sw.simulate_turbulence(0, 1, **options, rng=4)["u"][0] - data["u"][0]).max() > 0.5

    sw.save(data, tmp_path / "turbulence.nc")
    flow = sw.GriddedFlow(tmp_path / "turbulence.nc", edges="periodic")
    assert flow.velocity(sw.Vec(math.pi, 0), 2.0).y == pytest.approx(data["v"].values[40, 0, 24])
    assert flow.domain.size[:2] == pytest.approx((math.tau, math.tau))


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: sw.RandomFlow(lambda k: 3 - k), r"spectrum\(4\) is -1"),
        (lambda: sw.RandomFlow([1, 2]), "must be a function of k"),
        (lambda: sw.RandomFlow(compute_spectrum, dims=3, resolution=5000), "would take"),
        (lambda: sw.simulate_turbulence(1, 0.3), "multiple of interval=0.3"),
        (lambda: sw.simulate_turbulence(1, 1, forcing_mode=50), "forcing_mode is 50"),
        (lambda: sw.simulate_turbulence(1, 1, initial_vorticity=X), "128 × 128"),
        (lambda: sw.simulate_turbulence(1, 1, resolution=32, power=1e30), "steps"),
    ],
)
def test_invalid_arguments_raise_input_error(create, message):
    with pytest.raises(sw.InputError, match=message):
        create()
