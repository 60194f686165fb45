"""Calls of Numba's objects, from a kernel or from one of Numba's functions."""

import dataclasses
import functools
import inspect
import json
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from lanewise.capture import classes
from lanewise.capture.ownership import is_own, package_of
from lanewise.errors import CompileError
from lanewise.frontend import calls, captures, protocols
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import allocation
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts, registry
from lanewise.frontend.numba_callees import (
    containers,
    declarations,
    jitclasses,
    reflections,
    scalars,
    semantics,
    stencils,
    vectorised,
)
from lanewise.frontend.rules import Foreign
from lanewise.frontend.values import Complex, MaybeNone, Number, Static, Tuple, Val, number

_OBJECT_MODE = "runs in Numba's object mode, which needs the Python interpreter"
# Why a kernel cannot call an instance of each of these classes.
_REFUSED = {
    "_ObjModeContextType": _OBJECT_MODE,
    "_Intrinsic": "is a Numba intrinsic, which writes LLVM IR itself",
    "CFunc": "is a Numba cfunc",
    "CUDADispatcher": "is a function of numba.cuda",
}
_ADVICE = {
    "CFunc": "Decorate the function with @numba.njit instead.",
    "CUDADispatcher": "Remove the decorator, and see the guide to migrating for CUDA's names.",
    "_ObjModeContextType": "Do that work before or after the launch.",
}
_REWRITE = "Write it as a plain function, or as one with @numba.njit."


