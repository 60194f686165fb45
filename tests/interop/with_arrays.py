"""Memory maps, pandas, xarray, Pillow and bytes; and what cannot be shared."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image
from scipy import sparse

import lanewise as lw
from tests.interop.kernels import double, doubled

VALUES = np.arange(12.0).reshape(3, 4)


@lw.kernel
def increment(a: lw.Array1):
    a[lw.index()] += 1


def test_a_memory_map_is_written_in_place(tmp_path):
    mapped = np.memmap(tmp_path / "data", np.float64, "w+", shape=(4, 3))
    double[3, 4](VALUES, mapped.T)
    mapped.flush()
    assert np.fromfile(tmp_path / "data").tolist() == (2 * VALUES).T.ravel().tolist()
    reading = np.memmap(tmp_path / "data", np.float64, "r", shape=(4, 3))
    assert np.array_equal(doubled(reading.T, VALUES), 4 * VALUES)
    with pytest.raises(ValueError, match="'out', which is a read-only array; pass a copy"):
        double[3, 4](VALUES, reading.T)


def test_a_bytearray_is_written_in_place_and_released():
    data = bytearray(b"HAL")
    increment[3](data)
    data.extend(b"!")
    assert data == b"IBM!"
    with pytest.raises(ValueError, match="read-only"):
        increment[3](b"HAL")


def test_pandas_values_are_read_and_never_written():
    frame = pd.DataFrame(VALUES)
    assert np.array_equal(doubled(frame.to_numpy(), VALUES), 2 * VALUES)
    with pytest.raises(ValueError, match="read-only"):
        increment[3](frame[1].to_numpy())
    assert frame[1].tolist() == [1, 5, 9]


def test_xarray_values_are_written_in_place():
    field = xr.DataArray(np.zeros((4, 3)), dims=("x", "y"))
    double[3, 4](VALUES, field.transpose("y", "x").values)
    assert np.array_equal(field, 2 * VALUES.T)


def test_a_picture_is_read_and_never_written():
    pixels = VALUES.astype(np.uint8)
    picture = Image.fromarray(pixels.copy())
    assert np.array_equal(doubled(picture, pixels), 2 * pixels)
    picture.putpixel((1, 0), 50)
    assert doubled(picture, pixels)[0, 1] == 100
    with pytest.raises(ValueError, match=r"read-only array; pass a copy, such as np\.array"):
        double[3, 4](pixels, picture)


@pytest.mark.parametrize("where", ["cpu", "python"])
@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        (pd.Series([1.0], index=[7]), r"Series.*pass its \.to_numpy\(\)"),
        (pd.DataFrame(VALUES), r"DataFrame.*pass its \.to_numpy\(\)"),
        (pd.array([1, None]), r"pass its \.to_numpy\(\)"),
        (xr.DataArray([1.0]), r"DataArray.*pass its \.to_numpy\(\)"),
        (da.ones(3), r"use lanewise\.interop\.dask"),
        (sparse.csr_array(VALUES), "it is sparse"),
        (np.array([[1], [2, 3]], object), "If it is ragged, pass its rows joined"),
        (np.ma.masked_equal([1, 2], 2), r"masked array; pass its \.data and its \.mask"),
    ],
    ids=lambda item: type(item).__name__,
)
def test_refusals(value, complaint, where):
    for kernel in (increment, lw.kernel(lambda a: None)):
        with pytest.raises(TypeError, match=f"'a' .*{complaint}"):
            kernel.options(device=where)[1](value)
    with pytest.raises(TypeError, match=complaint):
        lw.algorithms.reduce(value)
