"""Reads integers as forms, and tests as conditions. What it cannot read is an inexact variable."""

import functools
import itertools
from collections.abc import Callable, Sequence

from lanewise.abi.sharing import inspector
from lanewise.abi.sharing.hazards import PARAMETERS, SHAPE
from lanewise.analysis.access import forms
from lanewise.analysis.access.arithmetic import Arithmetic
from lanewise.analysis.access.control import Branch, Control, Path
from lanewise.analysis.access.forms import (
    Condition,
    Form,
    Scope,
    Unknown,
    at_most,
    below,
    both,
    computed,
    either,
    equal,
    number,
    unequal,
    within,
)
from lanewise.analysis.access.numbering import Numbering
from lanewise.analysis.access.scopes import Scopes
from lanewise.analysis.flow import is_merge
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.loops import range_of
from lanewise.ir.nodes import Const, Module, Op, Value, Var, const, made_by
from lanewise.ir.types import BOOL, I64, U64

# A product with a larger constant is taken for a hash, which wraps.
_LARGEST_FACTOR = 1 << 32
# A test against a larger constant only guards against overflow.
_LARGEST_BOUND = 1 << 44
# A test with more parts is not read, since each `!=` of bools can double their number.
_MAX_PARTS = 128
# The operations that keep integers positive, and how many of their first operands must be.
_KEEP_POSITIVE = {ops.ADD: 2, ops.MUL: 2, ops.SHL: 1}


class Threads:
    """The variables that tell the threads of a launch apart."""

    def __init__(self, module: Module, arithmetic: Arithmetic) -> None:
        self.groups: list[Form] = []
        self.places: list[Form] = []  # in the group, or in the launch if it has no groups
        self.indices: list[Form] = []
        self.number = forms.ZERO  # in the group

        def counter(scope: Scope, size: int, extent: Form) -> Form:
            return arithmetic.variable(
                scope, lambda x: both(at_most(0, x), below(x * size, extent))
            )

        for axis in range(module.rank):
            extent = forms.word(SHAPE + axis)
            size = module.group[axis] if module.group else 0
            self.places.append(counter(Scope.THREAD, 1, number(size) if size else extent))
            self.groups += [counter(Scope.GROUP, size, extent)] if size else []
            self.indices.append(self.places[-1] + (self.groups[-1] * size if size else 0))
            self.number = self.number * size + self.places[-1]


