"""Mohamed and Tsang, Fig. 2: one cell learns to reach the egg in a single episode."""

from importlib import import_module

from matplotlib.figure import Figure

import abm_swim as sw

rp = sw.reproduction
sperm = import_module("abm_swim.scenarios.figures._sperm")


def build_fast_cells(run: rp.Run, swimmers: int) -> sw.SwimModel:
    """Build the model of Fig. 2, whose cells are faster and change curvature in smaller steps."""
    model = sperm.cells(run, swimmers, curvature_step=0.001)
    model.agents.set("speed", 200.0)
    return model


def simulate(run: rp.Run) -> rp.Data:
    ends = sperm.episodes(run, build_fast_cells(run, run.size(256, 32)), 1, stop=False)
    return {"ends": ends} | sperm.examples(run, build_fast_cells(run, 9), [1], stop=False)


def draw(data: rp.Data) -> Figure:
    figure, axes = sperm.three_panels()
    sperm.draw_run(data["episode1"], axes)
    sperm.key(figure, [("learner, episode 1", sperm.BLUE)])
    return figure


def compare(data: rp.Data) -> list[rp.Claim]:
    steps, control = sperm.split(data["ends"]["steps"])
    protocol = "episode 1, not stopped; v = 200 µm/s, δκ = 0.001 /µm"
    return [
        rp.Claim("steps to arrive", steps, protocol, rp.Example(1700), control=control),
        sperm.rate("stay at the egg", data["ends"]["stayed"], protocol, rp.Above(50)),
    ]
