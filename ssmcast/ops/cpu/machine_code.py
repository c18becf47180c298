"""Loads a kernel's machine code from the user's cache, compiling it the first time.

numba's own cache would do, but importing and initialising numba takes nearly as long as importing torch.
"""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

import llvmlite
import llvmlite.binding as llvm
from platformdirs import user_cache_path

ENTRY = "ssmcast_kernel"
Fields = tuple[tuple[str, str], ...]  # a kernel's arguments: each one's name, and "int", "float" or "matrix"

_loading = Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a compilation that no thread will finish
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )
_engines: list[llvm.ExecutionEngine] = []  # code lives as long as the engine that holds it


@cache
def processor() -> tuple[str, str]:
    """The name and features of the processor to compile for, which numba's settings may override."""
    name, features = os.environ.get("NUMBA_CPU_NAME"), ""
    if not name:
        with suppress(RuntimeError):  # where LLVM cannot list them, the name implies them
            features = llvm.get_host_cpu_features().flatten()
    return name or llvm.get_host_cpu_name(), os.environ.get("NUMBA_CPU_FEATURES", features)


def target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=3, jit=True)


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
    key = hashlib.sha256(
        repr((fields, processor(), llvm.get_process_triple(), llvmlite.__version__)).encode()
    )
    for source in sorted((Path(__file__).parent.parent / "kernels").glob("*.py")):
        key.update(source.read_bytes())
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("ssmcast")) / "kernels"
    path = folder / f"{kernel}-{key.hexdigest()[:24]}.bin"
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():  # damaged code would crash the process
            return stored[32:]

    from ssmcast.ops.kernels.compiler import compile_kernel

    code = compile_kernel(kernel, fields)
    with suppress(OSError):  # with nowhere to write, each process compiles for itself
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as drafts:
            draft = Path(drafts, path.name)
            draft.write_bytes(hashlib.sha256(code).digest() + code)
            draft.replace(path)
    return code
