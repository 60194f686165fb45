"""Copies a function through the builder, so that every pass also folds what it exposes."""

from collections.abc import Callable, Container, Iterable, Sequence

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.loops import counter_of, precedes
from lanewise.ir.nodes import FALSE, Const, Function, Location, Module, Op, Region, Value, Var, walk
from lanewise.ir.types import Type


class Rewriter:
    """Copies operations, mapping old values to new ones. Subclasses override `rewrite`.

    A branch on a constant keeps only the arm that it takes.
    """

    def __init__(self, builder: Builder | None = None) -> None:
        self.builder = builder or Builder()
        self.emit = self.builder.emit
        self.values: dict[Value, Value] = {}
        self.targets: dict[Op, Op] = {}
        self.pinned: dict[Var, Value] = {}  # variables of constructs whose value is already known

    def run(self, module: Module) -> Module:
        self.copy_region(module.kernel.body)
        return module.with_body(self.builder.region)

    def copy_function(self, function: Function, params: list[Var]) -> Function:
        """Copy a function, with these parameters for its own, and leave the builder where it is."""
        copy, location = Function(function.name, params), self.builder.location
        self.bind(function.params, params)
        with self.builder.resumed(copy.body):
            self.copy_region(function.body)
        self.builder.location = location
        return copy

    def __getitem__(self, value: Value) -> Value:
        """What stands for an old value in the new function."""
        return self.values.get(value, value)

    def operands(self, op: Op) -> list[Value]:
        return [*map(self.values.get, op.operands, op.operands)]

    def type_of(self, result: Var) -> Type:
        return result.type

    def callee_of(self, op: Op) -> Function:
        """The function that the copy of a call or a collective names."""
        return op.attr  # type: ignore[no-any-return]

    def locate(self, op: Op) -> Location | None:
        return op.location

    def copy_region(self, region: Sequence[Op]) -> None:
        builder = self.builder
        for op in region:
            builder.location = self.locate(op)
            result = self.rewrite(op)
            if result is not None:
                self.values[op] = result
            if not op.code.pure and builder.closed:
                break

    def rewrite(self, op: Op) -> Value | None:
        """Emit what replaces `op`, and return its value if it has one."""
        return self.copy(op, self.operands(op))

    def copy(self, op: Op, operands: Sequence[Value]) -> Value | None:
        """Emit `op` again, on these operands."""
        builder, code = self.builder, op.code
        if code.pure:
            return builder.emit(code, *operands, type=op.type, attr=op.attr)
        if op.regions:
            self.copy_construct(op, operands)
        elif code.attribute == "target":
            builder.jump(code, self.targets[op.attr], *operands)
        elif code is ops.CHECK:
            builder.check(operands[0], op.attr, *operands[1:])
            if operands[0] is FALSE:
                builder.jump(ops.UNREACHABLE)
        elif code is ops.RANGE and op.results[0] in self.pinned:
            self.bind(op.results, [self.pinned[result] for result in op.results])
        elif op.results or code is ops.CALL:
            attr = self.callee_of(op) if code.attribute == "callee" else op.attr
            types = [*map(self.type_of, op.results)]
            self.adopt(op.results, builder.with_results(code, operands, types, attr))
        else:
            return builder.append(code, operands, op.type, op.attr)
        return None

    def recompute(
        self,
        value: Value,
        within: Container[Value] | None = None,
        known: dict[Value, Value] | None = None,
    ) -> Value:
        """Emit again the pure operations behind a value, or only those `within` some construct.

        `known` has values to use in place of old ones, and gains those that are made.
        """
        known = {} if known is None else known
        if value not in known and isinstance(value, Op) and (within is None or value in within):
            operands = (self.recompute(operand, within, known) for operand in value.operands)
            known[value] = self.emit(value.code, *operands, type=value.type, attr=value.attr)
        return known.get(value) or self[value]

    def bind(self, old: Sequence[Var], new: Sequence[Value]) -> None:
        self.values.update(zip(old, new, strict=True))

    def adopt(self, old: Sequence[Var], new: Sequence[Var]) -> None:
        """Bind variables to new ones, which take their names, unless their values are pinned."""
        for before, after in zip(old, new, strict=True):
            after.name = before.name
            self.values[before] = self.pinned.get(before, after)

    def pin_counter(self, loop: Op, index: Value | None = None, more: Value | None = None) -> None:
        """Have the next copy of a counted loop's region be one round; by default, the first."""
        if counter := counter_of(loop):
            start, stop, step = self.operands(counter.head)
            self.pinned[counter.induction] = index = index or start
            self.pinned[counter.more] = more or precedes(self.builder, index, stop, step)

    def copy_construct(self, op: Op, operands: Sequence[Value]) -> None:
        code, regions = op.code, op.regions
        if code is ops.IF and isinstance(operands[0], Const):
            code, regions, operands = ops.BLOCK, [regions[operands[0] is FALSE]], ()
        self.copy_as(code, op, regions, operands)

    def copy_as(
        self, code: ops.Opcode, op: Op, regions: Sequence[Region], operands: Sequence[Value]
    ) -> None:
        if code is ops.BLOCK and self._splice(op, regions[0]):
            return
        types = [self.type_of(result) for result in op.results]
        new = self.targets[op] = self.builder.construct(code, *operands, results=types)
        new.attr = op.attr if code is op.code else None
        self.adopt(op.params[: len(new.params)], new.params)
        self.adopt(op.results, new.results)
        for source, region in zip(regions, new.regions, strict=True):
            with self.builder.inside(region):
                self.copy_region(source)
        if new not in self.builder.exited:
            self.builder.jump(ops.UNREACHABLE)

    def _splice(self, op: Op, region: Region) -> bool:
        """Copy a region in line, if only its last operation names its construct."""
        *work, last = region
        if any(inner.attr is op for inner in walk(work)):
            return False
        self.copy_region(work if last.attr is op else region)
        if last.attr is op and not self.builder.closed:
            self.bind(op.results, self.operands(last))
        return True


Rule = Callable[[Rewriter, Op], Value | None]


def replace_ops(
    module: Module, chosen: Iterable[Op], rule: Rule, prologue: Builder | None = None
) -> Module:
    """Copy the kernel after a prologue, with `rule` to rewrite the chosen operations.

    With nothing to add or to rewrite, give back the module itself.
    """
    chosen = {*chosen}
    return _Replacer(chosen, rule, prologue).run(module) if chosen or prologue else module


class _Replacer(Rewriter):
    def __init__(self, chosen: set[Op], rule: Rule, builder: Builder | None) -> None:
        super().__init__(builder)
        self.chosen, self.rule = chosen, rule

    def rewrite(self, op: Op) -> Value | None:
        return self.rule(self, op) if op in self.chosen else self.copy(op, self.operands(op))
