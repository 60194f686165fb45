"""Writes one function's operations. The values that jumps carry become phis."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from lanewise.abi.targets import GpuTarget
from lanewise.backends.gpu import may_regroup_sums, promotable_locals
from lanewise.backends.llvm.spelling import literal
from lanewise.backends.spirv import arithmetic, ordering, threads
from lanewise.backends.spirv.accesses import Accesses
from lanewise.backends.spirv.calls import spell
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Function, Op, Region, Value, Var, walk

REGION = "%region"  # the entry point sets it


def result_type(function: Function) -> str:
    returned = [op.operands for op in walk(function.body) if op.code is ops.RETURN]
    return spell(returned[0][0].type if returned and returned[0] else types.VOID)


class _Join(NamedTuple):
    """Where exits, or continues, go: its label, and each block that jumps there with its values."""

    label: str
    arrivals: list[tuple[str, list[str]]]


class Body:
    def __init__(
        self,
        accesses: Accesses,
        function: Function,
        symbols: dict[Function, str],
        target: GpuTarget,
    ) -> None:
        self.writer, self.accesses, self.symbols = accesses.writer, accesses, symbols
        self.names: dict[Value, str] = {}
        self.result = result_type(function)
        self._block = "%entry"
        self._joins: dict[tuple[Op, ops.Opcode], _Join] = {}
        self._opaque = ordering.find_reductions(function) if may_regroup_sums(target) else set()
        whole = promotable_locals(function.body)
        self._handlers: dict[ops.Opcode, Callable[..., str | None]] = {
            **dict.fromkeys(arithmetic.ALL_RULES, partial(arithmetic.emit, self.writer)),
            **{code: partial(rule, self.writer) for code, rule in threads.RULES.items()},
            ops.ADDRESS: accesses.address,
            ops.POINTER_BITS: accesses.pointer_bits,
            ops.TABLE: lambda op: accesses.table(op.attr),
            ops.LOCAL: lambda op: accesses.local(op.attr, whole.get(op, types.VOID)),
            ops.SHARED: lambda op, size: accesses.shared(op),
            ops.SHARED_REGION: lambda op: REGION,
            ops.LOAD: accesses.load,
            ops.STORE: accesses.store,
            ops.RARE: lambda op: None,
            ops.CALL: self._call,
            ops.IF: self._branch,
            ops.BLOCK: self._enclose,
            ops.LOOP: self._loop,
            **dict.fromkeys((ops.EXIT, ops.CONTINUE), self._jump),
            **dict.fromkeys((ops.RETURN, ops.UNREACHABLE), self._return),
        }

    def emit(self, region: Region) -> None:
        for op in region:
            operands = [
                literal(value.type, value.value) if isinstance(value, Const) else self.names[value]
                for value in op.operands
            ]
            for position, value in enumerate(op.operands):
                if (op, value) in self._opaque:
                    plain = operands[position]
                    operands[position] = ordering.make_opaque(self.writer, value.type, plain)
            if name := self._handlers[op.code](op, *operands):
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

    def _open(self, op: Op, code: ops.Opcode) -> _Join:
        join = self._joins[op, code] = _Join(self.writer.fresh(code.name), [])
        return join

    def _go(self, join: _Join, values: Sequence[str]) -> None:
        join.arrivals.append((self._block, list(values)))
        self.writer.do(f"br label {join.label}")

    def _jump(self, op: Op, *values: str) -> None:
        self._go(self._joins[op.attr, op.code], values)

    def _name(self, variables: Sequence[Var]) -> None:
        self.names.update({var: self.writer.fresh() for var in variables})

    def _phis(self, join: _Join, variables: Sequence[Var]) -> list[str]:
        return [
            f"  {self.names[var]} = phi {spell(var.type)} "
            + ", ".join(f"[{values[k]}, {block}]" for block, values in join.arrivals)
            for k, var in enumerate(variables)
        ]

    def _leave(self, op: Op) -> bool:
        """Go on after a construct, unless nothing does."""
        end = self._joins[op, ops.EXIT]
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
