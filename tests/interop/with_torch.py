"""PyTorch's tensors on the host, and kernels as its operators."""

import os
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch import Tensor

import lanewise as lw
from examples import fused_gelu
from lanewise.interop.torch import custom_op
from tests.interop.kernels import double

# PyTorch's default back end, "inductor", needs a C++ compiler and is much slower.
BACKEND = os.environ.get("LANEWISE_TORCH_BACKEND", "aot_eager")
# Its threads spin as they wait for each other, which takes minutes on a busy machine.
torch.set_num_threads(1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.complex64])
def test_strided_tensors_are_used_in_place(dtype):
    a, whole = torch.arange(24).reshape(4, 6).to(dtype), torch.zeros(7, 4, dtype=dtype)
    expected = whole.clone()
    expected[1::2].T[:] = 2 * a[:, ::2]
    double[4, 3](a[:, ::2], whole[1::2].T)
    assert torch.equal(whole, expected)
    whole.resize_(100, 100)


def test_an_expanded_tensor_a_parameters_data_and_the_python_device():
    weight = torch.nn.Parameter(torch.zeros(2, 3))
    double.options(device="python")[2, 3](torch.arange(3.0).expand(2, 3), weight.detach())
    assert weight.tolist() == [[0, 2, 4]] * 2
    assert lw.algorithms.reduce(weight.detach()) == 12


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda a: a.requires_grad_(), r"requires a gradient.*detach\(\).*custom_op"),
        (torch.nn.Parameter, "requires a gradient"),
        (lambda a: (a * 1j).conj(), "resolve_conj"),
        (lambda a: (a * 1j).conj().imag, "resolve_neg"),
        (lambda a: a.to_sparse(), "sparse"),
        (lambda a: a.to("meta"), "no memory"),
        (lambda a: a.to(torch.float8_e5m2), "float8_e5m2; convert it"),
        (lambda a: torch.masked.masked_tensor(a, a > 0), "no memory"),
        (lambda a: torch.nested.nested_tensor([a[0], a[0, :1]]), "ragged"),
    ],
)
def test_tensors_that_are_refused(make, complaint):
    out = torch.zeros(2, 2)
    double[2, 2](torch.ones(2, 2), out)  # so that the launcher has a plan for tensors
    with pytest.raises(TypeError, match=f"'a' .*{complaint}"):
        double[2, 2](make(torch.ones(2, 2)), out)


@lw.kernel
def polar(angle, radius, x, y, *, scale: float):
    i = lw.index()
    length = scale if radius is None else scale * radius[i]
    x[i], y[i] = length * np.cos(angle[i]), length * np.sin(angle[i])


@lw.kernel
def polar_backward(x, y, radius, grad_x, grad_y, grad_angle, grad_radius):
    i = lw.index()
    grad_angle[i] = grad_y[i] * x[i] - grad_x[i] * y[i]
    if radius is not None:
        grad_radius[i] = (grad_x[i] * x[i] + grad_y[i] * y[i]) / radius[i]


@custom_op("tests::cartesian", polar, backward=polar_backward)
def cartesian(
    angle: Tensor, radius: Tensor | None = None, scale: float = 2.0
) -> tuple[Tensor, Tensor]:
    return torch.empty_like(angle), torch.empty_like(angle)


def leaves(*shapes, dtype=torch.float32):
    torch.manual_seed(0)
    return [(torch.rand(shape, dtype=dtype) + 1).requires_grad_() for shape in shapes]


def test_several_outputs_an_optional_input_and_a_default():
    angle, radius = leaves(5, 5, dtype=torch.float64)
    x, y = cartesian(angle, radius, scale=3.0)
    torch.testing.assert_close(torch.complex(x, y), torch.polar(3 * radius, angle))
    torch.testing.assert_close(cartesian(angle)[0], 2 * angle.cos())
    assert torch.autograd.gradcheck(cartesian, (angle, radius, 3.0))
    assert torch.autograd.gradcheck(cartesian, (angle,))
    assert torch.autograd.gradcheck(lambda r: cartesian(angle.detach(), r)[1], (radius,))


def test_opcheck():
    for operator, args in [(fused_gelu.bias_gelu, leaves((70, 5), 5)), (cartesian, leaves(5))]:
        assert {*torch.library.opcheck(operator, tuple(args)).values()} == {"SUCCESS"}


def test_under_torch_compile():
    def model(activation):
        return lambda x, bias: activation(x.T * 2, bias).square().sum()

    compiled = torch.compile(
        model(fused_gelu.bias_gelu), fullgraph=True, dynamic=True, backend=BACKEND
    )
    for rows in (70, 131):
        args = leaves((5, rows), 5)
        ours, theirs = compiled(*args), model(fused_gelu.unfused)(*args)
        torch.testing.assert_close(ours, theirs)
        gradients = [torch.autograd.grad(result, args) for result in (ours, theirs)]
        torch.testing.assert_close(*gradients, rtol=1e-5, atol=1e-5)


def like(a: Tensor) -> Tensor:
    return torch.empty_like(a)


def test_a_shape_and_no_backward_kernel():
    def zeros(a: Tensor, rows: int) -> Tensor:
        return torch.zeros_like(a)

    top = custom_op("tests::top", double, shape=lambda a, rows: (rows, a.shape[1]))(zeros)
    assert top(torch.ones(2, 2), 1).tolist() == [[2, 2], [0, 0]]
    with pytest.raises(IndexError):
        top(torch.ones(2, 2), 3)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        top(*leaves((2, 2)), 1).sum().backward()


