"""Colabrese et al., Fig. 4: policies learnt at A, evaluated in perturbed flows."""

from importlib import import_module

import xarray as xr
from matplotlib.figure import Figure

import abm_swim as sw

rp = sw.reproduction
gravitaxis = import_module("abm_swim.scenarios.figures._gravitaxis")


BETAS = [1.0, 0.7, 0.5, 0.3]


def simulate(run: rp.Run) -> rp.Data:
    model, measures, patterns = gravitaxis.swimmers(run, [gravitaxis.A], run.size(32, 8)), [], []
    gravitaxis.train(run, model)
    for beta in BETAS:
        model.fields["flow"] = gravitaxis.flow(beta=beta)
        measures.append(gravitaxis.measure(run, model))
        patterns.append(gravitaxis.pattern(model))
    return {
        name: xr.concat(parts, "beta").assign_coords(beta=BETAS)
        for name, parts in (("measures", measures), ("patterns", patterns))
    }


def draw(data: rp.Data) -> Figure:
    figure = sw.plots.figure(7, 4.2)
    top, bottom = figure.subfigures(2, 1, height_ratios=(1.1, 1))
    axes = top.subplots(1, len(BETAS))
    for ax, beta in zip(axes, BETAS, strict=True):
        image = gravitaxis.cell(ax, data["patterns"].sel(beta=beta), beta)
        gain = str(gravitaxis.gain(data["measures"].sel(beta=beta)))
        ax.set_title(f"β = {beta:g}\nΣ {gain if gain == 'undefined' else f'= {gain}%'}")
        ax.label_outer()
    top.colorbar(image, ax=axes, label="vorticity / ω₀", shrink=0.7)
    ax = bottom.add_subplot(xlabel="fraction of the flow that is unperturbed, β", xticks=BETAS)
    groups = gravitaxis.split(data["measures"]["ascent"])
    for values, colour in zip(groups, (gravitaxis.BLUE, gravitaxis.RED), strict=True):
        ax.errorbar(BETAS, *zip(*map(sw.mean, values), strict=True), fmt="o-", color=colour)
    ax.set(xlim=(1.05, 0.25), ylabel=gravitaxis.SPEED.replace("/ ", "/\n"))
    gravitaxis.key(figure)
    return figure


def compare(data: rp.Data) -> list[rp.Claim]:
    protocol, measures = "frozen; learnt at A, β = 1", data["measures"]
    claims = [gravitaxis.beats_naive(f"β = {b:g}", measures.sel(beta=b), protocol) for b in BETAS]
    gain, n = gravitaxis.gain(measures.sel(beta=0.3)), claims[0].n
    return [*claims, rp.Claim("gain Σ, β = 0.3 (%)", gain, protocol, rp.Value(7), n=n)]
