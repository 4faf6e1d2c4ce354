"""How tabq uses Numba: a few decorators, and a disk cache that is safe to trust."""

import gc
import hashlib
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from filelock import FileLock
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import models, overload_method, register_jitable, register_model, typeof_impl

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Python allocates and kernels only compute, so they skip reference counting (_nrt), which would
# take most of their time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(rb"(?:from|import) tabq([\w.]*)")
PATIENCE = 0.05  # seconds
FEW_NUMBERS, FEW_PASSES = 2000, 100
_start_up = threading.local()
_method_names: set[str] = set()


def _once(function: Function) -> Function:
    """`functools.cache`, which would hide a generic signature from mypy."""
    return cast(Function, cache(function))


def compiled(function: Function) -> Function:
    """Compile a function that Python calls. It is cached, frees the GIL and cannot allocate."""
    if numba.config.DISABLE_JIT:
        return interpreted(function)
    # Numba notices edits to a function's own file only. Naming the cache after all that it can
    # depend on keeps an edited helper or constant, or an upgrade, from running old code.
    digest = _sources_digest(Path(function.__code__.co_filename).parent)
    function.__qualname__ += "_" + digest
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # nowhere to write a cache
        return uncached(function)
    folder, compile_or_load = Path(dispatcher.stats.cache_path), dispatcher.compile
    # Two processes that add to one cache index at once can swap each other's entries. They compile
    # outside the lock, since each may want the kernel for other types.
    lock, disk = FileLock(folder / f"{function.__name__}.lock"), dispatcher._cache
    disk.load_overload, disk.save_overload = lock(disk.load_overload), lock(disk.save_overload)

    def compile_once(signature: Any) -> Any:
        with starting_up(), global_compiler_lock, _no_garbage_collection():
            try:
                _remove_old_caches(folder, digest)
                return compile_or_load(signature)
            except OSError:  # a full disk: go on without saving
                dispatcher._cache = NullCache()
                return compile_or_load(signature)

    dispatcher.compile = compile_once
    return cast(Function, dispatcher)


def compiled_later(function: Function) -> Function:
    """`compiled`, for a kernel that a small problem hardly needs. Compiling takes a fifth of a
    second, so small calls run as Python until they have used up their PATIENCE."""
    kernel, patience = compiled(function), PATIENCE

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal patience
        if patience <= 0 or not _is_small(arguments):
            patience = 0
            return kernel(*arguments)
        began = time.perf_counter()
        with np.errstate(all="ignore"):  # as in compiled code
            result = function(*arguments)
        patience -= time.perf_counter() - began
        return result

    return cast(Function, call)


def _is_small(arguments: tuple[Any, ...]) -> bool:
    """Any whole number may be a count of passes over the arrays."""
    parts = [part for each in arguments for part in (each if isinstance(each, tuple) else [each])]
    numbers = sum(part.size for part in parts if isinstance(part, np.ndarray))
    passes = max([1, *(part for part in parts if isinstance(part, int | np.integer))])
    return bool(numbers <= FEW_NUMBERS and passes <= FEW_PASSES)


@_once
def uncached(kernel: Function) -> Function:
    """`kernel` for users' own code, which may change at any time and so stays off the disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(getattr(kernel, "py_func", kernel))
    dispatcher.compile = starting_up()(dispatcher.compile)
    return cast(Function, dispatcher)


@_once
def interpreted(kernel: Function) -> Function:
    """`kernel` as plain Python. The generator relies on overflow, so that gives no warning."""
    return np.errstate(over="ignore")(getattr(kernel, "py_func", kernel))


class _HelperCode(JITCodeLibrary):  # type: ignore[misc]
    """A helper runs only inside a kernel, and is optimised there. Optimising it alone and giving
    it machine code of its own would take a tenth of all the time spent compiling."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # which its callers link in
        # LLVM makes no machine code for a function that is "available externally".
        linkages = {"linkonce_odr": self._shared_module, "available_externally": self._final_module}
        for linkage, module in linkages.items():
            for function in module.functions:
                is_local = function.linkage.name in ("internal", "private")
                if not (function.is_declaration or is_local):
                    function.linkage = linkage


class _HelperCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _HelperCode(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()


_HELPER_OPTIONS = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
_HELPER_OPTIONS |= {"pipeline_class": _HelperCompiler}


def inlined(function: Function) -> Function:
    """Let compiled code call this helper. From Python it runs as written."""
    return cast(Function, register_jitable(**_HELPER_OPTIONS)(function))


def inlined_method(method: Function, name: str = "") -> Function:
    """Let compiled code call this method of a NamedTuple.

    The call is resolved when compiling, so a loop pays only for the classes that it is given.
    Methods that share a name must share their parameters.
    """
    name = name or method.__name__

    @wraps(method)
    def of_own_class(self: Any, *args: Any) -> Any:
        return getattr(self.instance_class, name, None)

    if name not in _method_names:
        _method_names.add(name)
        tuples = numba.types.BaseNamedTuple
        overload_method(tuples, name, jit_options=_HELPER_OPTIONS, strict=False)(of_own_class)
    return method


def passed_whole(named_tuple: Class) -> Class:
    """Numba would hand a helper each number in this tuple apart, which is slow to compile."""

    def type_of(value: Any, context: Any) -> Any:
        return _Whole([typeof_impl(field, context) for field in value], named_tuple)

    typeof_impl.register(named_tuple, type_of)
    return named_tuple


class _Whole(numba.types.NamedTuple):  # type: ignore[misc]
    pass


@register_model(_Whole)
class _WholeModel(models.TupleModel):  # type: ignore[misc]
    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, _: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


def specialised(kernel: Function, *example: Any) -> Function:
    """`kernel` for arguments typed exactly like `example`, with no check on each call."""
    dispatcher: Any = kernel
    if not hasattr(dispatcher, "compile"):  # it runs as Python
        return kernel
    return cast(Function, dispatcher.compile(tuple(map(numba.typeof, example))))


def work_clock() -> float:
    """Seconds on a wall clock that stands still while this thread is `starting_up`."""
    return time.perf_counter() - getattr(_start_up, "seconds", 0.0)


@contextmanager
def starting_up() -> Iterator[None]:
    """For what is done only once, such as compiling, and so says nothing about speed."""
    stopped_at = work_clock()
    try:
        yield
    finally:
        _start_up.seconds = time.perf_counter() - stopped_at


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Compiling makes millions of objects, and looking through them frees next to nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _sources_digest(folder: Path) -> str:
    """Of a folder's files, and of every file of tabq that they import, however indirectly."""
    sources: dict[Path, bytes] = {}
    waiting = [*folder.glob("*.py")]
    while waiting:
        if (path := waiting.pop()) not in sources:
            sources[path], imported = _read(path)
            waiting += imported
    return hashlib.sha256(b"".join(sorted(sources.values()))).hexdigest()[:12]


@cache
def _read(path: Path) -> tuple[bytes, list[Path]]:
    """A file's digest, and the files that it imports. A package stands for all of its own."""
    source, imported = path.read_bytes(), list[Path]()
    for name in _IMPORT.findall(source):
        module = Path(__file__).parent.joinpath(*name.decode().split("."))
        imported += [*module.glob("*.py"), *filter(Path.exists, [module.with_suffix(".py")])]
    return hashlib.sha256(source).digest(), imported


@cache
def _remove_old_caches(folder: Path, digest: str) -> None:
    """Those of earlier sources, which nothing will ask for again."""
    for path in folder.glob("*_????????????-*.nb[ic]"):
        if digest not in path.name:
            path.unlink(missing_ok=True)
