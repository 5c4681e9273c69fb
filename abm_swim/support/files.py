"""Atomic file writes, and validation of the format of files that are read."""

import contextlib
import csv
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from abm_swim.errors import InputError

PARTIAL_PREFIX = ".partial-"  # starts the name of a file while it is written


@contextlib.contextmanager
def write_atomically(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` once it is complete and on disk."""
    path = Path(path)
    if not overwrite:
        require_unused_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        with name_path_in_errors(path):
            yield temporary
            sync_to_disk(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextlib.contextmanager
def name_path_in_errors(path: Path) -> Iterator[None]:
    """Add `path` to an `OSError` that has no file name, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


def require_unused_path(path: Path) -> None:
    """Raise `InputError` if `path` exists."""
    if path.exists():
        raise InputError(f"{path} already exists. Choose another name, or remove it first.")


def sync_to_disk(path: Path) -> None:
    """Wait until what was written to `path` is on the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def check_format(source: object, header: Mapping[str, Any], name: str, newest: int) -> int:
    """Return the format version of a file, which must be a `name` of at most version `newest`."""
    if header.get("format") != name:
        raise InputError(f"{source} is not an {name} file.")
    if not str(header.get("format_version")).isdecimal():
        raise InputError(f"{source} is damaged: it has no whole number as its format_version.")
    if (version := int(header["format_version"])) > newest:
        raise InputError(
            f"{source} has format version {version}, but this abm_swim reads up to {newest}. "
            "Upgrade abm_swim to open it."
        )
    return version


def write_json(path: Path, name: str, version: int, content: Mapping[str, Any]) -> None:
    """Write, or replace, a JSON file of the format `name`."""
    text = json.dumps({"format": name, "format_version": version, **content}, indent=2)
    with write_atomically(path, overwrite=True) as temporary:
        temporary.write_text(text + "\n")


def read_json(path: Path, name: str, newest: int, fix: str) -> dict[str, Any]:
    """Return what `write_json` wrote, without the format's name and version."""
    try:
        content = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). {fix}") from None
    check_format(path, content, name, newest)
    return {k: v for k, v in content.items() if k not in ("format", "format_version")}


def escape_csv_formula(cell: object) -> object:
    """Return a CSV cell that a spreadsheet does not interpret as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{cell}" if is_formula else cell


def write_csv(path: Path, rows: Iterable[Iterable[object]], encoding: str = "utf-8") -> None:
    """Write, or replace, a CSV file. Numbers keep all their digits, and text stays text."""
    with (
        write_atomically(path, overwrite=True) as temporary,
        temporary.open("w", newline="", encoding=encoding) as file,
    ):
        csv.writer(file).writerows(map(escape_csv_formula, row) for row in rows)
