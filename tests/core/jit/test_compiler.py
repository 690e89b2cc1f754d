"""The compiler pipeline, and the fallback when numba's private API changes."""

import gc
from collections import Counter

import numba
import numpy as np
import pytest
from numba.core import event
from numba.core.errors import TypingError

from orangecontrib.patterns.core.jit import decorators
from orangecontrib.patterns.core.jit.decorators import force_inline, jitable

from ...support import run_python

compile_uncached = numba.njit(**decorators.KERNEL_OPTIONS)

IMPORT_WITHOUT_PRIVATE_API = """
from unittest.mock import patch
from numba.core import caching, codegen

with patch.dict(vars(caching)), patch.dict(vars(codegen)):  # numba itself needs them afterwards
    del caching.NullCache, codegen.JITCodeLibrary
    import orangecontrib.patterns
"""

USE_KERNEL = """
import scipy.sparse as sp
from orangecontrib.patterns.core.jit.decorators import KERNEL_OPTIONS
from orangecontrib.patterns.core.matching import find_occurrences

matrix = sp.csr_array([[True, True], [True, False], [True, True]])
print("pipeline_class" in KERNEL_OPTIONS, find_occurrences(matrix, [(0, 1)]).nnz)
"""


def test_kernels_cannot_allocate():
    with pytest.raises((TypingError, RuntimeError), match="NRT"):
        compile_uncached(lambda: np.empty(3).size)()


@pytest.mark.skipif(
    numba.version_info.short > decorators.MAX_TESTED_NUMBA_VERSION,
    reason="raise MAX_TESTED_NUMBA_VERSION to test the custom pipeline on this numba",
)
def test_jitable_function_is_compiled_once_for_all_callers():
    @jitable
    def increment(n):
        return n + 1

    @jitable
    def call_from_jitable(n):
        return 2 * increment(n)

    @force_inline
    def call_from_inlined(n):
        return 3 * increment(n)

    caller = compile_uncached(lambda n: increment(n) + call_from_jitable(n) + call_from_inlined(n))
    with event.install_recorder("numba:compile") as recorder:
        assert caller(1) == 12
    compiled = [record.data["dispatcher"] for _, record in recorder.buffer if record.is_start]
    assert Counter(dispatcher.__name__ for dispatcher in compiled)["increment"] == 1
    assert increment(1) == 2 and gc.isenabled()


def test_untested_numba_version_uses_the_default_pipeline(tmp_path):
    setup = "import numba, types; numba.version_info = types.SimpleNamespace(short=(99, 0))"
    assert run_python("-c", setup + USE_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == "False 2"


def test_package_imports_and_runs_without_the_private_api(tmp_path):
    script = IMPORT_WITHOUT_PRIVATE_API + USE_KERNEL
    assert run_python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)) == "False 2"
    assert not list(tmp_path.iterdir())


@pytest.mark.hypothesis
@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="for `make test-bounds`")
@pytest.mark.parametrize("decorator", [jitable, force_inline])
def test_bounds_are_checked_in_callees(decorator):
    get_tenth_value = decorator(lambda values: values[9])
    with pytest.raises(IndexError):
        compile_uncached(lambda values: get_tenth_value(values))(np.zeros(10)[:3])
