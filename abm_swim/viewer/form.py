"""The state of the parameter form, with the command and the URL values that correspond to it."""

from collections.abc import Mapping
from pathlib import Path

from abm_swim.experiments.scenario import Scenario
from abm_swim.experiments.study import Study
from abm_swim.fields.base import Field
from abm_swim.fields.gridded.base import Gridded
from abm_swim.viewer import controls
from abm_swim.viewer.messages import Message
from abm_swim.viewer.settings import ScenarioSettings

IN_MEMORY_FORMAT = "xarray"  # the format of gridded data that was not read from a file


def describe_form(settings: ScenarioSettings, upload_labels: Mapping[str, str]) -> Message:
    """Return the scenario's part of the setup. Uploaded files are shown by their labels."""
    titles = [(key, Path(key).stem.replace("_", " ")) for key in settings.sources]
    message: Message = {"scenarios": titles, "scenario": settings.key}
    if (scenario := settings.scenario) is None:
        return message
    names = list(scenario.Parameters.model_fields)
    text_names = {name for name in names if controls.get_control_kind(scenario, name) == "text"}
    entered = _format_values(settings.values, names)
    applied = _format_values(settings.applied_values, names) if settings.study else entered
    labelled = {name: upload_labels.get(text, text) for name, text in applied.items()}
    return message | {
        "description": (scenario.module.__doc__ or "").strip(),
        "data_note": _describe_generated_data(settings.study) if settings.study else "",
        "controls": [_describe_control(settings, scenario, name, upload_labels) for name in names],
        "command": controls.format_command(scenario, labelled),
        "link_values": _format_values(
            settings.get_link_values(), [n for n in names if n not in text_names]
        ),
        "typed_values": {
            name: text
            for name, text in entered.items()
            if settings.is_local and name in text_names and text not in upload_labels
        },
    }


def _format_values(values: Mapping[str, object], names: list[str]) -> dict[str, str]:
    return {name: controls.format_value(values[name]) for name in names if name in values}


def _describe_control(
    settings: ScenarioSettings, scenario: Scenario, name: str, upload_labels: Mapping[str, str]
) -> Message:
    control, study = controls.describe_control(scenario, name), settings.study
    text = controls.format_value(settings.values.get(name, controls.get_default(scenario, name)))
    choices = map(str, scenario.Parameters.choices(name))  # which validation matches in any case
    text = next((choice for choice in choices if choice.lower() == text.lower()), text)
    placeholder = "required" if scenario.Parameters.model_fields[name].is_required() else "default"
    if study and not text and (resolved := _find_resolved_value(study, name)):
        placeholder = f"default: {resolved}"
    return control | {
        "value": upload_labels.get(text, text),
        "placeholder": placeholder,
        "is_locked": control["kind"] == "text" and not settings.is_local,
        "is_pending": bool(study)
        and settings.values.get(name) != settings.applied_values.get(name),
    }


def _list_grid_attributes(study: Study) -> list[dict[str, object]]:
    """Return the attributes of the data of each gridded field, terms of sums included."""
    pending: list[Field] = list(study.model.fields.values())
    attributes = []
    while pending:
        if isinstance(field := pending.pop(), Gridded):
            attributes.append(field.data.attrs)
        else:
            pending += field.terms()
    return attributes


def _find_resolved_value(study: Study, name: str) -> str:
    """Return the value that the reader of a gridded field chose for the option `name`, if any."""
    values = [attributes[name] for attributes in _list_grid_attributes(study) if name in attributes]
    if values and controls.get_control_kind(study.scenario, name) == "bool":
        return controls.format_value(bool(values[0]))  # NetCDF attributes have no boolean type
    return controls.format_value(values[0]) if values else ""


def _describe_generated_data(study: Study) -> str:
    """Return a notice if the model has gridded data although its file parameters are unset."""
    formats = {attributes.get("format") for attributes in _list_grid_attributes(study)}
    files = {n: v for n, v in study.parameters if controls.is_file_parameter(study.scenario, n)}
    if formats != {IN_MEMORY_FORMAT} or not files or any(files.values()):
        return ""
    return f"No file is chosen, so this {next(iter(files))} is a synthetic sample."
