"""The oracle: a kernel's own function, called once per index on plain NumPy arrays.

It shares nothing with the compiler or with the `python` device, so it can judge both.
"""

import dataclasses
import enum
import functools
import itertools
from contextlib import contextmanager

import numpy as np

from lanewise.language.structs import assemble, element_class
from lanewise.language.threads import position


def run(function, shape, /, *args, **kwargs):
    """Do what `lw.kernel(function)[shape](*args, **kwargs)` must do."""
    args = [_adapt(value) for value in args]
    kwargs = {name: _adapt(value) for name, value in kwargs.items()}
    with launch(shape) as threads:
        for _ in threads:
            function(*args, **kwargs)


@contextmanager
def launch(shape):
    """Give an iterator that makes each thread of `shape` the current one in turn."""
    shape = (shape,) if isinstance(shape, int) else tuple(shape)

    def threads():
        for position.index in itertools.product(*map(range, shape)):
            yield position.index

    saved = position.index, position.shape, position.wrap
    position.shape, position.wrap = shape, _adapt
    try:
        with np.errstate(all="ignore"):
            yield threads()
    finally:
        position.index, position.shape, position.wrap = saved


def assert_same(actual, expected, where="result", ulps=0):
    """Require equal types and bits in every array of two values. All NaNs count as one."""
    if isinstance(expected, np.ndarray):
        problem = difference(actual, expected, where, ulps)
        assert problem is None, problem
    elif isinstance(expected, tuple | list):
        for k, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, f"{where}[{k}]", ulps)
    elif dataclasses.is_dataclass(expected) and not isinstance(expected, type):
        for field in dataclasses.fields(expected):
            pair = getattr(actual, field.name), getattr(expected, field.name)
            assert_same(*pair, f"{where}.{field.name}", ulps)


def difference(actual, expected, where="result", ulps=0):
    """Describe the first few elements in which two arrays differ, or return None."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{where} is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    if expected.dtype.names:
        parts = [(actual[n], expected[n], f"{where}.{n}") for n in expected.dtype.names]
    elif expected.dtype.kind == "c":
        parts = [(getattr(actual, n), getattr(expected, n), f"{where}.{n}") for n in _HALVES]
    else:
        wrong = np.argwhere(~_agree(actual, expected, ulps))
        lines = [
            f"  at {at}: {actual[at]!r}, expected {expected[at]!r}"
            for at in map(tuple, wrong[:6].tolist())
        ]
        title = f"{where} differs in {len(wrong)} of {expected.size} elements"
        return "\n".join([title, *lines]) if lines else None
    return next(filter(None, (difference(*part, ulps) for part in parts)), None)


_HALVES = ("real", "imag")


def _agree(actual, expected, ulps):
    if expected.dtype.kind in "biuS":
        return actual == expected
    bits = f"u{expected.itemsize}"
    with np.errstate(all="ignore"):
        same = (actual.view(bits) == expected.view(bits)) | (np.isnan(actual) & np.isnan(expected))
        if ulps:
            same |= np.abs(actual - expected) <= ulps * np.spacing(np.abs(expected))
    return same


def _adapt(value):
    if isinstance(value, np.ndarray) and (value.dtype.names or element_class(value.dtype)):
        return _Records(value)
    return value


class _Records:
    """An array whose elements read as structs or enum members, which NumPy's do not."""

    def __init__(self, array):
        self._array = array

    def __getattr__(self, name):
        return _adapt(getattr(self._array, name))

    def __len__(self):
        return len(self._array)

    def __getitem__(self, key):
        item = self._array[key]
        return _adapt(item) if isinstance(item, np.ndarray) else _load(item, self._array.dtype)

    def __setitem__(self, key, value):
        self._array[key] = _plain(value, self._array.dtype)


def _load(item, dtype):
    cls = element_class(dtype)
    if dtype.subdtype:
        return tuple(_load(part, dtype.base) for part in item)
    if not dtype.names:
        return item if cls is None else cls(int(item))
    fields = {name: _load(item[name], dtype[name]) for name in dtype.names}
    if cls is tuple:
        return tuple(fields.values())
    cls = cls or _record_class(dtype.names)
    record = assemble(_writing_through(cls), fields)
    vars(record)["_element"] = item
    return record


@functools.cache
def _record_class(names):
    return dataclasses.make_dataclass("Record", names, frozen=True)


@functools.cache
def _writing_through(cls):
    """A stand-in for `cls` on which `a[i].x = v` stores into the array."""

    def store(self, name, value):
        self._element[name] = _plain(value, self._element.dtype[name])

    return type(cls.__name__, (cls,), {"__setattr__": store, "__class__": property(lambda _: cls)})


def _plain(value, dtype):
    """`value` as NumPy stores it: a tuple for a record, and a list for a fixed buffer."""
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if dtype.names:
        return tuple(
            _plain(*pair) for pair in zip(value, map(dtype.__getitem__, dtype.names), strict=True)
        )
    return [_plain(item, dtype.base) for item in value] if dtype.subdtype else value
