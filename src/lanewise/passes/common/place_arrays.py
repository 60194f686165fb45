"""Give each array that a thread makes a place in memory, which it shares with dead arrays.

A *site* is an operation that makes an array. A *cell* is a `local` if its arrays are small, and
else a `slot` of scratch memory. Sites whose arrays are never alive together share cells. If k
pointers may still hold earlier arrays of a site, as in a loop, it has k + 1 cells and takes one
that none of them is in; each such pointer carries the number of its cell. So a thread has a fixed
number of cells, however many rounds its loops run.

Where one variable may hold the array of any of many sites, as after a chain of functions that
return their argument or a new array, those sites draw on one *pool* of cells in the same way.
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
from lanewise.passes.context import Context
from lanewise.passes.utils.local_arrays import MAX_ARRAY_BYTES, MAX_THREAD_BYTES, clear
from lanewise.passes.utils.splitting import Splitter
from lanewise.support.diagnostics import report

# An allocated array of up to this size is local, while the thread's and the group's totals allow.
SMALL_BYTES = 1024
_THREAD_BYTES, _GROUP_BYTES = 8 * 1024, 256 * 1024
# Up to this size an array keeps a cell to itself, so that it may still be put in registers.
_UNSHARED_BYTES = 64
# Sites are pooled once cells of their own would be this many times as many. Lanes may take
# different cells of a pool, which makes their accesses gathers.
_WASTE = 4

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
    sites: list[Op] = field(default_factory=list)

    @property
    def may_be_read_unset(self) -> bool:
        return not self.is_scratch and any(site.code is ops.ALLOCATE for site in self.sites)


def place_arrays(module: Module, context: Context) -> Module:
    for function in module.functions()[:-1] if module.group else ():
        for site in find(function.body, ops.ALLOCATE):
            complaint = "the operator of a reduction or a scan cannot make an array"
            raise CompileError(report(complaint, site.location, "Compute on tuples or structs."))
    if not module.find(ops.LOCAL, ops.ALLOCATE):
        return module
    plan = _Plan(module)
    if not plan.cells_of:
        return module
    # A compiler may assume anything of unwritten memory, even that one index has two values. On a
    # CPU, the threads of a chunk use the same cells in turn, so they are cleared only once.
    unset = [cell for cell in plan.cells if cell.may_be_read_unset]
    if context.gpu:
        return _Placer(plan, unset).run(module)
    return _Placer(plan, ()).run(module).with_schedule(clears_stack=bool(unset))


class _Plan:
    """The cells of each site. A `local` that needs nothing has none, and stays as it is."""

    def __init__(self, module: Module) -> None:
        body, self.module = module.kernel.body, module
        self.flow = Flow(body)
        self.points_to, lifetimes = PointsTo(self.flow), Lifetimes(body)
        self.layouts, order = array_layouts(module, self.points_to), holders(body)
        position = {holder: k for k, holder in enumerate(order)}
        self.live: dict[Op, list[Value]] = {}  # the pointers that outlive each site
        self.alive: dict[Op, set[Value]] = {}  # and the sites whose arrays they may hold
        self.rivals: dict[Op, list[Value]] = {}  # those of them that may be in its own cells
        self.sizes: dict[Op, int] = {}
        for site in module.find(ops.LOCAL, ops.ALLOCATE):
            live = self.live[site] = sorted(lifetimes.across[site], key=position.__getitem__)
            self.alive[site] = {root for holder in live for root in self.points_to.of(holder)}
            self.rivals[site] = [holder for holder in live if site in self.points_to.of(holder)]
            self.sizes[site] = self._largest_size(site)
        # The sites whose arrays are rivals, and so carry the numbers of their cells.
        self.numbered: set[Value] = {site for site, rivals in self.rivals.items() if rivals}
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

    def _pools(self, family: list[Op]) -> list[list[Op]]:
        """Partition a family into the sites that draw on the same cells. Usually each is alone."""
        members = {*family}
        kin = {s: [h for h in self.live[s] if members & self.points_to.of(h)] for s in family}
        apart = max(
            sum(len(self.rivals[other]) + 1 for other in family if other in self.alive[site])
            for site in family
        )
        if apart <= _WASTE * (max(map(len, kin.values())) + 1):
            return [[site] for site in family]
        self.rivals |= kin
        self.numbered.update(family)
        return [family]

    def _count(self, pool: list[Op]) -> int:
        return max(len(self.rivals[site]) for site in pool) + 1

    def _choose(self, ascending: list[list[Op]]) -> None:
        """Make the smallest families local, for as long as there is room."""
        threads, total, allocated = math.prod(self.module.group or ()), 0, 0
        room = min(_THREAD_BYTES, _GROUP_BYTES // threads)
        for family in ascending:
            made = any(site.code is ops.ALLOCATE for site in family)
            stays = not made and not any(self.rivals[site] for site in family)
            pools = [[site] for site in family] if stays else self._pools(family)
            growth = sum(
                self._size(pool) * (self._count(pool) - (not stays and self._has_room(pool)))
                for pool in pools
            )
            is_local = total + growth <= MAX_THREAD_BYTES
            if made:
                is_local &= self._size(family) <= SMALL_BYTES and allocated + growth <= room
            before = sum(cell.size for cell in self.cells)
            if not (stays and is_local):
                for pool in pools:
                    self._assign(pool, is_scratch=not is_local)
                growth = sum(cell.size for cell in self.cells) - before
            total, allocated = total + growth, allocated + growth * made

    def _has_room(self, pool: list[Op]) -> bool:
        """Whether one of its local cells would take no more memory."""
        cell = self._free_cell(pool, is_scratch=False)
        return cell is not None and cell.size >= self._size(pool)

    def _free_cell(self, pool: list[Op], *, is_scratch: bool) -> _Cell | None:
        busy = {*pool}.union(*(self.alive[site] for site in pool))
        for cell in self.cells:
            if (cell.is_scratch, cell.layout) != (is_scratch, self.layouts[pool[0]]):
                continue
            if not is_scratch and min(cell.size, self._size(pool)) <= _UNSHARED_BYTES:
                continue
            if all(s not in busy and self.alive[s].isdisjoint(pool) for s in cell.sites):
                return cell
        return None

    def _assign(self, pool: list[Op], *, is_scratch: bool) -> None:
        cells = []
        for _ in range(self._count(pool)):
            if (cell := self._free_cell(pool, is_scratch=is_scratch)) is None:
                self.cells.append(cell := _Cell(len(self.cells), is_scratch, self.layouts[pool[0]]))
            cell.sites += pool
            cell.size = 0 if is_scratch else max(cell.size, self._size(pool))
            cells.append(cell)
        self.cells_of.update((site, cells[: len(self.rivals[site]) + 1]) for site in pool)


class _Placer(Splitter):
    """The parts of a pointer that may hold a rival are itself, and the number of its cell."""

    def __init__(self, plan: _Plan, to_clear: Sequence[_Cell]) -> None:
        super().__init__()
        self.plan, self.to_clear = plan, to_clear
        self.storage = {cell: self.make(cell) for cell in plan.cells}

    def make(self, cell: _Cell) -> Value:
        if cell.is_scratch:
            return self.emit(ops.SLOT)
        self.builder.location = cell.sites[0].location
        array = self.emit(ops.LOCAL, attr=cell.size)
        if cell in self.to_clear:
            clear(self.builder, array, cell.size, cell.layout)
        return array

    def part_types(self, merged: Value) -> Sequence[Type]:
        if merged.type is PRIVATE and self.plan.numbered & self.plan.points_to.of(merged):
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
