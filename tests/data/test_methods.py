"""A kernel as a method, 0-d arrays as scalars, and arrays whose classes redefine operations."""

import dataclasses
import pickle

import numpy as np
import pytest

import lanewise as lw
from tests.data.support import launch, same_effect
from tests.harness import devices

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]
on_hosts = pytest.mark.devices(*devices.HOSTS)


@dataclasses.dataclass
class Sim:
    x: lw.Array1[float]
    dt: float = 0.5
    AXIS = 0

    def speed(self, i):
        return self.dt * i * self.x.shape[self.AXIS]

    @lw.kernel
    def step(self, by: float = 1.0):
        i = lw.index()
        self.x[i] += by * self.speed(i)

    @lw.kernel
    def unbound(a):
        a[lw.index()] = 1


def test_an_instance_binds_a_kernel(device):
    sim = Sim(np.zeros(2))
    sim.step.options(device=device)[2]()
    sim.dt, sim.x = 2.0, sim.x.copy()
    sim.step.options(device=device)[2](by=3.0)
    Sim.step.options(device=device)[2](sim, -1.0)
    assert sim.x.tolist() == [0, 1 + 12 - 4]
    sim.unbound.options(device=device)[2](sim.x)
    assert sim.x.tolist() == [1, 1]


def test_an_instance_that_is_passed_again_is_not_taken_for_another_argument():
    @dataclasses.dataclass(frozen=True)
    class Body:
        x: np.ndarray

        @lw.kernel
        def add(self, other):
            self.x[lw.index()] += other.x[lw.index()]

    sim = Sim(np.zeros(2))
    for arguments in [(sim,), (sim, 2.0)]:
        with pytest.raises(TypeError, match="leave out the first argument"):
            sim.step[2](*arguments)
    body = Body(np.ones(2))
    body.add[2](body)
    with pytest.raises(TypeError, match="leave out the first argument"):
        body.add[2](body, body)
    assert body.x.tolist() == [2, 2]


def test_attributes_are_passed_on_the_fast_path():
    sim = Sim(np.zeros(2))
    sim.step[2](1.0)
    sim.dt, sim.x = 4.0, np.zeros(2)
    assert not Sim.step._declaration.planners[lw.device("cpu")].attempt(2, sim, 1.0)
    assert sim.x.tolist() == [0, 8]
    assert sim.step.compile().ir() == Sim.step.compile().ir()
    with pytest.raises(TypeError, match="needs a launch shape"):
        sim.step()


def test_the_python_device_checks_the_arrays_of_self():
    with pytest.raises(IndexError, match="in thread 2"):
        Sim(np.zeros(2)).step.options(device="python")[3]()


def test_a_bound_kernel_is_pickled_with_its_instance():
    cloudpickle = pytest.importorskip("cloudpickle")

    class Local(Sim):
        @lw.kernel
        def step(self):
            self.x[lw.index()] += self.speed(lw.index())

    for module, step in [(pickle, Sim(np.zeros(2)).step), (cloudpickle, Local(np.zeros(2)).step)]:
        for bound in (step, step.options(math="fused")):
            copy = pickle.loads(module.dumps(bound))
            copy[2]()
            assert copy.__self__.x.tolist() == [0, 1]


def test_a_0d_array_serves_as_a_scalar(device):
    def f(i, s, n, out):
        out[i, 0], out[i, 1], out[i, 2] = s * 2, s[()] + np.sqrt(s), max(s, i) + min(n, 1)
        out[i, n] = sum(range(n)) + float(s) + (1 if s > i else 0) + round(float(s)) + s.item()

    same_effect(device, f, np.array(1.5), np.array(3), np.zeros((3, 4)))


@on_hosts
def test_a_0d_array_is_converted_for_an_annotated_parameter(device):
    @lw.kernel(device=device)
    def f(s: lw.f32, n: lw.Const[int], out):
        out[0] = s * n

    out, n = np.zeros(1), np.array(2)
    for s in (np.array(1.5), np.array(3), 4.0):
        n += 1
        f[1](s, n, out)
        assert out[0] == s * n
    with pytest.raises(TypeError, match="must be f32"):
        f[1](np.ones(1), n, out)


class Saturating(np.ndarray):
    def __add__(self, other):
        return np.minimum(np.asarray(self) + other, 9)


class Tagged(np.ndarray):
    def __array_finalize__(self, source):
        self.tag = getattr(source, "tag", None)


def _doubled(i, a, out):
    out[i] = a[i] + a[i]


@on_hosts
def test_a_subclass_that_redefines_an_operation_is_refused(device):
    a, out = np.full((3, 2), 7.0), np.zeros((3, 2))
    launch(device, _doubled, a.view(Tagged), out)
    launch(device, _doubled, a[:, 0].view(Saturating), out[:, 0])  # its items are scalars
    assert (out == 14).all()
    with pytest.raises((lw.CompileError, TypeError), match=r"(?s)own __add__.*np\.asarray"):
        launch(device, _doubled, a.view(Saturating), out)


@on_hosts
def test_the_methods_of_a_tensor_that_differ_are_refused(device):
    torch = pytest.importorskip("torch")

    def same(i, t, out):
        out[i] = (t[i] * 2).sum() + t[i].max() + np.std(t[i])

    t, out = torch.arange(6.0, dtype=torch.float64).reshape(3, 2), np.zeros(3)
    launch(device, same, t, out)
    assert out.tolist() == (2 * t.sum(1) + t.amax(1) + t.std(1, correction=0)).tolist()
    for name, f in {"std": lambda i, t: (t[i] * 2).std(), "max": lambda i, t: t.max(0)}.items():
        launch(device, f, t.numpy())
        with pytest.raises((lw.CompileError, TypeError), match=rf"(?s)Tensor.*call np\.{name}"):
            launch(device, f, t)
