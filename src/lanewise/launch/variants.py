"""Finds compiled code that suits a launch: in memory, in a bundle, on disk, or by compiling."""

import warnings
import weakref
from collections import deque
from collections.abc import Iterable
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

from lanewise import bundles
from lanewise.abi import cpu_target as cpu
from lanewise.abi.targets import GpuTarget
from lanewise.capture import guard_sets, guards, paths
from lanewise.capture.arrays import layout_of
from lanewise.capture.bytecode import code_digest
from lanewise.capture.guard_sets import GuardSet
from lanewise.capture.inspection import needed
from lanewise.capture.ownership import is_own
from lanewise.capture.paths import Path
from lanewise.capture.requests import Request
from lanewise.compiler import jit
from lanewise.compiler.artefact import Artefact
from lanewise.errors import CompileError, DeviceError, KernelWarning
from lanewise.language.scalars import scalar_name
from lanewise.launch.tiering import GENERIC_THRESHOLD, TierUp
from lanewise.support.diagnostics import excerpt

if TYPE_CHECKING:
    from lanewise.bundles.container import Bundle
    from lanewise.bundles.lookup import BundledKernel

# A kernel that is compiled this often for the same argument types gets a warning.
RECOMPILE_LIMIT = 8
# Artefacts are searched in turn, so older ones than this are left to the disk cache.
MAX_ARTEFACTS = 1024
_SPARE_CODE = 16


class Match(NamedTuple):
    """A variant that suits a launch."""

    artefact: Artefact
    objects: dict[Path, Any]  # at each path of its guards
    is_generic: bool = False  # bundled code that assumes less than it could of this launch


class VariantCache:
    """The variants that this process has of one code object, whatever closure it is in."""

    def __init__(self) -> None:
        self.artefacts: dict[object, list[Artefact]] = {}
        self.generic: dict[object, list[Artefact]] = {}
        self.tier_up = TierUp(GENERIC_THRESHOLD)
        self.changing: set[Path] = set()  # captured numbers seen to change
        self.pinned: set[Path] = set()  # those that are needed at compile time
        self.warned: set[object] = set()
        # The latest code stays loaded without a plan, for kernels that are made at each call.
        self.loaded: deque[object] = deque(maxlen=_SPARE_CODE)

    def count(self) -> int:
        """How many variants it has, apart from generic ones."""
        return sum(map(len, self.artefacts.values()))


_CACHES: "weakref.WeakKeyDictionary[CodeType, dict[str, VariantCache]]" = (
    weakref.WeakKeyDictionary()
)


def cache_for(code: CodeType) -> VariantCache:
    by_file = _CACHES.setdefault(code, {})  # since code from two files can be equal
    return by_file.get(code.co_filename) or by_file.setdefault(code.co_filename, VariantCache())


def _key(request: Request, target: object, small_grid: bool) -> object:
    """A coarse key, which only keeps lists short. The guards decide what matches."""
    kinds: list[object] = []
    for position, parameter in enumerate(request.parameters):
        value = request.roots[(("argument", position),)]
        try:
            kinds.append(guards.expect(value, dynamic=True, cast=parameter.cast))
            if isinstance(kinds[-1], guards.Wrapped):
                kinds.append(guards.expect(layout_of(value), dynamic=True))
        except (TypeError, OverflowError):
            kinds.append(())
    annotated = [
        (path, str(obj)) for path, obj in request.roots.items() if path[0][0] == "annotation"
    ]
    chosen = (request.group, request.math, request.checks, request.independent)
    options = (request.rank, *chosen, small_grid, target)
    return repr(
        (code_digest(request.function.__code__), request.parameters, kinds, annotated, options)
    )


def _constants(request: Request) -> list[Any]:
    """The `lw.Const` numbers, for the disk cache's key, since it keeps few entries under one."""
    given = [(item, request.roots[(("argument", k),)]) for k, item in enumerate(request.parameters)]
    return [
        guards.expect(value, dynamic=False)
        for item, value in given
        if item.constant and scalar_name(type(value))
    ]


