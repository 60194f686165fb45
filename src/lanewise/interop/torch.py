"""Kernels as PyTorch operators, which autograd and `torch.compile` understand."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, TypeAlias, TypeVar, get_args

try:
    import torch
except ImportError as error:
    raise ImportError("lanewise.interop.torch needs PyTorch: pip install torch") from error

from lanewise.capture.arrays import as_ndarray
from lanewise.launch.kernel import Kernel

__all__ = ["custom_op"]

P = ParamSpec("P")
R = TypeVar("R")
Shape: TypeAlias = Callable[..., int | Sequence[int]]
Values: TypeAlias = dict[str, Any]

_GRAD = "grad_"


def custom_op(
    name: str,
    kernel: Kernel[...],
    *,
    shape: Shape | None = None,
    backward: Kernel[...] | None = None,
    backward_shape: Shape | None = None,
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a function that allocates a kernel's outputs into the operator `namespace::name`.

    The function's annotations give the operator's signature. The kernel gets its arguments by
    name, and its other parameters get the tensors that it returns, in order. `shape` takes the
    function's arguments and gives the launch's shape, which by default is the first output's.

    The `backward` kernel may name any input or output, and `grad_` before any of those names. It
    reads the outputs' gradients, and writes the inputs', which start as zeros. It is launched with
    `backward_shape`, or else with the forward kernel's shape.
    """
    for given in (kernel, backward or kernel):
        if not isinstance(given, Kernel):
            raise TypeError(f"custom_op needs a kernel, not {type(given).__name__}")
    if name.count("::") != 1:
        raise ValueError(f"an operator's name is 'namespace::name', not {name!r}")

    def decorate(allocate: Callable[P, R]) -> Callable[P, R]:
        forward = _Forward(name, allocate, kernel, shape)
        gradient = backward and _Backward(forward, backward, backward_shape or shape)
        operator = _register(name, forward.signature, forward.run, forward.allocate)
        if gradient:
            gradient.attach(operator)
        made: Callable[P, R] = operator
        made.__doc__ = allocate.__doc__
        return made

    return decorate


def _register(name: str, signature: inspect.Signature, run: Any, fake: Any) -> Any:
    def function(*args: Any) -> Any:
        return run(*args)

    function.__signature__ = signature  # type: ignore[attr-defined]
    operator = torch.library.custom_op(name, function, mutates_args=())
    operator.register_fake(fake)
    return operator


def _parameters(kernel: Kernel[...]) -> Mapping[str, inspect.Parameter]:
    return kernel._declaration.parameters.signature.parameters


def _as_input(value: Any) -> Any:
    """Prepare an input, which an operator must not change. On the host, that is checked."""
    if not isinstance(value, torch.Tensor):
        return tuple(value) if isinstance(value, list) else value
    value = value.detach().resolve_conj().resolve_neg()
    if value.is_cpu:
        value = as_ndarray(value)
        value.flags.writeable = False
    return value


def _launch(kernel: Kernel[...], shape: Any, inputs: Values, outputs: Values) -> None:
    args, kwargs = [], {}
    for name, parameter in _parameters(kernel).items():
        value = outputs[name] if name in outputs else _as_input(inputs.get(name, parameter.default))
        if parameter.kind is parameter.KEYWORD_ONLY:
            kwargs[name] = value
        else:
            args.append(value)
    extents = tuple(shape) if isinstance(shape, Sequence) else shape
    kernel[1 if extents == () else extents](*args, **kwargs)  # a scalar output gets one thread


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


class _Forward:
    def __init__(
        self, name: str, allocate: Callable[..., Any], kernel: Kernel[...], shape: Shape | None
    ) -> None:
        self.name, self.allocate, self.kernel, self.shape = name, allocate, kernel, shape
        self.signature = inspect.signature(allocate, eval_str=True)
        self.inputs = [*self.signature.parameters]
        self.defaults = {name: item.default for name, item in self.signature.parameters.items()}
        for parameter in self.signature.parameters.values():
            if parameter.kind is not parameter.POSITIONAL_OR_KEYWORD:
                raise TypeError(f"{name}: {parameter.name!r} must be an ordinary parameter")
        self.outputs = [
            parameter.name
            for parameter in _parameters(kernel).values()
            if parameter.name not in self.inputs and parameter.default is parameter.empty
        ]
        returned = self.signature.return_annotation
        results = get_args(returned) or (returned,)
        if results != (torch.Tensor,) * len(self.outputs) or returned == list[torch.Tensor]:
            raise TypeError(
                f"{name}: {allocate.__name__} must be annotated to return a Tensor, or a tuple of "
                f"them, for each parameter of {kernel.__name__} that it does not have itself: "
                f"{', '.join(self.outputs) or 'there is none'}"
            )

    def named(self, args: tuple[Any, ...]) -> Values:
        """Name the arguments. PyTorch leaves out the last ones where they equal their defaults."""
        return self.defaults | dict(zip(self.inputs, args, strict=False))

    def run(self, *args: Any) -> Any:
        inputs = self.named(args)
        results = self.allocate(*inputs.values())
        outputs = dict(zip(self.outputs, (t.detach() for t in _as_tuple(results)), strict=True))
        given = {_storage_address(value) for value in args if isinstance(value, torch.Tensor)}
        for name, output in outputs.items():
            if output.numel() and _storage_address(output) in given:
                raise ValueError(f"{self.name}: the output {name!r} must not be an input's memory")
        shape = self.shape(*inputs.values()) if self.shape else outputs[self.outputs[0]].shape
        _launch(self.kernel, shape, inputs, outputs)
        return results


