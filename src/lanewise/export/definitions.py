"""Writes the C that is particular to a library: its functions, and the tables of `c/tables.h`."""

import enum
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lanewise.abi.buffers import DeviceView
from lanewise.abi.cpu_target import Target
from lanewise.abi.facts import widest_scalar
from lanewise.abi.launches import Header
from lanewise.abi.scratch import Scratch
from lanewise.capture import guards, paths
from lanewise.capture.guard_sets import WIDE_INTEGERS
from lanewise.capture.paths import Path
from lanewise.devices.gpu.grids import hardware_axes
from lanewise.export import literals
from lanewise.export.captures import Tables
from lanewise.export.declarations import Declarations
from lanewise.export.formulas import write_formula
from lanewise.export.hazards import write_hazards
from lanewise.export.levels import Level
from lanewise.export.literals import braces, fields
from lanewise.export.messages import name_list, write_site
from lanewise.export.parameters import Interface
from lanewise.export.variants import Variant, has_atomics
from lanewise.frontend.enums import all_flags
from lanewise.language.scalars import scalar_class, scalar_family
from lanewise.launch.cpu_plans import shared_from


def _captured_arrays(interface: Interface) -> Iterator[Any]:
    passed, function = interface.expressions, interface.function
    for path, expected in interface.inputs.items():
        if isinstance(expected, guards.Array) and path not in passed:
            if isinstance(array := function.portable.objects[path], DeviceView):
                raise ValueError(
                    f"{function.request.function.__name__} cannot be exported: it captures "
                    f"{paths.spell(path, interface.names)}, which is in "
                    "a device's memory. Capture a NumPy array, or pass it as an argument"
                )
            yield array


