"""Finds compiled code that suits a launch: in memory, in a bundle, on disk, or by compiling."""

import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

from lanewise import bundles
from lanewise.abi import cpu_target as cpu
from lanewise.abi.facts import Detail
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
from lanewise.launch.trials import Trial
from lanewise.support.diagnostics import excerpt

if TYPE_CHECKING:
    from lanewise.abi.targets import GpuTarget
    from lanewise.bundles.container import Bundle
    from lanewise.bundles.lookup import BundledKernel

# A kernel that is compiled this often for the same argument types gets a warning.
RECOMPILE_LIMIT = 8
# Artefacts are searched in turn, so older ones than this are left to the disk cache.
MAX_ARTEFACTS = 1024
_SPARE_CODE = 16
# A kernel with array operations gets variants for so many sets of extents, and then for so many
# ways of broadcasting. One variant serves all the rest.
EXACT_VARIANTS, BROADCASTING_VARIANTS = 8, 4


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
        self.trials: dict[object, Trial] = {}  # by the variant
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
    chosen = (request.group, request.math, request.checks, request.independent, request.lanes)
    options = (request.rank, *chosen, small_grid, target)
    return repr(
        (code_digest(request.function.__code__), request.parameters, kinds, annotated, options)
    )


def _facts_of_launch(artefact: Artefact, objects: dict[Path, Any]) -> tuple[int, ...]:
    on_gpu = artefact.layout is not None
    return guard_sets.facts(artefact.guards, objects, artefact.extent_masks, alignment=on_gpu)


def _hold(guarded: Sequence[guards.Guard], live: GuardSet) -> bool:
    return not any(live.failures(guarded))


def _detail(known: list[Artefact], request: Request) -> Detail:
    """How much a new variant may assume, given how many differ from it only in their facts."""
    alike = (a for a in known if a.extent_masks and _hold(a.guards, GuardSet(request.roots)))
    count = len({artefact.facts for artefact in alike})
    if count < EXACT_VARIANTS:
        return Detail.EXACT
    return Detail.BROADCASTING if count < EXACT_VARIANTS + BROADCASTING_VARIANTS else Detail.NONE


def _matching(
    candidates: Iterable[Artefact], request: Request, detail: Detail = Detail.EXACT
) -> Match | None:
    for artefact in candidates:
        live = GuardSet(request.roots)
        holds, objects = _hold(artefact.guards, live), live.objects
        on_gpu = artefact.layout is not None
        if holds and artefact.facts == detail.of(_facts_of_launch(artefact, objects)):
            level = needed(artefact.hazards, artefact.guards, objects, request.shape, on_gpu=on_gpu)
            if artefact.sharing == level and artefact.pricing.suits(request.shape, request.cores):
                return Match(artefact, objects)
    return None


def _changes(earlier: list[Artefact], request: Request) -> dict[Path, bool]:
    """What differs from the latest compilation, and whether each could be passed instead."""
    found = {}
    for artefact in earlier[:1]:
        for (path, was, _, _), now in GuardSet(request.roots).failures(artefact.guards):
            captured = path[0][0] == "function" or any(
                kind in ("cell", "global") or key == "__defaults__" for kind, key in path
            )
            is_number = isinstance(now, guards.Number) and now.name != "bool"
            found[path] = captured and is_number and isinstance(was, guards.Number)
            found[path] |= path[-1] == ("contents", "tuple")  # a list's length
    return found


def _keeps_changing(known: list[Artefact]) -> bool:
    """Whether the limit is reached, leaving out variants that differ only in their facts."""
    return 1 + sum(a.guards != b.guards for a, b in pairwise(known)) >= RECOMPILE_LIMIT


def find(request: Request, gpu: "GpuTarget | None", small_grid: bool) -> Match:
    """Find or make the variant for a launch. The caller holds `LOCK`.

    It bears the launch's facts, however few it assumes, so that its plan hides no better one.
    """
    artefact, objects, is_generic = _Search(request, gpu, small_grid).run()
    if artefact.extent_masks and (facts := _facts_of_launch(artefact, objects)) != artefact.facts:
        # A rival would assume all of these, and so could not take its place.
        pricing = artefact.pricing._replace(may_be_timed=False)
        artefact = artefact._replace(facts=facts, pricing=pricing)
    return Match(artefact, objects, is_generic)


