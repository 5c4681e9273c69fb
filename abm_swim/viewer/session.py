"""One tab's settings and model, and the replies to its requests."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from abm_swim.errors import InputError
from abm_swim.experiments.scenario import build_default_phases
from abm_swim.experiments.study import Study
from abm_swim.phases.base import Phase
from abm_swim.simulation.limits import limit_swimmer_count
from abm_swim.simulation.model import SwimModel
from abm_swim.support.usercode import format_error
from abm_swim.viewer import uploads
from abm_swim.viewer.controller import ModelController
from abm_swim.viewer.display import Display
from abm_swim.viewer.form import describe_form
from abm_swim.viewer.messages import Arrays, Message, Request
from abm_swim.viewer.policies import MAX_POLICY_BYTES
from abm_swim.viewer.settings import ScenarioSettings

MAX_SWIMMER_COUNT = 100_000
OPENING_COMMANDS = ("open_scenario", "restore_link")


class Session:
    """Executes a tab's requests, one at a time. The command `name` calls `handle_name`.

    The arguments are those of `Viewer`.

    Attributes:
        setup_version: Increases whenever the model is replaced.
    """

    def __init__(
        self,
        source: SwimModel | str | Path,
        values: Mapping[str, object],
        training: Phase | None = None,
        is_local: bool = True,
    ) -> None:
        self.setup_version = 0
        self.settings: ScenarioSettings | None = None
        self.display: Display | None = None
        self._uploads = uploads.Uploads(uploads.MAX_UPLOAD_BYTES if is_local else MAX_POLICY_BYTES)
        self._reply: Message = {}
        self._notes: list[str] = []
        self._buffers: Iterator[bytes] = iter(())
        self._pending_step_count = 0
        self._has_changed_setup = False
        if not isinstance(source, SwimModel):
            self.settings = ScenarioSettings(source, values, is_local)
            return
        if values:
            raise InputError("Only a scenario takes values; a model is shown as it is.")
        default = build_default_phases(source)["training"]
        phases = {"training": training or default} if training or default.wanted(source) else {}
        for phase in phases.values():
            phase.check(source)
        with limit_swimmer_count(MAX_SWIMMER_COUNT):
            self.display = Display(ModelController(source, phases))

    @property
    def controller(self) -> ModelController | None:
        """The controller of the displayed model; None if no model could be built."""
        return self.display.controller if self.display else None

    def process_request(
        self, content: Mapping[str, object], buffers: Sequence[bytes] = ()
    ) -> tuple[Message, Arrays]:
        """Execute a request's commands, and build the next frame.

        Args:
            content: The fields of a `Request`.
            buffers: The data of its `upload_chunk` commands, in order.

        Returns:
            The reply and its arrays. Any exception becomes the reply's `error`.
        """
        request, arrays = Request.model_validate(content), {}
        self._reply, self._notes, self._buffers = {}, [], iter(buffers)
        commands = list(request.commands)
        has_opening = any(command.get("command") in OPENING_COMMANDS for command in commands)
        if self.settings and not self.setup_version and not has_opening:
            commands.insert(0, {"command": "open_scenario", "key": self.settings.key})
        with limit_swimmer_count(MAX_SWIMMER_COUNT):
            for command in commands:
                self._execute_command(dict(command))
            if self._has_changed_setup or request.setup_version != self.setup_version:
                # Sent without a frame, so that the page shows it while the swimmers compile.
                self._reply["setup"], self._has_changed_setup = self._describe_setup(), False
                if self.display:
                    self.display.background.invalidate()
            elif self.display:
                try:
                    arrays = self._build_frame(self.display, request)
                except Exception as error:
                    self._reply |= {"error": format_error(error, False), "is_halted": True}
                    self.display.controller.stop_training()
        return self._reply | {"notes": self._notes}, arrays

    def close(self) -> None:
        """Stop all work, and delete uploaded files."""
        if self.controller:
            self.controller.close()
        self._uploads.remove_unused(set())

    def _execute_command(self, arguments: dict[str, object]) -> None:
        try:
            getattr(self, f"handle_{arguments.pop('command')}")(**arguments)
        except Exception as error:
            self._reply["error"] = format_error(error, False)
            self._has_changed_setup = True  # so that the form shows the values in force

    def _build_frame(self, display: Display, request: Request) -> Arrays:
        step_count, self._pending_step_count = self._pending_step_count, 0
        reply, arrays = display.build_frame(request, step_count)
        self._reply |= reply
        self._notes, display.controller.notes = self._notes + display.controller.notes, []
        return arrays

    def _describe_setup(self) -> Message:
        setup: Message = {
            "version": self.setup_version,
            "scene": self.display and self.display.describe_scene(),
            "max_swimmer_count": MAX_SWIMMER_COUNT,
            "max_policy_bytes": MAX_POLICY_BYTES,
            "max_upload_bytes": uploads.MAX_UPLOAD_BYTES,
        }
        if self.settings:
            self._uploads.remove_unused(self.settings.list_used_texts())
            setup |= describe_form(self.settings, self._uploads.labels)
        return setup

    def _get_settings(self) -> ScenarioSettings:
        if self.settings is None:
            raise InputError("Only a scenario has parameters.")
        return self.settings

    def _get_display(self) -> Display:
        if self.display is None:
            raise InputError("There is no model yet. Correct the parameters, or press Reset.")
        return self.display

    def _get_controller(self) -> ModelController:
        return self._get_display().controller

    def _replace_controller(self, study: Study | None) -> None:
        if self.controller:
            self.handle_stop_training()
            self.controller.close()
        self.display, self._pending_step_count = None, 0
        self.setup_version += 1
        if study:
            descriptions = getattr(study.scenario.module, "GROUPS", None)
            controller = ModelController(study.model, study.phases, owns_model=True)
            controller.use_evaluation_episodes()
            self.display = Display(controller, descriptions)

    def _rebuild_model(self) -> None:
        """Build a new model from the current source and values. On failure, keep the old one."""
        self._has_changed_setup = True
        try:
            study = self._get_settings().build_study()
        except Exception:
            if self.controller:
                self._notes.append("The picture still shows the previous model.")
            raise
        self._replace_controller(study)
        self._get_controller().restart()

    def _switch_scenario(self, key: str) -> None:
        settings = self._get_settings()
        if key in settings.sources:
            self._replace_controller(None)
        settings.open_scenario(key)

    def handle_open_scenario(self, key: str) -> None:
        """Show another scenario. If it cannot be built, only its form is shown."""
        self._switch_scenario(key)
        self._rebuild_model()

    def handle_restore_link(
        self, key: str, link_values: dict[str, str], typed_values: dict[str, str]
    ) -> None:
        """Show the scenario and the values in the page's URL."""
        settings = self._get_settings()
        if key not in settings.sources:
            self._notes.append(f"The link names the scenario {key}, which this server lacks.")
            return self.handle_open_scenario(settings.key)
        self._switch_scenario(key)
        self._notes += settings.restore_values(link_values, typed_values)
        self._rebuild_model()

    def handle_set_parameter(self, name: str, text: str) -> None:
        """Change a parameter, and build a new model unless this only undoes a rejected change."""
        settings = self._get_settings()
        had_pending_values = settings.has_pending_values
        settings.set_value(name, str(text))
        self._has_changed_setup = True
        if settings.has_pending_values or not (had_pending_values and self.controller):
            self._rebuild_model()

    def handle_upload_chunk(self, file_name: str, is_first: bool) -> None:
        """Receive the request's next buffer as part of a file."""
        self._uploads.append_chunk(file_name, next(self._buffers), is_first)

    def handle_set_file(self, name: str) -> None:
        """Set a parameter to the path of the uploaded files."""
        self.handle_set_parameter(name, self._uploads.save_files())

    def handle_reset(self) -> None:
        """Build the scenario anew from its current source. A plain model only restarts."""
        self._rebuild_model() if self.settings else self.handle_restart()

    def handle_restart(self) -> None:
        """Start new episodes, with the policies that the swimmers have."""
        self.handle_stop_training()
        self._get_controller().restart()

    def handle_step(self) -> None:
        """Make the next frame advance by the model's `dt`."""
        self._pending_step_count += 1

    def handle_start_training(self) -> None:
        """Run the phases. An untrained scenario is rebuilt, so that it matches `abm-swim run`."""
        controller, study = self._get_controller(), self.settings.study if self.settings else None
        if not controller.phases:
            self._notes.append("No swimmer in this model learns, so there is nothing to train.")
        elif controller.progress:
            return
        elif study is None:
            controller.start_training()
        elif controller.is_untrained or not controller.has_training:
            self._replace_controller(study := Study(study.scenario, study.parameters))
            self._get_controller().start_training(study)
        else:
            controller.start_training(Study(study.scenario, study.parameters, replicas=1))

    def handle_stop_training(self) -> None:
        """Stop the running phase, and say so."""
        controller = self._get_controller()
        if progress := controller.progress:
            self._notes.append(f"Stopped at {progress.fraction:.0%} of “{progress.phase}”.")
            controller.stop_training()

    def handle_freeze(self, is_frozen: bool) -> None:
        """Forbid or allow learning during playback."""
        if (controller := self._get_controller()).progress:
            self._notes.append("Training continues. Press Stop to end it and freeze the policy.")
        else:
            controller.set_learning(not is_frozen)

    def handle_select_swimmer(self, swimmer_id: int) -> None:
        """Inspect a swimmer."""
        self._get_display().select_swimmer(swimmer_id)

    def handle_download_policy(self) -> None:
        """Send the policy of the inspected swimmer."""
        if swimmer := self._get_display().selected:
            title = [Path(self.settings.key).stem] if self.settings else []
            words = [*title, swimmer.group, f"swimmer{swimmer.unique_id}", "policy.json"]
            text = swimmer.learner.policy().to_json()
            self._reply["download"] = {"name": "-".join(words), "text": text}

    def handle_load_policy(self) -> None:
        """Give the first group the policy in the uploaded file."""
        file_name, content = self._uploads.take_files().popitem()
        controller = self._get_controller()
        self.handle_stop_training()
        controller.load_policy(file_name, bytes(content))
        self._notes.append(f"Loaded {file_name}. The policy is frozen.")
