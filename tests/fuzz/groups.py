"""Steps that a whole group takes: barriers, collectives and uniform control flow.

A function made of steps has the names that `member` declares. `scope.escape` is None during its
steps, apart from the last one of a function or a loop's body, after which no barrier is missed.
"""

import math
from dataclasses import replace

from tests.fuzz import statements
from tests.fuzz.collectives import collective
from tests.fuzz.expressions import convert, limited
from tests.fuzz.functions import PARAMETER_BITS
from tests.fuzz.scope import STEPS, Array, Scope, Variable, step
from tests.fuzz.statements import RESULT_BITS, declare, few, keep_alive
from tests.fuzz.tree import Expr, Stmt
from tests.fuzz.warps import Warp

MAX_LOOPS = 2


def shape(scope):
    return scope.unit.options["group"]


def size(scope):
    return math.prod(shape(scope))


def barrier():
    return Stmt("lw.group.barrier()")


def member(scope):
    """Declare `t` and `g`, the numbers of the thread in its group and of the group."""
    thread = group = "0"
    for k in range(len(shape(scope))):
        axis = "" if len(shape(scope)) == 1 and scope.chance(0.5) else k
        thread = f"({thread}) * lw.group.size({axis}) + lw.group.thread({axis})"
        group = f"({group}) * lw.group.count({axis}) + lw.group.id({axis})"
        scope.names.append(Variable(f"lw.group.thread({axis})", "int", 7))
    scope.names += [Variable("g", "int", 4, uniform=True), Variable("t", "int", 7), Warp()]
    return [Stmt(f"t = {thread}"), Stmt(f"g = {group}")]


def threads(scope):
    """The scope of ordinary statements between steps. What it declares, later steps see."""
    return replace(scope, divergent=True, loops=0)


def steps(scope, length, escape):
    """A block of steps, near whose end some threads may take the jump `escape`."""
    scope.escape = None
    block = scope.block(length - 1, STEPS)
    scope.escape = escape
    block += scope.block(1, STEPS)
    if escape and scope.chance(0.5):
        alone = threads(scope)
        block.append(Stmt("if {}:", [alone.expr("bool", 1)], [statements.leave(alone)]))
        block += alone.block(1)
    return block


def _nested(inner, outer, escape):
    return steps(inner, inner.pick(1, 2, 2, 3), escape) + keep_alive(inner, outer)


@step(12)
def work(scope):
    return threads(scope).block(scope.pick(1, 1, 2))


@step(5)
def wait(scope):
    return [barrier()]


@step(3)
def uniform_update(scope):
    variable = scope.find(Variable, mutable=True, uniform=True)
    if variable is None or scope.chance(0.3):
        return [declare(scope, scope.uniform().expr(scope.some_type(), 2), uniform=True)]
    value = limited(scope, scope.uniform().expr(variable.type, 2), variable.bits)
    return [Stmt(f"{variable.name} = {{}}", [value])]


@step(5)
def group_collective(scope):
    return collective(scope, "group")


@step(2)
def broadcast(scope):
    value, extents = scope.expr(scope.some_type(), 1), scope.pick(shape(scope), (size(scope),))
    place = ", ".join(f"{{}} % {extent}" for extent in extents)
    operands = [value, *(scope.uniform().expr("int", 1) for _ in extents)]
    call = Expr(value.type, f"lw.group.broadcast({{}}, ({place}))", operands, value.bits)
    return [declare(scope, call, uniform=True)]


def _vote(scope):
    return Expr("vote", f"lw.group.{scope.pick('any', 'all')}({{}})", [scope.expr("bool", 1)])


@step(1)
def group_vote(scope):
    return [declare(scope, replace(_vote(scope), type="bool"), uniform=True)]


def _condition(scope):
    by_group = Expr("bool", f"g % 2 == {scope.pick(0, 1)}")
    return scope.pick(_vote(scope), by_group, *(scope.uniform().expr("bool", 2) for _ in "ab"))


def _leave_together(scope):
    return statements.leave(replace(scope, escape="return"))


