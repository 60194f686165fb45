"""Makes the inputs of the cases, and compares many cases with NumPy in one kernel."""

import ast
import hashlib
import linecache
import warnings

import numpy as np

import lanewise as lw
from tests.arrays.catalogue import cases
from tests.arrays.support import agree, launch

THREADS = 19
# Relative to a result's largest element, by the bytes of a real number of the inputs.
_TOLERANCES = {2: 2e-2, 4: 1e-4}


def _numbers(generator, dtype, *shape, wild=False):
    shape = (THREADS, *shape)
    if dtype.kind == "c":
        parts = (_numbers(generator, np.finfo(dtype).dtype, *shape[1:], wild=wild) for _ in "ri")
        return np.stack([*parts], -1).view(dtype)[..., 0]
    if dtype.kind in "biu":
        low, high = {"b": (0, 2), "i": (-100, 100), "u": (0, 200)}[dtype.kind]
        values = generator.integers(low, high, shape)
        values[::3] %= 4
        return values.astype(dtype)
    values = generator.normal(size=shape)
    values[::3] = np.rint(values[::3]) + 0.0  # ties, but no -0.0, whose place among them is open
    for first, special in enumerate((np.nan, np.inf, -np.inf) if wild else ()):
        rows = values[first::5, ..., 1:]
        rows[generator.random(rows.shape) < 0.3] = special
    return values.astype(dtype)


def inputs(dtype, size, seed=0):
    """Make each thread's values for the names that cases use. `size` is the length of a vector."""
    generator, dtype = np.random.default_rng(seed), np.dtype(dtype)
    shapes = {"u": [size], "v": [size * 2 // 3], "t": [2, 3, size], "s": [size], "x": []}
    made = {name: _numbers(generator, dtype, *shape) for name, shape in shapes.items()}
    for name, shape in {"a": [size], "b": [size], "m": [3, size]}.items():
        made[name] = _numbers(generator, dtype, *shape, wild=True)
    made["s"].sort()
    root = generator.integers(0, 3, (THREADS, 3, 3))
    made["q"] = (root @ root.transpose(0, 2, 1) + 3 * np.eye(3)).astype(dtype)
    made["k"] = generator.integers(-size, max(size, 1), (THREADS, size))
    made["c"] = generator.integers(0, 4, (THREADS, size))
    made["j"] = generator.integers(0, max(size, 1), THREADS)
    return made


def _tree(case):
    return ast.parse(case.lstrip("~"), mode="eval")


def names_used(case):
    """Find what a case names, as `np.linalg.det`, `ufunc.at` or, for an array's member, `.sum`."""
    for node in (node for node in ast.walk(_tree(case)) if isinstance(node, ast.Attribute)):
        text = ast.unparse(node)
        if not (text.startswith("np.") and text.replace(".", "").isidentifier()):
            yield f".{node.attr}"
        else:
            is_method = (
                isinstance(getattr(np, text.split(".")[1]), np.ufunc) and text.count(".") > 1
            )
            yield f"ufunc.{node.attr}" if is_method else text


def compiled(batch, made):
    """Make a function that gives the cases' results, and find the inputs that it takes."""
    used = {node.id for case in batch for node in ast.walk(_tree(case)) if hasattr(node, "id")}
    names = sorted(used & made.keys()) or ["x"]
    results = "".join(f"        {case.lstrip('~')},\n" for case in batch)
    text = f"def function({', '.join(names)}):\n    return (\n{results}    )\n"
    file = f"<cases {hashlib.sha1(text.encode()).hexdigest()}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    namespace = {**vars(cases)}
    exec(compile(text, file, "exec"), namespace)
    return namespace["function"], [made[name] for name in names]


def numpys_error(case, made):
    function, arrays = compiled([case], made)
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            for row in zip(*arrays, strict=True):
                function(*row)
        except Exception as error:
            return error
    return None


def check_agreement(device, batch, made):
    """Compare cases that NumPy computes."""
    real = np.finfo(made["x"].dtype).dtype if made["x"].dtype.kind in "fc" else np.dtype(float)
    tolerances = [
        _TOLERANCES.get(real.itemsize, 1e-11) if case.startswith("~") else None for case in batch
    ]
    function, arrays = compiled(batch, made)
    agree(device, function, *arrays, rtol=tolerances)


def check_error(device, case, made, expected):
    """Require NumPy's exception. For a TypeError, which the types alone decide, a CompileError."""
    function, arrays = compiled([case], made)
    wanted = (TypeError, lw.CompileError) if isinstance(expected, TypeError) else type(expected)
    try:
        launch(device, lambda *row: _use(function(*row)[0]), *arrays)
    except wanted:
        return
    raise AssertionError(f"NumPy raises {expected!r}, and the kernel does not")


def _use(result):
    np.copy(result)


def failures(device, batch, made, errors=True):
    """Yield each case that does not do as NumPy does, with what went wrong."""
    raised = {case: numpys_error(case, made) for case in batch}
    yield from _disagreements(device, [case for case in batch if raised[case] is None], made)
    for case in (case for case in batch if errors and raised[case]):
        try:
            check_error(device, case, made, raised[case])
        except Exception as error:
            yield case, error


def _disagreements(device, batch, made):
    try:
        if batch:
            check_agreement(device, batch, made)
    except Exception as error:
        if len(batch) == 1:
            yield batch[0], error
            return
        half = len(batch) // 2
        found = [
            f for part in (batch[:half], batch[half:]) for f in _disagreements(device, part, made)
        ]
        yield from found or [("; ".join(batch), error)]
