"""The text of a module holds every decision that the passes have made."""

import json

import numpy as np
import pytest

import lanewise as lw
from lanewise.compiler import facade
from lanewise.compiler.chosen import run_chosen
from lanewise.compiler.portable import warp_size_of
from lanewise.compiler.trace import Trace
from lanewise.declaration.targets import named_target
from lanewise.ir.parser import parse_module
from lanewise.ir.printer import print_module
from lanewise.ir.verifier import InvalidIR
from lanewise.library.primitives import uninterruptible
from lanewise.passes import pipelines
from lanewise.passes.context import Facts
from lanewise.passes.manager import name_of
from tests.compiler.test_portable import FAMILIES, TARGETS, portable
from tests.families import CASES

PLANE, PIXELS = np.zeros((64, 64), np.float32), np.zeros((64, 3), np.float32)


def transpose(a, out):
    i, j = lw.index2()
    out[i, j] = a[j, i]


def brighten(a, out):
    i, c = lw.index2()
    out[i, c] = a[i, c] * 2


def swap_channels(a, out):
    i = lw.index()
    for c in range(3):
        out[i, c] = a[i, 2 - c]


def stage_through(a, out, n, scale):
    uninterruptible()
    held = lw.group.shared(n, lw.f32)
    held[lw.group.thread()] = a[lw.index(), 0] * lw.f32(scale)
    lw.group.barrier()
    if lw.group.any(held[0] > 0):
        out[lw.index(), 0] = lw.warp.reduce(held[1], lambda x, y: x + y)


KERNELS = {
    "tile_rows": (transpose, (PLANE, PLANE.copy()), {}),
    "folded_row": (brighten, (PIXELS, PIXELS.copy()), {}),
    "disjoint": (swap_channels, (PIXELS, PIXELS.copy()), {}),
    "tiling": (stage_through, (PLANE, PLANE.copy(), 64, 0.5), {"group": 64}),
}


def through_text(module):
    return parse_module(print_module(module, locations=True))


def compiled(function, arguments, options, target):
    made = portable(function, *arguments, lanes=warp_size_of(target), **options)
    return facade.lower(made, made.facts(target), target, Trace(locations=True))


def check_same_code(module, made):
    code = facade.back_end_for(made.target).write(module)
    assert code.source == made.source
    assert (code.tile, code.layout) == (made.artefact.tile, made.artefact.layout)
    assert [where for _, where in code.sites] == [site.location for site in made.artefact.sites]


@pytest.mark.parametrize("family", FAMILIES)
def test_lowered_text_gives_the_same_code(family):
    cases, turn = [case for case in CASES if case.family == family], FAMILIES.index(family)
    for name, case in [("cpu:avx2", cases[-1]), (TARGETS[1 + turn % 3], cases[0])]:
        made = compiled(case.function, case.arguments(), case.options, named_target(name))
        check_same_code(parse_module(made.stages["lowered"]), made)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("decision", KERNELS)
def test_each_pass_can_resume_from_the_text_of_the_one_before(decision, target):
    chosen = named_target(target)
    made = compiled(*KERNELS[decision], chosen)
    module = through_text(made.portable.module)
    for step in (*pipelines.OPTIMISE, *facade.back_end_for(chosen).pipeline):
        # Once a GPU kernel has its header, no pass needs the facts.
        facts = made.facts if len(module.inputs) == len(made.facts.inputs) else Facts()
        module = through_text(run_chosen(module, [name_of(step)], facts, chosen, Trace()))
    assert target != "cpu:avx2" or f'"{decision}": ' in print_module(module)
    assert (module.schedule, module.launch) == (made.lowered.schedule, made.lowered.launch)
    check_same_code(module, made)


def text(line, **header):
    return f"lanewise-ir 4\nmodule {json.dumps(header)}\n{line}\nfunction @f() {{\nreturn\n}}"


@pytest.mark.parametrize(
    ("line", "header", "complaint"),
    [
        ('schedule {"lanes": 12}', {}, "no power of two"),
        ('schedule {"lanes": 128}', {}, "lanes must be a whole number from 1 to 64"),
        ('schedule {"width": 8}', {}, "no keys but lanes"),
        ('schedule {"lanes": 8, "in_order": true}', {}, "in order, but several"),
        ('schedule {"tile_rows": 32}', {}, "not an outer one"),
        ('schedule {"folded_row": 3}', {"group": [8]}, "in groups or in order"),
        ('schedule {"lanes": 8, "tiling": [1, 8, 8]}', {}, "tiling that does not match"),
        ('schedule {"lanes": 8, "tiling": [1, 8, 4]}', {"group": [8]}, "tiling that does not"),
        ('schedule {"tiling": [1, 8]}', {"group": [8]}, "tiling must be a list of 3"),
        ('launch {"group": [4, 1, 1]}', {"group": [8]}, "a group of another size"),
        ('launch {"singles": [0]}', {}, "an argument that the kernel lacks"),
        ('launch {"alignments": [16]}', {}, "an argument that the kernel lacks"),
        ('launch {"sites": [[["", [], "", false], 0]]}', {}, "an earlier place"),
    ],
)
def test_decisions_that_do_not_fit_are_refused(line, header, complaint):
    with pytest.raises(InvalidIR, match=complaint):
        parse_module(text(line, **header))


def test_text_with_a_schedule_is_not_portable():
    with pytest.raises(lw.CompileError, match="for one target already"):
        facade.read_portable(text('schedule {"disjoint": true}'))
