"""Learning curves."""

import math

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from abm_swim.analysis.estimates import compute_mean_and_error, get_replicas
from abm_swim.plots.style import (
    COLOURS,
    escape_mathtext,
    format_label,
    get_or_create_axes,
    split_groups,
)

MAX_POINT_COUNT = 200  # longer curves are averaged in blocks of episodes


def learning_curve(data: xr.Dataset, quantity: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the mean of a quantity in each episode, with a band of one standard error.

    Args:
        data: The result of `sw.train`; or of `Search`, for the scores of its generations.
        quantity: A variable of `data`. The default is `duration` if swimmers arrive, and
            otherwise `reward`.
        ax: The axes to draw on. The default is a new figure.

    Returns:
        The axes.
    """
    ax = get_or_create_axes(ax)
    if "best_score" in data:
        return _draw_generations(data, ax)
    has_arrivals = "arrival_time" in data and bool((data["outcome"] == 1).any())
    quantity = quantity or ("duration" if has_arrivals else "reward")
    block_size, lines, names = math.ceil(data.sizes["episode"] / MAX_POINT_COUNT), [], []
    for name, colour, group in split_groups(data):
        curves = group[quantity].transpose("episode", "swimmer").reset_coords(drop=True)
        blocks = curves.coarsen(episode=block_size, boundary="pad")
        curves = blocks.mean()  # type: ignore[attr-defined]  # xarray adds it at run time
        episodes, replicas = curves["episode"].to_numpy(), get_replicas(group)
        mean, error = compute_mean_and_error(curves, replicas=replicas)
        count = curves.sizes["swimmer"] if replicas is None else len(np.unique(replicas))
        samples = f"{count:,}" if replicas is None else f"{count:,} replicas"
        lines += ax.plot(episodes, mean, "o-" if len(episodes) <= 30 else "-", color=colour, ms=3)
        names.append(escape_mathtext(name + f" (mean of {samples} ± s.e.)" * (count > 1)))
        if count > 1:
            ax.fill_between(episodes, mean - error, mean + error, color=colour, alpha=0.25, lw=0)
    ax.set(
        xlabel="episode" + f" (means of {block_size:,} at a time)" * (block_size > 1),
        ylabel=format_label(f"{quantity} of an episode", data[quantity].attrs.get("units")),
    )
    if ax.dataLim.y0 >= 0:  # a truncated axis would make noise look like progress
        ax.set_ylim(0, 1.08 * ax.dataLim.y1 or 1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.legend(lines, names, frameon=False)
    return ax


def _draw_generations(data: xr.Dataset, ax: Axes) -> Axes:
    for name, colour in zip(("best", "mean"), COLOURS, strict=False):
        scores = data[f"{name}_score"]
        if name == "best" and scores.equals(data["mean_score"]):  # as for one lineage of networks
            continue
        ax.plot(data["generation"], scores, color=colour, lw=1, label=f"{name} of the candidates")
    ax.axhline(float(data["score"]), color="black", ls="--", lw=1, label="winner, on new starts")
    if "baseline_score" in data:
        ax.axhline(float(data["baseline_score"]), color="0.5", ls=":", label="baseline")
    ax.set(xlabel="generation", ylabel="score of an episode")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.legend(frameon=False)
    return ax
