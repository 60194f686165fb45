"""Lets NumPy compute on the arrays behind checked views, and traces what that reads and writes.

A call reads every element of its operands, unless it gives back a view of one, and writes its
`out`. The tables have the exceptions, by the name of a function or of a method.
"""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from types import BuiltinFunctionType, FrameType, FunctionType
from typing import Any

import numpy as np

from lanewise.capture import redefinitions
from lanewise.interpreter.allocations import Array
from lanewise.interpreter.parts import ArrayPart
from lanewise.language.threads import position

Function = Callable[..., Any]

_OWN = (f"{__package__}.", "numpy.")
# These look only at the shape and the type of their first operand.
_READS_NONE = frozenset(
    {"shape", "ndim", "size", "result_type", "can_cast", "iscomplexobj", "isrealobj", "isscalar"}
    | {"empty_like", "zeros_like", "ones_like", "full_like", "iterable"}
)
# These read only the elements of it that a function of the same arguments selects.
_READS_SOME: dict[str, Function] = {
    "take": lambda a, indices, axis=None, out=None, mode="raise": a.take(indices, axis, mode=mode),
    "take_along_axis": np.take_along_axis,
    "trace": lambda a, offset=0, axis1=0, axis2=1, *_, **__: a.diagonal(offset, axis1, axis2),
}
# These write to it without reading it, and the next ones read and write all of it.
_OVERWRITES = frozenset(
    {"fill", "fill_diagonal", "copyto", "put", "putmask", "place", "put_along_axis"}
)
_REORDERS = (np.ndarray.sort, np.ndarray.partition)
# As with a ufunc, each element of the result comes from one of each operand.
_ELEMENTWISE = frozenset({"where", "clip", "round", "around", "copy", "array", "astype", "conj"})


def call(
    function: Function,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    elementwise: bool = False,
    in_place: bool = False,
) -> Any:
    """Call a function of NumPy's arrays. With `in_place`, it updates its first operand."""
    frame, name = caller(), getattr(function, "__name__", "")
    in_place = in_place or function in _REORDERS
    first = args[0] if args and isinstance(args[0], ArrayPart) else None
    if first is not None and name in _OVERWRITES:
        return _overwrite(function, first, args[1:], kwargs, frame)
    operands: list[ArrayPart] = []
    outputs: list[tuple[ArrayPart, Array]] = []  # each with the copy that NumPy writes to

    def written(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(written, value))
        if not isinstance(value, ArrayPart):
            return value
        outputs.append((value, value._contents().copy()))
        return outputs[-1][1]

    out = _position_of_out(function)
    given = [written(x) if k == out else _opened(x, operands) for k, x in enumerate(args)]
    named = {k: written(x) if k == "out" else _opened(x, operands) for k, x in kwargs.items()}
    for part in operands[:1]:
        _refuse_redefined(part, function, len(args) + len(kwargs), frame)
    if in_place:
        given[0] = written(args[0])
    result = function(*given, **named)
    viewed: list[ArrayPart] = []
    result = closed(result, operands, outputs, viewed)
    # Only a ufunc's `where` says which elements of its results are computed.
    where = named.get("where", True) if isinstance(function, np.ufunc) else True
    for number, part in enumerate(operands):
        key = _used(part, where)
        if part is first and number == 0 and name in _READS_SOME:
            key = tuple(_READS_SOME[name](index, *given[1:], **named) for index in part._indices())
        if not any(part is other for other in viewed) and (number or name not in _READS_NONE):
            part._read(key, frame, number if elementwise or name in _ELEMENTWISE else None)
    for part, new in outputs:
        key = _used(part, where)
        part._write(key, new[key], frame)
    return result


def _refuse_redefined(part: ArrayPart, function: Function, count: int, frame: FrameType) -> None:
    """Refuse what an argument's class may mean something else by, as the compiler does."""
    memory, name = part._allocation.memory, getattr(function, "__name__", "")
    if not memory.redefining or name in redefinitions.PLAIN:
        return
    is_method = getattr(np.ndarray, name, None) is function
    methods = (f"a.{name}()",) if is_method and (count > 1 or name not in ("min", "max")) else ()
    for label, array in memory.redefining.items():
        if found := redefinitions.redefined(array, methods):
            problem = ". ".join(redefinitions.complaint(label, array, found))
            raise memory.failure(TypeError, problem, frame)


