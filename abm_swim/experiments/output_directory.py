"""Creating and locking the output directory of a run or a sweep."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

import filelock

from abm_swim.errors import InputError
from abm_swim.experiments.scenario import Scenario
from abm_swim.experiments.settings import SETTINGS_NAME, Settings
from abm_swim.support.files import PARTIAL_PREFIX

LOCK_NAME = ".lock"


def create_output_directory(path: Path | None, name: str) -> Path:
    """Create a directory for new results.

    Args:
        path: A new or empty directory. None selects the first unused ./results/NAME-NUMBER.
        name: The start of that default name.

    Returns:
        The directory.

    Raises:
        InputError: `path` is not empty or cannot be created.
    """
    if path is None:
        Path("results").mkdir(exist_ok=True)
        for number in itertools.count(1):
            with contextlib.suppress(FileExistsError):
                (directory := Path("results", f"{name}-{number:03}")).mkdir()
                return directory
    assert path is not None
    if path.exists() and not (path.is_dir() and all(map(_is_ignorable_file, path.iterdir()))):
        raise InputError(
            f"{path} is not an empty directory. Choose another --out, or remove it first."
        )
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(
            f"The directory {path} cannot be created: {error.strerror}. Choose another."
        ) from None
    return path


def _is_ignorable_file(path: Path) -> bool:
    """Return whether `path` was left by a process that was killed early, or by a file manager."""
    return path.name in (LOCK_NAME, ".DS_Store") or path.name.startswith(PARTIAL_PREFIX)


@contextlib.contextmanager
def lock_output_directory(
    path: Path | None, scenario: Scenario, settings: Settings
) -> Iterator[Path]:
    """Get exclusive access to a new output directory, or to one whose work `settings` continue.

    Args:
        path: The directory; by default, a new one in ./results.
        scenario: The scenario to run.
        settings: Its settings. They are updated with the state of any saved work.

    Yields:
        The directory.

    Raises:
        InputError: Another process has the lock, or the directory contains other work.
    """
    if path is None or not (path / SETTINGS_NAME).exists():
        path = create_output_directory(path, scenario.title)
    lock = filelock.FileLock(path / LOCK_NAME, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another process is writing to {path}. Wait for it, or choose another --out."
        ) from None
    try:
        if (path / SETTINGS_NAME).exists():
            settings.inherit_state(Settings.read(path), scenario, path)
        yield path
    finally:
        lock.release()


def prepare_output_directory(path: Path, scenario: Scenario, settings: Settings) -> None:
    """Mark the work in a locked directory as unfinished, and delete any partly written files."""
    settings.mark_started(scenario, path)
    for subdirectory in ("", "runs/", "replicas/*/"):
        for partial_file in list(path.glob(f"{subdirectory}{PARTIAL_PREFIX}*")):
            partial_file.unlink()