def _storage_address(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


class _Backward:
    """The backward kernel as an operator of its own, since `torch.compile` traces it too."""

    def __init__(self, forward: _Forward, kernel: Kernel[...], shape: Shape | None) -> None:
        self.forward, self.kernel, self.shape = forward, kernel, shape
        parameters, inputs = _parameters(kernel), forward.signature.parameters
        tensors = [
            name
            for name, parameter in inputs.items()
            if parameter.annotation in (torch.Tensor, torch.Tensor | None)
        ]
        known = [*inputs, *forward.outputs, *(_GRAD + name for name in tensors + forward.outputs)]
        for name, parameter in parameters.items():
            if name not in known and parameter.default is parameter.empty:
                raise TypeError(
                    f"{forward.name}: {kernel.__name__} has the parameter {name!r}, but a backward "
                    f"kernel can have only these: {', '.join(known)}"
                )
        self.targets = [name for name in tensors if _GRAD + name in parameters]
        self.saved = [name for name in forward.outputs if name in parameters]
        self.extras = [*self.saved, *(_GRAD + name for name in forward.outputs)]
        self.names = [*inputs, *self.extras]

    def attach(self, operator: Any) -> None:
        parameter = functools.partial(
            inspect.Parameter, kind=inspect.Parameter.POSITIONAL_OR_KEYWORD
        )
        inputs = self.forward.signature.parameters.values()
        signature = inspect.Signature(
            [
                *(parameter(item.name, annotation=item.annotation) for item in inputs),
                *(parameter(name, annotation=torch.Tensor) for name in self.extras),
            ],
            return_annotation=list[torch.Tensor],
        )
        self.operator = _register(
            f"{self.forward.name}_backward", signature, self.run, self.allocate
        )
        operator.register_autograd(self.differentiate, setup_context=self.save)

    def present(self, values: Values) -> list[str]:
        return [name for name in self.targets if values[name] is not None]

    def allocate(self, *args: Any) -> list[Any]:
        values = dict(zip(self.names, args, strict=True))
        return [torch.zeros_like(values[name]) for name in self.present(values)]

    def run(self, *args: Any) -> list[Any]:
        values, results = dict(zip(self.names, args, strict=True)), self.allocate(*args)
        found = dict(zip(self.present(values), results, strict=True))
        if self.shape:
            shape = self.shape(*args[: len(self.forward.inputs)])
        else:
            shape = values[_GRAD + self.forward.outputs[0]].shape
        _launch(self.kernel, shape, values, {_GRAD + n: found.get(n) for n in self.targets})
        return results

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        values = self.forward.named(inputs)
        outputs = dict(zip(self.forward.outputs, _as_tuple(output), strict=True))
        values |= {name: outputs[name] for name in self.saved}
        ctx.tensor_names = [name for name in values if isinstance(values[name], torch.Tensor)]
        ctx.save_for_backward(*map(values.pop, ctx.tensor_names))
        ctx.others = values

    def differentiate(self, ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        inputs = self.forward.inputs
        for name, needed in zip(inputs, ctx.needs_input_grad, strict=False):
            if needed is True and name not in self.targets:
                raise RuntimeError(
                    f"{self.forward.name}: {name!r} requires a gradient, but "
                    f"{self.kernel.__name__} has no parameter {_GRAD + name!r}. Add one, or pass "
                    f"{name}.detach()"
                )
        values = ctx.others | dict(zip(ctx.tensor_names, ctx.saved_tensors, strict=True))
        results = self.operator(*(values[name] for name in (*inputs, *self.saved)), *gradients)
        found = dict(zip(self.present(values), results, strict=True))
        return tuple(found.get(name) for name in inputs)
