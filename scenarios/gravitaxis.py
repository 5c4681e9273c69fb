"""Gyrotactic swimmers learn to climb through vortices (Colabrese et al. 2017).

Lengths are in units of 1/wavenumber and speeds in units of u0. Naive swimmers, which always
steer up, are the control.
"""

import math
from typing import Any, Literal

import xarray as xr

import abm_swim as sw

PAPER_DECISION_COUNT = 1000  # in one of the paper's episodes
MAX_VALIDATION_DURATION = 2500.0
MIN_REFINEMENT_DURATION = 150.0  # of the first generation's episodes
NETWORK_EPISODE_DURATION = 250.0  # in the training of the neural strategy
TRAINED_SWIMMER_COUNT = 128  # each learns its own table; all swimmers then get the best
SHARED_EPISODE_COUNT = 51_200  # over all swimmers, for the gradient sensor's shared table


class Parameters(sw.Parameters):
    phi: float = sw.option(0.3, "Swimming number Φ: swimming speed over flow speed", gt=0, le=10)
    psi: float = sw.option(1.0, "Stability number Ψ: alignment time × vorticity", ge=1e-3, le=100)
    beta: float = sw.option(1.0, "Fraction of the flow that is unperturbed", ge=0, le=1)
    sway: float = sw.option(0.0, "Amplitude of the vortices' sideways swaying", ge=0, le=3)
    swimmers: int = sw.option(128, "Swimmers in each group", ge=1, le=10_000_000)
    strategy: Literal[
        "q-learning", "search", "neural", "paper", "surfing", "optimum", "naive", "random"
    ] = sw.option(
        "q-learning", "How swimmers choose actions; surfing and optimum have their own sensors"
    )
    sensor: Literal["paper", "gradient"] = sw.option(
        "paper", "What swimmers sense: the paper's 12 states, or 588 of the velocity gradient"
    )
    episodes: int | None = sw.option(
        None, "Episodes of training; the default depends on the strategy", ge=0, le=1_000_000
    )
    refinement: int = sw.option(
        30,
        "Generations of mutation and selection after q-learning with the paper's sensor",
        ge=0,
        le=10_000,
    )
    horizon: float = sw.option(3.0, "Time horizon τ of the surfing strategy", ge=0, le=100)
    dims: Literal[2, 3] = sw.option(2, "Dimensions; in 3 the flow is the ABC flow")
    duration: float = sw.option(2500.0, "Length of the evaluation", ge=2.5, le=1e7)
    validation: float | None = sw.option(
        None,
        "Length of a validation episode; by default the evaluation's, up to 2500",
        ge=2.5,
        le=1e7,
    )
    dt: float | None = sw.option(None, "Time step; the default depends on Ψ", gt=0, le=0.5)


def build_flow(p: Parameters) -> sw.Flow:
    """Return steady, perturbed or swaying Taylor-Green vortices; in 3D, the ABC flow."""
    if p.dims == 3:
        if p.sway or p.beta < 1:
            raise sw.InputError("The 3D flow cannot be perturbed or sway: leave out beta and sway.")
        return sw.ABCFlow(a=0.5, b=0.5, c=0.5)
    if p.sway and p.beta < 1:
        raise sw.InputError("The flow can be perturbed (beta < 1) or sway (sway > 0), not both.")
    if p.sway:
        return sw.UnsteadyTaylorGreen(amplitude=p.sway)
    return sw.PerturbedTaylorGreen(beta=p.beta) if p.beta < 1 else sw.TaylorGreen()


def build_sensor(p: Parameters) -> sw.Sensor | None:
    """Return the sensor, or None for the swimmers' default, which in 2D is the paper's."""
    if p.dims == 3 and (p.sensor == "gradient" or p.strategy == "optimum"):
        raise sw.InputError("The gradient sensor and the optimum exist only in 2D: use dims 2.")
    if p.strategy == "surfing":
        return sw.Sensor(interval=0.5)
    if p.strategy == "optimum":
        return sw.PoseSensor()
    if p.strategy == "neural" and p.dims == 3:
        vectors = ("vorticity", "heading")
        return sw.Sensor([f"{name}.{axis}" for name in vectors for axis in "xyz"], interval=0.5)
    if p.strategy == "neural" and p.sensor == "paper":  # it decides at every reading
        return sw.VorticityHeadingSensor(patience=0.0)
    return sw.GradientSensor() if p.sensor == "gradient" else None


