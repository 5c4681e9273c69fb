"""Mohamed and Tsang, Fig. 9: in 3D, with torsion out of phase or in phase with curvature."""

import math
from importlib import import_module

from matplotlib.figure import Figure

import abm_swim as sw

rp = sw.reproduction
sperm = import_module("abm_swim.scenarios.figures._sperm")


SHOWN_EPISODES = (1, 5, 10)
PHASES = {"out-of-phase": rp.Value(188, 97), "in-phase": rp.Value(73, 24)}


def simulate(run: rp.Run) -> rp.Data:
    swimmers = run.size(256, 32)
    data = {"flat": sperm.episodes(run.part(0, 3), sperm.cells(run, swimmers), 10)}
    for i, phase in enumerate(PHASES, 1):
        model = sperm.cells(run, swimmers, dims=3, torsion=phase)
        data[phase] = sperm.episodes(run.part(i, 3), model, 10)
        data[f"{phase}-orbit"] = sperm.episodes(rp.Run(), model, 1, time=2500, stop=False)
        tracks = sperm.examples(run, sperm.cells(run, 9, dims=3, torsion=phase), SHOWN_EPISODES)
        data |= {f"{phase}-{name}": track for name, track in tracks.items()}
    return data


def draw(data: rp.Data) -> Figure:
    figure, letters = sw.plots.figure(7, 9), iter("abcdef")
    for phase, subfigure in zip(PHASES, figure.subfigures(2, 1), strict=True):
        grid = subfigure.add_gridspec(3, 3, height_ratios=(4.2, 1, 1))
        for i, episode in enumerate(SHOWN_EPISODES):
            path = subfigure.add_subplot(grid[0, i], projection="3d")
            axes = path, subfigure.add_subplot(grid[1, i]), subfigure.add_subplot(grid[2, i])
            sperm.draw_run(data[f"{phase}-episode{episode}"], axes)
            path.tick_params(labelsize=6.5, pad=-1)
            path.xaxis.labelpad = path.yaxis.labelpad = path.zaxis.labelpad = 1
            path.set_title(f"({next(letters)}) {phase.replace('-', ' ')}, episode {episode}")
    sperm.key(figure, [("learner", sperm.BLUE)])
    return figure


def compare(data: rp.Data) -> list[rp.Claim]:
    claims, protocol = [], "learning; episode 10"
    for name, published in ({"flat": rp.Value(265, 45)} | PHASES).items():
        steps, control = sperm.split(data[name]["steps"].sel(episode=10))
        quantity = "steps to arrive, " + (f"3D {name}" if name in PHASES else "2D")
        claims.append(rp.Claim(quantity, steps, protocol, published, control=control))
    out_of_phase, in_phase = (
        sperm.split(data[phase]["steps"].sel(episode=10))[0] for phase in PHASES
    )
    quantity, published = "steps, out of phase − in phase", rp.Value(188 - 73, math.hypot(97, 24))
    claims.append(
        rp.Claim(
            quantity,
            rp.difference(out_of_phase, in_phase),
            protocol,
            published,
            n=out_of_phase.size,
        )
    )
    for phase in PHASES:
        inside, protocol = data[f"{phase}-orbit"]["inside"], "learning; episode 11, 5,000 steps"
        claims.append(sperm.rate(f"end inside 50 µm, 3D {phase}", inside, protocol, rp.Above(50)))
    return claims
