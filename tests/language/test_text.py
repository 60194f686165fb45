"""Names, file paths and printed text stay text, however much they look like generated source."""

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices
from tests.language.support import HEADER, Snippet, load

pytestmark = pytest.mark.devices(*devices.ALL)

# What C, C++, CUDA, HIP, OpenCL, Metal or LLVM reserves or defines, and Python does not.
NAMES = """
auto case char const default do double extern goto inline long register restrict short signed sizeof
static struct switch typedef union unsigned void volatile asm catch delete friend namespace new
operator private public template this throw typename using virtual true false nullptr xor bitand
kernel __kernel __global local constant device thread threadgroup sampler half uint uchar ulong
float4 size_t pipe read_only barrier get_global_id threadIdx blockIdx blockDim warpSize metal std
main printf exp fma select popcount as_type NULL NAN INFINITY M_PI INT_MAX EOF errno linux unix
__LINE__ __FILE__ _Pragma _Bool defined entry label ptr i64 LANEWISE_ENTRY status ticket args words
v0 v1 v2 _ __ _1 a__b größe grösse gr_e λ 変数
"""
TEXTS = [
    '"; x[0] = 1; //',
    "*/ x[0] = 1; /*",
    "ends in a backslash \\",
    'two\nlines\r\n#error "no"\n#include <nothing>',
    "%s %n %d %",
    "??/ ??= \\u0041 \\x",
    "nul \0 and \x1b and \u2028",
    "{0} {x} }{ 'quoted' LANEWISE_ENTRY größe 変数 🙂",
]
FILE_NAMES = ['a"b', "back\\slash\\", "line\nbreak #error", "*", "??/", "größe 変数", "it's %s {0}"]


def test_any_name_serves_for_a_variable(device):
    names = NAMES.split()
    steps = [f"{name} = x[i] + {k}" for k, name in enumerate(names)]
    # In a loop each is a variable of its own, and not a value folded into the next.
    steps += ["for k in range(x[i]):"]
    steps += [f"    {a} ^= {b} + k" for a, b in zip(names, [names[-1], *names], strict=False)]
    steps += [f"y[i] = {names[-1]}"]
    x, y = np.arange(5, dtype=lw.i32), np.zeros(5, lw.i32)
    Snippet("\n".join(steps), dict(x=x, y=y)).launch(device, 5)
    values = [x + k for k in range(len(names))]
    for k in range(4):
        for at in range(len(names)):
            values[at] = np.where(k < x, values[at] ^ (values[at - 1] + k), values[at])
    assert y.tolist() == values[-1].tolist()


@pytest.mark.parametrize("first", [0, 1])
def test_any_name_serves_for_a_parameter(first, device):
    names = NAMES.split()[first::2]
    arguments = {name: np.full(2, k, lw.i32) if k % 4 == 0 else k for k, name in enumerate(names)}
    terms = [f"{name}[i] * {k}" if k % 4 == 0 else f"{name} * {k}" for k, name in enumerate(names)]
    y = np.zeros(2, lw.i32)
    Snippet(f"y[i] = {' + '.join(terms)}", dict(y=y, **arguments)).launch(device, 2)
    assert y.tolist() == [sum(k * k for k in range(len(names)))] * 2


@pytest.mark.parametrize("name", ["main", "double", "exp", "__kernel", "変数"])
def test_any_name_serves_for_a_kernel(name, device):
    module = load(f"{HEADER}def {name}(y):\n    y[lw.index()] = np.exp(y[lw.index()])\n")
    y = np.zeros(3, lw.f32)
    lw.kernel(getattr(module, name), device=device)[3](y)
    assert y.tolist() == [1, 1, 1]


def test_printed_text_arrives_as_written(device, capsys):
    x = np.zeros(1, lw.i32)
    body = "\n".join(f"print({text!r}, x[i])  # {text.splitlines()[0]!a} \\" for text in TEXTS)
    Snippet(body, dict(x=x)).launch(device, 1)
    assert capsys.readouterr().out == "".join(f"{text} 0\n" for text in TEXTS)
    assert x[0] == 0


def test_so_does_the_text_of_an_exception(device):
    body = "\n".join(f"assert x[i] != {k}, {text!r}" for k, text in enumerate(TEXTS))
    snippet = Snippet(body, dict(x=np.zeros(1, lw.i32)))
    for k, text in enumerate(TEXTS):
        snippet.arguments["x"][0] = k
        with pytest.raises(AssertionError) as caught:
            snippet.launch(device, 1)
        assert text in str(caught.value)


@pytest.mark.devices(*devices.QUICK)
def test_strings_are_joined_with_plus(device):
    body = 'raise ValueError("one {part}, " + "then " + f"{x[i]:02}" + " and " + f"{i}")'
    with pytest.raises(ValueError, match=r"one \{part\}, then 07 and 0"):
        Snippet(body, dict(x=np.full(1, 7, lw.i32))).launch(device, 1)


def test_a_file_may_have_any_path(compiled_device, tmp_path):
    """The folders join up to end a comment, and to make a trigraph."""
    folder = tmp_path.joinpath(*FILE_NAMES)
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        pytest.skip(f"this file system refuses such names: {error}")
    module = load(f"{HEADER}def kernel(x):\n    x[x[lw.index()]] = 7\n", folder)
    kernel, x = lw.kernel(module.kernel, device=compiled_device), np.ones(2, lw.i32)
    kernel[1](x)
    assert x.tolist() == [1, 7]
    with pytest.raises(IndexError) as caught:
        kernel[2](np.full(2, 9, lw.i32))
    assert str(folder) in str(caught.value)
