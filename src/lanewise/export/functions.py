"""The functions of a library: one for each kernel of a file, and each of its signatures."""

import enum
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from lanewise.bundles.excerpts import excerpt_of, quoted
from lanewise.capture import guards
from lanewise.capture.arrays import is_array, layout_of
from lanewise.capture.ownership import has_own_code
from lanewise.capture.requests import Parameter, Request
from lanewise.compiler.facade import make_portable
from lanewise.compiler.portable import Portable
from lanewise.declaration import shapes
from lanewise.declaration.arguments import parts
from lanewise.declaration.kernels import Declaration
from lanewise.declaration.signatures import Unannotated, fact_sets, requests
from lanewise.devices.base import Device
from lanewise.errors import KernelWarning
from lanewise.export.names import Namespace
from lanewise.ir.nodes import Location
from lanewise.language.scalars import scalar_name
from lanewise.language.structs import element_class, field_names
from lanewise.launch.kernel import Kernel
from lanewise.passes.context import Facts
from lanewise.support import package
from lanewise.support.diagnostics import excerpt
from lanewise.support.scripts import module_name

# What each parameter is, in words that can go into a name: `("f32", "2d")` for an array.
Labels = tuple[tuple[str, ...], ...]


class Function(NamedTuple):
    name: str
    request: Request
    portable: Portable
    facts: list[Facts]  # of each variant, the most demanding first


def functions_of(
    module: ModuleType, path: Path, prefix: str, scope: Namespace, *, for_gpu: bool
) -> list[Function]:
    public = getattr(module, "__all__", None)
    kernels = {
        name: value._declaration
        for name, value in vars(module).items()
        if isinstance(value, Kernel) and (name[0] != "_" if public is None else name in public)
    }
    root = module_name(Path(os.path.abspath(path)))[0]
    found = [
        function._replace(name=f"{prefix}_{function.name}")
        for name, kernel in kernels.items()
        for function in _of_kernel(name, kernel, root, for_gpu)
    ]
    if not found:
        where = "public kernel at its top level" if public is None else "kernel in its __all__"
        raise ValueError(f"{path} has no {where}, so there is nothing to export")
    _warn(found)
    return [function._replace(name=scope.claim(function.name)) for function in found]


def _of_kernel(name: str, kernel: Declaration, root: Path, for_gpu: bool) -> Iterator[Function]:
    """Yield a kernel's functions. Signatures that differ only in arrays' layout share one."""
    try:
        wanted = requests(kernel)
    except Unannotated as error:
        raise ValueError(f"{error}. To leave it out, begin its name with an underscore") from None
    made: dict[tuple[Labels, str], Function] = {}
    for request in wanted:
        try:
            shapes.check_group_size(request.group, Device.max_group)
            portable = make_portable(request)
        except (TypeError, OverflowError, ValueError) as error:
            raise ValueError(f"{name} cannot be exported: {error}") from None
        portable = _with_public_locations(portable, root)
        labels = tuple(
            _label(request.roots[(("argument", k),)], parameter)
            for k, parameter in enumerate(request.parameters)
        )
        function = made.setdefault((labels, portable.text()), Function(name, request, portable, []))
        function.facts.extend(fact_sets(portable, for_gpu=for_gpu))
        if for_gpu:  # the second moves single bytes, for arrays that are not aligned
            function.facts.extend(
                portable.general_facts(aligned=aligned)._replace(sharing=level)
                for level in {facts.sharing for facts in function.facts}
                for aligned in (True, False)
                if aligned or not level
            )
    suffixes = _suffixes([labels for labels, _ in made])
    for function, suffix in zip(made.values(), suffixes, strict=True):
        ordered = sorted(dict.fromkeys(function.facts), key=_specificity, reverse=True)
        yield function._replace(name=name + suffix, facts=ordered)


def _with_public_locations(portable: Portable, root: Path) -> Portable:
    """Keep comments, surrounding text and the builder's folders out of a kernel's messages."""
    excerpts = [
        excerpt_of(portable.objects[path[:-1]])
        for path, expected, *_ in portable.guards
        if isinstance(expected, guards.Code) and not has_own_code(portable.objects[path[:-1]])
    ]

    def cut(where: Location) -> Location:
        found = quoted(where, excerpts)
        return (found[1] if found else where)._replace(file=_relative_path(where.file, root))

    return portable.relocated(cut)


def _specificity(facts: Facts) -> tuple[int, int]:
    known = sum(bits.bit_count() for bits in facts.inputs)
    return -(facts.sharing or 0), facts.small_grid + known


def _relative_path(file: str, root: Path) -> str:
    for folder in (Path(package.FOLDER).parent, root):
        if Path(file).is_relative_to(folder):
            return Path(file).relative_to(folder).as_posix()
    return Path(file).name


def _label(value: Any, parameter: Parameter) -> tuple[str, ...]:
    if is_array(value):
        array = layout_of(value)
        return _element_label(array.dtype), f"{array.ndim}d"
    if parameter.constant or isinstance(value, str | type) or callable(value):
        return (_constant_label(value),)
    if type(value) is tuple:
        return tuple(word for item in value for word in _label(item, Parameter("")))
    if isinstance(value, np.void):
        return (_element_label(value.dtype),)
    if getattr(type(value), "__parameters__", ()) and field_names(type(value)):  # such as lw.vec3
        inner = (_label(part, Parameter("")) for _, part in parts(value))
        return type(value).__name__, "_".join(dict.fromkeys(words[-1] for words in inner))
    name = parameter.cast or scalar_name(type(value)) or type(value).__name__
    return ("none" if value is None else name,)


def _element_label(dtype: np.dtype[Any]) -> str:
    cls = element_class(dtype)
    return cls.__name__ if cls else scalar_name(dtype.type) or "record"


def _constant_label(value: Any) -> str:
    if isinstance(value, tuple):
        return "_".join(map(_constant_label, value))
    if isinstance(value, enum.Enum):
        return str(value.name or value.value)
    if isinstance(value, np.dtype):
        return _element_label(value)
    if isinstance(value, str):
        return value
    if value is None or scalar_name(type(value)):
        return str(value).lower().replace("-", "m")
    return scalar_name(value) or str(getattr(value, "__name__", type(value).__name__))


def _suffixes(signatures: list[Labels]) -> list[str]:
    """Give each signature a suffix of the words in which the signatures differ."""
    words: list[list[str]] = [[] for _ in signatures]
    for labels in zip(*signatures, strict=True):
        alike = len({*map(len, labels)}) == 1
        for column in zip(*labels, strict=True) if alike else [(*map("_".join, labels),)]:
            if len(set(column)) > 1:
                for chosen, word in zip(words, column, strict=True):
                    chosen.append(word)
    columns = dict.fromkeys(zip(*words, strict=True))  # arrays of one type name it only once
    return ["".join(f"_{column[k]}" for column in columns) for k in range(len(signatures))]


def _warn(functions: list[Function]) -> None:
    for text, where in dict.fromkeys(w for f in functions for w in f.portable.warnings):
        warnings.warn_explicit(f"{text}\n{excerpt(where)}", KernelWarning, where.file, where.line)
