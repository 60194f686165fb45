"""Records: fields with a shape, fields that kernels lack, and stores through names."""

import operator
from typing import Literal

import numpy as np
import pytest

import lanewise as lw
from tests.data.support import launch, same_effect
from tests.harness import devices

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]
on_hosts = pytest.mark.devices(*devices.HOSTS)


def records(count=3):
    r = np.zeros(count, [("id", "i4"), ("p", "f8", 2), ("v", "f8", 2), ("m", "f8", (2, 2))])
    for k, name in enumerate(r.dtype.names):
        r[name] = np.arange(r[name].size).reshape(r[name].shape) + 20 * k
    return r


def test_a_field_with_a_shape_is_an_array(device):
    def f(i, r, out):
        p = r[i]
        out[i, 0] = (r[i]["p"] + r[i]["v"])[1] + r[i]["m"][1, 0] + (p["p"] * 2)[1]
        out[i, 1:3] = r[i]["m"] @ p["v"] - r[i]["m"].T[0] + r[i]["m"][:, 1]
        out[i, 3] = r[i]["m"].sum() + (r[i]["p"] < r[i]["v"]).all() + r[i]["m"].ndim
        r[i]["p"] += r[i]["v"] * 0.5
        r[i]["m"][0] = r[i]["m"][0][::-1]
        r[i]["v"].fill(i)
        np.negative(r[i]["m"][1], out=r[i]["m"][1])

    same_effect(device, f, records(), np.zeros((3, 4)))


@on_hosts
def test_a_field_still_serves_as_a_sequence(device):
    def use(i, r, out):
        moved = lw.vec2(r[0]["p"]) + lw.vec2(r[0]["v"])
        x, y = r[0]["m"][1] if out[0] == 0 else (0.0, 0.0)
        best = (0, 0)
        for k in range(2):
            best = r[k]["v"] if r[k]["id"] == 0 else best
        out[:] = (
            moved.y,
            x * y,
            sum(r[0]["v"]),
            r[0] == r[0],
            r[0] == r[1],
            20 in r[0]["p"],
            best[1],
        )
        r[2]["p"] = r[0]["v"]

    r, out = records(), np.zeros(7)
    launch(device, use, r, out, threads=1)
    assert (out.tolist(), r[2]["p"].tolist()) == ([62, 62 * 63, 81, 1, 0, 1, 41], [40, 41])


@on_hosts
def test_a_field_that_has_met_a_tuple_can_meet_another(device):
    def f(i, r, out):
        best = (0.0, 0.0)
        for k in range(len(r)):
            if r[k]["id"] < i:
                best = r[k]["v"]
        if i == 2:
            best = (1.0, 2.0)
        out[i] = best[1]

    same_effect(device, f, records(), np.zeros(3))


def test_a_name_is_a_copy_so_that_swaps_work(device):
    def swap(i, r, s):
        t = r[i]["p"]
        r[i]["p"] = r[i]["v"]
        r[i]["v"] = t
        r[i]["m"][0], r[i]["m"][1] = r[i]["m"][1], r[i]["m"][0]
        old = r[i]
        r[i] = s[i]
        s[i] = old

    r, s, want = records(), records()[::-1].copy(), records()
    launch(device, swap, r, s)
    want["p"], want["v"], want["m"] = records()["v"], records()["p"], records()["m"][:, ::-1]
    assert (s == want).all()
    assert (r == records()[::-1]).all()


def test_threads_exchange_records_with_such_fields(device):
    @lw.kernel(device=device, group=32)
    def exchange(r, out):
        i = lw.index()
        out[0, i] = lw.warp.shuffle(r[i], 3)
        out[1, i] = lw.group.reduce(r[i], lambda a, b: a if a["m"][1][0] > b["m"][1][0] else b)
        out[2, i]["p"] = lw.group.broadcast(r[i]["p"], 5) * 2

    r, out = records(32), records(96).reshape(3, 32)
    exchange[32](r, out)
    assert (out[0] == r[3]).all()
    assert (out[1] == r[31]).all()
    assert (out[2]["p"] == 2 * r[5]["p"]).all()


