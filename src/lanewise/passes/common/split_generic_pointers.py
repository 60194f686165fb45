"""Replace each generic pointer with a flag and a pointer for every space that it may be in.

Code that accesses one is copied for each space, behind a test of the flag: a whole loop if it is
small, or else a run of operations, so that an update stays in one piece. In each copy, whatever was
merged along with the pointer has the value that it came with from that space, if there is only
one. So a view of an argument has its own address and strides there, as if nothing had been merged.
"""

from collections.abc import Iterator, Sequence
from functools import cache

from lanewise.analysis.flow import Flow, defined_in
from lanewise.analysis.lifetimes import holder_of
from lanewise.analysis.uses import closure
from lanewise.errors import CompileError
from lanewise.ir import ops
from lanewise.ir.nodes import (
    FALSE,
    Module,
    Op,
    Region,
    Value,
    Var,
    const,
    find,
    made_by,
    receivers,
    walk,
)
from lanewise.ir.types import BOOL, GENERIC, GLOBAL, I64, PRIVATE, SHARED, VOID, Type
from lanewise.passes.utils.splitting import Splitter
from lanewise.support.diagnostics import report

# The most operations that are copied together. Within a copy it is a quarter of that, and so on.
_MAX_COPIED = 800


def split_generic_pointers(module: Module) -> Module:
    every = module.operations()
    if not any(value.type is GENERIC for op in every for value in op.operands):
        return module
    for op in walk(module.kernel.body):
        if op.code.attribute == "callee":
            if any(
                v.type is GENERIC for inner in (op, *walk(op.attr.body)) for v in inner.operands
            ):
                complaint = "this operator uses an array that may be in two kinds of memory"
                raise CompileError(report(complaint, op.location, "Give it a copy of the array."))
    return _Splitter(module).run(module)


def _pure_operands(value: Value) -> Sequence[Value]:
    is_through = isinstance(value, Op) and value.code.pure and not _is_choice(value)
    return value.operands if is_through else ()  # type: ignore[attr-defined]


def _is_choice(value: Value) -> bool:
    return value.type is GENERIC and made_by(value, ops.SELECT) is not None


def _accessed(op: Op) -> list[Value]:
    """The holders of the generic pointers that an operation follows."""
    if op.code.pure or receivers(op):
        return []
    return [holder_of(value) for value in op.operands if value.type is GENERIC]


