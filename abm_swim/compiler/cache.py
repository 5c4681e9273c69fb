"""The kernel cache: machine code in a per-user directory, shared between processes.

An entry is the file `KEY-DIGEST.kernel`. KEY covers what is known before compilation. The entry's
manifest lists the class members that compilation looked up, and DIGEST also covers their contents.
The file has three parts: a checksum line, a JSON header line and the object code.
"""

import contextlib
import hashlib
import json
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm
import numba
import numpy as np
import platformdirs

from abm_swim.compiler.fingerprint import Manifest
from abm_swim.compiler.machine_code import MachineCode
from abm_swim.support.files import write_atomically
from abm_swim.support.usercode import IMPORT_TIME, PACKAGE_DIRECTORY

MAX_CACHE_BYTES = 256 * 2**20
# The code that generates kernels. The functions that it compiles are hashed by `Fingerprint`.
COMPILER_SOURCES = ("compiler/**/*.py", "engine/**/*.py", "support/usercode.py", "errors.py")
NUMBA_SETTINGS = (
    *("CPU_NAME", "CPU_FEATURES", "ENABLE_AVX", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE"),
    *("BOUNDSCHECK", "USING_SVML", "DEBUGINFO_DEFAULT", "DEBUG_NRT", "DEBUG_JIT"),
)

logger = logging.getLogger("abm_swim")


def get_environment_digest() -> str | None:
    """Hash the compiler's source, the library versions, numba's settings and the CPU's features.

    Returns:
        The digest, or None if the source changed after the package was imported. The files then
        no longer describe the running compiler, and the cache must not be used.
    """
    environment = (
        (sys.version, numba.__version__, llvmlite.__version__, np.__version__),
        (
            llvm.get_process_triple(),
            llvm.get_host_cpu_name(),
            llvm.get_host_cpu_features().flatten(),
        ),
        [repr(getattr(numba.config, name, None)) for name in NUMBA_SETTINGS],
    )
    digest = hashlib.sha256(repr(environment).encode())
    try:
        for pattern in COMPILER_SOURCES:
            for path in sorted(PACKAGE_DIRECTORY.glob(pattern)):
                digest.update(path.read_bytes())
                if path.stat().st_mtime > IMPORT_TIME:
                    return None
    except OSError:
        return None
    return digest.hexdigest()


def get_cache_directory() -> Path:
    """Create the directory of the entries if necessary.

    Returns:
        The subdirectory `kernels` of ABM_SWIM_CACHE_DIR, or of the user's cache directory.

    Raises:
        PermissionError: If another user can write to it. Entries are executable code.
    """
    root = os.environ.get("ABM_SWIM_CACHE_DIR") or platformdirs.user_cache_dir("abm_swim", False)
    directory = Path(os.path.expanduser(root)) / "kernels"
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = directory.stat()
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        raise PermissionError(f"another user can write to {directory}")
    return directory


def load_entry(
    key: str, compute_digest: Callable[[Manifest], str]
) -> tuple[Manifest, MachineCode] | None:
    """Find the entry whose dependencies have their current values.

    Args:
        key: The digest of the environment, the entry point, its argument types and the layouts.
        compute_digest: Returns the current digest of the members in a manifest.

    Returns:
        The entry's manifest and code, or None on a miss. A damaged entry is a miss.
    """
    try:
        paths = sorted(get_cache_directory().glob(f"{key}-*.kernel"))
    except OSError:
        return None
    for path in paths:
        try:
            checksum, _, payload = path.read_bytes().partition(b"\n")
        except OSError:  # evicted by another process, or unreadable
            continue
        if checksum != _compute_checksum(path, payload):
            continue
        header, _, object_code = payload.partition(b"\n")
        members, *symbols = json.loads(header)
        manifest = tuple((class_index, name) for class_index, name in members)
        if path.stem == f"{key}-{compute_digest(manifest)}":
            with contextlib.suppress(OSError):
                os.utime(path)  # eviction is by time of last use
            return manifest, MachineCode(object_code, *symbols)
    return None


def save_entry(key: str, digest: str, manifest: Manifest, code: MachineCode) -> None:
    """Write an entry atomically, and evict the least recently used beyond `MAX_CACHE_BYTES`.

    A read-only or full directory is logged and otherwise ignored.

    Args:
        key: As for `load_entry`.
        digest: The digest of the members in `manifest`.
        manifest: The class members that compilation looked up.
        code: The compiled kernel.
    """
    payload = json.dumps([manifest, *code[1:]]).encode() + b"\n" + code.object_code
    try:
        directory = get_cache_directory()
        path = directory / f"{key}-{digest}.kernel"
        with write_atomically(path, overwrite=True) as temporary_path:
            temporary_path.write_bytes(_compute_checksum(path, payload) + b"\n" + payload)
        _evict_entries(directory)
    except OSError as error:
        logger.info(
            "The kernel was not cached: %s. Set ABM_SWIM_CACHE_DIR to move the cache", error
        )


def _compute_checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).hexdigest().encode()


def _evict_entries(directory: Path) -> None:
    entries = []
    for path in directory.glob("*.kernel"):
        with contextlib.suppress(FileNotFoundError):  # evicted by another process
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    total_bytes = 0
    for _, size, path in sorted(entries, reverse=True):
        total_bytes += size
        if total_bytes > MAX_CACHE_BYTES:
            path.unlink(missing_ok=True)
