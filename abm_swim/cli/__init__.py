"""The `abm-swim` command. Each command imports what it needs only when it runs."""

import atexit
import gc
import sys
import traceback
from collections.abc import Sequence

import cyclopts

from abm_swim.cli import check, flow, reproduce, run, sweep, tracks, view
from abm_swim.errors import InputError, SimulationError
from abm_swim.support.usercode import find_user_traceback

app = cyclopts.App(name="abm-swim", help="Microswimmers that learn to navigate.")
app.command(run.list_scenarios, name="list")
app.command(run.run, help_flags=[])
app.command(sweep.sweep, help_flags=[])  # like `run`, it shows the scenario's help
for _command in (
    view.view,
    check.check,
    reproduce.reproduce,
    flow.flow,
    tracks.tracks,
    sweep.resume,
):
    app.command(_command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Invalid input exits with status 2, and a failed run with status 1.

    Only an exception in the user's code prints a traceback, which starts at that code.

    Args:
        arguments: The command line without the program's name. The default is `sys.argv`.
    """
    if arguments is None:  # as the entry point: fewer GC passes save a second of import time
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", lambda errors: None)(errors="replace")
    try:
        app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
    except (InputError, cyclopts.CycloptsError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except (SimulationError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except Exception as error:
        if not (frames := find_user_traceback(error)):
            raise
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)


def run_file(path: str) -> None:
    """Run a scenario file as a script: `if __name__ == "__main__": sw.run_file(__file__)`.

    Args:
        path: The scenario file. Its options come from `sys.argv`.
    """
    main(["run", path, *sys.argv[1:]])
