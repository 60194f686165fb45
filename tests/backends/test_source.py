"""The text that the source emitter writes, and `kernel.compile` for GPUs that are not here."""

import re

import numpy as np
import pytest

import lanewise as lw
from lanewise.backends.source.spelling import Names

F1 = lw.Array1[lw.f32]
TARGETS = ["cuda:sm_90", "rocm:gfx942", "opencl", "metal"]


@lw.kernel
def search(haystack: lw.Array2[lw.f32], needle: float, found: lw.Array1[lw.i32]):
    for row in range(haystack.shape[0]):
        for column in range(haystack.shape[1]):
            distance = abs(haystack[row, column] - needle)
            if distance < lw.index():
                found[lw.index()] = row
                return


@pytest.mark.parametrize("target", TARGETS)
def test_the_source_has_the_users_names_and_lines_and_no_goto(target):
    source = search.compile(target=target).source
    assert re.search(r"\bhaystack_\d", source) and re.search(r"\bdistance_\d", source)
    line = search.__wrapped__.__code__.co_firstlineno + 4
    assert re.search(rf'#line {line} ".*test_source.py"\n.*haystack_', source)
    assert "goto" not in source and not re.search(r"\bdouble\b", source)


@pytest.mark.parametrize("target", [*TARGETS, "spirv"])
def test_every_stage_and_an_explanation_are_there(target):
    compiled = search.compile(target=target)
    assert "hardware" in compiled.ir("lowered") and "hardware" not in compiled.ir("portable")
    assert "divergent branch" in compiled.explain() and "coalesced store" in compiled.explain()


@pytest.mark.parametrize(("target", "lanes"), [("rocm:gfx942", 64), ("rocm:gfx1100", 32)])
def test_the_warp_size_is_the_targets(target, lanes):
    @lw.kernel(group=64)
    def size(y: lw.Array1[lw.i64]):
        y[0] = lw.warp.size()

    assert re.search(rf"store %\w+, i64\({lanes}\)", size.compile(target=target).ir())


@pytest.mark.parametrize(
    "target", ["cuda:sm_52", "cuda:hopper", "rocm:mi300", "metal:m1", "vulkan"]
)
def test_a_target_that_does_not_exist_is_named(target):
    with pytest.raises(lw.DeviceError, match=target.rpartition(":")[2]):
        search.compile(target=target)


@pytest.mark.parametrize("hint", ["int", "M_PI", "__global__", "größe", "名前", "9", "lw_fail", ""])
def test_any_name_becomes_an_identifier_of_our_own(hint):
    names = Names()
    first, second = names.fresh(hint), names.fresh(hint)
    assert first != second
    assert re.fullmatch(r"(?!lw_)[a-z][a-z0-9]*(_[a-z0-9]+)*_\d+", first)


def test_a_double_is_refused_where_it_is_named_and_not_where_it_only_arises():
    def implicit(x: lw.Array1[lw.i32], y: F1):
        y[0] = x[0] / 3 + 0.1

    def explicit(y: F1):
        y[0] = lw.f64(y[0]) / 3

    assert "double" not in lw.kernel(implicit).compile(target="metal").source
    with pytest.raises(lw.CompileError, match=r"(?s)no doubles.*lw\.f64\(y\[0\]\)"):
        lw.kernel(explicit).compile(target="metal")
    with pytest.raises(lw.CompileError, match="the argument 'y' needs f64"):
        lw.kernel(lambda y: None).compile(np.zeros(1), target="metal")


def annotated(x: lw.u32, by: int = 1) -> lw.u32:
    return x >> by


@pytest.mark.parametrize(
    ("snippets", "function", "error", "text"),
    [
        ({"vulkan": "{x}"}, annotated, TypeError, "no target 'vulkan'"),
        ({"cuda": 1}, annotated, TypeError, "must be a string"),
        ({"cuda": "f({y})"}, annotated, ValueError, "parameters are x, by"),
        ({"cuda": "f({x.real})"}, annotated, ValueError, "parameters are x, by"),
        ({"cuda": "[]() { return 1; "}, annotated, ValueError, "brace"),
        ({"cuda": "{x}"}, lambda x: x, TypeError, "must annotate 'x'"),
        ({"cuda": "1"}, lambda: 1, TypeError, "must annotate its result"),
        ({"cuda": "1"}, lambda *x: 1, TypeError, "must name each"),
        ({"cuda": "1"}, abs, TypeError, "plain Python function"),
    ],
)
def test_a_wrong_native_declaration_is_refused_at_once(snippets, function, error, text):
    with pytest.raises(error, match=text):
        lw.native(**snippets)(function)


def test_a_native_function_converts_as_annotated_and_a_new_snippet_is_compiled_anew():
    @lw.kernel
    def apply(function, y: lw.Array1[lw.u32]):
        y[0] = function(by=2, x=12)

    old, new = (lw.native(cuda=f"{name}({{x}}, {{by}})")(annotated) for name in ("old", "new"))
    assert old(12) == 6 and type(old(12)) is lw.u32
    y = np.zeros(1, lw.u32)
    apply[1](old, y)
    assert y[0] == 3
    assert "old((12U), (2LL))" in apply.compile(old, y, target="cuda:sm_90").source
    assert "new(" in apply.compile(new, y, target="cuda:sm_90").source
    assert "old(" not in apply.compile(old, y, target="rocm:gfx942").source
