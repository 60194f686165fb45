"""NumPy works on the device's views, and what it reads and writes is still traced."""

import array
import copy
import itertools
import pickle

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.support import agree, floats, integers
from tests.harness import oracle
from tests.interpreter.support import gather, grouped, kernel, line_of
from tests.language.support import Snippet, row_id


def test_operators_ufuncs_functions_and_methods_are_numpys():
    def function(m, v, k):
        z = m + 1j * v
        u, s, _ = np.linalg.svd(m)
        return (
            *(2 - m, m**2, -m @ v, v[:, None] > m, divmod(k, 3)[1], ~k, np.float32(2) * v),
            *(np.ones(3) / v, np.hypot(m, v), np.add.reduce(m), np.multiply.outer(v, k)),
            *(z.real, z.imag, abs(z), m.astype(np.float32), m.T.ravel(), m.flat[4], m.mT),
            *(m.sum(axis=0, keepdims=True), np.median(m), v.argsort(), np.unique(k), m.trace()),
            *(np.concatenate([v, m[0]]), np.array([v, v]), np.where(m > 0, m, v), np.diag(m)),
            *(u, s, np.linalg.solve(m, v), np.linalg.eigh(m + m.T).eigenvalues, v[0] in m),
            *(m[m > 0], m[k % 3], m[[0, -1], 1:], m[1, k % 3], v[np.array(1)], m[..., v > 0]),
            np.array([x * j for x, j in itertools.product(v, range(2))]),
            np.array([m[index] for index in np.ndindex(m.shape)]),
        )

    agree("python", function, floats(3, 3, 3), floats(3, 3), integers(3, 5))


def test_every_way_to_store_reaches_the_array():
    def function(m, v, k, z):
        m[0] = v
        m[:, 1:] = m[:, :-1]
        m[1:] += m[:-1]
        m[m > 1] = 0
        m[[2, 0]] -= v
        m[k[:2] % 3, 1] = (1, 2)
        m[...] = m.T
        np.multiply(v, 2, out=m[2], where=v > 0)
        np.clip(m, -1, 2, m)
        np.cumsum(v, out=v)
        np.add.at(v, [0, 0, 2], 1)
        np.fill_diagonal(m, 7)
        np.copyto(m, v, where=m < 0)
        np.asarray(v)[0] += 1
        np.swapaxes(m, 0, 1)[0, 1] = 5
        m.ravel()[5] = 6
        m.T.reshape(-1)[0] = 8  # into a copy
        m.T.flat[1] += m.flat[-1]
        m.flat[::4] = v[:2]
        k[1:].sort()
        k[:1].fill(3)
        k[3:] = v[:2] * 9
        z.real += v
        z.imag[0] = 4
        own = lw.local((int(k[0]), 3), lw.f32)
        own += v
        own[0, 0] = np.array(2.5)
        return own

    agree("python", function, floats(3, 3, 3), floats(3, 3), integers(3, 5), floats(3, 3) * 1j)


def test_np_asarray_gives_pythons_buffers_numpys_meaning():
    @kernel
    def double(a, out):
        out[0] = np.asarray(a)[0] * 2
        out[1] = (np.asarray(a) + 0)[0] * 2
        out[2] = a[0] * 2

    out = np.zeros(3, int)
    double[1](array.array("B", [200]), out)
    assert out.tolist() == [144, 144, 400]


def prepared(body):
    arguments = {"grid": floats(3, 4), "own": floats(6, 4), "out": np.zeros((6, 4))}
    definitions = """
    def values(row):
        for x in row:
            yield x
    """
    return Snippet("j, row = i % 3, own[i]\n" + body, arguments, definitions)


SOUND = [
    "grid[j] += row",
    "grid[j] += 2 * row + own[i]",
    "grid[j, 1:] *= 2",
    "cell = grid[j]\ncell -= row",
    "grid[j] = np.maximum(grid[j], row)",
    "grid[j] = np.where(row > 0, grid[j], row)",
    "np.add(grid[j], row, out=grid[j])",
    "np.add.at(grid[j], [0, 0, 1], 1.0)",
    "grid[j][row > 0] += 1",
    "grid[[j, 0, j]] += row",
    "out[i] = np.einsum('jk,k->k', grid, row)",
    "for k in range(3):\n    grid[k] += row",
    "grid += row",
    "for k, x in enumerate(values(grid[j])):\n    grid[j, k] = x + 1",
    "t = np.zeros(1)\nt[0] = grid[j, 0]\ngrid[j, 0] = t[0] + 1",
    # Threads use different elements of one array.
    "np.add(out, 1, out=out, where=np.arange(6)[:, None] == i)",
    "out[[i], 1:] = row[1:]",
    "out[i] = np.take(own, [i], axis=0)\nrow[:] = 0",
    "np.put(out, [4 * i], 1)\nout[i, 1] = out[i, 0]",
    "out[i] = np.zeros_like(own)[0] + np.shape(own)[0] + np.transpose(own)[:, i]\nrow[:] = 0",
    "out[i] = np.asarray(own)[i]\nrow.sort()",
    "out[i] = np.trace(grid)\ngrid[0, 1] += 1",
    "grid[j].fill(1)",
]


