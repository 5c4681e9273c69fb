"""The files that a finished run writes besides its datasets: summary, policy and figures."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from abm_swim import plots
from abm_swim.errors import InputError
from abm_swim.experiments.replicas import derive_replica_seed
from abm_swim.experiments.study import Study
from abm_swim.experiments.summaries import Summary, merge_parameters_and_summary
from abm_swim.fields.base import Field, Flow
from abm_swim.learners.fixed import FixedPolicy
from abm_swim.learners.network import Network
from abm_swim.learners.policy import Policy
from abm_swim.results.datasets import policies
from abm_swim.results.netcdf import save
from abm_swim.simulation.groups import get_first_swimmer
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.swimmer import Swimmer
from abm_swim.support.files import read_json, write_atomically, write_csv, write_json

FORMAT, VERSION = "abm_swim summary", 1
SUMMARY_NAME = "summary.json"
MAX_DRAWN_SWIMMERS, MAX_DRAWN_FRAMES = 12, 20_000


def read_summary(output_directory: Path) -> Summary:
    """Return the parameters and measures of the finished run in `output_directory`."""
    return read_json(output_directory / SUMMARY_NAME, FORMAT, VERSION, "Remove it, and run again.")


def write_report(study: Study, output_directory: Path) -> None:
    """Write the policy and the summary, and then the figures, whose failure thus loses no data."""
    write_policies(study, output_directory)
    parameters = {"scenario": study.scenario.title} | study.parameters.model_dump(mode="json")
    content = merge_parameters_and_summary(parameters, study.summary, ("format", "format_version"))
    write_json(output_directory / SUMMARY_NAME, FORMAT, VERSION, content)
    if len(summaries := study.replica_summaries) > 1:
        _write_replica_table(summaries, study.parameters.seed, output_directory / "replicas.csv")
    for name, figure in draw_figures(study):
        with write_atomically(output_directory / f"{name}.png", overwrite=True) as path:
            figure.savefig(path, dpi=150)


def write_policies(study: Study, directory: Path) -> None:
    """Write the first swimmer's policy, and all tables of its group if each has its own."""
    swimmer = get_first_swimmer(model := study.model)
    if swimmer is None or (policy := _get_policy(swimmer)) is None:
        return
    policy.save(directory / "policy.json", overwrite=True)
    if not (swimmer.learner.shared or isinstance(swimmer.learner, FixedPolicy)):
        name = "policies"
        while name in map(str.lower, study.phases):  # a phase's result has that file
            name += "_"
        with contextlib.suppress(InputError):  # a user's learner may have no Q-table
            save(policies(model, swimmer.group), directory / f"{name}.nc", overwrite=True)


def _write_replica_table(summaries: list[Summary], seed: int, path: Path) -> None:
    names = dict.fromkeys(name for summary in summaries for name in summary)
    names.pop("errors_cover", None)
    header = [f"measure_{name}" if name in ("replica", "seed") else name for name in names]
    rows = [
        [index, derive_replica_seed(seed, index), *map(summary.get, names)]
        for index, summary in enumerate(summaries)
    ]
    write_csv(path, [["replica", "seed", *header], *rows])


def _get_policy(swimmer: Swimmer) -> Policy | Network | None:
    """Return the policy of `swimmer`, unless it has none or is untrained."""
    with contextlib.suppress(InputError):
        policy = swimmer.learner.policy()
        if policy.is_trained if isinstance(policy, Network) else policy.values.any():
            return policy
    return None


def get_background_field(model: SwimModel) -> Field | None:
    """Return the field to draw behind the swimmers: the flow, or else the first field."""
    if any(isinstance(field, Flow) for field in model.fields.values()):
        return model.fields.flow
    return next(iter(model.fields.values()), None)


def draw_figures(study: Study) -> Iterator[tuple[str, Figure]]:
    """Yield replica 0's last tracks, learning curve and policy, and the scenario's own figures."""
    results, model = study.results, study.model
    if recordings := [d for d in results.values() if "position" in d and d["position"].size]:
        figure = Figure((6.4, 5.4), layout="compressed")
        ax = figure.add_subplot(projection="3d" if model.domain.dims == 3 else None)
        plots.tracks(_subsample_tracks(recordings[-1]), get_background_field(model), ax)
        yield "tracks", figure
    if curves := [data for data in results.values() if data.sizes.get("episode", 0) > 1]:
        figure = Figure((6, 4), layout="constrained")
        plots.learning_curve(curves[0], ax=figure.add_subplot())
        yield "learning", figure
    elif searches := [data for data in results.values() if "best_score" in data]:
        figure = Figure((6, 4), layout="constrained")
        plots.learning_curve(searches[0], ax=figure.add_subplot())
        yield "learning", figure
    if (swimmer := get_first_swimmer(model)) and (policy := _get_policy(swimmer)) is not None:
        figure = Figure((6.4, 5.4), layout="constrained")
        plots.policy(policy, figure.add_subplot()).set_title("Policy of the first swimmer")
        yield "policy", figure
    if hasattr(study.scenario.module, "figures"):
        yield from study.scenario.module.figures(study.parameters, results, model).items()


def _subsample_tracks(tracks: xr.Dataset) -> xr.Dataset:
    """Select the swimmers and frames to draw from a recording that may exceed memory."""
    groups, last_frame = tracks["group"].values, tracks.sizes["time"] - 1
    indices = [np.flatnonzero(groups == name)[:MAX_DRAWN_SWIMMERS] for name in set(groups)]
    stride = last_frame // MAX_DRAWN_FRAMES + 1
    frames = slice(last_frame % stride, None, stride)
    return tracks.isel(swimmer=np.sort(np.concatenate(indices)), time=frames)
