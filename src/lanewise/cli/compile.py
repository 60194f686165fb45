"""`lanewise compile`."""

import argparse
import os
import sys
from pathlib import Path

from lanewise.abi.cpu_target import Target
from lanewise.abi.targets import GpuTarget
from lanewise.cli import stats
from lanewise.cli.inputs import STANDARD, as_user_errors, read_text
from lanewise.cli.kernels import loaded_kernel, signatures_of
from lanewise.compiler import facade
from lanewise.compiler.chosen import run_chosen
from lanewise.compiler.portable import Portable, warp_size_of
from lanewise.compiler.trace import Trace
from lanewise.declaration import shapes
from lanewise.declaration.targets import find_target
from lanewise.ir.limits import MAX_TEXT, room_to_recurse
from lanewise.ir.nodes import STAGES, Module
from lanewise.ir.parser import parse_module
from lanewise.ir.portability import stage_of
from lanewise.ir.printer import print_module
from lanewise.ir.verifier import InvalidIR
from lanewise.launch.compiled import Compiled, portable_for
from lanewise.passes.context import Facts
from lanewise.support.atomic_files import write_output
from lanewise.support.diagnostics import report


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="INPUT", help="FILE.py:KERNEL, a file of IR text, or - for standard input")
    add(
        "--target",
        default="cpu",
        metavar="T[:ARCH]",
        help="such as cpu:avx512, cuda:sm_90, rocm:gfx942 or metal (default: this processor)",
    )
    kinds = ("ir", "source", "asm", "binary", "stats")
    add("--emit", choices=kinds, default="ir", help="what to write (default: %(default)s)")
    add(
        "--stage",
        type=lambda text: text.replace("ized", "ised"),
        choices=STAGES,
        help="of the IR to write (default: optimised), or to give to --passes (default: the first)",
    )
    add(
        "--passes",
        type=lambda text: [name.strip() for name in text.split(",") if name.strip()],
        metavar="A,B",
        help="run these in place of the rest of the pipeline",
    )
    add("--signature", type=int, metavar="N", help="only this of a kernel's signatures, from 1")
    add("--general", action="store_true", help="the variant for any strides and sizes")
    add("-o", "--output", type=Path, default=STANDARD, metavar="PATH", help="(default: print it)")


class _Driver:
    """Takes one signature through the compiler, as far as the output that was asked for."""

    def __init__(self, options: argparse.Namespace, target: Target | GpuTarget) -> None:
        self.options, self.target, self.trace = options, target, Trace(locations=True)

    def facts(self, portable: Portable) -> Facts:
        if self.options.general:
            return portable.general_facts(aligned=isinstance(self.target, GpuTarget))
        return (portable.facts if portable.objects else portable.usual_facts)(self.target)

    def lower(self, portable: Portable) -> facade.Compilation:
        if isinstance(self.target, GpuTarget):
            shapes.check_group_size(portable.module.group, self.target.max_group)
        return facade.lower(portable, self.facts(portable), self.target, self.trace)

    def from_input(self, module: Module) -> str | bytes:
        options, own = self.options, stage_of(module)
        is_late = own in STAGES[2:]
        wanted = options.stage or (own if is_late or options.passes is not None else None)
        if wanted and STAGES.index(wanted) < STAGES.index(own):
            raise ValueError(f"the IR is at the stage {own!r}, which comes after {wanted!r}")
        if wanted == own and options.emit in ("ir", "stats"):
            return self.from_module(module, self.facts(Portable(module, ())))
        return self.from_portable(facade.read_portable(module, self.trace))

    def from_portable(self, portable: Portable) -> str | bytes:
        options, stages = self.options, self.trace.stages
        if options.stage or options.passes is not None or options.emit == "ir":
            stage = options.stage or ("optimised" if options.passes is None else "frontend")
            if stage not in stages:
                self.lower(portable)
            return self.from_module(parse_module(stages[stage]), self.facts(portable))
        compiled = Compiled(self.lower(portable))
        match options.emit:
            case "source":
                return compiled.source
            case "asm":
                return compiled._assembly()
            case "binary":
                return compiled.binary
        return self.tables({stage: parse_module(text) for stage, text in stages.items()})

    def from_module(self, module: Module, facts: Facts) -> str:
        passes, stage = self.options.passes, stage_of(module)
        columns = {stage: module}
        if passes is not None:
            # Some passes change their input.
            columns = {"before": parse_module(print_module(module))}
            self.trace.steps.clear()
            columns["after"] = module = run_chosen(module, passes, facts, self.target, self.trace)
        if self.options.emit == "stats":
            return self.tables(columns)
        return print_module(module.at_stage(stage_of(module)), locations=True)

    def tables(self, columns: dict[str, Module]) -> str:
        return f"{stats.operations(columns)}\n{stats.times(self.trace.steps)}"


