"""Cells that secrete their own attractant gather into aggregates, as in Keller and Segel (1970).

Lengths are in the attractant's decay length √(D/k), times in its lifetime 1/k, and concentrations
in their mean. A density wave of wavenumber q grows if χ ρ s > D_ρ (D q² + k), which in these units
is χ > D_ρ (q² + 1). The scenario measures that onset, and then runs cells from a uniform start.
"""

import math
from collections.abc import Generator

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import abm_swim as sw

DT = 0.02
WAVE_CELL_COUNT, WAVE_AMPLITUDE = 8192, 0.02  # with which the onset is measured
WAVE_SETTLING_TIME, WAVE_DURATION = 0.5, 2.5
WAVE_SENSITIVITIES = np.linspace(0.7, 1.3, 5)  # over D_ρ (q² + 1)
GROUPS = {"cells": "They secrete the attractant, drift up its gradient and diffuse."}
VIEW_DEFAULTS = {"swimmers": 4000}


class Amoeba(sw.Swimmer):
    """A cell that secretes an attractant c at a constant rate s, and drifts up its gradient.

    dx = χ ∇c dt / √(1 + |χ ∇c|² / v²) + √(2 D_ρ) dW. The top speed v stops the collapse of an
    aggregate to a point, and does not change the onset.
    """

    attractant: sw.ChemicalField
    speed = 2.5
    sensitivity: float = sw.param(0.0, ge=0)
    secretion_rate: float = sw.param(0.0, ge=0)
    sensor = sw.Sensor(interval=10 * DT)  # it makes no decisions, so it needs few readings
    signals = {"concentration": ""}

    @property
    def concentration(self) -> float:
        return self.sample(self.attractant)

    def velocity(self) -> sw.Vec:
        drift = self.gradient(self.attractant) * self.sensitivity
        return drift * (self.speed / math.sqrt(self.speed**2 + drift.dot(drift)))

    def evolve(self, dt: float) -> None:
        self.secrete_chemical(self.attractant, self.secretion_rate * dt)


class Parameters(sw.Parameters):
    swimmers: int = sw.option(10_000, "Number of cells", ge=1, le=2_000_000)
    sensitivity: float = sw.option(3.5, "Drift velocity per unit of gradient, χ", ge=0, le=100)
    cell_diffusivity: float = sw.option(1.0, "Diffusivity of the cells, D_ρ", ge=0.1, le=3)
    side: float = sw.option(40.0, "Side of the periodic box", ge=2, le=1000)
    resolution: int = sw.option(128, "Grid cells along each side", ge=8, le=4096)
    duration: float = sw.option(20.0, "Time to run", ge=1, le=10_000)
    wavenumber: float = sw.option(1.0, "Of the wave whose onset is measured, q", ge=0.5, le=2)


def build_colony(p: Parameters, attractant: sw.ChemicalField) -> sw.SwimModel:
    model = sw.SwimModel(sw.Periodic(p.side, p.side), {"attractant": attractant}, dt=DT, rng=p.seed)
    Amoeba.create_agents(
        model,
        p.swimmers,
        sensitivity=p.sensitivity,
        diffusivity=p.cell_diffusivity,
        secretion_rate=p.side**2 / p.swimmers,  # so that ρ s = 1
        group="cells",
    )
    return model


def build(p: Parameters) -> sw.SwimModel:
    return build_colony(p, sw.ChemicalField((p.resolution,) * 2, 1.0, 1.0, initial=1.0))


def compute_linear_onset(p: Parameters) -> float:
    return p.cell_diffusivity * (p.wavenumber**2 + 1)


def build_wave(p: Parameters, amplitude: float) -> sw.SwimModel:
    """Return a box of one wavelength, with the density 1 + `amplitude` (cos qx + cos qy)."""
    q, contrast = p.wavenumber, amplitude / (p.wavenumber**2 + 1)
    attractant = sw.ChemicalField(
        (48, 48), 1.0, 1.0, lambda at: 1 + contrast * (math.cos(q * at.x) + math.cos(q * at.y))
    )
    phases = math.tau * np.random.default_rng(p.seed).random((WAVE_CELL_COUNT, 2))
    p = p.model_copy(update={"side": math.tau / q, "swimmers": WAVE_CELL_COUNT})
    wave = build_colony(p, attractant)
    sw.set_values(wave.agents, "start_position", (phases - amplitude * np.sin(phases)) / q)
    return wave


def measure_amplitudes(wave: sw.SwimModel, wavenumber: float) -> np.ndarray:
    """Run `wave` from its start. Return its amplitude after settling, and at the end."""
    wave.restart()
    amplitudes = []
    for duration in (WAVE_SETTLING_TIME, WAVE_DURATION):
        wave.advance(round(duration / DT))
        positions = sw.get_values(wave.agents, "position")[:, :2]
        amplitudes.append(2 * np.cos(wavenumber * positions).mean())
    return np.array(amplitudes)


