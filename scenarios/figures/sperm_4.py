"""Mohamed and Tsang, Fig. 4: the learner against the model of Friedrich and Jülicher."""

from importlib import import_module

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import abm_swim as sw

rp = sw.reproduction
sperm = import_module("abm_swim.scenarios.figures._sperm")


DISTANCE = 180 * 2**0.5
BASELINE, GREY = "friedrich-julicher", "0.45"


def simulate(run: rp.Run) -> rp.Data:
    swimmers = run.size(256, 32)
    model = sperm.cells(run, swimmers, distance=DISTANCE)
    data = {"learning": sperm.episodes(run.part(0, 3), model, 10)}
    data["frozen"] = sperm.episodes(run.part(1, 3), model, 10, time=1000, learning=False)
    model = sperm.cells(run, swimmers, BASELINE, distance=DISTANCE)
    data["rule"] = sperm.episodes(run.part(2, 3), model, 1, time=1000)
    for name, strategy, episode in (("learner_track", "paper", 10), ("rule_track", BASELINE, 1)):
        model = sperm.cells(run, 9, strategy, distance=DISTANCE)
        (data[name],) = sperm.examples(run, model, [episode]).values()
    return data


def draw(data: rp.Data) -> Figure:
    figure, axes = sperm.three_panels()
    sperm.draw_run(data["rule_track"], axes, GREY)
    sperm.draw_run(data["learner_track"], axes)
    axes[0].autoscale()
    axes[2].set_xlabel("learning step n (0.5 s each)")
    sperm.key(figure, [("learner, episode 10", sperm.BLUE), ("Friedrich-Jülicher", GREY)])
    return figure


def compare(data: rp.Data) -> list[rp.Claim]:
    def get_arrival_times(name: str, group: str = "paper") -> tuple[xr.DataArray, ...]:
        return sperm.split(data[name]["steps"] * data[name].attrs["dt"], group)

    learning, learning_control = (time.sel(episode=10) for time in get_arrival_times("learning"))
    frozen, frozen_control = (time.mean("episode") for time in get_arrival_times("frozen"))
    rule, arrived = get_arrival_times("rule", BASELINE)[0], data["frozen"]["arrived"]
    reliable = frozen.values[sperm.split(arrived)[0].all("episode")]
    error = np.median(np.random.default_rng(0).choice(reliable, (1000, len(reliable))), 1).std()
    median = sw.Estimate(float(np.median(reliable)), float(error))
    name, published = "time to arrive from 255 µm", rp.Value(101.9, 5)
    learning_protocol, frozen_protocol = (
        "learning; episode 10",
        "frozen; 10 headings each; a failure is 1,000 s",
    )
    advantage, selected_protocol = (
        rp.difference(rule, learning),
        "frozen; only cells that arrive all 10 times",
    )
    return [
        rp.Claim(
            f"{name}, learning (s)",
            learning,
            learning_protocol,
            published,
            control=learning_control,
        ),
        rp.Claim(f"{name}, frozen (s)", frozen, frozen_protocol, published, control=frozen_control),
        rp.Claim(f"median {name} (s)", median, selected_protocol, n=len(reliable)),
        sperm.rate("arrive within 1,000 s", arrived.mean("episode"), "frozen; 10 headings each"),
        rp.Claim(f"{name}, Friedrich-Jülicher (s)", rule, "random headings", rp.Value(134.4, 8.4)),
        rp.Claim(
            "Friedrich-Jülicher − learner (s)",
            advantage,
            learning_protocol,
            rp.Above(0),
            n=learning.size,
        ),
    ]
