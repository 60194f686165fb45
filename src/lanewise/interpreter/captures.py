"""Put checked views in place of the arrays that a kernel can reach.

Nothing of the user's is replaced, since other Python threads may be using it. Whatever leads to an
array is copied instead: a container, a struct, a module's names, a function. What the kernel
assigns in a copy is passed on to the original. The copy of a function has the same code object, so
breakpoints and coverage still find it. Classes are never copied, so an array that a method takes
from a global stays a plain NumPy array.

A function such as `np.zeros` leads to an array too, and is replaced with one that gives a view.
"""

import array
import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from lanewise.capture import contents, numba_classes
from lanewise.capture.arrays import as_indexed, on_device
from lanewise.capture.bytecode import names_in
from lanewise.capture.ownership import is_users
from lanewise.capture.paths import current_value
from lanewise.interpreter import elements, numba_calls, numpy_calls, scopes, source
from lanewise.interpreter.allocations import Allocation, Memory
from lanewise.interpreter.parts import ArrayPart, plain
from lanewise.interpreter.views import View
from lanewise.language.structs import assemble, field_names

Names = tuple[str, ...]


_names_in = source.CodeCache(lambda code: tuple(sorted(names_in(code))))


def _is_array(value: object) -> bool:
    if isinstance(value, np.ndarray | memoryview | array.array | bytearray):
        return True
    return hasattr(type(value), "__dlpack__") or on_device(value)


def _closure(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            yield name, cell.cell_contents


def _parts(value: Any, names: Names) -> list[Any]:
    """List what code that mentions `names` can reach in one step from `value`."""
    if isinstance(value, FunctionType):
        if source.is_support_module(value.__globals__):
            return []
        scope = value.__globals__
        found = [current_value(scope, name) for name in names if name in scope]
        found += [content for _, content in _closure(value)]
        return [*found, value.__defaults__, *(value.__kwdefaults__ or {}).values()]
    if isinstance(value, ModuleType):
        scope = {} if value is not np and source.is_support_module(vars(value)) else vars(value)
        return [scope[name] for name in names if name in scope]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, *value.keywords.values()]
    if isinstance(value, tuple) or type(value) is list:
        return list(value)
    if type(value) is dict:
        return list(value.values())
    return [getattr(value, name) for name in field_names(type(value)) or ()]


def _state(value: Any) -> dict[str, Any]:
    """An instance's attributes, whether they are in slots or not."""
    state: Any = object.__getstate__(value)
    parts = state if isinstance(state, tuple) else [state]
    return {name: item for part in parts for name, item in (part or {}).items()}


@functools.cache
def _mirror_class(base: type) -> type:
    """Make a class of copies of lists or dictionaries, whose changes reach their `original` too."""

    def mirrored(name: str) -> Callable[..., Any]:
        def change(self: Any, *args: Any, **kwargs: Any) -> Any:
            args = tuple(list(x) if isinstance(x, Iterator) else x for x in args)
            getattr(self.original, name)(*map(plain, args), **kwargs)
            return getattr(base, name)(self, *args, **kwargs)

        return change

    names = filter(functools.partial(hasattr, base), contents.CHANGES)
    return type(base.__name__, (base,), {name: mirrored(name) for name in names})


