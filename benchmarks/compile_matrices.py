"""Compile time against a matrix's size, from the source to machine code."""

import time
from collections.abc import Callable

import numpy as np

import lanewise as lw
from harness.processes import print_table

SIZES = (4, 6, 12)


def cube(a, _v, out):
    m = a[lw.index()]
    out[lw.index()] = m @ m @ m


def solve(a, v, out):
    i = lw.index()
    out[i, 0] = np.linalg.solve(a[i], v[i])


def kalman_step(a, v, out):
    i, half = lw.index(), a.shape[1] // 2
    move, noise, observe = a[0], a[1], a[2, :half]
    x, p = move @ v[i], move @ out[i] @ move.T + noise
    gain = p @ observe.T @ np.linalg.inv(observe @ p @ observe.T + noise[:half, :half])
    v[i] = x + gain @ (a[i, 0, :half] - observe @ x)
    out[i] = (np.eye(len(x)) - gain @ observe) @ p


@lw.struct
class ByRows:
    rows: tuple

    def __matmul__(self, other):
        columns = tuple(zip(*other.rows, strict=True))
        return ByRows(
            tuple(
                tuple(sum(x * y for x, y in zip(row, column, strict=True)) for column in columns)
                for row in self.rows
            )
        )


@lw.struct
class ByIndices:
    rows: tuple

    def __matmul__(self, other):
        a, b, n = self.rows, other.rows, len(self.rows)
        return ByIndices(
            tuple(
                tuple(sum(a[i][k] * b[k][j] for k in range(n)) for j in range(n)) for i in range(n)
            )
        )


def on_tuples(cls: type, n: int, *, moves: bool) -> Callable:
    """`m @ m @ m`. If it `moves`, each entry is loaded and stored by a line of its own."""

    def kernel(a, v, out):
        t = lw.index()
        x = v[t, 0]
        m = cls(
            tuple(
                tuple(a[t, i, j] if moves else x + i / (j + 1) for j in range(n)) for i in range(n)
            )
        )
        product = m @ m @ m
        if moves:
            out[t] = product.rows
        else:
            out[t, 0, 0] = sum(sum(row) for row in product.rows)

    return kernel


def seconds(function: Callable, n: int) -> float:
    arguments = np.zeros((99, n, n)), np.zeros((99, n)), np.zeros((99, n, n))
    start = time.process_time()
    assert lw.kernel(function).compile(*arguments).binary
    return time.process_time() - start


def main() -> None:
    seconds(kalman_step, 2)  # imports the compiler and its library
    kernels = {f.__name__: lambda _, f=f: f for f in (cube, solve, kalman_step)}
    for cls in (ByRows, ByIndices):
        kernels[f"tuples, {cls.__name__}"] = lambda n, cls=cls: on_tuples(cls, n, moves=False)
        kernels[f"moved, {cls.__name__}"] = lambda n, cls=cls: on_tuples(cls, n, moves=True)
    rows = [
        [name, *(f"{seconds(make(n), n):.2f}" for n in SIZES)] for name, make in kernels.items()
    ]
    print_table([["kernel", *(f"{n} by {n}, s" for n in SIZES)], *rows])


if __name__ == "__main__":
    main()
