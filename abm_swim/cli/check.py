"""`abm-swim check`."""

import sys
from pathlib import Path


def check(file: Path, /) -> None:
    """Check the swimmers, sensors, fields and learners in a .py file.

    Args:
        file: A scenario, or any file that defines such classes.
    """
    from abm_swim import checking
    from abm_swim.cli.console import show_progress

    with show_progress():
        report = checking.check(file)
    print(report)
    sys.exit(0 if report else 1)
