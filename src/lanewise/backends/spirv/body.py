"""Writes one function's operations. The values that jumps carry become phis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from lanewise.abi.targets import GpuTarget
from lanewise.backends.gpu import may_regroup_sums, whole_locals
from lanewise.backends.llvm.spelling import literal
from lanewise.backends.spirv import arithmetic, ordering, threads
from lanewise.backends.spirv.accesses import Memory
from lanewise.backends.spirv.calls import spell
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Function, Op, Region, Value, Var, walk

REGION = "%region"  # the entry point sets it


def result_type(function: Function) -> str:
    returned = [op.operands for op in walk(function.body) if op.code is ops.RETURN]
    return spell(returned[0][0].type if returned and returned[0] else types.VOID)


@dataclass
class _Point:
    """Where exits, or continues, go: its label, and each block that jumps there with its values."""

    label: str
    arrivals: list[tuple[str, list[str]]] = field(default_factory=list)


class Body:
    def __init__(
        self, memory: Memory, function: Function, symbols: dict[Function, str], target: GpuTarget
    ) -> None:
        self.writer, self.memory, self.symbols = memory.writer, memory, symbols
        self.names: dict[Value, str] = {}
        self.result = result_type(function)
        self._block = "%entry"
        self._points: dict[tuple[Op, ops.Opcode], _Point] = {}
        self._hidden = ordering.carried(function) if may_regroup_sums(target) else set()
        whole = whole_locals(function.body)
        self._handlers: dict[ops.Opcode, Callable[..., str | None]] = {
            ops.ADDRESS: lambda op, *operands: memory.address(op, list(operands)),
            ops.POINTER_BITS: memory.pointer_bits,
            ops.TABLE: lambda op: memory.table(op.attr),
            ops.LOCAL: lambda op: memory.local(op.attr, whole.get(op, types.VOID)),
            ops.SHARED: lambda op, size: memory.shared(op),
            ops.SHARED_REGION: lambda op: REGION,
            ops.LOAD: memory.load,
            ops.STORE: memory.store,
            ops.RARE: lambda op: None,
            ops.CALL: self._call,
            ops.IF: self._branch,
            ops.BLOCK: self._enclose,
            ops.LOOP: self._loop,
            ops.EXIT: self._jump,
            ops.CONTINUE: self._jump,
            ops.RETURN: self._return,
            ops.UNREACHABLE: self._return,
        }

    def emit(self, region: Region) -> None:
        for op in region:
            operands = [
                literal(value.type, value.value) if isinstance(value, Const) else self.names[value]
                for value in op.operands
            ]
            for position, value in enumerate(op.operands):
                if (op, value) in self._hidden:
                    operands[position] = ordering.hide(self.writer, value.type, operands[position])
            name: str | None
            if op.code in arithmetic.CODES:
                name = arithmetic.emit(self.writer, op, operands)
            elif op.code in threads.RULES:
                name = threads.RULES[op.code](self.writer, op, *operands)
            else:
                name = self._handlers[op.code](op, *operands)
            if name:
                self.names[op] = name
            if op.regions and not self._leave(op):
                return

    def _call(self, op: Op, *operands: str) -> None:
        arguments = [(spell(v.type), name) for v, name in zip(op.operands, operands, strict=True)]
        found = self.writer.call(result_type(op.attr), self.symbols[op.attr], *arguments)
        self.names.update(dict.fromkeys(op.results, found))

    def _return(self, op: Op, value: str = "zeroinitializer") -> None:
        self.writer.do("ret void" if self.result == "void" else f"ret {self.result} {value}")

    def _place(self, label: str) -> None:
        self.writer.place(label)
        self._block = label

    def _open(self, op: Op, code: ops.Opcode) -> _Point:
        point = self._points[op, code] = _Point(self.writer.fresh(code.name))
        return point

    def _go(self, point: _Point, values: Sequence[str]) -> None:
        point.arrivals.append((self._block, list(values)))
        self.writer.do(f"br label {point.label}")

    def _jump(self, op: Op, *values: str) -> None:
        self._go(self._points[op.attr, op.code], values)

    def _name(self, variables: Sequence[Var]) -> None:
        self.names.update({var: self.writer.fresh() for var in variables})

    def _phis(self, point: _Point, variables: Sequence[Var]) -> list[str]:
        return [
            f"  {self.names[var]} = phi {spell(var.type)} "
            + ", ".join(f"[{values[k]}, {block}]" for block, values in point.arrivals)
            for k, var in enumerate(variables)
        ]

    def _leave(self, op: Op) -> bool:
        """Go on after a construct, unless nothing does."""
        end = self._points[op, ops.EXIT]
        if end.arrivals:
            self._place(end.label)
            self._name(op.results)
            self.writer.lines += self._phis(end, op.results)
        return bool(end.arrivals)

    def _enclose(self, op: Op) -> None:
        self._open(op, ops.EXIT)
        self.emit(op.regions[0])

    def _branch(self, op: Op, condition: str) -> None:
        self._open(op, ops.EXIT)
        labels = self.writer.fresh("then"), self.writer.fresh("else")
        self.writer.do(f"br i1 {condition}, label {labels[0]}, label {labels[1]}")
        for label, region in zip(labels, op.regions, strict=True):
            self._place(label)
            self.emit(region)

    def _loop(self, op: Op, *initial: str) -> None:
        head, lines = self._open(op, ops.CONTINUE), self.writer.lines
        self._go(head, initial)
        self._place(head.label)
        self._name(op.params)
        start = len(lines)
        self._enclose(op)
        lines[start:start] = self._phis(head, op.params)
