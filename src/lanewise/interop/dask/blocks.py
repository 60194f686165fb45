"""`map_blocks` and `map_overlap`: a launch for each block of some Dask arrays."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import dask
import dask.array as da
import numpy as np
from dask.layers import ArraySliceDep

from lanewise.abi.facts import MAX_RANK
from lanewise.algorithms.arguments import array as checked_array
from lanewise.capture.arrays import is_array, on_device
from lanewise.interop.dask import chunks, halos
from lanewise.interop.dask.chunks import Chunks
from lanewise.interop.dask.launches import OFFSET, BlockLaunch, InputArray, NewArray, Output
from lanewise.interop.dask.tasks import RemoteWork
from lanewise.language import structs
from lanewise.launch.kernel import Kernel

Key: TypeAlias = int | str
Boundary: TypeAlias = str | complex


def map_blocks(kernel: Kernel[...], /, *args: Any, rank: int | None = None, **kwargs: Any) -> Any:
    """Launch a kernel on each block of the Dask arrays among its arguments, a thread to an item.

    The result is a Dask array for each `Output` among them: one, or a tuple. The launch covers the
    first `rank` axes, by default as many as every Dask array has. Each block has all of the rest.
    """
    return _map(kernel, dict(enumerate(args)) | kwargs, rank, 0, "none")


def map_overlap(
    kernel: Kernel[...],
    /,
    *args: Any,
    depth: int | Sequence[int] | dict[int, int],
    boundary: Boundary | Sequence[Boundary] | dict[int, Boundary] = "none",
    rank: int | None = None,
    **kwargs: Any,
) -> Any:
    """As `map_blocks`, for a kernel that reads up to `depth` items away from its own.

    Each block gets a halo of its neighbours' items, the launch covers the halo too, and the results
    lose it again. At the whole array's edges, `boundary` gives the halo: "none", "periodic",
    "reflect", "nearest" or a number. Both may differ by axis.
    """
    return _map(kernel, dict(enumerate(args)) | kwargs, rank, depth, boundary)


def _map(kernel: Any, given: dict[Any, Any], rank: int | None, depth: Any, boundary: Any) -> Any:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"the first argument must be a kernel, not {type(kernel).__name__}")
    name, labels = kernel.__name__, _labels(kernel, given)
    blocked = _dask_arrays(name, given, labels)
    rank = min(a.ndim for a in blocked.values()) if rank is None else operator.index(rank)
    if not 1 <= rank <= MAX_RANK:
        raise ValueError(f"{name}: a launch has 1 to {MAX_RANK} axes, not {rank}; pass rank=...")
    layout = chunks.shared_chunks(name, {labels[key]: a for key, a in blocked.items()}, rank)
    margins = tuple(halos.read_halos(name, depth, boundary, layout))
    layout = halos.widened(layout, margins)

    arguments: dict[Key, Any] = {}
    inputs: list[tuple[Any, int]] = []  # each with the number of its axes that are the launch's
    results: list[NewArray] = []
    knows_offset = any(value is OFFSET for value in given.values())
    for key, value in given.items():
        if key in blocked:
            array = halos.with_halos(chunks.rechunked(blocked[key], layout), margins)
            arguments[key] = InputArray(len(inputs), array.dtype, isinstance(value, Output))
            inputs.append((array, rank))
            if isinstance(value, Output):
                results.append(NewArray(array.dtype, array.shape[rank:]))
        elif isinstance(value, Output):
            results.append(NewArray(value._dtype, value._trailing))
            arguments[key] = results[-1]
        elif is_array(value) and not on_device(value):
            whole = _single_block(f"{name}: {labels[key]}", value, () if knows_offset else layout)
            arguments[key] = InputArray(len(inputs), whole.dtype, False)
            inputs.append((whole, 0))
        else:
            arguments[key] = _read_only(value)
    if not results:
        raise TypeError(
            f"{name} would give no result: pass Output(dtype) for an array that it fills, or "
            "Output(array) for a Dask array that it updates"
        )
    launch = BlockLaunch(kernel, arguments, margins)
    _check_arguments(launch, [array for array, _ in inputs])
    return _graph(launch, layout, inputs, results)


def _labels(kernel: Kernel[...], given: dict[Key, Any]) -> dict[Key, str]:
    code = kernel._declaration.function.__code__
    names: dict[Key, str] = dict(enumerate(code.co_varnames[: code.co_argcount]))
    return {key: f"argument {names.get(key, key)!r}" for key in given}


def _dask_arrays(name: str, given: dict[Key, Any], labels: dict[Key, str]) -> dict[Key, Any]:
    found = {}
    for key, value in given.items():
        array = value._array if isinstance(value, Output) else value
        if dask.is_dask_collection(array):
            chunks.check(f"{name}: {labels[key]}", array)
            found[key] = array
    if not found:
        raise TypeError(f"{name}: no argument is a Dask array; make one with dask.array.from_array")
    return found


def _single_block(what: str, value: Any, layout: Chunks) -> Any:
    """Make an array a block of its own, which a worker is sent once."""
    array = checked_array(what, value)
    split = any(len(sizes) > 1 for sizes in layout)
    if split and array.shape[: len(layout)] == tuple(map(sum, layout)):
        raise ValueError(
            f"{what} has the shape of the Dask arrays, but each block would get all of it. Split "
            "it with dask.array.from_array, or pass OFFSET too and add that to its indices"
        )
    return da.from_array(array, chunks=-1)


def _read_only(value: Any) -> Any:
    """Make the arrays in a value read-only, since on a cluster a write would go to a copy."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    elif (names := structs.field_names(type(value))) is not None:
        fields = {name: _read_only(getattr(value, name)) for name in names}
        if any(part is not getattr(value, name) for name, part in fields.items()):
            return structs.assemble(type(value), fields)
    elif type(value) is tuple:
        return tuple(map(_read_only, value))
    return value


def _check_arguments(launch: BlockLaunch, inputs: list[Any]) -> None:
    """Check the arguments now, so that a wrong one is not reported by a worker."""
    zeros, parameters = (0,) * len(launch.halos), launch.kernel._declaration.parameters
    examples = tuple(np.empty((0,) * array.ndim, array.dtype) for array in inputs)
    args, kwargs, _ = launch.fill(zeros, zeros, examples)
    parameters.check(parameters.bind(tuple(args), kwargs))


def _graph(
    launch: BlockLaunch, layout: Chunks, inputs: list[tuple[Any, int]], results: list[NewArray]
) -> Any:
    axes = tuple(range(len(layout)))
    operands: list[Any] = [ArraySliceDep(layout), axes]
    own_axes = itertools.count(-1, -1)  # each is one array's only, so Dask passes it whole
    for array, shared in inputs:
        operands += [array, (*axes[:shared], *itertools.islice(own_axes, array.ndim - shared))]

    def layer(function: Any, result: NewArray, *operands: Any) -> Any:
        trailing = dict(enumerate(result.trailing, len(axes)))
        return da.blockwise(
            function,
            (*axes, *trailing),
            *operands,
            token=launch.kernel.__name__.strip("<_>"),
            new_axes=trailing,
            adjust_chunks=dict(enumerate(layout)),
            align_arrays=False,
            concatenate=True,
            dtype=result.dtype,
            meta=np.empty((0,) * (len(axes) + len(trailing)), result.dtype),
        )

    if len(results) == 1:
        return layer(RemoteWork(launch), results[0], *operands)
    tuples = layer(RemoteWork(launch), NewArray(np.dtype(object), ()), *operands)
    return tuple(
        layer(operator.getitem, result, tuples, axes, number, None)
        for number, result in enumerate(results)
    )
