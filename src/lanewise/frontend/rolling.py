"""Computes the rows of a large tuple in a loop, since writing each out would be slow to compile.

That takes rows which differ only in the floats that they read from other tuples, as those of a
matrix product do. One translation then serves them all, and the floats pass through local arrays.
"""

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress

from lanewise.errors import CompileError
from lanewise.frontend import expressions, iteration, loops, protocols, tuples
from lanewise.frontend.arrays.equivalence import only_reads
from lanewise.frontend.context import Frame
from lanewise.frontend.scopes import bound_names
from lanewise.frontend.values import (
    Composite,
    Number,
    Range,
    Val,
    Zip,
    holds_handle,
    leaves,
    signature,
    variable_leaves,
    with_leaves,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Region, Value, i64, walk

# A loop pays from so many operations in all, and so many for each float that passes through memory.
_LEAST_OPERATIONS, _LEAST_EACH = 1200, 8

Row = Callable[[Val], Val]


def tuple_rows(frame: Frame, node: ast.GeneratorExp, source: Val, row: Row) -> list[Val]:
    """Give `row(item)` for the first item of a source, or if a loop pays, for all of them."""
    length, item, _ = iteration.cursor(frame, source)
    assert isinstance(length, Const)
    builder, variables = frame.builder, frame.variables
    mark, first = builder.mark(), row(item(i64(0)))
    is_same = all(frame.variables.get(name) is value for name, value in variables.items())
    if is_same and _is_worthwhile(frame, builder.region[mark[0] :], first, length.value):
        if inputs := _tables(frame, node, source, length.value):
            builder.rewind(mark)
            frame.variables = variables
            return _in_loop(frame, node, inputs, length.value, lambda at: row(item(at)))
    return [first]


def _is_worthwhile(frame: Frame, code: Region, row: Val, count: int) -> bool:
    """Whether to loop, given the code that the first of so many rows took."""
    size = sum(frame.unit.sizes[op.attr] if op.code is ops.CALL else 1 for op in walk(code))
    is_large = size * count >= _LEAST_OPERATIONS and size >= _LEAST_EACH * len([*leaves(row)])
    # The local arrays of a whole group have a limit, which the kernel must not come to pass.
    return is_large and frame.unit.group is None and _are_alike([row]) and only_reads(code)


def _are_alike(rows: Sequence[Val]) -> bool:
    """Whether values have one form, and hold only floats of one type that are not constants."""
    if any(map(holds_handle, rows)) or len({*map(signature, rows)}) > 1:
        return False
    floats = [leaf.ir for leaf in leaves(rows[0])]
    is_plain = all(value.type.is_float and not isinstance(value, Const) for value in floats)
    return is_plain and len({value.type for value in floats}) == 1


def _tables(
    frame: Frame, node: ast.GeneratorExp, source: Val, count: int
) -> list[Sequence[Val]] | None:
    """The tuples of which each round takes one row, or None if the rounds differ in other ways."""
    (clause,) = node.generators
    if isinstance(source, Range):
        is_plain = [part.constant for part in source.parts] == [0, count, 1]
        found = _indexed(frame, node, clause.target) if is_plain else None
    else:
        found = [*source.parts] if isinstance(source, Zip) else [source]
    if not found or not all(map(protocols.is_tuple, found)):
        return None
    rows: list[Sequence[Val]] = [table.parts for table in found if isinstance(table, Composite)]
    return rows if all(len(table) >= count and _are_alike(table) for table in rows) else None


def _indexed(frame: Frame, node: ast.GeneratorExp, target: ast.expr) -> list[Val] | None:
    """What a counter indexes, if it is used only as in `rows[i]` or `m.rows[i]`."""
    every = [*ast.walk(node.elt)]
    uses = {n for n in every if isinstance(n, ast.Name) and n.id == getattr(target, "id", None)}
    holders = [n.value for n in every if isinstance(n, ast.Subscript) and n.slice in uses]
    inner = {n.id for n in every if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    inner |= {n.arg for n in every if isinstance(n, ast.arg)}

    def is_outer(holder: ast.expr) -> bool:
        if isinstance(holder, ast.Attribute):
            return is_outer(holder.value)
        return isinstance(holder, ast.Name) and holder.id in frame.variables.keys() - inner

    if len(holders) != len(uses) or not all(map(is_outer, holders)):
        return None
    found: list[Val] = []
    code: Region = []
    with suppress(CompileError), frame.arm(code):  # a holder may be in a branch that is not taken
        found = [expressions.evaluate(frame, holder) for holder in holders]
    return None if code else found


def _in_loop(
    frame: Frame,
    node: ast.GeneratorExp,
    inputs: list[Sequence[Val]],
    count: int,
    compute: Callable[[Value], Val],
) -> list[Val]:
    """Run `compute` in a loop, in which the rows of the inputs come from memory."""
    stored = [(table, _Table(frame, table[0], count)) for table in inputs]
    for table, memory in stored:
        for k in range(count):
            memory.write(i64(k), table[k])
    early: Region = []
    start, made = len(frame.builder.region), list[_Table]()

    def round_(at: Value) -> None:
        outer = frame.picked
        frame.picked = outer | {
            tuples.pick_key(table, at): memory.read(at) for table, memory in stored
        }
        row, frame.picked = compute(at), outer
        early.clear()
        with frame.builder.resumed(early):
            made[:] = [_Table(frame, row, count)]
        made[0].write(at, row)

    live = loops.Liveness(node, bound_names([node]))
    loops.counted(frame, live, [i64(0), i64(count), i64(1)], round_, None)
    frame.builder.region[start:start] = early
    return [made[0].read(i64(k)) for k in range(count)]


class _Table:
    """A local array of values like one."""

    def __init__(self, frame: Frame, like: Val, count: int) -> None:
        self.builder, self.like = frame.builder, like
        floats: list[Number] = [*leaves(like)]
        self.type, self.width = floats[0].ir.type, len(floats)
        self.pointer = frame.emit(ops.LOCAL, attr=count * self.width * self.type.size)

    def _places(self, at: Value) -> list[Value]:
        row = self.builder.address(self.pointer, at, self.width * self.type.size)
        return [self.builder.address(row, i64(k), self.type.size) for k in range(self.width)]

    def write(self, at: Value, row: Val) -> None:
        for place, value in zip(self._places(at), variable_leaves(row), strict=True):
            self.builder.emit(ops.STORE, place, value)

    def read(self, at: Value) -> Val:
        loads = [self.builder.emit(ops.LOAD, place, type=self.type) for place in self._places(at)]
        return with_leaves(self.like, iter(loads))
