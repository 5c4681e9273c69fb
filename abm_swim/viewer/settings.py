"""The chosen scenario and its parameter values."""

import sys
from collections.abc import Mapping
from pathlib import Path

from abm_swim.errors import InputError, make_unknown_name_error
from abm_swim.experiments.catalog import list_bundled_scenarios
from abm_swim.experiments.scenario import Scenario, load_scenario
from abm_swim.experiments.study import Study
from abm_swim.simulation.groups import count_swimmers, select_rows
from abm_swim.viewer import controls
from abm_swim.viewer.reloading import load_current_scenario, track_helper_modules

MAX_OPENING_COUNT = 1000  # independent swimmers with which a scenario opens unchanged
OPENING_COUNT = 600  # approximately, for a scenario that has more

type Values = dict[str, object]


class ScenarioSettings:
    """The scenarios that a tab may open, and the values that were entered for each.

    Entered values are kept even if they give no model, because some are valid only together.

    Args:
        source: The first scenario, by name or file.
        values: Its initial parameter values. Unlike a visitor's, they are trusted.
        is_local: Whether the user may enter text values, which can be paths.

    Attributes:
        sources: The argument of `load_scenario` for each scenario's key.
        key: The key of the current scenario.
        scenario: The latest version of it that could be loaded.
        study: The latest study that could be built from it.
        applied_values: The entered values from which `study` was built.
    """

    def __init__(self, source: str | Path, values: Mapping[str, object], is_local: bool) -> None:
        first = str(source) if str(source).endswith(".py") else load_scenario(source).name
        self.sources = {name: name for name in list_bundled_scenarios()} | {Path(first).name: first}
        self.key = self._first_key = Path(first).name
        self.is_local, self._first_values = is_local, dict(values)
        self.scenario: Scenario | None = None
        self.study: Study | None = None
        self._entered: dict[str, Values] = {}  # by key
        self.applied_values: Values = {}
        self._link_names: set[str] | None = None  # of a link, until a study is built from it

    @property
    def values(self) -> Values:
        """The values that were entered for the current scenario. Others have their defaults."""
        return self._entered.get(self.key, {})

    @property
    def has_pending_values(self) -> bool:
        """Whether the entered values differ from those of `study`."""
        return self.values != self.applied_values

    def list_used_texts(self) -> set[str]:
        """Return every value that is entered or applied, as text."""
        return {
            str(v)
            for values in (self.applied_values, *self._entered.values())
            for v in values.values()
        }

    def open_scenario(self, key: str) -> None:
        """Make `key` the current scenario, with the values it had last or its opening values."""
        if key not in self.sources:
            raise make_unknown_name_error("scenario", key, self.sources)
        self.key, self.scenario, self.study, self._link_names = key, None, None, None
        self.reload_scenario()

    def reload_scenario(self) -> Scenario:
        """Load the scenario's current source, and drop the values of parameters that it lacks."""
        self.scenario = scenario = load_current_scenario(self.sources[self.key])
        if self.key in self._entered:
            names = scenario.Parameters.model_fields
            self._entered[self.key] = {n: v for n, v in self.values.items() if n in names}
        return scenario

    def _get_scenario(self) -> Scenario:
        return self.scenario or self.reload_scenario()

    def _get_trusted_values(self) -> Values:
        return dict(self._first_values) if self.key == self._first_key else {}

    def _get_kind(self, name: str) -> controls.ControlKind:
        scenario = self._get_scenario()
        if name not in (names := scenario.Parameters.model_fields):
            raise make_unknown_name_error(f"parameter of {scenario.title}", name, names)
        return controls.get_control_kind(scenario, name)

    def set_value(self, name: str, text: str) -> None:
        """Enter a value. Empty text restores the default, and enclosing quotes are removed.

        Raises:
            InputError: The parameter is unknown, or this user may not set it.
        """
        if self._get_kind(name) == "text" and not self.is_local:
            raise InputError(f"{name} could name a file, so only the command line can set it.")
        text = text.strip()
        if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
            text = text[1:-1]
        values = self._entered[self.key] = self.values | {name: text}
        if text in ("", controls.format_value(controls.get_default(self._get_scenario(), name))):
            del values[name]

    def restore_values(
        self, link_values: Mapping[str, str], typed_values: Mapping[str, str]
    ) -> list[str]:
        """Replace the entered values with those of a URL.

        Args:
            link_values: The values in the URL. Anyone can write a link, so text values are ignored.
            typed_values: Text values that the user typed in this tab before it was reloaded.

        Returns:
            A sentence for each value that was ignored.
        """
        trusted, messages = self._get_trusted_values(), []
        self._entered[self.key] = {n: v for n, v in trusted.items() if self._get_kind(n) == "text"}
        self._link_names = set(link_values)
        for values in (link_values, typed_values):
            for name, text in values.items():
                try:
                    if values is link_values and self._get_kind(name) == "text":
                        messages.append(f"A link cannot set {name}, because it could name a file.")
                    else:
                        self.set_value(name, text)
                except InputError as error:
                    messages.append(str(error))
        return messages

    def build_study(self) -> Study:
        """Build a study from the current source and the entered values.

        Returns:
            The study, which also becomes `study`.

        Raises:
            InputError: A required value is missing, or a value is invalid.
        """
        scenario, previous_modules = self.reload_scenario(), set(sys.modules)
        is_opening = self._link_names is not None or self.key not in self._entered
        values = self._entered.get(self.key, self._get_trusted_values())
        given_names, self._link_names = set(values) | (self._link_names or set()), None
        if is_opening:
            view_defaults = getattr(scenario.module, "VIEW_DEFAULTS", {})
            self._entered[self.key] = _omit_names(view_defaults, given_names) | values
        fields = scenario.Parameters.model_fields
        if missing := [n for n, f in fields.items() if f.is_required() and n not in self.values]:
            verb = "has" if len(missing) == 1 else "have"
            raise InputError(
                f"{', '.join(missing)} {verb} no default. Enter a value under Parameters."
            )
        try:
            study = Study(scenario, scenario.parameters(**self.values))
            if is_opening and (
                reduced := _omit_names(self._choose_visible_count(study), given_names)
            ):
                self.values.update(reduced)
                study = Study(scenario, scenario.parameters(**self.values))
        finally:
            track_helper_modules(scenario.name, previous_modules)
        self.study, self.applied_values = study, dict(self.values)
        return study

    def get_link_values(self) -> Values:
        """Return the entered values, and the defaults that opening the scenario would replace."""
        if not (study := self.study):
            return self.values
        view_defaults = getattr(study.scenario.module, "VIEW_DEFAULTS", {})
        names = [*view_defaults, *self._choose_visible_count(study)]
        return {name: controls.get_default(study.scenario, name) for name in names} | self.values

    def _choose_visible_count(self, study: Study) -> Values:
        """Return a smaller value for the parameter that equals the size of the first group."""
        selection = select_rows(study.model)
        total = count_swimmers(selection)
        has_view_defaults = hasattr(study.scenario.module, "VIEW_DEFAULTS")
        if total <= MAX_OPENING_COUNT or has_view_defaults or study.model.has_interactions:
            return {}
        size = len(selection[0][1])
        names = [n for n, value in study.parameters if value == size and self._get_kind(n) == "int"]
        if len(names) != 1:
            return {}
        minimum = study.scenario.Parameters.bounds(names[0]).get("ge", 1)
        return {names[0]: int(max(minimum, size * OPENING_COUNT // total))}


def _omit_names(values: Mapping[str, object], names: set[str]) -> Values:
    return {name: value for name, value in values.items() if name not in names}
