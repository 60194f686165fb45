"""Replace `to_token` and `from_token`, by which a list keeps arrays in memory, with arithmetic.

No pointer can be stored, so a token is an offset in bytes. The arrays that a thread makes and may
put in one list are carved from one *arena*, an array that grows by doubling. Every pointer that may
be into it becomes an offset, which each access adds to the arena's present start. So all the names
and views of an array still mean the same elements after the arena has moved. A view of an argument
is an offset from that argument, whose number is in the token's top bits.

An arena lasts for the innermost region that has all of its arrays, and the lists that hold them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lanewise.analysis.points_to import access_size, accesses
from lanewise.analysis.tokens import ALIGNMENT, Tokens, holder
from lanewise.analysis.uses import closure
from lanewise.errors import CompileError
from lanewise.ir import ops, types
from lanewise.ir.idioms import byte_offset
from lanewise.ir.nodes import Module, Op, Region, Value, Var, const, find, i64, receivers
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.utils.local_arrays import MAX_ARRAY_BYTES
from lanewise.support.diagnostics import report

_FIRST_BYTES = 256
# The tokens of two arguments are this far apart, so that any offset is less than half of it.
_SPACING = 2**50
# A larger size is taken for this one, which is refused too, so that no sum wraps.
_TOO_LARGE = 2**62

# The constructs around an operation, outermost first and each with its arm, and then itself.
_Path = tuple[tuple[Op, int], ...]


@dataclass(eq=False)
class _Arena:
    first: Op  # it is made just before this
    growers: set[Op]  # the constructs after that in which it may grow, which hand on its state
    unit: int  # the bytes that are copied at a time


class _State(NamedTuple):
    start: Value
    used: Value
    capacity: Value


def lower_tokens(module: Module) -> Module:
    for function in module.functions()[:-1]:
        for op in find(function.body, ops.TO_TOKEN, ops.FROM_TOKEN):
            complaint = "the operator of a reduction or a scan cannot use a list of arrays"
            raise CompileError(report(complaint, op.location, "Compute on tuples or structs."))
    return _Lowering(module).run(module) if module.find(ops.TO_TOKEN, ops.FROM_TOKEN) else module


def _paths(region: Region, outer: _Path = ()) -> Iterator[tuple[Value, _Path]]:
    for op in region:
        for value in (op, *op.params, *op.results):
            yield value, (*outer, (op, -1))
        for arm, inner in enumerate(op.regions):
            yield from _paths(inner, (*outer, (op, arm)))


def _is_site(value: Value) -> bool:
    return isinstance(value, Op) and value.code in (ops.ALLOCATE, ops.LOCAL)


class _Lowering(Rewriter):
    """Each holder of a family is copied as its token. An address is computed where it is used."""

    def __init__(self, module: Module) -> None:
        super().__init__()
        self.module, self.tokens = module, Tokens(module)
        self.paths = dict(_paths(module.kernel.body))
        self.strides = [stride for array in module.arrays().values() for stride in array.strides]
        self.in_arena, self.in_argument = map(self.tokens.alignments, ([], self.strides))
        pointers = (param for param in module.kernel.params if param.type.is_pointer)
        self.origins: dict[Value, int] = {p: k * _SPACING for k, p in enumerate(pointers, 1)}
        self.arena_of: dict[Value, _Arena | None] = {}
        for family in self.tokens.families():
            self.arena_of |= dict.fromkeys(family, self.arena_for(family))
        self.arenas = [arena for arena in dict.fromkeys(self.arena_of.values()) if arena]
        self.states: dict[_Arena, _State] = {}

    def arena_for(self, family: list[Value]) -> _Arena | None:
        for op in family:
            if isinstance(op, Op) and op.code in (ops.SHARED, ops.TABLE):
                read = next(v for v in family if isinstance(v, Op) and v.code is ops.FROM_TOKEN)
                complaint = (
                    "an array from a list whose length or indices are known only at run time "
                    "cannot be a shared array, or share a variable with one"
                )
                raise CompileError(report(complaint, read.location, "Keep its index, or a copy."))
        if not (sites := [*filter(_is_site, family)]):
            return None
        members = {*family, *(v for read in family for v in self.tokens.carriers.get(read, ()))}
        paths = [path for value, path in self.paths.items() if value in members]
        levels = enumerate(zip(*paths, strict=False))
        depth = next(k for k, steps in levels if len({*steps}) > 1)
        growers = {op for site in sites for op, _ in self.paths[site][depth:-1]}
        own = (op for op in accesses(self.module) if holder(op.operands[0]) in family)
        return _Arena(paths[0][depth][0], growers, min([ALIGNMENT, *map(access_size, own)]))

    def is_token(self, value: Value) -> bool:
        return value.type.is_pointer and holder(value) in self.arena_of

    def token(self, pointer: Value) -> Value:
        if pointer is holder(pointer) or not isinstance(pointer, Op):
            return self[pointer] if self.is_token(pointer) else i64(self.origins.get(pointer, 0))
        base, *terms = pointer.operands
        moved = Op(ops.ADDRESS, [base, *map(self.__getitem__, terms)], base.type)
        return self.emit(ops.ADD, self.token(base), byte_offset(self.builder, moved))

    def pointer(self, old: Value) -> Value:
        """What a value is here. A pointer is good until its arena next grows."""
        if not self.is_token(old):
            return self[old]
        if isinstance(old, Op) and old is not holder(old):  # so that updates are recognised
            return self.emit(old.code, *map(self.pointer, old.operands))
        token, reached = self.token(old), closure([old], self.tokens.sources)
        starts = [(start, origin) for start, origin in self.origins.items() if start in reached]
        if (arena := self.arena_of[old]) and any(map(_is_site, reached)):
            starts.insert(0, (self.states[arena].start, 0))
        chosen: Value | None = None
        for start, origin in starts:
            offset = self.emit(ops.SUB, token, i64(origin))
            found = self.builder.address(start, *self.in_units(old, offset, start in self.origins))
            found = found if found.type is old.type else self.emit(ops.TO_GENERIC, found)
            is_past = self.emit(ops.LT, i64(origin - _SPACING // 2), token)
            chosen = self.emit(ops.SELECT, is_past, found, chosen) if chosen else found
        return chosen or const(old.type, 0)

    def in_units(self, old: Value, new: Value, is_argument: bool) -> tuple[Value, Value]:
        """Split an offset or a stride into a count and its alignment, which later passes need."""
        emit, known = self.emit, self.in_argument if is_argument else self.in_arena
        bits: Value = i64(min(known.of(old), ALIGNMENT))
        inputs = self.tokens.inputs(old) if is_argument else ()
        for stride in (stride for stride in self.strides if stride in inputs):
            bits = emit(ops.OR, bits, stride)
        unit = emit(ops.AND, bits, emit(ops.NEG, bits))
        return emit(ops.SHR, new, emit(ops.CTZ, unit)), unit

    def type_of(self, result: Var) -> types.Type:
        return types.I64 if self.is_token(result) else result.type

    def carried_by(self, construct: Op) -> list[_Arena]:
        return [arena for arena in self.arenas if construct in arena.growers]

    def operands(self, op: Op) -> list[Value]:
        if op.code is not ops.LOOP and op.code.attribute != "target":
            return [*map(self.pointer, op.operands)]
        pairs = zip(receivers(op), op.operands, strict=True)
        own = [self.token(value) if self.is_token(var) else self[value] for var, value in pairs]
        arenas = self.carried_by(op if op.code is ops.LOOP else op.attr)
        return [*own, *(part for arena in arenas for part in self.states[arena])]

    def copy_as(
        self, code: ops.Opcode, op: Op, regions: Sequence[Region], operands: Sequence[Value]
    ) -> None:
        if not (arenas := self.carried_by(op)):
            super().copy_as(code, op, regions, operands)
            return

        def receive(old: Sequence[Var], new: Sequence[Var]) -> None:
            self.adopt(old, new[: len(old)])
            for arena, at in zip(arenas, range(len(old), len(new), 3), strict=False):
                self.states[arena] = _State(*new[at : at + 3])

        state = [part.type for arena in arenas for part in self.states[arena]]
        results = [*map(self.type_of, op.results), *state]
        new = self.targets[op] = self.builder.construct(code, *operands, results=results)
        new.attr = op.attr if code is op.code else None
        receive(op.params, new.params)
        for source, region in zip(regions, new.regions, strict=True):
            before = dict(self.states)
            with self.builder.inside(region):
                self.copy_region(source)
            self.states = before
        receive(op.results, new.results)
        if new not in self.builder.exited:
            self.builder.jump(ops.UNREACHABLE)

    def rewrite(self, op: Op) -> Value | None:
        for arena in (arena for arena in self.arenas if arena.first is op):
            room = i64(_FIRST_BYTES)
            self.states[arena] = _State(self.allocate(arena, room), i64(0), room)
        if op.code is ops.TO_TOKEN:
            given = op.operands[0]
            return self.token(given) if given.type.is_pointer else self[given]
        if op.code is ops.FROM_TOKEN:
            return self.recover(op)
        if not self.is_token(op):
            return super().rewrite(op)
        if op.code is ops.SELECT:
            return self.emit(ops.SELECT, self[op.operands[0]], *map(self.token, op.operands[1:]))
        owner = self.arena_of.get(op)
        return self.carve(op, owner) if owner and _is_site(op) else None

    def recover(self, op: Op) -> Value | None:
        if not self.tokens.meanings[op]:  # the list is always empty
            self.builder.jump(ops.UNREACHABLE)
            return None
        token = self[op.operands[0]]
        if op.type.is_pointer:
            return token
        return self.tokens.fixed(op) or self.emit(ops.MUL, *self.in_units(op, token, True))

    def allocate(self, arena: _Arena, size: Value) -> Value:
        count = self.emit(ops.FLOORDIV, size, i64(arena.unit))
        return self.emit(ops.ALLOCATE, count, attr=arena.unit)

    def carve(self, site: Op, arena: _Arena) -> Value:
        """Take room for a new array from the end of the arena, and give its token."""
        builder, emit, old = self.builder, self.emit, self.states[arena]
        word = types.integer(8 * arena.unit, signed=False)
        size = emit(ops.MUL, (*self.operands(site), i64(1))[0], i64(site.attr))
        size = emit(ops.ADD, emit(ops.MIN, size, i64(_TOO_LARGE)), i64(ALIGNMENT - 1))
        used = emit(ops.ADD, old.used, emit(ops.AND, size, i64(-ALIGNMENT)))

        def words(end: Value) -> Value:
            return emit(ops.FLOORDIV, end, i64(arena.unit))

        def grow() -> Sequence[Value]:
            builder.append(ops.RARE)
            capacity = emit(
                ops.MIN, emit(ops.ADD, old.capacity, old.capacity), i64(MAX_ARRAY_BYTES)
            )
            capacity = emit(ops.MAX, capacity, used)
            start = self.allocate(arena, capacity)

            def copy(at: Value) -> None:
                loaded = emit(ops.LOAD, builder.address(old.start, at, arena.unit), type=word)
                emit(ops.STORE, builder.address(start, at, arena.unit), loaded)

            builder.count(i64(0), words(old.used), copy)
            return start, capacity

        def clear(at: Value) -> None:
            emit(ops.STORE, builder.address(start, at, arena.unit), const(word, 0))

        is_full = emit(ops.LT, old.capacity, used)
        start, capacity = builder.branch(is_full, grow, (old.start, old.capacity))
        if site.code is ops.LOCAL:
            builder.count(words(old.used), words(used), clear)
        self.states[arena] = _State(start, used, capacity)
        return old.used
