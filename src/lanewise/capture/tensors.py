"""NumPy views of PyTorch's and JAX's arrays in host memory, where DLPack alone falls short."""

import sys
from typing import Any

import numpy as np

from lanewise.language.scalars import bfloat16


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_jax_array(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("jax"), "Array", ()))


def check_tensor(tensor: Any) -> None:
    """Raises BufferError unless the tensor's memory holds its values, on whichever device."""
    if tensor.requires_grad:
        raise BufferError(
            "it requires a gradient, which a launch does not record. Pass its .detach(), or make "
            "the kernel an operator with lanewise.interop.torch.custom_op"
        )
    if tensor.is_conj() or tensor.is_neg():
        raise BufferError("it is a lazy view; pass its .resolve_conj().resolve_neg()")
    if tensor.is_nested:
        raise BufferError("it is ragged; pass its .values() and its .offsets() as two arrays")


def mark_written(array: object) -> None:
    """Raise a tensor's version, as its own operations in place do. Other arrays have none.

    Autograd then refuses to use it where it had saved the earlier values for a gradient.
    """
    if is_tensor(array):
        sys.modules["torch"].autograd.graph.increment_version(array)


def view_of_tensor(tensor: Any) -> np.ndarray[Any, Any]:
    """A view of a tensor. `.numpy()` would forbid the tensor to be resized ever after."""
    torch = sys.modules["torch"]
    check_tensor(tensor)
    if tensor.layout is not torch.strided:
        raise BufferError("it is sparse; pass its .to_dense(), or its indices and its values")
    if tensor.is_quantized:
        raise BufferError("it is quantized; pass its .dequantize() or its .int_repr()")
    # A subclass with its own dispatch, such as a masked tensor, may have no memory at all.
    if tensor.is_meta or type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise BufferError("it has no memory of its own; pass a plain tensor that holds its values")
    if tensor.dtype is torch.bfloat16:
        element: type[np.generic] = bfloat16()
        return np.from_dlpack(tensor.view(torch.int16)).view(element)
    if str(tensor.dtype).removeprefix("torch.") not in vars(np):
        raise BufferError(f"kernels have no elements of type {tensor.dtype}; convert it with .to")
    return np.from_dlpack(tensor)


def view_of_jax_array(array: Any) -> np.ndarray[Any, Any]:
    """A read-only view of a JAX array, once JAX has finished computing it."""
    if isinstance(array, sys.modules["jax"].core.Tracer):
        raise BufferError(
            "JAX is tracing it, so it has no values yet. Launch the kernel outside jax.jit, or "
            "from a jax.pure_callback"
        )
    if len(array.devices()) > 1:
        raise BufferError("it is spread over several devices; gather it with np.asarray")
    return np.asarray(array)
