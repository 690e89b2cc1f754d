"""Numba compiler pipelines that avoid repeated optimization. They use numba's private API.

By default numba compiles a callee again for each set of options among its callers. At each call
level it also optimizes all callees and emits machine code that never runs. These pipelines compile
a callee once, and optimize and emit only whole kernels.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from .gc import disable_gc


class _LinkOnlyLibrary(JITCodeLibrary):
    """LLVM IR that is only linked into kernels, so it is neither optimized nor emitted alone."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class JitableCompiler(Compiler):
    """Compiles a function that only kernels call into a `_LinkOnlyLibrary`."""

    forceinline = False

    def define_pipelines(self) -> Any:
        # Callees already have a copy of the flags, so these changes do not affect them.
        state = self.state
        state.flags.forceinline = self.forceinline
        state.flags.no_compile = state.flags.no_cpython_wrapper = True
        state.library = _LinkOnlyLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()

    def compile_extra(self, function: Any) -> Any:
        result = super().compile_extra(function)
        # Numba indexes compiled functions by entry point. Any unique built-in method serves as one.
        entry_point: Any = [].copy
        self.state.targetctx.insert_user_function(entry_point, result.fndesc, [result.library])
        return result._replace(entry_point=entry_point)


class ForceInlineCompiler(JitableCompiler):
    """A `JitableCompiler` that gives the function LLVM's `alwaysinline` attribute."""

    forceinline = True


class _InternalLinkageLibrary(JITCodeLibrary):
    """A kernel whose callees have internal linkage, so that LLVM removes their unused arguments.

    A NamedTuple of arrays is hundreds of machine words, which every call would otherwise copy.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class KernelCompiler(Compiler):
    """Compiles a kernel, with all its callees, into an `_InternalLinkageLibrary`."""

    def define_pipelines(self) -> Any:
        state = self.state
        codegen = state.targetctx.codegen()
        state.library = _InternalLinkageLibrary(codegen, state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()

    @disable_gc()
    def compile_extra(self, function: Any) -> Any:
        return super().compile_extra(function)
