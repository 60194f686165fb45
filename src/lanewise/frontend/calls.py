"""Calls. A Python function becomes one IR function for each signature that it is called with."""

import ast
import enum
import functools
import importlib
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from typing import get_origin

from lanewise.capture import classes
from lanewise.capture.ownership import is_own, is_users, package_of, qualified_name
from lanewise.capture.syntax_trees import NoSource, find_source
from lanewise.errors import CompileError
from lanewise.frontend import (
    captures,
    closures,
    constructors,
    enums,
    generators,
    protocols,
    statements,
)
from lanewise.frontend.arrays import advice, allocation, functions
from lanewise.frontend.closures import Closure
from lanewise.frontend.context import (
    MAX_CALL_DEPTH,
    MAX_OPERATIONS,
    RECURSION,
    Definition,
    Frame,
    Specialisation,
    Unreachable,
)
from lanewise.frontend.heap import instances, objects
from lanewise.frontend.intrinsics import registry
from lanewise.frontend.values import (
    Alias,
    Composite,
    Partial,
    Static,
    Tuple,
    Val,
    holds_handle,
    signature,
    variable_leaves,
    with_leaves,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Function, Value, Var, walk
from lanewise.language.structs import field_names

_NO_KEYWORDS: Mapping[str, Val] = {}
# Objects whose call means that of the function that they wrap.
_TRANSPARENT = (staticmethod, type(functools.cache(len)))


class Keywords(Composite):
    """What `**kwargs` holds. The tag names the parts."""

    def describe(self) -> str:
        return "a dictionary of keyword arguments"


def call(
    frame: Frame, callee: Val, args: Sequence[Val], kwargs: Mapping[str, Val] = _NO_KEYWORDS
) -> Val:
    if isinstance(callee, Partial):
        function, *bound = callee.parts
        split = len(bound) - len(callee.tag)
        keywords = dict(zip(callee.tag, bound[split:], strict=True))
        return call(frame, function, [*bound[:split], *args], keywords | dict(kwargs))
    if isinstance(callee, Closure):
        return _call_closure(frame, callee, args, kwargs)
    if isinstance(callee, Static):
        return _call_static(frame, callee, args, kwargs)
    if (result := _call_instance(frame, callee, args, kwargs)) is not None:
        return result
    raise frame.error(f"{callee.describe()} cannot be called")


def _call_instance(
    frame: Frame, callee: Val, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Val | None:
    """Call a value by the `__call__` of its class, be that a metaclass. None if there is none."""
    if not protocols.overrides(frame, callee, "__call__"):
        return None
    method = protocols.class_attribute(frame, callee, "__call__")
    return method and call(frame, method, args, kwargs)


def _call_closure(
    frame: Frame, callee: Closure, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Val:
    sealed = closures.seal(frame, callee)
    assert isinstance(sealed, Closure)
    definition = sealed.tag.definition
    arguments = _bind(frame, definition, args, kwargs, sealed.defaults().get)
    assigned = definition.scope.nonlocals
    passed = closures.seal(frame, Tuple([*sealed.parts, *arguments.values()]))
    if assigned and (callee.tag.captured is not None or closures.captures(passed, assigned)):
        raise frame.error(
            f"{definition.name} assigns {assigned[0]} with `nonlocal`, so only the function that "
            "defines it can call it, and with no other closure of that variable",
            "Return the new value instead, or keep it in lw.local(1, dtype).",
        )
    if closures.is_shadowed(frame, callee, assigned):
        raise frame.error(
            f"{definition.name} assigns a variable that this comprehension hides",
            "Give the comprehension's variable another name.",
        )
    result = invoke(frame, definition, arguments, sealed)
    if assigned and isinstance(result, Tuple):
        result, *values = result.parts
        frame.variables = frame.variables | dict(zip(assigned, values, strict=True))
    return result


def _call_static(
    frame: Frame, callee: Static, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Val:
    obj = callee.obj
    if is_numbas(obj):
        from lanewise.frontend.numba_callees import callees

        return callees.call(frame, callee, args, kwargs)
    if (result := functions.call(frame, obj, args, kwargs)) is not None:
        return result
    is_plain = isinstance(obj, types.FunctionType) and not registry.knows(obj)
    if not (is_plain or functions.takes_expressions(obj, kwargs)):
        args = [allocation.settled(frame, value) for value in args]
        kwargs = {name: allocation.settled(frame, value) for name, value in kwargs.items()}
    if (result := registry.call(frame, obj, args, kwargs)) is not None:
        return result
    if isinstance(obj, types.FunctionType) and (callee.path or is_own(obj)):
        return _call_function(frame, callee, args, kwargs)
    if (result := _call_instance(frame, callee, args, kwargs)) is not None:
        return result
    if isinstance(obj, enum.EnumType) and len(args) == 1 and not kwargs:
        return enums.look_up(frame, callee, args[0])
    if constructors.is_struct_class(obj):
        return constructors.construct(frame, callee, args, kwargs)
    if isinstance(callee, Alias):
        return constructors.construct_generic(frame, obj, callee.origin, args, kwargs)
    if get_origin(obj) is not None and field_names(classes.peek(obj, "__origin__")) is not None:
        origin = captures.child(frame, callee, ("attr", "__origin__"))
        return constructors.construct_generic(frame, obj, origin, args, kwargs)
    if type(obj) in _TRANSPARENT or (is_own(type(obj)) and hasattr(obj, "__wrapped__")):
        return call(frame, captures.child(frame, callee, ("attr", "__wrapped__")), args, kwargs)
    if instances.is_plain_class(obj):
        return instances.construct(frame, callee, args, kwargs)
    name = _name(obj).removeprefix("builtins.") or callee.describe()
    name = (_name(obj) and advice.spelt(obj)) or name
    raise frame.error(f"a kernel cannot call {name}", _advice(obj))


def _call_function(
    frame: Frame, function: Static, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Val:
    """Call a function by its source. SciPy's is refused by its name: users cannot change it."""
    try:
        definition = define(frame, function)
        return invoke(frame, definition, bind_static(frame, function, args, kwargs), None)
    except CompileError:
        if package_of(function.obj) != "scipy":
            raise
        from lanewise.frontend.intrinsics import special

        raise special.refusal(frame, advice.public_name(function.obj)) from None


def is_programs(callee: Val) -> bool:
    """Whether a callee is a function that the program defines, and not one of a library's."""
    if isinstance(callee, Partial):
        return is_programs(callee.parts[0])
    if not isinstance(callee, Static):
        return isinstance(callee, Closure)
    if isinstance(callee.obj, types.FunctionType):
        is_known = registry.knows(callee.obj) or is_own(callee.obj)
        return not is_known and package_of(callee.obj) not in ("numba", "numpy", "scipy")
    return type(callee.obj).__name__ == "CPUDispatcher"


def is_numbas(obj: object) -> bool:
    """Whether an object is one of Numba's functions or classes, or an instance of one."""
    is_named = isinstance(obj, type | types.FunctionType)
    return package_of(type(obj)) == "numba" or (is_named and package_of(obj) == "numba")


def _name(obj: object) -> str:
    """Name a callee. Empty for an instance, though it may bear a wrapped function's name."""
    is_named = isinstance(obj, type) or not is_users(type(obj))
    return qualified_name(obj) if is_named and classes.peek(obj, "__name__") else ""


def bind_static(
    frame: Frame, function: Static, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> dict[str, Val]:
    """Find the value of each parameter of a Python function."""
    definition = define(frame, function)
    return _bind(frame, definition, args, kwargs, lambda name: _default(frame, function, name))


def _advice(obj: object) -> str:
    name = _name(obj)
    if "random" in name or "Random" in name:
        return "Use lw.random, which gives each thread its own numbers."
    if name.startswith("itertools."):
        return "Write a generator function that yields the same items."
    if name and advice.spelt(obj):
        return advice.for_function(obj)
    if hasattr(type(obj), "__wrapper_address__"):
        return "Numba calls it as compiled code, by its address. Write the function in Python."
    if isinstance(obj, type):
        return "Kernels can make plain classes, dataclasses, named tuples and structs."
    return "Kernels can call plain Python functions, the math module and much of NumPy."


def call_library(frame: Frame, module: str, name: str, *args: Val) -> Val:
    function = getattr(importlib.import_module(f"lanewise.library.{module}"), name)
    return call(frame, Static(function), args)


def define(frame: Frame, function: Static) -> Definition:
    definitions, code = frame.unit.definitions, function.obj.__code__
    if function not in definitions:
        if function.path:
            captures.child(frame, function, ("attr", "__code__"))
        if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            raise frame.error(f"{code.co_name} is async", "Kernels can call only plain functions.")
        try:
            source, node = find_source(function.obj, trusted=is_own(function.obj))
        except NoSource as missing:
            raise frame.error(*missing.args) from None
        definitions[function] = Definition(node, source, function)
    return definitions[function]


def _default(frame: Frame, function: Static, name: str) -> Val | None:
    obj = function.obj
    code, defaults = obj.__code__, obj.__defaults__ or ()
    names = code.co_varnames[: code.co_argcount][code.co_argcount - len(defaults) :]
    if name in names:
        position = names.index(name) - len(names)
        return captures.child(frame, function, ("attr", "__defaults__"), ("item", position))
    if name in (obj.__kwdefaults__ or ()):
        return captures.child(frame, function, ("attr", "__kwdefaults__"), ("item", name))
    return None


def _bind(
    frame: Frame,
    definition: Definition,
    args: Sequence[Val],
    kwargs: Mapping[str, Val],
    default: Callable[[str], Val | None],
) -> dict[str, Val]:
    spec: ast.arguments = definition.node.args
    positional = [item.arg for item in (*spec.posonlyargs, *spec.args)]
    bound = dict(zip(positional, args, strict=False))
    if spec.vararg:
        bound[spec.vararg.arg] = Tuple(args[len(positional) :])
    elif len(args) > len(positional):
        raise frame.error(
            f"{definition.name}() takes {len(positional)} positional arguments, "
            f"but {len(args)} were given"
        )
    named = [item.arg for item in (*spec.args, *spec.kwonlyargs)]
    extra = {name: value for name, value in kwargs.items() if name not in named}
    for name, value in kwargs.items():
        if name in named and bound.setdefault(name, value) is not value:
            raise frame.error(f"{definition.name}() got two values for its argument {name!r}")
    if spec.kwarg:
        bound[spec.kwarg.arg] = Keywords(extra.values(), tuple(extra))
    elif extra:
        raise frame.error(f"{definition.name}() has no argument named {next(iter(extra))!r}")
    for name in (*positional, *named):
        if name not in bound:
            if (fallback := default(name)) is None:
                raise frame.error(f"{definition.name}() is missing its argument {name!r}")
            bound[name] = fallback
    return bound


def invoke(
    frame: Frame, definition: Definition, arguments: dict[str, Val], closure: Closure | None
) -> Val:
    if definition.scope.yields:
        return generators.make(frame, definition, arguments, closure)
    sealed = [closures.seal(frame, value) for value in arguments.values()]
    if not definition.semantics.keeps_expressions:
        sealed = [allocation.computed(frame, value) for value in sealed]
    passed: Composite = Tuple([*sealed, closure] if closure else sealed)
    passed, own_names = objects.sent(frame, passed) if holds_handle(passed) else (passed, {})
    frame.spend(passed.size // 2, passed.size)
    key = (definition, tuple(arguments), signature(passed))
    specialisations = frame.unit.specialisations
    if key not in specialisations:
        if frame.calls >= MAX_CALL_DEPTH:
            raise frame.error(f"calls nest more than {MAX_CALL_DEPTH} deep", RECURSION)
        failures = frame.unit.failures
        if failures and (failure := failures.get((key, frame.location()))):
            raise failure
        specialisations[key] = None
        try:
            specialisations[key] = _specialise(frame, definition, tuple(arguments), passed)
        except CompileError as error:
            failures[key, frame.location()] = error
            raise
        finally:
            if specialisations[key] is None:
                del specialisations[key]
    if (callee := specialisations[key]) is None:
        raise frame.error(f"{definition.name} calls itself at run time", RECURSION)
    result = _emit_call(frame, callee, variable_leaves(passed))
    return closures.reopen(frame, objects.received(frame, result, own_names))


def _emit_call(frame: Frame, callee: Specialisation, operands: list[Value]) -> Val:
    function, result, warnings = callee
    frame.inherit_warnings(warnings)
    returned = variable_leaves(result) if result else []
    # What the function only hands back needs no call, and keeps its identity.
    given = dict(zip(function.params, operands, strict=True))
    if len(function.body) == 1 and result:
        outputs = [given[value] for value in returned]  # type: ignore[index]
    else:
        made = frame.builder.with_results(ops.CALL, operands, [v.type for v in returned], function)
        outputs = [given.get(old, new) for old, new in zip(returned, made, strict=True)]  # type: ignore[call-overload]
    if result is None:
        frame.stop()
    return with_leaves(result, iter(outputs))


def _specialise(
    caller: Frame, definition: Definition, names: tuple[str, ...], passed: Composite
) -> Specialisation:
    frame = Frame(caller.unit, definition, caller)
    params = [Var(value.type) for value in variable_leaves(passed)]
    received = with_leaves(passed, iter(params))
    state = {}
    if isinstance(received, objects.WithState):
        received, state = received.parts[0], received.variables()
    assert isinstance(received, Tuple)
    receive(frame, names, received.parts)
    for name, value in zip(names, received.parts, strict=False):
        for param in variable_leaves(value):
            param.name = name  # type: ignore[attr-defined]
    frame.variables |= state
    return finish(frame, Function(definition.name, params, frame.builder.region))


def receive(frame: Frame, names: tuple[str, ...], values: Sequence[Val]) -> None:
    """Give a new frame its arguments, and the variables of any closure that follows them."""
    definition = frame.definition
    frame.variables = dict(zip(names, values, strict=False))
    for closure in values[len(names) :]:
        assert isinstance(closure, Closure)
        frame.owners = closures.owners(closure)
        for name, value in closure.captured().items():
            is_self = isinstance(value, closures.SelfReference) and value.tag is definition
            frame.captured[name] = closure if is_self else value
    frame.variables |= {n: v for n, v in frame.captured.items() if n in definition.scope.nonlocals}


def finish(frame: Frame, function: Function) -> Specialisation:
    """Translate the frame's body into `function`."""
    result: Val | None = None
    given = frame.variables
    try:
        result = statements.function_body(frame)
        result = objects.returned(frame, result, given) if frame.unit.objects else result
        frame.builder.jump(ops.RETURN, None, *variable_leaves(result))
    except Unreachable:
        pass
    if frame.definition.scope.yields:  # a kernel, with its `yield` in a dead branch
        raise generators.misplaced_yield(frame)
    sizes = frame.unit.sizes
    size = sum(sizes[op.attr] if op.code.attribute == "callee" else 1 for op in walk(function.body))
    if size > MAX_OPERATIONS:
        raise frame.error(
            f"with its calls inlined, {function.name} has more than {MAX_OPERATIONS:,} operations",
            "Call functions from a loop, not over and over.",
        )
    sizes[function] = size
    return Specialisation(function, result, frozenset(frame.warnings))
