"""What each `from_token` may give back, and which pointers must therefore be tokens too."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from lanewise.analysis.alignment import Alignments
from lanewise.analysis.flow import Flow
from lanewise.analysis.lifetimes import holder_of
from lanewise.analysis.points_to import PointsTo
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Module, Op, Value, Var, find, made_by, walk

# What the offset of each array in an arena is a multiple of.
ALIGNMENT = 8


def holder(pointer: Value) -> Value:
    """The pointer that another is an offset from, whatever its space."""
    pointer = holder_of(pointer)
    converted = made_by(pointer, ops.TO_GENERIC)
    return holder(converted.operands[0]) if converted else pointer


class Tokens:
    """Follows tokens through variables, and through the arrays in which lists keep them."""

    def __init__(self, module: Module) -> None:
        self.body, self.params = module.kernel.body, {*module.kernel.params}
        self.flow = Flow(self.body)
        self._points_to, self._stored = PointsTo(self.flow), defaultdict[Value, list[Value]](list)
        for store in find(self.body, ops.STORE):
            for root in self._points_to.of(store.operands[0]):
                self._stored[root].append(store.operands[1])
        # For each `from_token`: the values that carry its token, and those it may stand for.
        self.carriers: dict[Value, Sequence[Value]] = {}
        self.meanings: dict[Value, list[Value]] = {}
        for op in find(self.body, ops.FROM_TOKEN):
            self.carriers[op] = [*closure(op.operands, self._carried_from)]
            made = (made_by(value, ops.TO_TOKEN) for value in self.carriers[op])
            self.meanings[op] = [token.operands[0] for token in made if token]

    def _carried_from(self, value: Value) -> Iterable[Value]:
        if made_by(value, ops.TO_TOKEN):
            return ()
        if load := made_by(value, ops.LOAD):
            roots = self._points_to.of(load.operands[0])
            return [*load.operands, *(v for root in roots for v in self._stored[root])]
        if choice := made_by(value, ops.SELECT):
            return choice.operands[1:]
        origins = self.flow.origins(value)
        return (v for v in origins if v.type.is_pointer is value.type.is_pointer)

    def fixed(self, recovered: Value) -> Value | None:
        """The one constant or parameter that a `from_token` gives, if there is one."""
        reached = closure([recovered], lambda value: self.meanings.get(value, ()))
        match [value for value in reached if value not in self.meanings]:
            case [only] if isinstance(only, Const) or only in self.params:
                return only
        return None

    def sources(self, pointer: Value) -> list[Value]:
        """The holders whose pointers a holder may take."""
        found = self.meanings.get(pointer) or self.flow.origins(pointer)
        return [holder(v) for v in found if v.type.is_pointer and not isinstance(holder(v), Const)]

    def families(self) -> list[list[Value]]:
        """Group the holders that pass pointers to or from tokens, and those that they meet.

        The kernel's parameters are left out: they never move, so they may keep their own names.
        """
        values = (v for op in walk(self.body) for v in (op, *op.params, *op.results))
        every = [value for value in values if value.type.is_pointer and holder(value) is value]
        neighbours = defaultdict[Value, list[Value]](list)
        for value in every:
            for source in (s for s in self.sources(value) if s not in self.params):
                neighbours[value].append(source)
                neighbours[source].append(value)
        families: list[list[Value]] = []
        for seed in (value for value in every if value in self.meanings):
            if not any(seed in family for family in families):
                members = closure([seed], neighbours.__getitem__)
                families.append([value for value in every if value in members])
        return families

    def inputs(self, pointer: Value) -> Collection[Value]:
        """What a pointer is computed from, through tokens but not through other loads."""

        def earlier(value: Value) -> Iterable[Value]:
            if made_by(value, ops.LOAD):
                return ()
            return self.meanings.get(value) or self.flow.origins(value)

        return closure([pointer], earlier)

    def alignments(self, assumed: Iterable[Var]) -> Alignments:
        """What offsets are multiples of, if these parameters are multiples of `ALIGNMENT`.

        Where those are less aligned, an offset is as aligned as the least of them in its `inputs`.
        """
        units = dict.fromkeys(self.meanings, ALIGNMENT)
        starts = [param for param in self.params if param.type.is_pointer]
        given = dict.fromkeys([*starts, *assumed], ALIGNMENT)

        class Assuming(Alignments):
            def _transfer(self, op: Op) -> int:
                if op.code is ops.TO_GENERIC:
                    return self.of(op.operands[0])
                return units.get(op) or super()._transfer(op)

        while True:
            found = Assuming(self.body, given)
            lower = {op: min([units[op], *map(found.of, self.meanings[op])]) for op in units}
            if lower == units:
                return found
            units = lower
