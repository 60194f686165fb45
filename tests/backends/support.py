"""Compiles the families for a target, with no device and no launch."""

import re
import shutil
import subprocess

import lanewise as lw
from lanewise.compiler.facade import compile_kernel
from lanewise.toolchains import build
from tests.families import CASES
from tests.harness import devices

FAMILIES = sorted({case.family for case in CASES})

build.SUBSTITUTES["none"] = lambda source, target: b""


def cases_of(family):
    return [case for case in CASES if case.family == family]


def shape_of(case):
    return (case.shape,) if isinstance(case.shape, int) else case.shape


def compile_case(case, arguments, target):
    kernel = lw.kernel(**case.options)(case.function)
    declaration = kernel._declaration
    request = declaration.request(declaration.parameters.bind(arguments, {}))
    request = request._replace(rank=len(shape_of(case)))
    return compile_kernel(request, target, small_grid=True)


def sources(cases, target):
    """Of those that the target does not have to refuse."""
    traits = devices.Traits(target.warp_size, target.doubles, target.wide_atomics)
    unbuilt = target._replace(toolchain="none")
    return [
        compile_case(case, case.arguments(), unbuilt).source
        for case in cases
        if not case.refusal(traits)
    ]


def together(texts):
    """One translation unit, and the names of its kernels."""
    unit = "".join(
        f'#line 1 "generated"\nnamespace kernel_{number} {{\n{text}}}\n'
        for number, text in enumerate(dict.fromkeys(texts))
    )
    return unit, re.findall(r"\b(lw_\w+_[0-9a-f]{16})\(", unit)


def program(name, tool, package):
    """The path of a program, or the test ends for want of `tool`."""
    return shutil.which(name) or devices.require(tool, f"{name} is missing: install {package}")


def run(*command, **settings):
    """A program's output. It must succeed."""
    done = subprocess.run(command, capture_output=True, timeout=250, **settings)
    assert done.returncode == 0, f"{command[0]}: {done.returncode}\n{done.stderr.decode()[-6000:]}"
    return done.stdout
