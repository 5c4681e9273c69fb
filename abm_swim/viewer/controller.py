"""The displayed model: starting its episodes, training it, and giving it a policy."""

import copy
import itertools
import math
import time
from collections.abc import Generator, Mapping

import xarray as xr

from abm_swim.animation.playback import compute_playback_rate
from abm_swim.experiments.study import Study
from abm_swim.phases.base import Phase
from abm_swim.phases.evaluation import Evaluate
from abm_swim.simulation.groups import count_swimmers, require_swimmers, select_rows
from abm_swim.simulation.limits import validate_swimmer_count
from abm_swim.simulation.model import SwimModel
from abm_swim.viewer import training
from abm_swim.viewer.playback import PlaybackBuffer
from abm_swim.viewer.policies import load_policy_file
from abm_swim.viewer.result import StudyResult, describe_kept_baselines

MIN_TRAINING_SECONDS = 0.08  # for each frame
CONTINUED_TRAINING_NOTE = (
    "These swimmers were trained or given a policy before, so the numbers differ from those of "
    "the command, and their errors do not cover the randomness of training."
)


class ModelController:
    """Plays and trains one model.

    Args:
        model: The model.
        phases: The phases that Train runs.
        owns_model: Whether `model` may be replaced by a copy, to undo births and deaths.

    Attributes:
        restart_count: Increases whenever the swimmers start anew, so that trails are discarded.
        progress: The progress of training; None while playing.
        is_untrained: Whether the model has neither been trained nor been given a policy.
        notes: Sentences that the page has yet to show.
        policy_file_name: The name of the file whose policy the first group follows, if any.
    """

    def __init__(
        self, model: SwimModel, phases: Mapping[str, Phase], owns_model: bool = False
    ) -> None:
        require_swimmers(model)
        validate_swimmer_count(count_swimmers(select_rows(model)))
        self.model, self.phases = model, phases
        self.rate = compute_playback_rate(model, phases.values())
        self.curves = training.make_curves(model, phases)
        self.has_training = any(map(training.is_training_phase, phases.values()))
        self.restart_count, self.is_untrained = 0, True
        self.progress: training.Progress | None = None
        self.result: StudyResult | None = None
        self.notes: list[str] = []
        self.policy_file_name = ""
        self._training: Generator[training.Progress] | None = None
        self._is_training_new = False
        self._playback: PlaybackBuffer | None = None
        self._owns_model = owns_model
        self._founders: SwimModel | None = None  # a copy from before any births and deaths

    @property
    def playback(self) -> PlaybackBuffer:
        """The playback buffer. It is created on first use, because that compiles the swimmers."""
        if self._playback is None or self._playback.is_stale:
            self._playback = PlaybackBuffer(self.model, self.rate)
            self.restart_count += 1
        return self._playback

    def use_evaluation_episodes(self) -> None:
        """Make episodes during playback end as in the first evaluation."""
        protocol = self.model.protocol
        if phase := next((p for p in self.phases.values() if isinstance(p, Evaluate)), None):
            protocol.stop_on_arrival = phase.stop_on_arrival
            protocol.duration = math.inf if self.model.has_interactions else phase.duration

    def restart(self) -> None:
        """Start every swimmer on an endless series of episodes. They keep their policies."""
        if self._founders:
            self.model = copy.deepcopy(self._founders)
        else:
            self._save_founders()
        self.model.restart(math.inf)
        self._playback = None

    def _save_founders(self) -> None:
        features = [population.features for population in self.model.populations]
        if self._owns_model and any(feature.spawns or feature.removes for feature in features):
            self._founders = copy.deepcopy(self.model)

    def _restore_founders(self) -> None:
        """Undo births and deaths, before a change of policy makes the saved copy obsolete."""
        if self._founders:
            self.restart()
            self._founders = None

    def set_learning(self, is_learning: bool) -> None:
        """Allow or forbid learning during playback."""
        for model in filter(None, (self.model, self._founders)):
            model.protocol.learning = is_learning

    def start_training(self, study: Study | None = None) -> None:
        """Start the phases, which later frames advance. `study` adopts the model to measure it."""
        self.close()
        self._restore_founders()
        if study:
            study.model = self.model
        self._training = self._iter_training_progress(study, not self.is_untrained)
        self.progress, self.result = training.Progress(next(iter(self.phases)), 0.0), None
        self.is_untrained, self._is_training_new = False, True
        self.policy_file_name = ""

    def _iter_training_progress(
        self, study: Study | None, is_continued: bool
    ) -> Generator[training.Progress]:
        results: dict[str, xr.Dataset] = study.results if study else {}
        build_model = (lambda: study.scenario.build(study.parameters)) if study else None
        yield from training.iter_control_progress(self.model, self.curves, build_model)
        phases = self.phases.items()
        leading = dict(
            itertools.takewhile(lambda item: training.is_training_phase(item[1]), phases)
        )
        yield from training.iter_training_progress(self.model, leading, self.curves, results)
        self._save_founders()
        remaining = {name: phase for name, phase in phases if name not in leading}
        yield from training.iter_training_progress(self.model, remaining, self.curves, results)
        if study:
            self.result = StudyResult(study, [CONTINUED_TRAINING_NOTE] * is_continued)
        else:
            self.notes += describe_kept_baselines(results)

    def advance_training(self) -> None:
        """Run the current training, if any, for about `MIN_TRAINING_SECONDS`."""
        if self._is_training_new:  # the page must get a frame with progress, however short it is
            self._is_training_new = False
            return
        deadline = time.perf_counter() + MIN_TRAINING_SECONDS
        while self._training and time.perf_counter() < deadline:
            self.progress = next(self._training, None)
            if self.progress is None:
                self.stop_training()

    def stop_training(self) -> None:
        """End any training. What was learnt is kept and frozen, as in an evaluation."""
        if self._training:
            self._training.close()
            self._training = self.progress = None
            self.set_learning(False)
            self.restart()

    def close(self) -> None:
        """Stop all work."""
        self.stop_training()
        if self.result:
            self.result.pause_replicas()

    def load_policy(self, file_name: str, content: bytes) -> None:
        """Give the first group the policy in a file, frozen."""
        for model in filter(None, (self.model, self._founders)):
            load_policy_file(model, file_name, content)
        self.close()
        self.set_learning(False)
        self.is_untrained, self.result = False, None
        self.curves = training.make_curves(self.model, self.phases)
        self.policy_file_name = file_name
        self.restart()
