"""A kernel returns the right result in every state of its disk cache."""

import errno
import gc
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock, patch

import llvmlite.binding
import numba
import numpy as np
import pytest
from numba.core import event

from orangecontrib.patterns.core.bitset import count_words
from orangecontrib.patterns.core.jit import cache
from orangecontrib.patterns.core.jit.decorators import is_compiling, kernel

from ...support import PACKAGE_DIRECTORY, run_python

CALLER_SOURCE = """
from ...jit.decorators import kernel
from ..callees.increment import increment_word_count

@kernel
def call_callee(n):
    return increment_word_count(n)

print(call_callee(128), len(call_callee.stats.cache_hits))
"""

CALLEE_SOURCE = """
from ...bitset import count_words
from ...jit.decorators import jitable

@jitable
def increment_word_count(n):
    return count_words(n) + 1
"""

# Both processes miss the cache before either writes to it, and they add different signatures.
RACE_SOURCE = """
import pathlib, sys, time
from numba.core import event
from .jit.decorators import kernel

class Barrier(event.Listener):
    def on_start(self, _):
        pathlib.Path(f"{sys.argv[1]}.ready").touch()
        deadline = time.monotonic() + 200
        while len(list(pathlib.Path().glob("*.ready"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
    def on_end(self, _): ...

event.register("numba:compile", Barrier())
double = kernel(lambda n: 2 * n)
print(*[double(eval(text)) for text in sys.argv[2:]], len(double.stats.cache_hits))
"""
CALLER_MODULE = "sample.callers.main"


@pytest.fixture
def installation(tmp_path):
    """A copy of `core`, with a kernel whose callees are in a sibling subpackage and in `core`."""
    core = tmp_path / "core"
    shutil.copytree(PACKAGE_DIRECTORY / "core", core, ignore=shutil.ignore_patterns("__py*"))
    sources = {
        "sample/callers/main.py": CALLER_SOURCE,
        "sample/callees/increment.py": CALLEE_SOURCE,
        "race.py": RACE_SOURCE,
    }
    for name, source in sources.items():
        (core / name).parent.mkdir(parents=True, exist_ok=True)
        (core / name).write_text(source)
    return tmp_path


def run_module(installation, module, *arguments):
    options = {"cwd": installation, "NUMBA_CACHE_DIR": f"{installation}/cache"}
    return run_python("-B", "-m", f"core.{module}", *arguments, **options)


@pytest.mark.parametrize(
    ("source_name", "old_code", "new_code", "expected"),
    [
        ("bitset.py", "(n_bits + 63) >> 6", "n_bits", "129 0"),
        ("sample/callees/increment.py", "+ 1", "+ 2", "4 0"),
        ("jit/gc.py", "import gc", "import gc, sys", "3 0"),
    ],
)
def test_source_edit_invalidates_the_cache(installation, source_name, old_code, new_code, expected):
    assert [run_module(installation, CALLER_MODULE) for _ in range(2)] == ["3 0", "3 1"]
    path = installation / "core" / source_name
    path.write_text(path.read_text().replace(old_code, new_code))
    assert run_module(installation, CALLER_MODULE) == expected


def test_unwritable_cache_is_ignored(installation):
    (installation / "cache").touch()  # a file blocks the directory even for root
    paths_before = set(installation.rglob("*"))
    assert run_module(installation, CALLER_MODULE) == "3 0"
    assert set(installation.rglob("*")) == paths_before


def test_concurrent_processes_keep_all_signatures(installation):
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run_module, installation, "race", "a", "1", "1.5")
        second = pool.submit(run_module, installation, "race", "b", "1", "2j")
    assert (first.result(), second.result()) == ("2 3.0 0", "2 4j 0")
    assert run_module(installation, "race", "a", "1", "1.5", "2j") == "2 3.0 4j 3"


@pytest.fixture
def cache_root(tmp_path):
    """An empty cache for the kernels that the test defines."""
    with patch.multiple(
        cache,
        _CACHE_ROOT=tmp_path,
        requested_paths=set(),
        _compute_package_directory=cache._compute_package_directory.__wrapped__,
        _touch_directory=cache._touch_directory.__wrapped__,
        remove_stale_directories=cache.remove_stale_directories.__wrapped__,
    ):
        yield tmp_path


def convert_bits_to_words(n):
    return count_words(n)


def convert_words_to_bits(n):
    return 64 * n


def call_new_kernel():
    """Return the result and the cache hit count of a kernel that has nothing in memory."""
    dispatcher = kernel(convert_bits_to_words)
    return dispatcher(128), len(dispatcher.stats.cache_hits)


def create_corruption(transform):
    return lambda path: path.write_bytes(transform(path.read_bytes()))


def replace_with_other_kernel(path):
    kernel(convert_words_to_bits)(1)
    next(path.parent.glob("convert_words_to_bits-*")).replace(path)


