"""Values that merge after branches and around loops."""

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import N, out


@case(lambda d: (d.between(0, 70), out(lw.i64, 2)))
def fibonacci(x, result):
    i = lw.index()
    a, b = 0, 1
    for _ in range(x[i]):
        a, b = b, a + b
    result[0, i], result[1, i] = a, b


@for_types((lw.u8, lw.i64, lw.f32), lambda d, t: (d.any(t, (3, N)), out(t, 3)))
def rotation(x, result):
    i = lw.index()
    a, b, c = x[0, i], x[1, i], x[2, i]
    for k in range(i % 7):
        if (i >> k) & 1:
            a, b, c = b, c, a
        elif k == 2:
            continue
        else:
            a, b = b, a
    result[0, i], result[1, i], result[2, i] = a, b, c


@case(lambda d: (d.between(0, 9), out(lw.i64, 2)))
def previous_round(x, result):
    i = lw.index()
    current, previous = 0, -1
    while True:
        previous = current
        current += 2
        if current > x[i]:
            break
    result[0, i], result[1, i] = previous, current


@case(lambda d: (d.between(0, 9), 5, out(lw.i64, 3)))
def uniform_values_diverge(x, n, result):
    """Every value assigned here is the same for all threads, but which one arrives is not."""
    i = lw.index()
    chosen = n
    if x[i] > 4:
        chosen = n + 1
    last = found = -1
    for k in range(n):
        last = k * n
        if k == x[i]:
            found = n
            break
    result[0, i], result[1, i], result[2, i] = chosen, last, found


@case(lambda d: (d.between(0, 3), d.any(lw.f32, 1200), 3, out(lw.f32, 2)))
def strides_merge(x, table, n, result):
    i = lw.index()
    j = i if x[i] else 2 * i + 1
    result[0, i] = table[j]
    j = i
    for _ in range(n):
        j += i
    result[1, i] = table[j]


@case(lambda d: (d.between(0, 9), out(lw.bool, 2)))
def flags(x, result):
    i = lw.index()
    odd, seen = False, False
    for k in range(x[i]):
        odd = not odd
        seen = seen or k * i % 11 == 5
    result[0, i], result[1, i] = odd, seen


@case(lambda d: (d.between(0, 9), out(lw.i32)))
def set_on_the_paths_that_read_it(x, result):
    i = lw.index()
    if x[i] > 3:
        late = x[i] * 2
    for k in range(3):
        if k:
            result[i] += carried  # noqa: F821 (the round before has set it)
        carried = x[i] + k  # noqa: F841
    if x[i] > 5:
        result[i] += late


@case(lambda d: (d.between(0, 2), d.any(lw.f32), d.any(lw.f32), out(lw.f32), out(lw.f32)))
def arrays_swap(x, a, b, first, second):
    i = lw.index()
    source = a if x[i] else b
    for _ in range(i % 3):
        first, second = second, first
    first[i] = source[i]
