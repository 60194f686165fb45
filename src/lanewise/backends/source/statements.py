"""Writes a function's body as C statements.

A value is a constant, unless its one use is near enough to take it in line. A loop's parameters
and a construct's results are variables, which the jumps assign.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise

from lanewise.analysis.alignment import Alignments
from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo
from lanewise.analysis.ranges import Ranges
from lanewise.backends.gpu import is_ordered_step, promotable_locals
from lanewise.backends.source.accesses import Accesses
from lanewise.backends.source.exits import Exits, Join
from lanewise.backends.source.expressions import Expressions, bare, call, cast
from lanewise.backends.source.spelling import assigned_name, line_directive, literal
from lanewise.backends.source.unit import SourceUnit
from lanewise.backends.source.unrolling import should_unroll
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Location, Module, Op, Region, Value, Var, receivers, walk
from lanewise.ir.types import PRIVATE, SHARED, VOID

# An expression longer than this gets a name, which also keeps brackets from nesting too deeply.
_LONGEST_INLINE = 60


class Body:
    """Writes `module.kernel`, which may be any function. `alignments` is by parameter number."""

    def __init__(self, unit: SourceUnit, module: Module, alignments: Mapping[int, int]) -> None:
        self.unit, self.body = unit, module.kernel.body
        self.flow, self.exits = Flow(self.body), Exits(self.body)
        self.expressions = Expressions(unit, Ranges(module, self.flow))
        known = {module.kernel.params[number]: size for number, size in alignments.items()}
        self.accesses = Accesses(unit, PointsTo(self.flow), Alignments(self.body, known), self.text)
        self.texts: dict[Value, str] = {p: unit.names.fresh(p.name) for p in module.kernel.params}
        self.uses, self.escaping = _count_uses(self.body)
        self.promoted = promotable_locals(self.body)
        self.flags = {target: unit.names.fresh(target[1].name) for target in self.exits.flagged}
        self.storage: list[str] = []
        self.lines: list[str] = []
        self.depth, self.around = 1, list[Op]()
        self.location: Location | None = None
        self.hint = ""  # the user's name for the value that is being written
        self.numbered: tuple[str, int] | None = None  # what the compiler takes the next line for

    def write(self) -> list[str]:
        self.region(self.body)
        return [*(f"    {line};" for line in self.storage), *self.lines]

    def text(self, value: Value) -> str:
        if isinstance(value, Const):
            return literal(self.unit.dialect, value.type, value.value)
        if isinstance(value, Op) and value.code is ops.ADDRESS:
            return self.accesses.pointer(value)
        return self.texts[value]

    def line(self, text: str) -> None:
        where = self.location and (self.location.file, self.location.line)
        if self.location and where != self.numbered and not text.startswith("}"):
            self.lines.append(line_directive(self.location))
            self.numbered = where
        self.lines.append("    " * self.depth + text)
        self.numbered = self.numbered and (self.numbered[0], self.numbered[1] + 1)

    @contextmanager
    def braces(self, opening: str, closing: str = "}") -> Iterator[None]:
        self.line(f"{opening} {{".lstrip())
        self.depth += 1
        yield
        self.depth -= 1
        self.line(closing)

    def name(self, value: Value, text: str) -> None:
        name = self.texts[value] = self.unit.names.fresh(self.hint)
        self.line(f"{self.unit.type(value.type)} const {name} = {bare(text)};")

    def region(self, region: Region) -> None:
        for op, following in pairwise([*region, None]):
            assert op is not None
            self.location = op.location or self.location
            is_last = following is None or following.location != op.location
            self.hint = assigned_name(op.location) if is_last else ""
            if op.code.pure:
                self.pure(op)
            elif op.regions:
                self.construct(op)
            elif op.code.effect == "jump":
                self.jump(op)
            elif op.code in (ops.LOCAL, ops.SHARED):
                self.declare(op)
            elif op.code is not ops.RARE:
                self.effect(op)

    def pure(self, op: Op) -> None:
        if op.code is ops.ADDRESS:  # written at each use
            return
        text = self.expressions.write(op, [*map(self.text, op.operands)])
        # Even a thread's number is read only once: Intel's compiler has lost stores otherwise.
        is_shared = self.uses[op] > 1 or op in self.escaping
        if self.hint or is_shared or len(text) > _LONGEST_INLINE:
            self.name(op, text)
        else:
            self.texts[op] = text

    def declare(self, op: Op) -> None:
        name = self.texts[op] = self.unit.names.fresh(assigned_name(op.location) or op.code.name)
        if op in self.promoted:
            self.storage.append(f"{self.unit.type(self.promoted[op])} {name}")
            return
        size = op.attr if op.code is ops.LOCAL else op.operands[0].value  # type: ignore[attr-defined]
        space = PRIVATE if op.code is ops.LOCAL else SHARED
        self.storage.append(self.unit.dialect.storage[space].format(name=name, size=max(size, 1)))

    def effect(self, op: Op) -> None:
        text, result = self.action(op), op.results[0] if op.results else op
        if result.type is VOID or not self.uses[result]:
            self.line(f"{bare(text)};")
        else:
            self.name(result, text)

    def action(self, op: Op) -> str:
        code = op.code
        if code in (ops.LOAD, ops.STORE) and op.operands[0] in self.promoted:
            return " = ".join(bare(self.text(value)) for value in op.operands)
        if code is ops.LOAD:
            return self.accesses.load(op)
        if code is ops.STORE:
            return self.accesses.store(op)
        if code is ops.POINTER_BITS:
            return f"(i64)(u64)({self.text(op.operands[0])})"
        if code in ops.ATOMIC_ACCESSES:
            return self.accesses.atomic(op, is_read=self.uses[op] > 0)
        operands = [*map(self.text, op.operands)]
        if code is ops.CALL:
            return call(self.unit.functions[op.attr], operands)
        if code is ops.NATIVE:  # on lines of its own, since it may end in a comment
            self.numbered = None
            snippet = op.attr.format(*(f"({bare(text)})" for text in operands))
            return cast(self.unit.type(op.type), f"({snippet}\n{'    ' * self.depth})")
        key = [code, *filter(None, [op.attr]), *(value.type for value in op.operands[:1])]
        return self.expressions.intrinsic(key, operands)

    def variables(self, variables: Sequence[Var], values: Sequence[Value] = ()) -> None:
        for position, var in enumerate(variables):
            name = self.texts[var] = self.unit.names.fresh(var.name)
            start = f" = {bare(self.text(values[position]))}" if values else ""
            self.line(f"{self.unit.type(var.type)} {name}{start};")

    def construct(self, op: Op) -> None:
        self.variables(op.results)
        if op not in self.exits.breakable:
            self.arms(op)
            return
        if op.code is ops.LOOP:
            self.variables(op.params, op.operands)
            if pragmas := [*self.pragmas(op)]:
                self.lines += pragmas
                self.location, self.numbered = None, None
        self.around.append(op)
        with self.braces("for (;;)") if op.code is ops.LOOP else self.braces("do", "} while (0);"):
            for code in (ops.EXIT, ops.CONTINUE):
                if (op, code) in self.flags:
                    self.line(f"bool {self.flags[op, code]} = false;")
            self.arms(op)
        self.around.pop()
        for target in self.exits.crossed[op]:
            self.line(f"if ({self.flags[target]}) {self.step_towards(target)};")

    def pragmas(self, loop: Op) -> Iterator[str]:
        if self.unit.dialect.in_order and any(map(is_ordered_step, walk(loop.regions[0]))):
            yield self.unit.dialect.in_order
        if should_unroll(loop, self.accesses.points_to):
            yield "#pragma unroll"

    def arms(self, op: Op) -> None:
        if op.code is not ops.IF:
            self.region(op.regions[0])
            return
        condition, (yes, no) = self.text(op.operands[0]), op.regions
        if self.is_empty(yes):
            condition, yes, no = f"!{condition}", no, yes
        if any(inner.code is ops.RARE for inner in yes):
            condition = (self.unit.intrinsic(ops.RARE) or "{0}").format(bare(condition))
        with self.braces(f"if ({bare(condition)})"):
            self.region(yes)
            if not self.is_empty(no):
                self.lines.append("    " * (self.depth - 1) + "} else {")
                self.numbered = None
                self.region(no)

    def is_empty(self, region: Region) -> bool:
        return len(region) == 1 and region[0] in self.exits.fallthroughs and not region[0].operands

    def step_towards(self, target: Join) -> str:
        return "continue" if target == (self.around[-1], ops.CONTINUE) else "break"

    def jump(self, op: Op) -> None:
        if op.code.attribute != "target":
            if op.operands or op is not self.body[-1]:
                self.line(" ".join(["return", *(bare(self.text(v)) for v in op.operands)]) + ";")
            return
        self.assign(receivers(op), op.operands)
        if op in self.exits.fallthroughs:
            return
        if self.exits.returns(op):
            self.line("return;")
            return
        if op.attr is not self.around[-1]:
            self.line(f"{self.flags[op.attr, op.code]} = true;")
        self.line(f"{self.step_towards((op.attr, op.code))};")

    def assign(self, variables: Sequence[Var], values: Sequence[Value]) -> None:
        """Write a parallel copy. A value that reads an earlier destination is saved first."""
        pairs = zip(variables, map(self.text, values), strict=True)
        moves = [(self.texts[var], text, var) for var, text in pairs if self.texts[var] != text]
        for position, (name, text, var) in enumerate(moves):
            if any(earlier in text for earlier, _, _ in moves[:position]):
                saved = self.unit.names.fresh("next")
                self.line(f"{self.unit.type(var.type)} const {saved} = {bare(text)};")
                moves[position] = (name, saved, var)
        for name, text, _ in moves:
            self.line(f"{name} = {bare(text)};")


def _count_uses(body: Region) -> tuple[Counter[Value], set[Value]]:
    """How often each value is written out, and those that are used outside their own region."""
    uses, escaping, homes = Counter[Value](), set[Value](), dict[Value, int]()

    def note(values: Sequence[Value], region: Region) -> None:
        for value in values:
            uses[value] += 1
            if homes.get(value) != id(region):
                escaping.add(value)
            if isinstance(value, Op) and value.code is ops.ADDRESS:
                note(value.operands, region)

    def visit(region: Region) -> None:
        for op in region:
            homes[op] = id(region)
            if op.code is not ops.ADDRESS:  # a snippet may name an operand any number of times
                note([*op.operands] * (1 + (op.code is ops.NATIVE)), region)
            for arm in op.regions:
                visit(arm)

    visit(body)
    return uses, escaping
