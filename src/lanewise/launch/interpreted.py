"""Runs launches on the `python` device."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lanewise.capture.arrays import Indexing, as_indexed, indexing_of, is_array, on_device
from lanewise.declaration import placement, shapes
from lanewise.declaration.options import Options
from lanewise.declaration.parameters import Parameters
from lanewise.devices.base import Device
from lanewise.interpreter.launch import run
from lanewise.language.scalars import convert_argument, scalar_class
from lanewise.launch import profiles


def launcher_for(device: Device, parameters: Parameters, options: Options) -> Callable[..., None]:
    others: dict[Device, Callable[..., None]] = {}

    def launch(given: Any, /, *args: Any, **kwargs: Any) -> None:
        try:
            return interpret(given, args, kwargs)
        except placement.Elsewhere as met:  # before any thread has run
            name, array = met.args
        home = placement.choose(parameters.name, device, options, [(name, array)])
        if home not in others:
            from lanewise.launch import dispatch

            others[home] = dispatch.launcher_for(home, parameters, options)
        return others[home](given, *args, **kwargs)

    def interpret(given: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        shape = shapes.launch_shape(parameters.name, given)
        shapes.check_group_rank(parameters.name, shape, options.group)
        shapes.check_group_size(options.group, device.max_group)
        if device.warp_size not in (32, 64):
            raise ValueError(
                f"the python device's warp_size must be 32 or 64, not {device.warp_size}"
            )
        passing, roots = parameters.check(parameters.bind(args, kwargs))
        arguments, origins = {}, {}
        for position, (name, _, cast) in enumerate(passing):
            value = origin = roots[(("argument", position),)]
            if cast:
                value = convert_argument(value, scalar_class(cast))
            elif is_array(value) and not on_device(value):
                value = _as_annotated(as_indexed(value), roots.get((("annotation", position),)))
                origins[id(value)] = origin
            arguments[name] = value
        with profiles.interpreting(parameters.function, device):
            run(
                parameters.function,
                shape,
                arguments,
                origins=origins,
                group=options.group,
                checks=options.checks,
                independent=options.independent,
                warp_size=device.warp_size,
                max_shared=device.max_shared,
            )

    return launch


def _as_annotated(array: Any, annotated: Any) -> Any:
    if annotated is None or (
        indexing_of(array.dtype) is Indexing.PYTHON and not annotated.metadata
    ):
        return array
    return array.view(_with_classes(array.dtype, annotated))


def _with_classes(actual: Any, annotated: Any) -> Any:
    """The array's own layout, which may be packed, with the annotation's classes."""
    if actual.shape:
        return np.dtype((_with_classes(actual.base, annotated.base), actual.shape))
    if actual.names is None:
        return annotated
    layout = {
        "names": actual.names,
        "formats": [_with_classes(actual[name], annotated[name]) for name in actual.names],
        "offsets": [actual.fields[name][1] for name in actual.names],
        "itemsize": actual.itemsize,
    }
    return np.dtype(layout, metadata=dict(annotated.metadata or {}))  # type: ignore[call-overload]
