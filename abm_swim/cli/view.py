"""`abm-swim view`."""

import importlib.metadata
from typing import Annotated

import cyclopts

from abm_swim.errors import InputError

DEFAULT_SCENARIO = "gravitaxis"
REQUIRED_PACKAGES = ("solara", "solara-assets", "anywidget")


def view(
    scenario: str = DEFAULT_SCENARIO,
    /,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    open_page: Annotated[bool, cyclopts.Parameter(name="--open")] = True,
    **values: Annotated[str, cyclopts.Parameter(name="--PARAMETER")],
) -> None:
    """Watch, train and inspect swimmers in the browser.

    Args:
        scenario: A bundled scenario, or a .py file.
        host: The address to listen on. Anyone who can reach it can use the page.
        port: The port to listen on; 0 selects a free one.
        open_page: Open the page in the browser.
        values: Initial values of the scenario's parameters, as for run.

    Raises:
        InputError: The viewer's optional dependencies are not installed.
    """
    if not all(any(importlib.metadata.distributions(name=name)) for name in REQUIRED_PACKAGES):
        raise InputError('The viewer is not installed. In the clone, run: pip install ".[view]"')

    from abm_swim.viewer.server import serve

    values = {name.replace("-", "_"): value for name, value in values.items()}
    serve(scenario, values, host, port, open_page)
