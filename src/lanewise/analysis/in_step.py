"""Tells whether two loops are at the same element in each round, though they may broadcast."""

from lanewise.analysis.access.numbering import Numbering
from lanewise.ir import ops
from lanewise.ir.loops import Counter
from lanewise.ir.nodes import Value, address_terms, i64, made_by


class InStep:
    """Compares addresses with those of one loop, which counts up from 0.

    A loop of one round has no use for strides, so its count is taken to be other than 1.
    """

    def __init__(self, counter: Counter, numbering: Numbering) -> None:
        self.counter, self.canonical = counter, numbering.canonical
        self.count = self.canonical(counter.stop)

    def is_in_order(self, pointer: Value, size: int) -> bool:
        """Whether an address in this loop goes through a packed array from its start."""
        induction = self.counter.induction
        return self._terms(pointer, induction) == [(induction, i64(size))]

    def _terms(self, pointer: Value, induction: Value) -> list[tuple[Value, Value]]:
        """The terms of an address, with this loop's counter for an induction variable."""
        return [
            (self.counter.induction, self._unstretched(step)) if at is induction else (at, step)
            for at, step in address_terms(pointer)
        ]

    def stride(self, pointer: Value, induction: Value, own: Value) -> Value | None:
        """The stride of an address in another loop, if it keeps up with one in this loop."""
        first, second = (made_by(address, ops.ADDRESS) for address in (pointer, own))
        if not (first and second and first.operands[0] is second.operands[0]):
            return None
        theirs, mine = self._terms(pointer, induction), self._terms(own, self.counter.induction)
        keys = [[[*map(self.canonical, term)] for term in terms] for terms in (theirs, mine)]
        strides = [step for at, step in theirs if at is self.counter.induction]
        return strides[0] if keys[0] == keys[1] and len(strides) == 1 else None

    def _unstretched(self, stride: Value) -> Value:
        choice = made_by(stride, ops.SELECT)
        is_plain = choice and self._is_false(choice.operands[0])
        return self._unstretched(choice.operands[2]) if choice and is_plain else stride

    def _is_false(self, test: Value) -> bool:
        if both := made_by(test, ops.AND):
            return any(map(self._is_false, both.operands))
        extent = _compared_with_one(test)
        return extent is not None and self._is_not_one(extent)

    def _is_not_one(self, extent: Value) -> bool:
        """Whether it is the count, or what the count and other extents broadcast to."""
        if self.canonical(extent) is self.count:
            return True
        choice = made_by(extent, ops.SELECT)
        if not choice or _compared_with_one(choice.operands[0]) is not choice.operands[2]:
            return False
        return any(map(self._is_not_one, choice.operands[1:]))


def _compared_with_one(test: Value) -> Value | None:
    equal = made_by(test, ops.EQ)
    return equal.operands[0] if equal and equal.operands[1] is i64(1) else None