class Indices:
    def __init__(self, module: Module, arithmetic: Arithmetic) -> None:
        self.module, self.arithmetic, self.threads = module, arithmetic, Threads(module, arithmetic)
        self.control = Control(module.kernel.body)
        self.numbering = Numbering(self.control)
        self.scopes = Scopes(module, self.control, self.numbering.changing)
        self.words = {param: PARAMETERS + k for k, param in enumerate(module.kernel.params)}
        self._forms: dict[Value, Form] = {}
        self._conditions: dict[tuple[Value, bool], Condition] = {}
        self._rounds: dict[Op, Form] = {}
        self._parities: dict[Value, Form] = {}

    def form(self, value: Value) -> Form:
        """The form of an integer, or of a bool as 0 or 1."""
        value = self.numbering.canonical(value)
        if value not in self._forms:
            self._forms[value] = forms.compact(self._read(value) or self.inexact(value))
        return self._forms[value]

    def inexact(
        self, value: Value, define: Callable[[Form], Condition] | None = None, **traits: object
    ) -> Form:
        type_ = value.type

        def definition(x: Form) -> Condition:
            known = [define(x)] if define else []
            if type_.bits < 32:
                known += [at_most(type_.low, x), at_most(x, type_.high)]
            elif type_ is I64 and self._is_positive(value):
                known.append(at_most(1, x))
            return both(*known)

        scope = self.scopes.of(value)
        return self.arithmetic.variable(scope, definition, is_exact=False, value=value, **traits)

    def _is_positive(self, value: Value) -> bool:
        """Whether a value is always positive, as is a stride that begins at 1 and doubles."""

        def parts(item: Value) -> Sequence[Value]:
            if isinstance(item, Op):
                return item.operands[: _KEEP_POSITIVE.get(item.code, 0)]
            is_inductive = is_merge(item) or range_of(item)
            return [*self.control.flow.origins(item)] if is_inductive else ()

        leaves = (item for item in closure([value], parts) if not parts(item))
        return all(isinstance(leaf, Const) and leaf.value > 0 for leaf in leaves)

    def _read(self, value: Value) -> Form | None:
        if isinstance(value, Const):
            return number(int(value.value))
        if value in self.words:
            word = forms.word(self.words[value])
            is_plain = computed(inspector.LT, -1, word)
            return computed(inspector.REQUIRE, word, is_plain) if value.type is U64 else word
        if value.type is BOOL:
            return self._flag(value)
        if isinstance(value, Var):
            return self._merged(value)
        assert isinstance(value, Op)
        if not value.operands:
            return self._place(value)
        if not value.code.pure or any(v.type.is_float or v.type.is_pointer for v in value.operands):
            return None
        found = self._compute(value)
        return found and (self.arithmetic.wrapped(found, value.type) if _wraps(value) else found)

    def _place(self, op: Op) -> Form | None:
        threads, origin = self.threads, self.module.origin
        axis: int = op.attr
        match op.code:
            case ops.INDEX:
                return threads.indices[axis]
            case ops.THREAD:
                return threads.places[axis]
            case ops.GROUP_ID:
                return threads.groups[axis]
            case ops.GRID_SIZE:
                return forms.word(SHAPE + axis)
            case ops.LANE:
                return self.arithmetic.divide(threads.number, number(op.attr))[1]
            case ops.WARP_ID if origin and origin.warp_size:
                return self.arithmetic.divide(threads.number, number(origin.warp_size))[0]
        return None

    def _compute(self, op: Op) -> Form | None:
        if op.code is ops.SELECT:
            return self._select(op, op.operands[0], *map(self.form, op.operands[1:]))
        a, b, arithmetic = self.form(op.operands[0]), self.form(op.operands[-1]), self.arithmetic
        if found := forms.linear(op.code, a, b):
            is_scaled = op.code in (ops.MUL, ops.SHL) and not found.is_fixed
            is_hash = is_scaled and max(map(abs, found.terms.values())) >= _LARGEST_FACTOR
            return None if is_hash else found
        match op.code:
            case ops.MUL:
                a, b = (b, a) if a.scope < b.scope else (a, b)
                return self._scaled(op, a, b, b)
            case ops.SHL:
                return self._scaled(op, a, b, number(1))
            case ops.AND | ops.OR | ops.XOR:
                return self._bitwise(op, *((b, a) if a.is_fixed else (a, b)))
        if op.type is U64:  # whose forms may be negative where its values are huge
            return None
        match op.code:
            case ops.MIN:
                return arithmetic.least(a, b)
            case ops.MAX | ops.ABS:
                return arithmetic.greatest(a, b if op.code is ops.MAX else -a)
            case ops.SHR if b.is_fixed:
                return arithmetic.divide(a, computed(inspector.SHL, 1, b))[0]
            case ops.FLOORDIV | ops.MOD if b.is_fixed:
                return arithmetic.divide(a, b)[op.code is ops.MOD]
            case ops.MOD:
                return self.inexact(op, lambda r: either(at_most(b, 0), within(r, b)))
        return None

    def _scaled(self, op: Op, a: Form, by: Form, factor: Form) -> Form:
        """A variable for `a` scaled by `by`. It is one-to-one in `a` unless a narrow type wraps."""
        is_one_to_one = by.scope < Scope.THREAD and op.type.bits == 64
        factors = (a, by) if op.code is ops.MUL and op.type.bits == 64 else None
        return self.inexact(op, preimage=(a, factor) if is_one_to_one else None, factors=factors)

    def _bitwise(self, op: Op, a: Form, b: Form) -> Form | None:
        if op.code is ops.AND and b.constant == 1:
            masked = op.operands[self.form(op.operands[1]).constant != 1]
            return self.arithmetic.divide(self._parity(masked), number(2))[1]
        if op.code is ops.XOR and _is_bit(op):
            return self.arithmetic.divide(a + b, number(2))[1]
        common = self.arithmetic.masked(a, b) if b.is_fixed else None
        if common is not None and op.code is not ops.XOR:
            return common if op.code is ops.AND else a + b - common
        a, b = (b, a) if a.scope < b.scope else (a, b)
        preimage = (a, number(1)) if op.code is ops.XOR and b.scope < Scope.THREAD else None
        if common is not None:
            result = a + b - common * 2
            if result.is_fixed:
                return result
            traits = {"is_exact": a.is_exact, "preimage": preimage}
            return self.arithmetic.variable(a.scope, lambda x: equal(x, result), **traits)
        return self.inexact(op, functools.partial(self._packed, op), preimage=preimage)

    def _packed(self, op: Op, x: Form) -> Condition:
        """Define `high << n | low` as a sum, where `low` has at most n bits."""
        for high, low in (op.operands, op.operands[::-1]) if op.code is not ops.AND else ():
            shift = made_by(high, ops.SHL)
            if shift and (count := self.form(shift.operands[1])).is_fixed:
                rest, limit = self.form(low), computed(inspector.SHL, 1, count)
                total = both(within(rest, limit), equal(x, self.form(high) + rest))
                return either(total, below(rest, 0), at_most(limit, rest))
        return forms.TRUE

    def _parity(self, value: Value) -> Form:
        """A form whose lowest bit is the value's."""
        if not (mixed := made_by(value, ops.XOR)):
            return self.form(value)
        if value not in self._parities:
            total = sum(map(self._parity, mixed.operands), forms.ZERO)
            self._parities[value] = Form({key: 1 for key, f in total.terms.items() if f % 2})
        return self._parities[value]

    def _select(self, value: Value, test: Value, yes: Form, no: Form) -> Form:
        is_fixed = self.scopes.of(test) is Scope.LAUNCH
        if is_fixed and (flag := _truth(self.condition(test, True))) is not None:
            return no + (yes - no) * flag
        cases = [(self.condition(test, True), yes), (self.condition(test, False), no)]
        return self.arithmetic.choice(value, cases, self.scopes.of(value))

    def _flag(self, value: Value) -> Form | None:
        if isinstance(self.condition(value, True), Unknown):
            return None
        return self._select(value, value, number(1), forms.ZERO)

    def _merged(self, var: Var) -> Form | None:
        owner = var.owner
        if head := range_of(var):
            start, _, step = head.operands
            return self._induction(var, self.control.loops[head][-1], start, self._fixed(step))
        if owner is None or not owner.regions:
            return None
        if var in owner.params:
            start, *following = self.control.flow.sources(var)
            steps = {self._step(var, value) for value in following}
            return self._induction(var, owner, start, steps.pop() if len(steps) == 1 else None)
        if self.control.ends_in_loop(owner) or self.control.escapes[owner]:
            return None
        cases = [(path, self.form(source)) for path, source in self._paths(var, owner)]
        terms = [form * flag for path, form in cases if (flag := _truth(path)) is not None]
        if len(terms) == len(cases):
            return sum(terms, forms.ZERO)
        return self.arithmetic.choice(var, cases, self.scopes.of(var))

    def _paths(self, var: Var, owner: Op) -> list[tuple[Condition, Value]]:
        paths = map(self.predicate, map(self.control.path_to, self.control.flow.exits[owner]))
        return [*zip(paths, self.control.flow.sources(var), strict=True)]

    def _induction(self, var: Var, loop: Op, start: Value, step: Form | None) -> Form | None:
        if step is None:
            return None
        return self.arithmetic.wrapped(self.form(start) + self.round(loop) * step, var.type)

    def _fixed(self, value: Value) -> Form | None:
        """The form of a value, if the launch decides it."""
        is_fixed = self.scopes.of(value) is Scope.LAUNCH and self.form(value).is_fixed
        return self.form(value) if is_fixed else None

    def _step(self, param: Var, value: Value) -> Form | None:
        """What is added to a loop's parameter to make a value, if the launch decides that."""
        value = self.numbering.canonical(value)
        if value is param:
            return forms.ZERO
        if not isinstance(value, Op) or value.code not in (ops.ADD, ops.SUB):
            return None
        for base, added in (value.operands, value.operands[::-1])[: 1 + (value.code is ops.ADD)]:
            if (step := self._fixed(added)) is not None:
                before = self._step(param, base)
                return before and before + (step if value.code is ops.ADD else -step)
        return None

    def round(self, loop: Op) -> Form:
        """How many rounds of a loop came before this one."""
        if loop not in self._rounds:
            scope = self.scopes.rounds_scope([loop])
            self._rounds[loop] = self.arithmetic.variable(scope, lambda k: at_most(0, k), loop=loop)
        return self._rounds[loop]

    def predicate(self, predicates: Path) -> Condition:
        parts = (
            self.condition(*p) if isinstance(p, Branch) else either(*map(self.predicate, p.paths))
            for p in predicates
        )
        return both(*parts)

    def condition(self, value: Value, outcome: bool) -> Condition:
        key = (value := self.numbering.canonical(value), outcome)
        if key not in self._conditions:
            found = self._test(value, outcome)
            if found is None or any(itertools.islice(forms.leaves(found), _MAX_PARTS, None)):
                found = self._unknown(value, outcome)
            self._conditions[key] = found
        return self._conditions[key]

    def _unknown(self, value: Value, outcome: bool) -> Condition:
        """A test that is not linear. A uniform one is a variable, so that threads share it."""
        if self.scopes.of(value) is Scope.THREAD:
            return Unknown(value)
        if value not in self._forms:
            self._forms[value] = self.inexact(value)
        return equal(self._forms[value], outcome)

    def _test(self, value: Value, outcome: bool) -> Condition | None:
        if isinstance(value, Const) or value in self.words:
            return equal(self.form(value), outcome)
        if head := range_of(value):
            return self._has_item(head, outcome)
        if isinstance(value, Var):
            owner = value.owner
            if owner is None or not owner.regions or self.control.ends_in_loop(owner):
                return None
            paths = self._paths(value, owner)
            return either(*(both(path, self.condition(source, outcome)) for path, source in paths))
        assert isinstance(value, Op)
        types = {operand.type for operand in value.operands}
        if value.code.pure and types == {BOOL}:
            return self._logic(value, outcome)
        if value.code not in ops.COMPARISONS or not all(t.is_int and t is not U64 for t in types):
            return None
        return self._compare(value.code, value.operands, outcome)

    def _has_item(self, head: Op, outcome: bool) -> Condition | None:
        """That a counted loop's range has another item, or has not."""
        (index, more), (start, stop, step) = head.results, head.operands
        if isinstance(step, Const):
            pair = (index, stop) if step.value > 0 else (stop, index)
            return self._compare(ops.LT, pair, outcome)

        def direction(rises: bool) -> Condition:
            order = 1 if rises else -1
            parts = (
                self._compare(ops.LT, (const(step.type, 0), step), rises),
                self._compare(ops.LT, (index, stop)[::order], outcome),
                self._compare(ops.LE, (start, index)[::order], True) if outcome else forms.TRUE,
            )
            return both(*(Unknown(more) if part is None else part for part in parts))

        return either(direction(True), direction(False))

    def _compare(self, code: ops.Opcode, pair: Sequence[Value], outcome: bool) -> Condition | None:
        a, b = map(self.form, pair)
        if any(abs(factor) > _LARGEST_BOUND for factor in (a - b).terms.values()):
            return None
        if (a - b).constant is not None and not a.is_exact:
            return None  # it asks whether data wraps, as `x + 1 < x` does
        match code:
            case ops.LT:
                return below(a, b) if outcome else at_most(b, a)
            case ops.LE:
                return at_most(a, b) if outcome else below(b, a)
            case ops.WITHIN:
                return within(a, b) if outcome else either(below(a, 0), at_most(b, a))
        return equal(a, b) if outcome is (code is ops.EQ) else unequal(a, b)

    def _logic(self, op: Op, outcome: bool) -> Condition | None:
        first, *rest = op.operands
        if op.code is ops.NOT:
            return self.condition(first, not outcome)
        if op.code in (ops.AND, ops.OR):
            join = both if outcome is (op.code is ops.AND) else either
            return join(*(self.condition(part, outcome) for part in op.operands))
        if op.code is ops.SELECT:
            yes, no = (self.condition(part, outcome) for part in rest)
        elif op.code in (ops.EQ, ops.NE, ops.XOR):
            same = outcome is (op.code is ops.EQ)
            yes, no = self.condition(rest[0], same), self.condition(rest[0], not same)
        else:
            return None
        return either(
            both(self.condition(first, True), yes), both(self.condition(first, False), no)
        )


