"""Mohamed and Tsang, Fig. 8: learning steps summed over episodes, with and without noise."""

from importlib import import_module

from matplotlib.figure import Figure

import abm_swim as sw

rp = sw.reproduction
sperm = import_module("abm_swim.scenarios.figures._sperm")


CASES = {
    "clean": ("no noise", {"interval": 0.75}, sperm.BLUE),
    "weak": ("S = 1,000,000", sperm.NOISY | {"signal": 1e6}, sw.plots.COLOURS[4]),
    "noisy": ("S = 100,000", sperm.NOISY, sperm.RED),
}


def simulate(run: rp.Run) -> rp.Data:
    data = {}
    for i, (name, (_, options, _)) in enumerate(CASES.items()):
        model = sperm.cells(run, run.size(128, 16), **options)
        data[name] = sperm.episodes(run.part(i, len(CASES)), model, 10)
    return data


def draw(data: rp.Data) -> Figure:
    figure = sw.plots.figure(3.4, 3)
    ax = figure.add_subplot(xlabel="episode", ylabel="learning steps so far, Σ n", yscale="log")
    curves = [(label, data[name], 0, colour) for name, (label, _, colour) in CASES.items()]
    for label, ends, group, colour in [*curves, ("random control", data["clean"], 1, "0.45")]:
        total = sperm.split(ends["steps"].cumsum("episode"))[group]
        means, errors = zip(*map(sw.mean, total), strict=True)
        ax.errorbar(ends["episode"], means, errors, fmt="o-", color=colour, label=label)
    ax.set_xticks(range(1, 11))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def compare(data: rp.Data) -> list[rp.Claim]:
    protocol, claims, totals = "10 episodes, each to arrival, δt = 0.75 s", [], {}
    for name, (label, *_) in CASES.items():
        totals[name], control = sperm.split(data[name]["steps"].sum("episode"))
        claims.append(rp.Claim(f"Σ n, {label}", totals[name], protocol, control=control))
    increase, n = rp.difference(totals["noisy"], totals["clean"]), totals["clean"].size
    return [*claims, rp.Claim("Σ n, S = 100,000 − no noise", increase, protocol, rp.Above(0), n=n)]
