"""Instances of a jitclass, made by a thread or by Python, against Numba itself."""

import re

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.support import agree, floats, integers, launch

numba = pytest.importorskip("numba")
jitclass = pytest.importorskip("numba.experimental").jitclass
pytestmark = pytest.mark.needs("cpu")


@jitclass([("data", numba.float64[:]), ("small", numba.int8), ("single", numba.float32)])
class Tally:
    count: int

    def __init__(self, data, single):
        self.data, self.single = data, single

    def add(self, x):
        self.small += x * 40
        self.count += 1
        self.data[-self.count] = x

    @property
    def level(self):
        return self.small

    @level.setter
    def level(self, value):  # Numba converts it to the getter's type
        self.single = value

    @staticmethod
    def halved(x):
        return x * 0.5

    def __getitem__(self, k):
        return self.data[k] * self.single

    def __len__(self):
        return np.uint8(self.count)

    def __lt__(self, other):
        return self.small < other.small


@numba.njit
def tallied(a, b):
    tally, other = Tally(a, 0.1), Tally(a, 2.0)
    for x in b:
        if x > 0:
            tally.add(x)
    other.level = 300
    other.count = 2.5
    square = tally.single * tally.single
    return tally.level, tally.halved(square), other[-1] + -len(other), tally < other, bool(tally)


@pytest.mark.devices("cpu", "cuda-shim")
def test_fields_keep_their_types_in_a_numba_function(device):
    agree(device, tallied, floats(9, 4), integers(9, 4))


@jitclass([("values", numba.float64[:]), ("gain", numba.float32)])
class Table:
    def __init__(self, values, gain):
        self.values, self.gain = values, gain

    def put(self, k, row):
        self.values[k] = row[-1] * (self.gain * self.gain)


@pytest.mark.devices("cpu", "python")
def test_a_kernel_gets_pythons_numbers_from_an_instance(device):
    def gains(values, row):
        table = Table(values, gain=1)
        table.gain += row[0]
        table.put(-1, row)
        return table.gain * np.float16(3), table.gain

    agree(device, gains, floats(5, 3), floats(5, 2))


@pytest.mark.devices("cpu", "python")
def test_each_launch_reads_an_instance_that_python_made(device):
    rows, captured = floats(4, 2), Table(np.zeros(4), 0.1)

    @lw.kernel(device=device)
    def fill(passed, rows):
        i = lw.index()
        passed.put(i, rows[i])
        captured.values[i] = captured.gain

    for gain in (0.3, 0.7, 1.1):
        ours, theirs = Table(np.zeros(4), gain), Table(np.zeros(4), gain)
        captured.gain, captured.values = gain, np.zeros(4)
        fill[4](ours, rows)
        for i, row in enumerate(rows):
            theirs.put(i, row)
        assert ours.values.tolist() == theirs.values.tolist()
        assert captured.values.tolist() == [theirs.gain] * 4


@jitclass([("table", Table.class_type.instance_type)])
class Holder:
    def __init__(self, table):
        self.table = table


def test_a_field_may_hold_another_instance():
    holder = Holder(Table(np.zeros(1), 0.1))
    agree("cpu", lambda a: holder.table.gain + Holder(Table(a, a[0])).table.gain, floats(3, 2))


@jitclass([("data", numba.float64[:]), ("items", numba.types.List(numba.float64))])
class Odd:
    def __init__(self, a):
        if a[0] > 0:
            self.data = a

    def __bool__(self):
        return 2

    def __call__(self):
        return 1

    def __le__(self, other):
        return True

    def __radd__(self, other):
        return 1


def assigns(name, value):
    return lambda a: setattr(Odd(a), name, value)


def changes_a_field(a, table):
    table.gain = a[0]


REFUSED = {
    "Odd.data may be read before it is assigned": lambda a: Odd(a).data,
    "Odd.items has the type list(float64)": lambda a: Odd(a).items,
    "a Odd has no field 'date'": assigns("date", 1),
    "to float64[:], the type of Odd.data": assigns("data", 1),
    "__bool__() should return a bool": lambda a: bool(Odd(a)),
    "Numba does not call Odd.__call__": lambda a: Odd(a)(),
    "Numba does not call Odd.__radd__": numba.njit(lambda a: 1 + Odd(a)),
    "needs a jitclass with __ge__ on its left": numba.njit(lambda a: Odd(a) >= Odd(a)),
    "cannot tell the class of a Odd": lambda a: type(Odd(a)),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_could_differ_from_numba_is_refused(words):
    with pytest.raises(lw.CompileError, match=re.escape(words)):
        launch("cpu", REFUSED[words], floats(2, 2))


def test_a_field_of_an_instance_that_python_made_cannot_be_assigned():
    table = Table(np.zeros(4), 0.1)
    with pytest.raises(lw.CompileError, match="objects that the kernel has made"):
        launch("cpu", lambda a: changes_a_field(a, table), floats(2, 2))
