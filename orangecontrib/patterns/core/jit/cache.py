"""The files of the kernel cache. Any failure here is a cache miss, never an error.

Numba's cache does not verify its files, shares an index between processes without a lock, and
detects edits only to a kernel's own file. Here each kernel and signature has one file with a
checksum, in a directory whose name is a hash of all that determines the machine code.
"""

import hashlib
import logging
import os
import re
import shutil
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import llvmlite.binding
import numba
import numpy as np
from platformdirs import user_cache_path

RETENTION_DAYS = 30
"""How long an unused directory is kept, since it may belong to another installation."""

_APPLICATION_NAME = "Orange3-Patterns"
_NUMBA_CACHE_DIR = os.environ.get("NUMBA_CACHE_DIR")
_CACHE_ROOT = (
    Path(_NUMBA_CACHE_DIR, _APPLICATION_NAME).absolute()
    if _NUMBA_CACHE_DIR
    else user_cache_path(_APPLICATION_NAME, False)
)
_CORE_DIRECTORY = Path(__file__).parents[1]
_DIRECTORY_NAME_PATTERN = re.compile(r"[0-9a-f]{16}")
_FILE_NAME_PATTERN = re.compile(r".+\.(kernel|manifest|part|stock|nbi|nbc)")
"""The last three suffixes are those of earlier releases, whose directories expire too."""
_CHECKSUM_SIZE = hashlib.sha256().digest_size

_logger = logging.getLogger(__name__)

requested_paths: set[Path] = set()
"""The cache file of every kernel and signature that this process has called."""


def compute_digest(*values: Any) -> str:
    """Return a 16-digit hexadecimal hash of the `repr` of `values`."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def get_cache_directory(source_path: Path) -> Path:
    """Return the cache directory of the kernels that the file `source_path` defines.

    Call it at import time, since an upgrade may replace the sources of a running process.
    """
    directory = source_path.parent
    while _CORE_DIRECTORY in directory.parents[1:]:
        directory = directory.parent
    return _compute_package_directory(directory)


@cache
def _compute_package_directory(package: Path) -> Path:
    """Return the cache directory of `package`, which is `core/` or a package directly in it.

    The name depends on all sources that its kernels may call: `package` with its subpackages,
    `core/jit/`, and the modules of `core/` itself.
    """
    sources = {*_CORE_DIRECTORY.glob("*.py"), *(_CORE_DIRECTORY / "jit").rglob("*.py")}
    if package != _CORE_DIRECTORY:
        sources.update(package.rglob("*.py"))
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    contents = [source.read_bytes() for source in sorted(sources)]
    return _CACHE_ROOT / compute_digest(versions, _describe_target(), contents)


def _describe_target() -> tuple[Any, ...]:
    """Return the process triple, the CPU, and the numba options that change the machine code.

    It must cover every part of an entry's file name that depends on the machine (numba's
    `magic_tuple`). Otherwise a manifest stays complete although no entry in it is used.
    """
    llvm = llvmlite.binding
    cpu_features = None
    with suppress(RuntimeError):  # LLVM cannot list the features on every platform
        cpu_features = llvm.get_host_cpu_features().flatten()
    option_names = "CPU_NAME", "CPU_FEATURES", "ENABLE_AVX", "BOUNDSCHECK"
    options = [getattr(numba.config, name, None) for name in option_names]
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), cpu_features, options


def _compute_checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + content).digest()


def read_entry(path: Path) -> bytes | None:
    """Return the content that `write_entry` stored at `path`, or None if absent or corrupt."""
    _touch_directory(path.parent)
    with suppress(OSError):
        file_bytes = path.read_bytes()
        checksum, content = file_bytes[:_CHECKSUM_SIZE], file_bytes[_CHECKSUM_SIZE:]
        if checksum == _compute_checksum(path, content):
            return content
    return None


def write_entry(path: Path, content: bytes) -> bool:
    """Write `content` with a checksum to `path` atomically, and return whether that succeeded."""
    temporary_path = path.with_name(f"{uuid4().hex[:16]}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.write_bytes(_compute_checksum(path, content) + content)
        temporary_path.replace(path)
    except OSError as error:
        _logger.info("Cannot write the cache entry %s: %s", path, error)
        with suppress(OSError):
            temporary_path.unlink()
        return False
    return True


@cache
def _touch_directory(directory: Path) -> None:
    with suppress(OSError):
        os.utime(directory)


@cache
def remove_stale_directories() -> None:
    """Delete the cache directories that were unused for `RETENTION_DAYS`, once per process."""
    with suppress(OSError):
        for directory in _CACHE_ROOT.iterdir():
            with suppress(OSError):
                if _DIRECTORY_NAME_PATTERN.fullmatch(directory.name) and _is_stale(directory):
                    shutil.rmtree(directory)


def _is_stale(directory: Path) -> bool:
    """Return whether `directory` has only cache files, none used within `RETENTION_DAYS`."""
    cutoff = time.time() - RETENTION_DAYS * 86_400
    files = (path for path in directory.rglob("*") if not path.is_dir())
    return directory.stat().st_mtime < cutoff and all(
        _FILE_NAME_PATTERN.fullmatch(path.name) and path.stat().st_atime < cutoff for path in files
    )


class CacheManifest:
    """The list of cache entries that a workload needs, to check for them without running it.

    Args:
        workload: strings that identify the workload, such as its source code.
    """

    def __init__(self, workload: Iterable[str]) -> None:
        packages = sorted(_CORE_DIRECTORY.glob("*/__init__.py"))
        directory_names = [get_cache_directory(package).name for package in packages]
        digest = compute_digest(list(workload), directory_names)
        self._path = _compute_package_directory(_CORE_DIRECTORY) / f"{digest}.manifest"

    def is_complete(self) -> bool:
        """Return whether the manifest exists and every entry in it is valid."""
        names = (read_entry(self._path) or b"").decode().split()
        return bool(names) and all(read_entry(_CACHE_ROOT / name) is not None for name in names)

    def try_reset(self) -> bool:
        """Empty the manifest, and return whether the cache is writable."""
        return write_entry(self._path, b"")

    def record_requested_kernels(self) -> None:
        """Write the entries of all kernels that this process has called to the manifest."""
        names = sorted(f"{path.parent.name}/{path.name}" for path in requested_paths)
        write_entry(self._path, "\n".join(names).encode())
