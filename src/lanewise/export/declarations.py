"""The C types of a library's header: numbers, structs, enums and array descriptors."""

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.capture.arrays import is_opaque
from lanewise.export import literals
from lanewise.export.names import Namespace, identifier
from lanewise.frontend.enums import code_of
from lanewise.language.scalars import scalar_name
from lanewise.language.structs import element_class

_STRONG_NAMES = {"int": "i64", "float": "f64", "complex": "c128"}
_BUILT_IN = {
    "bool": "bool",
    "f32": "float",
    "f64": "double",
    **{f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
}
# C99 and C++ have no spelling of these in common.
_SPELLED_OUT = {
    "f16": "uint16_t bits;",
    "bf16": "uint16_t bits;",
    "c64": "float real, imag;",
    "c128": "double real, imag;",
}


class CType(NamedTuple):
    name: str
    label: str  # stands for it within other names
    shared: bool = False  # every exported library defines it alike
    extents: tuple[int, ...] = ()  # of a field that is an array
    members: tuple[str, ...] = ()  # of a struct

    def declare(self, variable: str) -> str:
        return f"{self.name} {variable}{''.join(f'[{n}]' for n in self.extents)}"


class Declarations:
    """Defines each type when it is first asked for, so after those that it is made of."""

    def __init__(self, prefix: str, scope: Namespace) -> None:
        self.prefix, self.scope = prefix, scope
        self.shared: list[str] = []
        self.own: list[str] = []
        self.assertions: list[str] = []  # that C lays structs out as NumPy does
        self._made: dict[object, CType] = {}

    def _share(self, name: str, definition: str) -> None:
        guard = f"LW_DEFINED_{name}"
        text = f"#ifndef {guard}\n#define {guard}\n{definition}\n#endif"
        if text not in self.shared:
            self.shared.append(text)

    def _claim(self, text: str) -> str:
        return self.scope.claim(f"{self.prefix}_{text}")

    def scalar(self, name: str) -> CType:
        name = _STRONG_NAMES.get(name, name)
        if name in _SPELLED_OUT:
            struct = f"lw_{name}"
            self._share(struct, f"typedef struct {struct} {{ {_SPELLED_OUT[name]} }} {struct};")
        return CType(_BUILT_IN.get(name, f"lw_{name}"), name, shared=True)

    def _bytes(self, size: int) -> CType:
        """Define a byte string, or a field of a type that kernels only copy."""
        name = f"lw_bytes{size}"
        self._share(name, f"typedef struct {name} {{ char bytes[{size}]; }} {name};")
        return CType(name, f"bytes{size}", shared=True)

    def enumeration(self, cls: type[enum.Enum]) -> CType:
        """Define an enum. A member takes 64 bits as in an array, whatever size C gives its own."""
        if cls not in self._made:
            name = self._claim(cls.__name__)
            self._made[cls] = CType(name, identifier(cls.__name__))
            lines, small = [f"typedef int64_t {name};"], []
            for key, member in cls.__members__.items():
                constant, code = self.scope.claim(f"{name}_{key}"), code_of(member)
                if abs(code) < 2**31:
                    small.append(f"    {constant} = {code}")
                else:
                    lines.append(f"#define {constant} (({name}){literals.integer(code)})")
            self.own.append("\n".join([*lines, *["enum {", ",\n".join(small), "};"] * bool(small)]))
        return self._made[cls]

    def struct(
        self, cls: Any, fields: Sequence[tuple[str, CType]], gaps: tuple[int, ...] | None = None
    ) -> CType:
        """Define a struct. `gaps` pad before each field and after the last, if C would not."""
        key = (cls, tuple(fields), gaps)
        if key not in self._made:
            labels = [type_.label for _, type_ in fields]
            if cls is tuple:
                label = "_".join(["tuple", *labels])
            elif getattr(cls, "__parameters__", ()):  # a generic class, such as lw.vec3
                ends = dict.fromkeys(label.rpartition("_")[2] for label in labels)
                label = "_".join([identifier(cls.__name__), *ends])
            else:
                label = identifier(cls.__name__) if cls else "record"
            name, inner = self._claim(label), Namespace(self.scope.taken)
            members = tuple(inner.claim(field) for field, _ in fields)
            lines = [f"    {t.declare(m)};" for (_, t), m in zip(fields, members, strict=True)]
            for position, gap in reversed([*enumerate(gaps or ())]):
                if gap:
                    lines.insert(position, f"    char {inner.claim(f'gap{position}')}[{gap}];")
            text = "\n".join([f"typedef struct {name} {{", *lines, f"}} {name};"])
            self.own.append(f"#pragma pack(push, 1)\n{text}\n#pragma pack(pop)" if gaps else text)
            self._made[key] = CType(name, label, members=members)
        return self._made[key]

    def element(self, dtype: np.dtype[Any], annotated: np.dtype[Any] | None = None) -> CType:
        """Define an array's element. `annotated` knows the classes that `dtype` does not."""
        classes = dtype if annotated is None else annotated
        if dtype.subdtype:
            inner = self.element(dtype.base, classes.base)
            return inner._replace(extents=dtype.shape + inner.extents)
        cls = element_class(classes)
        if dtype.kind in "mM" and dtype.isnative:  # a count of its unit
            return self.scalar("i64")
        if dtype.kind == "S" or is_opaque(dtype):
            return self._bytes(dtype.itemsize)
        if dtype.fields is None:
            return self.enumeration(cls) if cls else self.scalar(scalar_name(dtype.type) or "")
        offsets = _offsets(dtype)
        fields = [(name, self.element(dtype[name], classes[name])) for name in offsets]
        made = self.struct(cls, fields, _gaps(dtype))
        self.assertions.append(f"sizeof({made.name}) == {dtype.itemsize}")
        for offset, member in zip(offsets.values(), made.members, strict=True):
            self.assertions.append(f"offsetof({made.name}, {member}) == {offset}")
        return made

    def array(self, element: CType, rank: int, *, written: bool) -> CType:
        """Define an array's descriptor, and a function that makes one for contiguous memory."""
        key = (element, rank, written)
        if key not in self._made:
            label = f"{'' if written else 'const_'}array{rank}_{element.label}"
            name = f"lw_{label}" if element.shared else self._claim(label)
            maker = f"{name}_of" if element.shared else self.scope.claim(f"{name}_of")
            text = _descriptor(name, maker, f"{'' if written else 'const '}{element.name}", rank)
            self._share(name, text) if element.shared else self.own.append(text)
            self._made[key] = CType(name, label)
        return self._made[key]


def _offsets(dtype: np.dtype[Any]) -> dict[str, int]:
    """Return each field's offset, in the order that the fields have in memory."""
    assert dtype.fields is not None
    found = [(dtype.fields[name][1], name) for name in dtype.names or ()]
    return {name: offset for offset, name in sorted(found)}


def _gaps(dtype: np.dtype[Any]) -> tuple[int, ...] | None:
    """Measure the padding around the fields. None if C would lay them out so by itself."""
    offsets = _offsets(dtype)
    starts = [*offsets.values(), dtype.itemsize]
    ends = [0, *(offset + dtype[name].itemsize for name, offset in offsets.items())]
    gaps = tuple(start - end for start, end in zip(starts, ends, strict=True))
    if min(gaps) < 0 or not offsets or not all(dtype[name].itemsize for name in offsets):
        raise ValueError(f"C has no struct like {dtype}, whose fields overlap or are empty")
    units = [_alignment(dtype[name]) for name in offsets]
    natural = tuple(-end % unit for end, unit in zip(ends, [*units, max(units)], strict=True))
    return None if gaps == natural else gaps


def _alignment(dtype: np.dtype[Any]) -> int:
    dtype = dtype.base
    if dtype.fields is None:
        return 1 if is_opaque(dtype) else dtype.alignment
    return 1 if _gaps(dtype) else max(_alignment(dtype[name]) for name in _offsets(dtype))


def _descriptor(name: str, maker: str, element: str, rank: int) -> str:
    extents = [f"n{axis}" for axis in range(rank)]
    strides = [" * ".join([*extents[axis + 1 :], "(int64_t)sizeof *data"]) for axis in range(rank)]
    layout = f" int64_t shape[{rank}], strides[{rank}];" if rank else ""
    parameters = ", ".join([f"{element} *data", *(f"int64_t {n}" for n in extents)])
    values = ["data", *(literals.braces(items) for items in (extents, strides) if items)]
    return (
        f"typedef struct {name} {{ {element} *data;{layout} }} {name};\n"
        f"static inline {name} {maker}({parameters}) {{\n"
        f"    {name} array = {literals.braces(values)};\n"
        "    return array;\n"
        "}"
    )