CORRUPTIONS = {
    "empty": create_corruption(lambda data: b""),
    "truncated": create_corruption(lambda data: data[: len(data) // 2]),
    "zeroed block": create_corruption(lambda data: data[:1000] + bytes(512) + data[1512:]),
    "flipped bit": create_corruption(
        lambda data: data[:1500] + bytes([data[1500] ^ 1]) + data[1501:]
    ),
    "trailing byte": create_corruption(lambda data: data + b"."),
    "other kernel": replace_with_other_kernel,
    "not a pickle": lambda path: cache.write_entry(path, b"text"),
    "file deleted": Path.unlink,
    "directory deleted": lambda path: shutil.rmtree(path.parent),
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_entry_is_a_miss_and_is_rewritten(cache_root, corruption):
    assert call_new_kernel() == (2, 0)
    [path] = cache_root.rglob("*.kernel")
    CORRUPTIONS[corruption](path)
    assert (call_new_kernel(), call_new_kernel()) == ((2, 0), (2, 1))


def test_directory_at_the_entry_path_is_a_miss(cache_root):
    call_new_kernel()
    [path] = cache_root.rglob("*.kernel")
    path.unlink()
    path.mkdir()
    assert call_new_kernel() == (2, 0) and list(path.parent.iterdir()) == [path]


def test_full_disk_leaves_no_partial_file(cache_root):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with patch.object(Path, "write_bytes", write_half):
        assert call_new_kernel() == (2, 0)
        assert not cache.CacheManifest(["workload"]).try_reset()
    assert not [path for path in cache_root.rglob("*") if path.is_file()]
    assert (call_new_kernel(), call_new_kernel()) == ((2, 0), (2, 1))


def test_entry_written_during_compilation_is_loaded(cache_root):
    with patch.object(cache, "write_entry") as write_entry:
        kernel(convert_bits_to_words)(128)
    path, content = write_entry.call_args.args

    class EntryWriter(event.Listener):
        def on_start(self, _):
            cache.write_entry(path, content)

        def on_end(self, _): ...

    dispatcher = kernel(convert_bits_to_words)
    with event.install_listener("numba:compile", EntryWriter()):
        assert dispatcher(128) == 2
    assert len(dispatcher.stats.cache_hits) == len(dispatcher.stats.cache_misses) == 1
    assert not is_compiling() and gc.isenabled() and dispatcher(np.int32(1)) == 1


def test_only_stale_cache_directories_are_removed(cache_root):
    def create_file(name, age_days):
        path = cache_root / name
        path.parent.mkdir(parents=True)
        path.touch()
        for aged_path in (path, cache_root / Path(name).parts[0]):
            os.utime(aged_path, (time.time() - age_days * 86_400,) * 2)
        return path

    old, recent = cache.RETENTION_DAYS + 1, cache.RETENTION_DAYS - 1
    stale = [
        create_file(f"{'0' * 16}/a.kernel", old),
        create_file(f"{'1' * 16}/core_0f/a.nbi", old),
    ]
    kept = [
        create_file(f"{'2' * 16}/a.kernel", recent),
        create_file(f"{'3' * 16}/thesis.tex", old),
        create_file("other/a.kernel", old),
        create_file(f"{'4' * 16}/core_0f/read.nbc", old),
    ]
    os.utime(kept[-1])
    (cache_root / ("5" * 16)).symlink_to(cache_root / "other")
    call_new_kernel()
    assert not any(path.parent.exists() for path in stale) and all(path.exists() for path in kept)


def test_cache_hit_updates_the_directory_time(cache_root):
    call_new_kernel()
    [path] = cache_root.rglob("*.kernel")
    os.utime(path.parent, (0, 0))
    assert call_new_kernel() == (2, 1) and path.parent.stat().st_mtime > 0


def test_manifest_is_complete_only_while_its_entries_are_valid(cache_root):
    manifest = cache.CacheManifest(["workload"])
    assert manifest.try_reset() and not manifest.is_complete()
    call_new_kernel()
    manifest.record_requested_kernels()
    assert manifest.is_complete() and not cache.CacheManifest(["workload", "more"]).is_complete()
    CORRUPTIONS["zeroed block"](next(cache_root.rglob("*.kernel")))
    assert not manifest.is_complete()


def patch_llvm(function_name, **mock_options):
    return patch.object(llvmlite.binding, function_name, **mock_options)


TARGET_CHANGES = {
    "process triple": patch_llvm("get_process_triple", return_value="arm64-apple-darwin99.0.0"),
    "CPU name": patch_llvm("get_host_cpu_name", return_value="other"),
    "CPU features": patch_llvm("get_host_cpu_features", return_value=Mock(flatten=lambda: "-avx")),
    "unknown CPU features": patch_llvm("get_host_cpu_features", side_effect=RuntimeError),
    "NUMBA_CPU_NAME": patch.object(numba.config, "CPU_NAME", "other"),
    "NUMBA_CPU_FEATURES": patch.object(numba.config, "CPU_FEATURES", "-avx"),
    "NUMBA_ENABLE_AVX": patch.object(numba.config, "ENABLE_AVX", not numba.config.ENABLE_AVX),
}


@pytest.mark.parametrize("change", TARGET_CHANGES)
def test_other_target_has_its_own_manifest_and_directory(cache_root, change):
    call_new_kernel()
    cache.CacheManifest(["workload"]).record_requested_kernels()
    old_directories = set(cache_root.iterdir())
    with TARGET_CHANGES[change]:
        manifest = cache.CacheManifest(["workload"])
        assert not manifest.is_complete() and manifest.try_reset()
        # The old directories are no longer touched, so they expire.
        assert cache.get_cache_directory(Path(__file__)) not in old_directories
    assert cache.CacheManifest(["workload"]).is_complete()
