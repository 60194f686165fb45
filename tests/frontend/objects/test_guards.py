"""What was decided about an object at compile time is decided again once it has changed."""

import importlib
import weakref

import pytest

import lanewise as lw
from lanewise.abi.host_layout import Step
from lanewise.launch import variants
from lanewise.launch.plans import PlanWriter
from tests.bundles.conftest import use
from tests.bundles.support import HEAD, LEAST, Project
from tests.frontend.objects.support import Expressions, text_of
from tests.harness import devices
from tests.language.support import load

__all__ = ["use"]
pytestmark = pytest.mark.filterwarnings("ignore:.*compiled again")

OBJECTS = """
class Switch:
    on, items = False, ()
    def __bool__(self): return self.on
class Stack:
    def __init__(self): self.items = []
    def __len__(self): return len(self.items)
@dataclasses.dataclass
class Config: n: int
class Defaults:
    a = 1; b = 10
    def f(self): return 1
@dataclasses.dataclass(frozen=True)
class P:
    a: int
    spare = other = 0
class Base:
    def __bool__(self): return True
class Other:
    def __bool__(self): return False
class Empty: pass
@dataclasses.dataclass(frozen=True)
class Q(Base): a: int
class Kind(abc.ABC): pass
def make():
    class Twin: pass
    return Twin
Twin = make()
class Child(Twin): pass
Point = collections.namedtuple("Point", "x y", defaults=(1,))
s, stack, c, d, o, child = Switch(), Stack(), Config(1), Config(1), Defaults(), Child()
o.a, left, right, table = 2, types.SimpleNamespace(), types.SimpleNamespace(), {"k": 1}
"""
# Each expression, and a change that alters its value.
CHANGES = {
    "1 if s else 0": "s.on = True",
    "len(stack) + (1 if stack else 0)": "stack.items.append(1)",
    "c == d": "d.n = 2",
    "left == right": "left.k = 1",
    "hasattr(right, 'k')": "right.k = 1",
    "table['k']": "table['k'] = 5",
    "o.b": "del o.a; o.b = 50",
    "o.f()": "del o.b; o.f = lambda: 2",
    "1 if P(n) else 0": "del P.spare; P.__bool__ = lambda self: False",
    "1 if Q(n) else 0": "Q.__bases__ = (Other,)",
    "isinstance(P(n), Kind)": "Kind.register(P)",
    "isinstance(child, Twin)": "Twin = make()",
    "Point(n).y": "Point.__new__.__defaults__ = (2,)",
    "Point(n, 0).x": "Point.x = property(lambda self: 9)",
}


@pytest.mark.needs("cpu")
def test_each_change_is_seen():
    kernel = Expressions(OBJECTS, *CHANGES)
    before = kernel.check()
    for expression, change in CHANGES.items():
        kernel.check()  # by the launcher's plan
        kernel.change(change)
        after = kernel.check()
        assert after[expression] != before[expression]
        before = after


@pytest.mark.may_use_64_bits
@pytest.mark.devices(*devices.QUICK)
def test_changes_are_seen_on_a_gpu(gpu_device):
    chosen = [*CHANGES][:3]
    kernel = Expressions(OBJECTS, *chosen)
    before = kernel.check(gpu_device)
    kernel.change("\n".join(map(CHANGES.get, chosen)))
    assert kernel.check(gpu_device) != before


@pytest.mark.needs("cpu")
def test_an_argument_that_hides_its_class_is_not_served_by_the_last_plan():
    module = load(text_of("class P(collections.namedtuple('P', 'a')): scale = 2", ["0"]))
    out, first, second = module.np.zeros(1), module.P(1), module.P(1)
    second.scale = 3

    @lw.kernel
    def scaled(p, out):
        out[0] = p.a * p.scale

    scaled[1](first, out)
    assert out[0] == 2
    with pytest.raises(lw.CompileError, match="p has its own attribute 'scale'"):
        scaled[1](second, out)


@pytest.mark.needs("cpu")
def test_a_kernel_on_numbers_arrays_and_struct_fields_calls_nothing_to_launch(monkeypatch):
    codes, real = [], PlanWriter.step
    monkeypatch.setattr(PlanWriter, "step", lambda s, c, *a: codes.append(c) or real(s, c, *a))
    definitions = "@lw.struct\nclass P:\n a: int\np, K, MODE = P(1), 2, 'a'"
    Expressions(definitions, "p.a", "K if MODE == 'a' else 0", "lw.vec2(n).x").check()
    assert Step.ARRAY in codes and Step.CALL not in codes


EDITED = """
@dataclasses.dataclass(frozen=True, eq=True)
class P:
    a: int = dataclasses.field(default=0, kw_only=False)
    b: int = dataclasses.field(default=0, compare=True)
class Bits(enum.Flag, boundary=enum.KEEP): A = 1
class Shade(enum.Enum): DARK = 0; LIGHT = 1
@lw.struct
class Tile: shade: Shade
class Switch:
    def __len__(self): return len(self.items)
s = Switch(); s.items = []
"""
EXPRESSIONS = ("P(b=n) == P()", "P(n).a", "Bits(n).value", "len(s)", "Tile(0).shade.name == 'DARK'")
EDITS = [
    ("compare=True", "compare=False"),
    ("kw_only=False", "kw_only=True"),
    ("enum.KEEP", "enum.CONFORM"),
    ("DARK = 0; LIGHT = 1", "DARK = 1; LIGHT = 0"),
    ("items = []", "items = [1]"),
]


@pytest.mark.needs("cpu")
def test_an_edit_is_seen_by_the_disk_cache_and_by_a_bundle(tmp_path, use, monkeypatch):
    text = text_of(EDITED, EXPRESSIONS)
    settings = f'{HEAD}\n[tool.lanewise]\ntargets = ["{LEAST}"]\n'
    files = {"pyproject.toml": settings, "src/shop/__init__.py": "", "src/shop/k.py": text}
    project = Project(tmp_path / "project", files)
    project.build()
    module = use(project.package.parent, "shop.k")
    original = Expressions("", *EXPRESSIONS, module=module).check()  # with no compiler

    def reloaded(old, new):
        (project.package / "k.py").write_text(text.replace(old, new))
        monkeypatch.setattr(variants, "_CACHES", weakref.WeakKeyDictionary())
        return Expressions("", *EXPRESSIONS, module=importlib.reload(module))

    for edit in EDITS:
        with pytest.raises(lw.CompileError, match="LANEWISE_JIT is 0"):
            reloaded(*edit).in_kernel()
    monkeypatch.setenv("LANEWISE_JIT", "1")
    (project.package / "lanewise.bundle").unlink()
    monkeypatch.setattr(variants.bundles, "bundle_of", lambda _: None)
    assert reloaded("", "").check() == original  # which fills the disk cache
    for edit in EDITS:
        assert reloaded(*edit).check() != original