class Onset(sw.Phase):
    """The growth rate of a small density wave at several sensitivities, in models of their own.

    Two waves of opposite sign get the same random numbers, so most noise cancels between them.
    """

    learning = False

    def __init__(self, p: Parameters) -> None:
        self.p = p

    def steps(
        self, model: sw.SwimModel, memo: dict[str, np.ndarray]
    ) -> Generator[float, None, xr.Dataset]:
        p, sensitivities = self.p, WAVE_SENSITIVITIES * compute_linear_onset(self.p)
        waves = [build_wave(p, sign * WAVE_AMPLITUDE) for sign in (1, -1)]
        rates = memo.setdefault("rates", np.full(len(sensitivities), np.nan))
        for index in np.flatnonzero(np.isnan(rates)).tolist():
            yield index / len(rates)
            for wave in waves:
                wave.reseed(np.random.default_rng([p.seed, index]))
                sw.set_values(wave.agents, "sensitivity", sensitivities[index])
            first, last = np.subtract(*[measure_amplitudes(wave, p.wavenumber) for wave in waves])
            rates[index] = math.log(abs(last / first)) / WAVE_DURATION
        return xr.Dataset({"growth_rate": ("sensitivity", rates)}, {"sensitivity": sensitivities})


def phases(p: Parameters) -> dict[str, sw.Phase]:
    duration = round(p.duration / DT / 10) * 10 * DT
    interval = duration / 10
    evaluation = sw.Evaluate(duration, every=interval, chemicals_every=interval, swimmers=10_000)
    return {"onset": Onset(p), "evaluation": evaluation}


def find_onset(rates: xr.DataArray) -> float:
    """Return the sensitivity at which a parabola through the growth rates crosses 0, or NaN."""
    sensitivities = np.linspace(
        rates["sensitivity"][0].item(), rates["sensitivity"][-1].item(), 601
    )
    fitted = np.polynomial.Polynomial.fit(rates["sensitivity"], rates, 2)(sensitivities)
    crossings = sensitivities[1:][(fitted[:-1] < 0) & (fitted[1:] >= 0)]
    return crossings[0] if len(crossings) else math.nan


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, float]:
    """Return the onset, and the fraction of cells that end at over twice the mean concentration."""
    concentrations = results["evaluation"]["concentration"].isel(time=-1)
    return {
        "onset_sensitivity": find_onset(results["onset"]["growth_rate"]),
        "linear_onset_sensitivity": compute_linear_onset(p),
        "aggregated_fraction": (concentrations > 2).mean().item(),
    }


def compute_linear_growth_rate(p: Parameters, sensitivity: np.ndarray) -> np.ndarray:
    """Return the larger root σ of (σ + D_ρ q²)(σ + q² + 1) = χ q²."""
    cell_rate, attractant_rate = p.cell_diffusivity * p.wavenumber**2, p.wavenumber**2 + 1
    discriminant = (cell_rate - attractant_rate) ** 2 + 4 * sensitivity * p.wavenumber**2
    return (np.sqrt(discriminant) - cell_rate - attractant_rate) / 2


def figures(
    p: Parameters, results: dict[str, xr.Dataset], model: sw.SwimModel
) -> dict[str, Figure]:
    tracks, rates = results["evaluation"], results["onset"]["growth_rate"]
    figure = sw.plots.figure(11, 3.4)
    *snapshot_axes, onset_ax = figure.subplots(1, 3)
    for ax, index in zip(snapshot_axes, (3, -1), strict=True):
        frame = tracks.isel(time=index, swimmer=slice(2000))
        sw.plots.chemical(tracks, ax=ax, time=frame["time"].item())
        ax.plot(*(frame["position"] % p.side).values.T, ".", ms=1.5, mew=0, c=sw.plots.COLOURS[0])
        ax.set_title(f"t = {frame['time'].item():g}")
    sensitivities = np.linspace(0.6, 1.4) * compute_linear_onset(p)
    theory = compute_linear_growth_rate(p, sensitivities)
    onset_ax.plot(sensitivities, theory, color="0.4", label="linear theory")
    onset_ax.plot(rates["sensitivity"], rates, "o", color=sw.plots.COLOURS[0], label="one replica")
    onset_ax.axhline(0, color="0.6", linestyle=":")
    onset_ax.set(xlabel="sensitivity χ", ylabel=f"growth rate at q = {p.wavenumber:g}")
    onset_ax.legend(frameon=False)
    return {"aggregation": figure}


if __name__ == "__main__":
    sw.run_file(__file__)
