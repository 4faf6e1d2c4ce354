"""Single machine instructions, for compiled code. Each is first said in Python, for a debugger."""

from typing import Any

import numba
from llvmlite import ir
from numba.core.cgutils import get_item_pointer, get_or_insert_function, voidptr_t
from numba.extending import lower_builtin, type_callable

AHEAD = 8  # states to `prefetch` by: about as much work as one wait for memory


def unsigned(index: Any) -> int:
    """The same index, in a form that spares Numba from allowing for negative ones."""
    return int(index) % 2**32


def prefetch(array: Any, row: int) -> None:
    """Start to load `array[row]`. This changes only the speed, even for a row past the end."""


type_callable(unsigned)(lambda _: lambda index: numba.int64)
type_callable(prefetch)(lambda _: lambda array, row: numba.none)


@lower_builtin(unsigned, numba.types.Any)  # type: ignore[untyped-decorator]
def _unsigned(context: Any, code: Any, signature: Any, given: Any) -> Any:
    return code.zext(context.cast(code, given[0], signature.args[0], numba.uint32), ir.IntType(64))


@lower_builtin(prefetch, numba.types.Array, numba.types.Integer)  # type: ignore[untyped-decorator]
def _prefetch(context: Any, code: Any, signature: Any, given: Any) -> Any:
    (array, index), word = signature.args, ir.IntType(32)
    table = context.make_array(array)(context, code, given[0])
    row = context.cast(code, given[1], index, numba.intp)
    kind = ir.FunctionType(ir.VoidType(), [voidptr_t, word, word, word])
    instruction = get_or_insert_function(code.module, kind, "llvm.prefetch.p0")
    to_read, keep_close, is_data = word(0), word(3), word(1)
    for edge in range(array.ndim):  # a table's row may end in the next line of the cache
        place = [code.add(row, row.type(edge)), row.type(0)][: array.ndim]
        pointer = code.bitcast(get_item_pointer(context, code, array, table, place), voidptr_t)
        code.call(instruction, [pointer, to_read, keep_close, is_data])
    return context.get_dummy_value()
