"""Mohamed and Tsang, Fig. 5: where cells are after 50,000 steps, in episodes 1, 5 and 10."""

from importlib import import_module

from matplotlib.figure import Figure
from matplotlib.patches import Circle

import abm_swim as sw

rp = sw.reproduction
sperm = import_module("abm_swim.scenarios.figures._sperm")


PUBLISHED = {1: 20, 5: 41, 10: 50}  # of 50 cells
MEASURES = {
    "arrived": ("ever arrive", ":"),
    "inside": ("end inside", "-"),
    "stayed": ("stay", "--"),
}


def simulate(run: rp.Run) -> rp.Data:
    swimmers = run.size(256, 32)
    model = sperm.cells(run, swimmers)
    # The paper's text asks for a range of curvature so wide that its limits are never reached.
    sw.Sperm.create_agents(
        model,
        swimmers // 2,
        position=(360, -360),
        levels=1000,
        learner=sperm.SCENARIO.module.paper_learner(),
        group="wide",
    )
    return {"ends": sperm.episodes(run, model, 10, stop=False)}


def draw(data: rp.Data) -> Figure:
    figure, ends = sw.plots.figure(7, 5), data["ends"]
    top, bottom = figure.subfigures(2, 1, height_ratios=(1.35, 1))
    for letter, episode, ax in zip("abc", PUBLISHED, top.subplots(1, 3, sharey=True), strict=True):
        ours, control = sperm.split(ends["position"].sel(episode=episode))
        ax.scatter(*ours.values.T, s=4, color=sperm.BLUE, lw=0, label=f"{len(ours)} learners")
        ax.scatter(
            *control.values.T, s=8, color=sperm.RED, lw=0, label=f"{len(control)} random control"
        )
        ax.add_patch(Circle((0, 0), sperm.EGG, fill=False, lw=0.8))
        ax.plot([], [], "ko", mfc="none", label="egg")
        counts = [int((abs(position).max("axis") < 150).sum()) for position in (ours, control)]
        ax.set(xlim=(-150, 150), ylim=(-150, 150), aspect=1, xlabel="x (µm)")
        title = f"({letter}) episode {episode}\n"
        title += f"in view: {counts[0]} learners, {counts[1]} control"
        ax.set(title=title, ylabel="y (µm)" * (letter == "a"))
    top.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3, markerscale=2)
    ax = bottom.add_subplot(title="(d)", xlabel="episode", ylabel="fraction of cells (%)")
    for i, (group, colour) in enumerate((("learners", sperm.BLUE), ("control", sperm.RED))):
        for name, (label, line) in MEASURES.items():
            values = sperm.split(100 * ends[name])[i]
            means, errors = zip(*map(sw.mean, values), strict=True)
            ax.errorbar(
                ends["episode"], means, errors, c=colour, ls=line, label=f"{group}: {label}"
            )
    published = [rp.Value.percent(count, 50) for count in PUBLISHED.values()]
    means, errors = zip(*[(s.value, s.error) for s in published], strict=True)
    ax.errorbar(list(PUBLISHED), means, errors, fmt="ks", label="paper")
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    ax.set_xticks(range(1, 11))
    return figure


def compare(data: rp.Data) -> list[rp.Claim]:
    ends, claims = data["ends"], []
    protocol = f"learning; episodes of {float(ends['time']) / ends.attrs['dt']:,.0f} steps"
    for episode, count in PUBLISHED.items():
        name, inside = f"end inside 50 µm, episode {episode}", ends["inside"].sel(episode=episode)
        claims.append(sperm.rate(name, inside, protocol, rp.Value.percent(count, 50)))
    inside, last = sperm.split(100 * ends["inside"])[0], ends.sel(episode=10)
    rise = inside.sel(episode=10) - inside.sel(episode=1)
    wide, control = sperm.split(100 * last["arrived"], "wide")
    return [
        *claims,
        rp.Claim("end inside, episode 10 − episode 1 (%)", rise, protocol, rp.Above(0)),
        sperm.rate("ever arrive, episode 10", last["arrived"], protocol),
        sperm.rate("stay at the egg, episode 10", last["stayed"], protocol),
        rp.Claim("ever arrive, episode 10, X = 1,000 (%)", wide, protocol, control=control),
    ]
