"""A scenario's parameters as form controls, and as a command line."""

import math
import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, get_args

from abm_swim.experiments.scenario import Scenario
from abm_swim.viewer.messages import Message

type ControlKind = Literal["choice", "bool", "int", "float", "text"]

FILE_NAME_PATTERN = re.compile(r"(.*_)?(file|path|image)")
FILE_DESCRIPTION_PATTERN = re.compile(r"(an? |the )?(\w+ )?(file|image)\b", re.IGNORECASE)
SLIDER_FACTOR = 30  # a logarithmic slider spans this factor on each side of the default


def _get_types(scenario: Scenario, name: str) -> set[object]:
    annotation = scenario.Parameters.model_fields[name].annotation
    return set(get_args(annotation) or [annotation])


def get_control_kind(scenario: Scenario, name: str) -> ControlKind:
    """Return the kind of the parameter `name`. Only "text" can contain a path."""
    if scenario.Parameters.choices(name):
        return "choice"
    types = _get_types(scenario, name) - {type(None)}
    kinds: dict[type, ControlKind] = {bool: "bool", int: "int", float: "float"}
    return next((kind for cls, kind in kinds.items() if types == {cls}), "text")


def is_file_parameter(scenario: Scenario, name: str) -> bool:
    """Return whether the type, the name or the description of a parameter says it is a file."""
    description = scenario.Parameters.model_fields[name].description or ""
    return get_control_kind(scenario, name) == "text" and bool(
        Path in _get_types(scenario, name)
        or FILE_NAME_PATTERN.fullmatch(name)
        or FILE_DESCRIPTION_PATTERN.match(description)
    )


def get_default(scenario: Scenario, name: str) -> object:
    """Return the default of the parameter `name`; None if it is required."""
    field = scenario.Parameters.model_fields[name]
    return None if field.is_required() else field.get_default(call_default_factory=True)


def describe_control(scenario: Scenario, name: str) -> Message:
    """Return what the page needs to create the control of the parameter `name`."""
    schema, field = scenario.Parameters, scenario.Parameters.model_fields[name]
    kind, default = get_control_kind(scenario, name), get_default(scenario, name)
    choices = [str(choice) for choice in schema.choices(name)]
    if kind == "bool" and default is None:  # a checkbox cannot show that it is unset
        kind, choices = "choice", ["true", "false"]
    is_number = kind in ("int", "float") and isinstance(default, int | float)
    return {
        "name": name,
        "kind": kind,
        "description": field.description or "",
        "unit": schema.unit(name),
        "range": schema.allowed(name) if schema.bounds(name) else "",
        "choices": [""] * (default is None) + choices,
        "slider": compute_slider(float(str(default)), schema.bounds(name)) if is_number else None,
        "is_file": is_file_parameter(scenario, name),
    }


def compute_slider(default: float, bounds: Mapping[str, float]) -> Message | None:
    """Return the part of a range near `default` that a slider covers; None if it is unbounded."""
    low = bounds.get("ge", bounds.get("gt", -math.inf))
    high = bounds.get("le", bounds.get("lt", math.inf))
    if default > 0 and low >= 0 and high > 10 * default:
        low, high = max(low, default / SLIDER_FACTOR), min(high, default * SLIDER_FACTOR)
        return {"low": low, "high": high, "is_logarithmic": True}
    half_width = 10 * abs(default) or math.inf
    low, high = max(low, default - half_width), min(high, default + half_width)
    if not math.isfinite(high - low):
        return None
    margin = (high - low) / 100
    low, high = low + margin * (low == bounds.get("gt")), high - margin * (high == bounds.get("lt"))
    return {"low": low, "high": high, "is_logarithmic": False}


def format_value(value: object) -> str:
    """Return a parameter's value as it would be typed."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def format_command(scenario: Scenario, texts: Mapping[str, str]) -> str:
    """Return the `abm-swim run` command that sets these parameters."""
    words = ["abm-swim", "run", scenario.name]
    for name, text in texts.items():
        option = "--" + name.replace("_", "-")
        words += [f"{option}={text}"] if text.startswith("-") else [option, text]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
