"""A kernel's parameters: what their annotations allow, and which argument goes to which."""

import inspect
from collections.abc import Mapping
from types import FunctionType, NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin

from lanewise.capture.paths import KERNEL, Path, follow
from lanewise.capture.requests import Parameter
from lanewise.declaration.arguments import accept, is_record
from lanewise.errors import CompileError
from lanewise.language import structs
from lanewise.language.annotations import (
    ArrayHint,
    ConstHint,
    annotations_of,
    bare_signature,
    read_annotation,
)
from lanewise.language.references import named
from lanewise.language.scalars import scalar_family, scalar_name
from lanewise.language.structs import default_element

# An annotation that cannot be read is a mistake if it has one of these words. Any other may name
# something that is imported for type checkers only.
_OWN_WORDS = ("lw.", "lanewise", "Const[", *(f"Array{rank}[" for rank in range(1, 5)))


class Hints(NamedTuple):
    constant: bool
    allowed: list[Any]  # an empty list allows anything


def _typed(value: Any, hints: list[Any]) -> Any:
    """Convert a vector or a matrix of Python floats to the first float type that a hint gives."""
    for hint in hints:
        if type(value) is tuple and (items := structs.item_hints(hint, len(value))) is not None:
            if len(items) == len(value):
                return tuple(_typed(x, [item]) for x, item in zip(value, items, strict=True))
        elif default_element(type(value)) and get_origin(hint) is type(value):
            (element, *_), component = get_args(hint), getattr(value.x, "x", value.x)
            if type(component) is float and scalar_family(scalar_name(element) or "int") == "f":
                return hint(value)
    return value


def as_given(objects: dict[Path, Any], arguments: tuple[Any, ...]) -> dict[Path, Any]:
    """Put back the arguments that the launcher will be given, in place of what `check` made.

    Every float is passed as a double, so the kernel itself rounds those of a weak vector.
    """
    given = {(("argument", k),): value for k, value in enumerate(arguments)}
    converted = [root for root, value in given.items() if objects[root] is not value]
    found = {path: obj for path, obj in objects.items() if path[:1] not in converted} | given
    for path in objects:
        follow(found, path)
    return found


def _binder(function: FunctionType, signature: inspect.Signature) -> FunctionType:
    """A function with the same parameters that returns them, so Python itself does the binding."""
    bare = [p.replace(annotation=p.empty, default=p.empty) for p in signature.parameters.values()]
    heading = str(inspect.Signature(bare))[1:-1]
    made: FunctionType = eval(f"lambda {heading}: ({''.join(f'{p.name},' for p in bare)})", {})
    made.__qualname__ = function.__name__
    return made


SECOND_SELF = "a method is given its instance already, so leave out the first argument"


def takes_self(function: FunctionType) -> bool:
    code = function.__code__
    return code.co_varnames[: code.co_argcount][:1] == ("self",)


class Parameters:
    def __init__(self, function: FunctionType, scope: Mapping[str, Any]) -> None:
        self.function, self.name, self.code = function, function.__name__, function.__code__
        self.signature = bare_signature(function)
        for parameter in self.signature.parameters.values():
            if parameter.kind is parameter.VAR_KEYWORD:
                raise TypeError(
                    f"{self.name}: a kernel cannot take **{parameter.name}; name each one"
                )
        self.hints = {name: self._hints(name, scope) for name in self.signature.parameters}
        self.all_positional = self.code.co_argcount == len(self.hints)
        self._binder: FunctionType | None = None

    def _hints(self, name: str, scope: Mapping[str, Any]) -> Hints:
        annotation = annotations_of(self.function).get(name, Any)
        namespace = getattr(inspect.unwrap(self.function), "__globals__", {})
        try:
            hint = read_annotation(annotation, namespace, scope)
            constant = isinstance(hint, ConstHint)
            hint = hint.inner if constant else hint
            options = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
            hints = [read_annotation(option, namespace, scope) for option in options]
        except (NameError, AttributeError, SyntaxError, TypeError) as error:
            if not any(word in str(annotation) for word in _OWN_WORDS):
                return Hints(False, [])
            raise CompileError(
                f"the annotation of {name!r} cannot be read: {error}\n"
                f'  File "{self.code.co_filename}", line {self.code.co_firstlineno}, in {self.name}'
            ) from None
        constant = constant or any(isinstance(hint, ConstHint) for hint in hints)
        hints = [hint.inner if isinstance(hint, ConstHint) else hint for hint in hints]
        parameter = self.signature.parameters[name]
        if parameter.kind is parameter.VAR_POSITIONAL or None in hints:
            return Hints(constant, [])
        return Hints(constant, [*hints, NoneType] if parameter.default is None else hints)

    def types(self, name: str) -> list[Any]:
        """The types to build a parameter for. A bare `self` has that of the class around it."""
        allowed, function = self.hints[name].allowed, self.function
        if allowed or name != "self" or "." not in function.__qualname__:
            return allowed
        owner = named(function.__module__, function.__qualname__.rpartition(".")[0])
        return [owner] if isinstance(owner, type) else []

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        """One argument for each parameter, in order."""
        if self.all_positional and len(args) == len(self.hints) and not kwargs:
            return args
        binder = self._binder = self._binder or _binder(self.function, self.signature)
        binder.__defaults__ = self.function.__defaults__
        binder.__kwdefaults__ = self.function.__kwdefaults__
        try:
            arguments: tuple[Any, ...] = binder(*args, **kwargs)
        except TypeError as error:
            if takes_self(self.function) and len(args) > 1 and args[0] is args[1]:
                error = TypeError(f"{error}; {SECOND_SELF}")
            raise error.with_traceback(None) from None
        return arguments

    def check(self, arguments: tuple[Any, ...]) -> tuple[tuple[Parameter, ...], dict[Path, Any]]:
        """How each argument is passed, and the roots of the paths. Raises if one is unfit."""
        roots: dict[Path, Any] = {KERNEL: self.function}
        parameters = []
        for position, (name, value) in enumerate(zip(self.hints, arguments, strict=True)):
            constant, allowed = self.hints[name]
            try:
                hint = accept(name, value, allowed, constant=constant)
            except (TypeError, OverflowError) as error:
                raise type(error)(f"{self.name}: argument {error}") from None
            roots[(("argument", position),)] = _typed(value, allowed)
            if isinstance(hint, ArrayHint) and is_record(hint.element):
                roots[(("annotation", position),)] = structs.dtype(hint.element)
            parameters.append(Parameter(name, constant, scalar_name(hint) or ""))
        return tuple(parameters), roots
