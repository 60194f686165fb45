"""Kernels that the families do not have: the algorithms', and one of a dialect's whole table."""

import functools

import numpy as np

import lanewise as lw
from lanewise.abi.launches import Layout
from lanewise.backends.gpu import SYMBOL, Entry
from lanewise.backends.source import module
from lanewise.backends.source.dialect import Word
from lanewise.backends.source.spelling import type_name, typedefs
from lanewise.ir import types


def _numbers(count, dtype):
    return np.random.default_rng(count).integers(0, 200, count).astype(dtype)


def _reduce(device, count):
    items = _numbers(count, np.int32)
    assert lw.algorithms.reduce(device.array(items)) == items.sum()


def _scan(device, count):
    items = _numbers(count, np.int32)
    assert (lw.algorithms.scan(device.array(items)).numpy() == items.cumsum()).all()


def _select(device, count):
    items = _numbers(count, np.float32)
    kept = lw.algorithms.select(device.array(items), lambda x: x < 70)
    assert kept.numpy().tolist() == items[items < 70].tolist()


def _sort(device, count):
    items = _numbers(count, np.uint8)
    keys, values = device.array(items), device.array(np.arange(count, dtype=np.int32))
    lw.algorithms.sort(keys, values)
    assert (values.numpy() == items.argsort(kind="stable")).all()


def _histogram(device, count):
    items = _numbers(count, np.float32)
    counts = lw.algorithms.histogram(device.array(items), 16, (0, 256))
    assert (counts.numpy() == np.histogram(items, 16, (0, 256))[0]).all()


def algorithms(count):
    """Functions of a device. Each runs an algorithm on so many items, and checks its result."""
    functions = _reduce, _scan, _select, _sort, _histogram
    return {run.__name__[1:]: functools.partial(run, count=count) for run in functions}


def every_intrinsic(target):
    """Source that uses each entry of the dialect's table once. It is not meant to be run."""
    dialect = module._dialect(target)
    space = dialect.spaces[types.GLOBAL]
    statements = []
    for number, (key, template) in enumerate(dialect.intrinsics.items()):
        named = (types.BY_NAME[word] for word in key.split() if word in types.BY_NAME)
        spelt = type_name(dialect, next(named, types.I32))
        operands = [f"(({space}{spelt}*)data)[{number + k}]" for k in range(3)]
        if key.startswith(("atomic", "compare_exchange")):
            operands[0] = "data"
        elif "streaming" in key:
            operands[0] = f"({space}{spelt}*)data"
        text = template.format(*operands, space=space)
        is_void = key.split()[0] in ("barrier", "warp_barrier", "fence", "atomic_store", "store")
        keep = "" if is_void else f"data[{8 * number}] = (u8)(i64)"
        statements.append(f"    {keep}{text};")
    layout = Layout((64, 1, 1), (0,), (0,), (), (("constant", 16),))
    words = [Word("data", f"{space}u8*", True)]
    before, first = dialect.heading(words, Entry(layout, {0: 16}, True), target)
    head = *dialect.preamble, *typedefs(dialect), *dialect.helpers.values(), *before
    text = "\n".join([*head, "{", *first, *statements, "}", ""])
    return text.replace(SYMBOL, f"lw_every_intrinsic_{0:016}")
