"""Byte strings, against Python and NumPy."""

import enum

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.support import agree
from tests.data.support import launch, same_effect, same_results
from tests.harness import devices

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]

WORDS = np.array([b"", b"a", b"abab", b" Ab c\t", b"a\0b", b"ABCDEF", b"042", b"\xffab"], "S6")
PARTS = np.array([b"", b"a", b"ab", b"b", b"ABC"], "S3")
PAIRS = np.repeat(WORDS, len(PARTS)), np.tile(PARTS, len(WORDS))
KEY = b"abab"


def test_operators(device):
    def f(s, t):
        return (
            *(s == t, s != b"a", s < t, s >= t, s == KEY, s < KEY, s == 1, s in (b"a", b"042")),
            *(len(s), bool(s), t in s, 98 in s, sum(s), s[0] if s else -1, s[-1] if s else -1),
            *(s + t, s[1:], s[::-1], s[-3:-1], max(s, t), s if len(s) > 2 else b"short"),
            *(int(s) if s.isdigit() else 0, ord(s[:1]) if s else ord("x")),
        )

    same_results(device, f, *PAIRS)


@pytest.mark.devices("cpu")
def test_methods(device):
    def f(s, t):
        return (
            *(s.find(t), s.rfind(t), s.find(t, 1, -1), s.find(t, 7), s.count(t), s.count(97)),
            *(s.startswith(t), s.endswith((t, b"F"), 0, 6), s.startswith(t, 2), KEY.startswith(t)),
            *(s.strip(), s.lstrip(t), s.rstrip(b"bF"), s.removeprefix(t), s.removesuffix(t)),
            *(s.lower(), s.upper(), s.replace(t, b"xy"), s.replace(t, b"", 1)),
            *(s.isalpha(), s.isalnum(), s.isspace(), s.isupper(), s.islower(), s.isascii()),
        )

    same_results(device, f, *(a.astype("S99") for a in PAIRS))  # too wide for loops to be unrolled


@pytest.mark.devices("cpu")
def test_int(device):
    texts = np.array([b" -12 ", b"+1_000", b"9223372036854775807", b"-9223372036854775808"])
    same_results(device, lambda s: (int(s),), texts)
    errors = {b"": ValueError, b"1__0": ValueError, b"9223372036854775808": OverflowError}
    for text, error in errors.items():
        with pytest.raises(error):
            launch(device, lambda i, a: int(a[0]), np.array([text], texts.dtype))


def test_stores_cut_and_pad_and_names_are_copies(device):
    def f(i, a, r, given):
        first = a[i, 0]
        a[i, 0] = a[i, 1]
        a[i, 1] = first
        a[i, 2:] = given
        a[i, 3] = "text"
        r[i]["code"] = first + b"!"
        grown = b""
        for k in range(i + 1):
            grown += a[i, k][:1]
        a[i, 1] = grown
        match first:
            case b"abab" | b"":
                r[i]["n"] = 1

    table = np.array([WORDS[:4], WORDS[2:6], WORDS[4:]])
    same_effect(device, f, table, np.zeros(3, [("code", "S3"), ("n", "i2")]), np.bytes_(b"7 bytes"))


@pytest.mark.devices(*devices.HOSTS)
def test_arrays(device):
    def f(a):
        return a == b"a", a == KEY, a[1:] < a[:-1], a.astype("S2"), np.where(a > b"a", a, b"no")

    agree(device, f, np.array([WORDS, WORDS[::-1]], "S99"))


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda s: s[len(s)], IndexError, "out of range"),
        (lambda s: s.index(b"zz"), ValueError, "not found"),
        (lambda s: s.startswith("a"), lw.CompileError, 'b"..."'),
        (lambda s: int(s, 16), lw.CompileError, "takes one argument"),
        (lambda s: s.split(), lw.CompileError, r"\.split of a byte string"),
    ],
)
def test_errors(function, error, message, device):
    with pytest.raises(error, match=message):
        launch(device, lambda i, a: function(a[i]), WORDS)


@pytest.mark.devices("cpu")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_chararray_is_refused(device):
    with pytest.raises(TypeError, match=r"np\.asarray"):
        launch(device, lambda i, a: len(a[i]), WORDS.view(np.char.chararray))


@pytest.mark.devices("cpu")
def test_what_a_method_of_a_bytearray_gives_is_a_copy(device):
    def f(i, buffer, out):
        word = buffer.strip()
        buffer[1] = 0
        out[0] = word[0]

    same_effect(device, f, bytearray(b" ab"), np.zeros(1), threads=1)


@pytest.mark.devices("cpu", "python")
def test_a_member_of_an_enum_of_bytes_keeps_its_identity(device):
    class Code(bytes, enum.Enum):
        A = b"ab"

    @lw.kernel(device=device)
    def is_a(code, out):
        out[0] = code is Code.A

    is_a[1](Code.A, out := np.zeros(1, bool))
    assert out[0]


@pytest.mark.devices("cpu")
def test_a_class_is_given_where_bytes_and_numpys_scalar_agree(device):
    def f(s):
        tests = isinstance(s, bytes), isinstance(s, (np.bytes_, bytes)), isinstance(s, str | int)
        return *tests, np.isscalar(s), np.isscalar(s[1:])

    same_results(device, f, WORDS)


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("text", [WORDS, np.bytes_(b"ab")], ids=["element", "argument"])
@pytest.mark.parametrize(
    "ask",
    [lambda s: isinstance(s, np.bytes_), lambda s: isinstance(s, np.generic), lambda s: type(s)],
)
def test_a_class_is_refused_where_they_differ(ask, text, device):
    with pytest.raises(lw.CompileError, match="cannot tell the class"):
        launch(device, lambda i, a: ask(a[i] if isinstance(a, np.ndarray) else a), text)
