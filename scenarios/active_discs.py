"""Self-propelled discs that only repel each other separate into a dense phase and a gas.

This is motility-induced phase separation. Lengths are in disc diameters σ, and energies in ε.
"""

import math
from collections.abc import Generator

import numpy as np
import xarray as xr
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure

import abm_swim as sw

CUTOFF = 2 ** (1 / 6)
DENSITY_RADIUS = 2.5  # of the circle in which the local area fraction is measured
DILUTE_FRACTION, DENSE_FRACTION = 0.3, 0.65  # local area fractions that count as gas and as dense
GROUPS = {"discs": "They swim at a constant speed and repel on contact. Nothing attracts them."}


class Disc(sw.Swimmer):
    """An active Brownian disc with the Weeks-Chandler-Andersen pair potential.

    dx = (v p + F) dt + √(2D) dW, with U(r) = 4 (r⁻¹² − r⁻⁶) + 1 for r < 2^(1/6).
    """

    interaction_radius = CUTOFF
    speed = 24.0
    radius: float = 0.5  # only for drawing
    energy: float = sw.accumulator(0.0)  # half of each pair's
    signals = {"energy": ""}

    def interact_with(self, other: Disc, offset: sw.Vec) -> None:
        inverse_square = 1 / offset.dot(offset)
        inverse_sixth = inverse_square**3
        self.force -= offset * (24 * inverse_square * inverse_sixth * (2 * inverse_sixth - 1))
        self.energy += 2 * inverse_sixth * (inverse_sixth - 1) + 0.5


class Parameters(sw.Parameters):
    swimmers: int = sw.option(784, "Number of discs", ge=1, le=1_000_000)
    area_fraction: float = sw.option(0.55, "Fraction of the box that discs cover", ge=0.05, le=0.75)
    peclet: float = sw.option(
        400.0, "Péclet number 3 v / (σ D_R), with D = σ² D_R / 3", ge=10, le=1000
    )
    duration: float = sw.option(6.0, "Time to run; a free disc swims 24 σ in 1", ge=0.1, le=1e4)
    dt: float | None = sw.option(None, "Time step; by default 5e-5 or 2e-5", ge=1e-7, le=1e-4)


def build(p: Parameters) -> sw.SwimModel:
    side = math.sqrt(p.swimmers * math.pi / 4 / p.area_fraction)
    # Strong noise, or the pressure in a large cluster, makes contacts stiffer and limits the step.
    dt = p.dt or (5e-5 if p.peclet >= 100 and p.swimmers <= 1000 else 2e-5)
    model = sw.SwimModel(sw.Periodic(side, side), dt=dt, rng=p.seed)
    row_count = math.ceil(math.sqrt(p.swimmers))
    sites = np.linspace(0, row_count**2 - 1, p.swimmers).round()
    diffusivity = 24 / p.peclet
    Disc.create_agents(
        model,
        p.swimmers,
        position=(np.column_stack(np.divmod(sites, row_count)) + 0.5) * side / row_count,
        diffusivity=diffusivity,
        rotational_diffusivity=3 * diffusivity,
        group="discs",
    )
    return model


class Benchmark(sw.Phase):
    """The case that is compared with LAMMPS: D = 1 and D_R = 3, up to t = 0.2, in its own model."""

    learning = False

    def steps(self, model: sw.SwimModel, memo: object) -> Generator[float, None, xr.Dataset]:
        yield 0.0
        parameters = Parameters(seed=model.seed, swimmers=1024, area_fraction=0.6, peclet=24)
        return sw.evaluate(build(parameters), 0.2, every=0.2)


def phases(p: Parameters) -> dict[str, sw.Phase]:
    interval = round(p.duration / 40, 4)
    return {
        "benchmark": Benchmark(),
        "evaluation": sw.Evaluate(round(p.duration, 4), every=interval),
    }


def compute_area_fractions(tracks: xr.Dataset) -> xr.DataArray:
    """Return the area fraction of the other discs around each disc, by time and swimmer."""
    return sw.analysis.local_density(tracks, DENSITY_RADIUS) * math.pi / 4


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, sw.Estimate]:
    start, end = (results["benchmark"].isel(time=index, drop=True) for index in (0, -1))
    late = results["evaluation"].isel(time=slice(-10, None))
    area_fractions = compute_area_fractions(late)
    return {
        "dense_fraction": sw.mean(area_fractions > DENSE_FRACTION),
        "dilute_fraction": sw.mean(area_fractions < DILUTE_FRACTION),
        "benchmark_msd": sw.mean(((end["position"] - start["position"]) ** 2).sum("axis")),
        "benchmark_energy": sw.mean(end["energy"]),
        "benchmark_heading_correlation": sw.mean((end["heading"] * start["heading"]).sum("axis")),
    }


def figures(
    p: Parameters, results: dict[str, xr.Dataset], model: sw.SwimModel
) -> dict[str, Figure]:
    tracks, figure, side = results["evaluation"], sw.plots.figure(11, 3.7), model.domain.size.x
    area_fractions = compute_area_fractions(tracks)
    *snapshot_axes, histogram_ax = figure.subplots(1, 3)
    for ax, index in zip(snapshot_axes, (1, -1), strict=True):
        frame = tracks.isel(time=index)
        discs = EllipseCollection(
            1, 1, 0, units="xy", offsets=frame["position"] % side, offset_transform=ax.transData
        )
        discs.set(array=area_fractions.isel(time=index), clim=(0, 1))
        ax.add_collection(discs)
        ax.set(xlim=(0, side), ylim=(0, side), aspect="equal", xlabel="x (σ)", ylabel="y (σ)")
        ax.set_title(f"t = {frame['time'].item():g}")
    figure.colorbar(discs, ax=snapshot_axes, label="local area fraction")
    edges = (np.arange(31) - 0.5) / (2 * DENSITY_RADIUS) ** 2  # one bin for each neighbour count
    for label, frames in {"at the start": slice(1, 2), "last quarter": slice(-10, None)}.items():
        samples = area_fractions.isel(time=frames).values.ravel()
        histogram_ax.hist(samples, edges, density=True, histtype="step", label=label)
    histogram_ax.set(xlabel="local area fraction", ylabel="probability density")
    histogram_ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return {"phase_separation": figure}


if __name__ == "__main__":
    sw.run_file(__file__)
