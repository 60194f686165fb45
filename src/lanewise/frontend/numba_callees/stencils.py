"""Calls of what `@stencil` makes."""

import ast
import json
from collections.abc import Mapping, Sequence

from lanewise.frontend import calls, captures, elements, merging, subscripts
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import allocation, assignment, lazy
from lanewise.frontend.context import Definition, Frame
from lanewise.frontend.intrinsics.registry import bound
from lanewise.frontend.numba_callees import callees, scalars, windows
from lanewise.frontend.rules import Foreign
from lanewise.frontend.values import Array, Shaped, Static, Tuple, Val, integer, number
from lanewise.ir import ops
from lanewise.ir.nodes import Value, i64


def call(frame: Frame, stencil: Static, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val:
    kernel = callees.attribute(frame, stencil, "kernel_ir", "func_id", "func")
    function, name = Foreign(kernel, callees.inherited(frame)), kernel.obj.__name__
    options = json.loads(captures.ask(frame, "numba stencil", stencil))
    args = [allocation.computed(frame, value) for value in args]
    out, first = kwargs.get("out"), args[0] if args else None
    if not isinstance(first, Array) or kwargs.keys() - {"out"} or not isinstance(out, Array | None):
        raise frame.error(f"the stencil {name} takes an array first, and no keyword but out")
    given = calls.bind_static(frame, function, args, {})
    absolute = options["standard_indexing"] or ()
    relative = [n for n, value in given.items() if isinstance(value, Array) and n not in absolute]
    reach = options["neighborhood"] or _reach(frame, calls.define(frame, function), relative)
    if len(reach) != first.rank:
        raise frame.error(f"the stencil {name} has {len(reach)} axes, unlike {first.describe()}")
    flags = Tuple([number(parameter in relative) for parameter in given])
    at_point = bound(name, _at_point, Tuple([function, Tuple(given.values()), flags]))
    indices = [lazy.positions(first.shape, axis) for axis in range(first.rank)]
    everywhere = lazy.elementwise(frame, at_point, indices, first.shape)
    assert isinstance(everywhere, Shaped)
    result = out or allocation.allocate(frame, first.shape, everywhere.element)
    if out is None or options["cval"] is not None:
        border = scalars.cast(frame, number(options["cval"] or 0), result.element.dtype)
        assignment.fill(frame, result, border)

    def point(index: list[Value]) -> None:
        def store() -> None:
            target = subscripts.subscript(frame, result, Tuple(map(integer, index)))
            assert isinstance(target, Array)
            item = lazy.item(frame, everywhere, index, first.shape)
            elements.write(frame, target, scalars.cast(frame, item, result.element.dtype))

        inside = frame.builder.all_of(
            frame.emit(ops.WITHIN, frame.emit(ops.ADD, at, i64(offset)), extent)
            for at, extent, (low, high) in zip(index, first.shape, reach, strict=True)
            for offset in (min(low, 0), max(high, 0))
        )
        merging.branch(frame, inside, store, lambda: None)

    lazy.for_each(frame, first.shape, point)
    return result


def _at_point(frame: Frame, stencil: Tuple, *index: Val) -> Val:
    function, values, flags = stencil.parts
    args = [
        calls.call(frame, Static(windows.Window), [value, Tuple(index)])
        if conv.constant_int(frame, flag, "")
        else value
        for value, flag in zip(values.parts, flags.parts, strict=True)
    ]
    return callees.invoke(frame, function, args, {})


def _reach(frame: Frame, definition: Definition, relative: list[str]) -> list[tuple[int, int]]:
    """Find the lowest and the highest offset on each axis, from the literal indices."""
    keys = []
    for node in ast.walk(definition.node):
        if isinstance(node, ast.Subscript) and getattr(node.value, "id", None) in relative:
            try:
                key = ast.literal_eval(node.slice)
            except ValueError:
                raise frame.error(
                    f"the stencil {definition.name} has an index that is not a literal",
                    "Give it the option neighborhood.",
                ) from None
            keys.append(key if isinstance(key, tuple) else (key,))
    return [(min(offsets), max(offsets)) for offsets in zip(*keys, strict=False)]