def test_mistakes_in_a_definition():
    with pytest.raises(TypeError, match="needs a kernel, not function"):
        custom_op("tests::bad", like)
    with pytest.raises(ValueError, match="'namespace::name'"):
        custom_op("bad", double)
    with pytest.raises(TypeError, match="does not have itself: angle, radius, x, y, scale"):
        custom_op("tests::bad", polar)(like)
    with pytest.raises(TypeError, match=r"parameter 'x'.*only these: a, out, grad_a, grad_out"):
        custom_op("tests::bad", double, backward=polar_backward)(like)


def test_mistakes_that_would_give_wrong_values():
    def same(a: Tensor) -> Tensor:
        return a

    def backwards(a, out):
        a[lw.index2()] = out[lw.index2()]

    (a,) = leaves((2, 2))
    before = a.tolist()
    with pytest.raises(ValueError, match="'out' must not be an input's memory"):
        custom_op("tests::same", double)(same)(a)
    with pytest.raises(ValueError, match="writes to 'a'"):
        custom_op("tests::backwards", lw.kernel(backwards))(like)(a)
    assert a.tolist() == before
    lacking = custom_op("tests::lacking", double, backward=lw.kernel(lambda grad_out: None))(like)
    with pytest.raises(RuntimeError, match=r"'a' requires a gradient, but .* 'grad_a'"):
        lacking(a).sum().backward()


def test_the_example(monkeypatch, tmp_path, capsys):
    arguments = ["--size", "16", "--steps", "150", "--output", str(tmp_path / "out.png")]
    monkeypatch.setattr(sys, "argv", ["fused_gelu.py", *arguments])
    fused_gelu.main()
    assert "agree with PyTorch's" in capsys.readouterr().out
    wanted, learned = np.hsplit(np.asarray(Image.open(tmp_path / "out.png"), float), 2)
    assert np.abs(wanted - learned).mean() < np.abs(wanted - wanted.mean((0, 1))).mean() / 3


def test_a_list_a_scalar_result_and_no_second_derivative():
    def weigh(a, weights, out):
        out[()] = a[0] * weights[0] + a[1] * weights[1]

    def spread(weights, grad_out, grad_a):
        grad_a[0], grad_a[1] = grad_out[()] * weights[0], grad_out[()] * weights[1]

    @custom_op("tests::weighed", lw.kernel(weigh), backward=lw.kernel(spread))
    def weighed(a: Tensor, weights: list[int]) -> Tensor:
        return a.new_empty(())

    a = torch.tensor([1.0, 2.0], requires_grad=True)
    result = weighed(a, [10, 100])
    (gradient,) = torch.autograd.grad(result, a, create_graph=True)
    assert (result.item(), gradient.tolist()) == (210, [10, 100])
    with pytest.raises(RuntimeError, match="no autograd formula"):
        gradient.sum().backward()


@lw.kernel
def tenfold(pair, flags):
    source, target = pair
    target[lw.index()] = source[lw.index()] * 10
    lw.atomic.add(flags, 0, 1)


@pytest.mark.devices("cpu", "python", "opencl", "cuda-shim")
def test_each_launch_raises_the_version_of_what_it_writes(device):
    source, target, flags = torch.ones(2), torch.ones(2), torch.zeros(1, dtype=torch.int32)
    weights = torch.ones(2, requires_grad=True)
    for _ in range(3):  # the later ones take the launcher's own path
        reads, writes = (source * weights).sum(), (target * weights).sum()
        before = flags._version
        tenfold.options(device=device)[2]((source, target[:].detach()), flags)
        assert flags._version > before
        reads.backward()
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            writes.backward()
    assert (source._version, target.tolist()) == (0, [10, 10])


@pytest.mark.devices("cpu", "python")
def test_captured_tensors_have_versions_and_those_for_inference_need_none(device):
    captured = torch.zeros(2)

    @lw.kernel(device=device)
    def fill(given):
        captured[lw.index()] = given[lw.index()] = 3

    with torch.inference_mode():
        given = torch.zeros(2)
    fill[2](given)
    assert captured._version > 0 and given.tolist() == captured.tolist() == [3, 3]


def test_the_algorithms_raise_the_version_of_what_they_write():
    keys, values, out = torch.tensor([2.0, 1.0]), torch.tensor([0.0, 1.0]), torch.zeros(2)
    lw.algorithms.scan(keys, out=out)
    assert (keys._version, out._version > 0) == (0, True)
    lw.algorithms.sort(keys, values)
    assert keys._version > 0 and values._version > 0


@lw.kernel
def sort_a_copy(source, target):
    """The copy is in scratch memory, since its length comes from the data."""
    target[:] = np.sort(np.cumsum(source[: int(source[0])])[::-1])


@pytest.mark.devices("cuda-shim")
def test_a_tensor_on_a_gpu_has_its_version_raised(device):
    """No GPU is here, so it is a tensor that lends the memory of a buffer."""

    class Lent(Tensor):
        def __dlpack_device__(self):
            return self.buffer.__dlpack_device__()

        def __dlpack__(self, **options):
            return self.buffer.__dlpack__(**options)

    source, target = Lent(), Lent()
    source.buffer, target.buffer = device.array(np.ones(2, "f4")), device.zeros(2, "f4")
    for launches in (1, 2):
        tenfold.options(device=device)[2]((source, target), device.zeros(1, "i4"))
        assert (source._version, target._version) == (0, launches)
    assert target.buffer.numpy().tolist() == [10, 10]
    sort_a_copy.options(device=device)[1](target, source)
    assert source.buffer.numpy().tolist() == [10, 20]