class _Splitter(Splitter):
    """The parts of a merged pointer are its flag and its pointer for each space in turn."""

    def __init__(self, module: Module) -> None:
        super().__init__()
        self.flow = Flow(module.kernel.body)
        self.spaces, self.defined_in = cache(self._spaces), cache(defined_in)
        self.chosen: dict[Value, Type] = {}  # the space of each holder that is being tested
        # For a merged pointer in one space, the new value of itself and of what came with it.
        self.companions: dict[tuple[Value, Type], dict[Value, Value]] = {}

    def _spaces(self, pointer: Value) -> list[Type]:
        def earlier(value: Value) -> Iterator[Value]:
            origins = self.flow.origins(value) if value.type is GENERIC else ()
            return (origin for origin in origins if origin.type.is_pointer)

        found = {value.type for value in closure([pointer], earlier)}
        return [space for space in (GLOBAL, SHARED, PRIVATE) if space in found]

    def possible(self, pointer: Value) -> list[Type]:
        holder = holder_of(pointer)
        return [self.chosen[holder]] if holder in self.chosen else self.spaces(holder)

    def part_types(self, merged: Value) -> Sequence[Type]:
        if merged.type is not GENERIC:
            return ()
        return [type_ for space in self.spaces(merged) for type_ in (BOOL, space)] or [BOOL]

    def parts_for(self, merged: Value, source: Value) -> Sequence[Value]:
        pairs = ((self.flag(source, s), self.pointer(source, s)) for s in self.spaces(merged))
        return [part for pair in pairs for part in pair] or [FALSE]

    def flag(self, pointer: Value, space: Type) -> Value:
        spaces = self.possible(pointer)
        if space not in spaces or len(spaces) == 1:
            return const(BOOL, space in spaces)
        return self.parts[holder_of(pointer)][2 * spaces.index(space)]

    def pointer(self, pointer: Value, space: Type) -> Value:
        """What a generic pointer is where it is in this space."""
        holder = holder_of(pointer)
        if space not in self.possible(holder):
            return const(space, 0)
        known = dict(self.companions.get((holder, space), {}))
        if converted := made_by(holder, ops.TO_GENERIC):
            known[holder] = self.given(converted.operands[0], {})
        elif holder not in known:
            known[holder] = self.parts[holder][2 * self.spaces(holder).index(space) + 1]
        return self.given(pointer, known)

    def given(self, value: Value, known: dict[Value, Value]) -> Value:
        """Compute a value here, from these new values of some that it depends on."""
        if value in known or not _pure_operands(value) or not isinstance(value, Op):
            return known.get(value) or self[value]
        operands = [self.given(operand, known) for operand in value.operands]
        type_ = operands[0].type if value.code is ops.ADDRESS else value.type
        known[value] = self.emit(value.code, *operands, type=type_, attr=value.attr)
        return known[value]

    def find_companions(self, construct: Op) -> None:
        for variables in (construct.params, construct.results):
            for merged in (var for var in variables if var.type is GENERIC):
                for space in self.spaces(merged):
                    along = (var for var in variables if var is merged or var.type is I64)
                    found = ((v, self.only_value(construct, merged, v, space)) for v in along)
                    self.companions[merged, space] = {v: value for v, value in found if value}

    def only_value(self, construct: Op, merged: Value, var: Value, space: Type) -> Value | None:
        """The one value from outside a construct that `var` has when `merged` is in a space."""
        inside = self.defined_in(construct) | {*construct.results}

        def earlier(pair: tuple[Value, Value]) -> list[tuple[Value, Value]]:
            sources = zip(*map(self.flow.origins, pair), strict=True) if are_merged(pair) else ()
            return [
                (pointer if value is pointer else holder_of(pointer), value)
                for pointer, value in sources
                if space in self.possible(pointer)
            ]

        def are_merged(pair: tuple[Value, Value]) -> bool:
            pointer, value = pair
            if not (isinstance(pointer, Var) and pointer.owner and pointer in inside):
                return False
            owner = pointer.owner
            return value in (owner.params if pointer in owner.params else owner.results)

        found = set[Value]()
        for pointer, value in closure([(merged, var)], earlier):
            if are_merged((pointer, value)):
                continue
            leaves = (item for item in closure([value], _pure_operands) if not _pure_operands(item))
            if not inside.isdisjoint(leaves):
                return None
            known = {} if pointer in inside else self.companions.get((pointer, space), {})
            is_pointer = value.type is GENERIC
            found.add(self.pointer(value, space) if is_pointer else self.given(value, {**known}))
        return found.pop() if len(found) == 1 else None

    def copy_construct(self, op: Op, operands: Sequence[Value]) -> None:
        self.find_companions(op)
        super().copy_construct(op, operands)

    def rewrite(self, op: Op) -> Value | None:
        if op.type is GENERIC and op.code.pure and op.code is not ops.SELECT:
            return None  # it is computed where it is used
        if not _accessed(op):
            return super().rewrite(op)
        operands = [
            self.pointer(v, (*self.possible(v), PRIVATE)[0]) if v.type is GENERIC else self[v]
            for v in op.operands
        ]
        if op.code is ops.OVERLAP and operands[0].type is not operands[3].type:
            return FALSE
        return self.copy(op, operands)

    def copy_region(self, region: Sequence[Op]) -> None:
        at = 0
        while at < len(region) and not self.builder.closed:
            is_guard = at > 0 and region[at - 1].code is ops.RANGE
            holder = None if is_guard else next(self.undecided(region[at]), None)
            if holder and (run := self.run_from(region[at:], holder)):
                self.builder.location = run[0].location
                self.copy_for_each_space(run, holder)
                at += len(run)
            else:
                super().copy_region(region[at : at + 1])
                at += 1

    def undecided(self, op: Op) -> Iterator[Value]:
        """The holders from outside an operation that it accesses, whose space is not known."""
        for holder in (holder for inner in walk([op]) for holder in _accessed(inner)):
            if len(self.possible(holder)) > 1 and holder not in self.defined_in(op):
                yield holder

    def run_from(self, rest: Sequence[Op], holder: Value) -> Region:
        """The operations to copy together: none, if the first is a construct to look inside."""
        room, end = _MAX_COPIED >> 2 * len(self.chosen), 0 if rest[0].regions else 1
        for position, op in enumerate(rest):
            inside, is_loop = [*walk([op])], op.code is ops.LOOP
            room -= len(inside)
            if room < 0 or any(inner.code.effect == "convergent" for inner in inside):
                break
            if is_loop and position == 0:
                return [op]
            if op.code.effect == "jump" or find([op], ops.LOOP, ops.LOCAL, ops.ALLOCATE):
                break
            end = position + 1 if holder in self.undecided(op) else end
        return [*rest[:end]]

    def copy_for_each_space(self, run: Region, holder: Value) -> None:
        made = [
            v for op in run if not op.code.pure for v in (op, *op.results) if v.type is not VOID
        ]
        parts = self.test(run, holder, self.spaces(holder), made)
        if self.builder.closed:
            return
        self.bind(made, parts)
        for op in run:
            if op.code.pure:
                super().copy_region([op])
            elif op.regions:
                self.find_companions(op)

    def test(
        self, run: Region, holder: Value, spaces: list[Type], made: list[Value]
    ) -> Sequence[Value]:
        """Branch to a copy of the run for each space, and give the parts of what it has made."""
        builder, (space, *rest) = self.builder, spaces
        if not rest:
            return self.copy_in(run, holder, space, made)
        types = [type_ for value in made for type_ in self.part_types(value) or [value.type]]
        branch = builder.construct(ops.IF, self.flag(holder, space), results=types)
        for arm, among in zip(branch.regions, ([space], rest), strict=True):
            with builder.inside(arm):
                parts = self.test(run, holder, among, made)
                if not builder.closed:
                    builder.jump(ops.EXIT, branch, *parts)
        if branch not in builder.exited:
            builder.jump(ops.UNREACHABLE)
        return branch.results

    def copy_in(self, run: Region, holder: Value, space: Type, made: list[Value]) -> list[Value]:
        known = self.companions.get((holder, space), {})
        before = {var: self[var] for var in known if var is not holder}
        self.values.update((var, known[var]) for var in before)
        self.chosen[holder] = space
        self.copy_region(run)
        parts = [] if self.builder.closed else [p for v in made for p in self.handed(v, v)]
        del self.chosen[holder]
        self.values.update(before)
        return parts
