"""`@lw.native`: a function with source of its own for some targets."""

import functools
import inspect
import json
import string
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from lanewise.language.annotations import annotations_of, read_annotation
from lanewise.language.scalars import scalar_class, scalar_name

F = TypeVar("F", bound=Callable[..., Any])

TARGETS = ("cuda", "rocm", "opencl", "metal")
_UNSUITABLE = (None, "f16", "bf16", "complex", "c64", "c128")


class NativeSpec(NamedTuple):
    """A function's types by name, and its snippets with numbered `str.format` fields."""

    parameters: dict[str, str]
    result: str
    snippets: dict[str, str]

    @staticmethod
    @functools.cache
    def read(text: str) -> "NativeSpec":
        return NativeSpec(*json.loads(text))


def _type(function: Any, name: str) -> str:
    annotation = annotations_of(function).get(name, Any)
    try:
        found = scalar_name(read_annotation(annotation, function.__globals__, {}))
    except (NameError, AttributeError, SyntaxError):
        found = None
    if found is None or found in _UNSUITABLE:
        what = "its result" if name == "return" else repr(name)
        raise TypeError(
            f"lw.native: {function.__name__} must annotate {what} as a bool, an integer, or a "
            "float of 32 or 64 bits, such as lw.u32"
        )
    return found


def _numbered(target: str, snippet: object, names: list[str]) -> str:
    if not isinstance(snippet, str):
        raise TypeError(f"lw.native: the snippet for {target} must be a string, not {snippet!r}")
    advice = "Write a parameter as {x}, and a brace of the source as {{ or }}."
    try:
        pieces = [*string.Formatter().parse(snippet)]
    except ValueError as error:
        raise ValueError(f"lw.native: in the snippet for {target}: {error}. {advice}") from None
    text = ""
    for literal, field, spec, conversion in pieces:
        text += literal.replace("{", "{{").replace("}", "}}")
        if field is not None and (field not in names or spec or conversion):
            raise ValueError(
                f"lw.native: the snippet for {target} has {{{field}}}, but the parameters are "
                f"{', '.join(names) or 'none'}. {advice}"
            )
        text += "" if field is None else f"{{{names.index(field)}}}"
    return text


def call(declaration: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Run the function's body, with its arguments and result converted as annotated."""
    parameters, result, _ = NativeSpec.read(declaration)
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    for name, value in bound.arguments.items():
        bound.arguments[name] = scalar_class(parameters[name])(value)
    return scalar_class(result)(function(*bound.args, **bound.kwargs))


def native(**snippets: str) -> Callable[[F], F]:
    """Give a function an expression in the language of "cuda", "rocm", "opencl" or "metal".

    `{x}` in a snippet is the parameter `x`. Every parameter and the result must be annotated with
    a scalar type, and are converted to it. The function's own body serves on every other device.
    """
    for target in snippets.keys() - TARGETS:
        raise TypeError(f"lw.native has no target {target!r}; they are {', '.join(TARGETS)}")

    def decorate(function: Any) -> Any:
        if not inspect.isfunction(function):
            raise TypeError(f"lw.native needs a plain Python function, not {function!r}")
        if function.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            raise TypeError(f"lw.native: {function.__name__} must name each of its parameters")
        code = inspect.unwrap(function).__code__
        names = [*code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
        numbered = {target: _numbered(target, text, names) for target, text in snippets.items()}
        types = {name: _type(function, name) for name in names}
        # As a string, it is part of what decides whether compiled code is still valid.
        declaration = json.dumps(NativeSpec(types, _type(function, "return"), numbered))

        @functools.wraps(function)
        def with_snippets(*args: Any, **kwargs: Any) -> Any:
            return call(declaration, function, *args, **kwargs)

        return with_snippets

    return decorate