@pytest.mark.devices("cpu", "cuda-shim")
def test_the_algorithms_take_them(device):
    r = np.zeros(70, [("p", "f8", 2), ("name", "S3"), ("note", "U1"), ("t", "m8[s]")])
    r["p"], r["name"], r["note"], r["t"] = records(70)["p"], range(70), "é", range(70)
    with lw.use(device):
        latest = lw.algorithms.reduce(r, lambda a, b: a if a["p"][0] > b["p"][0] else b)
        chosen = lw.algorithms.select(r, lambda item: item["p"][0] > 150)
    assert latest == r[-1]
    assert (chosen == r[r["p"][:, 0] > 150]).all()


@pytest.mark.devices("cpu")
def test_a_field_is_printed_as_its_items(device, capsys):
    launch(device, lambda i, r: print(r[0]["m"]), r := records(), threads=1)
    assert capsys.readouterr().out == f"{tuple(map(tuple, r[0]['m']))}\n"


def _pushed(p, by):
    p["id"] += by
    p["m"][1] *= 2


def _rows(r, k):
    yield r[k]


def _nth(r, k):
    return r[k]


def test_a_store_through_a_name_reaches_the_array(device):
    def f(i, r, rows):
        p = r[i]
        p["id"] = 5
        _pushed(p, 2)
        _pushed(r[i], p["id"])
        v = r[i]["v"]
        v[0] = -1
        v += 1
        q = _nth(r, i)
        row = q["m"][0]
        row[1] = r[i]["v"][1]
        for k, item in enumerate(rows[i]):
            item["p"] = k, item["id"]
        either = rows[i, 0] if i % 2 else rows[i, 1]
        either[0] = 77
        _, position, *_ = rows[i, 0]
        position[1] = 8
        both = [rows[i, 0], rows[i, 1]]
        both[1]["id"] += 1
        for item in _rows(r, i):
            item["id"] *= 2

    same_effect(device, f, records(), records(6).reshape(3, 2))


@lw.struct
class Body:
    position: lw.vec2
    mass: lw.f32
    trail: lw.Fixed[lw.f32, Literal[2]]

    def grow(self, by):
        self.mass += by

    def weight(self):
        return 10 * self.mass


def test_a_store_through_a_named_struct(device):
    def f(i, bodies):
        p, before = bodies[i], bodies[i]
        p.mass = 5
        p.grow(1)
        p.position.x = p.weight()
        position = p.position
        position.y = before.mass
        p.trail[1] = sum(before.trail + p.trail)

    bodies = np.array([((0, 0), k, (1, 2)) for k in range(3)], lw.dtype(Body))
    launch(device, f, bodies)
    want = np.array([((60, k), 6, (1, 6)) for k in range(3)], lw.dtype(Body))
    assert (bodies == want).all()


@pytest.mark.devices("cpu")
def test_a_struct_that_is_in_no_array_cannot_be_changed(device):
    def f(i, bodies):
        p = lw.replace(bodies[i], mass=1.0)
        p.mass = 5

    with pytest.raises(lw.CompileError, match=r"lw\.replace"):
        launch(device, f, np.zeros(3, lw.dtype(Body)))


LACKED = [
    ("name", "U3"),
    ("x", "f8"),
    ("raw", "V3"),
    ("big", ">i4", 2),
    ("tag", "S2"),
    ("t", "M8[s]"),
]


def test_fields_that_kernels_lack_are_carried_along(device):
    def f(i, a, b):
        b[i] = a[2 - i]
        b[i]["x"] *= 2
        b[i]["name"] = a[i]["name"]
        b["big"][i] = a["big"][0]

    a = np.array([("é" * k, k, bytes([k] * 3), (k, -k), b"ab"[:k], k) for k in range(3)], LACKED)
    same_effect(device, f, a, np.zeros_like(a))


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda r: r[0]["big"][0] + 1, ">i4, which kernels can only copy"),
        (lambda r: r[0]["name"] == "a", "<U3, which kernels can only copy"),
        (lambda r: r.__setitem__, "__setitem__"),
        (lambda r: r.view(np.uint8), "cannot be viewed"),
        (lambda r: r.copy(), "holds Python objects"),
    ],
)
def test_they_cannot_be_used(function, message, device):
    with pytest.raises(lw.CompileError, match=message):
        launch(device, lambda i, r: function(r), np.zeros(3, [*LACKED, ("o", "O")]))


