"""Command-line options generated from a scenario's parameters."""

import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import cyclopts

from abm_swim.errors import InputError
from abm_swim.support.usercode import get_signature

if TYPE_CHECKING:
    from abm_swim.experiments.scenario import Scenario

Tokens = Annotated[str, cyclopts.Parameter(allow_leading_hyphen=True, show=False)]


def call_with_scenario(name: str, command: Callable[..., None], tokens: Sequence[str]) -> None:
    """Parse `SCENARIO --option value ...`, and call `command(scenario, values, **options)`.

    Args:
        name: The name of the subcommand.
        command: Its function. `values` gets the text of each scenario parameter that was given.
        tokens: The arguments after the subcommand.

    Raises:
        InputError: No scenario is named, or one of its parameters has the name of an option.
    """
    scenario: Scenario | None = None
    command_options = dict(list(get_signature(command).parameters.items())[2:])
    scenario_options = {}
    if tokens and not tokens[0].startswith("-"):
        from abm_swim.experiments.scenario import load_scenario

        scenario, tokens = load_scenario(tokens[0]), tokens[1:]
        fields = scenario.Parameters.model_fields
        scenario_options = {key: _build_option(scenario, key) for key in fields}
        if conflicts := command_options.keys() & scenario_options.keys() - {"replicas"}:
            raise InputError(
                f"Parameter {conflicts.pop()!r} is also an option of {name}: rename it."
            )
    elif not {"--help", "-h"} & set(tokens):
        raise InputError(f"Name a scenario first: abm-swim {name} gravitaxis. See abm-swim list.")

    def call_command(**arguments: object) -> None:
        values = {key: arguments.pop(key) for key in scenario_options if key in arguments}
        command(scenario, values, **arguments)

    options = command_options | scenario_options  # a parameter named `replicas` hides the option
    vars(call_command)["__signature__"] = inspect.Signature(list(options.values()))
    call_command.__annotations__ = {key: option.annotation for key, option in options.items()}
    call_command.__doc__ = command.__doc__
    description = scenario.module.__doc__ if scenario else None
    usage = f"Usage: abm-swim {name} {scenario.name if scenario else 'SCENARIO'} [OPTIONS]"
    app = cyclopts.App(name, description, usage=usage, help_format="plaintext", version_flags=[])
    app.default(call_command)
    app(tokens, exit_on_error=False, print_error=False, result_action="return_value")


def _build_option(scenario: Scenario, name: str) -> inspect.Parameter:
    schema = scenario.Parameters
    field = schema.model_fields[name]
    allowed = f" ({text})" if (text := schema.allowed(name)) else ""
    default = "" if field.default is None or field.is_required() else f" [default: {field.default}]"
    metadata = cyclopts.Parameter(
        help=f"{field.description or name}{allowed}.{default}",
        group="Scenario",
        metavar="VALUE",
        show_default=False,
    )
    annotation = Annotated[str | None, metadata]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
