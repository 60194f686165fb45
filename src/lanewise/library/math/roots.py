"""The cube root and the Euclidean norm."""

import numpy as np

from lanewise.language.bits import fma
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, constants, polynomial
from lanewise.library.math.exponential import scale_normal
from lanewise.library.math.logarithm import split


def cbrt(x: Real) -> Real:
    c = constants(x)
    m, e = split(abs(x))
    rounded = fma(e - 1.0, 1.0 / 3.0, c.ROUNDER)  # holds floor(e / 3)
    left = fma(rounded - c.ROUNDER, -3.0, e)
    cube, root = (2.0 * m, c.CBRT_2) if left == 1 else (m, c.ONE)
    cube, root = (4.0 * m, c.CBRT_4) if left == 2 else (cube, root)
    root *= polynomial(m - 1.0, c.CBRT)
    # One Newton step on an exact residual, so that perfect cubes have exact roots.
    square = root * root
    residual = fma(fma(root, root, -square), root, fma(square, root, -cube))
    root -= residual / (3.0 * square)
    return np.copysign(scale_normal(root, rounded), x) if abs(e) < c.INF else x


def hypot(x: Real, y: Real) -> Real:
    c = constants(x)
    small, large = (abs(x), abs(y)) if abs(x) < abs(y) else (abs(y), abs(x))
    up, down = c.SQUARE_SCALE, 1.0 / c.SQUARE_SCALE
    inward, outward = (down, up) if large > c.SQUARE_MAX else (c.ONE, c.ONE)
    inward, outward = (up, down) if large < c.SQUARE_MIN else (inward, outward)
    a, b = large * inward, small * inward
    result = np.sqrt(fma(a, a, b * b)) * outward
    return c.INF if (large == c.INF) | (small == c.INF) else result
