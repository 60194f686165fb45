"""Bundles against the JIT: speed, the time to a first result, and a rebuild with no change."""

import argparse
import importlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.processes import HERE, LANEWISE, print_table

KERNELS = 100
TEMPLATE = """
@lw.kernel(math="fused")
def kernel{k}(a: float, x: lw.Array1[lw.f32], y: lw.Array1[lw.f32]):
    i = lw.index()
    y[i] = a * x[i] + {k}
"""
FIRST_RESULT = """
import time
import numpy as np
start = time.perf_counter()
from {package}.part0 import kernel0
imported = time.perf_counter()
x = np.ones(1000, np.float32)
kernel0[len(x)](2.0, x, x)
end = time.perf_counter()
assert (x == 2).all()
print(end - start, end - imported)
"""


def project(home: Path, name: str) -> Path:
    (home / name).mkdir(parents=True)
    (home / name / "__init__.py").touch()
    (home / "pyproject.toml").write_text(f'[project]\nname = "{name}"\nversion = "1"\n')
    return home / name


def build(home: Path) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "lanewise", "build", home]
    subprocess.run(command, cwd=HERE, check=True, capture_output=True)
    return time.perf_counter() - start


def many_kernels(home: Path) -> Path:
    package = project(home, "many")
    for part in range(10):
        kernels = (TEMPLATE.format(k=k) for k in range(part, KERNELS, 10))
        (package / f"part{part}.py").write_text("import lanewise as lw\n" + "".join(kernels))
    return package


def building(home: Path) -> None:
    full, again = build(home), min(build(home) for _ in range(3))
    row = [f"{KERNELS} kernels", f"{full:.2f}", f"{again:.2f}", f"{again / full:.3f}"]
    print_table([["build", "full, s", "no change, s", "ratio"], row])


def first_result(package: Path, rounds: int) -> None:
    """The bundle's process has an empty cache, and the cache's process has no bundle."""
    home = package.parent
    shutil.copytree(package, home / "cached", ignore=shutil.ignore_patterns("*.bundle"))
    samples: dict[str, list[list[float]]] = {"many": [], "cached": []}
    for _ in range(rounds + 1):
        for name, times in samples.items():
            settings = {"LANEWISE_CACHE": f"{home}/{name}-cache", "PYTHONDONTWRITEBYTECODE": ""}
            settings["LANEWISE_JIT"] = str(int(name == "cached"))
            command = [sys.executable, "-c", FIRST_RESULT.format(package=name)]
            printed = subprocess.check_output(command, cwd=home, env=os.environ | settings)
            times.append([1e3 * float(word) for word in printed.split()])
    rows = [["first result, median", "bundle, ms", "warm cache, ms", "ratio"]]
    for k, label in enumerate(("import and launch", "launch alone")):
        ours, theirs = (statistics.median(t[k] for t in times[1:]) for times in samples.values())
        rows.append([label, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"])
    print_table(rows)


def speed(home: Path, rounds: int) -> None:
    """The core set's kernels, twice in one process, taking turns. The score is the minimum."""
    from workloads import WORKLOADS

    shutil.copy(LANEWISE, project(home, "core") / "kernels.py")
    build(home)
    sys.path.append(str(home))
    os.environ["LANEWISE_CACHE"] = str(home / "cache")
    sides = {
        "0": importlib.import_module("core.kernels"),
        "1": importlib.import_module("peers.lanewise.impl_lanewise"),
    }
    rows, ratios = [["speed", "bundle, ms", "JIT, ms", "ratio"]], []
    for name in sides["0"].IMPLS.keys() - {"scan", "sort"}:  # those are not the project's kernels
        inputs, runs = WORKLOADS[name].build(), []
        for jit, module in sides.items():
            os.environ["LANEWISE_JIT"] = jit
            runs.append(module.IMPLS[name](inputs)[0])
            runs[-1]()
        best = [float("inf")] * 2
        for _ in range(rounds):
            for k, run in enumerate(runs):
                start = time.perf_counter()
                run()
                best[k] = min(best[k], time.perf_counter() - start)
        ratios.append(best[0] / best[1])
        rows.append([name, *(f"{1e3 * t:.2f}" for t in best), f"{ratios[-1]:.2f}"])
    mean = ["geomean", "", "", f"{statistics.geometric_mean(ratios):.2f}"]
    print_table([rows[0], *sorted(rows[1:]), mean])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("speed", "start"), help="start includes the rebuild")
    parser.add_argument("--rounds", type=int, default=30)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.only != "speed":
            package = many_kernels(Path(folder, "many"))
            building(package.parent)
            first_result(package, args.rounds)
        if args.only != "start":
            speed(Path(folder, "core"), args.rounds)


if __name__ == "__main__":
    main()
