"""Every kind of value in every kind of place: each compiles, or is refused in the user's terms."""

import importlib.util
import sys

import numpy as np
import pytest

import lanewise as lw
from lanewise.backends.cpu import llvm


def listed(text):
    return [item.strip() for item in text.split(";")]


VALUES = listed("""
x ; x[i] ; i ; (2.5) ; None ; "s" ; (1,2) ; () ; P(1,2) ; E.A ; (lambda: 1) ; math ; lw.f32 ;
range(3) ; (1j) ; True ; m ; s ; s[i] ; (2**70) ; lw.vec3(1.,2.,3.) ; slice(1,2) ; zip(x,x) ;
lw.f16(x[i]) ; [1,i] ; (x[:2]>0)
""")
PLACES = listed("""
-$ ; ~$ ; not $ ; abs($) ; len($) ; int($) ; bool($) ; complex($) ; $[0] ; $[i] ; $[:1] ; $["a"]
; $.real ; $.T ; $() ; x[$] ; x[$:] ; m[0,$] ; (1,2)[$] ; range($) ; sum($) ; min($) ; min($,1)
; tuple($) ; round($) ; round(2.5,$) ; math.sqrt($) ; np.sqrt($) ; math.floor($) ;
np.minimum($,1) ; np.clip($,0,1) ; lw.cast($,lw.i8) ; lw.cast(1,$) ; lw.bitcast($,lw.i64) ;
lw.local($,lw.f32) ; lw.local(2,$) ; lw.clz($) ; lw.fma($,1,1) ; print($) ; x.reshape($) ;
x.view($) ; isinstance(1,$) ; isinstance($,int) ; 1 in $ ; $ in (1,2) ; $ == 1 ; $ < $ ; $ == $
; $ is $ ; $ + $ ; $ * 2 ; $ ** 2 ; 2 ** $ ; $ // 2 ; $ if i else 0 ; $ or 1 ; P($,1) ; E($) ;
lw.vec3($) ; lw.replace($,a=1) ; lw.sizeof($) ; lw.atomic.add(x,0,$) ; lw.atomic.add($,0,1) ;
lw.atomic.add(x,$,1) ; lw.atomic.update(x,0,$) ; lw.warp.shuffle($,1) ; lw.group.reduce($,max) ;
lw.group.reduce(i,$) ; lw.group.scan(i,max,True,$) ; lw.group.broadcast($,0) ;
lw.group.shared($,lw.f32) ; lw.warp.match_any($) ; lw.random.uniform($,i) ; lw.grid.size($) ;
divmod($,2) ; type($) ; math.isclose($,1) ; enumerate(x,$) ; np.finfo($) ; math.ldexp($,1) ;
math.gcd($,2) ; x[i] = $ ; m[0] = $ ; s[i] = $ ; s[i].a = $ ; a, b = $ ; for r in $: pass ;
assert $, $ ; raise $ ; raise ValueError($) ; x[i] += $ ; while $: break ; np.zeros($) ;
np.array($) ; np.sum($) ; x[:2].max($) ; np.dot($,$) ; x[:2] += $ ; x[$] = 1
""")
HEADER = """
import enum, math
import numpy as np
import lanewise as lw
@lw.struct
class P:
    a: lw.f32
    b: int
class E(enum.Enum):
    A = 1
"""


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("place", PLACES)
def test_no_value_breaks_the_compiler(place, tmp_path, monkeypatch):
    """Under LANEWISE_VERIFY a fault in the compiler is its own exception, not a CompileError."""
    monkeypatch.setenv("LANEWISE_VERIFY", "1")
    monkeypatch.setattr(
        llvm, "compile_object", lambda text, *_: llvm.binding.parse_assembly(text).verify()
    )
    kernels = [
        f"def k{k}(x, m, s):\n    i = lw.index()\n    {place.replace('$', value)}"
        for k, value in enumerate(VALUES)
    ]
    path = tmp_path / "nonsense.py"
    path.write_text("\n".join([HEADER, *kernels]))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, path.stem, module)
    spec.loader.exec_module(module)
    arguments = np.zeros(8, lw.f32), np.zeros((8, 8)), np.zeros(8, lw.dtype(module.P))
    for k in range(len(VALUES)):
        try:
            lw.kernel(getattr(module, f"k{k}"), group=4).compile(*arguments)
        except lw.CompileError as error:
            assert f"in k{k}" in str(error)
