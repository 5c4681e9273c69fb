"""What the page shows of a model: its scene, its frames and the inspected swimmer."""

import math
from collections.abc import Mapping

import numpy as np

from abm_swim.results.datasets import describe_scene
from abm_swim.simulation.groups import get_first_swimmer
from abm_swim.simulation.model import SwimModel
from abm_swim.simulation.population import Population
from abm_swim.simulation.swimmer import Swimmer
from abm_swim.viewer import colors, frame
from abm_swim.viewer.background import Background, get_layers
from abm_swim.viewer.controller import ModelController
from abm_swim.viewer.descriptions import describe_population
from abm_swim.viewer.inspector import describe_swimmer
from abm_swim.viewer.messages import Arrays, Message, Request
from abm_swim.viewer.samples import Membership, Sample
from abm_swim.viewer.trails import NO_SWIMMER

MAX_FRAME_SECONDS = 0.1  # after a longer delay, playback continues without catching up
MIN_SPEED, MAX_SPEED = 1 / 8, 64


class Display:
    """Builds the frames of one model, and advances it for each.

    Args:
        controller: The model's controller.
        group_descriptions: Sentences for the key, by group; the others are derived.
    """

    def __init__(
        self, controller: ModelController, group_descriptions: Mapping[str, str] | None = None
    ) -> None:
        self.controller, self.background = controller, Background(controller.model)
        self._group_descriptions = dict(group_descriptions or {})
        self._descriptions: list[str] = []  # by population
        self._description_key: tuple[int, int] | None = None
        self._background_restart_count = controller.restart_count
        self._selected: Swimmer | None = None
        self._is_user_selection = False

    @property
    def model(self) -> SwimModel:
        """The controller's model. A restart replaces it if swimmers are born or die."""
        return self.controller.model

    @property
    def selected(self) -> Swimmer | None:
        """The inspected swimmer: the first one, until the user selects another."""
        if self._selected is None or self._selected.model is not self.model:
            self._selected, self._is_user_selection = get_first_swimmer(self.model), False
        return self._selected

    def select_swimmer(self, swimmer_id: int) -> None:
        """Inspect the swimmer with this `unique_id`, if it still exists."""
        membership = Membership.from_model(self.model)
        if location := membership.find_swimmer(swimmer_id):
            population, rows = membership.selection[location[0]]
            (self._selected,) = population.get_swimmers(rows[[location[1]]])
            self._is_user_selection = True

    def describe_scene(self) -> Message:
        """Return what stays the same from frame to frame."""
        model, domain = self.model, self.model.domain
        return describe_scene(model) | {
            "dims": domain.dims,
            "low": domain.low,  # the page expects three components, in 2D too
            "high": domain.high,
            "dt": model.dt,
            "length_unit": model.length_unit,
            "time_unit": model.time_unit,
            "layers": list(get_layers(model)),
            "color_options": colors.list_color_options(model),
            "rate": self.controller.rate,
            "has_phases": bool(self.controller.phases),
            "has_training": self.controller.has_training,
            "has_policies": any(
                len(p.prototype.learner.actions) > 1 or p.prototype._actions.is_continuous
                for p in model.populations
            ),
        }

    def build_frame(self, request: Request, step_count: int = 0) -> tuple[Message, Arrays]:
        """Train or play for one frame, and describe the swimmers.

        Args:
            request: The page's request.
            step_count: Play exactly this many steps, instead of the request's wall time.

        Returns:
            The reply's `frame`, its `background` if that has changed, and their arrays.
        """
        controller = self.controller
        include_details = request.include_details or bool(controller.progress)
        controller.advance_training()
        message: Message = {"progress": controller.progress, "time": self.model.clock}
        arrays: Arrays = {}
        if controller.progress:  # a recording would change the output indices of the phase's logs
            sample = Sample.from_model(self.model)
        else:
            sample = self._play(request, step_count, message, arrays)
        arrays |= frame.encode_swimmers(sample, self.model.domain.dims)
        message["membership"] = f"{controller.restart_count} {sample.membership.version}"
        if request.membership != message["membership"]:
            arrays["ids"] = np.concatenate(sample.membership.ids, dtype="u4", casting="unsafe")
        if request.color_by != "group":
            message["color_scale"], arrays["colors"] = colors.color_swimmers(
                sample, request.color_by
            )
        message |= {
            "restart_count": controller.restart_count,
            "populations": frame.describe_populations(sample),
            "swimmer": self._describe_selected(sample, include_details),
            "details": self._describe_details(sample) if include_details else None,
        }
        reply: Message = {"frame": message}
        if update := self._update_background(request):
            reply["background"] = update[0]
            arrays |= update[1]
        if controller.result:
            controller.result.continue_replicas()
        return reply, arrays

    def _update_background(self, request: Request) -> tuple[Message, Arrays] | None:
        controller, background = self.controller, self.background
        background.model = self.model
        if self._background_restart_count != controller.restart_count:
            self._background_restart_count = controller.restart_count
            background.invalidate()
        if not request.box:
            return None
        clock = 0.0 if controller.progress else controller.playback.time
        return background.update(request.layer, request.box, clock, not request.elapsed_seconds)

    def _play(self, request: Request, step_count: int, message: Message, arrays: Arrays) -> Sample:
        """Advance the playback, and add its time and trails to `message` and `arrays`."""
        model, speed = self.model, min(max(request.speed, MIN_SPEED), MAX_SPEED)
        seconds = min(max(request.elapsed_seconds, 0.0), MAX_FRAME_SECONDS)
        duration = step_count * model.dt or seconds * speed * self.controller.rate
        if (
            duration
            and model.clock
            and model.clock + duration + 2 * model.dt > self._get_end_time()
        ):
            self.controller.restart()
        playback, selected_id = (
            self.controller.playback,
            self.selected.unique_id if self.selected else NO_SWIMMER,
        )
        sample, trails = playback.advance(duration, speed, not step_count, selected_id)
        slots = np.flatnonzero(playback.trails.ids == selected_id)
        message["time"], message["is_slowed"] = playback.time, playback.is_slowed
        message["trails"] = {
            "times": trails.times,
            "shape": playback.trails.ids.shape,
            "selected_slot": int(slots[0]) if len(slots) else None,
        }
        arrays["trails"] = trails.points
        return sample

    def _get_end_time(self) -> float:
        """Return the time at which the fields end, as a recorded flow does; or infinity."""
        region, domain = self.model.fields.valid_region, self.model.domain
        end_time, center = region.duration, domain.low + domain.size * 0.5
        return math.inf if not end_time or region.covers(center, 2 * end_time) else end_time

    def _describe_selected(self, sample: Sample, include_policy: bool) -> Message | None:
        swimmer = self.selected
        if (
            swimmer
            and swimmer.space is None
            and not sample.membership.find_swimmer(swimmer.unique_id)
        ):
            if self._is_user_selection:
                self.controller.notes.append(
                    f"Swimmer {swimmer.unique_id} was removed from the model."
                )
            self._selected, self._is_user_selection = None, False
            swimmer = self.selected
        return describe_swimmer(swimmer, sample, include_policy) if swimmer else None

    def _describe_details(self, sample: Sample) -> Message:
        """Return the parts of a frame that the page updates only a few times a second."""
        model, controller = self.model, self.controller
        if self._description_key != (key := (controller.restart_count, len(model.populations))):
            self._description_key = key
            self._descriptions = [self._describe_population(p) for p in model.populations]
        outcomes = None if controller.progress else controller.playback.outcomes
        return {
            "populations": frame.summarize_populations(sample, outcomes, self._descriptions),
            "curves": [curve.describe() for curve in controller.curves.values()],
            "result": controller.result and controller.result.describe(),
            "is_frozen": not model.protocol.learning,
            "notices": model.notices,
        }

    def _describe_population(self, population: Population) -> str:
        controller = self.controller
        is_first_group = population.group == self.model.populations[0].group
        if is_first_group and controller.policy_file_name:
            return f"Each follows the policy in {controller.policy_file_name}."
        if description := self._group_descriptions.get(population.group):
            return str(description)
        awaits_training = is_first_group and controller.has_training and controller.is_untrained
        suffix = (
            " Train looks for a better policy." if awaits_training and not population.learns else ""
        )
        return describe_population(population) + suffix
