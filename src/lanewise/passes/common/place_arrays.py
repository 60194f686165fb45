"""Give each array that a thread makes a place in memory, which it shares with dead arrays.

A *site* is an operation that makes an array. A *cell* is a `local` if its arrays are small, and
else a `slot` of scratch memory. Sites whose arrays are never alive together share cells. If k
pointers may still hold earlier arrays of a site, as in a loop, it has k + 1 cells and takes one
that none of them is in; each such pointer carries the number of its cell. So a thread has a fixed
number of cells, however many rounds its loops run.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lanewise.analysis.array_layouts import Layout, array_layouts
from lanewise.analysis.flow import Flow
from lanewise.analysis.lifetimes import Lifetimes, families, holder_of, holders
from lanewise.analysis.points_to import PointsTo
from lanewise.analysis.ranges import Ranges
from lanewise.errors import CompileError
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Message, Module, Op, Value, const, find, i64
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.types import I32, PRIVATE, Type
from lanewise.passes.utils.local_arrays import (
    MAX_ARRAY_BYTES,
    MAX_THREAD_BYTES,
    clear,
)
from lanewise.passes.utils.splitting import Splitter
from lanewise.support.diagnostics import report

# An allocated array of up to this size is local, while the thread's and the group's totals allow.
SMALL_BYTES = 1024
_THREAD_BYTES, _GROUP_BYTES = 8 * 1024, 256 * 1024
# Up to this size an array keeps a cell to itself, so that it may still be put in registers.
_UNSHARED_BYTES = 64

_NO_CELL = const(I32, -1)
_TOO_LARGE = Message(
    f"this array needs {{:,}} bytes, but one that a thread makes may have {MAX_ARRAY_BYTES:,}",
    ("int",),
    "MemoryError",
)


@dataclass(eq=False)
class _Cell:
    number: int
    is_scratch: bool
    layout: Layout | None
    size: int = 0  # if it is local
    sites: set[Value] = field(default_factory=set)


def place_arrays(module: Module) -> Module:
    for function in module.functions()[:-1] if module.group else ():
        for site in find(function.body, ops.ALLOCATE):
            complaint = "the operator of a reduction or a scan cannot make an array"
            raise CompileError(report(complaint, site.location, "Compute on tuples or structs."))
    if not module.find(ops.LOCAL, ops.ALLOCATE):
        return module
    plan = _Plan(module)
    return _Placer(plan).run(module) if plan.cells_of else module


class _Plan:
    """The cells of each site. A `local` that needs nothing has none, and stays as it is."""

    def __init__(self, module: Module) -> None:
        body, self.module = module.kernel.body, module
        self.flow = Flow(body)
        self.points_to, lifetimes = PointsTo(self.flow), Lifetimes(body)
        self.layouts, order = array_layouts(module, self.points_to), holders(body)
        position = {holder: k for k, holder in enumerate(order)}
        self.alive: dict[Op, set[Value]] = {}  # the sites whose arrays may outlive each site
        self.rivals: dict[Op, list[Value]] = {}  # the pointers that may hold its earlier arrays
        self.sizes: dict[Op, int] = {}
        for site in module.find(ops.LOCAL, ops.ALLOCATE):
            live = sorted(lifetimes.across[site], key=position.__getitem__)
            self.alive[site] = {root for holder in live for root in self.points_to.of(holder)}
            self.rivals[site] = [holder for holder in live if site in self.points_to.of(holder)]
            self.sizes[site] = self._largest_size(site)
        self.cells: list[_Cell] = []
        self.cells_of: dict[Value, list[_Cell]] = {}
        self._choose(sorted(families(body, self.points_to), key=self._size))

    @cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self.module, self.flow)

    def _largest_size(self, site: Op) -> int:
        if site.code is ops.LOCAL:
            return int(site.attr)
        count = site.operands[0]
        high = count.value if isinstance(count, Const) else self._ranges.of(count)[1]
        return max(high, 0) * int(site.attr)

    def _size(self, family: list[Op]) -> int:
        return max(self.sizes[site] for site in family)

    def _choose(self, ascending: list[list[Op]]) -> None:
        """Make the smallest families local, for as long as there is room."""
        threads, total, allocated = math.prod(self.module.group or ()), 0, 0
        room = min(_THREAD_BYTES, _GROUP_BYTES // threads)
        for family in ascending:
            made = [site for site in family if site.code is ops.ALLOCATE]
            stays = not made and not any(self.rivals[site] for site in family)
            growth = sum(self.sizes[site] for site in family if stays or self._would_grow(site))
            growth += sum(self.sizes[site] * len(self.rivals[site]) for site in family)
            is_local = total + growth <= MAX_THREAD_BYTES
            if made:
                is_local &= self._size(family) <= SMALL_BYTES and allocated + growth <= room
            before = sum(cell.size for cell in self.cells)
            if not (stays and is_local):
                for site in family:
                    self._assign(site, is_scratch=not is_local)
                growth = sum(cell.size for cell in self.cells) - before
            total, allocated = total + growth, allocated + growth * bool(made)

    def _would_grow(self, site: Op) -> bool:
        cell = self._free_cell(site, is_scratch=False)
        return cell is None or cell.size < self.sizes[site]

    def _free_cell(self, site: Op, *, is_scratch: bool) -> _Cell | None:
        for cell in self.cells:
            if (cell.is_scratch, cell.layout) != (is_scratch, self.layouts[site]):
                continue
            if not is_scratch and min(cell.size, self.sizes[site]) <= _UNSHARED_BYTES:
                continue
            outlived = any(site in self.alive[s] for s in cell.sites if isinstance(s, Op))
            if not outlived and site not in cell.sites and cell.sites.isdisjoint(self.alive[site]):
                return cell
        return None

    def _assign(self, site: Op, *, is_scratch: bool) -> None:
        for _ in range(len(self.rivals[site]) + 1):
            if (cell := self._free_cell(site, is_scratch=is_scratch)) is None:
                self.cells.append(cell := _Cell(len(self.cells), is_scratch, self.layouts[site]))
            cell.sites.add(site)
            cell.size = 0 if is_scratch else max(cell.size, self.sizes[site])
            self.cells_of.setdefault(site, []).append(cell)


class _Placer(Splitter):
    """The parts of a pointer that may hold a rival are itself, and the number of its cell."""

    def __init__(self, plan: _Plan) -> None:
        super().__init__()
        self.plan = plan
        self.rotating = {site for site, rivals in plan.rivals.items() if rivals}
        self.storage = {cell: self.make(cell) for cell in plan.cells}

    def make(self, cell: _Cell) -> Value:
        if cell.is_scratch:
            return self.emit(ops.SLOT)
        sites = [site for site in self.plan.sizes if site in cell.sites]
        self.builder.location = sites[0].location
        array = self.emit(ops.LOCAL, attr=cell.size)
        # A compiler may assume anything of unwritten memory, even that one index has two values.
        if any(site.code is ops.ALLOCATE for site in sites):
            clear(self.builder, array, cell.size, cell.layout)
        return array

    def part_types(self, merged: Value) -> Sequence[Type]:
        if merged.type is PRIVATE and self.rotating & self.plan.points_to.of(merged):
            return PRIVATE, I32
        return ()

    def parts_for(self, merged: Value, source: Value) -> Sequence[Value]:
        return self[source], self.number_of(source)

    def receive(self, merged: Value, parts: Sequence[Value]) -> None:
        super().receive(merged, parts)
        self.values[merged] = parts[0]

    def number_of(self, pointer: Value) -> Value:
        return self.parts.get(holder_of(pointer), [_NO_CELL])[-1]

    def rewrite(self, op: Op) -> Value | None:
        if op not in self.plan.cells_of:
            return super().rewrite(op)
        *others, last = cells = self.plan.cells_of[op]
        remark(
            Kind.IN_SCRATCH if last.is_scratch else Kind.ON_STACK, op.location, self.plan.sizes[op]
        )
        size = self.checked_size(op) if last.is_scratch else None
        chosen: Value = const(I32, last.number)
        taken = [*map(self.number_of, self.plan.rivals[op])]
        for cell in reversed(others):
            number = const(I32, cell.number)
            is_free = self.builder.all_of(self.emit(ops.NE, held, number) for held in taken)
            chosen = self.emit(ops.SELECT, is_free, number, chosen)
        self.receive(op, [self.take(cells, chosen, size), chosen])
        return None

    def checked_size(self, site: Op) -> Value:
        count, itemsize = (*self.operands(site), i64(1))[0], site.attr
        size = self.emit(ops.MUL, count, i64(itemsize))
        fits = self.emit(ops.WITHIN, count, i64(MAX_ARRAY_BYTES // max(itemsize, 1) + 1))
        self.builder.check(fits, _TOO_LARGE, size)
        return size

    def take(self, cells: list[_Cell], chosen: Value, size: Value | None) -> Value:
        """A pointer to the chosen one of these cells, with room for the size if it is given."""
        builder, (first, *rest) = self.builder, cells
        storage = self.storage[first]
        if not rest:
            return self.emit(ops.RESERVE, storage, size) if size else storage
        is_first = self.emit(ops.EQ, chosen, const(I32, first.number))
        if size is None:
            return self.emit(ops.SELECT, is_first, storage, self.take(rest, chosen, size))
        branch = builder.construct(ops.IF, is_first, results=[PRIVATE])
        for arm, among in zip(branch.regions, ([first], rest), strict=True):
            with builder.inside(arm):
                builder.jump(ops.EXIT, branch, self.take(among, chosen, size))
        return branch.results[0]
