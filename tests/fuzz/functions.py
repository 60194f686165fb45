"""Rules that define and call helpers, closures and lambdas."""

from dataclasses import replace

from tests.fuzz.expressions import ALL, convert, limited
from tests.fuzz.scope import Aggregate, Array, Function, Scope, Variable, expression, statement
from tests.fuzz.statements import RESULT_BITS, declaration, declare
from tests.fuzz.tree import Expr, Stmt

PARAMETER_BITS = 36


def _parameters(scope):
    types = [scope.some_type() for _ in range(scope.pick(1, 2, 2, 3))]
    return [Variable(scope.fresh("p"), type, PARAMETER_BITS, mutable=True) for type in types]


def _definition(inner, name, parameters):
    block = [*declaration(inner), *inner.block(inner.pick(1, 2, 3))]
    result = inner.expr(inner.result, 2)
    if inner.chance(0.5):
        result = convert(inner, inner.find(Variable, mutable=True).read(), inner.result)
    block.append(Stmt("return {}", [limited(inner, result, RESULT_BITS)]))
    return Stmt(f"def {name}({', '.join(p.name for p in parameters)}):", [], block)


def _arguments(scope, function, depth):
    return [
        limited(scope, scope.expr(parameter.type, depth), PARAMETER_BITS)
        for parameter in function.parameters
    ]


def _call(scope, function, depth):
    holes = ["{}"] * len(function.parameters)
    if scope.chance(0.2):
        holes[-1] = f"{function.parameters[-1].name}={{}}"
    text = f"{function.name}({', '.join([*function.leading, *holes])})"
    if "=" not in text and scope.chance(0.15):
        text = f"apply({', '.join([function.name, *function.leading, *holes])})"
    return Expr(function.result, text, _arguments(scope, function, depth), RESULT_BITS)


@expression(2, ALL)
def call(scope, type, depth):
    function = scope.find(Function)
    return function and convert(scope, _call(scope, function, min(depth, 1)), type)


@statement(4, nests=True)
def helper(scope):
    """A module-level function. One that takes an owned array writes to it, so is called once."""
    name, parameters = scope.fresh("helper"), _parameters(scope)
    array = scope.find(Array)
    passed = [replace(array, name=scope.fresh("a"), like_launch=False)] if array else []
    inner = Scope(scope.unit, passed + parameters, scope.some_type(), 0, scope.depth + 1, True)
    scope.unit.definitions.append(_definition(inner, name, passed + parameters))
    function = Function(name, tuple(parameters), inner.result, (array.name,) if array else ())
    first_call = _call(scope, function, 1)
    if not (array and array.owned) and scope.loops < 2:
        scope.names.append(function)
    return [declare(scope, first_call)]


def _captured(name):
    """A name as a nested function sees it: its current value, which it may not change."""
    if isinstance(name, Variable | Aggregate):
        return replace(name, mutable=False)
    return replace(name, owned=False) if isinstance(name, Array) else name


@statement(3, nests=True)
def closure(scope):
    name, parameters = scope.fresh("closure"), _parameters(scope)
    names = [_captured(known) for known in scope.names if not isinstance(known, Function)]
    inner = scope.inner(names=names + parameters, result=scope.some_type(), loops=0, divergent=True)
    inner.escape = "return"
    if scope.chance(0.5):
        value = limited(inner, inner.expr(inner.result, 2), RESULT_BITS)
        made = Stmt(f"{name} = lambda {', '.join(p.name for p in parameters)}: {{}}", [value])
    else:
        made = _definition(inner, name, parameters)
    function = Function(name, tuple(parameters), inner.result)
    between = scope.block(scope.pick(0, 1))
    first_call = _call(scope, function, 1)
    scope.names.append(function)
    return [made, *between, declare(scope, first_call)]
