"""The range of every integer and bool, for the threads that reach it.

Conditions and passed checks narrow their operands for the code that they dominate. A loop is
widened until it is stable, then tightened once, and a total that moves by a bounded step is
bounded by the number of rounds.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from lanewise.analysis.flow import Flow
from lanewise.analysis.intervals import EITHER, NO, TRANSFER, YES, Interval, hull, negate
from lanewise.ir import ops
from lanewise.ir.loops import counter_of, loop_variables, range_of
from lanewise.ir.nodes import FALSE, TRUE, Const, Module, Op, Region, Value, Var, made_by
from lanewise.ir.overflow import is_overflow_check
from lanewise.ir.types import BOOL, I32

# Widening stops at these magnitudes, chosen so that what can be narrowed to 32 bits still can.
_THRESHOLDS = (2**30, 2**31 - 1, 2**50)
# No thread runs this many rounds, of all its loops together: it would take months.
_ENDLESS = 2**54
_MAX_TRACE = 48
_TESTS = ops.COMPARISONS.union(ops.TESTED)

# What holds at a point: narrower ranges of values, pairs (a, b) for which a < b, and the tests for
# overflow (code, a, b) that have passed.
Known = dict[Any, Any]
Intervals = dict[Value, Interval]


def _full(value: Value) -> Interval:
    return value.type.low, value.type.high


def _is_whole(value: Value) -> bool:
    return value.type.kind in "biu"


def _meet(a: Interval, b: Interval) -> Interval:
    """Intersect two ranges. If that is empty the code cannot be reached, and `b` will do."""
    low, high = max(a[0], b[0]), min(a[1], b[1])
    return (low, high) if low <= high else b


def _repeated(step: Interval, times: int) -> Interval:
    return min(step[0], 0) * times, max(step[1], 0) * times


def _widen(old: Interval, new: Interval, limit: Interval) -> Interval:
    low, high = old
    if new[0] < low:
        low = next((t for t in (0, *(-t - 1 for t in _THRESHOLDS)) if t <= new[0]), limit[0])
    if new[1] > high:
        high = next((t for t in _THRESHOLDS if t >= new[1]), limit[1])
    return max(low, limit[0]), min(high, limit[1])


class _Defined(Intervals):
    """Ranges at definitions. A constant has its value, and what is not listed may be anything."""

    def __missing__(self, value: Value) -> Interval:
        if isinstance(value, Const) and not value.type.is_float:
            return self.setdefault(value, (value.value, value.value))
        return self.setdefault(value, _full(value))


class Ranges:
    def __init__(self, module: Module, flow: Flow | None = None) -> None:
        self.module, self.flow = module, flow or Flow(module.kernel.body)
        self._defined = _Defined((p, p.bounds) for p in module.kernel.params if p.bounds)
        self._seen: dict[Op, list[Interval]] = {}
        self.exact: set[Op] = set()  # the operations that cannot wrap, a `range`'s step included
        self.rounds: dict[Op, int] = {}  # how many times each loop can repeat
        self._known: Known = {}
        self._arrivals: dict[tuple[Op, ops.Opcode], list[tuple[list[Interval], Known]]] = {}
        self._widened: dict[Op, list[Interval]] = {}
        self.drift: Intervals = {}  # how far a loop can move a total
        self._pace: Intervals = {}  # and how far any one round inside it can
        self._region(module.kernel.body, final=True)

    def of(self, value: Value) -> Interval:
        """The range of a value where it is defined."""
        return self._defined[value]

    def operands(self, op: Op) -> list[Interval]:
        """The ranges of an operation's operands, where it uses them."""
        return self._seen.get(op) or [*map(self.of, op.operands)]

    def _now(self, value: Value) -> Interval:
        return self._known.get(value) or self._defined[value]

    def _region(self, region: Region, final: bool) -> None:
        for op in region:
            code = op.code
            if code is ops.IF or code is ops.CHECK:
                truth = self._truth(op.operands[0])
                if truth == EITHER and is_overflow_check(op) and self._is_implied(op.operands[0]):
                    truth = YES
                self._seen[op] = [truth]
                if code is ops.CHECK:
                    self._assume(op.operands[0], True)
                elif not self._branch(op, truth, final):
                    return
            elif op.regions:
                if not (self._loop if code is ops.LOOP else self._block)(op, final):
                    return
            elif code.attribute == "target":
                arrival = ([*map(self._now, op.operands)], self._known)
                self._arrivals.setdefault((op.attr, code), []).append(arrival)
            elif code is ops.RANGE:
                self._range(op)
            elif _is_whole(op):
                self._seen[op] = operands = [*map(self._now, op.operands)]
                result = self._transfer(op, operands)
                if result and code in ops.FITS and (ops.FITS[code], *op.operands) in self._known:
                    result = _meet(result, _full(op))
                if result is not None and op.type.holds(*result):
                    self.exact.add(op)
                    self._defined[op] = result
                else:
                    self.exact.discard(op)
                    self._defined[op] = _full(op)
            elif code is ops.CONVERT or code is ops.ADDRESS or code is ops.ALLOCATE:
                self._seen[op] = [*map(self._now, op.operands)]

    def _range(self, head: Op) -> None:
        """Find whether a range may have another item. That it must have one is never claimed."""
        self._seen[head] = [*map(self._now, head.operands)]
        ends = self._in_order(head)
        is_empty = ends is not None and TRANSFER[ops.LT](*map(self._now, ends)) == NO
        self._defined[head.results[1]] = NO if is_empty else EITHER

    def _in_order(self, head: Op) -> tuple[Value, Value] | None:
        """A range's index and its stop, the lower first, if its direction is known."""
        index, stop, (low, high) = head.results[0], head.operands[1], self._seen[head][2]
        return (index, stop) if low >= 0 else (stop, index) if high <= 0 else None

    def _transfer(self, op: Op, operands: list[Interval]) -> Interval | None:
        code, module = op.code, self.module
        if code in TRANSFER and _is_whole(op.operands[-1]):
            if code in (ops.LT, ops.LE, ops.NE) or (code is ops.WITHIN and operands[0][0] >= 0):
                if tuple(op.operands) in self._known:
                    return YES
            return TRANSFER[code](*operands)
        group = module.group or (1,) * module.rank
        match code:
            case ops.NOT if op.type is BOOL:
                return negate(operands[0])
            case ops.INDEX | ops.GROUP_ID:
                return 0, module.grid_limit - 2
            case ops.GRID_SIZE | ops.ROW_LENGTH:
                return 1, module.grid_limit - 1
            case ops.THREAD:
                return 0, group[op.attr] - 1
            case ops.WARP_ID:
                return 0, math.prod(group) - 1
            case ops.LANE:
                return 0, op.attr - 1
            case ops.HARDWARE if op.attr.startswith("thread"):
                return 0, math.prod(group) - 1
            case ops.HARDWARE:  # only a launch without groups has surplus threads
                return 0, min(module.grid_limit - 1 if module.group else I32.high, I32.high)
            case ops.SHUFFLE | ops.WARP_FIRST:  # another lane's value, so not as narrowed here
                return self.of(op.operands[0])
        return None

    def _truth(self, condition: Value) -> Interval:
        """A condition's range here, which facts from after its definition may have settled."""
        truth = self._now(condition)
        if truth == EITHER and isinstance(condition, Op) and condition.code in _TESTS:
            return self._transfer(condition, [*map(self._now, condition.operands)]) or EITHER
        return truth

    def _is_implied(self, condition: Value) -> bool:
        """Whether `a or b` holds since `a` does wherever `b` does not, as a speculated check is."""
        either = made_by(condition, ops.OR)
        if either is None:
            return self._truth(condition) == YES
        before, self._known = self._known, dict(self._known)
        self._assume(either.operands[1], False)
        holds = self._is_implied(either.operands[0])
        self._known = before
        return holds

    def _narrow(self, value: Value, low: int, high: int) -> None:
        least, most = self._now(value)
        if low <= most and least <= high and low <= high and not isinstance(value, Const):
            self._known[value] = (low if low > least else least), (high if high < most else most)

    def _assume(self, condition: Value, holds: bool) -> None:
        if isinstance(condition, Const) or condition in self._known:
            return
        self._known[condition] = YES if holds else NO
        if head := range_of(condition):
            self._assume_item(head, holds)
        elif isinstance(condition, Var):
            self._assume_short_circuit(condition, holds)
        if not isinstance(condition, Op) or not condition.operands:
            return
        code, a, b = condition.code, condition.operands[0], condition.operands[-1]
        if code is ops.NOT:
            self._assume(a, not holds)
        elif code is (ops.AND if holds else ops.OR):
            self._assume(a, holds)
            self._assume(b, holds)
        elif code in ops.COMPARISONS and a.type.is_int:
            self._assume_order(code, a, b, holds)
        elif code in ops.TESTED and holds:
            self._known[code, a, b] = True

    def _assume_item(self, head: Op, holds: bool) -> None:
        if ends := self._in_order(head):
            self._assume_order(ops.LT, *ends, holds)
        elif holds:
            self._narrow(head.results[0], *hull(*self._seen[head][:2]))

    def _assume_short_circuit(self, result: Var, holds: bool) -> None:
        """Assume both halves of `a and b`, which is true only through the arm that tested `b`."""
        owner = result.owner
        if owner is None or owner.code is not ops.IF or len(self.flow.exits[owner]) != 2:
            return
        ends = [region[-1] for region in owner.regions]
        if all(end.attr is owner for end in ends):
            for arm, end in enumerate(ends):
                if end.operands[owner.results.index(result)] is (FALSE if holds else TRUE):
                    self._assume(owner.operands[0], arm == 1)

    def _assume_order(self, code: ops.Opcode, a: Value, b: Value, holds: bool) -> None:
        if code is ops.EQ or code is ops.NE:
            if holds == (code is ops.EQ):
                self._narrow(a, *self._now(b))
            elif isinstance(b, Const):
                low, high = self._now(a)
                self._narrow(a, low + (low == b.value), high - (high == b.value))
            return
        if code is ops.WITHIN:
            if not holds:
                return
            self._narrow(a, 0, a.type.high)
        strict = (code is not ops.LE) == holds
        a, b = (a, b) if holds else (b, a)
        self._narrow(a, a.type.low, self._now(b)[1] - strict)
        self._narrow(b, self._now(a)[0] + strict, b.type.high)
        if strict:
            self._known[a, b] = True

    def _branch(self, op: Op, truth: Interval, final: bool) -> bool:
        before = self._known
        for region, holds in zip(op.regions, (True, False), strict=True):
            if truth != (NO if holds else YES):
                self._known = dict(before)
                self._assume(op.operands[0], holds)
                self._region(region, final)
        return self._leave(op, before)

    def _block(self, op: Op, final: bool) -> bool:
        before, self._known = self._known, dict(self._known)
        self._region(op.regions[0], final)
        return self._leave(op, before)

    def _leave(self, op: Op, before: Known) -> bool:
        """Merge the exits of a construct. False if there is none."""
        arrivals = self._arrivals.pop((op, ops.EXIT), [])
        self._known = arrivals[0][1] if len(arrivals) == 1 else before
        self._defined.update(zip(op.results, _hulls([v for v, _ in arrivals]), strict=False))
        return bool(arrivals)

    def _round(
        self, op: Op, before: Known, params: list[Interval], final: bool
    ) -> list[list[Interval]]:
        self._arrivals.pop((op, ops.EXIT), None)
        self._known = dict(before)
        self._defined.update(zip(loop_variables(op), params, strict=False))
        self._region(op.regions[0], final)
        arrivals = self._arrivals.pop((op, ops.CONTINUE), [])
        if not (counter := counter_of(op)):
            return [values for values, _ in arrivals]
        index, step = counter.induction, self._seen[counter.head][2]
        reached = (known.get(index, params[-1]) for _, known in arrivals)
        following = [(low + step[0], high + step[1]) for low, high in reached]
        fits = all(index.type.holds(*one) for one in following)
        (self.exact.add if fits else self.exact.discard)(counter.head)
        pairs = zip(arrivals, following, strict=True)
        return [[*values, _meet(one, _full(index))] for (values, _), one in pairs]

    def _loop(self, op: Op, final: bool) -> bool:
        counter, variables = counter_of(op), loop_variables(op)
        before, first = self._known, [*map(self._now, op.operands)]
        first += [self._now(counter.start)] if counter else []
        wide = _hulls([first, self._widened.get(op, first)])
        while True:
            reached = _hulls([first, *self._round(op, before, wide, False)])
            wider = [*map(_widen, wide, reached, map(_full, variables))]
            if wider == wide:
                break
            wide = wider
        self._widened[op] = wide
        tight = self._bound_totals(op, first, reached)
        if final:
            self._round(op, before, tight, True)
        return self._leave(op, before)

    def _bound_totals(
        self, loop: Op, first: list[Interval], reached: list[Interval]
    ) -> list[Interval]:
        moved = self.drift.__getitem__
        steps = [self._step(p, moved) if p.type.is_int else None for p in loop.params]
        if counter := counter_of(loop):
            steps.append(self._seen[counter.head][2])
        rounds, variables = _ENDLESS, loop_variables(loop)
        for param, step, (low, high) in zip(variables, steps, reached, strict=True):
            if step and (step[0] > 0 or step[1] < 0):
                if param.type.holds(low + min(step[0], 0), high + max(step[1], 0)):
                    rounds = min(rounds, high - low)
        self.rounds[loop] = rounds
        tight = []
        for param, step, start, (low, high) in zip(variables, steps, first, reached, strict=True):
            self.drift.pop(param, None)
            if step is not None:
                self._pace[param] = pace = self._pace_of(param, step)
                drift = _meet(_repeated(step, rounds), _repeated(pace, _ENDLESS))
                self.drift[param] = drift
                if param.type.holds(start[0] + drift[0], start[1] + drift[1]):
                    low, high = max(low, start[0] + drift[0]), min(high, start[1] + drift[1])
            tight.append((low, high))
        return tight

    def _pace_of(self, param: Var, step: Interval) -> Interval:
        """What one round adds at most, be it of the parameter's loop or of a loop inside.

        The two do not cancel, since an inner loop may have many rounds for each outer one.
        """
        paces = [NO]

        def apart(total: Var) -> Interval:
            paces.append(self._pace[total])
            return NO

        own = self._step(param, apart) or step
        return reduce(hull, paces, own)

    def _step(self, param: Var, inner: Callable[[Var], Interval]) -> Interval | None:
        """The range of what a round adds to a loop's parameter, modulo its width.

        `inner` says how far to take each total of a loop inside to have moved.
        """
        offsets: dict[Value, Interval | None] = {param: NO}

        def over(values: Sequence[Value], depth: int) -> Interval | None:
            result: Interval | None = None
            for value in values:
                if value not in offsets:
                    offsets[value] = None  # for a cycle that leads back to it
                    offsets[value] = offset(value, depth + 1) if depth < _MAX_TRACE else None
                if (found := offsets[value]) is None:
                    return None
                result = hull(result or found, found)
            return result

        def offset(value: Value, depth: int) -> Interval | None:
            if isinstance(value, Var):
                sources = self.flow.sources(value)
                if value.owner is None or value not in value.owner.params:
                    return over(sources, depth)
                start = over(sources[:1], depth) if value in self.drift else None
                return start and TRANSFER[ops.ADD](start, inner(value))
            if choice := made_by(value, ops.SELECT):
                return over(choice.operands[1:], depth)
            if isinstance(value, Op) and value.code in (ops.ADD, ops.SUB):
                for side in (0, 1) if value.code is ops.ADD else (0,):
                    if start := over([value.operands[side]], depth):
                        return TRANSFER[value.code](start, self.operands(value)[1 - side])
            return None

        return over(self.flow.sources(param)[1:], 0)


def _hulls(rows: list[list[Interval]]) -> list[Interval]:
    return [reduce(hull, column) for column in zip(*rows, strict=True)]
