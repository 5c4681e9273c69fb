"""Mohamed and Tsang, Fig. 3: the same cell in episodes 1, 3 and 10."""

from importlib import import_module

from matplotlib.figure import Figure

import abm_swim as sw

rp = sw.reproduction
sperm = import_module("abm_swim.scenarios.figures._sperm")


PUBLISHED = {1: 5000, 3: 1000, 10: 1000}  # the text says "over", "under" and "under"


def simulate(run: rp.Run) -> rp.Data:
    model = sperm.cells(run, run.size(256, 32))
    data = {"ends": sperm.episodes(run, model, 10)}
    data["orbit"] = sperm.episodes(rp.Run(), model, 1, time=2500, stop=False)
    return data | sperm.examples(run, sperm.cells(run, 9), list(PUBLISHED), stop=False)


def draw(data: rp.Data) -> Figure:
    figure = sw.plots.figure(7, 4.8)
    axes = figure.subplots(3, 3, height_ratios=(2.2, 1, 1))
    for letter, episode, column in zip("abc", PUBLISHED, axes.T, strict=True):
        sperm.draw_run(data[f"episode{episode}"], column)
        column[0].set_title(f"({letter}) episode {episode}")
    for row in axes[0], axes[2]:
        for ax in row[1:]:
            ax.sharey(row[0])
    for ax in axes[0, 1:]:
        ax.sharex(axes[0, 0])
    for ax in *axes[0], *axes[2]:
        ax.autoscale()
    sperm.key(figure, [("learner", sperm.BLUE)])
    return figure


def compare(data: rp.Data) -> list[rp.Claim]:
    steps, control = sperm.split(data["ends"]["steps"])
    protocol = "learning; ends on arrival"
    claims = [
        rp.Claim(
            f"steps to arrive, episode {episode}",
            steps.sel(episode=episode),
            protocol,
            rp.Example(published),
            control=control.sel(episode=episode),
        )
        for episode, published in PUBLISHED.items()
    ]
    reduction = steps.sel(episode=1) - steps.sel(episode=10)
    orbit = data["orbit"]["stayed"]
    return [
        *claims,
        rp.Claim("steps in episode 1 − episode 10", reduction, protocol, rp.Above(0)),
        sperm.rate("stay at the egg", orbit, "learning; episode 11, 5,000 steps", rp.Above(50)),
    ]