def _matching(candidates: Iterable[Artefact], request: Request) -> Match | None:
    for artefact in candidates:
        live = GuardSet(request.roots)
        holds, objects = not any(live.failures(artefact.guards)), live.objects
        on_gpu = artefact.layout is not None
        if holds and artefact.facts == guard_sets.facts(artefact.guards, objects, alignment=on_gpu):
            level = needed(artefact.hazards, artefact.guards, objects, request.shape, on_gpu=on_gpu)
            if artefact.sharing == level:
                return Match(artefact, objects)
    return None


def _changes(earlier: list[Artefact], request: Request) -> dict[Path, bool]:
    """What differs from the latest compilation, and whether each is a captured number."""
    found = {}
    for artefact in earlier[:1]:
        for (path, was, _, _), now in GuardSet(request.roots).failures(artefact.guards):
            captured = path[0][0] == "function" or any(
                kind in ("cell", "global") or key == "__defaults__" for kind, key in path
            )
            is_number = isinstance(now, guards.Number) and now.name != "bool"
            found[path] = captured and is_number and isinstance(was, guards.Number)
    return found


def _compile(
    request: Request, in_memory: VariantCache, target: cpu.Target | GpuTarget, small_grid: bool
) -> Match:
    """Compile, passing changing numbers at run time unless they prove to be needed sooner."""
    from lanewise.compiler.facade import compile_kernel

    def attempt(changing: set[Path]) -> Match:
        made = compile_kernel(
            request._replace(changing=frozenset(changing)), target, small_grid=small_grid
        )
        # The compiler's garbage has cycles, and must not keep arrays until the collector runs.
        objects = dict(made.objects)
        made.objects.clear()
        return Match(made.artefact, objects)

    changing = in_memory.changing - in_memory.pinned
    try:
        return attempt(changing)
    except CompileError:
        if not changing:
            raise
    result, passed = attempt(set()), set[Path]()
    for path in sorted(changing, key=repr):
        try:
            result = attempt({*passed, path})
            passed.add(path)
        except CompileError:
            in_memory.pinned.add(path)
    return result


def _look_in_bundle(
    bundle: "Bundle | None", request: Request, target: cpu.Target | GpuTarget, small_grid: bool
) -> "BundledKernel | str":
    """What the kernel's bundle has, or else why it has nothing: "" if there is no bundle."""
    if bundle is None:
        return ""
    from lanewise.bundles.lookup import find_entry

    if bundle.fault and not bundle.warned and jit.is_on():
        bundle.warned = True
        warnings.warn_explicit(bundle.fault, KernelWarning, bundle.path, 0)
    return find_entry(bundle, request, target, small_grid)


def _cached(key: object, request: Request) -> Match | None:
    from lanewise.support import cache  # which a launch from a bundle does without

    return _matching(map(Artefact.restore, cache.entries((key, _constants(request)))), request)


def _stored(key: object, request: Request, found: Match) -> Match:
    from lanewise.support import cache

    made = found.artefact
    cache.store((key, _constants(request)), (made.guards, made.facts, made.sharing), made.flatten())
    return found


def _warn_at_kernel(request: Request, text: str) -> None:
    code = request.function.__code__
    text = f"{code.co_name} {text}"
    warnings.warn_explicit(text, KernelWarning, code.co_filename, code.co_firstlineno)


def _refusal(request: Request, target: cpu.Target | GpuTarget, why: str) -> CompileError:
    kernel = request.function.__name__ + jit.signature(request.parameters, request.roots)
    return jit.refusal(kernel, target.name if isinstance(target, GpuTarget) else "cpu", why)


def _from_source(
    request: Request,
    in_memory: VariantCache,
    target: cpu.Target | GpuTarget,
    small_grid: bool,
    why: str,
) -> Match:
    if not jit.is_on():
        raise _refusal(request, target, why)
    try:
        return _compile(request, in_memory, target, small_grid)
    except CompileError as error:
        if why:
            error.add_note(f"It had to be compiled. {why}.")
        raise


