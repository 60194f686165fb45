"""Indexing by masks and by arrays of indices, which NumPy calls advanced indexing."""

from collections.abc import Callable, Sequence

import numpy as np

from lanewise.frontend import calls, elements, merging, views
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import (
    allocation,
    assignment,
    broadcasting,
    equivalence,
    lazy,
    literals,
    ufuncs,
    vectors,
)
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics.registry import bound
from lanewise.frontend.values import (
    EVERYWHERE,
    NONE,
    Array,
    Element,
    Expression,
    Number,
    Place,
    Positions,
    Shaped,
    Slice,
    Static,
    Tuple,
    Val,
    integer,
    is_static,
    leaves,
    number,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value, i64
from lanewise.ir.types import PRIVATE

_Change = Callable[..., None]  # of an element's place, and an item of each operand

_WHOLE = Slice([NONE] * 3)
_MISFIT = "a value of shape {} could not be broadcast to the indexing result of shape {}"


def _operands(frame: Frame, key: Val) -> list[Val]:
    return [literals.operand(frame, item) for item in vectors.key_items(key)]


def is_advanced(frame: Frame, key: Val) -> bool:
    return any(literals.has_axes(frame, item) for item in vectors.key_items(key))


def _is_mask(key: Val) -> bool:
    return isinstance(key, Shaped) and key.element.dtype == bool


def _axes_taken(key: Val) -> int:
    if isinstance(key, Shaped) and _is_mask(key):
        return key.rank
    return not (is_static(key, None) or is_static(key, ...))


def _check_mask(frame: Frame, mask: Shaped, shape: Sequence[Value]) -> None:
    template = "a mask of shape {} does not match the indexed axes, of shape {}"
    fits = broadcasting.same(frame, mask.shape, shape)
    broadcasting.check(frame, fits, "IndexError", template, mask.shape, shape)


def _split(frame: Frame, array: Shaped, key: Val) -> tuple[Shaped, dict[int, Val], bool]:
    """Apply the slices of a key, and find the index for each other axis of the view that results.

    Also tell whether those indices stand together in the key.
    """
    keys = _operands(frame, key)
    if (spare := array.rank - sum(map(_axes_taken, keys))) < 0:
        raise frame.error(f"{array.rank - spare} indices are too many for {array.describe()}")
    basic, indices, places, source = list[Val](), dict[int, Val](), [], 0
    for place, item in enumerate(keys):
        taken = _axes_taken(item)
        if is_static(item, ...):
            taken, spare = spare, 0
            basic += [_WHOLE] * taken
        elif is_static(item, None) or isinstance(item, Slice):
            basic.append(item)
        else:
            places.append(place)
            for index in _as_indices(frame, item, source, array.shape[source : source + taken]):
                indices[len(basic)] = index
                basic.append(_WHOLE)
        source += taken
    view = lazy.view(frame, array, views.select(frame, array, Tuple(basic)))
    assert isinstance(view, Shaped)
    return view, indices, places[-1] - places[0] < len(places)


def _as_indices(frame: Frame, key: Val, axis: int, shape: Sequence[Value]) -> Sequence[Val]:
    if not isinstance(key, Shaped):
        return [integer(views.position(frame, key, axis, shape[0]))]
    if _is_mask(key) and key.rank:
        _check_mask(frame, key, shape)
        found = calls.call(frame, Static(np.nonzero), [key])
        assert isinstance(found, Tuple)
        return found.parts
    if any(extent is i64(0) for extent in key.shape):  # as of `[]`, whose type is float
        return [lazy.astype(frame, key, Element(np.dtype(np.int64)))]
    if key.element.dtype.kind not in "iu":
        advice = "Convert it with .astype(np.int64)."
        raise frame.error(f"an index must hold integers or bools, not {key.element.dtype}", advice)
    return [key]


def gather(frame: Frame, array: Shaped, key: Val) -> Expression:
    """`array[key]`. Its function holds the view, and its operands are an index for each axis."""
    view, indices, together = _split(frame, array, key)
    shapes = [index.shape for index in indices.values() if isinstance(index, Shaped)]
    chosen = broadcasting.common_shape(frame, shapes, "IndexError", "index arrays")
    kept = [axis for axis in range(view.rank) if axis not in indices]
    first = min(indices) if together else 0
    shape = [view.shape[axis] for axis in kept]
    shape[first:first] = chosen
    trailing = Tuple([Static(...), *[NONE] * (len(kept) - first)])
    operands: list[Val] = []
    for axis in range(view.rank):
        if isinstance(index := indices.get(axis), Shaped):
            index = lazy.view(frame, index, views.select(frame, index, trailing))
            index = elements.read(frame, index)
        elif index is None:
            at = kept.index(axis)
            index = lazy.positions(shape, at + len(chosen) * (at >= first))
        operands.append(index)
    return Expression.of(bound("take", _take, view), operands, shape, view.element)


def _checked(frame: Frame, shape: Sequence[Value], items: Sequence[Val]) -> list[Value]:
    """Check an item of each index array. As in NumPy, a negative one counts from the end."""
    emit, index = frame.emit, []
    for axis, (item, extent) in enumerate(zip(items, shape, strict=True)):
        given = conv.as_index(frame, item, "an index")
        at = emit(ops.SELECT, emit(ops.LT, given, i64(0)), emit(ops.ADD, given, extent), given)
        views.check_index(frame, at, integer(given), axis, extent)
        index.append(at)
    return index


def _take(frame: Frame, array: Shaped, *items: Val) -> Val:
    return lazy.item(frame, array, _checked(frame, array.shape, items), array.shape)


def store(frame: Frame, array: Array, key: Val, value: Val, operator: str | None = None) -> None:
    """`array[key] = value`, or with an operator, `array[key] += value` and the like."""
    if literals.is_array_like(frame, value):
        value = literals.as_array(frame, value, None if operator else array.element)
    is_full_mask = isinstance(key, Shaped) and _is_mask(key) and key.rank == array.rank
    if isinstance(key, Shaped) and is_full_mask and not isinstance(value, Shaped):
        _check_mask(frame, key, array.shape)
        if operator:
            ufuncs.update(frame, operator, array, value, key)
        else:
            assignment.assign(frame, array, value, key)
        return
    chosen = gather(frame, array, key)
    if operator and operator != "matmul" and array.pointer.type is not PRIVATE:

        def update(place: Place, item: Val) -> None:
            ufuncs.update(frame, operator, Array(place.parts, place.tag), item)

        _update_in_place(frame, key, chosen, [value], update)
        return
    # A whole argument is seldom a thread's own, so it is worth looking for repeated indices.
    is_whole = array.pointer in frame.unit.module.kernel.params
    if is_whole and not operator and isinstance(value, Expression):
        if spelt_out := _as_update(frame, chosen, value):
            broadcasting.require(frame, value.shape, chosen.shape, _MISFIT)
            _update_in_place(frame, key, chosen, *spelt_out)
            return
    if operator:  # on a copy, so an index that comes twice is updated once
        value, operand = allocation.copy(frame, chosen), value
        ufuncs.update(frame, operator, value, operand)
    is_cast = isinstance(value, Shaped)  # while a scalar must fit, as in any store

    def write(place: Place, item: Val) -> None:
        elements.write(
            frame, place, lazy.as_element(frame, item, array.element) if is_cast else item
        )

    _scatter(frame, chosen, [value], write)


def _as_update(frame: Frame, chosen: Expression, value: Val) -> tuple[list[Val], _Change] | None:
    """The other operands of `a[key] = a[key] + x` and the like, and what it does to an element."""

    def is_old(part: Val) -> bool:
        return equivalence.is_same_value(frame.builder.region, part, chosen)

    def others(part: Val) -> list[Val] | None:
        """The largest parts that do not use the old element, or None if that is all of it."""
        if is_old(part):
            old.append(part)
            return []
        if not isinstance(part, Expression) or any(leaves(part.function)):
            return None
        found = [(x, others(x)) for x in part.operands]
        if all(inner is None for _, inner in found):
            return None
        return [other for x, inner in found for other in ([x] if inner is None else inner)]

    def update(place: Place, *items: Val) -> None:
        def compute(part: Val) -> Val:
            if id(part) in given:
                return given[id(part)]
            assert isinstance(part, Expression)
            result = calls.call(frame, part.function, [*map(compute, part.operands)])
            return lazy.as_element(frame, result, part.element)

        given = dict(zip(map(id, operands or ()), items, strict=True))
        given |= dict.fromkeys(map(id, old), elements.read(frame, place))
        elements.write(frame, place, lazy.as_element(frame, compute(value), place.element))

    old: list[Val] = []
    operands = others(value)
    return None if operands is None else (operands, update)


def _update_in_place(
    frame: Frame, key: Val, chosen: Expression, values: list[Val], update: _Change
) -> None:
    """Update each element where it is, so that other threads may share it.

    As in NumPy, an index that comes twice is updated once, by its last operand.
    """
    view, where = _view_of(chosen), EVERYWHERE
    if any(isinstance(k, Shaped) and not _is_mask(k) for k in _operands(frame, key)):
        indices = [number(0) if isinstance(x, Positions) else x for x in chosen.operands]
        flat = lazy.elementwise(frame, bound("position", _flat_position, view), indices)
        where = calls.call_library(frame, "arrays.repeats", "last_occurrences", flat)
    _scatter(frame, chosen, values, update, where)


def _flat_position(frame: Frame, array: Shaped, *items: Val) -> Val:
    """Number an element in row-major order. An index of 0 passes on an empty axis too."""
    shape = [frame.emit(ops.MAX, extent, i64(1)) for extent in array.shape]
    total: Value = i64(0)
    for at, extent in zip(_checked(frame, shape, items), shape, strict=True):
        total = frame.emit(ops.ADD, frame.emit(ops.MUL, total, extent), at)
    return integer(total)


def update_each(frame: Frame, ufunc: Static, array: Array, key: Val, operand: Val | None) -> None:
    """`ufunc.at(array, key, operand)`, which updates an element each time that the key names it."""
    keys = [
        literals.as_array(frame, k) if isinstance(k, Number) else k for k in vectors.key_items(key)
    ]
    if not any(literals.is_array_like(frame, k) for k in keys):
        array, keys = views.index(frame, array, NONE), [literals.as_array(frame, number(0)), *keys]

    def update(place: Place, item: Val) -> None:
        result = ufuncs.on_items(
            frame, ufunc, *[elements.read(frame, place), item][: ufunc.obj.nin]
        )
        elements.write(frame, place, lazy.as_element(frame, result, array.element))

    value = NONE if operand is None else literals.operand(frame, operand)
    _scatter(frame, gather(frame, array, Tuple(keys)), [value], update)


def _view_of(chosen: Expression) -> Array:
    view: Array = chosen.function.parts[1]  # type: ignore[attr-defined]
    return view


def _scatter(
    frame: Frame,
    chosen: Expression,
    values: list[Val],
    change: _Change,
    where: Val = EVERYWHERE,
) -> None:
    """Change the elements that `gather` chose, in order, each by its items of `values`."""
    for value in values:
        if isinstance(value, Shaped):
            broadcasting.require(frame, value.shape, chosen.shape, _MISFIT)
    view = _view_of(chosen)

    def scatter(*sources: Val) -> None:
        def write(index: list[Value]) -> None:
            every = [lazy.item(frame, source, index, chosen.shape) for source in sources]
            items, at = every[: len(values)], every[len(values) :]
            place = lazy.place(frame, view, _checked(frame, view.shape, at))
            is_wanted = conv.truth(frame, lazy.item(frame, where, index, chosen.shape))
            merging.branch(frame, is_wanted, lambda: change(place, *items), lambda: None)

        lazy.for_each(frame, chosen.shape, write)

    assignment.guarded(frame, view, [*values, *chosen.operands], scatter, in_step=False)
