"""Running phases one chunk per request, so that the page stays responsive."""

import contextlib
from collections.abc import Callable, Generator, Mapping
from typing import NamedTuple

import xarray as xr

from abm_swim.phases.base import Memo, Phase
from abm_swim.phases.recording import Record
from abm_swim.simulation.groups import get_group_names
from abm_swim.simulation.model import SwimModel
from abm_swim.viewer.curves import Curve, SelectionCurve, make_curve

CONTROL_PHASE_NAME = "measuring the controls"


class Progress(NamedTuple):
    """The name of the running phase, and its completed fraction."""

    phase: str
    fraction: float


def is_training_phase(phase: Phase) -> bool:
    """Return whether `phase` changes a policy, rather than only measuring it."""
    return getattr(phase, "learning", not isinstance(phase, Record))


def make_curves(model: SwimModel, phases: Mapping[str, Phase]) -> dict[str, Curve]:
    """Return an empty curve for each training phase, except a selection that follows another."""
    curves: dict[str, Curve] = {}
    for name, phase in phases.items():
        curve = make_curve(model, phase)
        if curve and not (curves and type(curve) is SelectionCurve):
            curves[name] = curve
    return curves


def iter_control_progress(
    model: SwimModel, curves: Mapping[str, Curve], build_model: Callable[[], SwimModel] | None
) -> Generator[Progress]:
    """Measure the level of the controls for each curve.

    The controls are the groups after the first that do not learn. Without any, the untrained
    swimmers of a newly built model serve as the control.

    Args:
        model: The model that will be trained.
        curves: The curves that receive the levels.
        build_model: Builds an untrained copy, which keeps the random numbers of `model` unused.

    Yields:
        The progress.
    """
    first_group, *other_groups = get_group_names(model)
    learning_groups = {p.group for p in model.populations if p.learns or p.trains_network}
    labels = {group: group for group in other_groups if group not in learning_groups}
    if build_model and not labels:
        labels = {first_group: "untrained"}
    if labels and curves:
        reference = build_model() if build_model else model
        for curve in curves.values():
            data = yield from _iter_phase_progress(
                reference, CONTROL_PHASE_NAME, curve.control_phase
            )
            curve.set_controls(data, labels)


def iter_training_progress(
    model: SwimModel,
    phases: Mapping[str, Phase],
    curves: Mapping[str, Curve],
    results: dict[str, xr.Dataset],
) -> Generator[Progress]:
    """Run phases in order. Closing the generator stops the current phase.

    Args:
        model: The model to advance.
        phases: The phases, by name.
        curves: The curves to extend, by the name of their phase.
        results: Receives the dataset of each finished phase.

    Yields:
        The progress, several times a second.
    """
    for name, phase in phases.items():
        results[name] = yield from _iter_phase_progress(model, name, phase, curves.get(name))


def _iter_phase_progress(
    model: SwimModel, name: str, phase: Phase, curve: Curve | None = None
) -> Generator[Progress, None, xr.Dataset]:
    memo: Memo = {}
    if curve:
        curve.begin_phase(model)
    with contextlib.closing(phase.steps(model, memo)) as steps:
        while True:
            try:
                fraction = float(next(steps))
            except StopIteration as stop:
                if curve:
                    curve.update(memo, 1.0)
                return stop.value
            if curve:
                curve.update(memo, fraction)
            yield Progress(name, fraction)