def ufunc_at(ufunc: np.ufunc, array: Any, key: Any, *operands: Any) -> None:
    """`ufunc.at`, which updates an element as often as `key` names it."""
    frame, read = caller(), list[ArrayPart]()
    key, operands = _opened((key, operands), read)
    for part in read:
        part._read(..., frame, None)
    if not isinstance(array, ArrayPart):
        return ufunc.at(array, key, *operands)
    new = array._contents().copy()
    ufunc.at(new, key, *operands)
    chosen = np.zeros(new.shape, bool)
    chosen[key] = True
    array._read(chosen, frame)
    return array._write(chosen, new[chosen], frame)


def is_maker(value: object) -> bool:
    """Whether this is a function of NumPy's that may give an array without asking a view."""
    is_plain = isinstance(value, BuiltinFunctionType | FunctionType) or value is np.linspace
    return is_plain and str(value.__module__).partition(".")[0] == "numpy"


@functools.cache
def checked(maker: Function) -> Function:
    """Make a function that calls the maker, and gives checked views for arrays."""
    return functools.wraps(maker)(lambda *args, **kwargs: call(maker, args, kwargs))


def caller() -> FrameType:
    """Find the innermost frame that is neither this device's nor NumPy's."""
    frame = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(_OWN):
        frame = frame.f_back
    return frame


@functools.cache
def _position_of_out(function: Function) -> int | None:
    with contextlib.suppress(ValueError):  # it has no such `out`, or no signature
        parameters = inspect.signature(function).parameters.values()
        return [item.name for item in parameters if item.kind < item.VAR_POSITIONAL].index("out")
    return None


def _opened(value: Any, found: list[ArrayPart]) -> Any:
    """Put NumPy's own arrays in place of the views in an argument, and list those views."""
    if isinstance(value, ArrayPart):
        found.append(value)
        return value._contents()
    if type(value) in (tuple, list):
        return type(value)(_opened(item, found) for item in value)
    return value


def closed(
    value: Any,
    operands: list[ArrayPart],
    outputs: list[tuple[ArrayPart, Array]],
    viewed: list[ArrayPart],
) -> Any:
    """Put views in place of the arrays in a result, and list the operands that they look into."""
    if isinstance(value, tuple | list) and any(type(item) is np.ndarray for item in value):
        items = [closed(item, operands, outputs, viewed) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    if type(value) is not np.ndarray:
        return value
    for part, new in outputs:
        if value is new:
            return part
    # The operand itself comes first, since another may cover the same memory.
    for part in sorted(operands, key=lambda part: value is not part._array):
        if part._holds(value):
            viewed.append(part)
            return part if value is part._array else part._viewed_as(value)
    return value if value.dtype.kind in "OUT" else position.wrap(value)  # no kernel has those


def _used(part: ArrayPart, where: Any) -> Any:
    """Find the key of the elements that meet a true item of `where`, once both are broadcast."""
    if where is True:
        return ...
    shape = part._array.shape
    flat = np.arange(part._array.size).reshape(shape)
    flat, mask = np.broadcast_arrays(flat, np.asarray(where, bool))
    used = np.zeros(shape, bool)
    used.flat[flat[mask]] = True
    return used


def _overwrite(
    function: Function,
    target: ArrayPart,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    frame: FrameType,
) -> None:
    """Find what a function writes by running it on two arrays that differ in every bit."""
    operands: list[ArrayPart] = []
    args, kwargs = _opened(tuple(args), operands), {k: _opened(kwargs[k], operands) for k in kwargs}
    shape, dtype = target._array.shape, target._contents().dtype
    trials = [np.full((*shape, dtype.itemsize), byte, np.uint8) for byte in (0, 255)]
    for trial in trials:
        function(new := trial.view(dtype)[..., 0], *args, **kwargs)
    for number, part in enumerate(operands):
        part._read(..., frame, number)
    changed = np.equal(*trials).any(axis=-1)
    target._write(changed, new[changed], frame)
