"""Files that the user picks in the browser. They arrive in chunks."""

import glob
import os
import tempfile
import weakref
from pathlib import Path, PureWindowsPath

from abm_swim.errors import InputError

MAX_UPLOAD_BYTES = 200_000_000  # in total, for one parameter
MAX_UPLOAD_FILE_COUNT = 2000
_instances: weakref.WeakSet[Uploads] = weakref.WeakSet()


def remove_all_uploads() -> None:
    """Delete the uploaded files of all tabs, before the process exits without finalizers."""
    for instance in list(_instances):
        instance.remove_unused(set())


class Uploads:
    """The files of one tab.

    Attributes:
        labels: For each path or pattern that `save_files` returned, the name that the user knows.
    """

    def __init__(self, max_byte_count: int) -> None:
        self.labels: dict[str, str] = {}
        self._max_byte_count = max_byte_count
        self._files: dict[str, bytearray] = {}
        self._directories: dict[str, tempfile.TemporaryDirectory[str]] = {}
        _instances.add(self)

    def append_chunk(self, file_name: str, chunk: bytes, is_first: bool) -> None:
        """Receive part of a file.

        Args:
            file_name: The file's name. Any directory in it is ignored.
            chunk: The next bytes.
            is_first: Whether this chunk begins a new set of files.

        Raises:
            InputError: The files exceed a limit, or the name is invalid.
        """
        if is_first:
            self._files = {}
        if (name := PureWindowsPath(file_name).name) in ("", ".."):
            raise InputError(f"{file_name!r} is not the name of a file.")
        byte_count = len(chunk) + sum(map(len, self._files.values()))
        file_count = len(self._files) + (name not in self._files)
        if byte_count > self._max_byte_count or file_count > MAX_UPLOAD_FILE_COUNT:
            self._files = {}
            raise InputError(
                f"With {name}, the files exceed the page's limit of "
                f"{self._max_byte_count // 10**6} MB or {MAX_UPLOAD_FILE_COUNT:,} files."
            )
        self._files.setdefault(name, bytearray()).extend(chunk)

    def take_files(self) -> dict[str, bytearray]:
        """Remove the received files from this object.

        Returns:
            Their contents, by name.

        Raises:
            InputError: There are none.
        """
        files, self._files = self._files, {}
        if not files:
            raise InputError("No file was received. Choose it again.")
        return files

    def save_files(self) -> str:
        """Write the received files to a temporary directory, and return their path or pattern."""
        files, directory = self.take_files(), tempfile.TemporaryDirectory(prefix="abm_swim-")
        for name, content in files.items():
            Path(directory.name, name).write_bytes(content)
        if len(files) == 1:
            label = next(iter(files))
            path = os.path.join(directory.name, label)
        else:
            label = f"*{Path(next(iter(files))).suffix}"
            path = os.path.join(glob.escape(directory.name), "*")
        self.labels[path], self._directories[path] = label, directory
        return path

    def remove_unused(self, used_paths: set[str]) -> None:
        """Delete the saved files, except those in `used_paths`."""
        for path in self._directories.keys() - used_paths:
            self._directories.pop(path).cleanup()
            del self.labels[path]
