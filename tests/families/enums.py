"""Enums and flags."""

import enum

import numpy as np

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import N, out


class Material(enum.Enum):
    MATTE = 1
    METAL = 2
    GLASS = 5

    def shines(self):
        return self is not Material.MATTE


class Level(enum.IntEnum):
    LOW = -1
    MIDDLE = 0
    HIGH = 7


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2
    RUN = 4


@lw.struct
class Surface:
    material: Material
    weight: lw.f32


def classify(x):
    if x < 3:
        return Material.MATTE
    return Material.METAL if x < 6 else Material.GLASS


@case(lambda d: (d.between(0, 9), Material.METAL, out(lw.i32, 4)))
def members(x, wanted, result):
    i = lw.index()
    material = classify(x[i])
    result[0, i] = material.value
    result[1, i] = material == wanted
    result[2, i] = material.shines()
    match material:
        case Material.MATTE:
            result[3, i] = 10
        case Material.METAL | Material.GLASS if i % 2:
            result[3, i] = 20


@case(lambda d: (d.between(-2, 9), Level.HIGH, out(lw.i64, 4)))
def int_enum(x, top, result):
    i = lw.index()
    level = Level.LOW if x[i] < 2 else top
    result[0, i] = level
    result[1, i] = level * i + Level.HIGH
    result[2, i] = x[i] == Level.HIGH
    result[3, i] = level > Level.MIDDLE


@case(lambda d: (d.between(0, 8), Access.READ | Access.RUN, out(lw.i32, 5)))
def flags(x, allowed, result):
    i = lw.index()
    access = Access(int(x[i]))
    result[0, i] = access & allowed
    result[1, i] = Access.WRITE in access
    result[2, i] = ~access
    if access & Access.RUN:
        access ^= Access.WRITE
    result[3, i] = access | Access.READ
    result[4, i] = not access


def _surfaces(data):
    surfaces = data.records(lw.dtype(Surface))
    surfaces["material"] = data.rng.choice([member.value for member in Material], N)
    return surfaces, np.roll(surfaces["material"], 1).astype(lw.i32)


@case(_surfaces)
def in_structs(surfaces, codes):
    i = lw.index()
    if surfaces[i].material is Material.GLASS:
        surfaces[i] = Surface(Material(int(codes[i])), -1)
