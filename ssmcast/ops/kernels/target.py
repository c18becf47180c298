"""What the compiler and the loader agree on: the processor, and a kernel's entry. It needs no numba."""

import os
from contextlib import suppress
from functools import cache

import llvmlite.binding as llvm

ENTRY = "ssmcast_kernel"
Fields = tuple[tuple[str, str], ...]  # a kernel's arguments: each one's name, and "int", "float" or "matrix"


@cache
def processor() -> tuple[str, str]:
    """The name and features of the processor to compile for, which numba's settings may override."""
    name, features = os.environ.get("NUMBA_CPU_NAME"), ""
    if not name:
        with suppress(RuntimeError):  # where LLVM cannot list them, the name implies them
            features = llvm.get_host_cpu_features().flatten()
    return name or llvm.get_host_cpu_name(), os.environ.get("NUMBA_CPU_FEATURES", features)


def has_avx512() -> bool:
    return "+avx512dq" in processor()[1]


def target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=3, jit=True)


def register_floats() -> int:
    """8 with AVX2, or else 4. A processor's name may imply its features, so the compiler is asked."""
    probe = "define <8 x i32> @f(<8 x i32> %a, <8 x i32> %b) { %c = add <8 x i32> %a, %b ret <8 x i32> %c }"
    return 8 if "vpaddd\t%ymm" in target_machine().emit_assembly(llvm.parse_assembly(probe)) else 4
