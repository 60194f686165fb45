"""Queries about Numba's objects, which read their attributes and never import Numba.

A type is given in JSON: a scalar's name, `[scalar, rank]` for an array, `{"items": [...]}` for a
tuple, `{"optional": type}`, and null for any other.
"""

import functools
import inspect
import json
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np


def _type(type_: Any) -> Any:
    lineage = {cls.__name__ for cls in type(type_).__mro__}
    if lineage & {"Number", "Boolean"}:
        return str(getattr(type_, "literal_type", type_))
    if "Array" in lineage:
        return [_type(type_.dtype), type_.ndim]
    if "BaseTuple" in lineage:
        return {"items": [*map(_type, type_.types)]}
    if "Optional" in lineage:
        return {"optional": _type(type_.type)}
    return "none" if lineage & {"NoneType", "Omitted"} else None


def _declaration(dispatcher: Any) -> str:
    """What the decorator said that bears on the answer."""
    options = dispatcher.targetoptions
    fast = getattr(options.get("fastmath"), "flags", options.get("fastmath"))
    flags = (
        fast
        if isinstance(fast, set)
        else {*filter(fast.get, fast)}
        if isinstance(fast, dict)
        else None
    )
    declared = {
        "reciprocals": fast if flags is None else bool(flags & {"arcp", "fast"}),
        "objects": bool(options.get("forceobj")),
        "error_model": options.get("error_model"),
        "parallel": bool(options.get("parallel")),
        "locals": {name: _type(type_) for name, type_ in dispatcher.locals.items()},
    }
    if (inline := options.get("inline") or "never") != "never":
        declared["inline"] = "sometimes" if callable(inline) else "always"
    return json.dumps(declared, sort_keys=True)


def _overloads(dispatcher: Any) -> str:
    """The types of the parameters, and then of the result, of each compiled version."""
    found = [compiled.signature for compiled in dispatcher.overloads.values()]
    return json.dumps([[*map(_type, (*one.args, one.return_type))] for one in found])


def _stencil(stencil: Any) -> str:
    options = stencil.options
    declared = {name: options.get(name) for name in ("neighborhood", "standard_indexing", "cval")}
    return json.dumps(declared, default=lambda number: number.item())


def _typers(function: Any) -> list[Any]:
    """List the functions of types that choose a plain function's code. One in LLVM IR has None."""
    registry = getattr(sys.modules.get("numba.core.typing.templates"), "builtin_registry", None)
    found = [type_ for known, type_ in getattr(registry, "globals", ()) if known is function]
    templates = [template for type_ in found for template in getattr(type_, "templates", [None])]
    return [getattr(template, "_overload_func", None) for template in templates]


def _registration(function: Any) -> str:
    """How Numba knows a plain function: as "jitable", by an "overload", or not at all."""
    typers = _typers(function)
    if any(getattr(typer, "__module__", "") != "numba.core.extending" for typer in typers):
        return "overload"
    return "jitable" if typers else ""


def _made(spelt: Any) -> Any:
    """Make one of Numba's types. The program has imported Numba, or there would be no callee."""
    numba = sys.modules["numba"]
    match spelt:
        case str():
            return numba.none if spelt == "none" else numba.from_dtype(np.dtype(spelt))
        case [element, rank]:
            return numba.types.Array(_made(element), rank, "A")
        case {"items": items}:
            return numba.types.Tuple([*map(_made, items)])
    raise TypeError("a kernel can pass only numbers, arrays, tuples and None to a Numba overload")


@functools.lru_cache(maxsize=1024)  # a typer makes a new function each time
def _implementation(function: Any, types: str) -> Any:
    """The Python function that an overload gives for some types of arguments, or False."""
    positional, named = json.loads(types)
    args, kwargs = [*map(_made, positional)], {name: _made(named[name]) for name in named}
    found = (typer(*args, **kwargs) for typer in _typers(function) if typer)
    return next(filter(inspect.isfunction, found), False)


def _codes(code: Any) -> Iterator[Any]:
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _codes(inner)


def _versions(dispatcher: Any) -> list[Any]:
    """List the typed code of each compiled version. Numba's cache keeps only text, so not those."""
    found = (overload.type_annotation for overload in dispatcher.overloads.values())
    return [typed for typed in found if hasattr(typed, "blocks")]


def _statements(code: Any, typed: Any) -> Iterator[Any]:
    """List the assignments of a version, but not those of the callees that it has inlined."""
    lines = {(inner.co_filename, line) for inner in _codes(code) for *_, line in inner.co_lines()}
    found = _assignments(typed.blocks.values())
    return (one for one in found if (one.loc.filename, one.loc.line) in lines)


def _assignments(blocks: Iterable[Any]) -> Iterator[Any]:
    for statement in (statement for block in blocks for statement in block.body):
        if type(statement).__name__ == "Parfor":
            yield from _assignments([statement.init_block, *statement.loop_body.values()])
        elif type(statement).__name__ == "Assign":
            yield statement


