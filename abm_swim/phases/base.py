"""The base class of the stages of a study."""

import contextlib
import json
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path

import numpy as np
import xarray as xr

from abm_swim.simulation.compilation import EMPTY_BUFFER
from abm_swim.simulation.episode import EpisodeConfig
from abm_swim.simulation.groups import RowSelection
from abm_swim.simulation.model import SwimModel

Memo = dict[str, np.ndarray]
Steps = Generator[float, None, xr.Dataset]
ProgressCallback = Callable[[float], object]


class Phase:
    """One stage of a study, which can be observed, stopped and resumed."""

    def steps(self, model: SwimModel, memo: Memo) -> Steps:
        """Do the work as a generator, which returns the result.

        Args:
            model: The model to advance.
            memo: The progress of this phase; empty at the start. At each yield, `model` and the
                arrays in `memo` must hold everything that is needed to resume from there.

        Yields:
            The fraction that is done, several times a second.
        """
        raise NotImplementedError("A phase needs `def steps(self, model, memo):`.")

    def wanted(self, model: SwimModel) -> bool:
        """Return whether this phase has any work to do on `model`."""
        return True

    def check(self, model: SwimModel) -> None:
        """Raise `InputError`, before any work, for settings that do not suit `model`."""

    def streamed(self, model: SwimModel, memo: Memo, path: Path, attrs: Mapping[str, str]) -> Phase:
        """Return this phase, or one that writes a large result directly to `path` with `attrs`."""
        return self

    def run(self, model: SwimModel, progress: ProgressCallback | None = None) -> xr.Dataset:
        """Do all the work.

        Args:
            model: The model to advance.
            progress: Called several times a second with the fraction that is done.

        Returns:
            The result of the phase.
        """
        self.check(model)
        with contextlib.closing(self.steps(model, {})) as steps:
            while True:
                try:
                    fraction = next(steps)
                except StopIteration as stop:
                    return stop.value
                if progress:
                    progress(fraction)


@contextlib.contextmanager
def use_episode_config(model: SwimModel, config: EpisodeConfig) -> Iterator[None]:
    """Run episodes according to `config`. Afterwards, the next step starts new episodes."""
    previous, model.protocol = model.protocol, config
    try:
        model.prepare()
        yield
    finally:
        model.protocol = previous
        for population in model.populations:
            population.episode_log = EMPTY_BUFFER
        model.restart()


def get_initial_attrs(attrs: Mapping[str, object], memo: Memo) -> dict[str, object]:
    """Return `attrs` as they were when the phase began, even if it was resumed since."""
    return json.loads(str(memo.setdefault("labels", np.array(json.dumps(dict(attrs))))))


def start_unselected_swimmers(model: SwimModel, selection: RowSelection, memo: Memo) -> None:
    """Stop all episodes; restart the swimmers outside `selection` if others might see them.

    A hook that runs in Python can look at any agent, so these swimmers move, but do not learn.
    `restore_unselected_swimmers` then undoes that, so that later phases do not depend on `compile`.
    """
    is_visible, selected = not model.compiled, dict(selection)
    for index, population in enumerate(model.populations):
        population.stop_episodes()
        rows = np.setdiff1d(population.rows, selected.get(population, ()), assume_unique=True)
        if is_visible and len(rows):
            memo[f"bystanders{index}"] = rows
            for path, values in population.get_row_state(rows).items():
                memo[f"bystanders{index}.{path}"] = values
            population.set_values("learner.frozen", True, rows)
            population.start_episodes(rows, np.inf)


def restore_unselected_swimmers(model: SwimModel, memo: Memo) -> None:
    """Give the swimmers that `start_unselected_swimmers` started their earlier values."""
    for index, population in enumerate(model.populations):
        if (rows := memo.get(name := f"bystanders{index}")) is not None:
            state = {k.partition(".")[2]: v for k, v in memo.items() if k.startswith(f"{name}.")}
            population.set_row_state(rows, state)
