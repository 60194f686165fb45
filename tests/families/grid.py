"""Each point of a launch of any rank runs exactly once, and knows where it is."""

import lanewise as lw
from tests.families._registry import case
from tests.harness.data import out


def rank1(visits):
    visits[lw.index()] += lw.index() * 1000 + lw.grid.size()


def rank2(visits):
    a, b = lw.index2()
    visits[a, b] += (a * 100 + b) * 100 + lw.grid.size(0) - 2 * lw.grid.size(1)


def rank3(visits):
    a, b, c = lw.index3()
    visits[a, b, c] += ((a * 100 + b) * 100 + c) * 100 + lw.grid.size(1)


def rank4(visits):
    a, b, c, d = lw.index4()
    visits[a, b, c, d] += (((a * 100 + b) * 100 + c) * 100 + d) * 100 + lw.grid.size(3)


SHAPES = {
    rank1: [(0,), (1,), (7,), (64,), (65,), (5003,)],
    rank2: [(0, 5), (5, 0), (1, 1), (3, 67), (131, 1), (67, 3)],
    rank3: [(2, 3, 67), (7, 5, 2), (3, 0, 3), (131, 1, 1)],
    rank4: [(2, 3, 2, 35), (3, 4, 5, 1), (7, 11, 1, 2)],
}

for _function, _shapes in SHAPES.items():
    for _shape in _shapes:
        # One more element along each axis shows a thread that should not have run.
        _larger = tuple(n + 1 for n in _shape)
        _variant = "x".join(map(str, _shape))
        case(lambda d, s=_larger: (out(lw.i64, shape=s),), _shape, variant=_variant)(_function)


@case(lambda d: (d.any(lw.f32, 1000), out(lw.f32, shape=1000)), 67)
def grid_stride_loop(x, result):
    for k in range(lw.index(), len(x), lw.grid.size()):
        result[k] = x[k]


@case(lambda d: (d.any(lw.i16, (19, 67)), out(lw.i16, shape=(67, 19))), (19, 67))
def transpose(x, result):
    row, column = lw.index2()
    result[column, row] = x[row, column]
