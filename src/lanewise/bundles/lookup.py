"""Finds what a bundle has for one launch: machine code, IR to finish, or the reason for neither."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from lanewise.abi.cpu_target import Target
from lanewise.abi.facts import Detail, implies
from lanewise.abi.launches import Site
from lanewise.abi.sharing.hazards import Hazards
from lanewise.abi.targets import GpuTarget
from lanewise.bundles import kernel_key, stamps
from lanewise.bundles.artefacts import stored_fields
from lanewise.bundles.container import Bundle, frozen
from lanewise.bundles.matching import Matcher, Mismatch
from lanewise.bundles.public_names import name_of
from lanewise.capture import guard_sets, paths
from lanewise.capture.inspection import needed
from lanewise.capture.ownership import qualified_name
from lanewise.capture.requests import Request
from lanewise.compiler import jit
from lanewise.compiler.artefact import Artefact

_CPU_WARP = 32
_LEGACY_MATH = "fused"
_OPTIONS = ("rank", "math", "checks", "independent", "lanes")


class BundledKernel:
    """An entry whose guards hold. `variant` is its best machine code for the launch, if any."""

    def __init__(
        self, matcher: Matcher, request: Request, target: Target | GpuTarget, small_grid: bool
    ) -> None:
        self.matcher, self.target, self.small_grid = matcher, target, small_grid
        self.bundle, self.entry = bundle, entry = matcher.bundle, matcher.entry
        self.objects = matcher.objects
        on_gpu = isinstance(target, GpuTarget)
        self.request, self.sharing, masks = request, 0, ()
        current = (item for item in entry["variants"] if stamps.is_current(self._built(item)))
        if (first := next(current, None)) and not bundle.is_legacy:
            about = bundle.record(first["about"])
            hazards, masks = Hazards.restore(about["hazards"]), about.get("extent_masks", ())
            self.sharing = needed(
                hazards, matcher.guards, matcher.objects, request.shape, on_gpu=on_gpu
            )
        self.facts = guard_sets.facts(matcher.guards, matcher.objects, masks, alignment=on_gpu)
        suitable = filter(self._suits, entry["variants"])
        self.variant: dict[str, Any] | None = max(suitable, key=self._preference, default=None)

    @property
    def is_exact(self) -> bool:
        """Whether the machine code is as good as compiling for this launch would make it."""
        return (
            self.variant is not None
            and (tuple(self.variant["facts"]), self.variant["small_grid"])
            == (self.facts, self.small_grid)
            and self.variant.get("sharing", 0) == self.sharing
            and stamps.uses_all_of(self._built(self.variant), self.target)
        )

    @property
    def why_no_code(self) -> str:
        """Why there is no machine code."""
        built = [*map(self._built, self.entry["variants"])]
        if built and not any(map(stamps.is_current, built)):
            return self.bundle.outdated
        names = ", ".join(dict.fromkeys(item["name"] for item in built))
        return (
            f"{self.bundle.path} has its IR, but no machine code that suits this device and these "
            f"arrays. It was built for {names}"
        )

    def _built(self, variant: dict[str, Any]) -> dict[str, Any]:
        built: dict[str, Any] = self.bundle.index["targets"][variant["target"]]
        return built

    def _suits(self, variant: dict[str, Any]) -> bool:
        built, target = self._built(variant), self.target
        if not (stamps.is_current(built) and stamps.runs(built, target, self.entry["math"])):
            return False
        if isinstance(target, GpuTarget):
            # The limit of a size that comes from the arguments is compiled in.
            is_capped = variant["shared"] is None and built["max_shared"] < target.max_shared
            needed = built["max_shared"] if variant["shared"] is None else variant["shared"]
            if needed > target.max_shared or (is_capped and jit.is_on()):
                return False
        fits = all(map(implies, self.facts, variant["facts"]))
        fits = fits and variant.get("sharing", 0) >= self.sharing
        return fits and variant["small_grid"] <= self.small_grid

    def _preference(self, variant: dict[str, Any]) -> tuple[Any, ...]:
        built, assumed = self._built(variant), sum(map(int.bit_count, variant["facts"]))
        machine = built.get("vector_bits", 0), built.get("arch", "")
        return -variant.get("sharing", 0), assumed, variant["small_grid"], *machine

    def _with_live_errors(self, sites: Iterable[Sequence[Any]]) -> tuple[Site, ...]:
        """The sites of failed checks, with the names that their exception classes have here."""
        names = {
            name_of(cls).replace(":", "."): qualified_name(cls)
            for cls in self.objects.values()
            if isinstance(cls, type) and issubclass(cls, BaseException)
        }
        made = map(Site._make, sites)
        return tuple(site._replace(error=names.get(site.error, site.error)) for site in made)

    def load(self) -> Artefact:
        """Load the machine code. It bears the launch's facts, which its plan will test."""
        assert self.variant is not None
        made, binary = self.bundle.record(self.variant["about"]), self.variant["code"]
        code = self.bundle.data(binary)
        if isinstance(self.target, GpuTarget) and self.target.kind == "opencl":
            from lanewise.toolchains.build import build

            standard = self._built(self.variant)["standard"]
            target = self.target._replace(standard=standard, optimises=made["optimises"])
            code = build(code.decode(), target)
        fields = stored_fields(made, self.matcher.functions, is_legacy=self.bundle.is_legacy)
        fields["sites"] = self._with_live_errors(fields["sites"])
        fields["sharing"] = self.sharing
        return Artefact(self.matcher.guards, self.facts, warnings=(), binary=code, **fields)

    def has_sources(self) -> bool:
        """Whether the source of the kernel, and of all that it calls, can be found."""
        from lanewise.capture.syntax_trees import NoSource, find_source

        try:
            for function in self.matcher.functions:
                find_source(function, trusted=False)
        except NoSource:
            return False
        return True

    def finish(self, detail: Detail) -> Artefact:
        """Compile the portable IR for this launch."""
        from lanewise.bundles.finishing import read_ir
        from lanewise.compiler.facade import finish_for

        text, functions = self.bundle.text(self.entry["ir"]), self.matcher.functions
        portable = read_ir(text, functions, is_legacy=self.bundle.is_legacy)
        live = replace(portable, guards=self.matcher.guards, objects=self.objects)
        made = finish_for(
            live, self.request, self.target, small_grid=self.small_grid, detail=detail
        )
        sites, pricing = self._with_live_errors(made.artefact.sites), made.artefact.pricing
        # Rivals are compiled from the source, which a bundle may be without.
        return made.artefact._replace(sites=sites, pricing=pricing._replace(may_be_timed=False))


