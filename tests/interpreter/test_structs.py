import enum
from typing import Literal

import numpy as np
import pytest

import lanewise as lw
from tests.interpreter.support import kernel


class Kind(enum.Enum):
    DUST = 0
    STAR = 5


@lw.struct
class Point:
    x: lw.f32
    y: lw.f32

    def total(self):
        return self.x + self.y

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)


@lw.struct
class Body:
    tag: lw.u8
    pos: Point
    kind: Kind
    buf: lw.Fixed[lw.i16, Literal[3]]


PACKED = np.dtype([("tag", "u1"), ("value", "f8"), ("grid", "i4", (2, 2))])


def bodies(n):
    return np.zeros(n, lw.dtype(Body))


def test_a_loaded_struct_is_a_copy_of_its_class():
    seen = []

    @kernel
    def swap(a):
        before = a[0]
        a[0] = Body(1, Point(2, 3), Kind.STAR, (4, 5, 6))
        seen.extend([before, a[0], a[0].pos.total(), a[0].buf, a[0].buf[1:], a[0].kind])

    a = bodies(1)
    swap[1](a)
    empty, full = Body(0, Point(0, 0), Kind.DUST, (0, 0, 0)), Body(1, Point(2, 3), 5, (4, 5, 6))
    assert seen == [empty, full, 5, (4, 5, 6), (5, 6), Kind.STAR]
    assert a["kind"][0] == 5
    assert a["buf"].tolist() == [[4, 5, 6]]


def test_stores_through_fields():
    @kernel
    def edit(a):
        i = lw.index()
        a[i].tag = np.int32(256 + i)
        a[i].pos.x += 1.5
        a[i].pos += Point(i, 2)
        a[i]["pos"].y *= 2
        a[i].buf[i] = 7
        a[i].buf[-1] += 1
        a["kind"][i] = Kind.STAR

    a = bodies(2)
    edit[2](a)
    assert a["tag"].tolist() == [0, 1]
    assert a["pos"].tolist() == [(1.5, 4), (2.5, 4)]
    assert a["buf"].tolist() == [[7, 0, 1], [0, 7, 1]]
    assert a["kind"].tolist() == [5, 5]


@pytest.mark.parametrize("dtype", [lw.dtype(Body), PACKED])
def test_a_store_that_the_source_does_not_show_is_refused(dtype):
    @kernel
    def edit(a):
        p = a[0]
        setattr(p, "tag", 1)  # noqa: B010

    a = np.zeros(1, dtype)
    with pytest.raises(AttributeError):
        edit[1](a)
    assert a["tag"][0] == 0


def test_plain_structured_elements():
    @kernel
    def edit(a, out):
        i = lw.index()
        a[i].grid[1, 0] = 9
        a[i].grid[0][1] = 4
        record = a[i]
        a[i]["value"] = 100
        out[i] = (record["tag"] + 1, record.value * 2, record.grid)

    a, out = np.zeros(2, PACKED), np.zeros(2, PACKED)
    a["value"] = [1.5, 2.5]
    edit[2](a, out)
    assert out["tag"].tolist() == [1, 1]
    assert out["value"].tolist() == [3, 5]
    assert out["grid"].tolist() == [[[0, 4], [9, 0]]] * 2


def test_an_element_passed_as_an_argument_is_a_struct():
    @kernel
    def total(body, out):
        out[0] = body.pos.total()

    a, out = bodies(1), np.zeros(1)
    a["pos"] = (1, 2)
    total[1](a[0], out)
    assert out[0] == 3


def test_a_tuple_field_is_stored_by_position():
    @kernel
    def edit(a):
        a[0][1] = a[0][0] + 2

    a = np.ones(1, lw.dtype(tuple[lw.i32, lw.f32]))
    edit[1](a)
    assert a.tolist() == [(1, 3)]


def test_a_fixed_buffer_has_the_rules_of_an_array():
    @kernel
    def read(a, k):
        a[0].tag = a[0].buf[k]

    for k in (-1, 3):
        with pytest.raises(IndexError, match=f"index {k} is out of bounds"):
            read[1](bodies(1), k)


def test_storing_another_kind_of_struct_is_refused():
    @kernel
    def put(a):
        a[0] = Point(1, 2)

    with pytest.raises(TypeError, match="cannot store a Point"):
        put[1](bodies(1))


def test_vectors_load_from_and_store_to_rows():
    @kernel
    def scale(a):
        i = lw.index()
        a[i] = lw.vec3(a[i]) * 2.0

    a = np.arange(6, dtype=np.float32).reshape(2, 3)
    expected = a * 2
    scale[2](a)
    np.testing.assert_array_equal(a, expected)


def test_fields_that_are_never_read_do_not_race():
    @kernel
    def pull(a):
        i = lw.index()
        for other in a:
            a[i].pos.y += other.pos.x
        for j in range(len(a)):
            p = a[j]
            a[i].pos.y += p.pos.x + a[j].tag

    a = bodies(3)
    a["pos"]["x"] = [1, 2, 4]
    pull[3](a)
    assert a["pos"]["y"].tolist() == [14] * 3


def test_a_field_that_is_read_races():
    @kernel
    def pull(a):
        p = a[0]
        a[lw.index()].pos.y = p.pos.total() + 1

    with pytest.raises(lw.RaceError, match=r"a\[0\]"):
        pull[2](bodies(2))