def _from_bundle(
    bundled: "BundledKernel", request: Request, in_memory: VariantCache, key: object
) -> Match:
    if bundled.is_exact:
        return Match(bundled.load(), bundled.objects)
    if found := _cached(key, request):
        return found
    if bundled.variant and (not in_memory.tier_up.is_due or not jit.is_on()):
        return Match(bundled.load(), bundled.objects, is_generic=jit.is_on())
    if not jit.is_on():
        raise _refusal(request, bundled.target, bundled.why_no_code)
    try:
        return _stored(key, request, Match(bundled.finish(), bundled.objects))
    except (CompileError, DeviceError) as error:  # such as the lack of a vendor's compiler
        if bundled.variant is None:
            raise
        _warn_at_kernel(
            request, f"keeps to general code from its bundle, which may be slow: {error}"
        )
        return Match(bundled.load(), bundled.objects)


def _from_legacy_bundle(
    bundled: "BundledKernel", request: Request, in_memory: VariantCache, key: object
) -> Match:
    """Compile a legacy bundle's kernel from its source if that can be done.

    The bundle's own code may lose updates, so it is the last resort.
    """
    if found := _cached(key, request):
        return found
    if jit.is_on() and bundled.has_sources():
        why = f"{bundled.bundle.path} is from an earlier release, whose code may lose updates"
        try:
            found = _from_source(request, in_memory, bundled.target, bundled.small_grid, why)
            return _stored(key, request, found)
        except DeviceError as error:  # such as the lack of a vendor's compiler
            if bundled.variant is None:
                raise
            _warn_at_kernel(request, f"runs from its bundle, though {why}: {error}")
            return Match(bundled.load(), bundled.objects)
    # What is finished from its IR must not be taken for code that was compiled from the source.
    return _from_bundle(bundled, request, in_memory, (key, "legacy", bundled.entry["math"]))


def find(request: Request, gpu: GpuTarget | None, small_grid: bool) -> Match:
    target, bundle = gpu or cpu.host(), bundles.bundle_of(request.function)
    in_memory, key = cache_for(request.function.__code__), _key(request, target, small_grid)
    # Legacy code may have fused math, which a kernel that asks for exact math must not find.
    own = (key, request.math_given) if bundle and bundle.is_legacy else key
    known, generic = in_memory.artefacts.setdefault(own, []), in_memory.generic.setdefault(own, [])
    if found := _matching(known, request):
        return found
    if not in_memory.tier_up.is_due and (found := _matching(generic, request)):
        return found._replace(is_generic=True)
    changes = _changes(known, request)
    in_memory.changing.update(path for path, is_number in changes.items() if is_number)
    bundled = _look_in_bundle(bundle, request, target, small_grid)
    if isinstance(bundled, str):
        found = _cached(key, request) or _stored(
            key, request, _from_source(request, in_memory, target, small_grid, bundled)
        )
    elif bundled.bundle.is_legacy:
        found = _from_legacy_bundle(bundled, request, in_memory, key)
    else:
        found = _from_bundle(bundled, request, in_memory, key)
    _warn(found.artefact, in_memory, request, [*changes] if len(known) >= RECOMPILE_LIMIT else [])
    (generic if found.is_generic else known).insert(0, found.artefact)
    del known[MAX_ARTEFACTS:]
    return found


def _warn(
    artefact: Artefact, in_memory: VariantCache, request: Request, changed: list[Path]
) -> None:
    given = [(f"{text}\n{excerpt(where)}", where[0], where[2]) for text, where in artefact.warnings]
    if changed and not is_own(request.function):  # the algorithms take any number of operators
        names = tuple(parameter.name for parameter in request.parameters)
        code, name = (
            request.function.__code__,
            paths.spell(changed[0], names) or "a function that it calls",
        )
        text = (
            f"{code.co_name} keeps being compiled again, because {name} keeps changing. Pass what "
            "changes as an ordinary argument, not as a lw.Const or a value needed at compile time"
        )
        given.append((text, code.co_filename, code.co_firstlineno))
    for text, file, line in given:
        if (file, line) not in in_memory.warned:
            warnings.warn_explicit(text, KernelWarning, file, line)
            in_memory.warned.add((file, line))
