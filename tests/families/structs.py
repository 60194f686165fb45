"""Structs, named tuples and frozen dataclasses, as values, as arguments and in arrays."""

import dataclasses
from typing import Generic, NamedTuple, TypeVar

import numpy as np

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import N, out

T = TypeVar("T")


@lw.struct
class Vector:
    x: lw.f32
    y: lw.f32 = 0.5

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, scale):
        return Vector(self.x * scale, self.y * scale)

    def __rmul__(self, scale):
        return self * scale

    def __neg__(self):
        return Vector(-self.x, -self.y)

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y

    def __lt__(self, other):
        return self.square < other.square

    def __getitem__(self, k):
        return self.y if k else self.x

    def __abs__(self):
        return np.sqrt(self.square)

    def __bool__(self):
        return bool(self.x > 0)

    @property
    def square(self):
        return self @ self

    @classmethod
    def diagonal(cls, value):
        return cls(value, value)

    @staticmethod
    def axes():
        return 2


@lw.struct
class Particle:
    alive: lw.bool
    position: Vector
    mass: lw.f64
    kind: lw.u8


class Shape:
    SIDES = 0

    def cost(self):
        return self.area() * 2 + self.SIDES


@lw.struct
class Square(Shape):
    SIDES = 4
    side: lw.f32

    def area(self):
        return self.side * self.side


@lw.struct
class Box(Square):
    depth: lw.f32

    def area(self):
        return super().area() * 2 + 4 * self.side * self.depth


@lw.struct
class Pair(Generic[T]):
    first: T
    second: T


class Hit(NamedTuple):
    distance: float
    item: int = -1

    def closer(self, other):
        return self if self.distance <= other.distance else other


@dataclasses.dataclass(frozen=True)
class Interval:
    low: float
    high: float

    def clamp(self, x):
        return min(max(x, self.low), self.high)


@lw.struct
class Columns:
    x: lw.Array1[lw.f32]
    y: lw.Array1[lw.f32]
    shift: Vector


PARTICLE = lw.dtype(Particle)
PACKED = np.dtype([("tag", "u1"), ("value", "f8"), ("count", "i2")])
SPARSE = np.dtype(
    {"names": ["tag", "value", "count"], "formats": ["u1", "f8", "i2"], "offsets": [19, 8, 2]}
)


def _floats(data):
    return data.between(-9, 9, lw.f32)


@case(lambda d: (_floats(d), _floats(d), out(lw.f32, 7)))
def methods_and_operators(x, y, result):
    i = lw.index()
    a, b = Vector(x[i], y[i]), Vector(x=i)
    c = -a + b * 2 + x[i] * Vector.diagonal(0.1)
    c += a
    result[0, i], result[1, i] = c.x, c[i % Vector.axes()]
    result[2, i], result[3, i] = a @ c, abs(c)
    result[4, i] = (a if a < c else c).square
    result[5, i] = 1 if a else 2
    result[6, i] = a == Vector(x[i], y[i - i % 2])


@case(lambda d: (d.between(0, 9, lw.f64), out(lw.f64, 3)))
def fields_are_converted(x, result):
    i = lw.index()
    p = Particle(i % 3, Vector(x[i], i), lw.f32(x[i]), x[i])
    result[0, i], result[1, i] = p.position.x, p.mass
    result[2, i] = int(p.kind) + int(p.alive)


@case(lambda d: (_floats(d), out(lw.f32, 2)))
def inherited_methods(x, result):
    i = lw.index()
    result[0, i] = Square(x[i]).cost()
    result[1, i] = Box(x[i], 2).cost()


@case(lambda d: (_floats(d), d.any(lw.i64), out(lw.f32), out(lw.i64)))
def generic(x, y, real, whole):
    i = lw.index()
    nested = Pair(Pair(x[i], x[0]), Pair(x[1], x[i]))
    real[i] = nested.first.first - nested.second.first
    whole[i] = Pair(y[i], y[0]).first


@case(lambda d: (d.between(0, 9, lw.f32, (5, N)), out(lw.f32), out(lw.i32)))
def carried_by_a_loop(distances, nearest, item):
    i = lw.index()
    best = Hit(lw.f32(4))
    for k in range(i % 6):
        best = best.closer(Hit(distances[k, i], k))
    nearest[i], item[i] = best


@case(lambda d: (_floats(d), out(lw.f32, 4)))
def replaced(x, result):
    i = lw.index()
    v = Vector(x[i], 1)
    w = lw.replace(v, y=0.1) if i % 2 else v
    result[0, i], result[1, i] = v.y, w.y
    result[2, i] = Hit(x[i])._replace(item=i)[1]
    result[3, i] = dataclasses.replace(Interval(x[0], x[0]), high=x[i]).clamp(x[1])


@case(
    lambda d: (
        Particle(True, Vector(1, 2), 0.1, 7),
        lw.u8(3),
        Hit(lw.f32(1.5), 4),
        Interval(lw.f32(-1), lw.f32(2)),
        _floats(d),
        out(lw.f64, 3),
    )
)
def as_arguments(p, after_padding, hit, interval, x, result):
    i = lw.index()
    result[0, i] = p.position.y * x[i] + p.mass + p.kind + after_padding
    result[1, i] = hit.distance * hit.item
    result[2, i] = interval.clamp(x[i])


@case(lambda d: (Columns(_floats(d), out(lw.f32), Vector(3, 4)),))
def holding_arrays(columns):
    i = lw.index()
    columns.y[i] = columns.x[i] * columns.shift.x + columns.shift.y


@case(lambda d: (d.records(PARTICLE), d.permutation(), d.records(PARTICLE)))
def array_of_structs(particles, order, moved):
    i = lw.index()
    p = particles[order[i]]
    if p.alive:
        moved[i] = lw.replace(p, position=p.position * 0.5, mass=p.position.square)
    elif p.kind > 4:
        moved[i] = particles[i]


@case(lambda d: (d.records(PARTICLE),))
def field_stores(particles):
    i = lw.index()
    particles[i].mass *= 0.1
    if particles[i].alive:
        particles[i].position = Vector(i)
    particles[i].position.y += 1
    particles["kind"][i] = i % 200
    particles["position"]["x"][i] -= particles[i].position.y


@case(lambda d: (d.records(PACKED), d.records(PACKED)), variant="packed")
@case(lambda d: (d.records(SPARSE), d.records(SPARSE)[::-1]), variant="offsets")
def plain_records(records, copies):
    i = lw.index()
    records[i].value += int(records[i].tag) * int(records[i].count)
    records[i].count = -i
    copies[i] = records[i]


@case(lambda d: (out(lw.i64, 4),))
def layout(result):
    i = lw.index()
    result[0, i], result[1, i] = lw.sizeof(Particle), lw.sizeof(lw.i16)
    result[2, i], result[3, i] = lw.offsetof(Particle, "mass"), lw.offsetof(PACKED, "count")
