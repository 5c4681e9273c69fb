"""Compilation failures, reported with the source line and the cause."""

import linecache
import re
import traceback
from types import CodeType

from abm_swim.support.usercode import is_library_file


class NotCompilable(Exception):
    """A source line cannot be compiled, so the caller must run in Python."""

    def __init__(self, filename: str, line: int, cause: str) -> None:
        super().__init__(filename, line, cause)
        self.filename, self.line, self.cause = filename, line, cause

    def __str__(self) -> str:
        if not self.filename:
            return self.cause
        text = linecache.getline(self.filename, self.line).strip()
        return f"{self.filename}, line {self.line}{f' (`{text}`)' if text else ''}: {self.cause}"


def set_user_error_location(failure: NotCompilable, filename: str) -> None:
    """Move a `failure` that is inside a library to the calling line of the user's `filename`."""
    for frame, _ in traceback.walk_tb(failure.__traceback__):
        location = getattr(frame.f_locals.get("constraint"), "loc", None)
        if location and is_library_file(failure.filename):
            failure.filename, failure.line = filename, location.line


def translate_numba_error(error: Exception, code: CodeType) -> NotCompilable:
    """Reduce the `error` that numba raised for `code` to a line number and a one-line cause."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines()]
    cause = next((s for s in lines if s and not s.startswith("Failed in")), type(error).__name__)
    if cause.startswith("No implementation"):
        cause = "numba cannot compile " + next(s for s in lines if s.startswith(">>>"))[4:]
        cause += "; a Vec has a.dot(b), a.cross(b), a.norm() and a.unit()" * ("Vec(" in cause)
    elif "unsupported opcode (IMPORT_" in cause:
        cause = "an import inside a function runs only in Python; move it to the top of the file"
    elif "unsupported opcode" in cause:
        cause = "numba cannot compile this kind of statement"
    line_numbers = re.findall(re.escape(code.co_filename) + r'(?: \(|", line |:)(\d+)', text)
    line = getattr(getattr(error, "loc", None), "line", None) or int(next(iter(line_numbers), 0))
    return NotCompilable(code.co_filename, line or code.co_firstlineno, cause.rstrip("."))
