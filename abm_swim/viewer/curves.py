"""The learning curve of each kind of training phase, with the level of the controls."""

import dataclasses
import math
from collections.abc import Sequence
from typing import override

import numpy as np
import xarray as xr

from abm_swim.analysis.estimates import compute_mean_and_error
from abm_swim.phases.base import Memo, Phase
from abm_swim.phases.evaluation import Evaluate
from abm_swim.phases.refinement import Refine
from abm_swim.phases.search import Search
from abm_swim.phases.selection import MAX_FINALISTS, REDUCTION_FACTOR, Select
from abm_swim.phases.training import Train
from abm_swim.phases.trials import get_trial_population
from abm_swim.phases.value_iteration import ValueIteration
from abm_swim.simulation.decisions import LOGGED_QUANTITIES
from abm_swim.simulation.episode import Outcome
from abm_swim.simulation.model import SwimModel
from abm_swim.viewer.colors import get_group_color
from abm_swim.viewer.messages import Message

MAX_POINT_COUNT = 120  # from one phase; in a longer one, each point is the mean of several
CONTROL_SWIMMER_COUNT = 128
REWARD, DURATION, OUTCOME = map(LOGGED_QUANTITIES.index, ("reward", "duration", "outcome"))


class Curve:
    """The base class of learning curves, which follow the `memo` of a running phase.

    Attributes:
        control_phase: Measures the curve's quantity for frozen swimmers.
    """

    title = x_label = ""
    control_phase: Phase

    def __init__(self, model: SwimModel) -> None:
        self.model = model
        self._points: list[list[float]] = []
        self._control_data: xr.Dataset | None = None
        self._control_labels: dict[str, str] = {}

    def begin_phase(self, model: SwimModel) -> None:
        """Prepare for a new run of the phase on `model`."""
        self._points = []

    def update(self, memo: Memo, fraction: float) -> None:
        """Add the points that `memo` contains when `fraction` of the phase is done."""
        raise NotImplementedError

    def _get_points(self) -> Sequence[Sequence[float]]:
        """Return points of (x, y) or (x, y, standard error)."""
        return self._points

    def _get_control_values(self, data: xr.Dataset) -> np.ndarray:
        """Return the curve's quantity for each swimmer in the result of `control_phase`."""
        raise NotImplementedError

    def set_controls(self, data: xr.Dataset, labels: dict[str, str]) -> None:
        """Keep the result of `control_phase`, and the label of each group to show from it."""
        self._control_data, self._control_labels = data, labels

    def describe(self) -> Message:
        """Return the curve as the page draws it."""
        levels = []
        if (data := self._control_data) is not None:
            values, groups = self._get_control_values(data), data["group"].values
            for group, label in self._control_labels.items():
                level = float(compute_mean_and_error(values[groups == group])[0])
                if math.isfinite(level):
                    color = get_group_color(self.model, group)
                    levels.append({"label": label, "color": color, "value": level})
        points = np.nan_to_num(self._get_points()).tolist()
        return {"title": self.title, "x_label": self.x_label, "points": points, "levels": levels}


class EpisodeCurve(Curve):
    """The mean reward of each episode of `Train`; its mean duration if swimmers arrive."""

    title, x_label = "Reward in an episode", "episode"

    def __init__(self, model: SwimModel, phase: Train) -> None:
        super().__init__(model)
        self.control_phase = dataclasses.replace(
            phase, episodes=1, learning=False, swimmers=CONTROL_SWIMMER_COUNT, curves=None
        )
        self._earlier_points: list[list[float]] = []
        self._has_arrivals, self._is_coupled = False, model.has_interactions

    @override
    def begin_phase(self, model: SwimModel) -> None:
        points = self._earlier_points + self._points
        stride = 1 + len(points) // (2 * MAX_POINT_COUNT)
        self._earlier_points, self._points = points[::-stride][::-1], []

    @override
    def update(self, memo: Memo, fraction: float) -> None:
        if not np.size(log := memo.get("log0", np.zeros(0))):
            return
        span = math.ceil(len(log) / MAX_POINT_COUNT)
        offset = self._earlier_points[-1][0] if self._earlier_points else 0
        for first in range(span * len(self._points), len(log), span):
            episodes, following = log[first : first + span], log[first + span : first + span + 1]
            # A removed swimmer never finishes, but coupled swimmers start each episode together.
            is_superseded = self._is_coupled and not np.isnan(following[:, OUTCOME]).all()
            if np.isnan(episodes[:, OUTCOME]).any() and not is_superseded and fraction < 1:
                break
            if not self._has_arrivals and (episodes[:, OUTCOME] == Outcome.ARRIVED).any():
                self._has_arrivals, unit = True, self.model.time_unit
                self.title = "Length of an episode" + (f" ({unit})" if unit else "")
            by_swimmer = compute_mean_and_error(episodes[:, [REWARD, DURATION]], axis=0)[0]
            estimates = np.column_stack(compute_mean_and_error(by_swimmer))
            self._points.append([offset + first + len(episodes), *estimates.ravel()])

    @override
    def _get_points(self) -> Sequence[Sequence[float]]:
        first = 3 if self._has_arrivals else 1
        end = first + (1 if self._is_coupled else 2)  # coupled swimmers give no standard error
        return [[point[0], *point[first:end]] for point in self._earlier_points + self._points]

    @override
    def _get_control_values(self, data: xr.Dataset) -> np.ndarray:
        return data["duration" if self._has_arrivals else "reward"].values.ravel()


