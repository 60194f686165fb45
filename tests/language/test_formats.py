"""Every way to format a message gives the text that Python gives."""

import itertools

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices
from tests.language.support import Snippet

pytestmark = pytest.mark.devices(*devices.QUICK)

ARGUMENTS = dict(
    n=np.array([-42, 0, 255], lw.i32),
    x=np.array([-2.75, 0.1, 1e7], lw.f32),
    b=np.array([True, False, True]),
)


def assert_prints_as_python(texts, device, capsys, definitions=""):
    body = "print(" + ", ".join(f"{text}, '|'" for text in texts) + ")"
    Snippet(body, ARGUMENTS, definitions).launch(device, 3)
    printed, scope = capsys.readouterr().out, dict(ARGUMENTS)
    exec(definitions, scope)
    for i in range(3):
        exec(body, scope | {"i": i})
    assert sorted(printed.splitlines()) == sorted(capsys.readouterr().out.splitlines())


@pytest.mark.parametrize(
    ("letters", "precisions", "value"),
    [("dxo", [""], "n[i]"), ("feG", ["", ".", ".2"], "x[i]"), ("sr", ["", ".3"], "n[i]")],
)
def test_the_flags_of_percent(letters, precisions, value, device, capsys):
    flags = ["", "-", "0", "-0", " ", " +", "#0"]
    specs = itertools.product(flags, ["", "9"], precisions, letters)
    texts = [f"'%{''.join(spec)}' % {value}" for spec in specs]
    assert_prints_as_python(texts[:: len(precisions) + 1], device, capsys)


def test_percent_converts_its_values(device, capsys):
    texts = [
        "'%d of %i, %lu%%' % (x[i], b[i], i)",
        "'%.1f %g %X' % (n[i], b[i], n[i])",
        "'{%s} %5s %r %a' % (b[i], 'ab', 'é', 'é')",
        "'%s' % ((i, n[i]),)",
        "'100%%' % ()",
        "'%s' % f'{x[i]:.1f}'",
        "FORMAT % PAIR",
        "'%02d' % Level.LOW",
        "('a %d' + ' b') % i + ' c'",
    ]
    definitions = """
import enum
FORMAT, PAIR, Level = '%d and %s', (1, 2.5), enum.IntEnum('Level', 'LOW')
"""
    assert_prints_as_python(texts, device, capsys, definitions)


def test_format_str_and_repr(device, capsys):
    texts = [
        "'{} {{}} {:>8.2f} {!r}'.format(n[i], x[i], 'a')",
        "'{1} {0:04} {1}'.format(i, b[i], 'unused')",
        "'{template} {frame:+}'.format(template=i, frame=n[i])",
        "FORMAT.format(i), str(2**70), str(np.uint64(2**64 - 1) - np.uint64(i))",
        "'n is ' + str(n[i]) + ', ' + repr(x[i]) + ', ' + str('a') + repr('a')",
        "format(x[i], '.3e') + format(i) + format(x[i], '.%df' % 2)",
    ]
    assert_prints_as_python(texts, device, capsys, "import numpy as np\nFORMAT = 'thread {}'")


def test_a_string_inside_another_has_its_quotes(device, capsys):
    texts = [
        "repr(str(i)), '%r' % ('%d' % n[i]), (str(i), 1), [f'{x[i]:.1f}']",
        """repr(f"it's {i}"), repr(f"'{i}" + '"'), repr(f'{i}"'), repr(f'{i}' + chr_10)""",
        "'%a %a %a' % (f'é{i}', ['é', f'{i}'], ('é', i)), '%5s' % f'ab'",
    ]
    assert_prints_as_python(texts, device, capsys, "chr_10 = chr(10)")


def test_strings_of_one_form_merge(device, capsys):
    texts = [
        "str(7) if b[i] else str(n[i])",
        "str(0.5) if b[i] else str(np.float64(x[i]))",
        "'at %d' % i if b[i] else f'at {-i:d}'",
        "f'{Side.LEFT} {i}' if b[i] else f'{Side.RIGHT} {i}'",
    ]
    definitions = "import enum, numpy as np\nSide = enum.Enum('Side', 'LEFT RIGHT')"
    assert_prints_as_python(texts, device, capsys, definitions)


