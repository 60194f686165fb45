"""Matches up the objects of the paths that meet at a join, so that their fields can be merged."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace

from lanewise.errors import CompileError
from lanewise.frontend import merging
from lanewise.frontend.context import Frame, Unreachable
from lanewise.frontend.heap import objects, pools, storage
from lanewise.frontend.heap.objects import Header, Variables
from lanewise.frontend.values import (
    ABSENT,
    LIST,
    Composite,
    Handle,
    Identity,
    MaybeSet,
    Tuple,
    Val,
    holds_handle,
)

# An object's name on each path, or None where there is no such object.
Key = tuple[str | None, ...]
Column = Sequence[Val | None]

# Each pass settles one more level of lists within lists.
_MAX_PASSES = 32


class Alignment:
    """Each path's variables, with one name for the objects that the same variable means.

    An object from `before` keeps its name, since an expression or a caller may still hold it.
    Others are dropped unless something reaches them. `new_name` names the k-th of those that stay.
    """

    def __init__(
        self,
        paths: Sequence[Variables],
        before: Variables,
        live: Container[str] | None,
        new_name: Callable[[int], str],
    ) -> None:
        self.paths, self.before, self.new_name = [*paths], before, new_name
        self.names: dict[Key, str] = {}
        self.headers: dict[Key, Header] = {}
        self.conflicts: list[Key] = []  # objects whose state has different forms
        self.made = 0
        self.aligned = [{n: v for n, v in p.items() if not objects.is_state(n)} for p in paths]
        for name in {name: None for path in self.aligned for name in path}:
            if merging.is_live(name, live):
                self._set(name, self._walk([path.get(name) for path in paths]))
        roots = objects.names_in(before)
        for name in (name for name in roots if name.startswith(objects.GIVEN)):
            self._visit((name,) * len(paths))
        self.used = set(self.names)
        for name in roots:
            self._visit((name,) * len(paths))
        self._relate()

    def is_needed(self, key: Key) -> bool:
        """Whether an object may be used again. An expression may hold one that has no name."""
        return key in self.used or self.names[key] not in objects.named(self.before)

    def _set(self, name: str, column: Column) -> None:
        for variables, value in zip(self.aligned, column, strict=True):
            if value is not None:
                variables[name] = value

    def _walk(self, column: Column) -> Column:
        """Rename the handles in one variable. Values that differ in form are left to clash."""
        present = [value for value in column if value is not None]
        if not any(map(holds_handle, present)):
            return column
        if any(isinstance(value, MaybeSet) for value in present):
            inner = self._walk([v.parts[1] if isinstance(v, MaybeSet) else v for v in column])
            return [
                _with_parts(old, [old.parts[0], new]) if isinstance(old, MaybeSet) else new
                for old, new in zip(column, inner, strict=True)
            ]
        column = self._as_lists(column)
        trees = [value if isinstance(value, Composite) else None for value in column]
        forms = {(isinstance(t, Handle) and t.cls, len(t.parts)) for t in trees if t}
        if len(forms) > 1 or not all(isinstance(value, Composite) for value in present):
            return column
        cls, count = forms.pop()
        if cls:
            name = self._visit(tuple(tree.tag.name if tree else None for tree in trees))
            merged = Handle((), Identity(name, cls))
            return [tree if not tree or tree.tag.name == name else merged for tree in trees]
        rows = [self._walk([tree and tree.parts[k] for tree in trees]) for k in range(count)]
        return [
            tree and _with_parts(tree, [row[k] for row in rows]) for k, tree in enumerate(trees)
        ]

    def _as_lists(self, column: Column) -> Column:
        """Make lists of the tuples that meet held lists of their length, as `*rest` may."""
        pairs = [*zip(self.paths, column, strict=True)]
        lists = [(path, value) for path, value in pairs if value and storage.is_list(value)]
        held = (objects.fields_in(path, xs.name).get("items") for path, xs in lists)
        lengths = {len(items.parts) if isinstance(items, Tuple) else None for items in held}
        result = [*column]
        for k, (path, value) in enumerate(pairs):
            if type(value) is Tuple and lengths == {len(value.parts)}:
                name = f"{objects.PREFIX}tuple{len(path)}"
                header = Header(LIST, ("items",), may_be_tuple=True)
                self.paths[k] = path | objects.entries(name, header, {"items": value})
                result[k] = Handle((), Identity(name, LIST))
        return result

    def _visit(self, key: Key) -> str:
        first, *others = {name for name in key if name}
        is_old = not others and first in self.before
        key = (first,) * len(key) if is_old else key
        if key not in self.names:
            self.names[key] = first if is_old else self.new_name(self.made)
            self.made += not is_old
            self.headers[key] = self._merge(key)
        return self.names[key]

    def _merge(self, key: Key) -> Header:
        """Align the fields of an object, and find its header apart from its aliases."""
        pairs = [(path, name) for path, name in zip(self.paths, key, strict=True) if name]
        headers = [objects.header(path, name) for path, name in pairs]
        if lost := next((header for header in headers if header.is_lost), None):
            return lost
        cls = headers[0].cls
        if len({storage.form(cls, objects.fields_in(*pair)) for pair in pairs}) > 1:
            self.conflicts.append(key)
            return Header(cls, is_lost=True)
        states = [
            objects.fields_in(path, name) if name else None
            for path, name in zip(self.paths, key, strict=True)
        ]
        fields = tuple({field: None for header in headers for field in header.fields})
        for field in fields:
            column = self._walk([state.get(field) if state else None for state in states])
            filled = [ABSENT if s is None else v for s, v in zip(states, column, strict=True)]
            self._set(f"{self.names[key]}.{field}", filled)
        return Header(cls, fields, may_be_tuple=any(header.may_be_tuple for header in headers))

    def _relate(self) -> None:
        """Finish the headers. Two objects may be one if on some path they are, or may be."""
        sound = [key for key, header in self.headers.items() if not header.is_lost]
        means: dict[tuple[int, str | None], set[str]] = {}
        for key in sound:
            for place in enumerate(key):
                means.setdefault(place, set()).add(self.names[key])
        for key, header in self.headers.items():
            name, aliases = self.names[key], set[str]()
            for k, own in enumerate(() if header.is_lost else key):
                for other in (own, *objects.header(self.paths[k], own).aliases) if own else ():
                    aliases |= means.get((k, other), set())
            if aliases - {name}:
                header = replace(header, aliases=frozenset(aliases - {name}))
            old = self.before.get(name)
            self._set(name, [old if old == header else header] * len(key))


def _with_parts(tree: Composite, parts: Column) -> Composite:
    is_same = all(a is b for a, b in zip(tree.parts, parts, strict=True))
    return tree if is_same else tree.with_parts(part for part in parts if part)


def reconciled(
    frame: Frame,
    edges: Sequence["merging.Edge"],
    before: Variables,
    live: Container[str] | None,
) -> list["merging.Edge | None"]:
    """Add code to the edges until each object has one form on all. None for one that then fails."""
    result: list[merging.Edge | None] = [*edges]
    for _ in range(_MAX_PASSES):
        kept = [(k, edge) for k, edge in enumerate(result) if edge]
        paths = [edge.variables for _, edge in kept]
        if len(paths) < 2:
            break
        found = Alignment(paths, before, live, lambda k: f"{objects.PREFIX}new{k}")
        for key in found.conflicts:
            rivals = [(path, name) for path, name in zip(paths, key, strict=True) if name]
            for (k, _), name in zip(kept, key, strict=True):
                if name and (edge := result[k]):
                    result[k] = _converted(frame, edge, name, rivals, found.is_needed(key))
        if all(result[k] is edge for k, edge in kept):
            break
    return result


def _converted(
    frame: Frame,
    edge: "merging.Edge",
    name: str,
    rivals: list[tuple[Variables, str]],
    is_needed: bool,
) -> "merging.Edge | None":
    """Bring an object nearer to the forms that it has elsewhere. If that fails, it is lost."""
    builder, size = frame.builder, len(edge.region)
    outer = frame.variables, builder.location
    result = {n: value for n, value in edge.variables.items() if n == merging.RESULT}
    frame.variables = start = {n: v for n, v in edge.variables.items() if n not in result}
    builder.location = edge.location
    try:
        with builder.resumed(edge.region):
            _convert(frame, name, rivals, is_needed)
    except Unreachable:
        return None
    except CompileError as error:
        del edge.region[size:]
        frame.variables = start
        objects.lose(frame, name, error)
    finally:
        after, (frame.variables, builder.location) = frame.variables, outer
    return edge if after is start else edge._replace(variables=after | result)


def _convert(frame: Frame, name: str, rivals: list[tuple[Variables, str]], is_needed: bool) -> None:
    header = objects.header(frame.variables, name)
    target = Handle((), Identity(name, header.cls))
    if header.is_lost or pools.PLACE in header.fields:
        return
    for path, rival in rivals:
        if place := objects.fields_in(path, rival).get(pools.PLACE):
            if is_needed:  # else moving it would only fill the pool
                pools.move(frame, target, pools.counterpart(frame, path, place))
            return
    if storage.is_list(target):
        storage.conform(frame, target, rivals)


def at_join(
    frame: Frame, edges: Sequence["merging.Edge"], before: Variables, live: Container[str] | None
) -> list["merging.Edge"]:
    edges = [edge for edge in reconciled(frame, edges, before, live) if edge]
    if not edges:
        return []
    paths = [edge.variables for edge in edges]
    aligned = Alignment(paths, before, live, lambda _: objects.new_name(frame.unit)).aligned
    return [edge._replace(variables=path) for edge, path in zip(edges, aligned, strict=True)]
