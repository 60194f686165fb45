"""Where `barrier_fission` keeps the values that live across a barrier."""

from lanewise.analysis.ranges import Ranges
from lanewise.ir import ops, types
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Module, Value, Var, i64
from lanewise.ir.schedule import Tiling


class Slots:
    """Scratch memory for values: one element if the group shares the value, else one a thread."""

    def __init__(self, module: Module, tiling: Tiling) -> None:
        self.builder, self.ranges = Builder(), Ranges(module)
        self.threads = tiling.vectors * tiling.lanes
        self.rows: dict[Value, Value] = {}

    def held(self, value: Value) -> types.Type:
        narrows = value.type is types.I64 and types.I32.holds(*self.ranges.of(value))
        return types.I32 if narrows or value.type is types.BOOL else value.type

    def address(self, builder: Builder, value: Value, thread: Value | None) -> Value:
        size = self.held(value).size
        if value not in self.rows:
            self.rows[value] = self.builder.emit(
                ops.SCRATCH, attr=size * (self.threads if thread else 1)
            )
        return builder.address(self.rows[value], thread or i64(0), size)

    def share(self, var: Var, value: Value) -> None:
        if var in self.rows and self.held(var) is self.held(value):
            self.rows[value] = self.rows[var]

    def shares(self, var: Var, value: Value) -> bool:
        return var in self.rows and self.rows.get(value) is self.rows[var]

    def load(self, builder: Builder, value: Value, thread: Value | None) -> Value:
        loaded = builder.emit(ops.LOAD, self.address(builder, value, thread), type=self.held(value))
        return builder.convert(loaded, value.type)

    def store(self, builder: Builder, value: Value, thread: Value | None, new: Value) -> None:
        builder.emit(
            ops.STORE, self.address(builder, value, thread), builder.convert(new, self.held(value))
        )