class Captures:
    """Substitutes views for the arrays in a launch's values, once each so that identities hold."""

    def __init__(self, memory: Memory, origins: Mapping[int, object]) -> None:
        """`origins` has the argument that each NumPy array stands for, by the array's id."""
        self._memory, self._origins = memory, origins
        self._done: dict[int, tuple[Any, Any]] = {}  # the original is kept, so its id stays its own
        self._scopes: dict[int, scopes.Globals] = {}
        self._modules: dict[int, ModuleType] = {}
        self._cells: dict[int, CellType] = {}
        # The copies of cells and instances, with their originals and the attributes that they had.
        self._copies: list[tuple[Any, Any, dict[str, Any]]] = []
        self._filled: set[tuple[int, str]] = set()
        self.buffers: list[tuple[str, Any]] = []  # the arrays that are on a GPU, with their names

    def substitute(self, value: Any, label: str, names: Names = ()) -> Any:
        """Return `value` as the kernel sees it. `label` names its arrays in messages."""
        if id(value) in self._done:
            return self._done[id(value)][1]
        if not self._leads_to_array(value, names, set()):
            return value
        if isinstance(value, ModuleType):
            scope = self._fill(vars(value), names)
            return self._modules.setdefault(id(value), scopes.Module(value, scope))
        if numpy_calls.is_maker(value):
            return numpy_calls.checked(value)
        if numba_calls.is_decorated(value):
            return numba_calls.Callee(value)
        if numba_classes.is_instance(value):
            return numba_calls.stand_in(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if type(value) in (list, dict):
            return self._container(value, label, names)
        if _is_array(value):  # not remembered: one array passed twice has two names
            if on_device(value):
                self.buffers.append((label, value))
                return value
            allocation = self._memory.add_global(label, as_indexed(value))
            allocation.origin = self._origins.get(id(value), value)
            if type(allocation.origin) is not np.ndarray:
                self._memory.redefining[label] = allocation.origin
            return View.of(allocation)
        self._done[id(value)] = value, (copy := self._rebuild(value, label, names))
        return copy

    def write_back(self) -> None:
        """Give the originals what the kernel has assigned in their copies."""
        for scope in self._scopes.values():
            scope.flush()
        for original, copy, before in self._copies:
            now = {"cell_contents": copy.cell_contents} if type(copy) is CellType else _state(copy)
            for name, item in now.items():
                if name not in before or item is not before[name]:
                    object.__setattr__(original, name, plain(item))

    def _leads_to_array(
        self, value: Any, names: Names, seen: set[tuple[int, int, bool]], makers: bool = True
    ) -> bool:
        """`makers` says whether a function such as `np.zeros` counts."""
        if numba_calls.is_decorated(value) or numba_classes.is_instance(value):
            return True
        if isinstance(value, int | float | str | type | None | ArrayPart):
            return False  # a view is one that an earlier launch has left
        if _is_array(value) or isinstance(value, np.void):
            return True
        if numpy_calls.is_maker(value):
            return makers
        if isinstance(value, FunctionType):
            names = _names_in(value.__code__)
            # A copy's assignments reach the module late, so checks on its arrays give way to them.
            makers &= not (scopes.assigned_globals(value.__code__) or "globals" in names)
        if (id(value), id(names), makers) in seen:
            return False
        seen.add((id(value), id(names), makers))
        if isinstance(value, FunctionType):
            self._memory.captured.update((name, id(content)) for name, content in _closure(value))
        return any(self._leads_to_array(x, names, seen, makers) for x in _parts(value, names))

    def _rebuild(self, value: Any, label: str, names: Names) -> Any:
        if isinstance(value, np.void):
            copy = np.array(value)
            slot = elements.Slot(Allocation(self._memory, label, copy), copy, (), value.dtype, 0)
            return elements.load(slot, sys._getframe())
        if isinstance(value, MethodType):
            return MethodType(*(self.substitute(part, label) for part in _parts(value, names)))
        if isinstance(value, functools.partial):
            keywords = {name: self.substitute(x, name) for name, x in value.keywords.items()}
            function, arguments = self.substitute((value.func, value.args), label)
            return functools.partial(function, *arguments, **keywords)
        fields = field_names(type(value))
        if fields is None:
            return tuple(self.substitute(x, f"{label}[{k}]", names) for k, x in enumerate(value))
        parts = {name: self.substitute(getattr(value, name), f"{label}.{name}") for name in fields}
        return assemble(type(value), parts)

    def _container(self, value: Any, label: str, names: Names) -> Any:
        copy = _mirror_class(list if type(value) is list else dict)(value)
        copy.original, self._done[id(value)] = value, (value, copy)
        for key, item in enumerate(value) if type(value) is list else value.items():
            type(value).__setitem__(copy, key, self.substitute(item, f"{label}[{key!r}]", names))
        return copy

    def instance(self, value: Any) -> Any:
        """Return the `self` of a kernel that is a method, as the kernel sees it."""
        cls = type(value)
        is_ordinary = field_names(cls) is None and not isinstance(value, tuple | list | dict)
        # A copy's finaliser would release what the original still holds.
        held = (
            _state(value) if is_ordinary and is_users(cls) and not hasattr(cls, "__del__") else {}
        )
        if not self._leads_to_array(held, (), set()):
            return self.substitute(value, "self")
        copy = object.__new__(cls)
        self._done[id(value)] = value, copy
        for name, item in held.items():
            object.__setattr__(copy, name, self.substitute(item, f"self.{name}"))
        self._copies.append((value, copy, _state(copy)))
        return copy

    def _fill(self, scope: dict[str, Any], names: Names) -> scopes.Globals:
        """Find the stand-in for a module's globals, and substitute these of them."""
        if (copy := self._scopes.get(id(scope))) is None:
            copy = self._scopes[id(scope)] = scopes.Globals(scope)
        for name in names:
            if name not in scope:
                continue
            value = current_value(scope, name)
            # Functions name different attributes of one module, so each has its own turn.
            turn = f"{name} {id(names)}" if isinstance(value, ModuleType) else name
            if (id(scope), turn) not in self._filled:
                self._filled.add((id(scope), turn))
                replaced = self.substitute(value, name, names)
                if replaced is not value:
                    copy.replace(name, value, replaced)
        return copy

    def _function(self, function: FunctionType) -> FunctionType:
        code, names = function.__code__, _names_in(function.__code__)
        # The other cells stay the function's own.
        held = {k: x for k, x in _closure(function) if self._leads_to_array(x, names, set())}
        own = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        new = [name for name in held if id(own[name]) not in self._cells]
        self._cells.update((id(own[name]), CellType()) for name in new)
        cells = {
            name: self._cells[id(cell)] if name in held else cell for name, cell in own.items()
        }
        scope = self._fill(function.__globals__, ())
        scope.admit(code)
        copy = FunctionType(code, scope, function.__name__, None, tuple(cells.values()))
        vars(copy).update(vars(function))
        self._done[id(function)] = function, copy  # before its parts, which may lead back to it
        self._fill(function.__globals__, names)
        for name, content in held.items():
            if name in new or isinstance(content, ModuleType):  # which has a turn for each function
                content = self.substitute(content, name, names)
            if name in new:
                cells[name].cell_contents = content
                self._copies.append((own[name], cells[name], {"cell_contents": content}))
                self._memory.captured.add((name, id(content)))
        label = f"{function.__name__}'s defaults"
        copy.__defaults__ = self.substitute(function.__defaults__, label)
        defaults = (function.__kwdefaults__ or {}).items()
        copy.__kwdefaults__ = {name: self.substitute(x, name) for name, x in defaults}
        return copy