def test_flags_that_are_combined_at_run_time(device, capsys):
    texts = ["Mode(i + 1), Mode(i), [Mode(i) | Mode.C]", "f'{Bits(i + 1):03b}', repr(Bits(i + 1))"]
    definitions = (
        "import enum\nMode, Bits = enum.Flag('Mode', 'A B C'), enum.IntFlag('Bits', 'A B')"
    )
    assert_prints_as_python(texts, device, capsys, definitions)


def test_flags_with_a_text_of_their_own(device, capsys):
    definitions = """
import enum
Wide = enum.IntFlag('Wide', 'A B C D E F G H I')

class Named(enum.IntFlag):
    A, B = 1, 2
    __str__ = enum.Flag.__str__

class Lower(enum.Flag):
    A, B = 1, 2

    def __str__(self):
        return self.name.lower()
"""
    texts = ["Wide(i + 1), Named.A, Named(i + 1), Lower.A, Lower(i + 1)"]
    assert_prints_as_python(texts, device, capsys, definitions)


def test_a_string_that_is_never_shown_may_hold_an_array(device, capsys):
    definitions = "def log(text, wanted):\n    return text if wanted else 'quiet'"
    assert_prints_as_python(["log(f'all of {x}', False)"], device, capsys, definitions)


def test_an_objects_text_is_made_once_and_at_once(device, capsys):
    definitions = """
class Loud:
    def __init__(self, count):
        self.count = count

    def __str__(self):
        self.count += 1
        return 'L%d' % self.count
"""
    texts = ["(loud := Loud(i)).count, (a := str(loud)), a, f'{loud}', loud.count"]
    assert_prints_as_python(texts, device, capsys, definitions)


def test_an_exception_has_the_text(device):
    body = "if n[i] > 0:\n    raise ValueError('%d is past %s' % (n[i], len(n)))"
    with pytest.raises(ValueError, match="255 is past 3"):
        Snippet(body, ARGUMENTS).launch(device, 3)


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("'%d %d' % i", "not enough arguments"),
        ("'%d' % (i, i)", "not all arguments"),
        ("'50%' % i", "does not have the format '%'"),
        ("'%.3d' % i", "Write an f-string"),
        ("'%*d' % (3, i)", "Write an f-string"),
        ("'%(a)d' % {'a': i}", "Write an f-string"),
        ("'%x' % x[i]", "cannot show"),
        ("'%d' % '3'", "cannot show"),
        ("'{} {0}'.format(i)", "number all of its fields"),
        ("'{} {}'.format(i)", "no value for its field"),
        ("'{'.format(i)", "does not work"),
        ("'{0.real}'.format(i)", "Write an f-string"),
        ("'{:{}}'.format(i, 3)", "Write an f-string"),
        ("format(i, i)", "must be a string"),
        ("format(i, '{<5')", "braces"),
        ("f'{-1:c}'", "does not work"),
        ("(f'{x:d}', 1)[1]", "cannot be shown here"),
        ("f'all of {x}'", "cannot be shown here"),
        ("'{!x}'.format((i, 1))", "does not work"),
        ("'%5s' % str(i)", "a format of its own"),
        ("repr(f'{i:c}')", "the repr of this string"),
        ("str(3) if b[i] else str(x[i])", "both .*'{int!s}' and .*'{f32!s}'"),
        ("(f'{i}', f'{x[i]}')[i % 2]", "type"),
        ("str(i) == '1'", "a string of the form"),
        ("str(i) == str(i * 1.0)", "a string of the form"),
        ("str(i) in ('0', '1')", "a string of the form"),
        ("{'0': 1}[str(i)]", "string"),
    ],
)
def test_what_cannot_be_formatted_is_refused(text, complaint, device):
    with pytest.raises(lw.CompileError, match=complaint):
        Snippet(f"print({text})", ARGUMENTS).launch(device, 3)