class SelectionCurve(Curve):
    """The mean score of the policies in each round of `Select`."""

    title, x_label = "Mean score of the remaining policies", "round"

    def __init__(self, model: SwimModel, phase: Select) -> None:
        super().__init__(model)
        self._phase, self._warmup = phase, round(phase.warmup / model.dt) * model.dt
        self._halving_round_count = 0
        self.control_phase = Evaluate(
            phase.duration,
            every=self._warmup or phase.duration,
            swimmers=CONTROL_SWIMMER_COUNT,
            stop_on_arrival=phase.stop_on_arrival,
        )

    @override
    def begin_phase(self, model: SwimModel) -> None:
        super().begin_phase(model)
        population = get_trial_population(model, self._phase.group)
        count = len(population.get_distinct_policy_parameters(population.rows[:MAX_FINALISTS]))
        self._halving_round_count = 0
        while count > 1:
            count = math.ceil(count / REDUCTION_FACTOR)
            self._halving_round_count += 1

    @override
    def update(self, memo: Memo, fraction: float) -> None:
        for index in range(len(self._points), self._halving_round_count + 1):
            if np.isnan(scores := memo.get(f"scores{index + 1}", np.array(np.nan))).any():
                break
            if index == self._halving_round_count:  # the winner's scores precede the baseline's
                scores = scores[: self._phase.starts]
            self._points.append([index + 1, float(scores.mean())])

    @override
    def _get_control_values(self, data: xr.Dataset) -> np.ndarray:
        totals = {str(name): v.values for name, v in data.items() if v.dims == ("swimmer",)}
        if self._warmup:
            totals["reward"] = totals["reward"] - data["reward_so_far"].isel(time=1).values
        return np.asarray(self._phase.score(totals) if self._phase.score else totals["reward"])


class SearchCurve(SelectionCurve):
    """The `best_score` of each generation of `Search` or `Refine`."""

    title, x_label = "Score of the best policy", "generation"

    @override
    def update(self, memo: Memo, fraction: float) -> None:
        scores = memo.get("curve", np.zeros(0)).reshape(-1, 2)[:, 0]
        span, scores = math.ceil(len(scores) / MAX_POINT_COUNT) or 1, scores[~np.isnan(scores)]
        self._points = [
            [min(first + span, len(scores)), scores[first : first + span].mean()]
            for first in range(0, len(scores), span)
        ]


class ValueCurve(Curve):
    """The reward per unit of time that `ValueIteration` predicts, as its horizon grows."""

    title, x_label = "Predicted reward per unit of time", "horizon"

    def __init__(self, model: SwimModel, phase: ValueIteration) -> None:
        super().__init__(model)
        self._horizon = phase.horizon
        self.control_phase = Train(
            1, duration=phase.horizon, learning=False, swimmers=CONTROL_SWIMMER_COUNT
        )

    @override
    def update(self, memo: Memo, fraction: float) -> None:
        if fraction > 0 and "value" in memo:
            horizon = fraction * self._horizon
            self._points.append([horizon, float(memo["value"].mean()) / horizon])

    @override
    def _get_control_values(self, data: xr.Dataset) -> np.ndarray:
        return data["reward"].values.ravel() / self._horizon


def make_curve(model: SwimModel, phase: Phase) -> Curve | None:
    """Return an empty curve for `phase`; None if it is not a known kind of training."""
    match phase:
        case Train(learning=True):
            return EpisodeCurve(model, phase)
        case Search() | Refine():
            return SearchCurve(model, phase)
        case Select():
            return SelectionCurve(model, phase)
        case ValueIteration():
            return ValueCurve(model, phase)
    return None
