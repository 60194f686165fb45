"""Lower exits to what C has without `goto`, which Metal lacks.

A jump in tail position needs no statement. Otherwise its target is a loop, or is wrapped in
`do { } while (0)`, and the jump is a `break` or a `continue`. To cross other such statements on the
way, it sets a flag, which is tested after each.
"""

from collections import defaultdict
from typing import TypeAlias

from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region

Join: TypeAlias = tuple[Op, ops.Opcode]


class Exits:
    def __init__(self, body: Region) -> None:
        self.fallthroughs: set[Op] = set()  # the jumps that fall through to their targets
        self.returning: set[Op] = set()  # the constructs that only a bare `return` follows
        self.breakable: set[Op] = set()
        self.flagged: dict[Join, None] = {}
        # For each breakable construct, the targets that a flag may be asking for after it.
        self.crossed: dict[Op, dict[Join, None]] = defaultdict(dict)
        if len(body) > 1 and body[-1].code is ops.RETURN and not body[-1].operands:
            self.returning.add(body[-2])
        self._find_fallthroughs(body, frozenset())
        self._find_crossings(body, [])

    def _find_fallthroughs(self, region: Region, tails: frozenset[Join]) -> None:
        *before, last = region
        if (last.attr, last.code) in tails:
            self.fallthroughs.add(last)
        elif last.code is ops.EXIT and last.attr not in self.returning:
            self.breakable.add(last.attr)
        for op in before:
            if op.code is ops.LOOP:
                self.breakable.add(op)
                inner = frozenset({(op, ops.CONTINUE)})
            else:
                falls_on = op is before[-1] and last in self.fallthroughs and not last.operands
                inner = (tails if falls_on else frozenset()) | {(op, ops.EXIT)}
            for arm in op.regions:
                self._find_fallthroughs(arm, inner)

    def _find_crossings(self, region: Region, around: list[Op]) -> None:
        for op in region:
            for arm in op.regions:
                self._find_crossings(arm, [*around, op] if op in self.breakable else around)
        last = region[-1]
        if last.code.attribute != "target" or last in self.fallthroughs or self.returns(last):
            return
        join = (last.attr, last.code)
        for crossed in around[around.index(last.attr) + 1 :]:
            self.flagged[join] = self.crossed[crossed][join] = None

    def returns(self, jump: Op) -> bool:
        return jump.code is ops.EXIT and jump.attr in self.returning
