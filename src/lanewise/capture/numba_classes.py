"""Recognises Numba's jitclasses and their instances, and reads them without importing Numba."""

import json
from typing import Any

from lanewise.capture import numba_queries

_PACKAGE = "numba.experimental.jitclass"
# Numba stores a value in a field of one of these types only if it has that very type.
_EXACT = {"ListType", "DictType", "ClassInstanceType", "DeferredType", "UnicodeType", "EnumMember"}
_CONVERTED = {"Number", "Boolean", "Array", "NoneType"}


def is_jitclass(obj: object) -> bool:
    return type(obj).__name__ == "JitClassType" and type(obj).__module__.startswith(_PACKAGE)


def is_instance(obj: object) -> bool:
    """Whether an object is an instance of a jitclass, as Python sees one."""
    return is_box(type(obj))


def is_box(cls: type) -> bool:
    """Whether a class wraps a jitclass's instances. Each read of a field makes a new wrapper."""
    return "_numba_type_" in vars(cls) and cls.__module__ == f"{_PACKAGE}.boxing"


def _is_supported(type_: Any) -> bool:
    lineage = {cls.__name__ for cls in type(type_).__mro__}
    if "BaseTuple" in lineage:
        return all(map(_is_supported, type_.types))
    if "Optional" in lineage:
        return _is_supported(type_.type)
    return bool(lineage & (_EXACT | _CONVERTED))


def members(class_type: Any) -> str:
    """What a jitclass has, in JSON. A type is as `numba_queries.py` spells it."""
    fields, spelt = class_type.struct, numba_queries.SETTLED["numba type"]
    found = {
        "fields": {name: json.loads(spelt(type_)) for name, type_ in fields.items()},
        "unsupported": {name: str(t) for name, t in fields.items() if not _is_supported(t)},
        "methods": [*class_type.jit_methods],
        "static_methods": [*class_type.jit_static_methods],
        "properties": {name: [*made] for name, made in class_type.jit_props.items()},
    }
    return json.dumps(found)
