"""Kernels reach other processes, wherever they were defined."""

import pickle
import sys

import numpy as np
import pytest

import lanewise as lw
from tests.interop.support import need, python

CELLS = [
    """from __future__ import annotations
import dataclasses, enum, pickle, typing, cloudpickle, numpy as np, lanewise as lw
class Sign(enum.Enum):
    UP = 1
    DOWN = 2
class Pair(typing.NamedTuple):
    low: lw.f32
    sign: Sign
@lw.struct
class Box:
    side: lw.f32
    def area(self):
        return self.side * self.side * SCALE
@lw.native(cuda="{x} + 1")
def following(x: lw.i32) -> lw.i32:
    return x + 1
SCALE, TABLE = 1, np.arange(3.0)
def helper(x):
    return 0
""",
    """def helper(x):
    return Box(x).area() + following(4) + (Box(x) == Box(1))
""",
    """@lw.kernel
def work(pairs: lw.Array1[Pair], out: lw.Array1[lw.f64]):
    i = lw.index()
    out[i] = helper(pairs[i].low) + (TABLE[i] if pairs[i].sign is Sign.UP else -1)
SCALE = 10
with open("kernels", "wb") as file:
    pickle.dump([pickle.dumps(work), cloudpickle.dumps(work.options(math="exact"))], file)
""",
]
RECEIVER = """
import pickle, numpy as np, lanewise as lw
pairs = np.array([(1, 1), (2, 2), (3, 1), (4, 1)], [("low", "f4"), ("sign", "i8")])
for data in pickle.load(open("kernels", "rb")):
    work, out = pickle.loads(data), np.zeros(4)
    for device in ("cpu", "python"):
        work.options(device=device)[3](pairs, out)
        assert out.tolist() == [16, 44, 97, 0], out
        out[:] = 0
        try:
            work.options(device=device)[4](pairs, out)
        except IndexError as error:
            said = str(error) + "".join(getattr(error, "__notes__", ()))
            print("TABLE" in said and "dynamic-code" not in said)
        out[:] = 0
"""


@pytest.mark.parametrize("home", ["script", "notebook"])
def test_a_kernel_takes_along_its_helpers_structs_and_source(home, tmp_path):
    need("cloudpickle", *["IPython"] * (home == "notebook"))
    text = "".join(CELLS)
    if home == "notebook":
        text = "from IPython import InteractiveShell\n"
        text += f"for cell in {CELLS!r}: InteractiveShell.instance().run_cell(cell).raise_error()"
    (tmp_path / "sender.py").write_text(text)
    python("sender.py", cwd=tmp_path, IPYTHONDIR=str(tmp_path))
    (tmp_path / "sender.py").unlink()
    assert python("-c", RECEIVER, cwd=tmp_path).split() == ["True"] * 4


SCRIPT = """
import pickle, cloudpickle, threading, numpy as np, lanewise as lw
SHARED, LOCK = np.zeros(1), threading.Lock()
@lw.struct
class Box:
    side: lw.f32
    def area(self):
        return self.side * self.side
@lw.kernel
def mark(value):
    SHARED[0] = value
@lw.kernel
def locked():
    LOCK
assert pickle.loads(pickle.dumps(mark)) is mark and pickle.loads(pickle.dumps(locked)) is locked
pickle.loads(pickle.dumps(mark.options(checks=False)))[1](1)
cloudpickle.loads(cloudpickle.dumps(mark))[1](2)
assert SHARED[0] == 1

# This gives the class's own methods the file name that cloudpickle gives to all code.
boxes = cloudpickle.loads(cloudpickle.dumps(np.array([(3,)], lw.dtype(Box))))
boxes = pickle.loads(pickle.dumps(boxes))
def measure(boxes):
    SHARED[0] = boxes[0].area() + (boxes[0] == Box(3))
lw.kernel(measure)[1](boxes)
assert SHARED[0] == 10
pickle.dump(boxes, open("boxes", "wb"))
"""


def test_the_standard_pickle_prefers_a_name_and_cloudpickle_a_copy(tmp_path):
    need("cloudpickle")
    (tmp_path / "script.py").write_text(SCRIPT)
    python("script.py", cwd=tmp_path)
    boxes = pickle.loads((tmp_path / "boxes").read_bytes())
    assert boxes["side"].tolist() == [3]
    with pytest.raises(TypeError, match=r"'a' has elements of the class __main__\.Box, which this"):
        lw.kernel(lambda a: None)[1](boxes)


def adder(step):
    @lw.kernel
    def add(a):
        a[lw.index()] += step

    return add


def test_a_closure():
    need("cloudpickle")
    a = np.zeros(2)
    for step in (1, 20):
        pickle.loads(pickle.dumps(adder(step)))[2](a)
    assert a.tolist() == [21, 21]


def test_another_version_of_python_is_refused(monkeypatch):
    need("cloudpickle")
    data = pickle.dumps(adder(1))
    monkeypatch.setattr("importlib.util.MAGIC_NUMBER", b"next")
    with pytest.raises(pickle.UnpicklingError, match="Use one version for both"):
        pickle.loads(data)


def test_without_cloudpickle(monkeypatch):
    monkeypatch.delattr("lanewise.launch.pickled_kernels", raising=False)
    monkeypatch.setitem(sys.modules, "lanewise.launch.pickled_kernels", None)
    with pytest.raises(pickle.PicklingError, match="pip install cloudpickle"):
        pickle.dumps(adder(1))
