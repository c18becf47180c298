"""Loads a kernel's machine code from the user's cache, compiling it the first time.

numba's own cache would do, but importing and initialising numba takes nearly as long as importing torch.
"""

import os
from functools import cache
from threading import Lock

import llvmlite.binding as llvm

from ssmcast.ops.cpu.cache import PACKAGE, cache_file, recall, remember
from ssmcast.ops.kernels.target import ENTRY, Fields, target_machine

_loading = Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a compilation that no thread will finish
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )
_engines: list[llvm.ExecutionEngine] = []  # code lives as long as the engine that holds it


@cache
def kernel_address(kernel: str, fields: Fields) -> int:
    """The address of the C function that runs `kernel`, a "module.function" in `ops.kernels`."""
    with _loading:
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(kernel, fields)))
        engine.finalize_object()
        _engines.append(engine)
        return engine.get_function_address(ENTRY)


def _object_code(kernel: str, fields: Fields) -> bytes:
    path = cache_file(f"{kernel}.bin", PACKAGE / "kernels", fields)
    if code := recall(path):
        return code

    from ssmcast.ops.kernels.compiler import compile_kernel

    code = compile_kernel(kernel, fields)
    remember(path, code)
    return code