def call(frame: Frame, callee: Static, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val:
    """Call one of Numba's own functions, or what one of its decorators has made."""
    obj = callee.obj
    if (cls := scalar_class(frame, callee)) is not None:
        return frame.rules.call(frame, cls, args, kwargs) or calls.call(frame, cls, args, kwargs)
    if handler := _DECORATED.get(type(obj).__name__):
        return handler(frame, callee, args, kwargs)
    if isinstance(obj, type | types.FunctionType) and (own := _FUNCTIONS.get(obj.__qualname__)):
        values = [allocation.settled(frame, value) for value in args]
        return calls.call(frame, registry.bound(obj.__name__, own, callee), values, kwargs)
    _refuse(frame, callee)


def scalar_class(frame: Frame, value: Val) -> Static | None:
    """Find NumPy's class for one of Numba's scalar types."""
    if not (isinstance(value, Static) and package_of(type(value.obj)) == "numba"):
        return None
    if type(value.obj).__name__ not in ("Integer", "Float", "Complex", "Boolean"):
        return None
    return Static(np.dtype(json.loads(captures.ask(frame, "numba type", value))).type)


def _refuse(frame: Frame, callee: Static) -> NoReturn:
    kind, name = type(callee.obj).__name__, classes.peek(callee.obj, "__name__")
    if kind in _REFUSED:
        subject = "`with objmode`" if kind == "_ObjModeContextType" else name or "this function"
        raise frame.error(f"{subject} {_REFUSED[kind]}", _ADVICE.get(kind, _REWRITE))
    raise frame.error(f"kernels do not support Numba's {name or kind}")


def refuse_if_numbas(frame: Frame, value: Val) -> None:
    if isinstance(value, Static) and calls.is_numbas(value.obj):
        _refuse(frame, value)


def attribute(frame: Frame, holder: Static, *names: str) -> Static:
    return captures.static_child(frame, holder, *(("attr", name) for name in names))


def is_set(frame: Frame, holder: Static, name: str) -> bool:
    return bool(conv.constant_int(frame, captures.child(frame, holder, ("attr", name)), name))


def signatures_of(frame: Frame, dispatcher: Static) -> list[list[Any]]:
    found: list[list[Any]] = json.loads(captures.ask(frame, "numba overloads", dispatcher))
    return found


def inherited(frame: Frame) -> "semantics.Numba":
    """Make the rules of a callee that has no options of its own."""
    outer = frame.rules
    if isinstance(outer, semantics.Numba):
        return semantics.Numba(
            outer.raises,
            reciprocals=outer.reciprocals,
            is_first_try=outer.is_first_try,
        )
    return semantics.Numba()


def declared_function(frame: Frame, dispatcher: Static, **options: Any) -> Foreign:
    """Find the Python function inside a dispatcher, and the rules that its decorator gives it."""
    function = attribute(frame, dispatcher, "py_func")
    declared = json.loads(captures.ask(frame, "numba declaration", dispatcher))
    name = function.obj.__name__
    if declared["objects"]:
        advice = f"Remove forceobj, or call {name}.py_func."
        raise frame.error(f"{name} {_OBJECT_MODE}", advice)
    if declared["error_model"]:
        options.setdefault("raises", declared["error_model"] == "python")
    if declared["reciprocals"] is not None:
        options["reciprocals"] = declared["reciprocals"]
    options["frozen"] = _frozen(frame, dispatcher, name)
    options |= {"parallel": declared["parallel"], "declared": json.dumps(declared["locals"])}
    return Foreign(function, dataclasses.replace(inherited(frame), **options))


def _frozen(frame: Frame, dispatcher: Static, name: str) -> str:
    """Find the numbers that Numba has kept, and refuse anything else that has changed since."""
    frozen = "{}"
    if captures.ask(frame, "numba captures data", dispatcher):
        # Each launch asks again, as nothing else would show that Numba has recompiled it.
        frozen = captures.ask(frame, "numba frozen", dispatcher)
    lost = [variable for variable, spelt in json.loads(frozen).items() if spelt is None]
    can_recompile = hasattr(type(dispatcher.obj), "recompile")  # a ufunc's cannot
    remedy = f"Call {name}.recompile()" if can_recompile else f"Define {name} again"
    for variable in filter(None, [*lost, captures.ask(frame, "numba rebound", dispatcher)]):
        raise frame.error(
            f"in {name}, Numba keeps the value that {variable} had when it compiled",
            f"{remedy} for it to see the new one.",
        )
    return frozen


def _call_dispatcher(
    frame: Frame, dispatcher: Static, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Val:
    function = declared_function(frame, dispatcher)
    signatures = (
        None if is_set(frame, dispatcher, "_can_compile") else signatures_of(frame, dispatcher)
    )
    if _is_inlined(frame, dispatcher, function, signatures):
        own, outer = function.rules, frame.rules
        assert isinstance(own, semantics.Numba) and isinstance(outer, semantics.Numba)
        rules = dataclasses.replace(
            outer, raises=outer.raises_here(frame), declared="{}", frozen=own.frozen
        )
        return invoke(frame, Foreign(function, rules), args, kwargs, is_inlined=True)
    result = invoke(frame, function, args, kwargs, signatures)
    return result if isinstance(frame.rules, semantics.Numba) else boxed(frame, result)


class _Passed(Static):
    """A function that came as an argument. Numba inlines before it knows those."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Passed) and self.obj is other.obj

    def __hash__(self) -> int:
        return hash((id(self.obj),))


def _passed(value: Val) -> Val:
    if isinstance(value, Tuple):
        return value.with_parts(map(_passed, value.parts))
    is_dispatcher = isinstance(value, Static) and type(value.obj).__name__ == "CPUDispatcher"
    return _Passed(value.obj, value.path) if isinstance(value, Static) and is_dispatcher else value


def _is_inlined(
    frame: Frame, dispatcher: Static, function: Foreign, signatures: list[list[Any]] | None
) -> bool:
    """Whether Numba copies a callee into its caller, and so ignores the rest of its decorator."""
    declared, outer = json.loads(captures.ask(frame, "numba declaration", dispatcher)), frame.rules
    if "inline" not in declared or isinstance(dispatcher, _Passed):
        return False
    if not isinstance(outer, semantics.Numba):
        return False
    matters = signatures is not None or declared["locals"] or declared["error_model"]
    if declared["inline"] == "sometimes" and matters:
        raise frame.error(
            f"what {function.obj.__name__} means depends on whether Numba's cost model inlines it",
            'Give it inline="always" or inline="never".',
        )
    return bool(declared["inline"] == "always")


def invoke(
    frame: Frame,
    function: Foreign,
    args: Sequence[Val],
    kwargs: Mapping[str, Val],
    signatures: list[list[Any]] | None = None,
    *,
    is_inlined: bool = False,
) -> Val:
    """Call a function by Numba's rules. With `signatures`, it has only those."""
    rules, name = function.rules, function.obj.__name__
    assert isinstance(rules, semantics.Numba)
    given = calls.bind_static(frame, function, *_with_keywords(function, args, kwargs))
    order = function.obj.__code__.co_varnames[: len(given)]
    values = [scalars.typed(frame, given[parameter], checked=True) for parameter in order]
    types = [None] * (len(values) + 1)
    if signatures is not None:
        types = declarations.choose(frame, name, signatures, values)
    declared, arguments = json.loads(rules.declared), {}
    for parameter, value, type_ in zip(order, values, types, strict=False):
        for wanted in (type_, declared.get(parameter)):
            value = declarations.converted(
                frame, value, wanted, f"{name}'s parameter {parameter!r}"
            )
        arguments[parameter] = allocation.computed(frame, value if is_inlined else _passed(value))
    if frame.tail_call and _is_running(frame, function):
        frame.tail_call(arguments)
    rules = dataclasses.replace(rules, reentered=_reenters(frame, function))
    warnings = len(frame.warnings)
    result = _translate(frame, Foreign(function, rules), rules, arguments)
    del frame.warnings[warnings:]  # they are about NumPy's promotion
    return declarations.converted(frame, result, types[-1], f"{name}'s result")


def _with_keywords(
    function: Static, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> tuple[Sequence[Val], Mapping[str, Val]]:
    """Name the arguments of keyword-only parameters, which Numba also takes by position."""
    code = function.obj.__code__
    count = code.co_argcount
    names = code.co_varnames[count : count + code.co_kwonlyargcount]
    named = dict(zip(names, args[count:], strict=False))
    if (
        code.co_flags & inspect.CO_VARARGS
        or len(args) > count + len(names)
        or named.keys() & kwargs
    ):
        return args, kwargs
    return args[:count], {**named, **kwargs}


def _is_running(frame: Frame, function: Foreign) -> bool:
    """Whether a callee is the frame's own function, with the same options."""
    return Foreign(frame.definition.function, frame.rules) == function


def _reenters(frame: Frame, function: Foreign) -> bool:
    """Whether a function calls itself on a reflection of its arguments, which it does only once."""
    definition, rules = frame.definition, frame.rules
    if definition.function.obj is not function.obj or not isinstance(rules, semantics.Numba):
        return False
    if not reflections.only_reflects(definition):
        return False
    if rules.reentered:
        frame.fail(
            "RecursionError", f"{definition.name} calls itself with its first arguments again"
        )
    return True


def _translate(
    frame: Frame, function: Foreign, rules: "semantics.Numba", arguments: dict[str, Val]
) -> Val:
    """Translate a call. If that fails, try again without dead branches and ordered sets."""
    steps = frame.unit.steps
    try:
        return calls.invoke(frame, calls.define(frame, function), arguments, None)
    except CompileError:
        if not rules.is_first_try:
            raise
    frame.unit.steps = steps
    pruning = Foreign(function, dataclasses.replace(rules, is_first_try=False))
    return calls.invoke(frame, calls.define(frame, pruning), arguments, None)


def boxed(frame: Frame, value: Val) -> Val:
    """Make Python's numbers of a result, as Numba does for a caller in Python."""
    if isinstance(value, MaybeNone):
        return value.with_parts([value.parts[0], boxed(frame, value.payload)])
    if protocols.is_tuple(value):
        return value.with_parts([boxed(frame, part) for part in value.parts])
    return casts.item(frame, value) if isinstance(value, Number | Complex) else value


def call_plain(
    frame: Frame, callee: Val, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Val | None:
    """Call a program's undecorated function from one of Numba's. None for any other callee."""
    if not (isinstance(callee, Static) and isinstance(callee.obj, types.FunctionType)):
        return None
    if callee.path is None or is_own(callee.obj) or package_of(callee.obj) in ("numba", "numpy"):
        return None
    name, registration = callee.obj.__name__, captures.ask(frame, "numba registration", callee)
    if registration == "overload":
        callee = _implementation(frame, callee, args, kwargs)
    if not registration:
        raise frame.error(
            f"Numba cannot call the plain function {name}", "Decorate it with @numba.njit."
        )
    return invoke(frame, Foreign(callee, inherited(frame)), args, kwargs)


def _implementation(
    frame: Frame, function: Static, args: Sequence[Val], kwargs: Mapping[str, Val]
) -> Static:
    """Ask a function's `@overload` for the code that it has for these arguments' types."""
    positional = [*map(declarations.type_of, args)]
    named = {name: declarations.type_of(value) for name, value in kwargs.items()}
    found = captures.answer(
        frame, "numba implementation", function, json.dumps([positional, named])
    )
    if not (isinstance(found, Static) and isinstance(found.obj, types.FunctionType)):
        given = ", ".join(value.describe() for value in (*args, *kwargs.values()))
        raise frame.error(
            f"no Numba overload of {function.obj.__name__} has Python code for {given}", _REWRITE
        )
    return found


def _means(function: Any) -> Callable[..., Val]:
    def handler(frame: Frame, _: Val, *args: Val) -> Val:
        callee = Static(function)
        return frame.rules.call(frame, callee, args, {}) or calls.call(frame, callee, args)

    return handler


def _gives(result: int, frame: Frame, _: Val, /) -> Val:
    return number(result)


def _unchanged(frame: Frame, _: Val, value: Val, /) -> Val:
    return value


_DECORATED: dict[str, Callable[..., Val]] = {
    "CPUDispatcher": _call_dispatcher,
    "JitClassType": lambda *call: jitclasses.construct(*call),
    "DUFunc": lambda *call: vectorised.call_ufunc(*call),
    "GUFunc": lambda *call: vectorised.call_gufunc(*call),
    "StencilFunc": lambda *call: stencils.call(*call),
}
# One thread of a kernel runs all of a Numba function.
_FUNCTIONS: dict[str, Callable[..., Val]] = {
    "prange": _means(range),
    "pndindex": _means(np.ndindex),
    "get_num_threads": functools.partial(_gives, 1),
    "get_thread_id": functools.partial(_gives, 0),
    "literal_unroll": _unchanged,
    "literally": _unchanged,
    "List.empty_list": lambda *call, **named: containers.empty_list(*call, **named),
    "Dict": _means(dict),
    "Dict.empty": lambda *call, **named: containers.empty_dict(*call, **named),
    "List": lambda *call: containers.typed_list(*call),
}
