"""Resolves a bound launch to a device and a compiled variant, or says why it cannot run."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from lanewise.abi.buffers import DeviceView
from lanewise.abi.facts import SMALL_LIMIT
from lanewise.abi.sharing.hazards import Hazard, Hazards, Kind
from lanewise.capture import guard_sets, inspection, paths
from lanewise.capture.ownership import qualified_name
from lanewise.capture.paths import Path
from lanewise.capture.requests import Request
from lanewise.compiler.artefact import Artefact
from lanewise.declaration import shapes
from lanewise.declaration.kernels import Declaration
from lanewise.declaration.launches import BoundLaunch
from lanewise.declaration.parameters import as_given
from lanewise.devices import threads
from lanewise.devices.base import Device
from lanewise.devices.reports import Reporter
from lanewise.errors import KernelWarning
from lanewise.launch import variants


class ResolvedLaunch(NamedTuple):
    """All that a plan is written from."""

    kernel: Declaration
    shape: tuple[int, ...]
    device: Device
    artefact: Artefact
    objects: dict[Path, Any]  # at each path that the code relies on
    is_generic: bool  # so that it serves only until tier-up
    hazard: Hazard | None  # the gravest that holds for this launch
    cores: int  # that its schedule is fitted to

    def reporter(self) -> Reporter:
        classes = (obj for obj in self.objects.values() if isinstance(obj, type))
        errors = {qualified_name(cls): cls for cls in classes if issubclass(cls, BaseException)}
        return Reporter(self.kernel.name, len(self.shape), self.artefact.sites, errors)


def request_for(launch: BoundLaunch) -> Request:
    request = launch.kernel.request(launch.arguments, launch.shape)
    return request._replace(cores=threads.pool_size())


def resolve(launch: BoundLaunch, lanes: int | None = None) -> ResolvedLaunch:
    """Choose the device and the variant, and check the launch. The caller holds `LOCK`.

    `lanes` stands in for the kernel's option.
    """
    kernel, shape, names = launch.kernel, launch.shape, tuple(launch.kernel.parameters.hints)
    request, first = request_for(launch), launch.device_of_arguments()
    request = request._replace(lanes=lanes or request.lanes)
    artefact, objects, is_generic = _variant(request, first)
    # What a kernel captures is known only once it has been compiled for some device.
    views = [path for path, found in objects.items() if isinstance(found, DeviceView)]
    buffers = [(paths.spell(path, names), objects[path[:-1]]) for path in views]
    if (device := launch.device_of(buffers)) is not first:
        artefact, objects, is_generic = _variant(request, device)
    for path, written in zip(guard_sets.inputs(artefact.guards), artefact.written, strict=True):
        if device._target and getattr(objects[path], "dtype", np.dtype(int)).hasobject:
            raise TypeError(
                f"{kernel.name}: {paths.spell(path, names)!r} has a field of Python objects, which "
                "cannot go to a GPU; pass its other fields, each as an array"
            )
        if written and not objects[path].flags.writeable:
            raise ValueError(
                f"{kernel.name} writes to {paths.spell(path, names)!r}, which is a read-only "
                "array; pass a copy, such as np.array makes"
            )
    if artefact.group:
        shapes.check_whole_groups(kernel.name, shape, artefact.group)
    if hazard := inspection.find_hazard(artefact.hazards, artefact.guards, objects, shape):
        _report_hazard(kernel, artefact.hazards, hazard, device.name if device._target else None)
    objects = as_given(objects, launch.arguments)
    return ResolvedLaunch(
        kernel, shape, device, artefact, objects, is_generic, hazard, request.cores
    )


def _variant(request: Request, device: Any) -> variants.Match:
    shapes.check_group_size(request.group, device.max_group)
    small_grid = max(request.shape) < SMALL_LIMIT  # so that threads can be counted in 32 bits
    if device._target:
        from lanewise.devices.gpu.grids import takes_small_grids

        small_grid = small_grid and takes_small_grids(device._driver)
    return variants.find(request, device._target, small_grid)


def _report_hazard(kernel: Declaration, hazards: Hazards, hazard: Hazard, gpu: str | None) -> None:
    """Refuse a launch that cannot be right, or warn once that it runs in order."""
    if hazard.kind < Kind.SERIAL_UPDATE:
        return
    from lanewise.abi.sharing import messages

    if inspection.is_refused(hazards, hazard, on_gpu=gpu is not None):
        raise messages.refusal(kernel.name, hazard, gpu)
    warned = variants.cache_for(kernel.function.__code__).warned
    if hazard.kind > Kind.SERIAL_UPDATE and Kind.CONFLICT not in warned:
        file, _, line, *_ = hazard.second or ("<kernel>", "", 0)
        warnings.warn_explicit(messages.in_order(kernel.name, hazard), KernelWarning, file, line)
        warned.add(Kind.CONFLICT)