def entry_options(request: Request) -> dict[str, Any]:
    """What decides the code besides the guards and the group."""
    return {
        "rank": request.rank,
        "math": request.math,
        "checks": bool(request.checks),
        "independent": bool(request.independent),
        "parameters": [[item.name, item.constant, item.cast] for item in request.parameters],
        "structs": [path[0][1] for path in request.roots if path[0][0] == "annotation"],
    } | ({"lanes": request.lanes} if request.lanes else {})


def _acceptable(bundle: Bundle, request: Request) -> list[dict[str, Any]]:
    """The options that may serve, best first. A legacy entry has the defaults of its day."""
    wanted = entry_options(request)
    if not bundle.is_legacy:
        return [wanted]
    del wanted["independent"]
    return [wanted] if request.math_given else [wanted, wanted | {"math": _LEGACY_MATH}]


def _has_options(
    entry: dict[str, Any], wanted: dict[str, Any], request: Request, warp: int
) -> bool:
    """Whether an entry has a launch's options. A group or warp size that it omits suits all."""
    return (
        all(entry.get(name) == wanted.get(name) for name in _OPTIONS)
        and frozen(entry["group"]) in (None, request.group)
        and entry["warp_size"] in (None, warp)
    )


def _why_not(bundle: Bundle, request: Request, nearest: Mismatch | None) -> str:
    if nearest is None or (nearest.path[0][0] == "argument" and not nearest.edited_class):
        return f"{bundle.path} has it, but not for this signature. Add that to its `signatures`"
    parameters = tuple(item.name for item in request.parameters)
    name = nearest.edited_class or paths.spell(nearest.path, parameters)
    doubt = ", or cannot be checked against a bundle of version 1" if bundle.is_legacy else ""
    return f"{name or request.function.__name__} has changed since {bundle.path} was built{doubt}"


def find_entry(
    bundle: Bundle, request: Request, target: Target | GpuTarget, small_grid: bool
) -> BundledKernel | str:
    """The entry that suits a launch, or a sentence that says why the bundle has none."""
    entries = bundle.entries(kernel_key(request.function))
    if not entries:
        return bundle.fault or f"It is not in {bundle.path}"
    warp_size = target.warp_size if isinstance(target, GpuTarget) else _CPU_WARP
    candidates = [
        (entry, wanted)
        for wanted in _acceptable(bundle, request)
        for entry in entries
        if _has_options(entry, wanted, request, warp_size)
    ]
    if not candidates:
        names = ("math", "checks", "independent", "group", *["lanes"] * bool(request.lanes))
        options = ", ".join(f"{name}={getattr(request, name)!r}" for name in names)
        return f"{bundle.path} has it, but not for a launch of rank {request.rank} with {options}"
    mismatches = []
    for entry in (entry for entry, wanted in candidates if wanted.items() <= entry.items()):
        matcher = Matcher(bundle, entry, request.roots)
        if (mismatch := matcher.mismatch()) is None:
            return BundledKernel(matcher, request, target, small_grid)
        mismatches.append(mismatch)
    return _why_not(bundle, request, max(mismatches, key=lambda m: m.position, default=None))