def replacer(request: Request, small_grid: bool) -> Callable[[Artefact, Artefact], None]:
    """A function that puts a new variant for the CPU in an old one's place, on disk too.

    It keeps none of the request's objects alive. Its caller holds `LOCK`.
    """
    search = _Search(request, None, small_grid)
    key, known = search.disk_key(), search.memory.artefacts.setdefault(search.known_key(), [])

    def replace(old: Artefact, new: Artefact) -> None:
        known[:] = [new if found == old else found for found in known]
        _store(key, new)

    return replace


def _store(key: object, made: Artefact) -> None:
    from lanewise.support import cache

    cache.store(key, (made.guards, made.facts, made.sharing, made.pricing.chosen), made.flatten())


class _Search:
    """Tries each source of code in turn, the cheapest first."""

    def __init__(self, request: Request, gpu: "GpuTarget | None", small_grid: bool) -> None:
        self.request, self.gpu, self.small_grid = request, gpu, small_grid
        self.target = gpu or cpu.host()
        self.code, self.key = request.function.__code__, _key(request, self.target, small_grid)
        self.memory, self.detail = cache_for(self.code), Detail.EXACT

    def known_key(self) -> object:
        """Legacy code may have fused math, which a kernel with exact math must not find."""
        bundle = bundles.bundle_of(self.request.function)
        return (self.key, self.request.math_given) if bundle and bundle.is_legacy else self.key

    def run(self) -> Match:
        request, memory = self.request, self.memory
        bundle, key = bundles.bundle_of(request.function), self.known_key()
        known, generic = memory.artefacts.setdefault(key, []), memory.generic.setdefault(key, [])
        if found := _matching(known, request):
            return found
        self.detail = _detail(known, request)
        if self.detail is not Detail.EXACT:
            for detail in (Detail.BROADCASTING, Detail.NONE):
                if found := _matching(known, request, detail):
                    return found
        if not memory.tier_up.is_due and (found := _matching(generic, request)):
            return found._replace(is_generic=True)
        changes = _changes(known, request)
        memory.changing.update(path for path, is_number in changes.items() if is_number)
        found = self.with_bundle(bundle) if bundle else self.from_disk() or self.from_source("")
        self.warn_once(found.artefact, [*changes] if changes and _keeps_changing(known) else [])
        (generic if found.is_generic else known).insert(0, found.artefact)
        del known[MAX_ARTEFACTS:]
        return found

    def with_bundle(self, bundle: "Bundle") -> Match:
        from lanewise.bundles.lookup import find_entry

        if bundle.fault and not bundle.warned and jit.is_on():
            bundle.warned = True
            warnings.warn_explicit(bundle.fault, KernelWarning, bundle.path, 0)
        bundled = find_entry(bundle, self.request, self.target, self.small_grid)
        if isinstance(bundled, str):  # why it has no entry
            return self.from_disk() or self.from_source(bundled)
        return self.from_legacy_entry(bundled) if bundle.is_legacy else self.from_entry(bundled)

    def from_entry(self, bundled: "BundledKernel") -> Match:
        if bundled.is_exact:
            return Match(bundled.load(), bundled.objects)
        if found := self.from_disk():
            return found
        if bundled.variant and (not self.memory.tier_up.is_due or not jit.is_on()):
            return Match(bundled.load(), bundled.objects, is_generic=jit.is_on())
        self.require_jit(bundled.why_no_code)
        try:
            return self.stored(Match(bundled.finish(self.detail), bundled.objects))
        except (CompileError, DeviceError) as error:
            text = "keeps to general code from its bundle, which may be slow"
            return self.fall_back(bundled, text, error)

    def from_legacy_entry(self, bundled: "BundledKernel") -> Match:
        """Compile the source if that can be done, since the bundle's own code may lose updates."""
        if found := self.from_disk():
            return found
        if jit.is_on() and bundled.has_sources():
            why = f"{bundled.bundle.path} is from an earlier release, whose code may lose updates"
            try:
                return self.from_source(why)
            except DeviceError as error:
                return self.fall_back(bundled, f"runs from its bundle, though {why}", error)
        # What is finished from its IR must not be taken for code that was compiled from the source.
        self.key = (self.key, "legacy", bundled.entry["math"])
        return self.from_entry(bundled)

    def fall_back(self, bundled: "BundledKernel", text: str, error: Exception) -> Match:
        """Use bundled code, with a warning, after an error such as a missing vendor's compiler."""
        if bundled.variant is None:
            raise error
        place = (self.code.co_filename, self.code.co_firstlineno)
        warnings.warn_explicit(f"{self.code.co_name} {text}: {error}", KernelWarning, *place)
        return Match(bundled.load(), bundled.objects)

    def disk_key(self) -> object:
        """The key with the `lw.Const` numbers, since the disk keeps few entries under one."""
        roots, parameters = self.request.roots, self.request.parameters
        given = (roots[(("argument", k),)] for k, item in enumerate(parameters) if item.constant)
        return self.key, [guards.expect(x, dynamic=False) for x in given if scalar_name(type(x))]

    def from_disk(self) -> Match | None:
        from lanewise.support import cache  # which a launch from a bundle does without

        stored = map(Artefact.restore, cache.entries(self.disk_key()))
        return _matching(stored, self.request, self.detail)

    def stored(self, found: Match) -> Match:
        _store(self.disk_key(), found.artefact)
        return found

    def require_jit(self, why: str) -> None:
        if not jit.is_on():
            signature = jit.signature(self.request.parameters, self.request.roots)
            where = self.gpu.name if self.gpu else "cpu"
            raise jit.refusal(self.request.function.__name__ + signature, where, why)

    def from_source(self, why: str) -> Match:
        """Compile and store. `why` says what is amiss with the kernel's bundle, if it has one."""
        self.require_jit(why)
        try:
            return self.stored(self.compile())
        except CompileError as error:
            if why:
                error.add_note(f"It had to be compiled. {why}.")
            raise

    def compile(self) -> Match:
        """Compile, passing changing numbers at run time unless they prove to be needed sooner."""
        changing = self.memory.changing - self.memory.pinned
        try:
            return self.compile_passing(changing)
        except CompileError:
            if not changing:
                raise
        result, passed = self.compile_passing(set()), set[Path]()
        for path in sorted(changing, key=repr):
            try:
                result = self.compile_passing({*passed, path})
                passed.add(path)
            except CompileError:
                self.memory.pinned.add(path)
        return result

    def compile_passing(self, changing: set[Path]) -> Match:
        from lanewise.compiler.facade import compile_kernel

        request = self.request._replace(changing=frozenset(changing))
        made = compile_kernel(request, self.target, small_grid=self.small_grid, detail=self.detail)
        # The compiler's garbage has cycles, and must not keep arrays until the collector runs.
        objects = dict(made.objects)
        made.objects.clear()
        return Match(made.artefact, objects)

    def warn_once(self, artefact: Artefact, changed: list[Path]) -> None:
        """Give the compiler's warnings, and one for the paths that keep causing compilations."""
        code, request = self.code, self.request
        given = [(f"{text}\n{excerpt(at)}", at[0], at[2]) for text, at in artefact.warnings]
        if changed and not is_own(request.function):  # the algorithms take any number of operators
            names = tuple(parameter.name for parameter in request.parameters)
            name = paths.spell(changed[0], names) or "a function that it calls"
            text = (
                f"{code.co_name} keeps being compiled again, because {name} keeps changing. Pass "
                "what changes as an ordinary argument, not as a lw.Const or a value needed at "
                "compile time"
            )
            given.append((text, code.co_filename, code.co_firstlineno))
        for text, file, line in given:
            if (file, line) not in self.memory.warned:
                warnings.warn_explicit(text, KernelWarning, file, line)
                self.memory.warned.add((file, line))
