"""JAX's arrays on the host."""

import os

os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2")

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lanewise as lw
from lanewise.capture.arrays import as_ndarray
from tests.interop.kernels import double, doubled

VALUES = np.arange(8, dtype=np.float32).reshape(2, 4)


@pytest.mark.parametrize("dtype", [lw.f32, lw.bf16, lw.i32])
def test_an_array_is_read_where_it_is_and_never_written(dtype):
    values = VALUES.astype(dtype)
    array = jnp.array(values)
    assert doubled(array, values).tolist() == (2 * VALUES).tolist()
    assert as_ndarray(array).ctypes.data == array.unsafe_buffer_pointer()
    with pytest.raises(ValueError, match="'out', which is a read-only array"):
        double[2, 4](values, array)
    assert array.tolist() == VALUES.tolist()


def test_under_jit_a_launch_needs_a_callback():
    with pytest.raises(TypeError, match=r"'a' .*JAX is tracing it.*pure_callback"):
        jax.jit(lambda a: doubled(a, VALUES))(VALUES)
    called = jax.jit(lambda a: jax.pure_callback(lambda b: doubled(b, VALUES), a, a + 1))
    assert np.array_equal(called(VALUES), 2 * VALUES + 2)


def test_an_array_that_is_not_in_one_place_is_refused():
    rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.sharding.PartitionSpec("x"))
    with pytest.raises(TypeError, match="spread over several devices"):
        doubled(jax.device_put(VALUES, rows), VALUES)
    deleted = jnp.array(VALUES)
    deleted.delete()
    with pytest.raises(TypeError, match=r"'a' .*deleted"):
        doubled(deleted, VALUES)