def _wraps(op: Op) -> bool:
    if op.code in (ops.CONVERT, ops.BITCAST):
        return not op.type.holds(op.operands[0].type.low, op.operands[0].type.high)
    return op.code in (ops.ADD, ops.SUB, ops.MUL, ops.NEG, ops.NOT, ops.SHL, ops.ABS)


def _is_bit(value: Value, depth: int = 4) -> bool:
    if not isinstance(value, Op) or not value.operands:
        return False
    if value.code is ops.XOR:
        return depth > 0 and all(_is_bit(part, depth - 1) for part in value.operands)
    last = value.operands[-1]
    if value.code is ops.CONVERT:
        return last.type is BOOL
    return value.code is ops.AND and isinstance(last, Const) and last.value == 1


def _truth(condition: Condition) -> Form | None:
    """A condition as 0 or 1, if the launch alone decides it."""
    if isinstance(condition, Unknown):
        return None
    if isinstance(condition, forms.Constraint):
        form = condition.form
        if not form.is_fixed:
            return None
        holds = computed(inspector.LT, -1, form)
        return holds - computed(inspector.LT, 0, form) if condition.is_equality else holds
    is_all = isinstance(condition, forms.All)
    total = number(is_all)
    for part in condition.parts:
        if (flag := _truth(part)) is None:
            return None
        total = computed(inspector.AND if is_all else inspector.OR, total, flag)
    return total
