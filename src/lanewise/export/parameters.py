"""A function's C parameters, and where each of its kernel's inputs is found among them."""

import enum
from typing import Any, NamedTuple, assert_never, get_origin

from lanewise.capture import guard_sets, guards, numba_containers, paths
from lanewise.capture.paths import Path, Step
from lanewise.export.declarations import CType, Declarations
from lanewise.export.functions import Function
from lanewise.frontend.enums import has_int_values
from lanewise.language import structs

_HALVES = ("f16", "bf16")


class CValue(NamedTuple):
    """A value of C, and the expression that follows its name to reach each input within it."""

    type: CType
    inputs: dict[Path, str]


class Interface:
    """A function's C parameters. Any other input is captured, or was fixed at compile time."""

    def __init__(self, function: Function, declarations: Declarations) -> None:
        portable, self.function, self._types = function.portable, function, declarations
        self._expected = {item.path: item.expected for item in portable.guards}
        self._objects = portable.objects
        self._dynamic = {item.path for item in portable.guards if item.dynamic}
        self.inputs = guard_sets.inputs(portable.guards)
        self._written = dict(zip(self.inputs, portable.written, strict=True))
        self.enums: dict[Path, type[enum.Enum]] = {}
        self.names = tuple(parameter.name for parameter in function.request.parameters)
        self.passed: dict[str, CValue] = {}
        for position, name in enumerate(self.names):
            if passed := self._value((("argument", position),)):
                self.passed[name] = passed
        # The C expression of each input that is passed, where parameter `k` is named `a{k}`.
        self.expressions = {
            path: f"a{position}{rest}"
            for position, passed in enumerate(self.passed.values())
            for path, rest in passed.inputs.items()
        }

    def _value(self, path: Path, hint: Any = None) -> CValue | None:
        """Find how the object at a path is passed, if it is. `hint` annotates a field."""
        expected, value = self._expected[path], self._objects[path]
        match expected:
            case guards.Scalar(name) if name in _HALVES:
                if len(path) == 1:
                    return CValue(self._types.scalar("f32"), {path: ""})
                return CValue(self._types.scalar(name), {path: ".bits"})
            case guards.Scalar(name):
                return CValue(self._types.scalar(name), {path: ""})
            case guards.Complex(name):
                parts = {(*path, ("attr", part)): f".{part}" for part in ("real", "imag")}
                return CValue(self._types.scalar(name), parts)
            case guards.Time():
                return CValue(self._types.scalar("i64"), {(*path, paths.TIME_COUNT): ""})
            case guards.Instance() if path in self._dynamic and self._is_data(path):
                raise ValueError(
                    f"{self.function.request.function.__name__} cannot be exported: "
                    f"{paths.spell(path, self.names)!r} is a {type(value).__name__}, which C "
                    "cannot pass. Make it an array, a tuple or a struct"
                )
            case guards.Array():
                return self._array(path)
            case guards.Wrapped(step):
                return self._value((*path, step))
            case guards.Member():
                return self._member(path, type(value))
            case guards.Struct() | guards.TupleSubclass():
                fields = [(n, ("attr", n), hint) for n, hint in _hints(type(value)).items()]
                return self._struct(path, type(value), fields)
            case guards.Void():
                fields = [(name, ("item", name), None) for name in value.dtype.names]
                fields = [field for field in fields if (*path, field[1]) in self._expected]
                return self._struct(path, structs.element_class(value.dtype), fields)
            case guards.Tuple(length):
                return self._tuple(path, length, hint)
            case (
                guards.Number() | guards.Text() | guards.Table() | guards.FixedMember()
                | guards.Dtype() | guards.Alias() | guards.Named() | guards.Module()
                | guards.Class() | guards.Function() | guards.Code() | guards.Method()
                | guards.Partial() | guards.Instance() | guards.Same() | guards.Unusable()
            ):  # fmt: skip
                return None
            case _:
                assert_never(expected)

    def _is_data(self, path: Path) -> bool:
        """Whether an object is a list, or is an argument that is no function."""
        value = self._objects[path]
        is_list = isinstance(value, list) or numba_containers.is_container(value)
        return is_list or (len(path) == 1 and not callable(value))

    def _array(self, path: Path) -> CValue:
        """Pass an array. A field is never const, so that its readers and writers share a struct."""
        array = self._objects[path]
        is_whole = all(step in paths.UNWRAPPING for step in path[1:])
        annotated = self._objects.get((("annotation", path[0][1]),)) if is_whole else None
        element = self._types.element(array.dtype, annotated)
        written = self._written[path] or not is_whole
        return CValue(self._types.array(element, array.ndim, written=written), {path: ""})

    def _member(self, path: Path, cls: type[enum.Enum]) -> CValue:
        if not has_int_values(cls):
            raise ValueError(
                f"{self.function.request.function.__name__} cannot be exported: "
                f"{paths.spell(path, self.names)!r} is a member of {cls.__name__}, whose values "
                "are not all ints, so each is compiled apart. Give them int values, or make the "
                "parameter a lw.Const and list a signature for each member"
            )
        code = (*path, ("attr", "_value_"))
        self.enums[code] = cls
        return CValue(self._types.enumeration(cls), {code: ""})

    def _parts(self, path: Path, fields: list[tuple[str, Step, Any]]) -> dict[str, CValue]:
        return {n: part for n, step, hint in fields if (part := self._value((*path, step), hint))}

    def _struct(self, path: Path, cls: Any, fields: list[tuple[str, Step, Any]]) -> CValue | None:
        parts = self._parts(path, fields)
        if not parts:
            return None
        made = self._types.struct(cls, [(name, part.type) for name, part in parts.items()])
        return _joined(made, [f".{member}" for member in made.members], [*parts.values()])

    def _tuple(self, path: Path, length: int, hint: Any) -> CValue | None:
        """Pass a `lw.Fixed` as an array, and any other tuple as a struct, as `lw.dtype` does."""
        hints = structs.item_hints(hint, length) or ()
        hints = hints if len(hints) == length else (None,) * length
        fields = [(f"f{k}", ("item", k), inner) for k, inner in enumerate(hints)]
        if hints and hints[0] is not None and get_origin(hint) is not tuple:
            parts = [*self._parts(path, fields).values()]
            if len(parts) == length and len({part.type for part in parts}) == 1:
                item = parts[0].type
                whole = item._replace(extents=(length, *item.extents))
                return _joined(whole, [f"[{k}]" for k in range(length)], parts)
        return self._struct(path, tuple, fields)


def _hints(cls: type) -> dict[str, Any]:
    """Read the fields' annotations, if possible. A kernel goes by their values."""
    try:
        return structs.field_hints(cls)
    except TypeError:
        return dict.fromkeys(structs.field_names(cls) or ())


def _joined(whole: CType, selectors: list[str], parts: list[CValue]) -> CValue:
    pairs = zip(selectors, parts, strict=True)
    return CValue(whole, {p: at + rest for at, part in pairs for p, rest in part.inputs.items()})