@on_hosts
def test_arrays_of_records_can_be_made(device):
    def f(i, a, bodies, b):
        b[i] = np.zeros(2, a.dtype)[1]
        own = np.zeros_like(bodies)
        own[i].mass = 2
        bodies[i] = own[i]

    a, bodies = np.ones(3, LACKED), np.ones((3, 3), lw.dtype(Body))
    launch(device, lambda i, a, bodies, b: f(i, a, bodies[i], b), a, bodies, b := a.copy())
    assert (b == np.zeros_like(a)).all()
    assert bodies.diagonal().tolist()[0][:2] == ((0, 0), 2)


def test_objects_are_left_alone_on_the_host_and_refused_on_a_gpu(device):
    def f(i, r):
        p = r[i]
        r[i]["x"] = p["x"] + i

    r = np.array([([k], k) for k in range(3)], [("o", "O"), ("x", "f8")])
    if device in devices.HOSTS:
        launch(device, f, r)
        assert r.tolist() == [([0], 0), ([1], 2), ([2], 4)]
    else:
        with pytest.raises(TypeError, match="Python objects"):
            launch(device, f, r)


@lw.struct
class Block:
    id: lw.u32
    data: lw.Fixed[lw.u8, Literal[1024]]


def _field(i, a, b):
    b[i]["data"] = a[i]["data"]
    b[i]["id"] = a[i]["id"]


def _record(i, a, b):
    b[i] = a[i]


def _named(i, a, b):
    p = a[i]
    b[i] = p
    b[i]["data"][0] = p["data"][p["id"] % 1]


@pytest.mark.parametrize("copy", [_field, _record, _named])
@pytest.mark.parametrize("dtype", [np.dtype([("id", "u4"), ("data", "u1", 1024)]), lw.dtype(Block)])
@pytest.mark.devices("cpu")
def test_a_large_field_is_copied_by_a_loop(copy, dtype, device):
    a = np.frombuffer(np.random.default_rng(0).bytes(3 * dtype.itemsize), dtype)
    b = np.zeros_like(a)
    kernel = lw.kernel(lambda a, b: copy(lw.index(), a, b))
    kernel[3](a, b)
    assert (a == b).all()
    assert len(kernel.compile(a, b).ir("lowered").splitlines()) < 300


@pytest.mark.devices("cpu")
def test_fields_of_one_record_need_no_test_of_overlap(device):
    @lw.kernel
    def move(r):
        r[lw.index()]["p"] += r[lw.index()]["v"] * 0.5

    assert "overlap" not in move.compile(records()).ir("portable")


@pytest.mark.devices("cpu")
def test_a_conflict_within_a_field_is_found(device):
    def f(i, r):
        r[i]["m"][1] = r[max(i - 1, 0)]["m"][:, 1] + 1

    with pytest.warns(lw.KernelWarning, match="in order"):
        same_effect(device, f, records())


@pytest.mark.devices("cpu")
def test_a_field_that_is_not_used_is_not_read(device):
    def f(i, r):
        other = r[2 - i]
        r[i]["v"] = other["p"]

    same_effect(device, f, records())  # with no warning of a conflict


@on_hosts
def test_a_copy_that_meets_a_reference_becomes_one(device):
    def f(i, r):
        best = r[i, 0]
        for p in r[i]:
            if p["id"] % 3 == 1:
                best = p
        best["id"] = -1
        r[i, 0].copy()["p"][0] = -2
        operator.getitem(r[i], 2)["v"][0] = -3

    same_effect(device, f, records(9).reshape(3, 3))


@on_hosts
def test_a_record_is_whole_before_it_is_stored(device):
    def f(i, r):
        old = r[i].copy()
        r[i] = (1, r[i]["p"] + r[i]["v"], r[i]["v"] - r[i]["p"], old["m"] * r[i]["id"])
        r[i]["m"] += old["p"]

    same_effect(device, f, records())


def _numbered(i, r):
    for _, p in np.ndenumerate(r[i]):
        p["v"][0] = 1


def _flat(i, r):
    r.flat[i]["v"][0] = 1


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("function", [_numbered, _flat])
def test_a_store_that_would_be_lost_is_refused(function, device):
    with pytest.raises(lw.CompileError, match="would be lost"):
        launch(device, function, records(6).reshape(3, 2))


@on_hosts
def test_a_recarray(device):
    def f(i, r):
        r[i].p += r["v"][i] * 2

    same_effect(device, f, records().view(np.recarray))