def _numbers(chosen: int | None, count: int) -> list[int]:
    if chosen is not None and not 1 <= chosen <= count:
        raise ValueError(f"--signature is {chosen}, but the kernel has {count}, numbered from 1")
    return [chosen] if chosen else [*range(1, count + 1)]


def _outputs(options: argparse.Namespace) -> list[str | bytes]:
    place, target = options.input, find_target(options.target)
    if Path(place) == STANDARD or (os.path.exists(place) and not place.endswith(".py")):
        _numbers(options.signature, 1)
        module = parse_module(read_text(Path(place), MAX_TEXT))
        with room_to_recurse():
            return [_Driver(options, target).from_input(module)]
    outputs, warnings = [], {}
    with loaded_kernel(place) as kernel:
        signatures = signatures_of(kernel._declaration)
        for number in _numbers(options.signature, len(signatures)):
            driver, given = _Driver(options, target), signatures[number - 1]
            lanes = warp_size_of(target)
            portable = portable_for(kernel._declaration, given, lanes, driver.trace)
            warnings.update(dict.fromkeys(report(*warning) for warning in portable.warnings))
            outputs.append(driver.from_portable(portable))
    for warning in warnings:
        print(f"lanewise: warning: {warning}", file=sys.stderr)
    return outputs


def _encoded(output: str | bytes) -> bytes:
    return output.encode(errors="replace") if isinstance(output, str) else output


def _print(outputs: list[str | bytes], emit: str) -> None:
    if emit == "binary" and len(outputs) > 1:
        raise ValueError(
            f"the kernel has {len(outputs)} signatures: give -o PATH, or --signature N"
        )
    if len(outputs) > 1:
        outputs = [f"# Signature {k} of {len(outputs)}\n{t!s}" for k, t in enumerate(outputs, 1)]
    sys.stdout.flush()
    sys.stdout.buffer.write(b"\n".join(map(_encoded, outputs)))
    sys.stdout.buffer.flush()


def run(options: argparse.Namespace) -> int:
    emit, path = options.emit, options.output
    if emit not in ("ir", "stats") and (options.stage or options.passes is not None):
        raise ValueError(f"--stage and --passes go with --emit ir or stats, not with {emit}")
    if emit == "binary" and path == STANDARD and sys.stdout.isatty():
        raise ValueError("a binary is not for a terminal: give -o PATH")
    sources = (options.input, options.input.rpartition(":")[0])
    if path.is_file() and any(os.path.isfile(name) and path.samefile(name) for name in sources):
        raise ValueError(f"-o names {path}, which is the input")
    if path.is_dir():
        raise ValueError(f"-o names {path}, which is a folder")
    try:
        with as_user_errors():
            outputs = _outputs(options)
    except InvalidIR as error:
        raise ValueError(f"{options.input} is not valid IR: {error}") from None
    if path == STANDARD:
        _print(outputs, emit)
    elif len(outputs) == 1:
        write_output(path, _encoded(outputs[0]))
    else:
        for number, output in enumerate(outputs, 1):
            write_output(numbered := path.with_stem(f"{path.stem}.{number}"), _encoded(output))
            print(numbered)
    return 0
