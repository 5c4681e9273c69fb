"""Distinguish users' code from library code. Bundled scenarios count as users' files."""

import annotationlib
import inspect
import sys
import sysconfig
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, TracebackType

from abm_swim.errors import InputError, SimulationError

PACKAGE_DIRECTORY = Path(__file__).parents[1]
STDLIB_DIRECTORY = Path(sysconfig.get_path("stdlib"))
IMPORT_TIME = time.time()  # a source file modified after this may differ from the running code


def is_framework_module(module: str | None) -> bool:
    """Return whether `module` names one of the framework's modules."""
    names = (module or "").split(".")
    return names[0] == "abm_swim" and names[1:2] != ["scenarios"]


def is_framework_function(function: FunctionType) -> bool:
    """Return whether `function` is defined in the framework, whatever `functools.wraps` says."""
    return is_framework_module(function.__globals__.get("__name__"))


def is_library_file(filename: str) -> bool:
    """Return whether `filename` is installed code, which users cannot be asked to change."""
    path = Path(filename)
    if path.is_relative_to(PACKAGE_DIRECTORY):
        return not path.is_relative_to(PACKAGE_DIRECTORY / "scenarios")
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return (
        bool(installed) or path.is_relative_to(STDLIB_DIRECTORY) or filename.startswith("<frozen ")
    )


def is_library_module(name: str) -> bool:
    """Return whether the imported module `name` is installed or built in."""
    file = getattr(sys.modules.get(name), "__file__", None)
    return is_library_file(file) if file else name != "__main__"


def format_error(error: Exception, full_path: bool = True) -> str:
    """Format an exception, prefixed by the last line of the user's code in its traceback.

    Args:
        error: The exception. The framework's own messages are returned unchanged.
        full_path: Whether to show the file's full path, rather than only its name.

    Returns:
        The message.
    """
    if isinstance(error, InputError | SimulationError):
        return str(error)
    text = f"{type(error).__name__}: {error}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not is_library_file(frame.filename):
            file = frame.filename if full_path else Path(frame.filename).name
            return f"{file}, line {frame.lineno}: {text}"
    return text


def find_user_traceback(error: Exception) -> TracebackType | None:
    """Return the traceback of `error` from its first frame in the user's code, or None."""
    entry = error.__traceback__
    while entry and is_library_file(entry.tb_frame.f_code.co_filename):
        entry = entry.tb_next
    return entry


def get_signature(function: Callable[..., object]) -> inspect.Signature:
    """Return the signature of `function`, even if its annotations have undefined names."""
    return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
