"""Finds what ties the rounds of a loop together, or leaves them free."""

from lanewise.analysis.access import forms
from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow, defined_in, is_innermost, outward_jumps
from lanewise.analysis.points_to import access_size
from lanewise.analysis.uses import Uses, closure
from lanewise.ir import ops
from lanewise.ir.loops import counter_of, loop_variables
from lanewise.ir.nodes import Op, Value, Var, find, handed_over, made_by, walk

_REDUCTIONS = (ops.ADD, ops.MIN, ops.MAX, ops.AND, ops.OR, ops.XOR)
_PLAIN = (ops.LOAD, ops.STORE, ops.IF, ops.BLOCK, ops.EXIT, ops.CONTINUE)
# A loop with more accesses than this is bound by them, and not by a chain through them.
_MOST_ACCESSES = 16


def recurrences(loop: Op, addresses: Addresses) -> set[Op]:
    """The stores that a later round loads, as in `a[k] += a[k - 1]`, and those loads."""
    counter, every = counter_of(loop), find([loop], ops.LOAD, ops.STORE)
    if (
        not (counter and counter.constant_step and is_innermost(loop))
        or len(every) > _MOST_ACCESSES
    ):
        return set()
    found = set()
    for store in (op for op in every if op.code is ops.STORE):
        step = addresses.step(addresses.of(store).offset, counter.induction, loop)
        if step is not None and step.constant is not None:
            ahead = step.constant * counter.constant_step
            for load in (op for op in every if op.code is ops.LOAD):
                found |= {load, store} if addresses.distance(load, store) == ahead else set()
    return found


def scans(loop: Op, flow: Flow, addresses: Addresses) -> bool:
    """Whether a loop looks at one thing after another: it steps an index, or a divisor."""

    def is_stepped(param: Var) -> bool:
        onward = [made_by(value, ops.ADD) for value in flow.sources(param)[1:]]
        return all(
            op and op.operands[0] is param and addresses.is_invariant(op.operands[1], loop)
            for op in onward
        )

    stepped = {v for v in loop_variables(loop) if v not in loop.params or is_stepped(v)}
    tried = [op.operands[-1] for op in find([loop], ops.LOAD, ops.MOD)]
    return any(not stepped.isdisjoint(addresses.inputs(value)) for value in tried)


def suits_llvm(loop: Op, addresses: Addresses) -> bool:
    """Whether LLVM can vectorise a loop along its rows, when one thread runs at a time."""
    counter = counter_of(loop)
    if not (counter and counter.constant_step == 1):
        return False
    # The interior of scalar code has no check that depends on the counter alone.
    own = defined_in(loop) - {counter.induction}
    checks = (
        op for op in find([loop], ops.CHECK) if own.isdisjoint(addresses.inputs(op.operands[0]))
    )
    every = {*walk(counter.body)}.difference(checks)
    if not all((op.code.pure and op.code is not ops.MATH) or op.code in _PLAIN for op in every):
        return False
    if any(
        op.code is not ops.CONTINUE or op.attr is not loop for op in outward_jumps(counter.body)
    ):
        return False
    accesses = find([loop], ops.LOAD, ops.STORE)
    moving = [op for op in accesses if not addresses.is_invariant(op.operands[0], loop)]
    if any(op.code is ops.STORE and op not in moving for op in accesses):
        return False
    for op in moving:
        step = addresses.step(addresses.of(op).offset, counter.induction, loop)
        if step != forms.number(access_size(op)):
            return False
    uses = Uses(counter.body)
    are_totals = all(_is_total(param, uses) for param in loop.params)
    return bool(moving) and are_totals and not recurrences(loop, addresses)


def _is_total(param: Value, uses: Uses) -> bool:
    """Whether all that a loop does with a value is to combine it, in any grouping."""

    def onward(value: Value) -> list[Value]:
        found: list[Value] = []
        for user in uses.users(value):
            is_jump = user.code.effect == "jump"
            found += [v for v, given in handed_over(user) if given is value] if is_jump else [user]
        return found

    steps = [op for op in closure([param], onward) if isinstance(op, Op)]
    kinds = {(op.code, op.attr) for op in steps if op.code is not ops.SELECT}
    allowed = [(code, None) for code in _REDUCTIONS] if param.type.is_int else [(ops.ADD, "fast")]
    return len(kinds) <= 1 and kinds <= {*allowed}