class Definitions:
    def __init__(self, interfaces: Sequence[Interface], levels: Sequence[Level]) -> None:
        self._levels, self._for_gpu = levels, not isinstance(levels[0].target, Target)
        self._tables = Tables(a for interface in interfaces for a in _captured_arrays(interface))
        self._lines: list[str] = []
        self._names: dict[str, str] = {}
        self._variant_count = 0
        memory = [braces([self._memory(k, c), len(c)]) for k, c in enumerate(self._tables.contents)]
        self._table_list = self._array("struct lwi_table", memory)

    def _memory(self, number: int, content: bytes) -> str:
        """Define a captured table. It is not const, since a kernel may write to it."""
        name, start = f"lwi_table{number}", literals.string(content.rstrip(b"\0"))
        self._lines.append(f"static _Alignas(64) char {name}[{len(content) + 1}] = {start};")
        return name

    def _define(self, before: str, after: str) -> str:
        """Define a static object and return its name. Variants often share an equal one."""
        key = f"{before}\0{after}"
        if key not in self._names:
            self._names[key] = f"lwi_{len(self._names)}"
            self._lines.append(f"static {before} {self._names[key]}{after}")
        return self._names[key]

    def _array(self, type_: str, items: Iterable[object]) -> str:
        listed = [*items]
        return self._define(f"const {type_}", f"[] = {braces(listed)};") if listed else "NULL"

    def add(self, interface: Interface, variants: Sequence[Variant]) -> None:
        function = interface.function
        rank = function.portable.module.rank
        shape = [f"n{axis}" for axis in range(rank)]
        words = ["0"] * Header.INPUTS
        words[Header.SHAPE : Header.SHAPE + rank] = shape
        inputs = []
        for path, written in zip(interface.inputs, function.portable.written, strict=True):
            expression = interface.expressions.get(path)
            inputs.append(self._input(interface, path, len(words), expression is None, written))
            value = function.portable.objects[path]
            if expression:
                words += _passed(path, interface.inputs[path], expression)
            else:
                words += self._captured(interface.inputs[path], value)
        scratch_word = len(words)
        if any(v.artefact.layout and v.artefact.layout.scratch for v in variants):
            words += ["0"] * Scratch.SIZE
        self._lines.append(f"static bool lwi_warned{len(self._lines)} __attribute__((unused));")
        warned = f"&lwi_warned{len(self._lines) - 1}"
        kernel = fields(
            hazards=write_hazards(function, warned, self._array, for_gpu=self._for_gpu),
            name=literals.string(function.request.function.__name__),
            rank=rank,
            input_count=len(inputs),
            variant_count=len(variants),
            scratch_word=scratch_word,
            inputs=self._array("struct lwi_input", inputs),
            variants=self._array(
                "struct lwi_variant", [self._variant(interface, v) for v in variants]
            ),
        )
        table = self._define("const struct lwi_kernel", f" = {kernel};")
        passed = (p.type.declare(f"a{k}") for k, p in enumerate(interface.passed.values()))
        parameters = ", ".join([*(f"int64_t {n}" for n in shape), *passed])
        self._lines.append(
            f"lw_status {function.name}({parameters}) {{\n"
            f"    int64_t words[] = {braces(words)};\n"
            f"    return LWI(launch)(&{table}, words);\n"
            "}"
        )

    def _captured(self, expected: guards.Input, value: Any) -> list[str]:
        if isinstance(expected, guards.Array):
            numbers = [self._tables.locate(value)[1], *value.shape, *value.strides]
        elif scalar_family(expected.name) == "f":
            numbers = [*struct.unpack("q", struct.pack("d", scalar_class(expected.name)(value)))]
        else:
            numbers = [value]
        return [*map(literals.integer, numbers)]

    def _input(
        self, interface: Interface, path: Path, word: int, captured: bool, written: bool
    ) -> str:
        expected, value = interface.inputs[path], interface.function.portable.objects[path]
        spelled = paths.spell(path, interface.names).removesuffix("._value_")
        found: dict[str, object] = {"name": literals.string(spelled), "word": word}
        if isinstance(expected, guards.Array):
            table = self._tables.locate(value)[0] if captured else None
            # Only x86 can update a misaligned element. GPU code makes its own check.
            is_strict = self._levels[0].name == "neon" and has_atomics(interface.function)
            found |= {
                "kind": "LWI_ARRAY",
                "rank": value.ndim,
                "size": value.itemsize,
                "widest": widest_scalar(value.dtype),
                "must_be_aligned": is_strict and written,
                "table": table is not None and f"&{self._table_list}[{table}]",
            }
        elif expected.name in WIDE_INTEGERS:
            found["kind"] = "LWI_WIDE_UNSIGNED" if expected.name == "u64" else "LWI_WIDE_SIGNED"
        if cls := interface.enums.get(path):
            found |= self._enumeration(cls)
        return fields(**found)

    def _enumeration(self, cls: type[enum.Enum]) -> dict[str, object]:
        """List an enum's valid codes. As in a kernel, an `IntFlag` keeps bits that have no name."""
        names = {member.value: name for name, member in cls.__members__.items()}
        found: dict[str, object] = {"enumeration": literals.string(cls.__name__)}
        if not issubclass(cls, enum.Flag):
            return found | {"members": name_list(names, self._array)}
        bits = 2**63 - 1 if issubclass(cls, int) else all_flags(cls)
        return found | {"flags": literals.integer(bits)}

    def _variant(self, interface: Interface, variant: Variant) -> str:
        artefact, objects = variant.artefact, interface.function.portable.objects.values()
        sites = [write_site(site, objects, self._array) for site in artefact.sites]
        found: dict[str, object] = {
            "level": variant.level,
            "small_grid": variant.small_grid,
            "sharing": artefact.sharing,
            "facts": self._array("int64_t", artefact.facts),
            "sites": self._array("struct lwi_site", sites),
            "site_count": len(sites),
            "grouped": bool(artefact.group),
            "tile": braces(artefact.group or artefact.tile or [1]),
        }
        if (layout := artefact.layout) is None:
            hidden = '__attribute__((visibility("hidden")))'
            self._lines.append(f"{hidden} void {artefact.symbol}(void);")
            return fields(**found, entry=artefact.symbol, shared_from=shared_from(artefact))
        requested = interface.function.request.group
        share, needs_heap = layout.scratch or ((), ())
        self._variant_count += 1
        image = self._define("_Alignas(64) const char", f"[] = {literals.string(artefact.binary)};")
        return fields(
            **found,
            number=self._variant_count - 1,
            image=image,
            symbol=literals.string(artefact.symbol),
            group=braces(layout.group or (hardware_axes(requested) if requested else [0])),
            reports=bool(sites) or Header.STATUS in layout.words,
            singles=self._array("int", [*layout.singles, 0]),
            shared=self._formula(layout.shared),
            share=self._formula(share),
            needs_heap=self._formula(needs_heap),
        )

    def _formula(self, steps: Sequence[Any]) -> str:
        """Define a function of the words, unless there are no steps."""
        body = write_formula(steps) if steps else ""
        return body and self._define("int64_t", f"(const int64_t *words) {body}")

    def text(self, header: str, types: Declarations) -> str:
        levels = [braces([literals.string(v.name), v.least, v.most]) for v in self._levels]
        library = fields(
            level_count=len(levels),
            table_count=len(self._tables.contents),
            variant_count=self._variant_count,
            levels=self._array("struct lwi_level", levels),
            tables=self._table_list,
        )
        prefix, checks = types.prefix, dict.fromkeys(types.assertions)
        threads = f"lw_status {prefix}_set_threads(int count) {{ return LWI(set_threads)(count); }}"
        lines = [
            f'#include "{header}"\n#include "tables.h"',
            *(f'_Static_assert({check}, "NumPy has another layout");' for check in checks),
            *self._lines,
            f"const struct lwi_library LWI(library) = {library};",
            f"const char *{prefix}_last_error(void) {{ return LWI(last_error)(); }}",
            *[threads] * (not self._for_gpu),
        ]
        return "\n".join(lines) + "\n"


def _passed(path: Path, expected: guards.Input, expression: str) -> list[str]:
    """Spell the words of an input, as `abi.launches` has them."""
    if isinstance(expected, guards.Array):
        axes = range(expected.rank)
        layout = (f"{expression}.{part}[{k}]" for part in ("shape", "strides") for k in axes)
        return [f"(intptr_t){expression}.data", *layout]
    if scalar_family(name := expected.name) != "f":
        return [f"(int64_t){expression}"]
    if name in ("f16", "bf16") and len(path) == 1:  # a parameter of its own is a C float
        name = "f32"
    is_double = name in ("f64", "float")
    return [f"lwi_bits({expression})" if is_double else f"lwi_bits(lwi_from_{name}({expression}))"]
