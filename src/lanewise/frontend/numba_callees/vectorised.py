"""Calls of what `@vectorize` and `@guvectorize` make."""

import functools
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.frontend import elements, protocols, views
from lanewise.frontend.arrays import allocation, assignment, broadcasting, lazy, literals
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics.registry import bound
from lanewise.frontend.numba_callees import callees, declarations, overloads, semantics, ufuncs
from lanewise.frontend.rules import Foreign
from lanewise.frontend.values import (
    NONE,
    Array,
    Complex,
    Element,
    Number,
    Shaped,
    Static,
    Tuple,
    Val,
    integer,
    is_static,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value, i64

_KINDS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_MISFIT = "an operand of shape {} cannot be broadcast to the output's shape {}"


def _scalar(declared: Any) -> np.dtype[Any]:
    return np.dtype(declared[0] if isinstance(declared, list) else declared)


def _choose(frame: Frame, name: str, signatures: list[list[Any]], inputs: Sequence[Val]) -> int:
    """Find the first loop that holds the inputs, by NumPy's rules unless Numba makes the call."""
    loops = [(*map(_scalar, one[: len(inputs)]),) for one in signatures]
    if (given := ufuncs.element_dtypes(inputs)) is None:
        loop = None
    elif isinstance(frame.rules, semantics.Numba):
        loop = overloads.first_loop(loops, given)
    else:
        tests = _tests_of_numpy(frame, inputs, given)
        loop = next((loop for loop in loops if all(map(operator.call, tests, loop))), None)
    if loop is None:
        raise declarations.mismatch(frame, name, signatures, inputs)
    return loops.index(loop)


def _tests_of_numpy(
    frame: Frame, inputs: Sequence[Val], given: list[np.dtype[Any]]
) -> list[Callable[[np.dtype[Any]], bool]]:
    """Make a test of whether a type holds each input.

    Any type of its kind holds a Python number, unless that is a higher kind than the others have.
    """
    scalar = (
        protocols.class_of(frame, x).obj if isinstance(x, Number | Complex) else None
        for x in inputs
    )
    weak = [cls in (int, float, complex) for cls in scalar]
    ranks = [_KINDS[dtype.kind] for dtype in given]
    typed = max(
        (rank for rank, is_weak in zip(ranks, weak, strict=True) if not is_weak), default=-1
    )
    return [
        functools.partial(_is_at_least, rank)
        if is_weak and max(ranks) <= typed
        else functools.partial(np.can_cast, dtype)
        for dtype, rank, is_weak in zip(given, ranks, weak, strict=True)
    ]


def _is_at_least(rank: int, dtype: np.dtype[Any]) -> bool:
    return _KINDS[dtype.kind] >= rank


def _outputs(
    frame: Frame, name: str, extra: Sequence[Val], kwargs: Mapping[str, Val]
) -> list[Array]:
    for option in kwargs.keys() - {"out"}:
        raise frame.error(
            f"in a kernel, {name}() has no argument named {option!r}", "It takes out."
        )
    out = kwargs.get("out", NONE)
    named = out.parts if isinstance(out, Tuple) else () if is_static(out, None) else (out,)
    found = [allocation.computed(frame, value) for value in (*extra, *named)]
    for value in found:
        if not isinstance(value, Array):
            raise frame.error(f"{name}() cannot write into {value.describe()}")
    return [value for value in found if isinstance(value, Array)]


def _on_items(frame: Frame, version: Tuple, *items: Val) -> Val:
    function, dispatcher, position = version.parts
    signatures = (
        None if position.obj is None else [callees.signatures_of(frame, dispatcher)[position.obj]]
    )
    return callees.invoke(frame, function, items, {}, signatures)


def call_ufunc(frame: Frame, ufunc: Static, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val:
    dispatcher = callees.attribute(frame, ufunc, "_dispatcher")
    function = callees.declared_function(frame, dispatcher, raises=False)
    name, count = function.obj.__name__, function.obj.__code__.co_argcount
    outputs = _outputs(frame, name, args[count:], kwargs)
    if len(args) < count or len(outputs) > 1:
        raise frame.error(f"{name}() takes {count} operands, but {len(args)} were given")
    inputs = [literals.operand(frame, value) for value in args[:count]]
    position = None
    if callees.is_set(frame, ufunc, "_frozen"):
        position = _choose(frame, name, callees.signatures_of(frame, dispatcher), inputs)
    on_items = bound(name, _on_items, Tuple([function, dispatcher, Static(position)]))
    # The function may read arrays that no operand shows, so it cannot wait.
    result = allocation.computed(frame, lazy.elementwise(frame, on_items, inputs))
    for out in outputs:
        assignment.assign(frame, out, ufuncs.stored(frame, out, result))
    return outputs[0] if outputs else result


def call_gufunc(
    frame: Frame, gufunc: Static, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Val:
    dispatcher = callees.attribute(frame, gufunc, "_dispatcher")
    function = callees.declared_function(frame, dispatcher, raises=False)
    name = function.obj.__name__
    layout = callees.attribute(frame, gufunc, "gufunc_builder", "signature").obj
    cores = [re.findall(r"\w+", axes) for axes in re.findall(r"\((.*?)\)", layout)]
    count = layout.partition("->")[0].count("(")
    outputs = _outputs(frame, name, args[count:], kwargs)
    is_dynamic = callees.is_set(frame, gufunc, "_is_dynamic")
    if len(args) < count or (count + len(outputs) != len(cores) and (outputs or is_dynamic)):
        raise frame.error(f"{name}() has the layout {layout}, which these arguments do not fill")
    inputs = [literals.operand(frame, value) for value in args[:count]]
    if is_dynamic:
        given = enumerate(ufuncs.element_dtypes([*inputs, *outputs]) or ())
        types = [
            [t.name, len(cores[k]) or 1] if cores[k] or k >= count else t.name for k, t in given
        ]
    else:
        signatures = callees.signatures_of(frame, dispatcher)
        types = signatures[_choose(frame, name, signatures, inputs)][:-1]
    if len(types) != len(cores):
        raise frame.error(f"{name}() needs numbers, or arrays of them")
    arrays = [_as_array(frame, *pair) for pair in zip([*inputs, *outputs], types, strict=False)]
    shape, extents = _measure(frame, name, arrays, cores)
    for core, type_ in [*zip(cores, types, strict=True)][len(arrays) :]:
        element = Element(_scalar(type_))
        arrays.append(
            allocation.allocate(frame, [*shape, *map(extents.__getitem__, core)], element)
        )
    for array, core in zip(arrays[count:], cores[count:], strict=True):
        broadcasting.require(frame, shape, array.shape[: array.rank - len(core)], _MISFIT)
    run = functools.partial(_run, frame, function, [*zip(arrays, cores, types, strict=True)], shape)
    lazy.for_each(frame, shape, run)
    for out, array in zip(outputs, arrays[count:], strict=False):
        if out.pointer is not array.pointer:
            assignment.fill(frame, out, array)
    results: Sequence[Val] = outputs or [
        a if a.rank else lazy.item(frame, a, (), ()) for a in arrays[count:]
    ]
    return Tuple(results) if len(results) > 1 else results[0] if results else NONE


def _as_array(frame: Frame, value: Val, declared: Any) -> Array:
    array = allocation.computed(frame, literals.as_array(frame, value, Element(_scalar(declared))))
    assert isinstance(array, Array)
    return array


def _measure(
    frame: Frame, name: str, arrays: Sequence[Shaped], cores: list[list[str]]
) -> tuple[list[Value], dict[str, Value]]:
    """Find the shape that is looped over, and the extent that each name in the layout has."""
    extents, shapes = dict[str, Value](), []
    for array, core in zip(arrays, cores, strict=False):
        if (outer := array.rank - len(core)) < 0:
            raise frame.error(f"{name}() needs {len(core)} axes, which {array.describe()} lacks")
        shapes.append(array.shape[:outer])
        for axis, extent in zip(core, array.shape[outer:], strict=True):
            known = extents.setdefault(axis, extent)
            message = f"the core dimension {axis} of {name} is both {{}} and {{}}"
            same = frame.emit(ops.EQ, known, extent)
            frame.check(same, "ValueError", message, integer(known), integer(extent))
    return broadcasting.common_shape(frame, shapes), extents


def _run(
    frame: Frame,
    function: Foreign,
    operands: Sequence[tuple[Array, list[str], Any]],
    shape: list[Value],
    index: list[Value],
) -> None:
    """Call the function on the operands' cores at one index."""
    args: list[Val] = []
    for array, core, declared in operands:
        whole = lazy.stretched(frame, array, [*shape, *array.shape[array.rank - len(core) :]])
        assert isinstance(whole, Array)
        part = functools.reduce(functools.partial(views.row, frame), index, whole)
        if core:
            args.append(part)
        elif isinstance(declared, list):
            args.append(Array.of(part.pointer, [i64(1)], [i64(0)], part.tag))
        else:
            args.append(elements.read(frame, lazy.place(frame, part, ())))
    callees.invoke(frame, function, args, {})