def _is_captured(read: Any) -> bool:
    return type(read).__name__ in ("Global", "FreeVar")


@functools.lru_cache(maxsize=1024)
def _names(code: Any) -> frozenset[str]:
    return frozenset(name for inner in _codes(code) for name in inner.co_names)


def _captured(dispatcher: Any) -> dict[str, Any]:
    """What a function reads by name, in its lambdas and comprehensions too."""
    function = dispatcher.py_func
    code, spaces = function.__code__, (function.__builtins__, function.__globals__)
    found = {name: space[name] for space in spaces for name in _names(code) if name in space}
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    return found | {name: cell.cell_contents for name, cell in cells}


def _is_unbound(value: Any) -> bool:
    """Whether it stands for a function's own name, unbound while its signatures are compiled."""
    return value is getattr(sys.modules.get("numba.core.ir"), "UNDEFINED", _is_unbound)


def _is_data(value: Any) -> bool:
    return not (callable(value) or inspect.ismodule(value))


def _rebound(dispatcher: Any) -> str:
    """A name of a function or a module that has changed since Numba compiled it in, if any."""
    current, modules = _captured(dispatcher), dict[str, Any]()  # by the variables that hold them
    code, versions = dispatcher.py_func.__code__, _versions(dispatcher)
    found = ((one, typed.typemap) for typed in versions for one in _statements(code, typed))
    for statement, types in found:
        read = statement.value
        if _is_captured(read):
            name, then, now = read.name, read.value, current.get(read.name, read.value)
        elif getattr(read, "op", "") == "getattr" and read.value.name in modules:
            name, now = read.attr, getattr(modules[read.value.name], read.attr, None)
            then = getattr(types.get(statement.target.name), "dispatcher", now)
        else:
            continue
        if inspect.ismodule(then):
            modules[statement.target.name] = then
        if then is not now and not _is_data(then):
            return str(name)
    return ""


def _spelt(value: Any) -> list[str] | None:
    if not isinstance(value, int | float | complex | np.number | np.bool_):
        return None
    return [np.asarray(value).dtype.str, np.asarray(value).tobytes().hex()]


_DATA = weakref.WeakKeyDictionary[Any, list[tuple[str, Any]]]()  # since every launch asks


def _compiled_in(code: Any, typed: Any) -> list[tuple[str, Any]]:
    if typed not in _DATA:
        reads = filter(_is_captured, (one.value for one in _statements(code, typed)))
        data = (read for read in reads if _is_data(read.value) and not _is_unbound(read.value))
        _DATA[typed] = [(read.name, read.value) for read in data]
    return _DATA[typed]


def _frozen(dispatcher: Any) -> str:
    """The data that Numba compiled in under names that now have other values.

    A number is its dtype and its bytes. Anything else is null, as is a name with several values.
    """
    if not (versions := _versions(dispatcher)):
        return "{}"
    current, seen = _captured(dispatcher), dict[str, list[Any]]()
    for typed in versions:
        for name, value in _compiled_in(dispatcher.py_func.__code__, typed):
            if name in current:
                seen.setdefault(name, []).append(value)
    changed = {
        name: _spelt(values[0]) if all(_same(values[0], other) for other in values) else None
        for name, values in seen.items()
        if not all(_same(value, current[name]) for value in values)
    }
    return json.dumps(changed, sort_keys=True) if changed else "{}"


def _same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, tuple) and type(a) is type(b) and len(a) == len(b):
        return all(map(_same, a, b))
    if isinstance(a, str) and isinstance(b, str):
        return a == b
    return _spelt(a) is not None and _spelt(a) == _spelt(b)


def _options(dispatcher: Any) -> str:
    options = {name: str(value) for name, value in dispatcher.targetoptions.items() if value}
    return json.dumps(options | ({"locals": "True"} if dispatcher.locals else {}), sort_keys=True)


def _signatures(dispatcher: Any) -> str:
    def spelt(type_: Any) -> str:
        return f"{type_.dtype}[{type_.ndim}]" if hasattr(type_, "ndim") else str(type_)

    found = dispatcher.nopython_signatures
    return json.dumps([[*map(spelt, (*one.args, one.return_type))] for one in found])


LIVE: dict[str, Callable[..., Any]] = {"numba frozen": _frozen}
SETTLED: dict[str, Callable[..., Any]] = {
    "numba type": lambda type_: json.dumps(_type(type_)),
    "numba declaration": _declaration,
    "numba overloads": _overloads,
    "numba stencil": _stencil,
    "numba registration": _registration,
    "numba implementation": _implementation,
    "numba rebound": _rebound,
    "numba captures data": lambda dispatcher: any(map(_is_data, _captured(dispatcher).values())),
    # Only stored bundles ask these.
    "numba options": _options,
    "numba signatures": _signatures,
}
