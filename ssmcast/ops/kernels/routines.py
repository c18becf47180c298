"""The decorators of the functions that kernels are made of. Nothing in such a function may raise or allocate.

`numba.njit` would optimise and assemble every function again inside each of its callers. Here numba only
translates them, and `compiler` optimises each kernel once, which takes a third of the time.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target
from numba.extending import intrinsic


class _TranslatedCode(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def translate(
    function: Callable[..., Any], arguments: tuple[types.Type, ...], inline: bool = False, for_c: bool = False
) -> Any:
    """The function in LLVM's language, with all that it calls."""
    flags: Any = Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_rewrites = True
    flags.error_model, flags.forceinline, flags.no_cfunc_wrapper = "numpy", inline, not for_c
    typing, target = cpu_target.typing_context, cpu_target.target_context
    code = _TranslatedCode(target.codegen(), function.__name__)
    translated = compile_extra(typing, target, function, arguments, None, flags, {}, library=code)
    code.finalize()
    return translated


def variadic(result: Callable[..., types.Type], emit: Callable[..., Any]) -> Any:
    """A function for kernels, from `result(argument types)` and `emit(context, builder, types, values)`."""

    def signature(typing: Any, *arguments: types.Type) -> Any:
        kinds = tuple(map(types.unliteral, arguments))

        def lower(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            value = emit(context, builder, kinds, cgutils.unpack_tuple(builder, packed[0]))
            return context.get_dummy_value() if value is None else value

        return result(kinds)(types.StarArgTuple.from_types(arguments)), lower

    return intrinsic(signature)


def routine(function: Callable[..., Any], inline: bool = False, apart: bool = False) -> Any:
    """`apart` keeps one copy of a function that has many callers, which is sooner compiled."""
    translated = partial(translate, function, inline=inline)

    def emit(context: Any, builder: Any, kinds: tuple[types.Type, ...], values: Any) -> Any:
        callee = translated(kinds)
        context.add_linking_libs([callee.library])
        target, signature = context.declare_function(builder.module, callee.fndesc), callee.signature
        return context.call_conv.call_function(
            builder, target, signature.return_type, signature.args, values, ("noinline",) if apart else ()
        )[1]

    return variadic(lambda kinds: translated(kinds).signature.return_type, emit)


def inlined(function: Callable[..., Any]) -> Any:
    return routine(function, inline=True)
