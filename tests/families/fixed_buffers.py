"""Struct fields that hold a fixed number of items."""

from typing import Literal

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import out


@lw.struct
class Polynomial:
    degree: lw.u8
    coefficients: lw.Fixed[lw.f32, Literal[4]]

    def at(self, x):
        total = lw.f32(0)
        for coefficient in reversed(self.coefficients):
            total = total * x + coefficient
        return total


@lw.struct
class Corner:
    x: lw.i16
    y: lw.i32


@lw.struct
class Triangle:
    corners: lw.Fixed[Corner, Literal[3]]


@case(lambda d: (d.between(-2, 2, lw.f32), out(lw.f32, 3)))
def as_values(x, result):
    i = lw.index()
    p = Polynomial(3, (0.1, i, x[i], -1))
    result[0, i] = p.at(x[i])
    result[1, i] = p.coefficients[i % 4]
    result[2, i] = len(p.coefficients)


@case(lambda d: (Polynomial(3, (1, 0.1, -2, 3)), d.between(-2, 2, lw.f32), out(lw.f32)))
def as_an_argument(p, x, result):
    i = lw.index()
    result[i] = p.at(x[i]) + p.coefficients[i % 4]


@case(lambda d: (d.records(lw.dtype(Polynomial)), out(lw.f32)))
def in_an_array(polynomials, result):
    i = lw.index()
    p = polynomials[i]
    result[i] = p.at(0.5) + polynomials[i].coefficients[p.degree % 4]
    if i % 3:
        polynomials[i] = Polynomial(i % 4, p.coefficients[::-1])
    polynomials["coefficients"][i, i % 4] += 1


@case(lambda d: (d.records(lw.dtype(Triangle)), out(lw.i32)))
def of_structs(triangles, result):
    i = lw.index()
    a, b, c = triangles[i].corners
    result[i] = triangles[i].corners[i % 3].y - a.x
    triangles[i] = Triangle((b, c, Corner(i, a.y)))