def get_episode_count(p: Parameters) -> int:
    """Return the number of training episodes of each swimmer."""
    if p.episodes is not None:
        return p.episodes
    if p.strategy == "neural":  # each is a generation of the search
        return 300
    if p.strategy != "paper" and p.sensor == "gradient":
        return max(10, SHARED_EPISODE_COUNT // p.swimmers)
    if p.strategy == "paper":
        return 200
    return 40 if p.refinement else 120


def build_learner(p: Parameters) -> sw.Learner:
    """Return the learner of `p.strategy`."""
    if p.strategy == "paper":
        return sw.QLearner(alpha=0.1, gamma=0.99, epsilon=0.0, initial=300.0)
    if p.strategy in ("q-learning", "search") and p.sensor == "gradient":
        traces = {"gamma": 0.99, "trace_decay": 0.9, "cut_traces": False}
        table = {"shared": True, "keep_every": max(1, get_episode_count(p) // 40)}
        return sw.QLearner.annealed(
            get_episode_count(p), (0.05, 0.01), (0.3, 0.03), **table, **traces
        )
    if p.strategy == "q-learning":  # optimistic initial values make trapped swimmers explore
        traces = {"gamma": 0.97, "trace_decay": 0.6}
        return sw.QLearner.annealed(
            get_episode_count(p), (0.2, 0.02), (0.01, 0.001), initial=100, **traces
        )
    if p.strategy == "neural":
        return sw.NeuralPolicy()
    if p.strategy == "surfing":
        return sw.Surfing(horizon=p.horizon)
    return sw.RandomPolicy() if p.strategy == "random" else sw.FixedPolicy("up")


def build(p: Parameters) -> sw.SwimModel:
    model = sw.SwimModel(
        sw.Periodic(*[math.tau] * p.dims), {"flow": build_flow(p)}, dt=p.dt, rng=p.seed
    )
    options: dict[str, Any] = {"speed": p.phi, "alignment_time": p.psi}
    if (sensor := build_sensor(p)) is not None:
        options["sensor"] = sensor
    for group, learner in (
        {p.strategy: build_learner(p)} | {"naive": sw.FixedPolicy("up")}
    ).items():
        sw.GyrotacticSwimmer.create_agents(
            model, p.swimmers, learner=learner, group=group, **options
        )
    if p.strategy == "search" and p.sensor == "paper" and p.dt is None:
        model.set_step(0.1)  # the shortest sensor interval that the search tries
    return model


def get_warmup(duration: float) -> float:
    """Return a fifth of `duration`, rounded to a whole number of sensor readings."""
    return round(duration / 2.5) * 0.5


def build_training_phases(p: Parameters) -> dict[str, sw.Phase]:
    """Return the phases that give the swimmers their policy."""
    if p.strategy == "paper":
        return {
            "training": sw.Train(get_episode_count(p), decisions=PAPER_DECISION_COUNT, curves=1000)
        }
    if p.strategy == "optimum":
        return {"optimum": sw.ValueIteration(200.0)}
    swimmer_count = TRAINED_SWIMMER_COUNT if p.sensor == "paper" else None
    training = sw.Train(
        get_episode_count(p),
        decisions=400,
        duration=2000.0,
        swimmers=swimmer_count,
        curves=TRAINED_SWIMMER_COUNT,
    )
    # A table that beats the naive policy in a long episode can lose to it in a short one.
    warmup = get_warmup(p.validation or min(p.duration, MAX_VALIDATION_DURATION))
    shortest_interval = math.ceil(0.1 / p.dt - 1e-9) * p.dt if p.dt else 0.1
    intervals = sorted({shortest_interval, 0.5}) if p.sensor == "paper" else ()
    if p.strategy == "neural":  # short episodes suffice for training, but not for validation
        short = min(warmup, get_warmup(NETWORK_EPISODE_DURATION))
        search = sw.Search(
            5 * short, warmup=short, generations=max(1, get_episode_count(p)), tries=4
        )
        selection = sw.Select(5 * warmup, warmup=warmup, baseline="up", starts=512)
        return {"search": search, "selection": selection}
    if p.strategy == "search":  # 588 states are too many to search from random tables alone
        search = sw.Search(
            5 * warmup,
            warmup=warmup,
            baseline="up",
            starts=512,
            generations=24,
            candidates=1024,
            tries=4,
            shortest=0.06,
            intervals=intervals,
        )
        return {"training": training, "search": search}
    if p.strategy == "q-learning" and p.sensor == "paper" and p.refinement:
        refinement = sw.Refine(
            5 * warmup,
            warmup=warmup,
            baseline="up",
            starts=512,
            max_starts=2048,
            generations=p.refinement,
            shortest=min(1.0, MIN_REFINEMENT_DURATION / (5 * warmup)),
            intervals=intervals,
        )
        return {"training": training, "selection": refinement}
    if p.strategy == "q-learning":
        selection = sw.Select(5 * warmup, warmup=warmup, baseline="up", starts=512)
        return {"training": training, "selection": selection}
    return {}


def phases(p: Parameters) -> dict[str, sw.Phase]:
    warmup = get_warmup(p.duration)
    return build_training_phases(p) | {
        "evaluation": sw.Evaluate(5 * warmup, every=warmup),
        "returns": sw.Train(1, decisions=PAPER_DECISION_COUNT, learning=False, swimmers=1024),
        "tracks": sw.Evaluate(60.0, every=p.dt or 0.1, swimmers=12),
    }


def compute_ascent(evaluation: xr.Dataset, speed: float) -> tuple[xr.DataArray, xr.DataArray]:
    """Measure the ascent in the last four fifths of `evaluation`.

    Returns:
        Each swimmer's vertical speed over `speed`, and whether it is trapped, which means that
        its height changes by less than 2π.
    """
    endpoints = evaluation.isel(time=[(evaluation.sizes["time"] - 1) // 5, -1])
    height_gain = endpoints["height"].diff("time").squeeze("time", drop=True)
    duration = float(endpoints["time"][1] - endpoints["time"][0])
    return height_gain / (duration * speed), abs(height_gain) < math.tau


def compute_gain(smart: sw.Estimate, naive: sw.Estimate) -> sw.Estimate:
    """Return the paper's Σ = R / R_naive − 1, which is undefined if R_naive is about zero."""
    if not naive.value > max(math.tau, 3 * naive.error):
        return sw.Estimate(math.nan, math.nan)
    ratio = smart.value / naive.value
    return sw.Estimate(ratio - 1, math.hypot(smart.error, ratio * naive.error) / naive.value)


def measure(p: Parameters, results: dict[str, xr.Dataset]) -> dict[str, object]:
    speed, trapped = compute_ascent(results["evaluation"], p.phi)
    returns = results["returns"]["reward"]
    selection = results.get("selection", results.get("search"))
    # If the naive policy was kept, both groups follow it and form one sample.
    is_naive_kept = selection is not None and bool(selection["kept_baseline"])
    smart, naive = (None, None) if is_naive_kept else (p.strategy, "naive")
    measures: dict[str, object] = {
        "ascent_speed": sw.mean(speed, smart),
        "naive_ascent_speed": sw.mean(speed, naive),
        "trapped_fraction": sw.mean(trapped, smart),
        "naive_trapped_fraction": sw.mean(trapped, naive),
        "gain": compute_gain(sw.mean(returns, smart), sw.mean(returns, naive)),
    }
    if selection is not None:
        if selection["interval"] != 0.5:  # Σ counts decisions, which then come at another rate
            measures["gain"] = sw.Estimate(math.nan, math.nan)
        measures |= {"kept_naive": is_naive_kept, "sensor_interval": float(selection["interval"])}
    return measures | sw.training_effort(results)


if __name__ == "__main__":
    sw.run_file(__file__)