@step(5, nests=True)
def uniform_branch(scope):
    clauses = [Stmt("if {}:", [_condition(scope)])]
    clauses += [Stmt("elif {}:", [_condition(scope)])] * scope.chance(0.2)
    clauses += [Stmt("else:")] * scope.chance(0.5)
    for clause in clauses:
        inner = scope.inner()
        leaves = scope.chance(0.3 if scope.loops or scope.result else 0.05)
        clause.body = _nested(inner, scope, None if leaves else scope.escape)
        clause.body += [_leave_together(inner)] if leaves else []
    clauses[0].clauses = clauses[1:]
    return clauses[:1]


@step(4)
def uniform_exit(scope):
    if not (scope.loops or scope.result or scope.chance(0.1)):
        return None
    return [Stmt("if {}:", [_condition(scope)], [_leave_together(scope)])]


@step(6, nests=True)
def uniform_loop(scope):
    if scope.loops >= MAX_LOOPS:
        return None
    name, inner = scope.fresh("k"), scope.inner(loops=scope.loops + 1)
    rounds = scope.pick(few(scope.uniform(), 0, 3), Expr("count", scope.pick("2", "3", "g + 1")))
    header, operands, first = scope.pick(
        (f"for {name} in range({{}}):", [rounds], None),
        (f"for {name} in range({{}}, 0, -1):", [rounds], None),
        (f"while {name} < {{}}:", [rounds], f"{name} += 1"),
        (f"while lw.group.any({name} < {{}}):", [few(scope, 0, 2)], f"{name} += 1"),
    )
    before = [Stmt(f"{name} = 0")] if first else []
    first = [Stmt(first)] if first else []
    inner.names.append(Variable(name, "int", 4, uniform=True))
    made = Stmt(header, operands, [*first, *_nested(inner, scope, "continue")])
    if scope.chance(0.15):
        made.clauses.append(Stmt("else:", [], _nested(scope.inner(), scope, scope.escape)))
    return [*before, made]


@step(3, nests=True)
def group_helper(scope):
    """A function with steps of its own, which is called once or twice."""
    parameters = [
        Variable(scope.fresh("p"), scope.some_type(), PARAMETER_BITS, True, uniform)
        for uniform in (True, False, False)
    ]
    array = scope.find(Array)
    passed = [replace(array, name=scope.fresh("a"), like_launch=False)] if array else []
    inner = Scope(scope.unit, passed + parameters, scope.some_type(), 0, scope.depth + 1)
    block = [*member(inner), *steps(inner, scope.pick(2, 3, 4), "return")]
    result = convert(inner, inner.find(Variable, mutable=True).read(), inner.result)
    block.append(Stmt("return {}", [limited(inner, result, RESULT_BITS)]))
    name, names = scope.fresh("together"), ", ".join(p.name for p in passed + parameters)
    scope.unit.definitions.append(Stmt(f"def {name}({names}):", [], block))
    call = f"{name}({array.name + ', ' if array else ''}{{}}, {{}}, {{}})"

    def argument(parameter):
        source = scope.uniform() if parameter.uniform else scope
        return limited(scope, source.expr(parameter.type, 1), PARAMETER_BITS)

    return [
        declare(scope, Expr(inner.result, call, [*map(argument, parameters)], RESULT_BITS))
        for _ in range(scope.pick(1, 1, 2))
    ]


@step(4)
def failing_check(scope):
    return failure_if(scope, Expr("rare", "({} % 41 == 7)", [scope.expr("int", 1)]))


def failure_if(scope, rare):
    """Threads fail in no set order, so all of a kernel's checks raise one exception."""
    match scope.unit.failure:
        case "AssertionError":
            return [Stmt("assert not {}", [rare])]
        case "ValueError":
            return [Stmt("if {}:", [rare], [Stmt('raise ValueError("rare")')])]
        case "IndexError":
            return [Stmt("_ = lw.local(1, lw.i32)[int({})]", [rare])]
    return None
