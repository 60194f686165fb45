"""Matches a call of a NumPy function to the parameters of its kernel code, which may be fewer."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise.frontend.arrays import advice
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Val, is_static


class Callee(NamedTuple):
    title: str  # as the user knows it
    original: Callable[..., Any]
    own: Callable[..., Any]
    bound: int = 0  # how many leading arguments the user does not write, such as a method's array


class Call(NamedTuple):
    args: Sequence[Val]
    kwargs: Mapping[str, Val]
    out: Val | None = None  # where the caller must store the result


def matched(frame: Frame, callee: Callee, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Call:
    """Bind arguments as NumPy would. One that kernels lack is refused, unless it has no effect."""
    signature, theirs = inspect.signature(callee.own), dict[str, inspect.Parameter]()
    if _mismatch(signature, args, kwargs):
        theirs = _parameters(callee.original)
    ours, named = signature.parameters, dict(kwargs)
    room, names = len(_positional(ours)), _positional(theirs)
    if room < len(args) <= len(names) and kwargs.keys().isdisjoint(names[room : len(args)]):
        named |= dict(zip(names[room:], args[room:], strict=False))
        args = args[:room]
    out = None
    for name in [name for name in named if name not in ours]:
        value = named.pop(name)
        is_numpys = name in theirs or not theirs or any(map(_is_open, theirs.values()))
        if is_numpys and is_static(value, None):
            continue
        if is_numpys and name == "out":
            out = value
            continue
        complaint = f"kernels do not support the argument `{name}` of {callee.title}()"
        if not is_numpys:
            complaint = f"{callee.title}() has no argument named {name!r}"
        raise frame.error(complaint, _usage(name, callee))
    if problem := _mismatch(signature, args, named):
        raise frame.error(f"{callee.title}() cannot be called so: {problem}", _usage("", callee))
    return Call(args, named, out)


def _usage(name: str, callee: Callee) -> str:
    return advice.for_argument(name, callee.title, callee.own, callee.bound)


def _mismatch(signature: inspect.Signature, args: Sequence[Val], kwargs: Mapping[str, Val]) -> str:
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        return str(error)
    return ""


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Find NumPy's own parameters. Older releases do not tell those of functions written in C."""
    try:
        found = dict(inspect.signature(function).parameters)
    except ValueError:
        return {}
    return {} if any(p.kind is p.VAR_POSITIONAL for p in found.values()) else found


def _is_open(parameter: inspect.Parameter) -> bool:
    return parameter.kind is parameter.VAR_KEYWORD


def _positional(parameters: Mapping[str, inspect.Parameter]) -> list[str]:
    return [name for name, p in parameters.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]