@pytest.mark.parametrize("body", SOUND, ids=row_id)
def test_updates_of_rows_and_separate_elements_are_no_races(body):
    actual, expected = prepared(body), prepared(body)
    actual.launch("python", 6)
    oracle.run(expected.function, 6, *expected.arguments.values())
    oracle.assert_same([*actual.arguments.values()], [*expected.arguments.values()], "argument")


RACES = [
    "grid[j] = row  # here",
    "grid[j] += row\nout[i] = grid[j] * 2  # here",
    "grid[j] += row\nout[i] = np.array(grid[j])  # here",
    "grid[j] += row\nout[i, 0] = math.fsum(np.vectorize(abs)(grid[j]))  # here",
    "grid[j] += row\nout[i] = [x for x in grid[j]]  # here",
    "grid[j] += grid[(j + 1) % 3]  # here",
    "grid[j] -= grid[j].mean()  # here",
    "grid[j] = grid[j] @ np.ones((4, 4))  # here",
    "grid[j].sort()  # here",
    "grid[j].fill(i)  # here",
    "np.negative(row, out=grid[j])  # here",
    "np.cumsum(row, 0, None, grid[j])  # here",
    "grid[grid < 9] = i  # here",
    "np.asarray(grid)[j, 0] = i  # here",
    "np.ravel(grid)[0] = i  # here",
    "grid.T.flat[1] = i  # here",
    "out[i] = own[[0], :]  # here\nrow[0] = 1",
    "out[i] = np.linalg.norm(own)  # here\nrow[0] = 1",
    "out[i] = np.stack([row, own[0]])[1]  # here\nrow[0] = 1",
]


@pytest.mark.parametrize("body", RACES, ids=row_id)
def test_a_race_on_whole_arrays_names_the_users_line(body):
    snippet = prepared(body)
    with pytest.raises(lw.RaceError, match=r"data race on (grid|own)\[") as caught:
        snippet.launch("python", 6)
    assert snippet.is_named_in(str(caught.value))


@pytest.mark.parametrize(
    ("body", "error", "text"),
    [
        ("np.zeros(3)[i - 1]", IndexError, "count from the end"),
        ("np.linspace(0, 1, 3)[i - 1]", IndexError, "count from the end"),
        ("(row * 2)[i - 1]", IndexError, "count from the end"),
        ("np.linalg.qr(grid)[0][i - 1]", IndexError, "count from the end"),
        ("grid[[0], i - 1]", IndexError, "count from the end"),
        ("row[np.array([0, -5])]", IndexError, "index -5 is out of bounds for axis 0 with size 4"),
        ("grid[0, [4]] = 1", IndexError, "index 4 is out of bounds for axis 1"),
        ("grid[row > 0]", IndexError, r"a mask of shape \(4,\)"),
        ("grid[row]", IndexError, "integers or bools"),
        ("grid[:] = own", ValueError, "could not broadcast"),
        ("np.zeros(3, np.uint8)[:] = 300", OverflowError, "300 does not fit"),
        ("np.broadcast_to(row, (2, 4))[0, 0] = 1", ValueError, "this view is read-only"),
        ("grid.T.flat[12] = 1", IndexError, "index 12 is out of bounds"),
    ],
    ids=row_id,
)
def test_bad_accesses_are_errors_in_any_array(body, error, text):
    with pytest.raises(error, match=f"(?s){text}.*thread 0"):
        prepared(body).launch("python", 1)


def test_a_read_only_array_is_not_changed_in_place():
    @kernel
    def shift(a):
        a += 1

    a = np.zeros(3)
    a.flags.writeable = False
    with pytest.raises(ValueError, match="'a' is read-only"):
        shift[1](a)


@pytest.mark.parametrize("count", [3, 4])
def test_a_function_may_not_read_uninitialised_shared_memory(count):
    @grouped(2)
    def total(out):
        tile = lw.group.shared(4, lw.f64)
        if lw.index() == 0:
            tile[:count].fill(0)
        lw.group.barrier()
        tile += 1  # here
        lw.group.barrier()
        out[lw.index()] = tile.sum()

    out = np.zeros(2)
    if count == 4:
        total[2](out)
        assert out.tolist() == [8, 8]
    else:
        with pytest.raises(lw.RaceError, match=rf"(?s)tile\[3\].*line {line_of('here')}"):
            total[2](out)


def test_what_a_kernel_makes_serves_as_numpys_own_arrays_do():
    def function():
        square, names, things = np.arange(4), np.array(["a", "bc"]), np.empty(2, object)
        square.shape = (2, 2)
        names[:], things[:] = "xyz", [len, (1, 2)]
        copies = copy.deepcopy(square), pickle.loads(pickle.dumps(square))
        return repr((square[1], names, things, copies, f"{np.ones(()):.1f}"))

    assert gather(lambda _: function(), 1, 1) == [function()]
