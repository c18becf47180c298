"""Compiles a kernel, a numba function of one `job`, to object code that needs nothing from numba."""

from importlib import import_module
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_getattr_generic, models, register_model

from ssmcast.ops.kernels.matrix import MATRIX, WORD
from ssmcast.ops.kernels.routines import translate
from ssmcast.ops.kernels.target import ENTRY, Fields, target_machine
from ssmcast.ops.kernels.vector import INT, call, instruction

Job = Any  # the arguments of `ops.cpu.launch` as attributes, and `task` and `tasks`
_KINDS = {"int": types.int64, "float": types.float64, "matrix": MATRIX}
# Fading states pass through subnormal numbers, which x86 processors can be a hundred times slower at.
_FLUSH_TO_ZERO = 0x9FC0


class JobType(types.Type):
    """A pointer to the words that `launch` wrote, and the number of the running task."""

    def __init__(self, fields: Fields) -> None:
        super().__init__(f"Job{hash(fields):x}")
        self.places = {"tasks": (1, "int")}
        offset = 2
        for name, kind in fields:
            self.places[name] = offset, kind
            offset += 6 if kind == "matrix" else 1


@register_model(JobType)
class _JobModel(models.StructModel):
    def __init__(self, manager: Any, job_type: JobType) -> None:
        super().__init__(manager, job_type, [("words", types.CPointer(types.int64)), ("task", types.int64)])


@infer_getattr
class _JobAttributes(AttributeTemplate):
    key = JobType

    def generic_resolve(self, job_type: JobType, name: str) -> types.Type:  # type: ignore[override]
        return types.int64 if name == "task" else _KINDS[job_type.places[name][1]]


@lower_getattr_generic(JobType)
def _read_attribute(context: Any, builder: ir.IRBuilder, job_type: JobType, job: ir.Value, name: str) -> Any:
    words, task = builder.extract_value(job, 0), builder.extract_value(job, 1)
    if name == "task":
        return task
    offset, kind = job_type.places[name]

    def word(index: int) -> ir.Value:
        value = builder.load(builder.gep(words, [WORD(offset + index)]))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # so it leaves the loops
        return value

    if kind != "matrix":
        return builder.bitcast(word(0), context.get_value_type(_KINDS[kind]))
    address = builder.add(word(0), builder.mul(word(5), builder.mul(task, WORD(4))))
    return context.make_tuple(builder, MATRIX, [address, *map(word, range(1, 5))])


@instruction(types.int64)
def _swap_float_mode(builder: ir.IRBuilder, mode: ir.Value) -> ir.Value:
    """Sets x86's floating-point control register, and returns what it held."""
    if not llvm.get_process_triple().startswith("x86_64"):
        return mode
    old, new = cgutils.alloca_once(builder, INT), cgutils.alloca_once_value(builder, builder.trunc(mode, INT))
    call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), old)
    call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), new)
    return builder.zext(builder.load(old), WORD)


def _claim_task(builder: ir.IRBuilder, words: ir.Value) -> ir.Value:
    return cgutils.pack_struct(builder, [words, builder.atomic_rmw("add", words, WORD(1), "monotonic")])


def compile_kernel(name: str, fields: Fields) -> bytes:
    """A C function that any number of threads may call: each claims tasks until none is left."""
    module, function = name.split(".")
    kernel = getattr(import_module(f"{__package__}.{module}"), function)
    claim = instruction(JobType(fields))(_claim_task)

    def entry(words: Any) -> None:
        mode = _swap_float_mode(_FLUSH_TO_ZERO)
        job = claim(words)
        while job.task < job.tasks:
            kernel(job)
            job = claim(words)
        _swap_float_mode(mode)

    with global_compiler_lock:
        translated = translate(entry, (types.CPointer(types.int64),), for_c=True)
    return _standalone_code(translated.library.get_llvm_str(), translated.fndesc.llvm_cfunc_wrapper_name)


def _standalone_code(assembly: str, entry: str) -> bytes:
    """With all but the entry private, LLVM sees that nothing raises, and drops the calls into Python."""
    module, machine = llvm.parse_assembly(assembly), target_machine()
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name == entry:
            symbol.name = ENTRY
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = tuning.loop_vectorization = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    if missing := [f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]:
        raise RuntimeError(f"A kernel may not call outside itself, but this one calls {missing}.")
    return machine.emit_object(module)
