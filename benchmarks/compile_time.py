"""Compile time against a kernel's length, for three shapes of kernel."""

import importlib.util
import tempfile
import time
from pathlib import Path

import lanewise as lw
from harness.processes import print_table

LENGTHS = (100, 1000)
# Each is a few lines that repeat, with `k` counting the repeats.
SHAPES = {
    "arithmetic": ["a = a * 0.{k}1 + b", "b = abs(b - a) * 0.5"],
    "branches": [
        "if a > 0.{k}1:",
        "    a = math.sqrt(a) - b",
        "else:",
        "    b = b * 0.5 + x[i + {k}]",
    ],
    "loops": [
        "for _ in range(n):",
        "    a = a * 0.{k}1 + b",
        "    if a > b:",
        "        break",
        "b -= a",
    ],
}


def seconds(folder: Path, shape: str, length: int) -> float:
    lines = [
        line.format(k=k) for k in range(length // len(SHAPES[shape])) for line in SHAPES[shape]
    ]
    body = "\n    ".join(["i = lw.index()", "a = b = x[i]", *lines, "out[i] = a + b"])
    path = folder / f"{shape}{length}.py"
    path.write_text(f"import math\nimport lanewise as lw\ndef kernel(x, out, n):\n    {body}\n")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    start = time.process_time()
    lw.kernel(module.kernel, math="fused").compile(lw.Array1[lw.f32], lw.Array1[lw.f32], int)
    return time.process_time() - start


def main() -> None:
    rows = [["kernel", *(f"{length} lines, s" for length in LENGTHS), "ratio"]]
    with tempfile.TemporaryDirectory() as folder:
        seconds(Path(folder), "branches", 8)  # imports the compiler
        for shape in SHAPES:
            times = [seconds(Path(folder), shape, length) for length in LENGTHS]
            rows.append([shape, *(f"{t:.2f}" for t in times), f"{times[-1] / times[0]:.1f}"])
    print_table(rows)


if __name__ == "__main__":
    main()
