"""Kernels and algorithms over Dask arrays, on one machine or a cluster."""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError(
        "lanewise.interop.dask needs Dask: pip install 'dask[array,distributed]'"
    ) from error

from lanewise.interop.dask.blocks import map_blocks, map_overlap
from lanewise.interop.dask.launches import OFFSET, Output
from lanewise.interop.dask.reductions import reduce, scan

__all__ = ["OFFSET", "Output", "map_blocks", "map_overlap", "reduce", "scan"]
