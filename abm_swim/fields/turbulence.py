"""Random incompressible flows and 2D turbulence, on periodic grids."""

import math
from collections.abc import Callable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import fft

from abm_swim.errors import InputError
from abm_swim.fields.gridded.kinds import GriddedFlow
from abm_swim.support.limits import require_memory, require_number

COURANT_NUMBER = 1.0  # of |u| + |v|; the stability limit with dealiasing is 1.35
MAX_STEP_COUNT = 10_000_000
Seed = int | np.random.Generator | None


class RandomFlow(GriddedFlow):
    """A steady, periodic, incompressible flow with random phases and a given energy spectrum.

    Args:
        spectrum: A function that gives E(k) for one wavenumber k. The mean of u²/2 is the sum of
            E(k) Δk over k = Δk, 2 Δk, … below the grid's Nyquist limit, with Δk = 2π / `size`.
        size: The side of the box, whose lower corner is the origin.
        dims: 2 or 3.
        resolution: The number of nodes along a side; by default 256 in 2D and 64 in 3D.
        rng: The seed, or a NumPy generator.

    Raises:
        InputError: If an argument is out of range, or `spectrum` is negative or not finite.
    """

    _compiles_as = GriddedFlow

    def __init__(
        self,
        spectrum: Callable[[float], float],
        size: float = math.tau,
        *,
        dims: int = 2,
        resolution: int | None = None,
        rng: Seed = 0,
    ) -> None:
        require_number("dims", dims, integer=True, ge=2, le=3)
        resolution = {2: 256, 3: 64}[dims] if resolution is None else resolution
        _validate_grid(size, resolution, dims, 1)
        if not callable(spectrum):
            raise InputError(f"spectrum is {spectrum!r:.80}, but must be a function of k.")
        unit, shape = math.tau / size, (resolution,) * dims
        wavenumbers = unit * np.arange(1, (resolution + 1) // 2)
        energies = [spectrum(k) for k in wavenumbers.tolist()]
        for k, energy in zip(wavenumbers, energies, strict=True):
            require_number(f"spectrum({k:g})", energy, ge=0)
        k = np.array(np.meshgrid(*[fft.fftfreq(resolution, 1 / resolution)] * dims, indexing="ij"))
        k, squared_norm = k[::-1], (k * k).sum(axis=0)
        noise = np.random.default_rng(rng).normal(size=(dims, *shape))
        modes = fft.fftn(noise, shape, norm="forward")
        modes -= k * (k * modes).sum(axis=0) / np.maximum(squared_norm, 1)
        shells = np.rint(np.sqrt(squared_norm)).astype(int)
        current = np.bincount(shells.ravel(), 0.5 * (abs(modes) ** 2).sum(axis=0).ravel())
        gains, resolved = np.zeros(len(current)), slice(1, len(energies) + 1)
        gains[resolved] = np.sqrt(np.array(energies) * unit / current[resolved])
        velocity = fft.ifftn(modes * gains[shells], shape, norm="forward").real
        super().__init__(_build_dataset(velocity, size), edges="periodic")


def simulate_turbulence(
    duration: float,
    interval: float,
    *,
    resolution: int = 128,
    size: float = math.tau,
    viscosity: float = 0.01,
    drag: float = 0.1,
    power: float = 1.0,
    forcing_mode: int = 4,
    spin_up: float = 20.0,
    initial_vorticity: ArrayLike | None = None,
    rng: Seed = 0,
) -> xr.Dataset:
    """Solve the forced 2D Navier-Stokes equations in a periodic square.

    ∂ω/∂t + u·∇ω = viscosity ∇²ω − drag ω + f. The force f is random and white in time. It acts on
    the modes whose wavenumber rounds to `forcing_mode`, and supplies energy at the rate `power`.

    Args:
        duration: The time from the first frame to the last, a multiple of `interval`.
        interval: The time between frames.
        resolution: The number of nodes along a side.
        size: The side of the box, whose lower corner is the origin.
        viscosity: The kinematic viscosity.
        drag: The rate of the linear friction, which limits the largest vortices.
        power: The energy supplied per unit of mass and time. With 0 the flow decays.
        forcing_mode: The number of wavelengths of the force across the box.
        spin_up: The time that is simulated before the first frame.
        initial_vorticity: The vorticity [y, x] before the spin-up. By default it is 0.
        rng: The seed of the force, or a NumPy generator.

    Returns:
        `u` and `v` on (t, y, x), for `sw.save` and `GriddedFlow(..., edges="periodic")`. `energy`
        is the mean of u²/2, and `dissipation` its rate of loss to viscosity and drag.

    Raises:
        InputError: If an argument is out of range, or the run needs over 10 million steps.
    """
    require_number("interval", interval, gt=0)
    values = {"viscosity": viscosity, "drag": drag, "power": power, "spin_up": spin_up}
    for name, value in (values | {"duration": duration}).items():
        require_number(name, value, ge=0)
    frame_count = round(duration / interval) + 1
    if not math.isclose((frame_count - 1) * interval, duration):
        raise InputError(f"duration is {duration:g}, but must be a multiple of {interval=:g}.")
    _validate_grid(size, resolution, 2, frame_count)
    require_number("forcing_mode", forcing_mode, integer=True, ge=1, lt=resolution // 3)
    solver = VorticitySolver(resolution, size, viscosity, drag, power, forcing_mode)
    if initial_vorticity is None:
        initial_vorticity = np.zeros((resolution, resolution))
    vorticity = np.asarray(initial_vorticity, dtype=float)
    if vorticity.shape != (resolution, resolution) or not np.isfinite(vorticity).all():
        raise InputError(
            f"initial_vorticity has the shape {vorticity.shape}, but must be "
            f"{resolution} × {resolution} finite numbers."
        )
    modes = fft.rfft2(vorticity, norm="forward") * solver.is_resolved
    generator = np.random.default_rng(rng)
    velocity, budget = (
        np.empty((2, frame_count, resolution, resolution)),
        np.empty((2, frame_count)),
    )
    for frame in range(frame_count):
        modes = solver.advance(modes, interval if frame else spin_up, generator)
        velocity[:, frame], energies = solver.compute_velocity(modes), solver.get_energies(modes)
        budget[:, frame] = energies.sum(), 2 * (solver.damping * energies).sum()
    data = _build_dataset(velocity, size).assign(energy=("t", budget[0]))
    data = data.assign(dissipation=("t", budget[1]))
    return data.assign_coords(t=interval * np.arange(frame_count)).assign_attrs(values)


class VorticitySolver:
    """A pseudo-spectral solver with 2/3 dealiasing and integrating-factor Runge-Kutta 4 steps.

    The arguments are those of `simulate_turbulence`. Its `modes` are `rfft2` of the vorticity.
    """

    def __init__(
        self,
        resolution: int,
        size: float,
        viscosity: float,
        drag: float,
        power: float,
        forcing_mode: int,
    ) -> None:
        indices = fft.fftfreq(resolution, 1 / resolution)
        x_index, y_index = np.meshgrid(np.arange(resolution // 2 + 1), indices)
        shells = np.hypot(x_index, y_index)
        kx, ky = math.tau / size * x_index, math.tau / size * y_index
        squared_norm = kx * kx + ky * ky
        inverse = 1 / np.where(squared_norm > 0, squared_norm, np.inf)
        self.shape, self.spacing, self.power = (resolution, resolution), size / resolution, power
        self.is_resolved = (shells > 0) & (shells < resolution / 3)
        self.is_forced = np.rint(shells) == forcing_mode
        self.damping = viscosity * squared_norm + drag
        self.to_velocity = 1j * inverse * np.array([ky, -kx])
        # In 2D, u·∇ω = (∂x² − ∂y²)(uv) + ∂x∂y(v² − u²), which takes four transforms.
        self.to_advection = np.array([kx * kx - ky * ky, kx * ky]) * self.is_resolved
        self.to_energy = np.where(x_index > 0, 1.0, 0.5) * inverse
        self.forcing_rate = (power * (math.tau * forcing_mode / size) ** 2) ** (1 / 3)
        # The first column holds both k and −k, whose modes must be complex conjugates.
        self.mirrored_rows = -np.arange(resolution)

    def get_energies(self, modes: np.ndarray) -> np.ndarray:
        """Return the contribution of each mode to the mean of u²/2."""
        return self.to_energy * abs(modes) ** 2

    def compute_velocity(self, modes: np.ndarray) -> np.ndarray:
        """Return u and v at the nodes."""
        return fft.irfft2(self.to_velocity * modes, self.shape, norm="forward")

    def _apply_force(self, modes: np.ndarray, dt: float, rng: np.random.Generator) -> np.ndarray:
        """Add a random increment that is orthogonal to `modes` and has the energy power × dt."""
        current, weights = modes[self.is_forced], self.to_energy[self.is_forced]
        noise = np.zeros_like(modes)
        noise[self.is_forced] = rng.normal(size=(len(current), 2)) @ [1, 1j]
        noise[:, 0] = (noise[:, 0] + noise[self.mirrored_rows, 0].conj()) / math.sqrt(2)
        increment = noise[self.is_forced]
        overlap = weights @ (increment * current.conj()).real
        increment -= current * (overlap / (weights @ abs(current) ** 2 + 1e-300))
        scale = math.sqrt(self.power * dt / (weights @ abs(increment) ** 2))
        noise[self.is_forced] = increment * scale
        return modes + noise

    def _compute_tendency(self, modes: np.ndarray) -> np.ndarray:
        u, v = self.compute_velocity(modes)
        products = fft.rfft2(np.array([u * v, v * v - u * u]), norm="forward")
        return self.to_advection[0] * products[0] + self.to_advection[1] * products[1]

    def advance(self, modes: np.ndarray, duration: float, rng: np.random.Generator) -> np.ndarray:
        """Return `modes` after `duration`, or raise `InputError` if that takes too many steps."""
        while duration > 0:
            speed = abs(self.compute_velocity(modes)).sum(axis=0).max()
            rate = max(speed / (COURANT_NUMBER * self.spacing), 20 * self.forcing_rate)
            if not rate * duration < MAX_STEP_COUNT:
                raise InputError(
                    f"The flow needs over {MAX_STEP_COUNT:,} steps. Lower the duration, the "
                    "spin_up, the resolution or the power."
                )
            dt = duration / max(1, math.ceil(rate * duration))
            decay, duration = np.exp(-0.5 * dt * self.damping), duration - dt
            modes = self._apply_force(modes, 0.5 * dt, rng)
            first = self._compute_tendency(modes)
            second = self._compute_tendency(decay * (modes + 0.5 * dt * first))
            third = self._compute_tendency(decay * modes + 0.5 * dt * second)
            fourth = self._compute_tendency(decay * (decay * modes + dt * third))
            middle = decay * (modes + dt / 6 * first) + dt / 3 * (second + third)
            modes = self._apply_force(decay * middle + dt / 6 * fourth, 0.5 * dt, rng)
        return modes


def _validate_grid(size: float, resolution: int, dims: int, frame_count: int) -> None:
    require_number("size", size, gt=0)
    require_number("resolution", resolution, integer=True, ge=8)
    byte_count = 8.0 * dims * float(resolution) ** dims * (frame_count + 15)
    require_memory(byte_count, "The flow", "Use a lower resolution, or fewer frames.")


def _build_dataset(velocity: np.ndarray, size: float) -> xr.Dataset:
    """Label components that are indexed [component, t, z, y, x], with t and z optional."""
    axes, count = "zyx"[-len(velocity) :], velocity.shape[-1]
    dims = ("t", *axes)[-(velocity.ndim - 1) :]
    variables = {name: (dims, values) for name, values in zip("uvw", velocity, strict=False)}
    return xr.Dataset(variables, {axis: np.arange(count) * size / count for axis in axes})
